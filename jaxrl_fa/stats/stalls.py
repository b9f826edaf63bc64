"""Runs that got stuck."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxrl_fa.arguments import real_number
from jaxrl_fa.stats.bands import clopper_pearson, student
from jaxrl_fa.stats.samples import complete, samples

_ROUNDING = 1e-9  # of the span. Where every action is optimal, the gaps are rounding errors, which add up steadily.
_LAST_HALF = np.linspace(0.5, 1, 9)


class Share(NamedTuple):
    share: xr.DataArray
    lower: xr.DataArray
    upper: xr.DataArray


def stuck(result: xr.Dataset, *, ratio: float = 0.8, floor: float = 0.02, steady: float = 0.5) -> xr.DataArray:
    """Whether each run has locked on to a worse policy, judged by its `gap_regret` per step over the last half.

    That rate must be positive, at least `ratio` times the rate over the second quarter, and at least `floor` times the
    instance's `typical_gap`. A run that explores pays in lumps, so each eighth of that half must also have at least
    `steady` times the rate. The nearest recorded steps bound the spans; with fewer than 16, more explorers count.
    """
    ratio, floor = real_number("ratio", ratio), real_number("floor", floor)
    steady, result = real_number("steady", steady, 0, 1), complete(result)
    if "typical_gap" not in result or "gap_regret" not in result:
        raise ValueError("stuck needs the gap_regret and typical_gap of a result; pass the one that fa.run returned.")
    steps = result.step.values
    if (marks := quarter_marks(steps)) is None:
        raise ValueError(
            f"stuck needs recorded steps within T/8 of T/4 and of T/2, where T is {steps[-1]:,}; "
            "run with record=4 or more, and keep those steps in a selection."
        )
    quarter, half, end = (result.gap_regret.isel(step=mark, drop=True) for mark in marks)
    lengths = np.diff(steps[marks])
    early, late = (half - quarter) / lengths[0], (end - half) / lengths[1]
    positive = late > _ROUNDING * result.get("span", 0)
    linear = (late >= ratio * early) & positive & (late >= floor * result.typical_gap)
    parts = result.gap_regret.isel(step=np.unique(_nearest(steps, _LAST_HALF)))
    slowest = (parts.diff("step") / parts.step.diff("step")).min("step")
    return (linear & (slowest >= steady * late)).rename("stuck")


def stuck_share(
    result: xr.Dataset,
    confidence: float = 0.95,
    *,
    pooled: bool = False,
    ratio: float = 0.8,
    floor: float = 0.02,
    steady: float = 0.5,
) -> Share:
    """The share of runs that got `stuck`, with Clopper and Pearson's exact interval.

    If `pooled`, it is the mean of the instances' shares, with Student's interval cut to [0, 1]. Equal shares would give
    that no width, so they get the binomial interval with a trial for each instance.
    """
    values, unit = samples(stuck(result, ratio=ratio, floor=floor, steady=steady), pooled)
    spread, trials = student(values, unit, confidence), values.sizes[unit]
    lower, upper = clopper_pearson(values.sum(unit), trials, confidence)
    if pooled:
        equal = values.min(unit) == values.max(unit)
        lower, upper = lower.where(equal, spread.lower.clip(0, 1)), upper.where(equal, spread.upper.clip(0, 1))
    return Share(spread.mean, lower, upper)


def quarter_marks(steps: np.ndarray) -> list[int] | None:
    """Where the steps nearest to T/4, T/2 and T lie, or None if one is T/8 or more away."""
    shares = np.array([0.25, 0.5, 1])
    marks = _nearest(steps, shares)
    return marks.tolist() if np.abs(steps[marks] - steps[-1] * shares).max() < steps[-1] / 8 else None


def _nearest(steps: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Where the steps nearest to these shares of T lie."""
    return np.abs(steps - steps[-1] * shares[:, None]).argmin(axis=1)
