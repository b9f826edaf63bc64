"""One batch of runs, compiled from `fa.simulate`, to weigh and time."""

import dataclasses
import time
import uuid
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_fa import compat
from jaxrl_fa.engine import Curves, Prepared, simulate
from jaxrl_fa.engine.streams import run_key
from jaxrl_fa.experiments.code import classes, watched
from jaxrl_fa.experiments.programs import Cached
from jaxrl_fa.profiling.stand_ins import StandIn, Updating
from jaxrl_fa.storage.fingerprints import digest


class Program(NamedTuple):
    compiled: Any
    compile_seconds: float


class Batch:
    """Make and call it inside `fa.float64()`. A loop that is one kernel shows no operations, so `traced` has none."""

    def __init__(
        self, prepared: Prepared, learner: StandIn, seed: int, numbers: np.ndarray, traced: bool = False
    ) -> None:
        self.prepared, *self.others = jax.device_put((prepared, learner, np.uint32(seed), numbers))
        leaves, structure = jax.tree.flatten((self.prepared, *self.others))
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        with watched(classes(jax.tree.structure(learner))) as code:
            self.program = _program(
                structure, shapes, len(numbers) == 1 and not traced, digest(code), compat.devices()[0]
            )

    def play(self, steps: int) -> tuple[float, Curves]:
        """The seconds that runs of this length take, and their result."""
        old = self.prepared
        length, grid = jax.device_put((np.asarray(steps, old.view.steps.dtype), np.array([steps], old.grid.dtype)))
        prepared = dataclasses.replace(old, view=dataclasses.replace(old.view, steps=length), grid=grid)
        # CPU time leaves out the other programs on the machine.
        clock = time.perf_counter if compat.on_accelerator() else time.process_time
        started = clock()
        curves = jax.block_until_ready(self.program.compiled(prepared, *self.others))
        return clock() - started, curves


@Cached
def _program(
    structure: Any, shapes: tuple[jax.ShapeDtypeStruct, ...], single_run: bool, code: str, device: Any
) -> Program:
    """`code` and `device` only tell programs apart."""

    def batch(prepared: Prepared, learner: StandIn, seed: jax.Array, numbers: jax.Array) -> Curves:
        def one(number: jax.Array, own: dict[str, Any]) -> Curves:
            return simulate(prepared, learner.replace(**own), run_key(seed, number))

        return jax.vmap(one)(numbers, {"memory": learner.memory} if isinstance(learner, Updating) else {})

    # The name is part of the key of JAX's cache on disk, from which a program would load in no time.
    batch.__name__ = f"batch_{uuid.uuid4().hex[:12]}"
    options, started = compat.compiler_options(single_run=single_run), time.perf_counter()
    compiled = jax.jit(batch).lower(*structure.unflatten(shapes)).compile(options)
    return Program(compiled, time.perf_counter() - started)
