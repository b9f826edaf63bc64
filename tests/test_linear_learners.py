"""LSVI-UCB, OLSVI.FH, and the tabular and sampled forms of γ-LSCVI-UCB."""

import dataclasses
import json
import math

import jax
import numpy as np
import pytest
from replays import SEEDS, Disagreement, learner_draws, linear_model, mnl_model, replay, traced_run, unit_rewards
from transcriptions import lscvi_ucb, lsvi_ucb, sampled_lscvi_ucb

import jaxrl_fa as fa
from jaxrl_fa.learners import LSCVIUCB, LSVIUCB, OLSVIFH, SampledLSCVIUCB, TabularLSCVIUCB

STEPS = 600
LINEAR = linear_model()


def scaled_features(mdp):
    scale = np.linalg.norm(mdp.features[mdp.allowed], axis=-1).max()
    return mdp.features / scale, scale


def compare(mdp, result, transcribe, horizon=None):
    """Replay both seeds, and see that a radius a tenth larger is noticed. `transcribe` takes (parameters, seed)."""
    given = json.loads(result.parameters.item())
    replays = [replay(mdp, result.sel(seed=seed), transcribe(given, seed), horizon) for seed in SEEDS]
    assert all(played.clear.mean() > 0.5 for played in replays)
    with pytest.raises(Disagreement):
        for seed in SEEDS:
            replay(mdp, result.sel(seed=seed), transcribe(given | {"bonus": 1.1 * given["bonus"]}, seed), horizon)
    return [played.transcription for played in replays]


def compare_episodes(mdp, result, horizon, theorem_beta, per_stage, resets):
    features, scale = scaled_features(mdp)

    def transcribe(given, seed):
        theorem = theorem_beta(features.shape[-1], horizon, STEPS, given["failure_probability"])
        return lsvi_ucb.LSVIUCB(
            features,
            unit_rewards(mdp)[0],
            horizon=horizon,
            beta=given["bonus"] * (theorem if given["theory"] else given["radius"] * horizon),
            regularization=given["regularization"],
            per_stage=per_stage,
            cap_at_horizon=given["variant"] == "paper",
        )

    transcriptions = compare(mdp, result, transcribe, horizon if resets else None)
    assert all(transcription.capped > 0 for transcription in transcriptions)
    expected = [transcription.estimate / scale for transcription in transcriptions]
    np.testing.assert_allclose(result.estimate.sel(step=STEPS), expected, rtol=0, atol=1e-9)


def clipped_constants(mdp, given, radius):
    width = 2 * given["span"] / unit_rewards(mdp)[1]
    constants = {name: given[name] for name in ("gamma", "regularization")}
    return constants | {"steps": STEPS, "width": width, "beta": given["bonus"] * radius * width}


def regrets(mdp, learner, steps, **options):
    """[seed, half]: the gap regret of each half of a run."""
    result = fa.run(mdp, learner, steps, 16, record=2, width=16, progress=False, **options)
    return np.diff(result.gap_regret.values[0, 0], prepend=0)


@pytest.mark.parametrize(
    ("learner", "per_stage"),
    [
        (LSVIUCB(), False),
        (LSVIUCB(radius=0.5, regularization=0.1), False),
        (LSVIUCB(variant="paper", theory=True, bonus=0.03), True),
    ],
    ids=str,
)
def test_lsvi_ucb(learner, per_stage):
    result = traced_run(LINEAR, learner, STEPS, setting=fa.FiniteHorizon(6))
    assert json.loads(result.parameters.item())["per_stage"] == per_stage
    compare_episodes(LINEAR, result, 6, lsvi_ucb.lsvi_ucb_beta, per_stage, resets=True)


def test_lsvi_ucb_learns_where_greedy_play_does_not():
    river, setting = fa.instances.riverswim(), fa.FiniteHorizon(20)
    default, greedy = (regrets(river, LSVIUCB(bonus=bonus), 20_000, setting=setting) for bonus in (1, 0))
    assert greedy.min() > 1500
    assert default.sum(axis=1).max() < greedy.sum(axis=1).min() / 5
    assert default[:, 1].mean() < default[:, 0].mean() / 3


def test_lsvi_ucb_tries_an_action_that_only_the_first_stage_offers():
    # The first action leads for good to a wage of 0.8 or of 1.
    kernel = np.eye(3)[[[1, 2], [1, 1], [2, 2]]]
    fork = fa.TabularMDP(kernel, [[0, 0], [0.8, 0.8], [1, 1]], start=np.array([1.0, 0, 0]))
    learners = LSVIUCB(), LSVIUCB(regularization=1)
    default, shrunk = (regrets(fork, learner, 10_000, setting=fa.FiniteHorizon(10))[:, 1] for learner in learners)
    assert shrunk.max() == pytest.approx(500 * 9 * 0.2)
    assert default.max() < 10


@pytest.mark.parametrize(("kind", "setting"), [(LSVIUCB, fa.FiniteHorizon(6)), (OLSVIFH, None)])
def test_the_theorems_regularization(kind, setting):
    assert fa.prepare(LINEAR, kind(theory=True), steps=STEPS, setting=setting)[1].regularization == 1


@pytest.mark.parametrize(
    ("mdp", "learner"),
    [
        (LINEAR, OLSVIFH(horizon=7)),
        (linear_model(60, 14), OLSVIFH(horizon=7, variant="paper", theory=True, bonus=3e-4)),
    ],
    ids=str,
)
def test_olsvi_fh_with_a_last_episode_cut_short(mdp, learner):
    compare_episodes(mdp, traced_run(mdp, learner, STEPS), 7, lsvi_ucb.olsvi_fh_beta, per_stage=False, resets=False)


def test_olsvi_fh_learns_where_greedy_play_does_not():
    # One run's regret grows linearly, at a rate that falls as T lengthens the episodes.
    decoy = fa.instances.decoy_linear()
    default, greedy = (regrets(decoy, OLSVIFH(bonus=bonus), 20_000) for bonus in (1, 0))
    assert greedy.min() > 1500
    assert default.max() < greedy.min() / 8


@pytest.mark.parametrize(
    ("span", "steps", "horizon"),
    [
        (6.31, 10**5, 17),  # (sp T / d²)^⅓ = 16.4
        (1e4, 100, 50),  # √sp T^¼ / d^¾ = 49.05
        (1e4, 2, 2),
        (0.0, 100, 1),
    ],
)
def test_the_episodes_of_olsvi_fh(span, steps, horizon):
    river = fa.instances.riverswim()
    in_cents = fa.TabularMDP(river.kernel.dense(), 100 * river.rewards)
    assert fa.prepare(in_cents, OLSVIFH(span=100 * span), steps=steps)[1].horizon == horizon


@pytest.mark.parametrize("learner", [OLSVIFH(), OLSVIFH(horizon=9.0), OLSVIFH(span=40)], ids=str)
def test_the_parameters_of_olsvi_fh_repeat_it(learner):
    resolved = fa.prepare(LINEAR, learner, steps=STEPS)[1]
    again = fa.prepare(LINEAR, OLSVIFH(**json.loads(json.dumps(resolved.parameters()))), steps=STEPS)[1]
    assert jax.tree.flatten(again) == jax.tree.flatten(resolved)
    assert jax.tree.structure(again) != jax.tree.structure(again.replace(horizon=again.horizon + 1))


def test_refusals():
    with pytest.raises(ValueError, match="whole number"):
        OLSVIFH(horizon=2.5)
    with pytest.raises(ValueError, match="only sets the horizon"):
        fa.prepare(LINEAR, OLSVIFH(span=1.0, horizon=50), steps=STEPS)
    with pytest.raises(ValueError, match="shorter horizon"):
        fa.prepare(LINEAR, OLSVIFH(horizon=10**8), steps=STEPS)
    with pytest.raises(ValueError, match="no theorem"):
        SampledLSCVIUCB(theory=True)


def test_tabular_lscvi_ucb_with_known_successors():
    mdp = mnl_model()
    features, dim = fa.to_linear(mdp).features, mdp.allowed.sum()

    def transcribe(given, seed):
        radius = lscvi_ucb.theorem_radius(dim, STEPS, given["failure_probability"])
        return lscvi_ucb.LSCVIUCB(features, unit_rewards(mdp)[0], **clipped_constants(mdp, given, radius))

    learner = TabularLSCVIUCB(theory=True, bonus=0.005, regularization=0.5)
    result = traced_run(mdp, learner, STEPS, known_successors=True)
    successors = fa.prepare(mdp, learner, steps=STEPS, known_successors=True)[0].view.successors
    for seed, transcription in zip(SEEDS, compare(mdp, result, transcribe), strict=True):
        expected = np.take_along_axis(features @ transcription.estimate, successors, 2) * (successors >= 0)
        np.testing.assert_allclose(result.estimate.sel(seed=seed, step=STEPS), expected, rtol=0, atol=1e-12)


def test_tabular_lscvi_ucb_acts_as_with_one_hot_features_and_learns():
    mdp, steps = fa.to_tabular(fa.instances.decoy_linear(5, 2, 4)), 4000
    options = {"record": steps, "statistics": {"action": lambda run: run.action}, "width": 8, "progress": False}
    tabular = fa.run(mdp, [TabularLSCVIUCB(), TabularLSCVIUCB(bonus=0)], steps, 8, **options)
    linear = fa.run(fa.to_linear(mdp), [LSCVIUCB(), LSCVIUCB(bonus=0)], steps, 8, **options)
    np.testing.assert_array_equal(tabular.action, linear.action)
    np.testing.assert_array_equal(tabular.plans, linear.plans)
    default, greedy = tabular.gap_regret.values[:, 0, :, -1]
    assert greedy.mean() > 300
    assert default.max() < 50


def test_sampled_lscvi_ucb():
    features, _ = scaled_features(LINEAR)

    def transcribe(given, seed):
        draw = learner_draws(LINEAR, seed)
        return sampled_lscvi_ucb.SampledLSCVIUCB(
            features,
            unit_rewards(LINEAR)[0],
            normal=lambda t, dim: draw(t, "normal", dim),
            redraw=given["redraw"],
            **clipped_constants(LINEAR, given, given["radius"]),
        )

    result = traced_run(LINEAR, SampledLSCVIUCB(redraw=1.25), STEPS)
    for transcription in compare(LINEAR, result, transcribe):
        assert 5 < transcription.expired < transcription.plans - 5


def test_sampled_lscvi_ucb_learns_because_its_draws_expire():
    learners = SampledLSCVIUCB(), SampledLSCVIUCB(bonus=0), SampledLSCVIUCB(redraw=math.inf)
    default, greedy, lasting = (regrets(fa.instances.riverswim(), learner, 50_000)[:, 1] for learner in learners)
    assert greedy.min() > 10_000
    assert (lasting > 5000).sum() >= 4
    assert default.max() < 1000


def test_a_log_of_fewer_steps_than_states_gives_the_same_run():
    mdp = fa.instances.random_linear(4200, 2, 3)
    prepared, learner = fa.prepare(mdp, fa.learners.LSCVIUCB(), steps=4096, record=4)
    assert prepared.view.few_steps == 4096
    summed = dataclasses.replace(prepared, view=dataclasses.replace(prepared.view, few_steps=None))
    statistics = {"estimate": lambda run: run.estimate}
    with fa.float64():
        run = jax.jit(lambda prepared: fa.simulate(prepared, learner, fa.run_key(0, 0), statistics))
        logged, expected = jax.device_get((run(prepared), run(summed)))
    assert logged.plans == expected.plans > 15
    np.testing.assert_array_equal(logged.gap_regret, expected.gap_regret)
    np.testing.assert_allclose(logged.statistics["estimate"], expected.statistics["estimate"], atol=1e-12)


def test_sweeps_rehearsed_on_the_states_reached_give_the_same_run():
    mdp = fa.instances.random_linear(12_500, 2, 3)
    prepared, learner = fa.prepare(mdp, fa.learners.LSCVIUCB(), steps=4096, record=4)
    whole = dataclasses.replace(prepared, view=dataclasses.replace(prepared.view, few_steps=None))
    statistics = {"values": lambda run: run.memory.plan.values}
    with fa.float64():
        run = jax.jit(lambda prepared: fa.simulate(prepared, learner, fa.run_key(0, 0), statistics))
        assert "tensor<4608xf64>" in run.lower(prepared).as_text()
        rehearsed, expected = jax.device_get((run(prepared), run(whole)))
    assert rehearsed.plans == expected.plans > 15
    assert rehearsed.unsettled_plans == 0
    np.testing.assert_array_equal(rehearsed.gap_regret, expected.gap_regret)
    np.testing.assert_allclose(rehearsed.statistics["values"], expected.statistics["values"], rtol=0, atol=1e-5)
