"""Run chunks on the workers of a Dask cluster or of any `concurrent.futures.Executor`.

A task is a few seconds of one chunk, and returns its state. So workers need no shared disk, and one that dies loses
little.
"""

import contextlib
import dataclasses
import enum
import functools
import inspect
import io
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from typing import Any, NamedTuple

import cloudpickle
import jax
import numpy as np
from threadpoolctl import threadpool_limits

from jaxrl_fa import compat
from jaxrl_fa.experiments import widths
from jaxrl_fa.experiments.batches import Batch, Chunk
from jaxrl_fa.experiments.chunks import trace
from jaxrl_fa.experiments.code import Parts, watched
from jaxrl_fa.experiments.playing import Played, Seat, State, play
from jaxrl_fa.learners import Learner
from jaxrl_fa.storage.fingerprints import LIBRARY, fingerprint

# The states of submitted chunks pass through this process, so their bytes bound how many there are.
_SUBMITTED_BYTES, _FEWEST_SUBMITTED, _MOST_SUBMITTED = 2**31, 32, 4096

_sent: weakref.WeakValueDictionary[str, Batch] = weakref.WeakValueDictionary()
_received: dict[str, Batch] = {}
_KEPT_BATCHES = 4
_one_at_a_time = threading.Lock()


class _Label(NamedTuple):
    token: str
    library: str
    fingerprints: Sequence[Parts]  # as the code was sent
    traces: dict[str, str]


class Workers:
    is_remote = True

    def __init__(self, executor: Any) -> None:
        self._client = executor if hasattr(executor, "get_executor") else None
        self._executor = executor if self._client is None else executor.get_executor(pure=False)
        if not isinstance(self._executor, Executor):
            raise TypeError(
                "executor must be a dask.distributed Client or a concurrent.futures.Executor, "
                f"not {type(executor).__name__}."
            )
        if isinstance(executor, ProcessPoolExecutor) and executor._mp_context.get_start_method() == "fork":  # type: ignore[union-attr]
            raise ValueError(
                "executor forks its workers, and JAX hangs in a forked process; "
                'pass it mp_context=multiprocessing.get_context("spawn").'
            )
        self._parcels: weakref.WeakKeyDictionary[Batch, tuple[_Label, Any]] = weakref.WeakKeyDictionary()
        self.machine = functools.cache(lambda: self._executor.submit(_machine).result())

    def each(self, fit: Callable[[Batch], widths.Fit], batches: Sequence[Batch]) -> list[widths.Fit]:
        return list(map(fit, batches))  # in this thread, where Ctrl-C ends a wait for workers

    def fit(self, batch: Batch, may_narrow: bool) -> widths.Fit:
        # The layout decides, so one case is enough to send.
        sample = Batch(batch.layout, dict([next(iter(batch.cases.items()))]), batch.job, batch.fingerprints)
        return self._submit(_fit, sample, may_narrow).result()

    def spread(self, batch: Batch, chunks: int) -> float:
        return 0.0  # each worker compiles when it first meets the batch

    @contextlib.contextmanager
    def running(self, chunks: int, size: int) -> Iterator[int]:
        yield int(np.clip(_SUBMITTED_BYTES // size, _FEWEST_SUBMITTED, _MOST_SUBMITTED))

    def submit(self, chunk: Chunk, state: State | None, seconds: float, on_steps: Callable[[int], None]) -> Future:
        return self._submit(_play, chunk.batch, chunk.lanes, chunk.numbers, state, seconds)

    def stop(self, pending: Sequence[Future]) -> None:
        for future in pending:
            future.cancel()

    def _submit(self, task: Callable[..., Any], batch: Batch, *arguments: Any) -> Future:
        if batch not in self._parcels:
            traces = _traces(batch)  # first, since tracing can fill a cache that the fingerprint reads
            label = _Label(uuid.uuid4().hex, LIBRARY, list(map(fingerprint, batch.code())), traces)
            pickled = _pickled(batch)
            # As a task's result it reaches each Dask worker once, and is made again if its holders die.
            parcel = pickled if self._client is None else self._client.submit(bytes, pickled, pure=False)
            self._parcels[batch], _sent[label.token] = (label, parcel), batch
        return self._executor.submit(task, *self._parcels[batch], *arguments)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if not isinstance(value, type) or issubclass(value, enum.Enum) or reduced is NotImplemented:
            return reduced
        if value.__module__ == "builtins":  # such as the type of None
            return reduced
        # cloudpickle makes an empty class, and later fills in what differs from its bases. But a learner becomes a
        # pytree of the fields that it has when it is made, and a fingerprint counts what a class repeats.
        make, (metaclass, name, bases, namespace, *others), *rest = reduced
        own = {key: item for key, item in vars(value).items() if not key.startswith("__")}
        early = {key for key in own if any(vars(base).get(key, own) is own[key] for base in bases)}
        if issubclass(value, Learner):
            fields = [x.name for x in dataclasses.fields(value) if x.name in inspect.get_annotations(value)]  # type: ignore[arg-type]
            namespace = namespace | {"__annotations__": dict.fromkeys(fields, object)}
            early |= own.keys() & fields
        namespace = namespace | {key: own[key] for key in early}
        return make, (metaclass, name, bases, namespace, *others), *rest


def _pickled(batch: Batch) -> bytes:
    module = type(next(iter(batch.cases.values())).learner).__module__
    if module in sys.modules and not all(part.isidentifier() for part in module.split(".")):
        cloudpickle.register_pickle_by_value(sys.modules[module])  # loaded from a path, so no worker can import it
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(batch)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(f"executor needs a learner and statistics that can be pickled, but: {error}.") from None
    return stream.getvalue()


@contextlib.contextmanager
def _opened(label: _Label, parcel: bytes) -> Iterator[Batch]:
    """On a worker: the batch, if this process has the same code for it as the one that sent it."""
    if batch := _sent.get(label.token):  # the worker is a thread of the sender
        yield batch
        return
    if label.library != LIBRARY:
        raise ValueError("A worker has another jaxrl_fa than this process; install the same one, and restart it.")
    met = label.token in _received
    batch = _received.pop(label.token) if met else pickle.loads(parcel)
    with contextlib.ExitStack() as stack:
        for code, *expected in zip(batch.code(), batch.fingerprints, label.fingerprints, strict=True):
            if stack.enter_context(watched(code)) not in expected:
                raise ValueError(
                    "A worker has other code for a learner or a statistic than this process; "
                    "give it the same files and version of Python, and restart it."
                )
        if not met and any(label.traces.get(version, own) != own for version, own in _traces(batch).items()):
            raise ValueError(
                "A learner or a statistic computes something else on a worker than in this process; "
                "give the worker the same data files and environment variables, and restart it."
            )
        _received[label.token] = batch
        if len(_received) > _KEPT_BATCHES:
            del _received[next(iter(_received))]
        yield batch


def _traces(batch: Batch) -> dict[str, str]:
    """The trace of users' code, under this version of JAX. It is for a CPU, so machines with other devices agree."""
    has_cpu = "cpu" in (jax.config.jax_platforms or "cpu")  # type: ignore[attr-defined]
    if not (has_cpu and (batch.has_own_learner or batch.layout.statistics.functions)):
        return {}
    with jax.default_device("cpu"):
        return {jax.__version__: trace(batch.layout)}


def _machine() -> widths.Machine:
    return widths.machine(compat.devices()[0])


def _fit(label: _Label, parcel: bytes, may_narrow: bool) -> widths.Fit:
    with _one_at_a_time, _opened(label, parcel) as batch:
        return widths.fit(batch.layout, compat.devices()[0], may_narrow)


def _play(
    label: _Label, parcel: bytes, lanes: np.ndarray, numbers: np.ndarray, state: State | None, seconds: float
) -> Played:
    seat = _seat()
    # A worker's threads compile a program once between them.
    with _one_at_a_time, _opened(label, parcel) as batch:
        widths.fit(batch.layout, seat.device, False)
    with threadpool_limits(1, "blas"):
        return play(Chunk(batch, lanes, numbers), state, seconds, seat)


@functools.cache
def _seat() -> Seat:
    return Seat(compat.devices()[0])
