"""Parts of optimistic value iteration, for one run.

Tables are [A, S] and [U, A, S] here: the long axis comes last, where a CPU can vectorise over it.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

TIE = 1e-9
_PAIRWISE_LIMIT = 64


def clip_span(values: Float[Array, " S"], width: ArrayLike) -> Float[Array, " S"]:
    """Clip_H: no value exceeds the least by more than `width`."""
    return jnp.minimum(values, values.min() + width)


def iterate(
    sweep: Callable[[Array], Array], values: Float[Array, " S"], tolerance: ArrayLike, most: ArrayLike, active: Array
) -> tuple[Float[Array, " S"], Bool[Array, ""]]:
    """Apply `sweep`, and subtract the least value, until the change has span at most `tolerance` or `most` times.

    Returns what went into the last sweep, and whether the iteration settled. It does nothing unless `active`.
    """

    def advance(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        _, before, count, _ = carry
        after = sweep(before)
        return before, after - after.min(), count + 1, jnp.ptp(after - before) <= tolerance

    def goes_on(carry: tuple[Array, ...]) -> Array:
        *_, count, settled = carry
        return active & ~settled & (count < most)

    before, _, _, settled = lax.while_loop(goes_on, advance, (values, values, jnp.int32(0), jnp.bool_(False)))
    return before, settled


def priorities(key: Array, shape: tuple[int, ...]) -> Float[Array, "A S"]:
    """A random order of the actions in each state, for `greedy` to break ties with."""
    return jax.random.uniform(key, shape, jnp.float32)


def greedy(*criteria: Float[Array, "A S"]) -> Int[Array, " S"]:
    """The best action of each state by the first table; ties, to within 1e-9, go to the next table."""
    scores = criteria[0]
    for following in criteria[1:]:
        scores = jnp.where(scores >= scores.max(axis=0) - TIE, following, -jnp.inf)
    return lax.argmax(scores, 0, jnp.int32)


def best_mean_in_l1_ball(
    probabilities: Float[Array, "U A S"], values: Float[Array, "U #A #S"], radius: Float[Array, "A S"]
) -> Float[Array, "A S"]:
    """max of ⟨q, values⟩ over distributions q with ‖q - probabilities‖₁ ≤ radius.

    A padded slot has probability 0 and repeats the value of a real one. `values` is [U, 1, 1] when slot u is state u.
    """
    moved = jnp.minimum(radius / 2, 1.0)
    best = values.max(axis=0)
    if len(values) > _PAIRWISE_LIMIT:
        order = jnp.argsort(values, axis=0)
        mass, ranked = jnp.take_along_axis(probabilities, order, 0), jnp.take_along_axis(values, order, 0)
        taken = jnp.clip(moved - (jnp.cumsum(mass, axis=0) - mass), 0.0, mass)
        return (mass * ranked + taken * (best - ranked)).sum(axis=0)
    # The dual needs no sort: the least, over levels τ among the values, of E max(V, τ) + moved (best - τ).
    floored = (probabilities[:, None] * jnp.maximum(values[:, None], values[None])).sum(axis=0)
    return (floored + moved * (best - values)).min(axis=0)


def successor_values(values: Float[Array, " S"], successors: Int[Array, "S A U"] | None) -> Float[Array, "U #A #S"]:
    """The value in each slot. A padded slot repeats the first."""
    if successors is None:
        return values[:, None, None]
    slots = jnp.where(successors >= 0, successors, successors[..., :1]).T
    return values.at[slots].get(mode="promise_in_bounds", wrap_negative_indices=False)
