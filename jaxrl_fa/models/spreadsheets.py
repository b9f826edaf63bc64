"""Columns of text and numbers from a CSV file, as people and spreadsheets save it.

Rows count from 1 at the top of the file, as a spreadsheet shows them.
"""

import csv
import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

HEADER_SEARCH_ROWS = 100
_SEPARATORS = ",;\t| "
_LONGEST_HEADER = 65_536
# Read past the header's end, to tell a trailing separator from a cell that was split in two.
_SPARE_COLUMNS = 4
_CELLS_AT_ONCE = 2**20
_SPLIT_CELL = "quote a cell that holds the separator, such as a decimal comma, and give every column a name"


class Sheet(NamedTuple):
    cells: pd.DataFrame  # Stripped text, none of it empty, indexed by row.
    separator: str


class _Header(NamedTuple):
    row: int
    separator: str
    titles: list[str]


def read_sheet(path: Path, columns: Mapping[str, tuple[str, ...]], encoding: str) -> Sheet:
    """The wanted columns. `columns` gives the titles that each may have, in lower-case letters alone."""
    try:
        with path.open(encoding=encoding) as stream:
            header = _find_header(stream, columns)
            positions = _positions(header, columns)
            stream.seek(0)
            for _ in range(header.row - 1):
                stream.readline(_LONGEST_HEADER)
            cells = _read_rows(stream, header, positions)
    except UnicodeError:
        raise ValueError(
            f"the file is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8, or pass its encoding=."
        ) from None
    if cells.empty:
        raise ValueError(f"there are no rows under the header in row {header.row}; add one for each transition.")
    return Sheet(cells, header.separator)


def _find_header(stream: TextIO, columns: Mapping[str, tuple[str, ...]]) -> _Header:
    """The first row that names every column, under the separator that makes it do so."""
    closest, fewest_missing = None, list(columns)
    for row in range(1, HEADER_SEARCH_ROWS + 1):
        # np.savetxt writes its header as a comment.
        line = stream.readline(_LONGEST_HEADER).removeprefix("# ")
        for separator in _SEPARATORS:
            titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            found = set(map(_bare_title, titles))
            missing = [name for name, spellings in columns.items() if found.isdisjoint(spellings)]
            # A title such as "State, action, next state, probability and reward" names them all between spaces.
            if separator == " " and any(other in line for other in _SEPARATORS[:-1]):
                continue
            if not missing:
                return _Header(row, separator, titles)
            if len(missing) < len(fewest_missing):
                closest, fewest_missing = row, missing
    needed = ", ".join(columns)
    if closest is not None:
        raise ValueError(f"the header in row {closest} has no column {' or '.join(fewest_missing)}; it needs {needed}.")
    stream.seek(0)
    if not stream.read(_LONGEST_HEADER).strip():
        raise ValueError(f"the file is empty; it needs the header {needed} and a row for each transition.")
    raise ValueError(f"there is no header in the first {HEADER_SEARCH_ROWS} rows; add a first row {needed}.")


def _bare_title(title: str) -> str:
    """The title without letter case, punctuation or a unit in brackets."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", unicodedata.normalize("NFKC", title).casefold())


def _positions(header: _Header, columns: Mapping[str, tuple[str, ...]]) -> dict[str, int]:
    positions = {}
    for name, spellings in columns.items():
        found = [position for position, title in enumerate(header.titles) if _bare_title(title) in spellings]
        if len(found) > 1:
            raise ValueError(
                f"columns {found[0] + 1} and {found[1] + 1} of the header in row {header.row} both mean {name}; "
                "rename or remove one."
            )
        positions[name] = found[0]
    return positions


def _read_rows(stream: TextIO, header: _Header, positions: dict[str, int]) -> pd.DataFrame:
    """The rows under the header at which `stream` stands."""
    named = max(position for position, title in enumerate(header.titles) if title.strip()) + 1
    width = len(header.titles) + _SPARE_COLUMNS
    parts = []
    try:
        with pd.read_csv(
            stream,
            sep=header.separator,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            chunksize=max(_CELLS_AT_ONCE // width, 1),
        ) as chunks:
            for chunk in chunks:
                chunk.index += header.row
                parts.append(_filled_rows(chunk[chunk.index > header.row], positions, named))
    except pd.errors.ParserError as error:
        if long_row := re.search(r"fields in line (\d+)", str(error)):
            row = int(long_row[1]) + header.row - 1
            raise ValueError(f"row {row} has more cells than the header; {_SPLIT_CELL}.") from None
        if open_quote := re.search(r"string starting at row (\d+)", str(error)):
            row = int(open_quote[1]) + header.row
            raise ValueError(f"row {row} opens a quotation mark that never closes; close or remove it.") from None
        raise
    return pd.concat(parts)


def _filled_rows(chunk: pd.DataFrame, positions: dict[str, int], named: int) -> pd.DataFrame:
    """The wanted cells of the rows that are not empty. Each must have them all, and none past the header's end."""
    texts = np.frompyfunc(str.strip, 1, 1)(chunk.to_numpy(object))
    filled = texts != ""
    wanted = list(positions.values())
    cells, empty, used = texts[:, wanted], ~filled[:, wanted], filled.any(axis=1)
    too_long = filled[:, named:].any(axis=1)
    if too_long.any():
        raise ValueError(f"row {chunk.index[too_long.argmax()]} has more cells than the header; {_SPLIT_CELL}.")
    incomplete = used & empty.any(axis=1)
    if incomplete.any():
        index = incomplete.argmax()
        raise ValueError(
            f"row {chunk.index[index]} ({', '.join(map(shown, texts[index, filled[index]][:8]))}) has no "
            f"{list(positions)[empty[index].argmax()]}; fill it in, with the header's separator, "
            "or delete the row if it is a note or a total."
        )
    return pd.DataFrame(cells[used], chunk.index[used], list(positions), dtype=object)


def shown(text: str) -> str:
    """A cell, quoted and short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def read_numbers(sheet: Sheet, thousands: Mapping[str, bool], decimal: str | None) -> list[np.ndarray]:
    """Columns as finite floats. `thousands` names them, and says of each whether it can reach 1,000.

    A number such as 1,234 takes the decimal mark that the file's other numbers agree on.
    """
    readings = {name: _readings(sheet.cells[name], grouped) for name, grouped in thousands.items()}
    if decimal is None:
        readable = np.isfinite(np.concatenate(list(readings.values())))
        marks = [mark for side, mark in enumerate(".,") if (readable[:, side] & ~readable[:, 1 - side]).any()]
        # Where commas or spaces part the cells, a point with no comma in sight is a decimal point.
        if not marks and sheet.separator in ", " and not any("," in "".join(sheet.cells[name]) for name in thousands):
            marks = ["."]
    else:
        marks = [decimal]

    columns = []
    for name, both in readings.items():
        values = both[:, ".,".index(marks[0])] if len(marks) == 1 else np.fmax(both[:, 0], both[:, 1])
        unreadable = ~np.isfinite(values)
        ambiguous = np.isfinite(both).all(axis=1) & (both[:, 0] != both[:, 1]) & (len(marks) != 1)
        if (unreadable | ambiguous).any():
            index = (unreadable | ambiguous).argmax()
            cell = f"row {sheet.cells.index[index]}: {name} is {shown(sheet.cells[name].iloc[index])}"
            if unreadable[index]:
                raise ValueError(f"{cell}; write a finite number, such as 0{decimal or '.'}25, -3 or 1/3.")
            raise ValueError(
                f"{cell}, which is {both[index, 0]:g} with a decimal point and {both[index, 1]:g} with a decimal "
                'comma; pass decimal="." or decimal=",", or write it with no thousands mark and one more decimal.'
            )
        columns.append(values)
    return columns


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?P<group>[{group} '’])\d{{3}}(?:(?P=group)\d{{3}})*|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_FRACTION = re.compile(r"([+-]?\d+) ?[/⁄] ?(0*[1-9]\d*)")


def _readings(column: pd.Series, grouped: bool) -> np.ndarray:
    """[rows, 2]: each cell's value with a decimal point and with a decimal comma; NaN where it has none."""
    codes, texts = pd.factorize(column.to_numpy())
    return np.fromiter((_both_values(text, grouped) for text in texts), np.dtype((float, 2)), len(texts))[codes]


def _both_values(text: str, grouped: bool) -> tuple[float, float]:
    if not text.isascii():
        # Normalising would turn 10² into 102, and 1½ into 11/2.
        if len(text) > 1 and any(unicodedata.category(character) == "No" for character in text):
            return math.nan, math.nan
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if fraction := _FRACTION.fullmatch(text):
        value = float(fraction[1]) / float(fraction[2])
        return value, value
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    return _value(text, ".", grouped) / scale, _value(text, ",", grouped) / scale


def _value(text: str, decimal: str, grouped: bool) -> float:
    match = _PATTERNS[decimal].fullmatch(text)
    if match is None or (match["group"] and not grouped):
        return math.nan
    return float(text.replace(match["group"] or " ", "").replace(decimal, "."))
