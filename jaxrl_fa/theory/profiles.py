"""`fa.profile`: regret and costs at each point of `fa.scaling`, and their exponents."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_fa.arguments import confidence_level, one_of
from jaxrl_fa.stats.tables import MEASURES
from jaxrl_fa.theory.exponents import DIMENSIONS, abscissa, exponent, of_scaling
from jaxrl_fa.theory.intervals import mean_error

# Each column's variable, and how many of its units make one of the variable's.
COSTS = {
    "runs_s": ("compute_seconds", 1.0),
    "compile_s": ("compile_seconds", 1.0),
    "memory_MB": ("peak_bytes", 1e-6),
    "step_ns": ("step_seconds", 1e9),
    "act_ns": ("acting_seconds", 1e9),
    "update_ns": ("updating_seconds", 1e9),
    "plan_ns": ("planning_seconds", 1e9),
    "wait_ns": ("waiting_seconds", 1e9),
}
_LEAST_SHARE = 0.1  # a difference of two timings that is less than this share of the greater may be their noise


class Profile(NamedTuple):
    """Of one learner."""

    learner: str
    points: pd.DataFrame  # by x
    exponents: pd.Series  # by column


def profile(
    result: xr.Dataset, against: str | None = None, measure: str = "gap_regret", *, confidence: float = 0.95
) -> pd.DataFrame:
    """A table of `fa.scaling`: for each learner a row for each point, and a last row with each column's exponent.

    The arguments are those of `fa.exponent`. An exponent is NaN where its column cannot be fitted.
    `fa.stats.as_text` and `fa.stats.export` take the table.
    """
    tables = {}
    for learner, points, exponents in profiles(result, against, measure, confidence):
        table = pd.concat([points, exponents.to_frame("exponent").T])
        if "batch" in table:
            table["batch"] = [*map(int, points.batch), ""]
        tables[learner] = table.set_axis([*map(_label, points.index), "exponent"])
    return pd.concat(tables, names=["learner", points.index.name])


def profiles(result: xr.Dataset, against: str | None, measure: str, confidence: float) -> list[Profile]:
    result, level = of_scaling(result), confidence_level(confidence)
    one_of("measure", measure, MEASURES)
    name, sizes = abscissa(result, against)
    x = pd.Index(sizes.mean(axis=1), name=result.attrs.get("swept", "point") if name == "point" else name)
    found = []
    for index, learner in enumerate(result.learner.values.tolist()):
        own = result.isel(learner=index)
        points = pd.DataFrame(_regrets(own, measure, level), x, [measure, f"{measure}_ci"])
        costs = {column: unit * own[variable].values for column, (variable, unit) in COSTS.items() if variable in own}
        points = points.assign(**costs, **({"batch": own.batch.values} if "batch" in own else {}))
        slopes = {column: _slope(points, column) for column in costs}
        try:
            fit = exponent(own, against, measure, confidence=level).iloc[0]
            slopes |= {measure: fit.exponent, f"{measure}_ci": fit.high - fit.exponent}
        except ValueError:  # a regret with no exponent, such as that of optimal play, leaves the costs theirs
            pass
        found.append(Profile(learner, points.sort_index(), pd.Series(slopes).reindex(points.columns)))
    return found


def _regrets(result: xr.Dataset, measure: str, confidence: float) -> list[tuple[float, float]]:
    """Each point's mean, which is NaN if a run failed, and the half-width of its interval."""
    sound = result[measure].where(result.status == "ok").transpose(*DIMENSIONS[1:]).values
    ran = (result.status != "").any("instance").transpose("point", "seed").values
    tables = [table[:, seeds] for table, seeds in zip(sound, ran, strict=True)]
    return [(table.mean(), mean_error(table, confidence, float(len(table) > 1))[1]) for table in tables]


def _slope(points: pd.DataFrame, column: str) -> float:
    values, least = points[column], 0.0
    if column == "plan_ns":
        least = _LEAST_SHARE * points.step_ns.values
    elif column == "update_ns":
        least = _LEAST_SHARE * (points.act_ns.values + values.values)
    if not (values > least).all():
        return np.nan
    return np.polyfit(np.log(points.index), np.log(values / values.iloc[0]), 1)[0] + 0.0  # a constant's is exactly 0


def _label(size: float) -> float:
    return int(size) if size.is_integer() else float(f"{size:.6g}")
