"""What a series of `fa.run` calls needs: its points, a check before the first compile, and one result for them all."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_fa.arguments import real_number
from jaxrl_fa.engine.preparation import prepare_cases
from jaxrl_fa.engine.records import record_grid
from jaxrl_fa.experiments.sweeps import Sweep
from jaxrl_fa.learners import Learner, View
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Knowledge
from jaxrl_fa.models.checks import MAX_ENTRIES

MAX_POINTS = 1000
_OF_THE_LEARNER = ("algorithm", "constants", "departures")


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def listed(name: str, given: Any, least: int = 1) -> list[Any]:
    """Distinct numbers, in the order given. Integers stay integers."""
    values = list(
        itertools.islice(np.asarray(given).tolist() if hasattr(given, "__array__") else given, MAX_POINTS + 1)
    )
    for index, value in enumerate(values):
        real_number(f"{name}[{index}]", value, -math.inf, math.inf, "()")
    if not least <= len(values) <= MAX_POINTS or len(set(values)) < len(values):
        raise ValueError(f"{name} must list from {least} to {MAX_POINTS:,} values, and each only once.")
    return values


def check_size(what: str, remedy: str, *shape: int) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise ValueError(
            f"{what} would hold {math.prod(shape):,} numbers, past the limit of {MAX_ENTRIES:,}; {remedy}."
        )


def rehearse(place: str, sweep: Sweep, truth: Truth, steps: int, known: Knowledge) -> tuple[View, list[Learner]]:
    """What `fa.run` would tell these learners, or the error that it would raise. Nothing is compiled."""
    try:
        prepared, resolved, _ = prepare_cases(truth, sweep.learners, record_grid(1, steps, truth.setting), known)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return prepared.view, resolved


def joined(results: Sequence[xr.Dataset], dimension: str, values: Sequence[Any]) -> xr.Dataset:
    """The last step of each result, along a new dimension. A seed that one of them lacks has an empty status there."""
    ends = [result.isel(step=-1, drop=True) for result in results]
    varying = [name for name in ends[0] if name not in _OF_THE_LEARNER]
    together = xr.concat(
        ends, dimension, data_vars=varying, coords="minimal", compat="override", join="outer", fill_value={"status": ""}
    )
    return together.assign_coords({dimension: list(values)}).transpose("learner", dimension, ..., missing_dims="ignore")
