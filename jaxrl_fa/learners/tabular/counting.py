"""What the tabular learners share. Tables are [U, A, S]; slot u is state u unless the successors are told."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxrl_fa.learners.base import Costs, Moment, Outcome
from jaxrl_fa.learners.view import View

_LARGEST_GROUPED_TABLE = 2**13


def candidates(view: View) -> Bool[Array, "U A S"]:
    """Which slots hold a possible next state."""
    if view.successors is None:
        return jnp.ones((view.states, view.actions, view.states), bool)
    return view.successors.T >= 0


def slot_count(view: View) -> int:
    return view.states if view.successors is None else view.successors.shape[-1]


def table_size(view: View) -> int:
    return slot_count(view) * view.allowed.size


def plan_group(view: View) -> int:
    """`Costs.group`. Tabular plans share no product, and one run's table can stay in the cache where many cannot."""
    return 1 if table_size(view) > _LARGEST_GROUPED_TABLE else Costs().group


def no_counts(view: View) -> Int[Array, "U A S"]:
    return jnp.zeros(candidates(view).shape, jnp.int32)


def count(view: View, counts: Int[Array, "U A S"], now: Moment, outcome: Outcome) -> Int[Array, "U A S"]:
    slot = outcome.next_state
    if view.successors is not None:
        slot = jnp.argmax(view.successors[now.state, outcome.action] == slot)
    return counts.at[slot, outcome.action, now.state].add(now.active.astype(jnp.int32))


def frequencies(view: View, counts: Int[Array, "U A S"]) -> Float[Array, "U A S"]:
    """P̂, uniform over the candidates of a pair that was never played."""
    weights = jnp.where(counts.any(axis=0), counts, candidates(view)).astype(float)
    return weights / jnp.maximum(weights.sum(axis=0), 1.0)


def estimate(view: View, counts: Int[Array, "U A S"]) -> Float[Array, "S A U"]:
    return frequencies(view, counts).T * view.allowed[..., None]
