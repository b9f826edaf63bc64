"""An entry stands for the work of one learner on one instance. Work is reused only if nothing about it has changed."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax
import numpy as np

from jaxrl_fa.storage.fingerprints import digest
from jaxrl_fa.storage.folders import Folder, read_json

_ROUNDING = 1e-9
_READ = "something that the code reads"


class Entry(NamedTuple):
    names: list[str]  # of the learner and the instance; they decide nothing
    facts: dict[str, str]  # a digest of each thing that decides the numbers, under the words for it
    # What follows from the facts, unless code reads a file, say, or is patched. Both vary with the machine.
    resolved: str  # the parameters, as JSON
    traces: dict[str, str]  # a digest of the traced run, for each version of JAX and backend that has met it
    width: int | None  # None while any will do
    axes: list[int | None]
    key: str = ""  # its name in chunks and checkpoints

    def changes(self, stored: "Entry") -> list[str]:
        """Why the stored work cannot serve for this entry; nothing if it can."""
        facts = [name for name in self.facts | stored.facts if self.facts.get(name) != stored.facts.get(name)]
        others = {
            "the resolved parameters": not _close(self.resolved, stored.resolved),
            _READ: any(stored.traces.get(x, y) != y for x, y in self.traces.items()),
            "width": self.width not in (None, stored.width),
        }
        return facts or [name for name, changed in others.items() if changed]


class Entries:
    """Those of one folder. Its files are only ever added to."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._files = folder, sorted(folder.entries.glob("[0-9]*.json"))
        self._by_facts: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._by_names: dict[str, Entry] = {}
        for content in filter(None, map(read_json, self._files)):
            self._index(Entry(**entry) for entry in content["entries"])

    def find(self, wanted: Entry, work: Callable[[Entry], float]) -> Entry | None:
        """The stored entry that can serve and has the most `work`, with the present names and trace."""
        usable = [x for x in self._by_facts[_facts(wanted)].values() if not self._changes(wanted, x)]
        if not usable:
            return None
        found = max(usable[::-1], key=lambda entry: (work(entry), entry.names == wanted.names))
        return found._replace(names=wanted.names, traces=found.traces | wanted.traces)

    def changes(self, wanted: Entry) -> list[str]:
        """What has changed since the last work under the same names."""
        last = self._by_names.get(digest(wanted.names))
        return [] if last is None else self._changes(wanted, last)

    def add(self, entries: Iterable[Entry]) -> None:
        if new := [entry for entry in entries if self._by_names.get(digest(entry.names)) != entry]:
            path = self._folder.entries / f"{len(self._files) + 1:06}-{digest(new)}.json"
            self._folder.write_json(path, {"entries": [entry._asdict() for entry in new]})
            self._files.append(path)
            self._index(new)

    def _changes(self, wanted: Entry, stored: Entry) -> list[str]:
        """Once the same facts have given two traces, only an equal trace shows which work is the right one."""
        if (changes := wanted.changes(stored)) or wanted.traces.items() <= stored.traces.items():
            return changes
        met = {pair for entry in (wanted, *self._by_facts[_facts(wanted)].values()) for pair in entry.traces.items()}
        return [_READ] if len(met) > len(dict(met)) else []

    def _index(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._by_names[digest(entry.names)] = self._by_facts[_facts(entry)][entry.key] = entry


def keyed(entry: Entry) -> Entry:
    return entry._replace(key=digest(*entry))


def _facts(entry: Entry) -> str:
    return digest(sorted(entry.facts.items()))


def _close(first: str, second: str) -> bool:
    """Bounds come from solvers, whose last digits depend on the machine."""
    if first == second:
        return True
    ours, theirs = (jax.tree.leaves(json.loads(text)) for text in (first, second))
    return len(ours) == len(theirs) and all(
        a == b or (isinstance(a, float) and isinstance(b, float) and np.isclose(a, b, _ROUNDING, 0, equal_nan=True))
        for a, b in zip(ours, theirs, strict=True)
    )
