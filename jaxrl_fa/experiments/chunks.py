"""The compiled loop for a chunk: a fixed number of runs of one shape."""

import dataclasses
import functools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_fa import compat
from jaxrl_fa.engine import Prepared, simulate
from jaxrl_fa.engine.loop import FINISHED, Loop, Run
from jaxrl_fa.engine.records import Statistics
from jaxrl_fa.engine.streams import run_key
from jaxrl_fa.experiments.code import constants
from jaxrl_fa.experiments.programs import Cached
from jaxrl_fa.learners import Learner
from jaxrl_fa.storage.fingerprints import digest, fingerprint


class Case(NamedTuple):
    """A learner with its defaults worked out, on one instance."""

    prepared: Prepared
    learner: Learner


@dataclasses.dataclass(frozen=True)
class Measured:
    """A user's statistics, compared by what they compute now: a global that they read may have changed."""

    functions: Statistics = dataclasses.field(compare=False)
    trace: tuple[Any, ...] = ()


class Layout(NamedTuple):
    """All that the compiled loop depends on."""

    structure: Any
    shapes: tuple[tuple[tuple[int, ...], np.dtype], ...]
    statistics: Measured = Measured({})
    code: str = ""  # a digest of the learner's, with the globals that it reads
    trace: str = ""  # if it was taken, `trace` of this layout: it also shows what the code reads from elsewhere
    width: int = 1
    axes: tuple[int | None, ...] = (None, None)  # for each part of a case: 0 if each lane has its own, None if shared


class Program(NamedTuple):
    begin: Any  # (case, seed, seed numbers, which lanes are real) -> runs
    advance: Any  # (case, runs, blocks) -> runs
    made_at: float  # by `time.perf_counter`


# Tracing runs in Python, so threads gain by taking turns at it: one compiles while the next traces.
_tracing = threading.Lock()


def as_arrays(tree: Any) -> Any:
    """With NumPy leaves, whose types do not depend on how a number was written."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, float if type(leaf) in (int, float) else None), tree)


def layout_of(case: Case) -> Layout:
    leaves, structure = jax.tree.flatten(case)
    return Layout(structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))


def abstract_case(layout: Layout) -> Case:
    return layout.structure.unflatten([jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in layout.shapes])


def stacked(layout: Layout, cases: Sequence[Case]) -> Case:
    """The cases of a chunk's lanes, as its program takes them."""

    def part(axis: int | None, *each: Any) -> Any:
        return each[0] if axis is None else jax.tree.map(lambda *leaves: np.stack(leaves), *each)

    return Case(*map(part, layout.axes, *cases))


@Cached
def program(layout: Layout, device: Any) -> Program:
    statistics, case_axis = layout.statistics.functions, Case(*layout.axes)  # type: ignore[arg-type]
    place = compat.placed_on(device)

    def begin(case: Case, seed: jax.Array, number: jax.Array, real: jax.Array) -> Run:
        run = Loop(*case, statistics).begin(run_key(seed, number))
        return run._replace(phase=jnp.where(real, run.phase, FINISHED))

    def advance(case: Case, run: Run, blocks: jax.Array) -> Run:
        return Loop(*case, statistics).advance(run, blocks)

    jit = functools.partial(jax.jit, in_shardings=place, out_shardings=place)
    # Both settings are the thread's own.
    with _tracing, compat.float64(), jax.default_device(device):
        spread = jax.vmap(lambda case: case, (None,), case_axis, axis_size=layout.width)
        case = jax.eval_shape(spread, abstract_case(layout))
        lanes = np.zeros(layout.width, np.uint32), np.zeros(layout.width, bool)
        first = jit(jax.vmap(begin, (case_axis, None, 0, 0))).lower(case, np.uint32(0), *lanes)
        runs = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), first.out_info)
        onward = jit(jax.vmap(advance, (case_axis, 0, None)), donate_argnums=1).lower(case, runs, np.float64(0))
        options = compat.compiler_options(single_run=layout.width == 1)
    with compat.float64(), ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(onward.compile, options)
        # `begin` runs once a chunk, so optimising it would cost more than it saves.
        return Program(first.compile(compat.UNOPTIMISED), compiling.result(), time.perf_counter())


def measured(layout: Layout, statistics: Statistics) -> Measured:
    if not statistics:
        return Measured({})

    def measure(case: Case, run: Run, action: jax.Array) -> Any:
        return Loop(*case, statistics).measure(run, action)

    case = abstract_case(layout)
    with compat.float64():
        run = jax.eval_shape(lambda case: Loop(case[0], case[1], {}).begin(jax.random.key(0)), case)
        return Measured(dict(statistics), (*statistics, _traced(measure, case, run, np.int32(0))))


def trace(layout: Layout) -> str:
    """A digest of all that one run computes, for this version of JAX and this backend."""

    def whole(case: Case, number: jax.Array) -> Any:
        return simulate(*case, run_key(number, number), layout.statistics.functions)

    with compat.float64():
        return _traced(whole, abstract_case(layout), np.uint32(0))


def _traced(function: Any, *arguments: Any) -> str:
    traced = jax.jit(function).trace(*arguments)
    # In JAX 0.12 the text leaves out any constant of more than a kilobyte.
    return digest(traced.lower().as_text(), fingerprint(list(constants(traced.jaxpr))))
