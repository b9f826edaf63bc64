import pickle
import tracemalloc

import numpy as np
import pytest
from examples import missing_action

import jaxrl_fa as fa

P = np.array([[[0.5, 0.5], [0.1, 0.9]], [[1.0, 0.0], [0.3, 0.7]]])
R = np.array([[0.0, 1.0], [2.0, 3.0]])
LISTS = np.array([[[0, 1], [1, 0]], [[0, -1], [0, 1]]])
PHI = np.arange(16.0).reshape(2, 2, 2, 2) / 10


def changed(array, index, value):
    copy = np.array(array, float)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fa.TabularMDP(changed(P, (1, 1, 0), 0.2), R), r"transitions\[1, 1\] sums to 0.9, not 1; make"),
        (lambda: fa.TabularMDP(changed(P, (1, 1), 0), R), r"sums to 0.*allowed\[1, 1\] = False"),
        (lambda: fa.TabularMDP(changed(P, (0, 1), [-0.1, 1.1]), R), r"transitions\[0, 1, 0\] is -0.1; make"),
        (lambda: fa.TabularMDP(changed(P, (0, 1, 1), np.nan), R), r"transitions\[0, 1, 1\] is nan; replace"),
        (lambda: fa.TabularMDP(P, changed(R, (1, 0), np.inf)), r"rewards\[1, 0\] is inf"),
        (lambda: fa.TabularMDP(np.ones((2, 3, 3)) / 3, R), r"shape \(2, 3, 3\).*\[S, A, S\].*order"),
        (lambda: fa.TabularMDP(P, np.zeros((2, 3))), r"rewards has shape \(2, 3\).*S = 2, A = 2"),
        (lambda: fa.TabularMDP(np.zeros((0, 2, 0)), R), "no axis empty"),
        (lambda: fa.TabularMDP([[[1], [1, 0]]], R), "rows of equal length"),
        (lambda: fa.TabularMDP(P + 0j, R), "real numbers"),
        (lambda: fa.TabularMDP(P, R, allowed=[[1, 1], [0, 0]]), r"state 1 with no action; allow one"),
        (lambda: fa.TabularMDP(P, R, allowed=[[1, 2], [1, 1]]), r"allowed\[0, 1\] is 2"),
        (lambda: fa.TabularMDP(P, R, start=2), "start is 2; use a state from 0 to 1"),
        (lambda: fa.TabularMDP(P, R, start=[0.5, 0.6]), "start sums to 1.1"),
        (lambda: fa.TabularMDP(P, R, reward_noise=-1), "reward_noise"),
        (lambda: fa.TabularMDP(P, R, state_names=["a", "a"]), "state_names has 2 names, 1 of them distinct"),
        (lambda: fa.MNLMDP(PHI, [1, 1], R, changed(LISTS, (0, 1, 1), 2)), r"successors\[0, 1, 1\] is 2; use"),
        (lambda: fa.MNLMDP(PHI, [1, 1], R, changed(LISTS, (0, 1, 1), 1)), r"successors\[0, 1\] lists state 1 twice"),
        (lambda: fa.MNLMDP(PHI, [1, 1], R, changed(LISTS, (1, 0, 0), -1)), r"successors\[1, 0\] lists no state"),
        (lambda: fa.MNLMDP(PHI, [1, 1, 1], R), r"theta has shape \(3,\).*d = 2"),
        (lambda: fa.LinearMixtureMDP(PHI, [1, 1], R), r"\(features @ theta\)\[0, 0\] sums to 0.6"),
        (lambda: fa.LinearMDP(P, [[2, -1], [0, 1]], R), r"\(features @ mu\)\[1, 0, 1\] is -1"),
        (lambda: fa.LinearMDP(P, [[1, 1], [0, 1]], R), r"\(features @ mu\)\[0, 0\] sums to 1.5"),
        (lambda: fa.Discounted(1.0), r"gamma must lie in \[0, 1\)"),
        (lambda: fa.FiniteHorizon(0), "horizon must be a whole number of at least 1"),
    ],
)
def test_bad_input_names_the_place_and_the_remedy(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="no keyword 'alowed'"):
        fa.TabularMDP(P, R, alowed=None)


def test_float32_rounding_is_accepted_and_taken_out():
    rows = np.random.default_rng(0).random((500, 2, 500), np.float32)
    rows /= rows.sum(axis=-1, keepdims=True)
    assert np.abs(rows.sum(axis=-1, dtype=float) - 1).max() > 1e-8
    np.testing.assert_allclose(fa.TabularMDP(rows, np.zeros((500, 2))).transitions.sum(axis=-1), 1, atol=1e-14)


def test_unused_entries_may_hold_anything():
    features, rewards = changed(PHI, (1, 0, 1), np.nan), changed(R, (0, 1), -np.inf)
    mdp = fa.MNLMDP(features, [1, -1], rewards, LISTS, allowed=[[1, 0], [1, 1]])
    np.testing.assert_allclose(mdp.kernel.dense(), [[[0.5, 0.5], [0, 0]], [[1, 0], [0.5, 0.5]]])


def test_softmax_survives_huge_logits():
    mdp = fa.MNLMDP(PHI, [5000, 5000], R)
    np.testing.assert_array_equal(mdp.kernel.dense()[..., 1], 1.0)


def test_rewards_by_next_state_become_means():
    rewards = np.arange(8.0).reshape(2, 2, 2)
    for mdp in (fa.TabularMDP(P, rewards), fa.LinearMDP(P, np.eye(2), rewards)):
        np.testing.assert_allclose(mdp.rewards, [[0.5, 2.9], [4.0, 6.7]])


def test_signed_mu_is_accepted():
    rotation = np.array([[0.6, -0.8], [0.8, 0.6]])
    np.testing.assert_allclose(fa.LinearMDP(P @ rotation, rotation.T, R).kernel.dense(), P, atol=1e-15)


def test_a_model_does_not_change():
    source = P.copy()
    mdp = pickle.loads(pickle.dumps(built := fa.TabularMDP(source, R)))
    source[0, 0] = 9
    np.testing.assert_array_equal(built.transitions, P)
    np.testing.assert_array_equal(mdp.transitions, P)
    with pytest.raises(ValueError, match="read-only"):
        built.rewards[0, 0] = 1
    with pytest.raises(AttributeError, match="build a new one"):
        built.rewards = R


@pytest.mark.parametrize("convert", [fa.to_tabular, fa.to_linear, fa.to_mixture, fa.to_mnl])
@pytest.mark.parametrize(
    "mdp", [missing_action(), fa.instances.random_linear(5, 2, 3), fa.instances.random_mnl(5, 2, 3, 3)], ids=repr
)
def test_conversions_keep_the_process(convert, mdp):
    converted = convert(mdp)
    np.testing.assert_allclose(converted.kernel.dense(), mdp.kernel.dense(), atol=1e-14)
    np.testing.assert_array_equal(converted.rewards, mdp.rewards)
    np.testing.assert_array_equal(converted.allowed, mdp.allowed)


def test_a_conversion_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="past the limit"):
        fa.to_mixture(fa.instances.random_mnl(states=2000))


@pytest.mark.parametrize(
    ("family", "learner"),
    [("random_linear", "LSCVIUCB"), ("random_mixture", "UCLKC"), ("random_mnl", "UCMNLK")],
)
def test_a_structured_model_is_solved_and_learned_without_its_full_table(family, learner):
    states = 20_000  # its table would take 6.4 GB
    tracemalloc.start()
    mdp = getattr(fa.instances, family)(states=states, actions=2, dim=4)
    result = fa.run(mdp, [getattr(fa.learners, learner)(), fa.learners.Uniform()], 300, 2, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    learned, uniform = result.gap_regret.isel(step=-1, instance=0).mean("seed").values
    assert learned < uniform
