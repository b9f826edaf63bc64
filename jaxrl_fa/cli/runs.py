"""`jaxrl-fa run` and `tune`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxrl_fa as fa
from jaxrl_fa.arguments import printable
from jaxrl_fa.cli.calls import Entry, literal
from jaxrl_fa.cli.cluster import executor_at
from jaxrl_fa.cli.learners import read_learners
from jaxrl_fa.cli.mistakes import one_line
from jaxrl_fa.cli.models import file_of, read_models
from jaxrl_fa.cli.options import Experiment
from jaxrl_fa.cli.outputs import check_outputs, check_panels, report, without_failures
from jaxrl_fa.experiments.sweeps import as_sweep
from jaxrl_fa.learners import BUILT_IN
from jaxrl_fa.models import Setting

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
    _make_room(experiment, out)
    given = arguments(experiment)
    check_panels(experiment.figure, len(given["mdps"]), "store the runs with --out, and plot some at a time")
    with _running(experiment, given["learners"]) as executor:
        result = fa.run(**given, diagnostics=diagnostics, final_state=final_state, out=out, executor=executor)
    with without_failures(result) as sound:
        report(fa.summary(sound), experiment.table, experiment.figure, lambda: fa.plot.regret(sound, loglog=loglog))
        if diagnostics:
            print(f"\n{fa.theory_checks(sound).rename(index=printable).to_string(na_rep='')}")


def tune(experiment: Experiment, budget: int, per_instance: bool, out: Path | None) -> None:
    _make_room(experiment, out)
    given = arguments(experiment)
    # Each search has a panel for the parameter with the most values, of each grid.
    grids = [getattr(learner, "swept", ["bonus"]) for learner in given["learners"].values()]
    axes = min(len(grids), len({name for swept in grids for name in swept}))
    check_panels(experiment.figure, axes * (len(given["mdps"]) if per_instance else 1), "tune fewer at a time")
    with _running(experiment, given["learners"]) as executor:
        # One file can serve both commands, and the result of `run` must stay the folder's latest.
        folder = out and out / "tuning"
        tuning = fa.tune(**given, budget=budget, per_instance=per_instance, out=folder, executor=executor)
    print(f"{tuning.verdict()}\n\nOn {tuning.result.sizes['seed']:,} fresh seeds:")
    with without_failures(tuning.result) as sound:
        report(fa.summary(sound), experiment.table, experiment.figure, lambda: fa.plot.tuning(tuning))


def arguments(given: Experiment) -> dict[str, Any]:
    """Those of `fa.run`."""
    entries = [given.described.instances.get(text) or Entry(text) for text in given.models]
    check_outputs(given.figure, given.table, map(file_of, entries))
    criterion, mdps = setting(given.gamma, given.horizon), read_models(entries, given.read)
    if given.reward_noise is not None:
        if given.known_rewards:
            raise ValueError(
                "--reward-noise changes nothing while the rewards are known; add --unknown-rewards, or in a file "
                "known_rewards = false."
            )
        noise = literal(given.reward_noise.lower())
        mdps = {name: mdp.with_noise(noise) for name, mdp in mdps.items()}
    usual, classes = _USUAL[type(criterion)], [*(mdp.model_class for mdp in mdps.values()), "tabular"]
    texts = given.learner or [usual[kind] for kind in classes if kind in usual]
    learners = read_learners([given.described.learners.get(text, text) for text in texts])
    passed_on = {name: getattr(given, name) for name in _PASSED_ON}
    return {"mdps": mdps, "learners": learners, "setting": criterion, "on_failure": "keep"} | passed_on


def _make_room(experiment: Experiment, out: Path | None) -> None:
    """The figure and the table may lie in `out`, and their folder is checked before any run makes it."""
    if out and out.resolve() in [path.resolve().parent for path in (experiment.figure, experiment.table) if path]:
        out.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def _running(experiment: Experiment, learners: dict[str, Any]) -> Iterator[Any]:
    """The executor. An unforeseen error is put down to the user's own learners, if there are any."""
    own = [name for name, given in learners.items() if type(as_sweep(name, given).base) not in BUILT_IN]
    try:
        with executor_at(experiment.scheduler) as executor:
            yield executor
    except Exception as error:
        if one_line(error) or not own:
            raise
        raise ValueError(
            f"{type(error).__name__}: {error}; a method of {' or '.join(own)} may return the wrong kind of value. "
            "fa.testing.check_learner shows where."
        ) from None
