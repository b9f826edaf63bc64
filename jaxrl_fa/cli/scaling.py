"""`jaxrl-fa scaling`. Like the rest of the command line, it imports JAX only once it runs."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxrl_fa.cli.calls import Entry, build, literal
from jaxrl_fa.cli.options import Experiment, FigurePath, Gamma, Horizon, Progress, Read, TablePath

_MODEL = "An instance with one list, as in 'random_mnl(dim=[4, 8, 16])'; or any model, if --steps or --seeds is a list."
_LEARNER = "As for run: UCMNLK, 'UCMNLK(bonus=0)' or 'mine.py:Mine'; repeat it. By default the class's own."
_AGAINST = "Fit against steps, dim, span, states or actions. By default the swept argument."
_NOTES = (
    "Regret is the final mean, with its 95% interval. runs_s is the time of all runs, compilation apart.",
    "The other costs are of one batch of runs on the first instance, and the ns are for one step of one run. Acting "
    "includes the environment. Waiting is the steps that the batch computes for paused runs. Planning is the rest.",
)


def scaling(
    model: Annotated[str, typer.Argument(help=_MODEL)],
    learner: Annotated[list[str] | None, typer.Option("--learner", "-l", help=_LEARNER)] = None,
    steps: Annotated[str, typer.Option(metavar="COUNTS", help="Steps in each run: 1e5, or 1e3,1e4,1e5.")] = "10000",
    seeds: Annotated[str, typer.Option(metavar="COUNTS", help="Runs at each point: 128, or 32,320.")] = "128",
    instances: Annotated[int | None, typer.Option(help="Draw this many instances of a random family.")] = None,
    against: Annotated[str | None, typer.Option(help=_AGAINST)] = None,
    seed: Annotated[int, typer.Option(help="The base seed.")] = 0,
    gamma: Gamma = None,
    horizon: Horizon = None,
    known_rewards: Annotated[
        bool, typer.Option("--known-rewards/--unknown-rewards", help="Tell the learners the mean rewards.")
    ] = True,
    known_successors: Annotated[bool, typer.Option(help="Tell the tabular learners each pair's successors.")] = False,
    width: Annotated[int | None, typer.Option(help="Runs in a batch. Fix it to compare like with like.")] = None,
    read: Read = "",
    profile: Annotated[bool, typer.Option(help="Measure memory and the parts of a step.")] = True,
    trace: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Save JAX profiler traces here.")] = None,
    figure: FigurePath = None,
    table: TablePath = None,
    progress: Progress = True,
) -> None:
    """Print how regret, time and memory grow with d, T, the seeds or another argument of an instance."""
    import jaxrl_fa as fa
    from jaxrl_fa.arguments import one_of, real_number
    from jaxrl_fa.cli import models, runs
    from jaxrl_fa.experiments.results import failures
    from jaxrl_fa.theory.exponents import MEASURED

    # `run`'s own reading checks the paths, the models and the learners.
    given = runs.arguments(
        Experiment([model], learner, gamma=gamma, horizon=horizon, read=read, figure=figure, table=table)
    )
    if models.file_of(Entry(model)):
        (family,), grid = given["mdps"].values(), {}
    else:
        family, grid = build("instance", model, {name: _family(maker) for name, maker in models.INSTANCES.items()})
    counts = {"steps": _counts(steps), "seeds": _counts(seeds)}
    swept = [*grid, *(name for name, value in counts.items() if isinstance(value, list))]
    if len(swept) != 1:
        raise ValueError(
            f"scaling sweeps one list, and got {' and '.join(swept) or 'none'}; "
            "write one of 'random_mnl(dim=[4, 8, 16])', --steps 1e3,1e4,1e5 or --seeds 32,320."
        )
    for name, values in grid.items():
        for value in values:  # the fit takes logarithms
            real_number(f"Each swept {name}", value, ends="()")
    if against is not None:
        one_of("--against", against, list(dict.fromkeys([*swept, *MEASURED])))
    result = fa.scaling(
        family,
        given["learners"],
        **counts,
        **grid,
        instances=instances,
        setting=fa.FiniteHorizon if swept == ["horizon"] and gamma is horizon is None else given["setting"],
        seed=seed,
        known_rewards=known_rewards,
        known_successors=known_successors,
        width=width,
        on_failure="keep",
        profile=profile,
        trace=trace,
        progress=progress,
    )
    _report(result, against, table, figure)
    if trace:
        print(f"\nSaved the traces in {trace}; Perfetto opens each scopes.json.gz")
    if message := failures(result.assign(status=result.status.where(result.status != "", "ok"))):
        raise RuntimeError(message)


def _report(result: Any, against: str | None, table: Path | None, figure: Path | None) -> None:
    import jaxrl_fa as fa
    from jaxrl_fa.cli.outputs import report

    try:
        summary = fa.profile(result, against)
    except ValueError as error:  # only the runs show that a measured size does not vary, and they must not be lost
        if against is None:
            raise
        print(f"{error} The table is against the swept argument.\n")
        return _report(result, None, table, figure)
    notes = _NOTES if "batch" in result else _NOTES[:1]
    print(textwrap.fill(f"On {result.device}. {' '.join(notes)}", 120), end="\n\n")
    return report(summary, table, figure, lambda: fa.plot.profile(result, against))


def _family(maker: Callable[..., Any]) -> Callable[..., Any]:
    """In place of `maker`: a function that returns it with its fixed arguments, and the lists to sweep."""
    from jaxrl_fa.cli.models import grid_of

    @functools.wraps(maker)
    def split(*positional: Any, **named: Any) -> tuple[Any, dict[str, list[Any]]]:
        given = inspect.signature(maker).bind(*positional, **named).arguments
        grid = grid_of(maker, given)
        if taken := grid.keys() & {"seed", "steps"}:
            raise ValueError(f"{min(taken)} of an instance cannot be swept; use --instances or --steps.")
        return functools.partial(maker, **{name: given[name] for name in given if name not in grid}), grid

    return split


def _counts(text: str) -> Any:
    value = literal(text)
    return list(value) if isinstance(value, tuple) else value
