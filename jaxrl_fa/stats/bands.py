"""Means of a result with their confidence bands, and quantiles of its runs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.special
import xarray as xr

from jaxrl_fa.arguments import confidence_level, one_of, real_number
from jaxrl_fa.stats.samples import curves, samples

# The slack in Bonferroni's bound pays for a tail that a small sample understates, so a coarse grid keeps the default's.
_FEWEST_STEPS = 120


class Band(NamedTuple):
    """All but the mean are NaN for a single sample."""

    mean: xr.DataArray
    standard_error: xr.DataArray
    half_width: xr.DataArray  # the longer side, where a simultaneous band is lopsided
    lower: xr.DataArray
    upper: xr.DataArray


def band(
    result: xr.Dataset,
    measure: str = "gap_regret",
    confidence: float = 0.95,
    *,
    simultaneous: bool = False,
    pooled: bool = False,
) -> Band:
    """The mean over seeds, with Student's interval at each step.

    Args:
        measure: "gap_regret", "regret", or the name of a recorded statistic.
        simultaneous: a band that holds the whole mean curve, at all of the result's steps at once. It is Bonferroni's,
            and longer on the side of a long tail.
        pooled: the mean over instances, each of which is one sample.
    """
    one_of("simultaneous", simultaneous, (False, True))
    values, unit = samples(curves(result, measure), pooled)
    if not simultaneous:
        return student(values, unit, confidence)
    # A sup-t bootstrap is narrower, but misses far too often on skewed regret: docs/statistics.md has the figures.
    miss = (1 - confidence_level(confidence)) / max(values.sizes["step"], _FEWEST_STEPS)
    mean, error, margin, *_ = student(values, unit, 1 - miss)
    stretch = _stretch(values - mean, unit, scipy.special.stdtrit(values.sizes[unit] - 1, 1 - miss / 2))
    below, above = margin / stretch.clip(max=1), margin * stretch.clip(min=1)
    return Band(mean, error, below.clip(min=above), mean - below, mean + above)


def quantiles(
    result: xr.Dataset,
    measure: str = "gap_regret",
    levels: Iterable[float] = (0.1, 0.5, 0.9),
    *,
    pooled: bool = False,
) -> xr.DataArray:
    """Quantiles of the runs at each step, along a new dimension `quantile`; if `pooled`, of the instances' means."""
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise TypeError(f"levels must be a list of numbers, such as [0.1, 0.5, 0.9], not {levels!r}.")
    shares = [real_number(f"levels[{i}]", level, 0, 1, "[]") for i, level in enumerate(levels)]
    if not shares:
        raise ValueError("levels is empty; list at least one, such as [0.5].")
    values, unit = samples(curves(result, measure), pooled)
    return values.quantile(shares, unit, skipna=False)


def around_median(pair: Any) -> tuple[float, float, float]:
    """The levels of a `quantiles=` argument, with the median's between them."""
    if np.shape(pair) != (2,):
        raise TypeError(f"quantiles must be a pair of levels, such as (0.1, 0.9), not {pair!r}.")
    return real_number("quantiles[0]", pair[0], 0, 0.5, "[)"), 0.5, real_number("quantiles[1]", pair[1], 0.5, 1, "(]")


def student(values: xr.DataArray, unit: str, confidence: float) -> Band:
    level, count = confidence_level(confidence), values.sizes[unit]
    mean = values.mean(unit, skipna=False)
    error = values.std(unit, ddof=1, skipna=False) / np.sqrt(count) if count > 1 else mean * np.nan
    margin = error * scipy.special.stdtrit(count - 1, (1 + level) / 2)
    return Band(mean, error, margin, mean - margin, mean + margin)


def clopper_pearson(hits: xr.DataArray, trials: int, confidence: float) -> tuple[xr.DataArray, xr.DataArray]:
    """The ends of the exact interval for a binomial share."""
    tail = (1 - confidence) / 2
    lower = scipy.special.betaincinv(hits, trials - hits + 1, tail).where(hits != 0, 0)
    return lower, scipy.special.betaincinv(hits + 1, trials - hits, 1 - tail).where(hits != trials, 1)


def _stretch(deviations: xr.DataArray, unit: str, critical: float) -> xr.DataArray:
    """The upper side of a score interval, in units of the symmetric one's; the lower side is its inverse.

    A sample that holds too few of the rare, bad runs understates both the mean and the variance. So, as in Wilson's
    interval, the variance moves with the mean under test, at the rate third moment / variance. With γ the skewness,
    a side x then solves x² = 1 + x critical γ/√n.
    """
    squares = deviations * deviations
    second, third = (power.sum(unit, skipna=False) for power in (squares, squares * deviations))
    half_slope = critical / 2 * third / (second**1.5).where(second > 0, 1)
    return half_slope + (1 + half_slope**2) ** 0.5
