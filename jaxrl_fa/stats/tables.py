"""`fa.summary`: a result as a table."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_fa.stats import bands
from jaxrl_fa.stats.samples import complete, paired, samples
from jaxrl_fa.stats.stalls import quarter_marks, stuck_share

MEASURES = ("gap_regret", "regret")
SHARE_COLUMNS = ("stuck", "stuck_lower", "stuck_upper")


def summary(
    result: xr.Dataset,
    confidence: float = 0.95,
    *,
    baseline: str | None = None,
    quantiles: tuple[float, float] = (0.1, 0.9),
    pooled: bool = False,
) -> pd.DataFrame:
    """A row for each instance and learner, at the result's last step. `fa.stats.export` writes it out.

    Each regret is a mean over seeds; `_ci` is the half-width of its confidence interval and `_se` its standard error.
    `stuck` is the share of runs that got stuck, and NaN if too few steps were recorded to tell. `constants` is "theory"
    for a theorem's own constants; "default" and "tuned" ones have no guarantee.

    Args:
        baseline: a learner's name. The `_diff` columns then give each mean less the baseline's, paired by seed.
        quantiles: the levels of a quantile below the median and of one above it.
        pooled: a row for each learner, with each instance's mean over seeds as one sample.
    """
    result, levels = complete(result), bands.around_median(quantiles)
    if "baseline" in result.attrs:
        raise ValueError("result holds paired differences; pass the one that fa.run returned, with baseline=.")
    last = result.isel(step=[-1])
    columns: dict[str, xr.DataArray] = {}
    for measure in MEASURES:
        columns |= _mean(measure, bands.band(last, measure, confidence, pooled=pooled))
        low, median, high = bands.quantiles(last, measure, levels, pooled=pooled).drop_vars("quantile")
        columns[f"{measure}_median"] = median
        columns |= {f"{measure}_q{100 * levels[0]:g}": low, f"{measure}_q{100 * levels[2]:g}": high}
    if baseline is not None:
        differences = paired(last, baseline)
        for measure in MEASURES:
            parts = _mean(f"{measure}_diff", bands.band(differences, measure, confidence, pooled=pooled))
            columns |= {name: part.reindex(learner=last.learner, fill_value=0) for name, part in parts.items()}
    if quarter_marks(result.step.values) is None:
        columns |= dict.fromkeys(SHARE_COLUMNS, xr.DataArray(np.nan))
    else:
        columns |= zip(SHARE_COLUMNS, stuck_share(result, confidence, pooled=pooled), strict=True)
    for name in ("plans", "unsettled_plans"):
        counts, unit = samples(last[name], pooled)
        columns[name] = counts.mean(unit)
    columns |= {name: _text(last[name], pooled) for name in ("constants", "told", "departures")}
    plain = xr.Dataset({name: column.reset_coords(drop=True) for name, column in columns.items()})
    rows = plain.isel(step=0, seed=0, drop=True, missing_dims="ignore")
    table = rows.to_dataframe(["learner"] if pooled else ["instance", "learner"])[list(columns)]
    facts: dict[Any, Any] = {"step": last.step.item(), "seeds": last.sizes["seed"], "confidence": float(confidence)}
    table.attrs = facts | {"baseline": baseline, "pooled_instances": last.sizes["instance"] if pooled else None}
    return marked_if_partial(table, result)


def marked_if_partial(table: pd.DataFrame, result: xr.Dataset) -> pd.DataFrame:
    if missing := result.attrs.get("missing_runs"):
        table.attrs["missing_runs"] = int(missing)
    return table


def _mean(name: str, band: bands.Band) -> dict[str, xr.DataArray]:
    return {name: band.mean, f"{name}_ci": band.half_width, f"{name}_se": band.standard_error}


def _text(texts: xr.DataArray, pooled: bool) -> xr.DataArray:
    """A pooled row lists what differs between its instances."""
    if not pooled:
        return texts
    distinct = [dict.fromkeys(row.values.ravel().tolist()) for row in texts.transpose("learner", ...)]
    return xr.DataArray([" or ".join(one) for one in distinct], {"learner": texts.learner.values})
