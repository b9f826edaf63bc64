import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.stats
import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa.experiments import results

NAMES = ["costs $5 or $\\frac", "_hidden"]


@pytest.fixture(scope="module")
def result():
    mdps = {"$a_": fa.instances.riverswim(), "short": fa.instances.riverswim(3)}
    learners = dict(zip(NAMES, [fa.learners.UCRL2(), fa.learners.Uniform()], strict=True))
    return fa.run(mdps, learners, 2000, 12, progress=False)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def interval(values, confidence):
    return scipy.stats.ttest_1samp(values, 0).confidence_interval(confidence)


def test_summary_gives_students_interval(result):
    table = fa.summary(result, confidence=0.9)
    assert len(table) == 4
    row, values = table.loc["short", NAMES[0]], result.regret.sel(instance="short", learner=NAMES[0]).values[:, -1]
    assert (row.regret - row.regret_ci, row.regret + row.regret_ci) == pytest.approx(interval(values, 0.9))
    assert (row.constants, row.told) == ("default", "rewards")


def test_random_play_counts_as_stuck_and_learning_does_not(result):
    table = fa.summary(result).loc["short"]
    assert list(table.stuck) == [0, 1]
    assert table.departures[NAMES[0]] == fa.learners.UCRL2.card.departures


def test_summary_says_whose_constants_ran():
    kind, mdp = fa.learners.LSCVIUCB, fa.instances.tiny_decoy(5, 2)
    learners = [kind(theory=True, bonus=bonus) for bonus in (2, 0.5, 0)] + [kind(theory=True, span=0.1)]
    table = fa.summary(fa.run(mdp, [*learners, fa.learners.MDPEXP2()], 10, 2, width=2, progress=False))
    assert list(table.constants) == ["theory", "tuned", "greedy", "theory with own span", "default"]


def test_selections_can_be_reported(result):
    assert len(fa.summary(result.isel(instance=0, learner=1))) == 1
    one_seed = fa.summary(result.isel(seed=3))
    assert one_seed.regret_ci.isna().all()
    assert one_seed.loc["short", "_hidden"].regret == result.regret.values[1, 1, 3, -1]
    assert len(fa.plot.regret(result.isel(instance=1, seed=0)).axes) == 1


def test_the_figure_draws_the_mean_and_its_band(result):
    panel = fa.plot.regret(result).axes[1]
    values = result.gap_regret.values[0, 1]
    np.testing.assert_allclose(panel.lines[0].get_xydata(), np.column_stack([result.step, values.mean(axis=0)]))
    outline = panel.collections[0].get_paths()[0].vertices
    at_end = outline[outline[:, 0] == 2000, 1]
    assert (at_end.min(), at_end.max()) == pytest.approx(interval(values[:, -1], 0.95))


def test_names_stay_text(result):
    figure = fa.plot.regret(result, "regret", loglog=True)
    assert (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()) == ("log", "log")
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    for name in [*NAMES, "$a_"]:
        assert f">{name}<" in svg.getvalue()


def test_an_unknown_measure_is_refused(result):
    with pytest.raises(ValueError, match="measure must be one of 'regret', 'gap_regret'"):
        fa.plot.regret(result, "plans")


def test_a_result_survives_netcdf(result, tmp_path):
    result.to_netcdf(tmp_path / "result.nc")
    assert fa.summary(xr.load_dataset(tmp_path / "result.nc")).equals(fa.summary(result))


def test_the_solution_figure():
    mdp = fa.TabularMDP([[[0, 1], [1, 0]]] * 2, [[0, 0], [1, 0]], state_names=NAMES, action_names=["$go$", "back"])
    figure = fa.plot.solution(mdp, fa.solve(mdp, fa.Discounted(0.5)))
    np.testing.assert_allclose([panel.lines[0].get_ydata() for panel in figure.axes], [[1, 2], [0, 0]], atol=1e-9)
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    for name in [*NAMES, "$go$"]:
        assert f">{name}<" in svg.getvalue()


def test_the_departures_are_those_of_the_form_that_ran():
    kind = fa.learners.LSCVIUCB
    forms = kind(), kind(adaptive=False), kind(theory=True), kind(variant="paper")
    assert ["variance" in results._departures(learner) for learner in forms] == [True, False, False, False]
