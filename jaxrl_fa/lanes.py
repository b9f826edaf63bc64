"""Talk across the lanes of a `vmap` from code that is written for one run.

Under `vmap`, a `cond` whose predicate differs between lanes runs both branches, and a `while_loop` copies its whole
carry at every turn. The functions here give one predicate for the whole batch, so that neither happens.
Outside `vmap` they act on the single run.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap, sequential_vmap

from jaxrl_fa import compat

__all__ = ["when"]


UNROLLED_UP_TO = 8
_CPU_TILE, _ACCELERATOR_TILE = 2**16, 2**27  # floats


def _across_lanes(reduce: Callable[..., Array]) -> Callable[[Array], Array]:
    reduced = custom_vmap(lambda value: value)

    @reduced.def_vmap
    def _(size: int, batched: list[bool], value: Array) -> tuple[Array, bool]:
        return reduced(reduce(value, axis=0) if batched[0] else value), False

    return reduced


any_lane = _across_lanes(jnp.any)
"""Whether a flag is set in any lane."""

lane_sum = _across_lanes(jnp.sum)
"""The sum of a float over the lanes."""


def select[Tree](flag: Array, chosen: Tree, other: Tree) -> Tree:
    """`jnp.where` over two pytrees. A leaf that is the same object in both is not copied."""
    return jax.tree.map(lambda new, old: old if new is old else jnp.where(flag, new, old), chosen, other)


def when[Tree](flag: Array, update: Callable[[Tree], Tree], value: Tree) -> Tree:
    """`update(value)` if `flag`, else `value`: for a rare, costly branch. It costs nothing while no lane takes it."""
    return lax.cond(any_lane(flag), lambda: select(flag, update(value), value), lambda: value)


def in_groups[Tree](update: Callable[[Any, Tree], Tree], group: int) -> Callable[[Any, Array, Tree], Tree]:
    """Like `when`, as a function of (context, flag, value), but the flagged lanes are gathered `group` at a time:
    the cost follows their number, not the batch's. `update(context, value)` must close over no traced value."""

    @custom_vmap
    def updated(context: Any, flag: Array, value: Tree) -> Tree:
        return lax.cond(flag, lambda: update(context, value), lambda: value)

    @updated.def_vmap
    def _(size: int, batched: list[Any], context: Any, flag: Array, value: Tree) -> tuple[Tree, Any]:
        flag, value = jax.tree.map(functools.partial(_with_lanes, size), (flag, value), tuple(batched[1:]))
        every = jax.tree.map(lambda _: True, value)
        if size <= group and group > 1:
            whole = jax.vmap(lambda c, f, v: when(f, functools.partial(update, c), v), (_axes(batched[0]), 0, 0))
            return whole(context, flag, value), every
        flagged = jnp.pad(jnp.sort(jnp.where(flag, jnp.arange(size), size)), (0, group), constant_values=size)

        def serve(index: Array, whole: Tree) -> Tree:
            lanes = flagged[index] if group == 1 else lax.dynamic_slice_in_dim(flagged, index * group, group)

            def take(array: Array, has_lanes: bool = True) -> Array:
                return array.at[lanes].get(mode="clip") if has_lanes else array

            def put(array: Array, old: Array, new: Array) -> Array:
                return array if new is old else array.at[lanes].set(new, mode="drop")

            parts = jax.tree.map(take, context, batched[0]), jax.tree.map(take, whole)
            served = update(*parts) if group == 1 else jax.vmap(update, (_axes(batched[0]), 0))(*parts)
            return jax.tree.map(put, whole, parts[1], served)

        return lax.fori_loop(0, -(-flag.sum() // group), serve, value), every

    return updated


def lanes_last[Tree](function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Make `vmap` put the lanes on a last axis, where a CPU works on eight at once however small the other axes are.

    `function(shared, *arrays)` must close over no traced value, and let each array in `arrays` and in its result have
    further axes at the end. `shared` gets none: if it differs between lanes, this is a plain `vmap`.
    """
    wrapped = custom_vmap(function)

    @wrapped.def_vmap
    def _(size: int, batched: list[Any], shared: Any, *arrays: Any) -> tuple[Tree, Any]:
        def to_last(array: Array, has_lanes: bool) -> Array:
            return jnp.moveaxis(_with_lanes(size, array, has_lanes), 0, -1)

        if any(jax.tree.leaves(batched[0])):
            result = jax.vmap(function, _axes(batched))(shared, *arrays)
        else:
            result = wrapped(shared, *jax.tree.map(to_last, arrays, tuple(batched[1:])))
            result = jax.tree.map(lambda array: jnp.moveaxis(array, -1, 0), result)
        return result, jax.tree.map(lambda _: True, result)

    return wrapped


def fold(operation: Any, term: Callable[..., Array], *tables: Array) -> Array:
    """Combine `term` of each row of the tables. A few rows are written out, which XLA vectorises better."""
    if not 0 < len(tables[0]) <= UNROLLED_UP_TO:
        return operation.reduce(jax.vmap(term)(*tables), 0)
    return functools.reduce(operation, (term(*(table[i] for table in tables)) for i in range(len(tables[0]))))


def in_tiles(function: Callable[[Array], Array], table: Array, row_floats: int) -> Array:
    """`function(table)` for a function that maps each row by itself and builds `row_floats` numbers on the way. It
    takes so few rows at a time that those stay in a CPU's cache, or in a small part of an accelerator's memory."""
    length, room = len(table), _ACCELERATOR_TILE if compat.on_accelerator() else _CPU_TILE
    tiles = -(-length // max(room // max(row_floats, 1), 1))
    if tiles == 1:
        return function(table)
    size, whole = -(-length // tiles), jax.eval_shape(function, table)

    def fill(tile: Array, result: Array) -> Array:
        # Both slices move back at the end, so the last tile overlaps the one before.
        part = function(lax.dynamic_slice_in_dim(table, tile * size, size))
        return lax.dynamic_update_slice_in_dim(result, part, tile * size, 0)

    return lax.fori_loop(0, tiles, fill, jnp.zeros(whole.shape, whole.dtype))


def at(table: Array, *index: Array | int) -> Array:
    """`table[index]` for indices that are never negative."""
    return jnp.asarray(table).at[index].get(mode="clip", wrap_negative_indices=False)


def lane_by_lane(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a LAPACK routine one lane at a time on a CPU, where two batched calls from two threads can deadlock."""
    return lambda *arrays: lax.platform_dependent(*arrays, cpu=sequential_vmap(function), default=function)


def _with_lanes(size: int, array: Array, has_lanes: bool) -> Array:
    return array if has_lanes else jnp.broadcast_to(array, (size, *jnp.shape(array)))


def _axes(batched: Any) -> Any:
    return jax.tree.map(lambda has_lanes: 0 if has_lanes else None, batched)
