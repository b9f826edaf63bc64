"""Talk across the lanes of a `vmap` from code that is written for one run.

Under `vmap`, a `cond` whose predicate differs between lanes runs both branches, and a `while_loop` copies its whole
carry at every turn. The functions here give one predicate for the whole batch, so that neither happens.
Outside `vmap` they act on the single run.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap, sequential_vmap

Tree = TypeVar("Tree")


def _across_lanes(reduce: Callable[..., Array]) -> Callable[[Array], Array]:
    reduced = custom_vmap(lambda value: value)

    @reduced.def_vmap
    def _(size: int, batched: list[bool], value: Array) -> tuple[Array, bool]:
        return reduced(reduce(value, axis=0) if batched[0] else value), False

    return reduced


any_lane = _across_lanes(jnp.any)
"""Whether a flag is set in any lane."""

lane_mean = _across_lanes(jnp.mean)
"""The mean of a float over the lanes."""


def select(flag: Array, chosen: Tree, other: Tree) -> Tree:
    """`jnp.where` over two pytrees. A leaf that is the same object in both is not copied."""
    return jax.tree.map(lambda new, old: old if new is old else jnp.where(flag, new, old), chosen, other)


def when(flag: Array, update: Callable[[Tree], Tree], value: Tree) -> Tree:
    """`update(value)` if `flag`, else `value`: for a rare, costly branch. It costs nothing while no lane takes it."""
    return lax.cond(any_lane(flag), lambda: select(flag, update(value), value), lambda: value)


def lane_by_lane(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a LAPACK routine one lane at a time on a CPU, where two batched calls from two threads can deadlock."""
    return lambda *arrays: lax.platform_dependent(*arrays, cpu=sequential_vmap(function), default=function)
