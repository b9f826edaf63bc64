"""`fa.exponent`: the slope of log mean regret against the logarithm of T, d or the span."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_fa.arguments import confidence_level, one_of
from jaxrl_fa.experiments.results import failures
from jaxrl_fa.stats.samples import restored
from jaxrl_fa.stats.tables import MEASURES
from jaxrl_fa.theory.intervals import mean_error
from jaxrl_fa.theory.rates import proved_exponents

DIMENSIONS = ("learner", "point", "instance", "seed")
MEASURED = ("steps", "dim", "span", "states", "actions")
_LEAST_SPREAD = 1e-6  # of the logarithms; less is rounding error


class Series(NamedTuple):
    """A result of `fa.scaling`, ready for a fit."""

    result: xr.Dataset
    against: str  # one of `MEASURED`, or "point"
    sizes: np.ndarray  # [points, instances]
    regrets: np.ndarray  # [learners, points, instances, seeds]

    @property
    def unseen(self) -> float:
        """One instance is the object of study; several are a sample of their family."""
        return float(self.sizes.shape[1] > 1)

    @property
    def unit(self) -> str:
        return "instance" if self.unseen else "seed"


def exponent(
    result: xr.Dataset, against: str | None = None, measure: str = "gap_regret", *, confidence: float = 0.95
) -> pd.DataFrame:
    """For each learner, the least-squares fit of mean regret = `factor` x^`exponent` to a result of `fa.scaling`.

    `low` and `high` cover the noise of the seeds, and that of the instances if there are several. They do not cover
    curvature, which shows in `first_slope` and `last_slope`, between the two least and the two greatest x.
    `proved` is the exponent in the learner's upper bound, and NaN if it has none.

    Args:
        against: x. By default the swept argument; or "steps", "dim", "span", "states" or "actions", as measured.
        measure: "gap_regret" or "regret".
    """
    series, level = checked_series(result, against, measure), confidence_level(confidence)
    fits = [_fit(series.sizes, regrets, level, series.unseen) for regrets in series.regrets]
    table = pd.DataFrame(fits, series.result.get_index("learner"))
    return table.assign(proved=_proved(series), unit=series.unit)


def of_scaling(result: xr.Dataset) -> xr.Dataset:
    return restored(result, "fa.scaling", "states", DIMENSIONS)


def checked_series(result: xr.Dataset, against: str | None, measure: str) -> Series:
    result = of_scaling(result)
    if result.attrs.get("swept") == "seeds":
        raise ValueError("Regret has no exponent in the number of seeds; fa.profile gives those of the costs.")
    one_of("measure", measure, MEASURES)
    if message := failures(result):
        raise ValueError(f"{message} A fit to the rest would mislead; select the runs that you want.")
    swept = result.attrs.get("swept", "point")
    name, sizes = abscissa(result, against)
    regrets = result[measure].transpose(*DIMENSIONS).values
    means = regrets.mean(axis=(2, 3))
    if not (means > 0).all():
        learner, point = np.argwhere(~(means > 0))[0]
        raise ValueError(
            f"The mean {measure} of {result.learner[learner].item()!r} at {swept}={result.point[point].item()} is "
            f"{means[learner, point]:g}, which has no logarithm; select other learners or points"
            + (', or use measure="gap_regret".' if measure == "regret" else ".")
        )
    return Series(result, name, sizes, regrets)


def abscissa(result: xr.Dataset, against: str | None) -> tuple[str, np.ndarray]:
    """The variable that `against` stands for, and its values over [points, instances]."""
    swept = result.attrs.get("swept", "point")
    name = swept if against is None else against
    one_of("against", name, list(dict.fromkeys([swept, *MEASURED, "point"])))
    if name == swept and (name not in MEASURED or result[name].isnull().any()):
        name = "point"
    sizes = result[name].broadcast_like(result.status).isel(learner=0, seed=0).transpose("point", "instance").values
    shown = swept if name == "point" else name
    if not (sizes >= 0).all() or not (sizes.mean(axis=1) > 0).all():
        raise ValueError(f"{shown} is missing or not positive at some point; select others, or change against.")
    if np.ptp(np.log(sizes.mean(axis=1))) < _LEAST_SPREAD:
        raise ValueError(f"{shown} is the same at every point, so it has no exponent; change against, or sweep it.")
    return name, sizes.astype(float)


def _fit(sizes: np.ndarray, regrets: np.ndarray, confidence: float, unseen: float) -> dict[str, float]:
    size, mean = sizes.mean(axis=1), regrets.mean(axis=(1, 2))
    x, y = np.log(size) - np.log(size).mean(), np.log(mean) - np.log(mean).mean()
    slope = x @ y / (x @ x)
    # The delta method: each run's first-order effect on the slope, summed over the points, which keeps their
    # covariance. A measured size, such as the span, varies with the instance and has an effect too.
    effects = np.tensordot(x / mean, regrets, 1) + ((y - 2 * slope * x) / size @ sizes)[:, None]
    error, half_width = mean_error(effects / (x @ x), confidence, unseen)
    order = np.argsort(x)
    runs, rises = np.diff(x[order]), np.diff(y[order])
    local = rises / np.where(runs > 0, runs, np.nan)
    return {
        "exponent": slope,
        "low": slope - half_width,
        "high": slope + half_width,
        "standard_error": error,
        "factor": np.exp(np.log(mean).mean() - slope * np.log(size).mean()),
        "first_slope": local[0],
        "last_slope": local[-1],
    }


def _proved(series: Series) -> np.ndarray:
    """A bound's exponent in one quantity says nothing where the others that it depends on are swept too."""
    result = series.result
    moving = {name for name in MEASURED if (result[name] > result[name].min("point")).any()}
    entangled = series.against == "span" and (
        moving != {"span"} or not all(text.startswith("AverageReward") for text in result.setting.values.flat)
    )
    if entangled or len(np.unique(result.setting)) > 1:
        return np.full(result.sizes["learner"], np.nan)
    return proved_exponents(result, series.against)
