"""A block of steps for an accelerator, whose time goes to starting kernels and to waiting for the host at branches."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrl_fa.engine.scalars import Evaluator, Value, is_branch, table, wholes
from jaxrl_fa.lanes import when


def scan(step: Callable[[Any, Any], Any], first: Any, inputs: Any) -> Any:
    """`lax.scan`, up to the order of sums. It bets that no `cond` is taken; a run that loses plays the block again."""
    program, shapes = jax.make_jaxpr(step, return_shape=True)(first, jax.tree.map(lambda rows: rows[0], inputs))
    evaluate, (leaves, structure) = Evaluator(program), jax.tree.flatten(first)
    apart = evaluate.results_in_entries()[: len(leaves)]

    def packed(values: Sequence[Value]) -> list[Any]:
        return [list(value.entries.flat) if split else value.whole for value, split in zip(values, apart, strict=True)]

    def unpacked(carry: list[Any]) -> list[Value]:
        forms = zip(carry, leaves, apart, strict=True)
        return [Value(entries=table(x, np.shape(leaf))) if split else Value(whole=x) for x, leaf, split in forms]

    def bet(carry: tuple[list[Any], Any], row: Any) -> Any:
        results, lost = evaluate(unpacked(carry[0]) + wholes(jax.tree.leaves(row)))
        trace = jax.tree.unflatten(jax.tree.structure(shapes[1]), [value.whole for value in results[len(leaves) :]])
        return (packed(results[: len(leaves)]), carry[1] | lost), trace

    (last, lost), traces = lax.scan(bet, (packed(wholes(leaves)), jnp.bool_(False)), inputs)
    hoped = jax.tree.unflatten(structure, [value.whole for value in unpacked(last)]), traces
    if not any(map(is_branch, program.eqns)):
        return hoped
    return when(lost, lambda _: lax.scan(step, first, inputs), hoped)
