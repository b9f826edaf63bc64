"""`fa.theory_checks`: a result's diagnostics as a table."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_fa.diagnostics import DIAGNOSTICS, has_explicit_constants
from jaxrl_fa.stats import complete
from jaxrl_fa.stats.tables import marked_if_partial


def theory_checks(result: xr.Dataset) -> pd.DataFrame:
    """A row for each instance and learner of a run with `diagnostics=True`, up to the result's last step.

    `set_held`, `optimistic` and `terms_bound_regret` are the shares of runs in which that was so throughout, and
    `promised` is the least chance of the first that a theorem gives. `held_not_optimistic` counts the runs with a plan
    whose set held and that was not optimistic. `most_plans` is the greatest over the runs. What does not apply is NaN.
    """
    result = diagnosed(result)
    last = result.isel(step=-1, drop=True)
    columns = {
        "constants": result.constants,
        "promised": promised(result),
        "set_held": last.set_held.mean("seed", skipna=False),
        "optimistic": last.optimistic.mean("seed", skipna=False),
        "held_not_optimistic": np.sign(last.held_not_optimistic).sum("seed", skipna=False),
        "most_plans": last.plans_made.max("seed").astype(int),
        "plan_bound": last.plan_bound.min("seed", skipna=False),
        "terms_bound_regret": last.terms_bound_regret.mean("seed", skipna=False),
    }
    table = xr.Dataset(columns).isel(seed=0, step=0, drop=True, missing_dims="ignore")
    return marked_if_partial(table.to_dataframe(["instance", "learner"])[list(columns)], result)


def diagnosed(result: xr.Dataset) -> xr.Dataset:
    """`complete`, for a result that must hold the diagnostics."""
    result = complete(result)
    if not all(name in result for name in DIAGNOSTICS):
        raise ValueError("result holds no diagnostics; make it with fa.run(..., diagnostics=True).")
    return result


def promised(result: xr.Dataset) -> xr.DataArray:
    """Over (learner, instance): the chance that the set holds at every plan, where a theorem's constants give one."""
    # The rewards' intervals may fail as often as the transitions' set.
    sets = 1 if result.attrs.get("known_rewards", 1) else 2

    def chance(algorithm: str, constants: str, parameters: str, held: float) -> float:
        if constants != "theory" or not has_explicit_constants(algorithm) or np.isnan(held):
            return np.nan
        return max(0.0, 1 - sets * json.loads(parameters)["failure_probability"])

    facts = result.isel(seed=0, step=-1, drop=True)
    parts = facts.algorithm, facts.constants, facts.parameters, facts.set_held
    return xr.apply_ufunc(chance, *parts, vectorize=True, output_dtypes=[float])
