"""UCRL2B, SCAL and the posterior samplers, and UCRL2 against another library's figure."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from replays import SEEDS, Disagreement, environment_draws, learner_draws, mnl_model, replay, traced_run, unit_rewards
from scipy import optimize, stats
from transcriptions import bernstein, psrl

import jaxrl_fa as fa
from jaxrl_fa import draws
from jaxrl_fa.draws import log, sine
from jaxrl_fa.engine.streams import run_key, streams
from jaxrl_fa.estimation.dirichlet import dirichlet
from jaxrl_fa.learners import PSRL, SCAL, UCRL2, UCRL2B, Moment, OptimisticPSRL
from jaxrl_fa.planning.tabular_sets import Box

T = 1500
MODEL = mnl_model()
POSSIBLE = (MODEL.kernel.dense() > 0) & MODEL.allowed[..., None]
EVERY = np.ones_like(POSSIBLE)
REWARDS, UNIT = unit_rewards(MODEL)
SWEEPS = {"max_sweeps": 1000, "damped": True}
RIVER = fa.instances.riverswim()


def agree(result, transcribe, wrong, mdp=MODEL, **options):
    """Replay both seeds, and see the replay fail with each of the `wrong` constants."""
    replays = [replay(mdp, result.sel(seed=seed), transcribe(seed), **options) for seed in SEEDS]
    assert all(played.clear.mean() > 0.5 and played.transcription.plans > 30 for played in replays)
    for name, value in wrong.items():
        with pytest.raises(Disagreement):
            for seed in SEEDS:
                replay(mdp, result.sel(seed=seed), transcribe(seed, **{name: value}), **options)
    return [played.transcription for played in replays]


def test_ucrl2b_follows_its_equations():
    def transcribe(seed, level=1.0):
        return bernstein.UCRL2B(POSSIBLE, REWARDS, radius=lambda n: level, **SWEEPS)

    agree(traced_run(MODEL, UCRL2B(), T, known_successors=True), transcribe, {"level": 1.1})


def test_scal_follows_its_equations():
    def transcribe(seed, span=2.0, level=1.0):
        draw = learner_draws(MODEL, seed)
        return bernstein.SCAL(EVERY, REWARDS, span=span / UNIT, radius=lambda n: level, draw=draw, **SWEEPS)

    for transcription in agree(traced_run(MODEL, SCAL(span=2.0), T), transcribe, {"span": 2.2, "level": 1.1}):
        assert transcription.pessimistic_steps > 30


def test_psrl_follows_ouyangs_episodes():
    def transcribe(seed, prior_weight=1.5, spread=0.8):
        draw = learner_draws(MODEL, seed)
        return psrl.TSDE(POSSIBLE, REWARDS, prior_weight=prior_weight, spread=spread, draw=draw, **SWEEPS)

    result = traced_run(MODEL, PSRL(prior_weight=1.5, bonus=0.8), T, known_successors=True)
    transcriptions = agree(result, transcribe, {"prior_weight": 1.8, "spread": 0.9})
    for seed, transcription in zip(SEEDS, transcriptions, strict=True):
        assert 10 < transcription.ended_by_length < transcription.plans - 10, "Both rules must end episodes."
        weights, found = transcription.weights[MODEL.allowed], result.estimate.sel(seed=seed, step=T).values
        mean = weights / weights.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(found[found > 0], mean[mean > 0], rtol=1e-12)


def test_psrl_draws_a_kernel_and_rewards_before_each_episode():
    # Noise this large makes many sampled rewards, and values, negative.
    mdp = fa.TabularMDP(MODEL.kernel.dense(), MODEL.rewards, allowed=MODEL.allowed, reward_noise=3 * UNIT)

    def transcribe(seed, prior_weight=1.0, noise=3.0, noise_weight=16):
        normal = environment_draws(mdp, seed, 600, 2, draws.normal)
        paying = {"pay": lambda t, s, a: REWARDS[s, a] + 3 * normal[t], "noise": noise, "noise_weight": noise_weight}
        sampling = {"prior_weight": prior_weight, "spread": 1.0, "draw": learner_draws(mdp, seed)}
        return psrl.EpisodicPSRL(EVERY, REWARDS, horizon=6, **paying, **sampling)

    result = traced_run(mdp, PSRL(), 600, setting=fa.FiniteHorizon(6), known_rewards=False)
    agree(result, transcribe, {"prior_weight": 1.2, "noise": 3.3, "noise_weight": 8}, mdp, horizon=6)


def test_psrl_explores_less_where_rewards_show_no_noise():
    bandit = fa.TabularMDP(np.ones((1, 4, 1)), [[0, 0.8, 0.9, 1]])
    result = fa.run(bandit, fa.sweep(PSRL(), noise_weight=[16, 1e9]), 10_000, 16, known_rewards=False, progress=False)
    learned, assumed = result.gap_regret.values[:, 0, :, -1].mean(axis=1)
    assert learned < 0.7 * assumed


def test_optimistic_psrl_follows_its_equations():
    def transcribe(seed, **changes):
        constants = {"prior_weight": 1.0, "spread": 0.6, "draws": 3, "threshold": 40, "shift": 0.3} | changes
        return psrl.OptimisticPSRL(POSSIBLE, REWARDS, draw=learner_draws(MODEL, seed), **constants, **SWEEPS)

    result = traced_run(MODEL, OptimisticPSRL(draws=3, threshold=40, radius=2.0, bonus=0.3), T, known_successors=True)
    agree(result, transcribe, {"spread": 0.9, "shift": 0.36, "threshold": 20})
    assert OptimisticPSRL(**json.loads(result.parameters.item())).draws == 3


def theory_set(learner, counts):
    """The resolved learner, and its set at step 9 of seed 0 on RiverSwim, for `counts` [S, A, S]."""
    prepared, learner = fa.prepare(RIVER, learner, steps=T)
    with fa.float64():
        key = streams(run_key(0, 0), prepared.identity).learner
        now = Moment(jnp.int32(9), 0, jnp.bool_(True), key)
        found = jax.jit(lambda learner, view: learner.plausible(view, counts.T, now))(learner, prepared.view)
    return learner, [np.asarray(table).T for table in found]


def test_bernstein_theorem_constants():
    counts = np.random.default_rng(0).integers(1, 3000, (6, 2, 6))
    n = counts.sum(axis=2, keepdims=True)
    width = bernstein.half_width(counts / n, n, np.log(6 * 12 * n / 0.1))
    _, (lower, upper) = theory_set(UCRL2B(theory=True, failure_probability=0.1), counts)
    np.testing.assert_allclose([lower, upper], [np.maximum(counts / n - width, 0), counts / n + width], atol=1e-14)


def test_optimistic_psrl_theorem_constants():
    omega, counts = np.log(T / 0.1), np.random.default_rng(0).integers(1, 50_000, (6, 2, 6))
    draws, eta = int(np.ceil(6 * np.log(12 / 0.1))), np.sqrt(T * 3) + 12 * omega * 6**4
    assert 2 < (counts.sum(axis=2) < eta).sum() < 10
    learner, (kernels,) = theory_set(OptimisticPSRL(theory=True, failure_probability=0.1), counts)
    assert learner.threshold == pytest.approx(eta)
    constants = {"prior_weight": 6 * omega, "spread": omega**0.5, "draws": draws, "threshold": eta, "shift": 1.0}
    transcription = psrl.OptimisticPSRL(counts > 0, RIVER.rewards, draw=learner_draws(RIVER, 0), **constants)
    transcription.counts = counts
    np.testing.assert_allclose(kernels, transcription.kernels(9), atol=1e-12)


@pytest.mark.parametrize("slots", [1, 5, 12, 40])
def test_a_box_maximum_solves_its_linear_program(slots):
    rng = np.random.default_rng(slots)
    p, width = rng.dirichlet(np.ones(slots), 8).T, rng.exponential(size=(slots, 8)) * np.logspace(-4, 0, 8)
    lower, upper, values = np.maximum(p - width, 0), p + width, rng.normal(size=p.shape).round(1)
    with fa.float64():
        found = np.asarray(jax.jit(Box.best_mean)(Box(lower, upper), values))
    for i in range(8):
        bounds = np.c_[lower[:, i], upper[:, i]]
        exact = optimize.linprog(-values[:, i], A_eq=np.ones((1, slots)), b_eq=[1], bounds=bounds)
        assert found[i] == pytest.approx(-exact.fun, abs=1e-9)


@jax.jit
def many_draws(weights, spread):
    def one(step):
        return dirichlet(weights, spread, Moment(step, 0, True, jax.random.key(1)).uniform, True)

    return jax.vmap(one)(jnp.arange(100_000))


@pytest.mark.parametrize(
    ("weights", "spread"),
    [
        ([1, 1, 1, 0], 1),
        ([0.2, 0.05, 3, 0.5], 1),
        ([0.02, 0.01, 0, 0.03], 1),
        ([4e8, 3, 1e9, 50], 1),
        ([1, 2, 3, 4], 3),
    ],
)
def test_dirichlet_marginals_are_beta(weights, spread):
    weights = np.array(weights, float)
    with fa.float64():
        drawn = np.asarray(many_draws(weights, float(spread)))
    np.testing.assert_allclose(drawn.sum(axis=1), 1, rtol=1e-14)
    assert not drawn[:, weights == 0].any()
    for slot in np.flatnonzero(weights):
        beta = stats.beta(weights[slot] / spread**2, (weights.sum() - weights[slot]) / spread**2)
        # Rounding lumps the draws that lie next to 0 or 1 together, so compare counts between edges clear of both.
        edges = np.unique(beta.ppf(np.linspace(0, 1, 41)[1:-1]).clip(1e-200, 1 - 1e-12))
        expected = len(drawn) * np.diff([0, *beta.cdf(edges), 1])
        assert stats.chisquare(np.bincount(np.searchsorted(edges, drawn[:, slot])), expected).pvalue > 1e-3


def test_dirichlet_limits():
    weights = np.array([1.0, 0.0, 3.0, 6.0])
    with fa.float64():
        corners, means = np.asarray(many_draws(weights * 1e-9, 1.0)), np.asarray(many_draws(weights, 0.0))
    np.testing.assert_allclose(corners.max(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(corners.mean(axis=0), weights / 10, atol=0.006)
    np.testing.assert_allclose(means, np.broadcast_to(weights / 10, means.shape))


def test_the_vectorised_functions_keep_double_precision():
    x, angles = np.geomspace(2.0**-53, 8, 10_001), np.linspace(-np.pi / 2, np.pi / 2, 10_001)
    with fa.float64():
        logs, sines = jax.jit(lambda x, angles: (log(x), sine(angles)))(x, angles)
    np.testing.assert_allclose(logs, np.log(x), rtol=5e-16, atol=5e-16)
    np.testing.assert_allclose(sines, np.sin(angles), rtol=1e-15)


@pytest.mark.parametrize(
    ("kind", "setting"),
    [(UCRL2B, None), (SCAL, None), (PSRL, None), (PSRL, fa.FiniteHorizon(20)), (OptimisticPSRL, None)],
    ids=str,
)
def test_defaults_learn_where_greedy_play_does_not(kind, setting):
    def regrets(learner):
        mdp = fa.instances.decoy_mixture(8, 3, 4)
        result = fa.run(mdp, learner, 20_000, 16, setting=setting, record=[5000], width=16, progress=False)
        return result.gap_regret.isel(learner=0, instance=0).transpose("step", "seed").values

    (greedy_early, greedy_late), (early, late) = regrets(kind(bonus=0)), regrets(kind())
    assert greedy_late.mean() > 3.8 * greedy_early.mean()
    assert late.max() < greedy_late.mean() / 5
    assert late.mean() < 2 * early.mean()


def test_ucrl2_with_the_theorems_radii_has_statisticalrls_regret():
    result = fa.run(RIVER, UCRL2(theory=True), 100_000, 32, known_rewards=False, record=1, width=16, progress=False)
    assert result.regret.mean().item() == pytest.approx(28_167, rel=0.15)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PSRL(theory=True), "no theorem"),
        (lambda: PSRL(radius=2.0), "no radius"),
        (lambda: PSRL(failure_probability=0.1), "failure_probability"),
        (lambda: fa.prepare(RIVER, PSRL(max_sweeps=5), steps=20, setting=fa.FiniteHorizon(20)), "drop max_sweeps"),
        (lambda: UCRL2B(variant="paper"), "one structure"),
        (lambda: OptimisticPSRL(draws=2.5), "whole number"),
        (lambda: fa.prepare(RIVER, OptimisticPSRL(draws=10**8), steps=20), "fewer draws"),
    ],
)
def test_arguments_that_cannot_work_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("kind", [kind for kind in fa.learners.BUILT_IN if kind.model_class == "tabular"])
def test_a_large_table_is_planned_for_one_run_at_a_time(kind):
    setting = fa.AverageReward() if fa.AverageReward in kind.settings else fa.FiniteHorizon(5)
    for states, told, group in ((6, False, 32), (70, False, 1), (70, True, 32)):
        mdp = fa.instances.garnet(states, 2, ring=True)
        prepared, learner = fa.prepare(mdp, kind(), steps=10, setting=setting, known_successors=told)
        assert learner.costs(prepared.view).group == group
