"""Value iteration, policy iteration and policy gradient for one model, as pure functions to `jit` and `vmap`.

Each takes a kernel, rewards [S, A] with -inf where an action is not allowed, a setting, a tolerance and a cap on
iterations. The last two methods evaluate policies by dense S x S solves.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxrl_fa.lanes import lane_by_lane
from jaxrl_fa.models import AverageReward, Discounted, FiniteHorizon, Setting
from jaxrl_fa.models.kernels import Kernel
from jaxrl_fa.planning import bellman
from jaxrl_fa.planning.bellman import Answer

_SQUARINGS = 60
_GRADIENT_DISCOUNTS = (1 - 1e-2, 1 - 1e-4, 1 - 1e-6, 1 - 1e-8)


def value_iteration(kernel: Kernel, rewards: Array, setting: Setting, tolerance: Any, most: Any) -> Answer:
    if isinstance(setting, FiniteHorizon):
        q = _stage_values(kernel, rewards, lambda q, _: q.max(axis=-1), None, setting.horizon)
        return Answer(q[0].max(axis=-1), q.argmax(axis=-1), jnp.zeros(len(rewards)), jnp.zeros(()), jnp.bool_(True))
    gamma = setting.gamma if isinstance(setting, Discounted) else None

    def sweep(values: Array) -> tuple[Array, Answer]:
        q = rewards + (1.0 if gamma is None else gamma) * kernel.expect(values)
        answer = bellman.certify(q, values, gamma, tolerance)
        if gamma is None:
            # Where the gain depends on the state the changes never agree, but they do settle on the gains.
            changes = q.max(axis=-1) - values
            apart = bellman.certify_multichain(kernel.expect, rewards, changes, values, answer.policy, tolerance)
            answer = jax.tree.map(lambda one, other: jnp.where(apart.converged, other, one), answer, apart)
        return bellman.next_values(q, values, gamma), answer

    return _until_converged(sweep, jnp.zeros(len(rewards)), most)[1]


def policy_iteration(kernel: Kernel, rewards: Array, setting: Setting, tolerance: Any, most: Any) -> Answer:
    def rounds(setting: Discounted | FiniteHorizon, policy: Array) -> tuple[Array, Answer]:
        def improve(policy: Array) -> tuple[Array, Answer]:
            q, answer = _evaluate(kernel, rewards, setting, jax.nn.one_hot(policy, rewards.shape[1]), tolerance)
            return bellman.improve(q, policy), answer

        return _until_converged(improve, policy, most, until_unchanged=True)

    def multichain_round(policy: Array) -> tuple[Array, Answer]:
        gains, bias = _gains_and_bias(kernel, rewards, policy)
        better = bellman.improve_multichain(kernel.expect, rewards, gains, bias, policy)
        return better, bellman.certify_multichain(kernel.expect, rewards, gains, bias, policy, tolerance)

    first = jnp.broadcast_to(rewards.argmax(axis=-1), _policy_shape(rewards, setting)[:-1])
    if not isinstance(setting, AverageReward):
        return rounds(setting, first)[1]
    policy, _ = lax.scan(lambda policy, gamma: rounds(Discounted(gamma), policy), first, jnp.array(bellman.DISCOUNTS))
    return _until_converged(multichain_round, policy, most, until_unchanged=True)[1]


def policy_gradient(kernel: Kernel, rewards: Array, setting: Setting, tolerance: Any, most: Any) -> Answer:
    """The natural gradient of a softmax policy is its advantage; steps that grow geometrically converge linearly.

    Under average reward it climbs discounted objectives with γ ever nearer 1, until the policy passes the check.
    """
    allowed = jnp.isfinite(rewards)
    optimiser = optax.sgd(optax.exponential_decay(1.0, 1, 1.5, end_value=1e18))

    def climb(setting: Discounted | FiniteHorizon) -> Answer:
        def ascend(carry: tuple[Array, Any]) -> tuple[tuple[Array, Any], Answer]:
            logits, state = carry
            q, answer = _evaluate(kernel, rewards, setting, jax.nn.softmax(logits), tolerance)
            updates, state = optimiser.update(jnp.where(allowed, q.max(axis=-1, keepdims=True) - q, 0.0), state)
            # A floor lets an action that looked poor come back within a few steps.
            logits = jnp.maximum(jax.nn.log_softmax(logits + updates), -700.0)
            return (jnp.where(allowed, logits, -jnp.inf), state), answer

        logits = jnp.broadcast_to(jnp.where(allowed, 0.0, -jnp.inf), _policy_shape(rewards, setting))
        return _until_converged(ascend, (logits, optimiser.init(logits)), most)[1]

    def nearer(stage: Array) -> tuple[Array, Answer]:
        policy = climb(Discounted(jnp.array(_GRADIENT_DISCOUNTS)[stage])).policy
        gains, bias = _gains_and_bias(kernel, rewards, policy)
        return stage + 1, bellman.certify_multichain(kernel.expect, rewards, gains, bias, policy, tolerance)

    if isinstance(setting, AverageReward):
        return _until_converged(nearer, jnp.int32(0), len(_GRADIENT_DISCOUNTS))[1]
    return climb(setting)


def _until_converged(
    step: Callable[[Any], tuple[Any, Answer]], first: Any, most: Any, until_unchanged: bool = False
) -> tuple[Any, Answer]:
    def once(carry: Any) -> Any:
        before, _, count, _ = carry
        after, answer = step(before)
        return after, answer, count + 1, (after == before).all() if until_unchanged else answer.converged

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, first)[1])
    return lax.while_loop(lambda carry: ~carry[3] & (carry[2] < most), once, (first, blank, 0, jnp.bool_(False)))[:2]


def _evaluate(
    kernel: Kernel, rewards: Array, setting: Discounted | FiniteHorizon, policy: Array, tolerance: Any
) -> tuple[Array, Answer]:
    """The Q of a random policy, and what it proves about the optimal values."""
    if isinstance(setting, Discounted):
        system = jnp.eye(len(rewards)) - setting.gamma * kernel.chain(policy)
        values = lane_by_lane(lambda a, b: jnp.linalg.solve(a, b))(system, _mean(rewards, policy))
        q = rewards + setting.gamma * kernel.expect(values)
        return q, bellman.certify(q, values, setting.gamma, tolerance)
    q = _stage_values(kernel, rewards, _mean, policy, setting.horizon)
    # The optimal values exceed the policy's by at most the sum over stages of the largest advantage.
    error = (q.max(axis=-1) - _mean(q, policy)).max(axis=-1).sum()
    exact = error <= jnp.maximum(tolerance, 2e-13 * setting.horizon * (1 + jnp.abs(q.max(axis=-1)).max()))
    return q, Answer(q[0].max(axis=-1), q.argmax(axis=-1), jnp.zeros(len(rewards)), error, exact)


def _stage_values(kernel: Kernel, rewards: Array, value_of: Callable[..., Array], policy: Any, horizon: int) -> Array:
    """Q for each stage, [H, S, A]."""

    def back(values: Array, stage_policy: Any) -> tuple[Array, Array]:
        q = rewards + kernel.expect(values)
        return value_of(q, stage_policy), q

    return lax.scan(back, jnp.zeros(len(rewards)), policy, horizon, reverse=True)[1]


def _gains_and_bias(kernel: Kernel, rewards: Array, policy: Array) -> tuple[Array, Array]:
    chain, identity = kernel.chain(jax.nn.one_hot(policy, rewards.shape[1])), jnp.eye(len(rewards))

    def square(_: int, power: Array) -> Array:
        power = power @ power
        return power / power.sum(axis=1, keepdims=True)

    # The lazy chain has the same long-run limit and no period, and squaring it subtracts nothing.
    limit = lax.fori_loop(0, _SQUARINGS, square, (identity + chain) / 2)
    paid = bellman.chosen(rewards, policy)
    gains = limit @ paid
    return gains, lane_by_lane(lambda a, b: jnp.linalg.solve(a, b))(identity - chain + limit, paid - gains)


def _mean(table: Array, policy: Array) -> Array:
    return (jnp.where(policy > 0, table, 0.0) * policy).sum(axis=-1)


def _policy_shape(rewards: Array, setting: Setting) -> tuple[int, ...]:
    return (setting.horizon, *rewards.shape) if isinstance(setting, FiniteHorizon) else rewards.shape


METHODS = {method.__name__: method for method in (value_iteration, policy_iteration, policy_gradient)}
