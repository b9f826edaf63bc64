"""Sort the cases of an experiment into batches that share a program, and cut those into chunks."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_fa.engine.records import Statistics
from jaxrl_fa.experiments.chunks import Case, Layout, as_arrays, layout_of, measured, trace
from jaxrl_fa.experiments.code import Parts, classes, watched
from jaxrl_fa.learners import BUILT_IN
from jaxrl_fa.storage.fingerprints import digest

Cell = tuple[int, int]  # the positions of a learner and of an instance in the result


class Job(NamedTuple):
    seed: int
    keep_memory: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """Cases of one learner, or of one sweep, whose runs can share a chunk."""

    layout: Layout
    cases: Mapping[Cell, Case]
    job: Job
    fingerprints: Sequence[Parts]  # of `code()`

    def code(self) -> list[Any]:
        return _code(next(iter(self.cases.values())), self.layout.statistics.functions)

    @property
    def has_own_learner(self) -> bool:
        return type(next(iter(self.cases.values())).learner) not in BUILT_IN

    def traced(self) -> "Batch":
        """No program from before a change that only the trace shows, as in a file that the code reads, serves this."""
        return dataclasses.replace(self, layout=self.layout._replace(trace=trace(self.layout)))


class Chunk(NamedTuple):
    batch: Batch
    lanes: np.ndarray  # [at most width, 3]: the positions of each run's learner, instance and seed
    numbers: np.ndarray  # each run's seed number


@contextlib.contextmanager
def grouped(sweeps: Iterable[Sequence[Any]], statistics: Statistics, job: Job) -> Iterator[list[Batch]]:
    """A batch for each sweep and shape. A sweep is what `prepare_cases` returns for each instance."""
    groups, first_row = [], 0
    with contextlib.ExitStack() as stack:
        for instances in sweeps:
            shapes: dict[Layout, dict[Cell, Case]] = defaultdict(dict)
            for instance, (prepared, points, _) in enumerate(instances):
                shared = as_arrays(prepared)
                for row, learner in enumerate(points, first_row):
                    case = Case(shared, as_arrays(learner))
                    shapes[layout_of(case)][row, instance] = case
            first_row += len(points)
            for layout, cases in shapes.items():
                code = _code(next(iter(cases.values())), statistics)
                parts = [stack.enter_context(watched(part)) for part in code]
                layout = layout._replace(statistics=measured(layout, statistics), code=digest(parts[0]))
                groups.append(Batch(layout, cases, job, parts))
        yield groups


def split(group: Batch, layouts: Mapping[Cell, Layout]) -> list[Batch]:
    """Batches of one layout each, in which the cases agree on what that layout shares."""
    parts: dict[tuple[Layout, Any], dict[Cell, Case]] = defaultdict(dict)
    for (row, instance), layout in layouts.items():
        shared = None if layout.axes[0] == 0 else instance, None if layout.axes[1] == 0 else row
        parts[layout, shared][row, instance] = group.cases[row, instance]
    return [dataclasses.replace(group, layout=layout, cases=cases) for (layout, _), cases in parts.items()]


def cut(batch: Batch, wanted: np.ndarray, numbers: np.ndarray) -> list[Chunk]:
    """Chunks for the batch's runs that are `wanted`, which is a mask over (learner, instance, seed)."""
    cells = np.array(list(batch.cases))
    members, seeds = np.nonzero(wanted[tuple(cells.T)])
    lanes, width = np.column_stack([cells[members], seeds]), batch.layout.width
    return [Chunk(batch, lanes[i : i + width], numbers[seeds[i : i + width]]) for i in range(0, len(lanes), width)]


def _code(case: Case, statistics: Statistics) -> list[Any]:
    return [classes(jax.tree.structure(case.learner)), dict(statistics)]
