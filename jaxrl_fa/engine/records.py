"""Which steps are recorded, and what a user's statistic sees there."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxrl_fa.arguments import whole_number
from jaxrl_fa.learners import Learner, View
from jaxrl_fa.models import checks

MAX_RECORDS = 1_000_000
_EVEN_POINTS, _EARLY_POINTS = 100, 20


class Probe(NamedTuple):
    """One run, just after a recorded step."""

    step: Array
    action: Array  # the one played at that step
    state: Array  # the one that it led to
    plans: Array  # made so far
    learner: Learner
    view: View
    memory: Any
    parameter: Any  # the true θ, μ or P of the model as the learner sees it

    @property
    def estimate(self) -> Array | None:
        """The learner's estimate of `parameter`, or None if it has none."""
        return self.learner.estimate(self.view, self.memory)


Statistics = Mapping[str, Callable[[Probe], Any]]


def record_grid(record: Any, steps: int) -> np.ndarray:
    """The recorded steps, in order; the last is `steps`.

    A number gives evenly spaced points. The default adds earlier ones, for logarithmic axes.
    """
    if record is None:
        early = np.geomspace(max(1, steps / 10_000), max(1, steps / _EVEN_POINTS), _EARLY_POINTS, endpoint=False)
        return np.union1d(record_grid(_EVEN_POINTS, steps), early.round()).astype(np.int32)
    if np.ndim(record) == 0:
        count = min(whole_number("record", record, most=MAX_RECORDS), steps)
        return (np.arange(1, count + 1) * steps // count).astype(np.int32)
    points = checks.shaped("record", record, "R", {})
    whole_number("The length of record", len(points), most=MAX_RECORDS)
    wrong = ~((points >= 1) & (points <= steps) & (points == np.floor(points)))
    if wrong.any():
        (index,) = checks.first(wrong)
        raise ValueError(f"record[{index}] is {points[index]:g}; use whole steps from 1 to {steps}.")
    return np.union1d(points, [steps]).astype(np.int32)
