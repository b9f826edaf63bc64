"""What `fa.tune` returns."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from jaxrl_fa.arguments import printable
from jaxrl_fa.experiments.results import failures
from jaxrl_fa.experiments.sweeps import Sweep, point_name
from jaxrl_fa.learners import Learner
from jaxrl_fa.stats import summary
from jaxrl_fa.stats.bands import student
from jaxrl_fa.tuning.halving import Race

# A table of candidates has these columns, and one for each swept parameter.
COLUMNS = ("instance", "learner", "seeds", "gap_regret", "gap_regret_ci", "chosen", "failure")


class Search(NamedTuple):
    """One learner's search, on one instance or on the mean of several."""

    learner: str
    instance: str
    sweep: Sweep
    race: Race

    @property
    def best(self) -> Learner:
        if self.race.winner is None:
            first = next(iter(self.race.failures.values()))
            raise RuntimeError(f"Every candidate for {self.learner} has a failed run; try another grid. {first}")
        return self.sweep.learners[self.race.winner]

    @property
    def spent(self) -> int:
        return sum(map(len, self.race.regrets))

    def rows(self, confidence: float) -> Iterator[dict[str, Any]]:
        for point, (learner, regrets) in enumerate(zip(self.sweep.learners, self.race.regrets, strict=True)):
            mean, _, half_width, *_ = student(xr.DataArray(regrets, dims="seed"), "seed", confidence)
            verdict = point == self.race.winner, self.race.failures.get(point, "")
            cells = self.instance, self.learner, len(regrets), mean.item(), half_width.item(), *verdict
            values = {column(key): getattr(learner, key) for key in self.sweep.swept}
            yield values | dict(zip(COLUMNS, cells, strict=True))

    def notes(self) -> Iterator[str]:
        for point, failure in self.race.failures.items():
            yield f"{point_name(self.sweep.learners[point], self.sweep.swept)} lost. {failure}"
        for key in self.sweep.swept:
            best, values = getattr(self.best, key), {getattr(learner, key) for learner in self.sweep.learners}
            # No grid goes on past 0 or infinity.
            if len(values) > 1 and best in (min(values), max(values)) and best != 0 and math.isfinite(best):
                beyond = "smaller" if best == min(values) else "larger"
                yield f"{point_name(self.best, [key])} is at the edge of the grid; try {beyond} values."


def column(parameter: str) -> str:
    return f"learner_{parameter}" if parameter in COLUMNS else parameter


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """The outcome of `fa.tune`.

    Attributes:
        best: the winners by name, as `fa.run` takes them. With `per_instance=True`, one such dict for each instance.
        result: each learner as given, and its winner as "NAME, tuned", on seeds that the search never saw.
        budget: the runs that each learner's search had, on each instance.
        searches: every run of the search.
    """

    best: dict[str, Any]
    result: xr.Dataset
    budget: int
    searches: Sequence[Search]

    def candidates(self, confidence: float = 0.95) -> pd.DataFrame:
        """A row for each point of each grid. These means chose the winner, so they flatter it: report `result`."""
        swept = dict.fromkeys(column(key) for search in self.searches for key in search.sweep.swept)
        rows = [row for search in self.searches for row in search.rows(confidence)]
        return pd.DataFrame(rows, columns=[*COLUMNS[:2], *swept, *COLUMNS[2:]])

    @property
    def spent(self) -> pd.Series:
        """The runs that each search made on each of its instances."""
        return self.candidates().groupby(["instance", "learner"], sort=False).seeds.sum().rename("runs")

    def verdict(self) -> str:
        """Each winner, with any candidate that failed and any best value at the edge of its grid."""
        lines = []
        for search in self.searches:
            seeds = len(search.race.regrets[search.sweep.learners.index(search.best)])
            lines.append(
                f"{search.learner} on {search.instance}: {point_name(search.best, search.sweep.swept)} is the best of "
                f"{len(search.sweep.learners):,}, on {seeds:,} of the search's {search.spent:,} runs."
            )
            lines += [f"  {note}" for note in search.notes()]
        return "\n".join(map(printable, lines)) or "No learner has more than one candidate."

    def __repr__(self) -> str:
        if not (fresh := failures(self.result)):
            table = summary(self.result)[["gap_regret", "gap_regret_ci", "constants"]]
            fresh = table.rename(index=printable).to_string(float_format="{:.5g}".format)
        return f"{self.verdict()}\n\nOn {self.result.sizes['seed']:,} fresh seeds:\n{fresh}"
