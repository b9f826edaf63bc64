"""Run chunks in this process: a thread for each core, or for each GPU."""

import contextlib
import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from jaxrl_fa import compat
from jaxrl_fa.experiments import widths
from jaxrl_fa.experiments.batches import Batch, Chunk
from jaxrl_fa.experiments.playing import Played, Seat, State, play

_MOST_COMPILERS = 4  # tracing keeps no more of them busy


class Threads:
    is_remote = False

    def __init__(self) -> None:
        self._devices = compat.devices()
        self._free: queue.SimpleQueue[Seat] = queue.SimpleQueue()
        self._stop = threading.Event()

    def machine(self) -> widths.Machine:
        return widths.machine(self._devices[0])

    def each(self, fit: Callable[[Batch], widths.Fit], batches: Sequence[Batch]) -> list[widths.Fit]:
        """Compile side by side. The fits share the wall-clock time."""
        started = time.perf_counter()
        with ThreadPoolExecutor(min(compat.cores(), _MOST_COMPILERS)) as pool:
            fits = list(pool.map(fit, batches))
        share = (time.perf_counter() - started) / (sum(one.compile_seconds for one in fits) or 1.0)
        return [one._replace(compile_seconds=one.compile_seconds * share) for one in fits]

    def fit(self, batch: Batch, may_narrow: bool) -> widths.Fit:
        return widths.fit(batch.layout, self._devices[0], may_narrow)

    def spread(self, batch: Batch, chunks: int) -> float:
        """Compile for the other devices that so many chunks will use, and return the seconds that took."""
        started = time.perf_counter()
        with ThreadPoolExecutor(compat.cores()) as pool:
            fits = list(pool.map(lambda device: widths.fit(batch.layout, device, False), self._devices[1:chunks]))
        return time.perf_counter() - started if any(fit.compile_seconds for fit in fits) else 0.0

    @contextlib.contextmanager
    def running(self, chunks: int, size: int) -> Iterator[int]:
        """Start for so many chunks of at most `size` bytes, and give how many to submit at a time."""
        host, threads = self.machine(), len(self._devices)
        if host.platform == "cpu":
            threads = min(max(threads, compat.cores()), max(1, host.memory // (2 * size)))
        threads = min(threads, chunks)
        for seat in itertools.islice(itertools.cycle(map(Seat, self._devices)), threads):
            self._free.put(seat)
        # Every core has a chunk. BLAS's own threads would wait for one, which makes small solves 50 times slower.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as self._pool:
            yield threads

    def submit(self, chunk: Chunk, state: State | None, seconds: float, on_steps: Callable[[int], None]) -> Future:
        def goes_on(steps: int) -> bool:
            on_steps(steps)
            return not self._stop.is_set()

        def task() -> Played:
            seat = self._free.get()
            try:
                return play(chunk, state, seconds, seat, goes_on)
            finally:
                self._free.put(seat)

        return self._pool.submit(task)

    def stop(self, pending: Sequence[Future]) -> None:
        """Let each chunk end its present call, and hand back its state."""
        self._stop.set()
        self._pool.shutdown()
