"""Cut runs into chunks of one shape, and compile the loop once for that shape."""

import functools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_fa import compat
from jaxrl_fa.engine import Prepared
from jaxrl_fa.engine.loop import FINISHED, Loop, Run
from jaxrl_fa.engine.records import Statistics
from jaxrl_fa.engine.streams import run_key
from jaxrl_fa.learners import Learner

# On a CPU a chunk's memory should stay near the core's own cache; on a GPU it should fill the device.
_CHUNK_BYTES = {"cpu": 2**21}
_WIDEST = {"cpu": 128}
_ACCELERATOR_BYTES, _ACCELERATOR_WIDEST = 2**29, 4096


class Case(NamedTuple):
    """A learner with its defaults worked out, on one instance."""

    prepared: Prepared
    learner: Learner


class Layout(NamedTuple):
    """All that the compiled loop depends on."""

    structure: Any
    shapes: tuple[tuple[tuple[int, ...], np.dtype], ...]
    statistics: tuple[tuple[str, Any], ...]
    width: int = 1
    mixed: bool = False  # whether each lane has a case of its own; otherwise the lanes share one


class Chunk(NamedTuple):
    layout: Layout
    lanes: Sequence[tuple[int, int]]  # (case, position of the seed), at most `width` of them


class Program(NamedTuple):
    begin: Any  # (case, seed, seed numbers, which lanes are real) -> runs
    advance: Any  # (case, runs, blocks) -> runs
    compile_seconds: float


def as_arrays(case: Case) -> Case:
    """With NumPy leaves, whose types do not depend on how a number was written."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, float if type(leaf) in (int, float) else None), case)


def cut(cases: Sequence[Case], seeds: int, statistics: Statistics, width: int | None) -> Iterator[Chunk]:
    groups: dict[Layout, list[int]] = {}
    for index, case in enumerate(cases):
        leaves, structure = jax.tree.flatten(case)
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        groups.setdefault(Layout(structure, shapes, tuple(statistics.items())), []).append(index)
    for layout, members in groups.items():
        layout = layout._replace(width=width or _width(layout))
        if len(members) > 1 and 2 * seeds <= layout.width:
            layout = layout._replace(mixed=True, width=width or _width(layout._replace(mixed=True)))
        for batch in [members] if layout.mixed else [[member] for member in members]:
            lanes = [(member, position) for member in batch for position in range(seeds)]
            yield from (Chunk(layout, lanes[i : i + layout.width]) for i in range(0, len(lanes), layout.width))


@functools.lru_cache(maxsize=128)
def program(layout: Layout) -> Program:
    started = time.perf_counter()
    statistics, case_axis = dict(layout.statistics), 0 if layout.mixed else None

    def begin(case: Case, seed: jax.Array, number: jax.Array, real: jax.Array) -> Run:
        run = Loop(*case, statistics).begin(run_key(seed, number))
        return run._replace(phase=jnp.where(real, run.phase, FINISHED))

    def advance(case: Case, run: Run, blocks: jax.Array) -> Run:
        return Loop(*case, statistics).advance(run, blocks)

    case = _abstract_case(layout, (layout.width,) if layout.mixed else ())
    lanes = np.zeros(layout.width, np.uint32), np.zeros(layout.width, bool)
    options = compat.compiler_options()
    first = jax.jit(jax.vmap(begin, (case_axis, None, 0, 0))).lower(case, np.uint32(0), *lanes)
    runs = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), first.out_info)
    onward = jax.jit(jax.vmap(advance, (case_axis, 0, None)), donate_argnums=1).lower(case, runs, np.float64(0))
    return Program(first.compile(options), onward.compile(options), time.perf_counter() - started)


@functools.lru_cache(maxsize=128)
def _width(layout: Layout) -> int:
    """A power of two that depends on shapes alone, so that another number of seeds compiles nothing."""
    case = _abstract_case(layout, ())
    memory = jax.eval_shape(lambda case: case.learner.start(case.prepared.view, jax.random.key(0)), case)
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves((memory, case if layout.mixed else ())))
    backend = jax.default_backend()
    fitting = _CHUNK_BYTES.get(backend, _ACCELERATOR_BYTES) / max(size, 1)
    return min(2 ** max(0, round(math.log2(fitting))), _WIDEST.get(backend, _ACCELERATOR_WIDEST))


def _abstract_case(layout: Layout, lanes: tuple[int, ...]) -> Case:
    return layout.structure.unflatten([jax.ShapeDtypeStruct(lanes + shape, dtype) for shape, dtype in layout.shapes])
