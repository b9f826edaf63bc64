"""Tables and figures: their paths are checked before any run, so that none is lost to a typing error."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from jaxrl_fa import stats
from jaxrl_fa.experiments.results import failures


def check_outputs(figure: Path | None, table: Path | None = None, inputs: Iterable[Path | None] = ()) -> None:
    if table is not None:
        stats.check_path(table, "--table")
        if table.resolve() in [path.resolve() for path in inputs if path]:
            raise ValueError(f"--table {table} would overwrite the model of that name; choose another.")
    if figure is not None:
        from jaxrl_fa.plot.style import SUFFIXES  # Matplotlib is slow to import

        stats.check_path(figure, "--figure", SUFFIXES)


def check_panels(figure: Path | None, panels: int, remedy: str) -> None:
    if figure is not None:
        from jaxrl_fa.plot.style import MAX_PANELS

        if panels > MAX_PANELS:
            raise ValueError(f"The figure would need {panels:,} panels, past the limit of {MAX_PANELS}; {remedy}.")


@contextlib.contextmanager
def without_failures(result: xr.Dataset) -> Iterator[xr.Dataset]:
    """The learners with no failed run, so that a failure costs the others nothing; afterwards, its error."""
    sound = (result.status == "ok").all(["instance", "seed"]).values
    message = f"{failures(result)} Left out: {'; '.join(result.learner.values[~sound])}."
    if not sound.any():
        raise RuntimeError(message)
    try:
        yield result.isel(learner=sound)
    except ValueError as error:
        raise ValueError(str(error) if sound.all() else f"{message} {error}") from None
    if not sound.all():
        raise RuntimeError(message)


def report(summary: pd.DataFrame, table: Path | None, figure: Path | None, draw: Callable[[], Any]) -> None:
    print(stats.as_text(summary))
    if table:
        stats.export(summary, table)
        print(f"\nSaved the table as {table}")
    if figure:
        save(draw(), figure)


def save(figure: Any, path: Path) -> None:
    figure.savefig(path, dpi=200)
    print(f"\nSaved the figure as {path}")
