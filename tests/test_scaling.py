import functools
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.stats
import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa.experiments.chunks import program
from jaxrl_fa.theory.exponents import _fit
from jaxrl_fa.theory.rates import RATES, Rate

QUIET = {"width": 16, "progress": False}
STEPS = np.array([100, 400, 1600, 6400])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def synthetic(regrets, points=STEPS, swept="steps", algorithms=("UCRL2",), told="rewards, features", **measured):
    """`regrets` is [points, instances, seeds], and is the same for each learner."""
    regrets = np.broadcast_to(regrets, (len(algorithms), *regrets.shape))
    runs = ("learner", "point", "instance", "seed")
    sizes = {"dim": 4.0, "span": 2.0, "states": 5, "actions": 2} | measured
    variables = {name: (runs[1:3], np.broadcast_to(size, regrets.shape[1:3])) for name, size in sizes.items()}
    variables |= {
        "gap_regret": (runs, regrets),
        "regret": (runs, -regrets),
        "status": (runs, np.full(regrets.shape, "ok", "U9")),
        "steps": ("point", points if swept == "steps" else np.full(len(points), 1000)),
        "setting": ("point", ["AverageReward()"] * len(points)),
        "algorithm": ("learner", list(algorithms)),
        "constants": ("learner", ["default"] * len(algorithms)),
        "told": (runs[:3], np.full(regrets.shape[:3], told)),
    }
    places = [list(algorithms), points, *map(np.arange, regrets.shape[2:])]
    return xr.Dataset(variables, dict(zip(runs, places, strict=True)), {"swept": swept})


def power(sizes, exponent, instances=1, seeds=3):
    return np.broadcast_to(3 * np.reshape(sizes, (-1, 1, 1)) ** exponent, (len(sizes), instances, seeds))


def test_each_length_is_its_own_run():
    mdp, learner = fa.instances.riverswim(), fa.learners.UCRL2()
    result = fa.scaling(mdp, learner, [200, 800], [3, 5, 8], seed=2, profile=False, **QUIET)
    for steps in (200, 800):
        alone = fa.run(mdp, learner, steps, [3, 5, 8], seed=2, record=1, **QUIET).isel(step=-1)
        here = result.sel(point=steps)
        for name in ("regret", "gap_regret", "parameters"):
            np.testing.assert_array_equal(here[name], alone[name])
    assert result.parameters[0, 0, 0] != result.parameters[0, 1, 0]  # the learner is told T
    assert result.compile_seconds.dims == result.compute_seconds.dims == ("learner", "point")
    assert fa.exponent(result).proved.item() == 0.5


def test_a_family_is_swept_and_measured(tmp_path):
    family = functools.partial(fa.instances.two_state_mixture, dim=3)
    result = fa.scaling(
        family, fa.learners.Uniform(), 20_000, 4, instances=[0, 1, 4], diameter=[5, 10, 40], profile=False, **QUIET
    )
    delta = 1 / np.array([5, 10, 40])
    np.testing.assert_allclose(result.span, np.tile(1 / (2.8 * delta[:, None]), 3))
    assert [np.unique(result[name]).item() for name in ("dim", "states", "actions", "steps")] == [3, 2, 4, 20_000]
    assert list(result.instance.values) == ["seed 0", "seed 1", "seed 4"]
    # Uniform play earns 1/2 of the best 9/14, whatever the diameter.
    np.testing.assert_allclose(result.gap_regret.mean(("instance", "seed")), 20_000 / 7, rtol=0.04)
    result.to_netcdf(tmp_path / "scaling.nc")
    fit = fa.exponent(xr.load_dataset(tmp_path / "scaling.nc"), "span").iloc[0]
    assert fit.exponent == pytest.approx(0, abs=0.03)
    assert fit.unit == "instance"


@pytest.mark.parametrize(
    ("family", "keywords", "error", "words"),
    [
        (fa.instances.riverswim, {}, ValueError, "one list"),
        (fa.instances.riverswim, {"steps": [10, 20], "states": [3, 4]}, ValueError, "steps and states"),
        (fa.instances.riverswim, {"steps": [10]}, ValueError, "steps must list"),
        (fa.instances.riverswim, {"steps": [10, 10]}, ValueError, "only once"),
        (fa.instances.riverswim, {"steps": range(1, 10**12)}, ValueError, "steps must list"),
        (fa.instances.riverswim, {"steps": [10, 20.5]}, ValueError, "steps must be"),
        (fa.instances.riverswim, {"states": [3, 1]}, ValueError, "states must be"),
        (fa.instances.riverswim, {"model": ["mnl", "linear"]}, TypeError, r"model\[0\]"),
        (fa.instances.riverswim, {"dim": [3, 4]}, TypeError, "It takes states"),
        (fa.instances.riverswim, {"states": [3, 4], "instances": 2}, TypeError, "seed"),
        (fa.instances.riverswim(), {"states": [3, 4]}, TypeError, "One model takes no states"),
        (fa.instances.riverswim, {"seeds": [0, 1]}, ValueError, "no other list"),
        (fa.instances.riverswim, {"steps": [10, 20], "trace": "t", "profile": False}, ValueError, "trace"),
        ("riverswim", {"steps": [10, 20]}, TypeError, "family"),
        (fa.instances.episodic_mnl, {"horizon": [2, 3], "setting": fa.FiniteHorizon}, ValueError, "horizon, 3"),
        (fa.instances.random_linear, {"dim": [2, 4]}, ValueError, "FOPO at dim=4"),
    ],
)
def test_a_mistake_at_any_point_is_refused_before_a_compile(family, keywords, error, words):
    before = program.cache_info()
    with pytest.raises(error, match=words):
        fa.scaling(family, fa.learners.FOPO(), **keywords)
    assert program.cache_info() == before


def test_the_fit_is_least_squares_on_the_logarithms_of_the_means():
    regrets = power(STEPS, 0.5, seeds=9) * np.random.default_rng(0).lognormal(size=(4, 1, 9))
    fit = fa.exponent(synthetic(regrets).isel(point=[2, 0, 3, 1], learner=0, instance=0)).iloc[0]
    logs = np.log(regrets.mean(axis=(1, 2)))
    line = scipy.stats.linregress(np.log(STEPS), logs)
    assert (fit.exponent, np.log(fit.factor)) == pytest.approx((line.slope, line.intercept))
    assert [fit.first_slope, fit.last_slope] == pytest.approx(np.diff(logs)[[0, -1]] / np.log(4))


def test_noise_that_the_points_share_cancels():
    regrets = power(STEPS, 0.5, seeds=9) * np.random.default_rng(0).lognormal(size=9)
    fit = fa.exponent(synthetic(regrets)).iloc[0]
    assert (fit.low, fit.high) == pytest.approx((0.5, 0.5))


def test_the_error_against_a_measured_span_agrees_with_the_jackknife():
    rng = np.random.default_rng(1)
    spans = STEPS[:, None] * rng.lognormal(0, 0.3, (4, 200))
    regrets = (spans * rng.lognormal(0, 0.1, (4, 200)))[..., None] * np.array([1, 3, 1, 2])[:, None, None]
    fit = fa.exponent(synthetic(regrets, swept="diameter", span=spans), "span", confidence=0.9).iloc[0]
    without = [
        np.polyfit(*(np.log(np.delete(part, i, 1).mean(axis=1)) for part in (spans, regrets[..., 0])), 1)[0]
        for i in range(200)
    ]
    assert fit.standard_error == pytest.approx(np.sqrt(199 * np.var(without)), rel=0.01)
    assert fit.high - fit.exponent == pytest.approx(fit.standard_error * scipy.stats.t.ppf(0.95, 199))


@pytest.mark.parametrize(
    ("instances", "seeds", "of_instance", "of_seed", "of_run"),
    [(1, 32, 0, 0.3, 0), (8, 16, 0.2, 0, 0.3), (8, 1, 0.2, 0, 0.2), (8, 16, 0, 0.3, 0.05)],
    ids=["seeds", "instances", "one seed each", "instances that share their noise"],
)
def test_the_interval_covers_the_exponent(instances, seeds, of_instance, of_seed, of_run):
    rng = np.random.default_rng(2)

    def noise(scale, *shape):
        """With mean 1, skewed, and correlated along the points."""
        walk = rng.normal(0, scale, (1000, 4, *shape)).cumsum(axis=1)
        return np.exp(walk - scale**2 * np.arange(1, 5)[:, None, None] / 2)

    tables = power(STEPS, 0.5, 1, 1) * noise(of_instance, instances, 1) * noise(of_seed, 1, seeds)
    tables *= noise(of_run, instances, seeds)
    sizes = np.tile(STEPS[:, None], instances)
    fits = [_fit(sizes, table, 0.95, float(instances > 1)) for table in tables]
    assert 0.925 < np.mean([fit["low"] < 0.5 < fit["high"] for fit in fits]) < 0.975


def test_a_fit_that_would_mislead_is_refused():
    result = synthetic(power(STEPS, 0.5))
    failed = result.copy(deep=True)
    failed.status[0, 1, 0, 2] = "nan"
    for bad, keywords, words in [
        (result, {"measure": "regret"}, "'UCRL2' at steps=100 is -30"),
        (synthetic(0 * power(STEPS, 1)), {}, "no logarithm"),
        (result, {"against": "span"}, "same at every point"),
        (result.isel(point=0), {}, "same at every point"),
        (synthetic(power(STEPS, 1), dim=np.nan), {"against": "dim"}, "dim is missing"),
        (synthetic(power(STEPS, 1), STEPS - 100, "jump"), {}, "jump is missing or not positive"),
        (result, {"against": "diameter"}, "against must be"),
        (result, {"confidence": 95}, "confidence"),
        (failed, {}, "1 of 12 runs failed"),
    ]:
        with pytest.raises(ValueError, match=words):
            fa.exponent(bad, **keywords)
    assert np.isnan(fa.exponent(result.isel(seed=0)).low.item())


def exponents_on_the_card(text):
    """By evaluating the card's formula where T is far greater than the rest."""
    if not text.startswith("Õ"):
        return Rate()
    formula = text.split(";")[0].split(" for ")[0][1:]
    spellings = {"t_mix": "m", "sp": "s", "^¾": "^(3/4)", "^⅔": "^(2/3)", "²": "^2", "³": "^3"}
    for old, new in spellings.items():
        formula = formula.replace(old, new)
    formula = re.sub(r"√(\w)", r"√(\1)", formula.replace(" ", ""))
    formula = re.sub(r"(?<=[\w)])(?=[^\W\d]|[(√])", "*", formula).replace("^", "**").replace("√", "sqrt")

    def log_bound(**given):
        values = dict.fromkeys("SAUHDmκσγ", 0.5) | {"T": 1e200, "d": 2.0, "s": 2.0, "sqrt": np.sqrt}
        return np.log10(eval(formula, values | given))

    slopes = [log_bound(**{name: 10 * far}) - log_bound(**{name: far}) for name, far in FAR.items()]
    return Rate(*(pytest.approx(slope, abs=1e-3) if slope else None for slope in slopes))


FAR = {"T": 1e200, "d": 1e12, "s": 1e12}


def test_the_rates_are_those_on_the_cards():
    assert {kind.__name__: exponents_on_the_card(kind.card.regret) for kind in fa.learners.BUILT_IN} == RATES


def test_a_rate_is_given_only_where_it_is_proved():
    dims, kinds = np.array([2, 4, 8]), ("UCLKC", "LSCVIUCB", "UCMNLK", "UCRL2", "SampledUCLKC", "Mine")

    def proved(against=None, swept="dim", **changes):
        result = synthetic(power(dims, 1), dims, swept, kinds, **changes)
        return fa.exponent(result, against).proved.fillna(0).tolist()

    assert proved(dim=dims[:, None]) == [1, 1.5, 1, 0, 0, 0]
    assert proved("span", "diameter", span=dims[:, None]) == [1, 1, 0, 0, 0, 0]
    assert not any(proved(swept="diameter", span=dims[:, None]))
    assert not any(proved("span", dim=dims[:, None], span=dims[:, None]))
    assert not any(proved(dim=dims[:, None], told="rewards, one-hot features"))
    assert not any(proved(swept="steps", told="rewards, approximate features"))
    greedy = synthetic(power(STEPS, 1)).assign(constants=("learner", ["greedy"]))
    assert np.isnan(fa.exponent(greedy).proved.item())


def drawn_slopes(panel):
    lines = [line.get_xydata() for line in panel.lines if len(line.get_xdata()) == 2]
    return [np.divide(*np.diff(np.log(line), axis=0)[0, ::-1]) for line in lines]


def test_the_figure_has_the_fits_and_the_bounds_slopes():
    result = synthetic(power(STEPS, 0.6), algorithms=("UCRL2", "OptimisticQLearning", "Uniform"))
    result = result.assign_coords(learner=["_a", r"$\b$", "c"])
    figure = fa.plot.scaling(result)
    figure.canvas.draw()
    assert drawn_slopes(figure.axes[0]) == pytest.approx([0.6, 0.6, 0.6, 1 / 2, 2 / 3])
    labels = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert labels[0] == "_a: slope 0.600 [0.600, 0.600]"
    assert labels[4] == "$T^{2/3}$: slope only, no constant\n(upper bound of \\$\\b\\$)"
    assert len(drawn_slopes(fa.plot.scaling(result, bounds=False).axes[0])) == 3


def test_slopes_are_added_to_logarithmic_regret_curves_only():
    result = synthetic(power(STEPS, 0.6), algorithms=("OLSVIFH", "PSRL")).rename(point="step")
    result["status"], result["told"] = result.status.isel(step=0, drop=True), result.told.isel(step=0, drop=True)
    (panel,) = fa.plot.slopes(result, fa.plot.regret(result, loglog=True).axes).axes
    assert drawn_slopes(panel) == pytest.approx([3 / 4])
    assert [text.get_text()[:7] for text in panel.get_legend().get_texts()] == ["OLSVIFH", "PSRL", "$T^{3/4"]
    with pytest.raises(ValueError, match="loglog=True"):
        fa.plot.slopes(result, fa.plot.regret(result).axes)


@pytest.mark.parametrize(("pooled", "panels"), [(False, 2), (True, 1)])
def test_regret_draws_the_bounds_on_request(pooled, panels):
    result = synthetic(power(STEPS, 0.6, instances=2), algorithms=("OLSVIFH", "UCRL2", "PSRL")).rename(point="step")
    result["status"], result["told"] = result.status.isel(step=0, drop=True), result.told.isel(step=0, drop=True)
    figure = fa.plot.regret(result, loglog=True, bounds=True, pooled=pooled)
    assert [drawn_slopes(panel) for panel in figure.axes] == [pytest.approx([1 / 2, 3 / 4])] * panels
    assert not drawn_slopes(fa.plot.regret(result, loglog=True, pooled=pooled).axes[0])
    with pytest.raises(ValueError, match="bounds=True .* pass loglog=True"):
        fa.plot.regret(result, bounds=True, pooled=pooled)
