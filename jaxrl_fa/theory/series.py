"""What a series of `fa.run` calls needs: its points, a check before the first compile, and one result for them all."""

import math
from collections.abc import Sequence
from typing import Any

import xarray as xr

from jaxrl_fa.engine.records import record_grid
from jaxrl_fa.experiments.inputs import as_written, listed, prepare_named
from jaxrl_fa.experiments.sweeps import Sweep
from jaxrl_fa.learners import Learner, View
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Knowledge
from jaxrl_fa.models.checks import MAX_ENTRIES

MAX_POINTS = 1000
_OF_THE_LEARNER = ("algorithm", "constants", "departures")


def points_of(name: str, given: Any, least: int = 1) -> list[float]:
    return listed(name, given, as_written, MAX_POINTS, least)


def check_size(what: str, remedy: str, *shape: int) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise ValueError(
            f"{what} would hold {math.prod(shape):,} numbers, past the limit of {MAX_ENTRIES:,}; {remedy}."
        )


def rehearse(place: str, sweep: Sweep, truth: Truth, steps: int, known: Knowledge) -> tuple[View, list[Learner]]:
    """What `fa.run` would tell these learners, or the error that it would raise. Nothing is compiled."""
    prepared, resolved, _ = prepare_named(place, truth, sweep.learners, record_grid(1, steps, truth.setting), known)
    return prepared.view, resolved


def joined(results: Sequence[xr.Dataset], dimension: str, values: Sequence[Any]) -> xr.Dataset:
    """The last step of each result, along a new dimension. A seed that one of them lacks has an empty status there."""
    ends = [result.isel(step=-1, drop=True) for result in results]
    varying = [name for name in ends[0] if name not in _OF_THE_LEARNER]
    together = xr.concat(
        ends, dimension, data_vars=varying, coords="minimal", compat="override", join="outer", fill_value={"status": ""}
    )
    return together.assign_coords({dimension: list(values)}).transpose("learner", dimension, ..., missing_dims="ignore")
