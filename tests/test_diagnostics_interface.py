"""Who is audited and how, and the table and the figures of the diagnostics."""

import json

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.stats
import xarray as xr
from replays import linear_model, mnl_model
from transcriptions import audits

import jaxrl_fa as fa
from jaxrl_fa.diagnostics import DIAGNOSTICS, TERMS, Audit
from jaxrl_fa.engine.loop import Loop
from jaxrl_fa.learners import LSCVIUCB, UCMNLK, UCRL2, UCRL2B, number


class Myopic(UCRL2):
    """A user's learner that discounts, and says what it planned with."""

    gamma: float = number(0.5, 0, 1)

    def sweeps(self, view, now):
        return super().sweeps(view, now)._replace(gamma=self.gamma, tolerance=1e-9)

    def planned_with(self, view, memory, now):
        return self.plausible(view, memory.counts, now), self.sweeps(view, now)


class Heir(Myopic):
    pass


def test_an_own_learner_is_audited_with_its_own_gamma_in_a_batch_of_instances():
    first = mnl_model(4, 3)
    mdps = [first, fa.MNLMDP(first.features, -first.theta, 3 * first.rewards, first.successors, allowed=first.allowed)]
    sweep = fa.sweep(Myopic(bonus=1000), gamma=[0.5, 0.9])
    result = fa.run(mdps, sweep, 50, 2, record=1, width=16, diagnostics=True, progress=False)
    for (i, mdp), (j, gamma) in [(a, b) for a in enumerate(mdps) for b in enumerate([0.5, 0.9])]:
        rewards = np.where(mdp.allowed, mdp.rewards, -np.inf)
        # So wide a set lets every pair lead to the best state.
        hoped, best = (
            rewards + gamma * rewards.max() / (1 - gamma),
            audits.optimal_q(mdp.kernel.dense(), rewards, gamma),
        )
        expected = (hoped[mdp.allowed] - best[mdp.allowed]).min()
        np.testing.assert_allclose(result.optimism.isel(learner=j, instance=i), expected, atol=1e-6)
    assert (result.set_held == 1).all()
    assert result.plan_bound.isnull().all()


def test_unknown_rewards_are_part_of_the_set():
    # With one state the transitions are known, so only the rewards can be missed.
    mdp = fa.TabularMDP(np.ones((1, 2, 1)), [[0.4, 0.6]], reward_noise="bernoulli")
    sweep = fa.sweep(UCRL2B(theory=True), bonus=[1, 0.01])
    result = fa.run(mdp, sweep, 500, 32, known_rewards=False, width=16, diagnostics=True, progress=False)
    wide, narrow = (row for _, row in fa.theory_checks(result).iterrows())
    assert (wide.promised, wide.set_held, wide.optimistic) == (0.9, 1, 1)
    assert narrow.set_held <= narrow.optimistic < 0.5
    assert narrow.held_not_optimistic == 0


def test_simulate_gives_the_diagnostics_and_nan_where_none_applies():
    prepared, learner = fa.prepare(mnl_model(), fa.learners.Uniform(), steps=20, record=2, diagnostics=True)
    with fa.float64():
        figures = jax.jit(fa.simulate)(prepared, learner, fa.run_key(0, 0)).statistics
    assert set(figures) == set(DIAGNOSTICS)
    assert [name for name, curve in figures.items() if not np.isnan(curve).all()] == ["plans_made"]


def test_without_the_flag_the_program_holds_nothing_of_the_audit(monkeypatch):
    monkeypatch.setattr(Audit, "__init__", lambda *_: pytest.fail("An audit was traced."))
    prepared, learner = fa.prepare(mnl_model(), UCRL2(), steps=100)
    with fa.float64():
        run = jax.eval_shape(lambda key: Loop(prepared, learner, {}).begin(key), fa.run_key(0, 0))
        curves = jax.eval_shape(fa.simulate, prepared, learner, fa.run_key(0, 0))
    assert jax.tree.leaves((prepared.evidence, run.ledger, curves.statistics)) == []


def evidence(mdp, learner):
    return fa.prepare(mdp, learner, steps=100, diagnostics=True)[0].evidence


@pytest.mark.parametrize("name", ["SampledLSCVIUCB", "SampledUCLKC", "SampledUCMNLK", "OptimisticPSRL", "SCAL", "Heir"])
def test_no_audit_is_inherited(name):
    learner = Heir() if name == "Heir" else getattr(fa.learners, name)()
    assert evidence(fa.instances.riverswim(3), learner).kind is Audit


def test_the_error_leaves_out_what_the_model_does_not_identify():
    base = mnl_model(dim=2)
    # The third feature repeats the first, and the fourth is the same for every successor.
    features = np.concatenate([base.features, base.features[..., :1], np.ones_like(base.features[..., :1])], axis=-1)
    mdp = fa.MNLMDP(features, [1, 2, 3, 4], base.rewards, base.successors, allowed=base.allowed)
    reference = evidence(mdp, UCMNLK()).reference
    with fa.float64():
        errors = [float(reference.estimation_error(np.array(x), mdp.allowed)) for x in ([4, 2, 0, -7], [1, 5, 3, 0])]
    assert errors == pytest.approx([0, 3])


def test_approximate_features_have_no_true_parameter():
    mdp = fa.instances.riverswim()
    approximate = fa.features.approximate(mdp, fa.features.aggregate(mdp, [0, 0, 1, 1, 2, 2]))
    assert evidence(approximate, LSCVIUCB()).reference.parameter is None
    np.testing.assert_array_equal(evidence(approximate, UCRL2()).reference.parameter, mdp.kernel.dense())


def test_a_gamma_that_was_not_prepared_has_no_optimal_values():
    reference = evidence(mnl_model(), UCMNLK(gamma=0.5)).reference
    with fa.float64():
        reference = jax.tree.map(jax.numpy.asarray, reference)
        assert not np.isnan(reference.optimal(0.5)).any()
        assert np.isnan(reference.optimal(0.6)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"diagnostics": "yes"}, "diagnostics must be one of"),
        ({"steps": 1_000_001}, "up to 1,000,000 steps"),
        ({"statistics": {"optimism": lambda run: run.state}}, "rename it"),
        ({"seeds": 200_000}, "lower record or seeds"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fa.run(linear_model(), LSCVIUCB(), **{"diagnostics": True} | options)


@pytest.fixture
def result():
    """Two learners and four seeds. The second learner has no terms."""
    dims, shape = ("learner", "instance", "seed", "step"), (2, 1, 4, 2)
    curves = {name: np.ones(shape) for name in (*DIAGNOSTICS, "regret")}
    curves["set_held"][1, 0, 0, 1] = curves["optimistic"][1, 0, :2, 1] = 0
    curves["held_not_optimistic"] = np.zeros(shape)
    curves["held_not_optimistic"][1, 0, 1, 1] = 3
    curves["plans_made"] = np.arange(16.0).reshape(shape)
    for name in (*TERMS, "terms_bound_regret"):
        curves[name][1] = np.nan
    facts = {
        "status": (dims[:3], np.full(shape[:3], "ok")),
        "algorithm": ("learner", ["LSCVIUCB", "UCRL2"]),
        "constants": ("learner", ["theory"] * 2),
        "parameters": (dims[:2], [[json.dumps({"failure_probability": 0.2})]] * 2),
    }
    coordinates = {"learner": ["_a$b$", "second"], "instance": ["$"], "seed": range(4), "step": [5, 10]}
    yield xr.Dataset({name: (dims, values) for name, values in curves.items()} | facts, coordinates)
    plt.close("all")


def test_the_table_counts_runs(result):
    table = fa.theory_checks(result).drop(columns="constants")
    np.testing.assert_array_equal(table, [[np.nan, 1, 1, 0, 7, 1, 1], [0.8, 0.75, 0.5, 1, 15, 1, np.nan]])
    assert fa.theory_checks(result.sel(learner="second", seed=0, step=5)).set_held.item() == 1


def test_each_diagnostic_has_a_panel_with_the_learners_that_it_applies_to(result):
    figure = fa.plot.diagnostics(result)
    figure.canvas.draw()
    legends = [[text.get_text() for text in panel.get_legend().get_texts()] for panel in figure.axes]
    assert len(legends) == 6
    assert legends[0] == [r"_a\$b\$", "second", "promised"]
    assert legends[4][-1] == "bound"
    np.testing.assert_array_equal(figure.axes[5].lines[4].get_ydata(), [4, 4])


def test_a_share_has_the_exact_binomial_band(result):
    _, panel = plt.subplots()
    fa.plot.diagnostics(result.sel(learner="second"), "confidence", confidence=0.9, ax=panel)
    corners = panel.collections[0].get_paths()[0].vertices
    for step, hits in [(5, 4), (10, 3)]:
        edges = corners[corners[:, 0] == step, 1]
        assert (edges.min(), edges.max()) == pytest.approx(tuple(scipy.stats.binomtest(hits, 4).proportion_ci(0.9)))


def test_what_cannot_be_shown_is_refused(result):
    with pytest.raises(ValueError, match="diagnostics=True"):
        fa.theory_checks(result[["regret", "status"]])
    with pytest.raises(ValueError, match="which must be one of"):
        fa.plot.diagnostics(result, "regret")
    with pytest.raises(ValueError, match="applies to no learner"):
        fa.plot.diagnostics(result.sel(learner="second"), "terms")
    with pytest.raises(ValueError, match="runs failed"):
        fa.theory_checks(result.assign(status=result.status.where(result.seed > 0, "illegal action")))


def test_the_table_and_the_figure_of_a_partial_result_say_so(result):
    partial = result.assign_attrs(missing_runs=3)
    assert "Partial result: it lacks 3" in fa.stats.export(fa.theory_checks(partial), format="markdown")
    assert fa.plot.diagnostics(partial, "plans").get_suptitle() == "Partial result"
