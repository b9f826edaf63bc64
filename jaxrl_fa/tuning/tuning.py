"""`fa.tune`: choose each learner's numbers on one budget, and report the choice on fresh seeds."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_fa import compat
from jaxrl_fa.arguments import one_of, printable, whole_number
from jaxrl_fa.engine.records import record_grid
from jaxrl_fa.experiments.chunks import Case, as_arrays, layout_of
from jaxrl_fa.experiments.inputs import MAX_SEEDS, by_name, prepare_named, seed_numbers
from jaxrl_fa.experiments.progress import tqdm
from jaxrl_fa.experiments.results import failures
from jaxrl_fa.experiments.runs import run
from jaxrl_fa.experiments.sweeps import Sweep, as_sweep, sweep
from jaxrl_fa.experiments.widths import default_width, machine
from jaxrl_fa.learners import Learner
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Knowledge
from jaxrl_fa.models import MDP
from jaxrl_fa.models.base import check_model
from jaxrl_fa.models.checks import MAX_ENTRIES
from jaxrl_fa.models.settings import check_setting
from jaxrl_fa.storage.folders import Folder
from jaxrl_fa.tuning.halving import LEAST_SEEDS, race, round_size
from jaxrl_fa.tuning.searches import Search, Tuning

BONUSES = (0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0)
# A theorem's radius is too large by orders of magnitude.
THEORY_BONUSES = (*(digit / 10**power for power in range(5, 0, -1) for digit in (1, 2, 5)), 1.0)
# Far past any count of seeds, so that a later `fa.run` of the winner is fresh too.
FIRST_SEARCH_SEED = 2**31
_NARROWEST, _CHUNKS_A_ROUND = 32, 4


class _Pair(Sweep):
    """A learner as given, and its winner. As one batch they need no program but the search's."""

    def labels(self, name: str) -> list[str]:
        return [name, f"{name}, tuned"]


def tune(
    mdps: MDP | Iterable[MDP] | Mapping[str, MDP],
    learners: Learner | Sweep | Iterable[Learner | Sweep] | Mapping[str, Learner | Sweep],
    steps: int = 10_000,
    seeds: int | Iterable[int] = 128,
    *,
    budget: int = 2048,
    per_instance: bool = False,
    progress: bool = True,
    **options: Any,
) -> Tuning:
    """Find each learner's least mean `gap_regret` at `steps` by successive halving, and run it on fresh seeds.

    Args:
        learners: an `fa.sweep` is tuned over its grid, and a plain learner over a logarithmic grid of `bonus`.
        seeds: those of the report. The search uses others.
        budget: the runs of each learner's search on each instance, whatever the size of its grid.
        per_instance: choose for each instance on its own, not by the mean over instances.
        options: any other argument of `fa.run`.
    """
    models, grids = by_name("mdps", mdps, check_model), by_name("learners", learners, _grid)
    numbers, budget = seed_numbers(seeds), whole_number("budget", budget, most=MAX_SEEDS)
    one_of("per_instance", per_instance, (False, True))
    one_of("on_failure", options.get("on_failure", "raise"), ("raise", "keep"))
    if numbers.max() >= FIRST_SEARCH_SEED:
        raise ValueError(
            f"seeds from {FIRST_SEARCH_SEED:,} on belong to the search, and are not fresh; use lower ones."
        )
    searched = {name: grid for name, grid in grids.items() if len(grid.learners) > 1}
    for name, grid in searched.items():
        if budget < (least := LEAST_SEEDS * len(grid.learners)):
            raise ValueError(f"budget must be at least {least:,} for the {len(grid.learners):,} points of {name}.")
        if f"{name}, tuned" in grids:
            raise ValueError(f"Two learners would be named '{name}, tuned'; rename one.")
    setting = check_setting(options.get("setting"))
    recorded = record_grid(options.get("record"), steps, setting)
    if (len(grids) + len(searched)) * len(models) * len(numbers) * len(recorded) > MAX_ENTRIES:
        raise ValueError(f"The report would pass the limit of {MAX_ENTRIES:,} points; lower record or seeds.")
    known = Knowledge(options.get("known_rewards", True), options.get("known_successors", False))
    widest = min(_default_width(name, Truth(mdp, setting), grids, recorded, known) for name, mdp in models.items())
    groups = [{name: mdp} for name, mdp in models.items()] if per_instance else [models]
    on_this_cpu = options.get("executor") is None and not compat.on_accelerator()
    if options.get("width") is None and searched and on_this_cpu:
        # A chunk is padded to its width, so a round should fill a few.
        runs = min(round_size(len(grid.learners), budget) for grid in searched.values())
        each = max(_NARROWEST, runs / math.ceil(_CHUNKS_A_ROUND / len(groups[0])))
        options["width"] = min(widest, 2 ** int(math.log2(each)))
    options["steps"] = steps

    with tqdm(total=budget * len(searched) * len(groups), unit=" runs", disable=not (progress and searched)) as bar:
        found = [[_search(group, *item, budget, options, bar) for item in searched.items()] for group in groups]
    best, reports = [], []
    for index, (group, searches) in enumerate(zip(groups, found, strict=True)):
        winners = {search.learner: search.best for search in searches}
        best.append({name: winners.get(name, grid.learners[0]) for name, grid in grids.items()})
        pairs = {name: _Pair(grids[name].base, (), (grids[name].base, winner)) for name, winner in winners.items()}
        own = _within(options, f"instance-{index}") if len(groups) > 1 else options
        reports.append(run(group, grids | pairs, seeds=numbers, progress=progress, **own))
    result = _joined(reports)
    result["constants"] = xr.where(result.learner.isin([f"{x}, tuned" for x in searched]), "tuned", result.constants)
    return Tuning(dict(zip(models, best, strict=True)) if per_instance else best[0], result, budget, sum(found, []))


def _grid(argument: str, given: object) -> Sweep:
    grid = as_sweep(argument, given)
    learner, numbers = grid.base, grid.base.numbers()
    if grid.swept or not numbers:
        return grid
    if "bonus" not in numbers:
        raise ValueError(
            f"{learner!r} has no bonus, so it needs a sweep over {' or '.join(numbers)}, as in "
            f"fa.sweep(learner, {numbers[0]}=[...]); on the command line, {type(learner).__name__}({numbers[0]}=[...])."
        )
    values = learner.parameters()
    return sweep(learner, bonus=sorted({*(THEORY_BONUSES if values.get("theory") else BONUSES), values["bonus"] or 1}))


def _default_width(instance: str, truth: Truth, grids: Mapping[str, Sweep], steps: np.ndarray, known: Knowledge) -> int:
    """The least of any learner. It prepares every candidate, so that a mistake shows before any time is spent."""
    widths = []
    for name, grid in grids.items():
        learners = [grid.base, *grid.learners]
        prepared, resolved, _ = prepare_named(f"{name} on {instance}", truth, learners, steps, known)
        layout = layout_of(as_arrays(Case(prepared, resolved[-1])))
        widths.append(default_width(layout, MAX_SEEDS, machine(compat.devices()[0])))
    return min(widths)


def _search(mdps: Mapping[str, MDP], name: str, grid: Sweep, budget: int, options: dict[str, Any], bar: tqdm) -> Search:
    # `record` and `statistics` stay, since the compiled loop depends on them.
    options = _within(options, "search") | {"on_failure": "keep", "final_state": False, "progress": False}

    def play(field: Sequence[int], places: range) -> tuple[np.ndarray, dict[int, str]]:
        points = dataclasses.replace(grid, learners=tuple(grid.learners[point] for point in field))
        result = run(mdps, {name: points}, seeds=FIRST_SEARCH_SEED + np.array(places), **options)
        bar.update(len(field) * len(places))
        failed = np.flatnonzero((result.status != "ok").any(["instance", "seed"])).tolist()
        regrets = result.gap_regret.isel(step=-1).mean("instance", skipna=False).values
        return regrets, {field[row]: str(failures(result.isel(learner=[row]))) for row in failed}

    bar.set_description(f"Tuning {printable(name)}")
    instance = next(iter(mdps)) if len(mdps) == 1 else f"the mean of {len(mdps):,} instances"
    return Search(name, instance, grid, race(len(grid.learners), budget, play))


def _within(options: dict[str, Any], name: str) -> dict[str, Any]:
    """With a folder inside `out`, which is itself for the report."""
    return options if options.get("out") is None else options | {"out": Folder(options["out"]).path / name}


def _joined(reports: Sequence[xr.Dataset]) -> xr.Dataset:
    """Results of the same learners on different instances, as one."""
    # Final states can differ in shape. With positions as labels, what one lacks becomes NaN.
    bare = [axis for axis in reports[0].dims if axis not in reports[0].coords]
    labelled = [part.assign_coords({axis: np.arange(part.sizes[axis]) for axis in bare}) for part in reports]
    result = xr.concat(labelled, "instance", data_vars="minimal", coords="minimal", compat="override", join="outer")
    times = {name: sum(part[name] for part in reports) for name in ("compile_seconds", "compute_seconds")}
    return result.drop_vars(bare).assign(times)
