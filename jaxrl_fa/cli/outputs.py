"""Tables and figures: their paths are checked before any run, so that none is lost to a typing error."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from jaxrl_fa import stats


def check_outputs(figure: Path | None, table: Path | None = None, inputs: Iterable[Path | None] = ()) -> None:
    if table is not None:
        stats.check_path(table, "--table")
        if table.resolve() in [path.resolve() for path in inputs if path]:
            raise ValueError(f"--table {table} would overwrite the model of that name; choose another.")
    if figure is None:
        return
    if figure.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--figure {figure} must end in .png, .pdf or .svg.")
    if not figure.parent.is_dir():
        raise ValueError(f"--figure {figure}: the folder {figure.parent} does not exist; create it first.")
    if figure.is_dir() or not os.access(figure if figure.exists() else figure.parent, os.W_OK):
        raise ValueError(f"--figure {figure} is a folder or cannot be written; choose another.")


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
