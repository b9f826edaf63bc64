"""Logged transitions, checked and counted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.models import MNLMDP, checks

MAX_DIM = 2_000  # the fits take dense factorizations, at a cost of S A U d²
MAX_COUNT = 10**12


class CountedLog(NamedTuple):
    features: np.ndarray  # [S, A, U, d], 0 in slots that are not used
    successors: np.ndarray | None  # [S, A, U]
    used: np.ndarray  # [S, A, U]
    counts: np.ndarray  # [S, A, U]

    @property
    def allowed(self) -> np.ndarray:
        return np.asarray(self.used.any(axis=-1))


def count_log(
    columns: tuple[ArrayLike, ArrayLike, ArrayLike],
    counts: ArrayLike | None,
    features: ArrayLike,
    successors: ArrayLike | None,
    allowed: ArrayLike | None,
    *,
    zero_features_rule_out: bool = False,
) -> CountedLog:
    """How often the log's `columns` (states, actions, next states) take each slot of each pair."""
    layout = _checked_layout(features, successors, allowed)
    state_count, action_count, width, _ = layout.features.shape
    sizes: checks.Sizes = {}
    states = _column("states", columns[0], sizes, state_count - 1)
    actions = _column("actions", columns[1], sizes, action_count - 1)
    next_states = _column("next_states", columns[2], sizes, state_count - 1)
    repeats = np.ones(len(states)) if counts is None else _column("counts", counts, sizes, MAX_COUNT)
    if not repeats.any():
        raise ValueError("counts is 0 in every row; log at least one transition.")

    def refuse(wrong: np.ndarray, cause: str) -> None:
        if (wrong := wrong & (repeats > 0)).any():
            (row,) = checks.first(wrong)
            raise ValueError(
                f"Row {row} of the log goes from state {states[row]} by action {actions[row]} to state "
                f"{next_states[row]}, but {cause.format(pair=f'{states[row]}, {actions[row]}')}, or correct the row."
            )

    refuse(~layout.allowed[states, actions], "allowed[{pair}] is False; allow that pair")
    lists = layout.successors
    if lists is None:
        lists = np.where(layout.allowed[..., None], np.arange(state_count), -1)
    slots = _slots(lists, states * action_count + actions, next_states)
    refuse(slots < 0, "successors[{pair}] does not list that state; list it")
    if zero_features_rule_out:
        possible = layout.features.any(axis=-1).ravel()
        refuse(~possible[slots], "features[{pair}] is 0 for that state, which rules it out; give it a feature")
    table = np.bincount(np.maximum(slots, 0), repeats, layout.allowed.size * width).reshape(lists.shape)
    return CountedLog(layout.features, layout.successors, lists >= 0, table)


def _checked_layout(features: ArrayLike, successors: ArrayLike | None, allowed: ArrayLike | None) -> MNLMDP:
    """Any features are valid in an MNL model with θ = 0, so building one runs just the checks on their layout."""
    phi = checks.shaped("features", features, "SAUd", {})
    if phi.shape[-1] > MAX_DIM:
        raise ValueError(f"features has d = {phi.shape[-1]:,}, past the limit of {MAX_DIM:,}; use fewer features.")
    return MNLMDP(phi, np.zeros(phi.shape[-1]), np.zeros(phi.shape[:2]), successors, allowed=allowed)


def _column(name: str, value: ArrayLike, sizes: checks.Sizes, most: int) -> np.ndarray:
    column = checks.shaped(name, value, "T", sizes, " The log has one entry for each transition.")
    wrong = ~((column >= 0) & (column <= most) & (column == np.floor(column)))
    if wrong.any():
        (row,) = checks.first(wrong)
        raise ValueError(f"{name}[{row}] is {column[row]:g}; use a whole number from 0 to {most:,}.")
    return column.astype(np.int64)


def _slots(lists: np.ndarray, pairs: np.ndarray, next_states: np.ndarray) -> np.ndarray:
    """Each transition's place in the flattened successor lists, or -1."""
    states, _, width = lists.shape
    (places,) = np.nonzero(lists.ravel() >= 0)
    keys, wanted = places // width * states + lists.ravel()[places], pairs * states + next_states
    order = np.argsort(keys)
    found = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[found] == wanted, places[found], -1)
