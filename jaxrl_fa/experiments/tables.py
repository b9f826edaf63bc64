"""`fa.summary`: a result as a table."""

import json

import pandas as pd
import xarray as xr

from jaxrl_fa.experiments.bands import band, complete


def summary(result: xr.Dataset, confidence: float = 0.95) -> pd.DataFrame:
    """A row for each instance and learner, at the result's last step.

    Each regret is a mean over seeds, and its `_ci` column is the half-width of the mean's confidence interval.
    `constants` is "theory" for a theorem's radius, and "practical" for one that has no guarantee.
    """
    result = complete(result).isel(step=[-1])
    columns: dict[str, xr.DataArray] = {}
    for measure in ("gap_regret", "regret"):
        mean, _, half_width = band(result, measure, confidence)
        columns |= {measure: mean, f"{measure}_ci": half_width}
    columns |= {name: result[name].mean("seed") for name in ("plans", "unsettled_plans")}
    columns |= {"constants": result.parameters, "told": result.told}
    last = xr.Dataset(columns).isel(step=0, drop=True).isel(seed=0, drop=True, missing_dims="ignore")
    table = last.to_dataframe(["instance", "learner"])[list(columns)]
    return table.assign(constants=table.constants.map(_constants))


def _constants(parameters: str) -> str:
    values = json.loads(parameters)
    if "theory" not in values:
        return ""
    if values["bonus"] == 0:
        return "greedy"
    return "theory" if values["theory"] and values["bonus"] >= 1 else "practical"
