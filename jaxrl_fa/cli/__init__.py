"""The `jaxrl-fa` command. It imports JAX only inside a command, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxrl_fa.cli.mistakes import one_line
from jaxrl_fa.cli.options import (
    MODEL,
    Experiment,
    FigurePath,
    Gamma,
    Horizon,
    LogLog,
    Progress,
    Read,
    Steps,
    TablePath,
    with_experiment,
)
from jaxrl_fa.cli.scaling import scaling

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def _() -> None:
    """Solve, simulate and learn MDPs, many seeds at once."""


@app.command()
@with_experiment
def run(
    experiment: Experiment,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Store the runs here. The same command again resumes.")
    ] = None,
    loglog: LogLog = False,
    diagnostics: Annotated[bool, typer.Option(help="Audit each plan against the true model.")] = False,
    final_state: Annotated[bool, typer.Option(help="Also store each run's last memory.")] = False,
) -> None:
    """Run learners on models, and print a table of their regret."""
    from jaxrl_fa.cli import runs

    runs.run(experiment, out, loglog, diagnostics, final_state)


@app.command()
@with_experiment
def tune(
    experiment: Experiment,
    budget: Annotated[int, typer.Option(help="Runs of each learner's search, on each instance.")] = 2048,
    per_instance: Annotated[bool, typer.Option(help="Choose for each instance, not by the mean over them.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Store the runs in FOLDER/tuning. The same command resumes.")
    ] = None,
) -> None:
    """Tune each learner over its lists, or else its bonus, and print the winners' regret on fresh seeds."""
    from jaxrl_fa.cli import runs

    runs.tune(experiment, budget, per_instance, out)


@app.command()
def plot(
    result: Annotated[Path, typer.Argument(help="The folder of `run --out`, or a netCDF file of a result.")],
    learner: Annotated[
        list[str] | None, typer.Option("--learner", "-l", help="Only this learner or sweep; repeat it.")
    ] = None,
    instance: Annotated[
        list[str] | None, typer.Option("--instance", "-i", help="Only this instance or grid; repeat it.")
    ] = None,
    measure: Annotated[str, typer.Option(help="To draw: gap_regret, regret or a recorded statistic.")] = "gap_regret",
    baseline: Annotated[str | None, typer.Option(help="Differences from this learner, paired by seed.")] = None,
    band: Annotated[str, typer.Option(help="pointwise, simultaneous, quantiles or none.")] = "pointwise",
    confidence: Annotated[float, typer.Option(help="Of the bands and intervals.")] = 0.95,
    pooled: Annotated[bool, typer.Option(help="One panel, with the instances as samples.")] = False,
    loglog: LogLog = False,
    bounds: Annotated[bool, typer.Option(help="Logarithmic axes with the slopes of the upper bounds.")] = False,
    figure: FigurePath = None,
    table: TablePath = None,
) -> None:
    """Print a stored result's table, and draw its curves. Without --figure or --table, they go to RESULT.png."""
    from jaxrl_fa.cli import plots

    options = {"measure": measure, "band": band, "confidence": confidence, "pooled": pooled}
    plots.plot(result, learner or [], instance or [], figure, table, baseline, loglog, bounds, options)


app.command()(scaling)


@app.command()
def solve(
    model: Annotated[str, typer.Argument(help=MODEL)],
    gamma: Gamma = None,
    horizon: Horizon = None,
    method: Annotated[
        str | None, typer.Option(help="value_iteration, policy_iteration, linear_program or policy_gradient.")
    ] = None,
    tolerance: Annotated[float, typer.Option(help="The largest error of a value or gain.")] = 1e-12,
    read: Read = "",
    figure: FigurePath = None,
) -> None:
    """Print a model's kind, and each state's optimal value and action; under a finite horizon, at the first stage."""
    from jaxrl_fa.cli import commands

    commands.solve(model, read, gamma, horizon, figure, method=method, tolerance=tolerance)


@app.command()
def demo(
    figure: FigurePath = Path("demo.png"),
    steps: Steps = 50_000,
    seeds: Annotated[int, typer.Option(help="Runs of each learner.")] = 1024,
    progress: Progress = True,
) -> None:
    """Run each central learner beside UCRL2, on an instance of its own class."""
    from jaxrl_fa.cli import commands

    commands.demo(figure, {"steps": steps, "seeds": seeds, "progress": progress})


@app.command("list")
def list_all(markdown: Annotated[bool, typer.Option(help="Print the learners as a Markdown table.")] = False) -> None:
    """List the learners and the instances."""
    from jaxrl_fa.cli import commands

    commands.list_all(markdown)


def main() -> None:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="jaxrl-fa", standalone_mode=False) or 0)
    except Exception as error:
        if (line := one_line(error)) is None:
            raise
        sys.exit(f"Error: {line}")
