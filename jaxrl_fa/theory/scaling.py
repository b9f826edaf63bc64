"""`fa.scaling`: separate runs over a range of T, of seeds, or of one argument of an instance family."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxrl_fa.arguments import one_of, whole_number
from jaxrl_fa.engine import prepare
from jaxrl_fa.engine.records import record_grid
from jaxrl_fa.experiments.inputs import by_name, is_list, listed, seed_number, seed_numbers
from jaxrl_fa.experiments.progress import tqdm
from jaxrl_fa.experiments.runs import run
from jaxrl_fa.experiments.sweeps import Sweep, as_sweep
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Knowledge
from jaxrl_fa.models import MDP, Setting
from jaxrl_fa.models.base import check_model
from jaxrl_fa.models.settings import check_setting
from jaxrl_fa.profiling.split import profile_batch
from jaxrl_fa.theory.series import MAX_POINTS, check_size, joined, points_of, rehearse


class _Point(NamedTuple):
    models: dict[str, MDP]
    steps: int
    setting: Setting
    seeds: np.ndarray


def scaling(
    family: MDP | Callable[..., MDP],
    learners: Any,
    steps: int | Iterable[int] = 10_000,
    seeds: int | Iterable[int] = 128,
    *,
    instances: int | Iterable[int] | None = None,
    setting: Setting | Callable[[Any], Setting] | None = None,
    seed: int = 0,
    known_rewards: bool = True,
    known_successors: bool = False,
    width: int | None = None,
    on_failure: str = "raise",
    profile: bool = True,
    trace: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **arguments: Any,
) -> xr.Dataset:
    """Final regrets and costs, from one `fa.run` at each point, for `fa.profile` and `fa.exponent`.

    Either `steps` or one of `arguments` is a list, whose values are the points. If none is, a list of `seeds` holds
    counts of seeds, which are the points. The other keywords are `fa.run`'s.

    Args:
        family: a function that returns a model, such as `fa.instances.random_mnl`, or one model.
        instances: a count or a list of numbers, which `family` gets as its `seed`.
        setting: a setting, or a function from the swept value to one.
        profile: also measure compilation, memory and the parts of a step, on one more batch of the first instance.
        trace: a folder, for a JAX profiler trace of the first steps of each such batch.
        arguments: those of `family`. It is not told `steps`.
    """
    named, known = by_name("learners", learners, as_sweep), Knowledge(known_rewards, known_successors)
    swept, values = _swept({"steps": steps, **arguments}, seeds)
    draws, numbers = _draws(family, instances, arguments), seed_numbers(max(values) if swept == "seeds" else seeds)
    one_of("profile", profile, (False, True))
    if trace is not None and not profile:
        raise ValueError("trace records the batch that profile=False leaves out; drop one of them.")
    check_size(
        "The result",
        "lower seeds",
        sum(len(sweep.learners) for sweep in named.values()),
        len(values),
        len(draws),
        len(numbers),
    )

    points: list[_Point] = []
    for value in values:
        here = check_setting(setting(value) if callable(setting) else setting)
        length = int(record_grid(1, value if swept == "steps" else steps, here)[-1])
        if swept in ("steps", "seeds"):
            models = points[0].models if points else _models(family, draws, arguments)
        else:
            models = _models(family, draws, arguments | {swept: value})
        points.append(_Point(models, length, here, seed_numbers(value) if swept == "seeds" else numbers))
    # A mistake at a late point should show before any time is spent. `run` checks the first point itself.
    for value, point in zip(values[1:], points[1:], strict=True):
        truth = Truth(next(iter(point.models.values())), point.setting)
        for name, sweep in named.items():
            rehearse(f"{name} at {swept}={value}", sweep, truth, point.steps, known)
    if trace is not None:
        Path(trace).mkdir(parents=True, exist_ok=True)

    options: dict[str, Any] = {"known_rewards": known_rewards, "known_successors": known_successors, "seed": seed}
    options |= {"record": 1, "width": width, "on_failure": on_failure, "progress": progress}
    values = [point.steps for point in points] if swept == "steps" else values  # 1e4 reads 10000
    results = []
    for value, point in zip(values, points, strict=True):
        result, place = _measure(point, named, options), f"{swept}={value}"
        if profile:
            result = result.assign(_costs(result, point, named, options, place, trace))
        # A run whose program was compiled before reports no time for it, which is not what compiling takes.
        results.append(result.assign(compile_seconds=result.compile_seconds.where(result.compile_seconds > 0)))
    result = joined(results, "point", values).assign_attrs(swept=swept)
    del result.attrs["setting"]  # it can differ between points, and is a variable
    return result


def _costs(
    result: xr.Dataset, point: _Point, named: Mapping[str, Sweep], options: Mapping[str, Any], place: str, trace: Any
) -> dict[str, Any]:
    """Variables over `learner`, each from the first batch of its runs on the first instance."""
    learners = [pair for name, sweep in named.items() for pair in zip(sweep.labels(name), sweep.learners, strict=True)]
    mdp, rows = next(iter(point.models.values())), []
    told = {name: options[name] for name in ("known_rewards", "known_successors")}
    for index, (label, learner) in enumerate(tqdm(learners, f"Profiling {place}", disable=not options["progress"])):
        case = prepare(mdp, learner, steps=point.steps, setting=point.setting, record=1, **told)
        numbers = point.seeds[: result.width.sel(learner=label).isel(instance=0).item()]
        name = re.sub(r"[^\w.=-]+", "_", f"{index + 1}-{label}", flags=re.ASCII)[:80].rstrip("_.")
        rows.append(profile_batch(*case, options["seed"], numbers, None if trace is None else Path(trace, place, name)))
    return {name: ("learner", [row[name] for row in rows]) for name in rows[0]}


def _measure(point: _Point, learners: Any, options: Mapping[str, Any]) -> xr.Dataset:
    result = run(point.models, learners, point.steps, point.seeds, setting=point.setting, **options)
    models = point.models.values()
    return result.assign(
        steps=point.steps,
        setting=repr(point.setting),
        states=("instance", [mdp.states for mdp in models]),
        actions=("instance", [mdp.actions for mdp in models]),
        dim=("instance", [_dim(mdp) for mdp in models]),
    )


def _dim(mdp: MDP) -> float:
    features = getattr(getattr(mdp, "feature_model", mdp), "features", None)
    return np.nan if features is None else float(features.shape[-1])


def _swept(given: Mapping[str, Any], seeds: Any) -> tuple[str, list[Any]]:
    lists = [name for name, value in given.items() if is_list(value)]
    if not lists and is_list(seeds):
        counts = points_of("seeds", seeds, least=2)
        return "seeds", [whole_number("With no other list to sweep, each of seeds", count) for count in counts]
    if not lists:
        raise ValueError("scaling needs one list of values, as in steps=[1_000, 10_000] or dim=[4, 8, 16].")
    if len(lists) > 1:
        raise ValueError(
            f"{' and '.join(lists)} are lists, but scaling sweeps one argument; "
            "fix the others, with functools.partial if the family takes a list."
        )
    return lists[0], points_of(lists[0], given[lists[0]], least=2)


def _draws(family: Any, instances: Any, arguments: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """Each instance's name, and the keywords that draw it."""
    if not callable(family):
        check_model("family, unless it is a function,", family)
        if arguments or instances is not None:
            extra = next(iter(arguments), "instances")
            raise TypeError(f"One model takes no {extra}; pass a family, such as fa.instances.random_mnl.")
    if instances is None:
        return {"default": {}}
    if is_list(instances):
        numbers: Iterable[int] = listed("instances", instances, seed_number, MAX_POINTS)
    else:
        numbers = range(whole_number("instances", instances, most=MAX_POINTS))
    return {f"seed {number}": {"seed": number} for number in numbers}


def _models(family: Any, draws: Mapping[str, Mapping[str, int]], arguments: Mapping[str, Any]) -> dict[str, MDP]:
    if not callable(family):
        return dict.fromkeys(draws, family)
    signature = inspect.signature(family)
    try:
        signature.bind(**arguments, **next(iter(draws.values())))
    except TypeError as error:
        raise TypeError(
            f"family: {error}. It takes {', '.join(signature.parameters) or 'nothing'}, and instances sets its seed."
        ) from None
    return {name: check_model("What family returns", family(**arguments, **draw)) for name, draw in draws.items()}
