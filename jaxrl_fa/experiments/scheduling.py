"""Find the runs that an experiment still lacks, hand them out in chunks, and gather what comes back."""

import collections
import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxrl_fa.arguments import printable
from jaxrl_fa.experiments.batches import Batch, Cell, Chunk, cut, split
from jaxrl_fa.experiments.chunks import Layout
from jaxrl_fa.experiments.playing import Played, State
from jaxrl_fa.experiments.progress import tqdm
from jaxrl_fa.experiments.results import Runs, Table
from jaxrl_fa.experiments.stores import Unstored
from jaxrl_fa.experiments.threads import Threads
from jaxrl_fa.experiments.widths import Fit, default_layout
from jaxrl_fa.experiments.workers import Workers

CHECKPOINT_SECONDS = 5.0  # at least; longer where saving would take more than a small share of the time
_SAVING_SHARE, _BYTES_A_SECOND = 0.02, 4e6

Pool = Threads | Workers


@dataclasses.dataclass
class _Task:
    chunk: Chunk
    state: State | None = None
    seconds: float = 0.0
    steps: int = 0


class _Recalled(NamedTuple):
    group: Batch  # in its default layout
    layouts: dict[Cell, Layout]  # of the cells with stored work
    outgrown: list[Cell]

    @property
    def needs_width(self) -> bool:
        return bool(self.outgrown) or len(self.layouts) < len(self.group.cases)


def complete(
    outline: xr.Dataset, groups: Sequence[Batch], width: int | None, pool: Pool, store: Unstored, progress: bool
) -> xr.Dataset:
    """The outline with all its runs. Everything is compiled first, so that what cannot fit is refused at once."""
    widths = np.zeros((outline.sizes["learner"], outline.sizes["instance"]), int)
    compile_seconds, batches = np.zeros(len(widths)), []

    def charge(batch: Batch, seconds: float) -> None:
        rows = list({row for row, _ in batch.cases})
        compile_seconds[rows] += seconds / len(rows)

    def fitted(wanted: Sequence[Batch], may_narrow: bool) -> dict[Layout, Fit]:
        def fit(batch: Batch) -> Fit:
            with _named(batch, outline):
                return pool.fit(batch, may_narrow)

        distinct = _one_for_each_layout(wanted)
        fits = pool.each(fit, distinct)
        for batch, one in zip(distinct, fits, strict=True):
            charge(batch, one.compile_seconds)
        return {batch.layout: one for batch, one in zip(distinct, fits, strict=True)}

    recalled = []
    for group in groups:
        with _named(group, outline):
            recalled.append(_recall(group, outline.sizes["seed"], width, pool, store))
    fits = fitted([known.group for known in recalled if known.needs_width], width is None)
    for known in recalled:
        group, layouts = known.group, known.layouts
        if known.needs_width:
            layout = group.layout._replace(width=fits[group.layout].width)
            for cell in known.outgrown if layout.width > 1 else ():
                store.start_anew(cell)
                del layouts[cell]
            layouts = dict.fromkeys(group.cases, layout) | layouts
        batches += split(group, layouts)
    for batch in batches:
        widths[tuple(np.transpose(list(batch.cases)))] = batch.layout.width
    table = Table(outline.assign(width=(("learner", "instance"), widths)))
    store.begin(batches, table)

    tasks, wanted, numbers = [], ~table.filled, outline.seed.values.astype(np.uint32)
    for chunk, state, seconds in store.checkpoints(batches, wanted):
        tasks.append(_Task(chunk, state, seconds))
    tasks += [_Task(chunk) for batch in batches for chunk in cut(batch, wanted, numbers)]
    unfinished = _one_for_each_layout([task.chunk.batch for task in tasks])
    size = max((fit.size for fit in fitted(unfinished, False).values()), default=0)
    for batch in unfinished:
        charge(batch, pool.spread(batch, len(tasks)))

    steps = int(outline.step[-1])
    total, stored = table.filled.size * steps, int(table.filled.sum()) * steps
    with tqdm(total=total, initial=stored, unit=" steps", unit_scale=True, disable=not progress) as bar:
        if tasks:
            with pool.running(len(tasks), size) as at_once:
                _Round(pool, store, table, bar).play(tasks, at_once)
    result = table.dataset().assign(compile_seconds=("learner", compile_seconds))
    store.finish(result)
    return result


def _recall(group: Batch, seeds: int, width: int | None, pool: Pool, store: Unstored) -> _Recalled:
    group = group.traced() if store.keeps or group.has_own_learner else group
    layouts, layout = store.recall(group, width), default_layout(group, seeds, width, pool.machine())
    # A few trial runs, one to a chunk, are quicker to repeat than their width is to keep for many.
    outgrown = [cell for cell, old in layouts.items() if old.width == 1 < layout.width and store.doubles(cell)]
    return _Recalled(dataclasses.replace(group, layout=layout), layouts, outgrown)


def _one_for_each_layout(batches: Sequence[Batch]) -> list[Batch]:
    firsts: dict[Layout, Batch] = {}
    for batch in batches:
        firsts.setdefault(batch.layout, batch)
    return list(firsts.values())


@contextlib.contextmanager
def _named(batch: Batch, outline: xr.Dataset) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        row, instance = next(iter(batch.cases))
        raise ValueError(f"{outline.learner.values[row]} on {outline.instance.values[instance]}: {error}") from error


class _Round:
    """Keeps the pool busy. Only its thread touches the table and the disk."""

    def __init__(self, pool: Pool, store: Unstored, table: Table, bar: tqdm) -> None:
        self.pool, self.store, self.table, self.bar = pool, store, table, bar
        self.pending: dict[Future, _Task] = {}
        self.saving_seconds, self.clock = 0.0, time.perf_counter()

    def play(self, tasks: list[_Task], at_once: int) -> None:
        waiting = collections.deque(tasks)
        tasks.clear()  # a state is freed when its task ends
        try:
            while waiting or self.pending:
                while waiting and len(self.pending) < at_once:
                    self._submit(waiting.popleft())
                # Some systems do not interrupt a wait that has no timeout.
                done = wait(self.pending, 1.0, FIRST_COMPLETED).done
                self._share_time()
                for future in done:
                    task, played = self.pending[future], future.result()
                    # The next task starts first, so that no core waits for the disk.
                    if played.state is not None:
                        task.state = played.state
                        self._submit(task)
                    elif waiting:
                        self._submit(waiting.popleft())
                    self._keep(task, played)
                    del self.pending[future]
        finally:
            self.pool.stop(list(self.pending))
            for future, task in self.pending.items():
                if future.done() and not future.cancelled() and not future.exception():
                    self._keep(task, future.result())

    def _submit(self, task: _Task) -> None:
        seconds = math.inf
        if self.store.keeps or self.pool.is_remote:
            size = sum(leaf.nbytes for leaf in task.state or ())
            saving = self.saving_seconds * len(self.pending) / _SAVING_SHARE
            seconds = max(CHECKPOINT_SECONDS, size / _BYTES_A_SECOND, saving)
        self.bar.set_description(printable(self.table.outline.learner.values[task.chunk.lanes[0, 0]]), refresh=False)
        self.pending[self.pool.submit(task.chunk, task.state, seconds, functools.partial(self._show, task))] = task

    def _share_time(self) -> None:
        """Chunks that run side by side here share the wall-clock time evenly."""
        before, self.clock = self.clock, time.perf_counter()
        if not self.pool.is_remote:
            for task in self.pending.values():
                task.seconds += (self.clock - before) / len(self.pending)

    def _show(self, task: _Task, steps: int) -> None:
        with self.bar.get_lock():
            self.bar.update(max(0, steps - task.steps))
            task.steps = max(steps, task.steps)

    def _keep(self, task: _Task, played: Played) -> None:
        self._show(task, played.steps)
        task.seconds += played.seconds if self.pool.is_remote else 0.0
        if played.variables is None:
            started = time.perf_counter()
            self.store.save_checkpoint(task.chunk, played.state or (), task.seconds)
            self.saving_seconds = time.perf_counter() - started
        else:
            runs = Runs(played.variables, task.seconds / len(task.chunk.lanes), played.origin)
            self.store.save_runs(task.chunk, runs)
            self.table.add(task.chunk.lanes, runs)
