"""A summary as CSV, Markdown, LaTeX, or text for a terminal."""

import csv
import itertools
import os
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxrl_fa.arguments import one_of, printable
from jaxrl_fa.atomic import saving
from jaxrl_fa.stats import latex
from jaxrl_fa.stats.layout import Column, Layout, flat, lay_out

_FORMATS = {".csv": "csv", ".md": "markdown", ".tex": "latex"}
_TERMINAL_WIDTH, _WIDEST_CELL, _NARROWEST_NAME, _GAP = 120, 40, 12, "  "


def export(table: pd.DataFrame, path: str | os.PathLike[str] | None = None, *, format: str | None = None) -> str:
    """The table of `fa.summary`, or some of its rows and columns, as a string, which is written to `path` if given.

    Args:
        path: its suffix, .csv, .md or .tex, chooses the format.
        format: "csv", "markdown" or "latex", in place of a path. CSV keeps every column and digit; the others round.
    """
    if (path is None) == (format is None):
        raise ValueError('export needs either a path, such as "table.tex", or a format, such as format="latex".')
    format = format if path is None else _FORMATS[check_path(path).suffix.lower()]
    one_of("format", format, _FORMATS.values())
    text = _csv(table) if format == "csv" else (_markdown if format == "markdown" else _latex)(lay_out(table))
    if path is not None:
        with saving(path) as stream:
            stream.write(text.encode())
    return text


def check_path(path: str | os.PathLike[str], argument: str = "path", suffixes: Collection[str] = _FORMATS) -> Path:
    """Refuse a path that `export` could not write. Call it before the runs, so that none is lost to a typing error."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f'{argument} must be a file name, such as "table.tex", not {path!r}.')
    file = Path(path)
    if file.suffix.lower() not in suffixes:
        *others, last = suffixes
        raise ValueError(f"{argument} {file} must end in {', '.join(others)} or {last}.")
    if not file.parent.is_dir():
        raise ValueError(f"{argument} {file}: the folder {file.parent} does not exist; create it first.")
    target = file.resolve()
    if file.is_dir() or not all(os.access(one, os.W_OK) for one in (target.parent, target) if one.exists()):
        raise ValueError(f"{argument} {file} is a folder or cannot be written; choose another.")
    return file


def as_text(table: pd.DataFrame) -> str:
    """The table in 120 columns. Long names wrap, and columns that do not fit follow in a second block."""
    layout = lay_out(table)
    lines: list[str] = []
    for block in _blocks(layout.columns):
        widths = list(map(_width, block))
        widths[0] = min(widths[0], _room(block[1:]))
        lines += _text_row(block, widths, [column.heading for column in block])
        for instance, rows in _groups(layout.instances, block):
            lines += ["", *textwrap.wrap(instance, _TERMINAL_WIDTH)] if instance is not None else []
            lines += [line for row in rows for line in _text_row(block, widths, row)]
        lines.append("")
    lines += textwrap.wrap(layout.caption, _TERMINAL_WIDTH)
    for number, note in enumerate(layout.notes, 1):
        lines += textwrap.wrap(f"{number}. {note}", _TERMINAL_WIDTH, subsequent_indent="   ")
    return "\n".join(lines).rstrip()


def _width(column: Column) -> int:
    return min(max(map(len, [column.heading, *column.cells])), _WIDEST_CELL)


def _room(others: list[Column]) -> int:
    """What these columns leave for the first."""
    return _TERMINAL_WIDTH - sum(_width(column) + len(_GAP) for column in others)


def _blocks(columns: list[Column]) -> Iterator[list[Column]]:
    block = columns[:1]
    for column in columns[1:]:
        if _room([*block[1:], column]) < min(_width(block[0]), _NARROWEST_NAME):
            yield block
            block = columns[:1]
        block.append(column)
    yield block


def _text_row(columns: list[Column], widths: list[int], cells: Sequence[str]) -> Iterator[str]:
    for parts in itertools.zip_longest(*map(textwrap.wrap, cells, widths), fillvalue=""):
        padded = zip(parts, widths, columns, strict=True)
        yield _GAP.join(part.rjust(n) if column.numeric else part.ljust(n) for part, n, column in padded).rstrip()


def _groups(instances: list[str] | None, columns: list[Column]) -> Iterator[tuple[str | None, list[tuple[str, ...]]]]:
    """Each run of rows with one instance."""
    rows = zip(instances or itertools.repeat(None), zip(*(one.cells for one in columns), strict=True), strict=False)
    for instance, group in itertools.groupby(rows, lambda row: row[0]):
        yield instance, [cells for _, cells in group]


def _csv(table: pd.DataFrame) -> str:
    safe = flat(table).map(_inert).rename(columns=_inert)
    if missing := table.attrs.get("missing_runs"):  # CSV has no caption
        safe["missing_runs"] = missing
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown(layout: Layout) -> str:
    columns = [Column("instance", layout.instances, False), *layout.columns] if layout.instances else layout.columns
    cells = [[_markdown_text(x.heading), *(x.cells if x.numeric else map(_markdown_text, x.cells))] for x in columns]
    lines = [f"| {' | '.join(row)} |" for row in zip(*cells, strict=True)]
    lines.insert(1, "|" + "".join("--:|" if column.numeric else "---|" for column in columns))
    notes = [f"{number}. {_markdown_text(note)}" for number, note in enumerate(layout.notes, 1)]
    return "\n\n".join(filter(None, ["\n".join(lines), _markdown_text(layout.caption), "\n".join(notes)])) + "\n"


def _markdown_text(text: str) -> str:
    marked = re.sub(r"[\\`*_\[\]|~$^@{}]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)
    return marked.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(layout: Layout) -> str:
    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(latex.escape, cells)) + r" \\"

    columns = [
        x._replace(cells=[cell.replace("-", "−") for cell in x.cells]) if x.numeric else x for x in layout.columns
    ]
    lines = [
        r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\parindent}{0pt}",
        rf"\begin{{tabular}}{{{''.join('r' if column.numeric else 'l' for column in columns)}}}",
        r"\hline",
        row([column.heading for column in columns]),
    ]
    for instance, rows in _groups(layout.instances, columns):
        lines.append(r"\hline")
        if instance is not None:
            lines.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\textbf{{{latex.escape(instance)}}}}} \\")
        lines += map(row, rows)
    notes = [f"{number}. {note}" for number, note in enumerate(layout.notes, 1)]
    lines += [r"\hline", r"\end{tabular}\par\smallskip\raggedright"]
    lines += [rf"{latex.escape(text)}\par" for text in filter(None, [layout.caption, *notes])]
    return "\n".join([*lines, r"\endgroup", ""])
