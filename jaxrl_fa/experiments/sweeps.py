"""`fa.sweep`: one learner at every point of a grid."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable
from typing import Any

from jaxrl_fa.engine.preparation import check_learner
from jaxrl_fa.experiments.inputs import as_written, listed
from jaxrl_fa.learners import Learner

MAX_POINTS = 10_000


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Learners that differ only in the numbers named by `swept`, and so run as one batch."""

    base: Learner
    swept: tuple[str, ...]
    learners: tuple[Learner, ...]

    def __repr__(self) -> str:
        return repr(self.base)

    def labels(self, name: str) -> list[str]:
        """A name for each point."""
        return [f"{name}, {point_name(learner, self.swept)}" if self.swept else name for learner in self.learners]


def sweep(learner: Learner, /, **grid: Iterable[float]) -> Sweep:
    """`learner` with every combination of the given values, for `fa.run` to take in place of a learner.

    The grid is one compilation and one batch, unless a parameter sets a shape. Each point is a `learner` of the result,
    and each swept parameter is a coordinate along that dimension.
    """
    check_learner("learner", learner)
    if not grid:
        raise ValueError("sweep needs a parameter and its values, as in fa.sweep(learner, bonus=[0.5, 1, 2]).")
    axes = [_values(learner, name, values) for name, values in grid.items()]
    if (points := math.prod(map(len, axes))) > MAX_POINTS:
        raise ValueError(f"The grid has {points:,} points, past the limit of {MAX_POINTS:,}; sweep fewer values.")
    learners = (learner.replace(**dict(zip(grid, point, strict=True))) for point in itertools.product(*axes))
    return Sweep(learner, tuple(grid), tuple(learners))


def as_sweep(name: str, given: object) -> Sweep:
    """A single learner is a sweep of one point."""
    if isinstance(given, Sweep):
        return given
    learner = check_learner(name, given)
    return Sweep(learner, (), (learner,))


def point_name(learner: Learner, keys: Iterable[str]) -> str:
    return ", ".join(f"{key}={_short(getattr(learner, key))}" for key in keys)


def _values(learner: Learner, name: str, given: Any) -> list[float]:
    if name not in learner.numbers():
        raise ValueError(
            f"{type(learner).__name__} has no numeric parameter {name!r}; "
            f"it has {', '.join(learner.numbers()) or 'none'}."
        )
    return listed(name, given, functools.partial(as_written, ends="[]"), MAX_POINTS)


def _short(value: float) -> str:
    return f"{value:g}" if float(f"{value:g}") == value else repr(value)
