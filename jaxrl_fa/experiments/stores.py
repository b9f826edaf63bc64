"""`out=`: which stored work serves a call, and keeping the new work."""

import contextlib
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxrl_fa import compat
from jaxrl_fa.engine.records import Statistics
from jaxrl_fa.experiments.batches import Batch, Cell, Chunk
from jaxrl_fa.experiments.chunks import Layout
from jaxrl_fa.experiments.loading import KEYS, Places, fill, read_result, stored_work
from jaxrl_fa.experiments.playing import State
from jaxrl_fa.experiments.results import Runs, Table
from jaxrl_fa.learners import Learner
from jaxrl_fa.models import MDP
from jaxrl_fa.storage.entries import Entries, Entry, keyed
from jaxrl_fa.storage.fingerprints import LIBRARY, digest, fingerprint
from jaxrl_fa.storage.folders import Folder, Record, read_record

_MOST_NAMED = 5


class Unstored:
    """A call without `out`."""

    keeps = False

    def open(self) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def recall(self, group: Batch, width: int | None) -> dict[Cell, Layout]:
        """The layout of each cell of a traced group that has stored work."""
        return {}

    def start_anew(self, cell: Cell) -> None:
        """Leave the cell's stored work where it is, unused."""

    def doubles(self, cell: Cell) -> bool:
        """Whether the call adds at least as many runs to the cell as are stored."""
        return True

    def begin(self, batches: Sequence[Batch], table: Table) -> None:
        """Describe the call, and add its stored runs to the table."""

    def checkpoints(self, batches: Sequence[Batch], wanted: np.ndarray) -> Iterator[tuple[Chunk, State, float]]:
        """The chunks under way, with their states and their seconds so far. It strikes their runs from `wanted`."""
        return iter(())

    def save_checkpoint(self, chunk: Chunk, state: State, seconds: float) -> None: ...

    def save_runs(self, chunk: Chunk, runs: Runs) -> None: ...

    def finish(self, result: xr.Dataset) -> None: ...


def checked_folder(out: Any, statistics: Statistics) -> Folder:
    for name in statistics:
        if not (name.isprintable() and re.fullmatch(r"\w[^/]*", name)):
            raise ValueError(f"statistics[{name!r}] cannot be stored in netCDF; start it with a letter, and use no /.")
    return Folder(out)


class Store(Unstored):
    keeps = True

    def __init__(
        self, folder: Folder, outline: xr.Dataset, learners: Sequence[Learner], mdps: Sequence[MDP], options: Mapping
    ) -> None:
        self._folder, self._outline, self._learners = folder, outline, learners
        self._models = [digest(fingerprint(mdp)) for mdp in mdps]
        self._common = {name: digest(fingerprint(value)) for name, value in options.items()}
        self._common["jaxrl_fa's code"] = LIBRARY
        self._entries: dict[Cell, Entry] = {}
        self._numbers = set(outline.seed.values.tolist())

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        with self._folder.locked():
            self._stored, self._work = Entries(self._folder), stored_work(self._folder)
            if self._folder.result.exists() and not self._folder.call.exists():
                try:
                    read_result(self._folder.result)
                except ValueError as error:
                    raise ValueError(f"{error} A run would take its place; move it, or pass another out.") from None
            yield

    def recall(self, group: Batch, width: int | None) -> dict[Cell, Layout]:
        code, statistics = group.fingerprints
        common = self._common | {f"{name} in the code" if name else "the kind of learner": code[name] for name in code}
        common |= {"statistics": digest(statistics)}
        traces, layouts = {f"jax {jax.__version__} on {compat.devices()[0].platform}": group.layout.trace}, {}
        labels, instances, resolved = (self._outline[name].values for name in ("learner", "instance", "parameters"))
        for cell in group.cases:
            given = self._learners[cell[0]].parameters()
            facts = common | {f"the parameter {name}": digest(fingerprint(value)) for name, value in given.items()}
            facts["the model"] = self._models[cell[1]]
            wanted = Entry([str(labels[cell[0]]), str(instances[cell[1]])], facts, resolved[cell], traces, width, [])
            self._entries[cell] = entry = self._stored.find(wanted, self._useful_work) or wanted
            if entry.key:
                layouts[cell] = group.layout._replace(width=entry.width, axes=tuple(entry.axes))  # type: ignore[arg-type]
        return layouts

    def start_anew(self, cell: Cell) -> None:
        self._entries[cell] = self._entries[cell]._replace(key="", width=None)

    def doubles(self, cell: Cell) -> bool:
        stored = self._work[self._entries[cell].key].keys()
        return len(self._numbers - stored) >= len(stored)

    def begin(self, batches: Sequence[Batch], table: Table) -> None:
        self._name_changes()
        self._keys = np.empty(table.filled.shape[:2], object)
        for batch in batches:
            for cell in batch.cases:
                if not (entry := self._entries[cell]).key:
                    entry = keyed(entry._replace(width=batch.layout.width, axes=list(batch.layout.axes)))
                self._entries[cell], self._keys[cell] = entry, entry.key
        self._stored.add(self._entries.values())
        fill(table, self._folder, self._keys)
        name = digest(self._keys.tolist(), fingerprint([x.values.tolist() for x in table.outline.coords.values()]))
        self._folder.describe(table.outline.assign({KEYS: (("learner", "instance"), self._keys)}), name)

    def checkpoints(self, batches: Sequence[Batch], wanted: np.ndarray) -> Iterator[tuple[Chunk, State, float]]:
        owners = {cell: batch for batch in batches for cell in batch.cases}
        places = Places(self._keys, self._outline.seed.values)

        def chunk_of(header: dict[str, Any]) -> Chunk | None:
            """If all its runs are still wanted, and in one batch."""
            rows = places.of(header)
            rows = rows[wanted[tuple(rows[:, 1:].T)]]
            lanes = rows[np.unique(rows[:, 0], return_index=True)[1], 1:]
            found = {owners[row, instance] for row, instance, _ in lanes.tolist()}
            whole = len(lanes) == len(header["seeds"]) and len(found) == 1
            return Chunk(found.pop(), lanes, np.array(header["seeds"], np.uint32)) if whole else None

        for path in sorted(self._folder.checkpoints.glob("*.npz")):
            if (record := read_record(path, chunk_of)) and (chunk := chunk_of(record.header)):
                wanted[tuple(chunk.lanes.T)] = False
                yield chunk, record.arrays, record.header["seconds"]

    def save_checkpoint(self, chunk: Chunk, state: State, seconds: float) -> None:
        header, name = self._header(chunk)
        self._folder.write_record(self._folder.checkpoints / name, Record(header | {"seconds": seconds}, state))

    def save_runs(self, chunk: Chunk, runs: Runs) -> None:
        header, name = self._header(chunk)
        header |= {"variables": list(runs.variables), "seconds_each": runs.seconds_each, "origin": runs.origin}
        self._folder.write_record(self._folder.chunks / name, Record(header, list(runs.variables.values())))
        (self._folder.checkpoints / name).unlink(missing_ok=True)

    def finish(self, result: xr.Dataset) -> None:
        self._folder.write_result(result)

    def _useful_work(self, entry: Entry) -> float:
        return sum(share for number, share in self._work[entry.key].items() if number in self._numbers)

    def _header(self, chunk: Chunk) -> tuple[dict[str, Any], Path]:
        keys, entries = np.unique(self._keys[tuple(chunk.lanes[:, :2].T)], return_inverse=True)
        header = {"keys": keys.tolist(), "entries": entries.tolist(), "seeds": chunk.numbers.tolist()}
        return header, Path(f"{digest(header)}.npz")

    def _name_changes(self) -> None:
        changed = defaultdict(list)
        for entry in self._entries.values():
            if not entry.key and (changes := self._stored.changes(entry)):
                changed[_some(changes)].append("{!r} on {!r}".format(*entry.names))
        for cause, names in changed.items():
            warnings.warn(
                f"{_some(names)} will run anew, for a change in: {cause}. "
                f"The earlier work stays in {self._folder.path}.",
                stacklevel=5,
            )


def _some(words: Sequence[str]) -> str:
    more = len(words) - _MOST_NAMED
    return ", ".join(words[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
