"""Play a chunk on one device, in short calls between which progress shows and Ctrl-C is heard."""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_fa import compat
from jaxrl_fa.engine import Prepared
from jaxrl_fa.engine.loop import FINISHED, Run, curves
from jaxrl_fa.experiments.batches import Chunk
from jaxrl_fa.experiments.chunks import program, stacked
from jaxrl_fa.experiments.results import variables

# Each call maps its scratch memory anew, so very short ones lose time to page faults.
_CALL_SECONDS = 1.0

State = Sequence[np.ndarray]  # the leaves of a chunk's runs


class Played(NamedTuple):
    """Either the state to go on from, or the finished runs' variables."""

    state: State | None
    variables: dict[str, np.ndarray] | None
    steps: int  # of all runs, from their start
    seconds: float
    origin: dict[str, str]


class Seat:
    """A device, and the one copy of the latest model that its threads share."""

    def __init__(self, device: Any) -> None:
        self.device, self._lock = device, threading.Lock()
        self._held: tuple[Any, Any] = None, None

    def share(self, prepared: Prepared) -> Prepared:
        with self._lock:
            if self._held[0] is not prepared:
                self._held = prepared, jax.device_put(prepared, self.device)
            return self._held[1]


def play(
    chunk: Chunk, state: State | None, seconds: float, seat: Seat, goes_on: Callable[[int], bool] = lambda steps: True
) -> Played:
    """Play for about `seconds`. `goes_on` is told the steps so far, and can end it sooner."""
    (layout, job), real = (chunk.batch.layout, chunk.batch.job), len(chunk.lanes)
    padded = np.where(np.arange(layout.width) < real, np.arange(layout.width), 0)
    cases = [chunk.batch.cases[row, instance] for row, instance, _ in chunk.lanes[padded].tolist()]
    steps, compiled = int(cases[0].prepared.view.steps), program(layout, seat.device)
    began = time.perf_counter()
    with compat.float64():
        case = stacked(layout, cases)
        if layout.axes[0] is None:
            case = case._replace(prepared=seat.share(case.prepared))
        case = jax.device_put(case, seat.device)
        runs = None if state is None else _restored(compiled.begin.out_info, state, seat.device)
        if runs is None:
            runs = compiled.begin(case, np.uint32(job.seed), chunk.numbers[padded], np.arange(layout.width) < real)
        blocks = 16.0
        while True:
            started = time.perf_counter()
            runs = compiled.advance(case, runs, np.float64(blocks))
            finished = np.asarray(runs.phase) == FINISHED
            played, now = int(np.where(finished, steps, runs.clock)[:real].sum(dtype=int)), time.perf_counter()
            if not goes_on(played) or finished.all() or now - began >= seconds:
                break
            blocks = max(1.0, blocks * min(32.0, _CALL_SECONDS / (now - started)))
        facts = played, now - began, _origin(seat.device)
        if not finished.all():
            return Played([np.asarray(_plain(leaf)) for leaf in jax.tree.leaves(runs)], None, *facts)
        kept = runs._replace(records=jax.device_get(runs.records), memory=runs.memory if job.keep_memory else None)
        return Played(None, variables(jax.tree.map(lambda leaf: np.asarray(leaf)[:real], curves(kept))), *facts)


def _restored(shapes: Run, state: State, device: Any) -> Run | None:
    """The runs as they were saved, or None if that was in another form."""
    leaves, structure = jax.tree.flatten(shapes)
    plain = [jax.eval_shape(_plain, x) if _is_key(x) else x for x in leaves]
    if [(x.shape, x.dtype) for x in plain] != [(x.shape, x.dtype) for x in state]:
        return None

    def restore(like: jax.Array, saved: np.ndarray) -> jax.Array:
        # The loop writes in place, and `saved` may be on its way to the disk.
        copy = jax.device_put(saved.copy(), device)
        if not _is_key(like):
            return copy
        return jax.random.wrap_key_data(copy, impl=jax.random.key_impl(jnp.zeros((), like.dtype)))

    return jax.tree.unflatten(structure, map(restore, leaves, state))


def _is_key(leaf: jax.Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(leaf: jax.Array) -> jax.Array:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


@functools.cache
def _origin(device: Any) -> dict[str, str]:
    return {f"{name}_version": version(name) for name in ("jaxrl_fa", "jax", "numpy")} | {"device": device.device_kind}
