"""Evaluate a traced function with a variable for each entry of each small array, and with no branch taken.

Under `vmap` every operation then has one shape, a number for each lane. XLA joins those into a GPU kernel in which a
thread plays a run, where it would start a kernel for nearly every sum over a small axis.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal

_TINY = 27  # entries: the algebra over a pair's few successors
_MOST_OPERATIONS = 4000  # each adds over a millisecond to compiling

_ELEMENTWISE = {
    *("add", "sub", "mul", "div", "neg", "abs", "max", "min", "exp", "log", "sqrt", "rsqrt", "square", "integer_pow"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "select_n", "convert_element_type"),
}
_REDUCTIONS = {"reduce_sum": lax.add, "reduce_prod": lax.mul, "reduce_max": lax.max, "reduce_min": lax.min}
_MOVES = {"broadcast_in_dim", "reshape", "squeeze", "transpose", "slice", "concatenate", "stack", "unstack", "split"}
_KNOWN = {*_ELEMENTWISE, *_REDUCTIONS, *_MOVES, "iota", "optimization_barrier"}
_CALLS = {"jit": "jaxpr", "custom_vmap_call": "call"}


class Value:
    """An array, given as `whole` or as a NumPy table of its `entries`. The other form is made when it is asked for."""

    def __init__(self, **form: Any) -> None:
        vars(self).update(form)

    @functools.cached_property
    def whole(self) -> Any:
        return jnp.stack(list(self.entries.flat)).reshape(self.entries.shape) if self.entries.ndim else self.entries[()]

    @functools.cached_property
    def entries(self) -> np.ndarray:
        whole, shape = self.whole, np.shape(self.whole)
        if not isinstance(whole, jax.core.Tracer):
            return table(np.asarray(whole).flat, shape)
        row = whole.ravel()
        return table([lax.index_in_dim(row, i, 0, False) for i in range(len(row))] if shape else [whole], shape)


class Evaluator:
    """For one closed jaxpr. The more arithmetic it has, the more of its arrays stay whole."""

    def __init__(self, program: Any) -> None:
        self.program = program
        sizes = _arithmetic(program)
        limits = max(sizes, default=1), _TINY, 1
        # Arithmetic on single numbers is free: it needs no rewriting.
        self.largest = next(most for most in limits if sum(n for n in sizes if 1 < n <= most) <= _MOST_OPERATIONS)

    def results_in_entries(self) -> list[bool]:
        """For each result, whether it is computed entry by entry."""
        equations = (each for each in self.program.eqns if self._rewrites(each) or is_branch(each))
        made = {id(result) for each in equations for result in each.outvars if 0 < result.aval.size <= self.largest}
        return [id(result) in made for result in self.program.jaxpr.outvars]

    def __call__(self, arguments: Sequence[Value]) -> tuple[list[Value], Any]:
        """The results if every `cond` takes its first branch, and whether one should have taken another."""
        chosen: list[Any] = []
        results = self._evaluate(self.program, arguments, chosen)
        return results, functools.reduce(jnp.logical_or, [index != 0 for index in chosen], jnp.bool_(False))

    def _evaluate(self, program: Any, arguments: Sequence[Value], chosen: list[Any]) -> list[Value]:
        jaxpr = program.jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*wholes(program.consts), *arguments], strict=True))

        def read(atom: Any) -> Value:
            aval: Any = atom.aval
            return Value(whole=np.asarray(atom.val, aval.dtype)) if isinstance(atom, Literal) else known[atom]

        for equation in program.eqns:
            name, operands = equation.primitive.name, list(map(read, equation.invars))
            if is_branch(equation):
                chosen.append(operands[0].whole)
                results = self._evaluate(equation.params["branches"][0], operands[1:], chosen)
            elif not self._rewrites(equation):
                needed = list(dict.fromkeys(atom for atom in equation.invars if not isinstance(atom, Literal)))
                alone = jaxpr.replace(constvars=[], invars=needed, outvars=equation.outvars, eqns=[equation])
                results = wholes(jax.core.eval_jaxpr(alone, [], *(known[atom].whole for atom in needed)))
            elif name in _CALLS:
                results = self._evaluate(equation.params[_CALLS[name]], operands, chosen)
            else:
                results = _by_entries(equation, operands)
            known.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _rewrites(self, equation: JaxprEqn) -> bool:
        """`any_lane` is an empty call, so rewriting it leaves each run its own flag."""
        name = equation.primitive.name
        if name in _CALLS:
            return all(map(self._rewrites, equation.params[_CALLS[name]].eqns))
        return name in _KNOWN and all(0 < size <= self.largest for size in _sizes(equation))


def is_branch(equation: JaxprEqn) -> bool:
    """`lax.platform_dependent` also makes a `cond`, but the compiler settles that one."""
    return equation.primitive.name == "cond" and not equation.params.get("branches_platforms")


def wholes(arrays: Iterable[Any]) -> list[Value]:
    return [Value(whole=array) for array in arrays]


def table(entries: Iterable[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(entries, object).reshape(shape)


def _by_entries(equation: Any, operands: list[Value]) -> list[Value]:
    name, shape = equation.primitive.name, equation.outvars[0].aval.shape
    if name == "optimization_barrier":
        return operands
    if name == "iota":
        return wholes(_bind(equation))
    tables = [operand.entries for operand in operands]
    if name in _ELEMENTWISE:
        columns = zip(*(np.broadcast_to(each, shape).flat for each in tables), strict=True)
        return [Value(entries=table([_bind(equation, *entries)[0] for entries in columns], shape))]
    if name in _REDUCTIONS:
        axes = equation.params["axes"]
        rows = np.moveaxis(tables[0], axes, range(-len(axes), 0)).reshape(math.prod(shape), -1)
        return [Value(entries=table([functools.reduce(_REDUCTIONS[name], row) for row in rows], shape))]
    # Given the entries' positions, the operation itself says where each one goes.
    starts = np.cumsum([each.size for each in tables])
    positions = [np.arange(end - each.size, end).reshape(each.shape) for end, each in zip(starts, tables, strict=True)]
    pool = np.concatenate([each.ravel() for each in tables])
    return [Value(entries=pool[moved.ravel()].reshape(moved.shape)) for moved in _bind(equation, *positions)]


def _bind(equation: JaxprEqn, *operands: Any) -> Sequence[Any]:
    """Constants are worked out at once, which keeps masks out of the kernel."""
    primitive = equation.primitive
    if any(isinstance(operand, jax.core.Tracer) for operand in operands):
        results = primitive.bind(*operands, **equation.params)
    else:
        with jax.ensure_compile_time_eval():
            results = jax.tree.map(np.asarray, primitive.bind(*operands, **equation.params))
    return results if primitive.multiple_results else [results]


def _arithmetic(program: Any) -> list[int]:
    """The number of entries that each arithmetic operation works on."""
    sizes = []
    for equation in program.eqns:
        name = equation.primitive.name
        if name in _CALLS:
            sizes += _arithmetic(equation.params[_CALLS[name]])
        elif name in {*_ELEMENTWISE, *_REDUCTIONS, "dot_general"}:
            sizes.append(max(_sizes(equation)))
    return sizes


def _sizes(equation: Any) -> list[int]:
    return [atom.aval.size for atom in (*equation.invars, *equation.outvars)]
