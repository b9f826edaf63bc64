"""`jaxrl-fa run` and `tune`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa.arguments import printable
from jaxrl_fa.cli.calls import Entry, literal
from jaxrl_fa.cli.cluster import executor_at
from jaxrl_fa.cli.learners import read_learners
from jaxrl_fa.cli.models import file_of, read_models
from jaxrl_fa.cli.options import Experiment
from jaxrl_fa.cli.outputs import check_outputs, report
from jaxrl_fa.experiments.results import failures
from jaxrl_fa.models import Setting
from jaxrl_fa.plot.style import MAX_PANELS

CENTRAL = {"linear": "LSCVIUCB", "mixture": "UCLKC", "mnl": "UCMNLK"}
_USUAL: dict[type, dict[str, str]] = {
    fa.AverageReward: CENTRAL | {"tabular": "UCRL2"},
    fa.Discounted: {"mixture": "UCLKPlus", "mnl": "UCMNLK", "tabular": "FOCUS"},
    fa.FiniteHorizon: {"linear": "LSVIUCB", "mixture": "UCRLVTRPlus", "mnl": "UCRLMNLPlus", "tabular": "UCBVI"},
}
_PASSED_ON = ("steps", "seeds", "seed", "known_rewards", "known_successors", "record", "width", "progress")


def setting(gamma: float | None, horizon: int | None) -> Setting:
    if horizon is None:
        return fa.AverageReward() if gamma is None else fa.Discounted(gamma)
    if gamma is not None:
        raise ValueError("--gamma and --horizon each choose a setting; pass one of them.")
    return fa.FiniteHorizon(horizon)


def run(experiment: Experiment, out: Path | None, loglog: bool, diagnostics: bool, final_state: bool) -> None:
    if final_state and out is None:
        raise ValueError("--final-state adds to the stored result, and none is stored; add --out FOLDER.")
    arguments = _arguments(experiment) | {"diagnostics": diagnostics, "final_state": final_state}
    _check_panels(experiment, len(arguments["mdps"]))
    with executor_at(experiment.scheduler) as executor:
        result = fa.run(**arguments)

    def show(sound: xr.Dataset) -> None:
        report(fa.summary(sound), experiment.table, experiment.figure, lambda: fa.plot.regret(sound, loglog=loglog))
        if diagnostics:
            print(f"\n{fa.theory_checks(sound).rename(index=printable).to_string(na_rep='')}")

    _without_failures(result, show)


def tune(experiment: Experiment, budget: int, per_instance: bool) -> None:
    arguments = _arguments(experiment)
    # The figure has a panel for each search and each parameter along an axis.
    grids = [getattr(learner, "swept", ["bonus"]) for learner in arguments["learners"].values()]
    axes = min(len(grids), len({name for swept in grids for name in swept}))
    _check_panels(experiment, axes * (len(arguments["mdps"]) if per_instance else 1))
    with executor_at(experiment.scheduler) as executor:
        tuning = fa.tune(**arguments, budget=budget, per_instance=per_instance)
    print(f"{tuning.verdict()}\n\nOn {tuning.result.sizes['seed']:,} fresh seeds:")
    _without_failures(
        tuning.result,
        lambda sound: report(fa.summary(sound), experiment.table, experiment.figure, lambda: fa.plot.tuning(tuning)),
    )


def _arguments(given: Experiment) -> dict[str, Any]:
    """Those of `fa.run`."""
    entries = [given.described.instances.get(text) or Entry(text) for text in given.models]
    check_outputs(given.figure, given.table, map(file_of, entries))
    criterion, mdps = setting(given.gamma, given.horizon), read_models(entries, given.read)
    if given.reward_noise is not None:
        if given.known_rewards:
            raise ValueError("--reward-noise changes nothing while the rewards are known; add --unknown-rewards.")
        noise = literal(given.reward_noise.lower())
        mdps = {name: mdp.with_noise(noise) for name, mdp in mdps.items()}
    usual, classes = _USUAL[type(criterion)], [*(mdp.model_class for mdp in mdps.values()), "tabular"]
    texts = given.learner or [usual[kind] for kind in classes if kind in usual]
    learners = read_learners([given.described.learners.get(text, text) for text in texts])
    passed_on = {name: getattr(given, name) for name in _PASSED_ON}
    return {"mdps": mdps, "learners": learners, "setting": criterion, "on_failure": "keep"} | passed_on


def _check_panels(experiment: Experiment, panels: int) -> None:
    if experiment.figure and panels > MAX_PANELS:
        raise ValueError(f"--figure would need {panels:,} panels, past the limit of {MAX_PANELS}; leave it out.")


def _without_failures(result: xr.Dataset, show: Callable[[xr.Dataset], None]) -> None:
    """One learner's failure must not cost the others their runs."""
    sound = (result.status == "ok").all(["instance", "seed"]).values
    if sound.any():
        show(result.isel(learner=sound))
    if message := failures(result):
        raise RuntimeError(f"{message} Left out: {'; '.join(result.learner.values[~sound])}.")
