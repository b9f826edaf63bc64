"""A summary as people read it: rounded cells, with the long texts as numbered notes."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from jaxrl_fa.arguments import printable
from jaxrl_fa.stats.tables import MEASURES, SHARE_COLUMNS

_MISSING = "n/a"
_NOTED = {"told": "Told", "departures": "Departures from the paper"}


class Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool = True


class Layout(NamedTuple):
    instances: list[str] | None  # of each row
    columns: list[Column]
    caption: str
    notes: list[str]  # numbered from 1


def rounded(value: float, scale: float, digits: int = 2) -> str:
    """`value` down to the last of the first `digits` digits of `scale`, or to four digits if that has none."""
    if not math.isfinite(value):
        return _MISSING if math.isnan(value) else str(value)
    # The spread of equal runs is rounding error, and says nothing about the digits that matter.
    if not 1e-12 * abs(value) < scale < math.inf:
        return rounded(value, abs(value), 4) if value else "0"
    places = digits - 1 - int(f"{scale:.{digits - 1}e}".split("e")[1])
    return f"{value:z.{max(places, 0)}f}" if places < 9 else f"{value:.{digits + 1}g}"


def with_margin(mean: float, margin: float) -> str:
    if math.isnan(margin):
        return rounded(mean, margin)
    return f"{rounded(mean, margin)} ± {rounded(margin, margin) if margin > 1e-12 * abs(mean) else 0}"


def lay_out(table: pd.DataFrame) -> Layout:
    """Related columns share a cell. Any column may be missing, and the user's own are kept."""
    left = {str(name): values.tolist() for name, values in flat(table).items()}
    instances = list(map(printable, left.pop("instance"))) if "instance" in left else None
    notes, marks = _notes(left, len(table))
    # Both regrets have the same mean, so one of them tells the spread and the differences.
    for family in ("_(median|q.*)", "_diff.*"):
        if any(re.fullmatch(MEASURES[0] + family, name) for name in left):
            left = {name: values for name, values in left.items() if not re.fullmatch(MEASURES[1] + family, name)}
    columns = [_plain(name, left.pop(name)) for name in ("learner", "constants") if name in left]
    caption = _caption(table.attrs, left)
    if missing := table.attrs.get("missing_runs"):
        caption = f"Partial result: it lacks {missing:,} of its runs. {caption}".rstrip()
    while left:
        columns.append(_take_column(left))
    return Layout(instances, columns + [Column("notes", marks, False)] * bool(notes), caption, notes)


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its named index as columns."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"table must be the DataFrame that fa.summary returns, not {type(table)}.")
    if table.empty or table.columns.nlevels > 1 or not table.columns.is_unique:
        raise ValueError("table must have rows, and one level of distinct column names, as fa.summary gives it.")
    return table.reset_index(drop=table.index.names == [None] and table.index.dtype.kind == "i")


def _take_column(left: dict[str, list[Any]]) -> Column:
    """Remove the first column, and those that share its cells."""
    name = next(iter(left))
    values, stem = left.pop(name), name.removesuffix("_median")
    levels = [other for other in left if re.fullmatch(rf"{re.escape(stem)}_q\d[\d.e-]*", other)]
    if f"{name}_ci" in left:
        left.pop(f"{name}_se", None)
        cells = [with_margin(*pair) for pair in zip(values, left.pop(f"{name}_ci"), strict=True)]
        return Column(_heading(name), cells)
    if name != stem and len(levels) == 2:
        triples = zip(values, *map(left.pop, levels), strict=True)
        cells = ["{} [{}, {}]".format(*(rounded(x, three[2] - three[1]) for x in three)) for three in triples]
        percents = ", ".join(f"{level.removeprefix(stem + '_q')}%" for level in levels)
        return Column(f"{'' if stem == MEASURES[0] else _heading(stem) + ' '}median [{percents}]", cells)
    if name == SHARE_COLUMNS[0] and {*SHARE_COLUMNS[1:]} <= {*left}:
        triples = zip(values, *map(left.pop, SHARE_COLUMNS[1:]), strict=True)
        cells = [_MISSING if math.isnan(three[0]) else "{} [{}, {}]".format(*map(_percent, three)) for three in triples]
        return Column("stuck, %", cells)
    return _plain(name, values)


def _plain(name: str, values: list[Any]) -> Column:
    if all(isinstance(value, float) for value in values):
        return Column(_heading(name), [rounded(value, abs(value), 3) for value in values])
    return Column(_heading(name), list(map(printable, values)), False)


def _heading(name: str) -> str:
    short = "gap_diff" if name == "gap_regret_diff" else name
    return printable(short).replace("_", " ") if name.startswith(MEASURES) else printable(name)


def _percent(share: float) -> str:
    """Only none reads 0, and only all 100."""
    return f"{100 * share:.0f}" if share in (0, 1) else rounded(100 * share, 100 * min(share, 1 - share))


def _notes(left: dict[str, list[Any]], rows: int) -> tuple[list[str], list[str]]:
    """Remove the long texts. Returns each once, and each row's numbers."""
    texts: list[list[str]] = [[] for _ in range(rows)]
    for name, label in _NOTED.items():
        for row, text in zip(texts, left.pop(name, ()), strict=False):
            row += [f"{label}: {printable(text).rstrip('.')}."] if isinstance(text, str) and text else []
    for row, count in zip(texts, left.pop("unsettled_plans", ()), strict=False):
        row += [f"{count:.2g} plans a run reached their cap on sweeps."] if count else []
    numbers: dict[str, int] = {}
    marks = [sorted(numbers.setdefault(text, len(numbers) + 1) for text in row) for row in texts]
    return list(numbers), [", ".join(map(str, row)) for row in marks]


def _caption(facts: Mapping[Any, Any], shown: Mapping[str, Any]) -> str:
    if not {"step", "seeds", "confidence", "baseline", "pooled_instances"} <= {*facts}:
        return ""
    over = f"{facts['seeds']:,} seeds" if facts["seeds"] > 1 else "one seed"
    if facts["pooled_instances"]:
        over = f"{facts['pooled_instances']:,} instances, each one sample from {over}"
    text = f"Means at step {facts['step']:,} over {over}, with {100 * facts['confidence']:g}% confidence intervals."
    if any(name.endswith("_diff") for name in shown):
        text += f" A diff is the mean less that of {printable(facts['baseline'])}, paired by seed."
    return text + " Default and tuned constants have no guarantee."
