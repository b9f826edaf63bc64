"""The layout of a result."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from jaxrl_fa.engine.loop import STATUS_NAMES, Curves
from jaxrl_fa.engine.records import Statistics
from jaxrl_fa.experiments.sweeps import Sweep
from jaxrl_fa.learners import Learner

NOT_RUN = "not run"
RUN_AXES = ("learner", "instance", "seed")
_TAKEN = {*RUN_AXES, "step", *Curves._fields, "algorithm", "parameters", "told", "width", "sweep"}
_TAKEN |= {"model", "gain", "span", "typical_gap", "episode", "constants", "departures"}
_TAKEN |= {"compile_seconds", "compute_seconds"}
_FREE = {"bonus", "failure_probability"}  # a theorem allows any value of these


class Resolved(NamedTuple):
    """One learner, or one sweep, on every instance."""

    sweep: Sweep
    learners: Sequence[Sequence[Learner]]  # [instance][point]
    told: Sequence[str]


class Runs(NamedTuple):
    """Finished runs, along the first axis of each variable."""

    variables: Mapping[str, np.ndarray]
    seconds_each: float
    origin: Mapping[str, str]  # the device and the versions


class Table:
    """Gathers runs into the arrays of a result."""

    def __init__(self, outline: xr.Dataset) -> None:
        self.outline = outline
        self.filled = np.zeros([outline.sizes[name] for name in RUN_AXES], bool)
        self._seconds = np.zeros(len(self.filled))
        self._origins: dict[str, set[str]] = defaultdict(set)
        self._arrays: dict[str, np.ndarray] = {}
        curve, count = np.zeros((0, outline.sizes["step"])), np.zeros(0, np.int32)
        self.add(np.zeros((0, 3), int), Runs(variables(Curves(curve, curve, {}, count, count, count, None)), 0, {}))  # type: ignore[arg-type]

    def add(self, places: np.ndarray, runs: Runs) -> None:
        """`places` has a row for each run: the positions of its learner, instance and seed."""
        for name, values in runs.variables.items():
            self._arrays[name] = _with_room(self._arrays.get(name), self.filled.shape, values)
            self._arrays[name][(*places.T, *map(slice, values.shape[1:]))] = values
        self.filled[tuple(places.T)] = True
        np.add.at(self._seconds, places[:, 0], runs.seconds_each)
        for name, text in runs.origin.items():
            self._origins[name].add(text)

    def dataset(self) -> xr.Dataset:
        status = np.array([*STATUS_NAMES, NOT_RUN])[np.where(self.filled, self._arrays["status"], -1)]
        arrays = self._arrays | {"status": status}
        runs = {name: (_dimensions(name, values), values) for name, values in arrays.items()}
        origins = {name: ", ".join(sorted(texts)) for name, texts in self._origins.items()}
        facts = {**self.outline.data_vars, "compute_seconds": ("learner", self._seconds)}
        return xr.Dataset(runs | facts, self.outline.coords, self.outline.attrs | origins)


def outline(
    resolved: Mapping[str, Resolved],
    instances: Mapping[str, Mapping[str, Any]],
    numbers: np.ndarray,
    grid: np.ndarray,
    attributes: Mapping[str, Any],
    statistics: Collection[str],
) -> xr.Dataset:
    """A result without its runs."""
    labels = [label for name, part in resolved.items() for label in part.sweep.labels(name)]
    rows = [_learner_facts(part, point) for part in resolved.values() for point in range(len(part.sweep.learners))]
    facts: dict[str, Any] = {}
    for name in rows[0]:
        values = np.array([row[name] for row in rows], object if name == "parameters" else None)
        facts[name] = RUN_AXES[: values.ndim], values
    models = list(instances.values())
    facts |= {name: ("instance", [model[name] for model in models]) for name in models[0]}
    coordinates = {
        "learner": labels,
        "instance": list(instances),
        "seed": numbers.astype(int),
        "step": grid.astype(int),
    }
    coordinates |= _swept({name: part.sweep for name, part in resolved.items()}, _TAKEN | {*statistics})
    return xr.Dataset(facts, coordinates, attributes)


def _learner_facts(part: Resolved, point: int) -> dict[str, Any]:
    given = part.sweep.learners[point]
    return {
        "algorithm": type(given).__name__,
        "constants": _constants(given),
        "departures": _departures(given),
        "parameters": [_as_json(learners[point]) for learners in part.learners],
        "told": list(part.told),
    }


def _swept(sweeps: Mapping[str, Sweep], taken: set[str]) -> dict[str, Any]:
    """Coordinates along `learner`: each swept parameter, which is NaN outside its sweeps, and each point's sweep."""
    points = [(name, sweep, learner) for name, sweep in sweeps.items() for learner in sweep.learners]
    columns = {
        f"learner_{key}" if key in taken else key: [getattr(x, key) if key in s.swept else np.nan for _, s, x in points]
        for key in dict.fromkeys(key for sweep in sweeps.values() for key in sweep.swept)
    }
    columns |= {"sweep": [name for name, _, _ in points]} if columns else {}
    return {name: ("learner", values) for name, values in columns.items()}


def failures(result: xr.Dataset) -> str | None:
    """A sentence on the failed runs, if there are any."""
    failed = result.status != "ok"
    if not failed.any():
        return None
    if (failed == (result.status == NOT_RUN)).all():
        return f"{int(failed.sum())} of {failed.size} runs are not finished; repeat the call that stored them."
    status = result.status.stack(run=result.status.dims) if result.status.dims else result.status.expand_dims("run")
    run = status[int(np.argmax(status.values != "ok"))]
    place = ", ".join(f"{name} {run[name].item()!r}" for name in RUN_AXES)
    return f"{int(failed.sum())} of {failed.size} runs failed; the first is {place}: {run.item()}."


def variables(curves: Curves) -> dict[str, np.ndarray]:
    """Curves under their names in a result."""
    plain = {name: value for name, value in curves._asdict().items() if name not in ("statistics", "memory")}
    memory = {
        "_".join(filter(None, ["final", jax.tree_util.keystr(path, simple=True, separator="_")])): leaf.astype(float)
        for path, leaf in jax.tree.leaves_with_path(curves.memory)
    }
    return plain | curves.statistics | memory  # type: ignore[return-value]


def _dimensions(name: str, values: np.ndarray) -> tuple[str, ...]:
    leading = RUN_AXES if name.startswith("final") else (*RUN_AXES, "step")[: values.ndim]
    return (*leading, *(f"{name}_axis{axis}" for axis in range(values.ndim - len(leading))))


def _with_room(array: np.ndarray | None, runs: tuple[int, ...], values: np.ndarray) -> np.ndarray:
    """An array that can hold `values`. Learners and instances can differ in shape; what one lacks is NaN."""
    if array is None:
        return np.full(runs + values.shape[1:], np.nan if values.dtype.kind == "f" else 0, values.dtype)
    missing = np.maximum(np.subtract(values.shape[1:], array.shape[3:]), 0)
    return np.pad(array, [(0, int(n)) for n in (0, 0, 0, *missing)], constant_values=np.nan) if missing.any() else array


def _constants(learner: Learner) -> str:
    values = learner.parameters()
    own = [name for name in learner.numbers() if name in learner.changes()]
    if not learner.numbers():
        return ""
    if values.get("bonus") == 0:
        return "greedy"
    if not values.get("theory") or values.get("bonus", 1) < 1:
        return "tuned" if own else "default"
    # A number of the user's own can void the guarantee.
    own = [name for name in own if name not in _FREE]
    return f"theory with own {', '.join(own)}" if own else "theory"


def _departures(learner: Learner) -> str:
    """Where the learner's structure departs from its paper's."""
    # A subclass inherits the card, but may depart in any way.
    card = vars(type(learner)).get("card")
    if card is None:
        return ""
    values = learner.parameters()
    if values.get("variant") == "paper":
        return card.paper_departures
    unadapted = values.get("theory") or values.get("adaptive") is False
    return card.unadapted_departures if unadapted and card.unadapted_departures else card.departures


def _as_json(learner: Learner) -> str:
    return json.dumps(learner.parameters(), default=lambda value: np.asarray(value).tolist())


def check_statistics(statistics: Any, also_taken: Sequence[str] = ()) -> Statistics:
    if statistics is None:
        return {}
    if not (isinstance(statistics, Mapping) and all(isinstance(k, str) and callable(f) for k, f in statistics.items())):
        raise TypeError('statistics must be a dict of names and functions, such as {"state": lambda run: run.state}.')
    for name in statistics:
        if name in _TAKEN or name in also_taken or name.startswith("final"):
            raise ValueError(f"statistics[{name!r}] has a name that the result uses; rename it.")
    return statistics
