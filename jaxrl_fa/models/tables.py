"""A tabular model from a table with a row for each transition."""

import re
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from jaxrl_fa.models import checks
from jaxrl_fa.models.spreadsheets import read_numbers, read_sheet, shown

# Lists are padded to the longest one, so a short file can ask for much memory: 600 MB at this limit.
MAX_LIST_ENTRIES = 50_000_000

_COLUMNS = {
    "state": ("state", "states", "fromstate", "currentstate"),
    "action": ("action", "actions"),
    "next_state": ("nextstate", "nextstates", "tostate"),
    "probability": ("probability", "probabilities", "prob"),
    "reward": ("reward", "rewards"),
}
# 7, 7.0 and 7.0e+00 are numbers; 007 and 7E1 are names.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})([.,][0-9]{1,30})?([eE][+-][0-9]{1,2})?")


class _Labels(NamedTuple):
    codes: np.ndarray  # [rows, columns], positions in `names`
    names: list[str]

    @property
    def own_names(self) -> list[str] | None:
        """None where the labels are just the positions."""
        return None if all(name == str(position) for position, name in enumerate(self.names)) else self.names


def read(path: Path, encoding: str, decimal: str | None, exact_names: bool) -> dict[str, Any]:
    """The arguments of the `TabularMDP` in a CSV file."""
    sheet = read_sheet(path, _COLUMNS, encoding)
    cells, rows = sheet.cells, sheet.cells.index.to_numpy()
    probabilities, rewards = read_numbers(sheet, {"probability": False, "reward": True}, decimal)
    outside = (probabilities < -checks.NEGATIVE_TOLERANCE) | (probabilities > 1 + checks.ROW_SUM_TOLERANCE)
    if outside.any():
        text = cells["probability"].iloc[outside.argmax()]
        raise ValueError(
            f"row {rows[outside.argmax()]}: probability is {shown(text)}; write a number from 0 to 1, "
            "or a percentage with its % sign."
        )
    probabilities = np.maximum(probabilities, 0.0)

    states = _labels(cells[["state", "next_state"]], exact_names)
    actions = _labels(cells[["action"]], exact_names)
    origins, targets = states.codes.T
    dead_end = ~np.isin(targets, origins)
    if dead_end.any():
        raise ValueError(
            f"row {rows[dead_end.argmax()]} leads to {shown(states.names[targets[dead_end.argmax()]])}, which has no "
            "row as a state; correct it, or, if it is terminal, add a row from it to itself with probability 1."
        )

    shape = (len(states.names), len(actions.names))
    _within_limit(*shape, 1)
    size = shape[0] * shape[1]
    pairs = origins * shape[1] + actions.codes[:, 0]
    allowed = np.bincount(pairs, minlength=size) > 0
    sums = np.bincount(pairs, probabilities, size)
    wrong = np.abs(sums[pairs] - 1) > checks.ROW_SUM_TOLERANCE
    if wrong.any():
        pair = pairs[wrong.argmax()]
        state, action = divmod(pair, shape[1])
        own = pairs == pair
        raise ValueError(
            f"the probabilities of state {shown(states.names[state])} and action {shown(actions.names[action])} "
            f"({_listed(rows[own])}) sum to {sums[pair]:.8g}, not 1; {_sum_remedy(sums[pair], targets[own])}."
        )

    transitions = scipy.sparse.csr_array((probabilities, (pairs, targets)), (size, shape[0]))
    transitions.eliminate_zeros()
    _within_limit(*shape, int(np.diff(transitions.indptr).max()))
    return {
        "transitions": transitions,
        "rewards": np.bincount(pairs, probabilities / sums[pairs] * rewards, size).reshape(shape),
        "allowed": allowed.reshape(shape),
        "state_names": states.own_names,
        "action_names": actions.own_names,
    }


def _labels(columns: pd.DataFrame, exact_names: bool) -> _Labels:
    """Whole numbers in increasing order, or names in order of appearance, going down one column after another."""
    codes, texts = pd.factorize(columns.to_numpy().ravel(order="F"))
    numbers = [_whole_number(text) for text in texts]
    numbered = None not in numbers
    # macOS stores an accent apart from its letter.
    keys = numbers if numbered else [unicodedata.normalize("NFC", text) for text in texts]
    merged, labels = pd.factorize(np.array(keys, object), sort=numbered)
    codes, names = merged[codes], list(map(str, labels))
    if not (numbered or exact_names):
        seen: dict[str | Decimal, int] = {}
        for code, name in enumerate(names):
            earlier = seen.setdefault(_likeness(name), code)
            if earlier != code:
                one, other = (columns.index[(codes == each).argmax() % len(columns)] for each in (earlier, code))
                raise ValueError(
                    f"the {columns.columns[0]}s {shown(names[earlier])} (row {one}) and {shown(name)} (row {other}) "
                    "differ only in letter case or in how they are typed; spell them alike, "
                    "or pass exact_names=True if they are different."
                )
    return _Labels(codes.reshape(columns.shape, order="F"), names)


def _number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _whole_number(text: str) -> int | None:
    number = _number(text)
    return int(number) if number is not None and number == int(number) else None


def _likeness(name: str) -> str | Decimal:
    """The same for two names that are probably one, typed in two ways."""
    bare = re.sub(r"[\s\u200b\u2060\ufeff]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
    bare = bare.removesuffix(".")
    number = _number(bare)
    return bare if number is None else number


def _within_limit(states: int, actions: int, successors: int) -> None:
    if states * actions * successors > MAX_LIST_ENTRIES:
        raise ValueError(
            f"{states:,} states × {actions:,} actions × {successors:,} successors of the widest pair is past the limit "
            f"of {MAX_LIST_ENTRIES:,} entries; let states share their action names, or pass a sparse matrix to "
            "fa.TabularMDP, whose limit is higher."
        )


def _listed(rows: np.ndarray) -> str:
    more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:8]))}{more}"


def _sum_remedy(total: float, targets: np.ndarray) -> str:
    if total == 0:
        return "fill them in, or delete the rows if that action does not exist"
    if total > 1 and len(np.unique(targets)) < len(targets):
        return "rows with the same next_state add up, so look for a repeated row"
    if abs(total - 1) < 0.02:
        return "if they are rounded, write more digits or fractions such as 1/3"
    return "correct them, or look for a missing or misspelled row"
