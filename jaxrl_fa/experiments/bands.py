"""Means of a result, with their confidence intervals."""

from typing import NamedTuple

import numpy as np
import scipy.special
import xarray as xr

from jaxrl_fa.arguments import one_of, real_number
from jaxrl_fa.experiments.results import failures


class Band(NamedTuple):
    mean: xr.DataArray
    standard_error: xr.DataArray  # NaN for a single seed
    half_width: xr.DataArray


def complete(result: xr.Dataset) -> xr.Dataset:
    """The result with any dimension that a selection dropped put back. It must hold no failed run."""
    if not isinstance(result, xr.Dataset) or "status" not in result:
        raise TypeError(f"result must be the Dataset that fa.run returns, or a selection of it, not {type(result)}.")
    for name in ("step", "seed", "instance", "learner"):
        if name not in result.coords:
            raise ValueError(f"result has lost its {name} coordinate; pass it before any mean is taken.")
        if name not in result.dims:
            result = result.expand_dims(name)
    if message := failures(result):
        raise ValueError(f"{message} A mean of the rest would mislead; select the runs that you want.")
    return result


def band(result: xr.Dataset, measure: str, confidence: float) -> Band:
    """The mean over seeds of a complete result, with Student's interval at each step."""
    one_of("measure", measure, [name for name in result if set(result[name].dims) == {*result.regret.dims}])
    level = real_number("confidence", confidence, 0, 1, "()")
    curves, seeds = result[measure], result.sizes["seed"]
    mean = curves.mean("seed", skipna=False)
    error = curves.std("seed", ddof=1, skipna=False) / np.sqrt(seeds) if seeds > 1 else mean * np.nan
    return Band(mean, error, error * scipy.special.stdtrit(seeds - 1, (1 + level) / 2))
