import itertools
import tracemalloc

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from examples import awkward, gains_by_enumeration, infinite_diameter, missing_action, multichain, periodic

import jaxrl_fa as fa
from jaxrl_fa.planning import compiled
from jaxrl_fa.planning.linear_programs import linear_program
from jaxrl_fa.planning.solutions import METHODS

AVERAGE = fa.AverageReward()
RIVER, FOREST, INVENTORY = fa.instances.riverswim(), fa.instances.forest(), fa.instances.inventory()
AWKWARD = [awkward(seed) for seed in range(300)]
every_method = pytest.mark.parametrize("method", [None, *METHODS])


def discounted_by_enumeration(mdp, gamma):
    states = np.arange(mdp.states)
    policies = itertools.product(*map(np.flatnonzero, mdp.allowed))
    systems = ((np.eye(mdp.states) - gamma * mdp.transitions[states, p], mdp.rewards[states, p]) for p in policies)
    return np.max([np.linalg.solve(*system) for system in systems], axis=0)


@every_method
@pytest.mark.parametrize(
    ("mdp", "setting", "values"),
    [
        (RIVER, fa.FiniteHorizon(20), [3.397264]),
        (FOREST, fa.Discounted(0.9), [26.244, 29.484, 33.484]),
        (FOREST, fa.FiniteHorizon(3), [3.33, 6.93, 10.93]),
        (FOREST, AVERAGE, [0, 3.6, 7.6]),
        (missing_action(), fa.Discounted(0.95), [-60 / 7, -20]),
        (missing_action(), fa.Discounted(0.9), [1, -10]),
        (INVENTORY, fa.FiniteHorizon(3), np.array([67, 129, 194, 227]) / 16),
        (INVENTORY, fa.Discounted(0.9), [17.531810, 21.721254, 25.444156, 27.531810]),
        (periodic(), AVERAGE, [0, -0.5]),
        (fa.from_gymnasium(gymnasium.make("FrozenLake-v1")), fa.Discounted(0.99), [0.542026]),
        (fa.from_gymnasium(gymnasium.make("FrozenLake-v1")), fa.FiniteHorizon(100), [0.744190]),
    ],
)
def test_known_values(mdp, setting, values, method):
    solution = fa.solve(mdp, setting, method)
    np.testing.assert_allclose(solution.value[: len(values)], values, atol=1e-6)
    np.testing.assert_allclose(fa.evaluate(mdp, solution.policy, setting).value, solution.value, atol=1e-6)


@every_method
@pytest.mark.parametrize(
    ("mdp", "gain", "span"),
    [
        (RIVER, 0.428622, 6.310324),
        (FOREST, 3.24, 7.6),
        (missing_action(), -1, 12),
        (INVENTORY, 97 / 44, 10),
        (periodic(), 0.5, 0.5),
        (multichain(), [2, 1, 2], 2),
        (infinite_diameter(), 2 / 3, 1),
    ],
)
def test_known_gains(mdp, gain, span, method):
    solution = fa.solve(mdp, method=method)
    assert np.shape(solution.gain) == np.shape(gain)
    np.testing.assert_allclose(solution.gain, gain, atol=1e-6)
    assert np.ptp(solution.value) == pytest.approx(span, abs=1e-6)


@every_method
def test_random_models_against_enumeration(method):
    discounted, average = (fa.solve(AWKWARD, setting, method) for setting in (fa.Discounted(0.95), AVERAGE))
    np.testing.assert_allclose(discounted.value, [discounted_by_enumeration(m, 0.95) for m in AWKWARD], atol=1e-9)
    gains = [gains_by_enumeration(mdp) for mdp in AWKWARD]
    np.testing.assert_allclose(average.gain, gains, atol=1e-9)
    for mdp, policy, gain in zip(AWKWARD, average.policy, gains, strict=True):
        np.testing.assert_allclose(fa.evaluate(mdp, policy).gain, gain, atol=1e-8)
    values = np.zeros((len(AWKWARD), 4))
    for _ in range(7):
        q = [np.where(m.allowed, m.rewards + m.transitions @ v, -np.inf) for m, v in zip(AWKWARD, values, strict=True)]
        values = np.max(q, axis=-1)
    np.testing.assert_allclose(fa.solve(AWKWARD, fa.FiniteHorizon(7), method).value, values, atol=1e-9)


def test_the_linear_programs_are_right_before_any_polish():
    for mdp in AWKWARD[:40]:
        rewards = np.where(mdp.allowed, mdp.rewards, -np.inf)
        for setting in (AVERAGE, fa.Discounted(0.9), fa.FiniteHorizon(4)):
            values, policy = linear_program(mdp.kernel, rewards, setting)
            best, played = (fa.solve(mdp, setting), fa.evaluate(mdp, policy, setting))
            for other in (best, played):
                expected = other.gain if setting == AVERAGE else other.value
                np.testing.assert_allclose(np.atleast_2d(values)[0], expected, atol=1e-6)


@every_method
@pytest.mark.parametrize("family", ["random_linear", "random_mixture", "random_mnl"])
def test_structured_models_agree_with_their_tables(family, method):
    mdp = getattr(fa.instances, family)(12, 3)
    table = fa.TabularMDP(mdp.kernel.dense(), mdp.rewards)
    np.testing.assert_allclose(fa.solve(mdp, method=method).value, fa.solve(table).value, atol=1e-7)


def test_the_lemma_that_links_discounted_and_average_reward():
    checked = 0
    for mdp in AWKWARD[:100]:
        analysis = fa.analyze(mdp)
        if analysis.kind != "multichain":
            checked += 1
            for gamma in (0.5, 0.9, 0.999):
                values = fa.solve(mdp, fa.Discounted(gamma)).value
                assert np.abs(analysis.gain - (1 - gamma) * values).max() <= (1 - gamma) * analysis.span + 1e-9
                assert np.ptp(values) <= 2 * analysis.span + 1e-8
    assert checked > 50


@pytest.mark.parametrize("method", [None, "value_iteration", "policy_gradient"])
def test_the_tolerance_bounds_the_true_error(method):
    solution = fa.solve(RIVER, fa.Discounted(0.99), method, tolerance=1e-2)
    missed = np.abs(solution.value - fa.evaluate(RIVER, [1] * 6, fa.Discounted(0.99)).value).max()
    assert missed <= solution.error + 1e-12 <= 1e-2


@pytest.mark.parametrize("method", [None, "policy_iteration", "linear_program"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_rewards_of_any_size(unit, method):
    mdp = fa.TabularMDP(RIVER.kernel.dense(), unit * RIVER.rewards)
    assert fa.solve(mdp, method=method, tolerance=1e-9 * min(unit, 1)).gain / unit == pytest.approx(0.428622, abs=1e-6)


@pytest.mark.parametrize("method", [None, "policy_iteration"])
def test_slowly_mixing_models(method):
    assert fa.solve(fa.instances.riverswim(100), method=method).gain == pytest.approx(3 / 7, abs=1e-9)
    sticky = fa.TabularMDP([[[1 - 1e-6, 1e-6]], [[3e-6, 1 - 3e-6]]], [[0], [1]])
    assert fa.solve(sticky, method=method).gain == pytest.approx(0.25, abs=1e-9)


@pytest.mark.parametrize("method", list(compiled.METHODS))
def test_an_iteration_that_does_not_converge_is_an_error(method):
    with pytest.raises(RuntimeError, match=rf"{method} did not converge on mdp\[0\].*Raise max_iterations"):
        fa.solve([RIVER], fa.Discounted(0.99), method, max_iterations=2)


@pytest.mark.parametrize("method", list(compiled.METHODS))
def test_the_pure_solvers_run_under_jit_and_vmap(method):
    def solve(gamma):
        kernel, rewards = jax.tree.map(jnp.asarray, (FOREST.kernel, FOREST.rewards))
        return compiled.METHODS[method](kernel, rewards, fa.Discounted(gamma), 1e-9, 1000)

    with fa.float64():
        answer = jax.jit(jax.vmap(solve))(jnp.array([0.0, 0.9]))
    np.testing.assert_allclose(answer.value, [[0, 1, 4], [26.244, 29.484, 33.484]])


@pytest.mark.parametrize("family", ["random_mnl", "random_linear"])
def test_a_hundred_thousand_states(family):
    tracemalloc.start()
    mdp = getattr(fa.instances, family)(states=100_000)
    solution = fa.solve(mdp)
    shares = fa.stationary_distribution(mdp, solution.policy)
    assert shares @ mdp.rewards[np.arange(mdp.states), solution.policy] == pytest.approx(solution.gain, abs=1e-8)
    assert fa.evaluate(mdp, solution.policy).gain == pytest.approx(solution.gain, abs=1e-8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e9


def test_random_policies_against_dense_algebra():
    for seed, mdp in enumerate(AWKWARD[:60]):
        policy = np.random.default_rng(seed).integers(0, 2, mdp.allowed.shape) * mdp.allowed * 1.0
        policy[np.arange(4), mdp.allowed.argmax(axis=1)] += 0.5
        policy /= policy.sum(axis=1, keepdims=True)
        chain, paid = np.einsum("sa,sat->st", policy, mdp.transitions), (policy * mdp.rewards).sum(axis=1)
        limit = np.linalg.matrix_power((np.eye(4) + chain) / 2, 2**16)
        bias = np.linalg.solve(np.eye(4) - chain + limit, paid - limit @ paid)
        average = fa.evaluate(mdp, policy)
        np.testing.assert_allclose(average.gain, limit @ paid, atol=1e-9)
        np.testing.assert_allclose(average.value, bias - bias[0], atol=1e-7)
        np.testing.assert_allclose(fa.stationary_distribution(mdp, policy), limit[0], atol=1e-9)
        discounted = fa.evaluate(mdp, policy, fa.Discounted(0.9)).value
        np.testing.assert_allclose(discounted, np.linalg.solve(np.eye(4) - 0.9 * chain, paid), atol=1e-12)
        np.testing.assert_allclose(fa.evaluate(mdp, policy, fa.FiniteHorizon(2)).value, paid + chain @ paid, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fa.solve([RIVER, FOREST]), "same S and A"),
        (lambda: fa.solve([]), "at least one"),
        (lambda: fa.solve(RIVER, method="newton"), "method must be one of"),
        (lambda: fa.solve(RIVER, tolerance=-1), "tolerance must lie"),
        (lambda: fa.evaluate(RIVER, [0, 1, 2, 0, 0, 0]), r"policy\[2\] is 2; use an action from 0 to 1"),
        (lambda: fa.evaluate(RIVER, np.ones((6, 2))), r"policy\[0\] sums to 2"),
        (lambda: fa.evaluate(RIVER, np.ones((3, 6, 2)) / 2, fa.FiniteHorizon(4)), "3 stages and the horizon is 4"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
