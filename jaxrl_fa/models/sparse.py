"""Checks on SciPy sparse input. A matrix is [S A, S], and its row s A + a belongs to state s and action a."""

from typing import Any

import numpy as np
import scipy.sparse

from jaxrl_fa.models import checks
from jaxrl_fa.models.kernels import Kernel, Sparse, from_matrix

_LAYOUT = "one sparse matrix of shape [S·A, S] whose row s·A + a belongs to state s and action a"


def holds_sparse(value: Any) -> bool:
    """Whether `value` is a sequence with a sparse matrix in it."""
    sequence = isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    )
    return sequence and any(map(scipy.sparse.issparse, value))


def refuse_list(name: str, value: Any) -> None:
    if holds_sparse(value):
        raise TypeError(
            f"{name} is a list of sparse matrices. For one [S, S] matrix an action, call fa.from_mdptoolbox(P, R); "
            f"otherwise pass {_LAYOUT}."
        )


def sizes_of(transitions: Any) -> checks.Sizes:
    shape = transitions.shape
    if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
        raise ValueError(
            f"transitions is sparse with shape {shape}; pass {_LAYOUT}, or give one [S, S] matrix an action "
            "to fa.from_mdptoolbox(P, R)."
        )
    checks.within_limit("The successor lists", shape[0], 1)
    return {"S": shape[1], "A": shape[0] // shape[1]}


def checked_kernel(transitions: Any, allowed: np.ndarray) -> Sparse:
    entries = _allowed_entries("transitions", transitions, allowed)
    negative = entries.data < -checks.NEGATIVE_TOLERANCE
    _refuse_entries("transitions", entries, negative, "make every probability at least 0")
    np.maximum(entries.data, 0.0, out=entries.data)
    sums = checks.unit_sums("transitions", entries.sum(axis=1).reshape(allowed.shape), allowed)
    entries.data /= sums.ravel()[entries.row]
    return from_matrix(entries, allowed.shape[1])


def mean_rewards(rewards: Any, kernel: Kernel, allowed: np.ndarray) -> np.ndarray:
    """Sparse rewards, [S, A] or [S A, S] by next state, as a dense [S, A]."""
    if rewards.shape == allowed.shape:
        return rewards.toarray()
    by_next_state = (allowed.size, len(allowed))
    if rewards.shape != by_next_state:
        raise ValueError(
            f"rewards is sparse with shape {rewards.shape}; pass [S, A] = {allowed.shape}, "
            f"or [S·A, S] = {by_next_state} for rewards by next state."
        )
    return kernel.matrix().multiply(_allowed_entries("rewards", rewards, allowed)).sum(axis=1).reshape(allowed.shape)


def _allowed_entries(name: str, matrix: Any, allowed: np.ndarray) -> scipy.sparse.coo_array:
    """A finite float64 copy of the rows of allowed pairs, with repeated entries added up."""
    given = scipy.sparse.coo_array(matrix)
    kept = allowed.ravel()[given.row]
    values = checks.as_numbers(name, given.data[kept])
    entries = scipy.sparse.csr_array((values, (given.row[kept], given.col[kept])), given.shape).tocoo()
    _refuse_entries(name, entries, ~np.isfinite(entries.data), "replace it with a finite number")
    return entries


def _refuse_entries(name: str, entries: scipy.sparse.coo_array, wrong: np.ndarray, remedy: str) -> None:
    if wrong.any():
        (entry,) = checks.first(wrong)
        row, column = entries.row[entry], entries.col[entry]
        state, action = divmod(row, entries.shape[0] // entries.shape[1])
        raise ValueError(
            f"{name} is {entries.data[entry]:.6g} at state {state}, action {action}, next state {column}; {remedy}."
        )
