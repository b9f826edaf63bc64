"""The options that commands share."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from jaxrl_fa.cli.calls import literal
from jaxrl_fa.cli.experiment_files import Described, counts, read_experiment

MODEL = "A .csv or .npz file, or an instance such as riverswim or 'random_mnl(states=40, dim=8)'."
_MODELS = f"{MODEL} A list, as in 'riverswim(states=[6, 12])', gives one for each value. Or an experiment's .toml file."
_LEARNER = (
    "Such as UCRL2, 'UCMNLK(bonus=0)', a sweep 'UCMNLK(bonus=[0.5, 1, 2])' or your own 'mine.py:Mine(bonus=2)'; "
    "repeat it. By default the class's own."
)
FigurePath = Annotated[Path | None, typer.Option(help="Save the figure here: .png, .pdf or .svg.")]
TablePath = Annotated[Path | None, typer.Option(help="Save the table here: .csv, .md or .tex.")]
Read = Annotated[str, typer.Option(help="Keywords of fa.load_mdp for a file, such as 'encoding=cp1252, start=new'.")]
Gamma = Annotated[float | None, typer.Option(help="A discount. The default is average reward.")]
Horizon = Annotated[int | None, typer.Option(help="A finite horizon.")]
Progress = Annotated[bool, typer.Option(help="Show a progress bar.")]
Steps = Annotated[float, typer.Option(metavar="COUNT", help="Steps in each run, such as 1e5.")]
LogLog = Annotated[bool, typer.Option(help="Logarithmic axes.")]

_ENTRIES = ("models", "learner")
_FILE_OPTIONS: dict[str, Any] = {}  # the type of each option of any command that takes an experiment


def _count_or_list(description: str) -> Any:
    def read(parameter: typer.CallbackParam, text: Any) -> Any:
        return None if text is None else counts(f"--{parameter.name}", literal(text))

    return typer.Option(metavar="COUNT", parser=str, callback=read, help=description)


@dataclasses.dataclass(frozen=True)
class Experiment:
    """The options of every command that runs learners on models."""

    models: Annotated[list[str], typer.Argument(help=_MODELS)]
    learner: Annotated[list[str] | None, typer.Option("--learner", "-l", help=_LEARNER)] = None
    steps: Steps = 10_000
    seeds: Annotated[Any, _count_or_list("Reported runs of each learner on each instance, or '[3, 7]'.")] = 128
    seed: Annotated[int, typer.Option(help="The base seed.")] = 0
    gamma: Gamma = None
    horizon: Horizon = None
    known_rewards: Annotated[
        bool, typer.Option("--known-rewards/--unknown-rewards", help="Tell the learners the mean rewards.")
    ] = True
    reward_noise: Annotated[
        str | None, typer.Option(help="With unknown rewards: bernoulli, or a Gaussian standard deviation.")
    ] = None
    known_successors: Annotated[bool, typer.Option(help="Tell the tabular learners each pair's successors.")] = False
    record: Annotated[Any, _count_or_list("Evenly spaced points of each curve, or the steps: '[10, 100]'.")] = None
    width: Annotated[int | None, typer.Option(help="Runs that share a compiled call.")] = None
    read: Read = ""
    figure: FigurePath = None
    table: TablePath = None
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None
    progress: Progress = True
    described: Described = Described()  # no flag: it comes from the experiment's file


def with_experiment(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Experiment` in place of the command's first parameter, and fill them in from a file."""
    (*shared, _), (_, *own) = (inspect.signature(one).parameters.values() for one in (Experiment, command))
    context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
    _FILE_OPTIONS.update({p.name: get_args(p.annotation)[0] for p in [*shared, *own] if p.name not in _ENTRIES})

    @functools.wraps(command)
    def spread(context: Any, **given: Any) -> None:
        described, given = _with_file(context, given)
        command(Experiment(**{p.name: given.pop(p.name) for p in shared}, described=described), **given)

    parameters = [context, *shared, *own]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def _with_file(context: Any, given: dict[str, Any]) -> tuple[Described, dict[str, Any]]:
    """What was typed overrides the file, and the file the defaults."""
    files = [text for text in given["models"] if Path(text).suffix.lower() == ".toml"]
    if not files:
        return Described(), given
    if len(files) > 1:
        raise ValueError(f"{files[0]} and {files[1]} each describe an experiment; pass one of them.")
    described, options = read_experiment(Path(files[0]).expanduser(), _FILE_OPTIONS)
    typed = {name: value for name, value in given.items() if context.get_parameter_source(name).name != "DEFAULT"}
    if typed.keys() & {"gamma", "horizon"}:
        options |= {"gamma": None, "horizon": None}
    if typed.get("known_rewards"):
        options["reward_noise"] = None
    if unused := [name for name in options if name not in given]:
        print(f"{context.info_name} does not use the file's {', '.join(unused)}.", file=sys.stderr)
    models = [text for text in given["models"] if text not in files] or list(described.instances)
    if not models:
        raise ValueError(f'{files[0]} has no instances; add a line such as instances = ["riverswim"] at its top.')
    entries = {"models": models, "learner": given["learner"] or list(described.learners)}
    return described, {name: options.get(name, value) for name, value in given.items()} | typed | entries
