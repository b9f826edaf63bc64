"""`fa.run`: every learner on every instance, for many seeds."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr

from jaxrl_fa.arguments import one_of, whole_number
from jaxrl_fa.diagnostics import DIAGNOSTICS
from jaxrl_fa.engine.records import Statistics, record_grid
from jaxrl_fa.experiments import results
from jaxrl_fa.experiments.batches import Job, grouped
from jaxrl_fa.experiments.inputs import by_name, prepare_named, seed_number, seed_numbers
from jaxrl_fa.experiments.scheduling import complete
from jaxrl_fa.experiments.stores import Store, Unstored, checked_folder
from jaxrl_fa.experiments.sweeps import Sweep, as_sweep
from jaxrl_fa.experiments.threads import Threads
from jaxrl_fa.experiments.workers import Workers
from jaxrl_fa.learners import Learner
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Knowledge
from jaxrl_fa.models import MDP, Discounted, FiniteHorizon, Setting
from jaxrl_fa.models.base import check_model
from jaxrl_fa.models.checks import MAX_ENTRIES
from jaxrl_fa.models.settings import check_setting


def run(
    mdps: MDP | Iterable[MDP] | Mapping[str, MDP],
    learners: Learner | Sweep | Iterable[Learner | Sweep] | Mapping[str, Learner | Sweep],
    steps: int = 10_000,
    seeds: int | Iterable[int] = 128,
    *,
    setting: Setting | None = None,
    seed: int = 0,
    known_rewards: bool = True,
    known_successors: bool = False,
    record: Any = None,
    statistics: Statistics | None = None,
    diagnostics: bool = False,
    final_state: bool = False,
    width: int | None = None,
    on_failure: str = "raise",
    out: str | os.PathLike[str] | None = None,
    executor: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Run each learner on each model, and return `regret` and `gap_regret` over (learner, instance, seed, step).

    Args:
        mdps, learners: one, a list, or a dict that names them. An `fa.sweep` stands for its learners.
        steps: T, the length of each run.
        seeds: a count, or the seed numbers. A run depends on its number and on `seed`, not on the other runs.
        setting: average reward by default.
        known_rewards: if false, learners see only the rewards of their own steps, with the model's `reward_noise`.
        known_successors: tell the tabular learners which states can follow each pair.
        record: a number of evenly spaced points, or the steps themselves.
        statistics: names and pure functions of a `Probe`, recorded beside the regret.
        diagnostics: audit every plan against the true model; see `fa.theory_checks` and `fa.plot.diagnostics`.
        final_state: also return each run's last memory, in variables named `final_*`.
        width: how many runs share a compiled call. Pass a result's own to repeat it bit for bit.
        on_failure: "raise", or "keep" to get failed runs with their `status` and NaN in their curves.
        out: a folder that keeps the work. The same call again resumes, and a larger one extends it; see `fa.load`.
        executor: a dask.distributed `Client` or a `concurrent.futures.Executor`, to run on its workers.
    """
    setting, known = check_setting(setting), Knowledge(known_rewards, known_successors)
    truths = {name: Truth(mdp, setting) for name, mdp in by_name("mdps", mdps, check_model).items()}
    named = by_name("learners", learners, as_sweep)
    labels = Counter(label for name, sweep in named.items() for label in sweep.labels(name))
    if len(labels) < labels.total():
        raise ValueError(f"Two learners would be named {labels.most_common(1)[0][0]!r}; rename one.")
    grid = record_grid(record, steps, setting)
    numbers, seed = seed_numbers(seeds), seed_number("seed", seed)
    one_of("diagnostics", diagnostics, (False, True))
    reserved = DIAGNOSTICS if diagnostics else ()
    statistics = results.check_statistics(statistics, reserved)
    folder = None if out is None else checked_folder(out, statistics)
    width = None if width is None else whole_number("width", width, most=2**20)
    one_of("on_failure", on_failure, ("raise", "keep"))
    pool = Threads() if executor is None else Workers(executor)
    runs = len(labels) * len(truths) * len(numbers)
    most_points = MAX_ENTRIES // len(DIAGNOSTICS) if diagnostics else MAX_ENTRIES
    if runs * len(grid) > most_points:
        raise ValueError(
            f"{runs:,} runs with {len(grid):,} recorded steps pass the limit of {most_points:,} points; "
            "lower record or seeds."
        )

    # Every case is prepared first, so that a mistake shows before any time is spent.
    prepared = {
        label: [
            prepare_named(f"{label} on {name}", truth, sweep.learners, grid, known, diagnostics)
            for name, truth in truths.items()
        ]
        for label, sweep in named.items()
    }
    resolved = {
        label: results.Resolved(named[label], [part[1] for part in parts], [part[2] for part in parts])
        for label, parts in prepared.items()
    }
    facts = {name: _facts(truth) for name, truth in truths.items()}
    attributes: dict[str, Any] = {"setting": repr(setting), "base_seed": seed}
    attributes |= {f"known_{name}": int(flag) for name, flag in known._asdict().items()}
    outline = results.outline(resolved, facts, numbers, grid, attributes, [*statistics, *reserved])
    if isinstance(setting, FiniteHorizon):
        outline = outline.assign_coords(episode=-(-outline.step // setting.horizon))
    options = {"setting": setting, "steps": int(grid[-1]), "record": grid, "seed": seed, "diagnostics": diagnostics}
    options |= {"known_rewards": known_rewards, "known_successors": known_successors, "final_state": final_state}
    given = [learner for sweep in named.values() for learner in sweep.learners]
    models = [truth.mdp for truth in truths.values()]
    store = Unstored() if folder is None else Store(folder, outline, given, models, options)
    with store.open(), grouped(prepared.values(), statistics, Job(seed, final_state)) as groups:
        result = complete(outline, groups, width, pool, store, progress)
    if on_failure == "raise" and (failures := results.failures(result)):
        raise RuntimeError(f'{failures} Pass on_failure="keep" to look at them.')
    return result


def _facts(truth: Truth) -> dict[str, Any]:
    best, setting = truth.optimum, truth.setting
    weight = 1 / (1 - setting.gamma) if isinstance(setting, Discounted) else 1.0  # of a late step in `gap_regret`
    return {"model": repr(truth.mdp), "gain": best.gain, "span": best.span, "typical_gap": weight * best.typical_gap}
