"""The `jaxrl-fa` command. It imports JAX only inside a command, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

FigurePath = Annotated[Path | None, typer.Option(help="Save the figure here: .png, .pdf or .svg.")]
Progress = Annotated[bool, typer.Option(help="Show a progress bar.")]


@app.callback()
def _() -> None:
    """Simulate and learn MDPs, many seeds at once."""


@app.command()
def run(
    instances: Annotated[list[str], typer.Argument(help="Such as riverswim or 'random_mnl(states=40, dim=8)'.")],
    learner: Annotated[
        list[str] | None,
        typer.Option(
            "--learner", "-l", help="Such as UCRL2 or 'UCMNLK(bonus=0)'; repeat it. By default the class's own."
        ),
    ] = None,
    steps: Annotated[float, typer.Option(metavar="COUNT", help="Steps in each run, such as 1e5.")] = 10_000,
    seeds: Annotated[int, typer.Option(help="Runs of each learner on each instance.")] = 128,
    seed: Annotated[int, typer.Option(help="The base seed.")] = 0,
    known_successors: Annotated[bool, typer.Option(help="Tell the tabular learners each pair's successors.")] = False,
    figure: FigurePath = None,
    loglog: Annotated[bool, typer.Option(help="Logarithmic axes.")] = False,
    progress: Progress = True,
) -> None:
    """Run learners on instances, and print a table of their regret."""
    from jaxrl_fa.cli import commands

    options = {"steps": steps, "seeds": seeds, "seed": seed, "known_successors": known_successors, "progress": progress}
    commands.run(instances, learner or [], figure, loglog, options)


@app.command()
def demo(
    figure: FigurePath = Path("demo.png"),
    steps: Annotated[int, typer.Option(help="Steps in each run.")] = 50_000,
    seeds: Annotated[int, typer.Option(help="Runs of each learner.")] = 1024,
    progress: Progress = True,
) -> None:
    """Run each central learner beside UCRL2, on an instance of its own class."""
    from jaxrl_fa.cli import commands

    commands.demo(figure, {"steps": steps, "seeds": seeds, "progress": progress})


@app.command("list")
def list_all() -> None:
    """List the learners and the instances."""
    from jaxrl_fa.cli import commands

    commands.list_all()


def main() -> None:
    try:
        app()
    except (ValueError, TypeError, OSError) as error:
        sys.exit(f"Error: {error}")
