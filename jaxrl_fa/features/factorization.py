"""A linear MDP of low rank near any kernel.

Rows of rank d that sum to 1 lie in a flat of dimension d - 1. The fit looks for the flat whose non-negative points are
nearest to the rows. Its factors may be signed, so it is exact wherever the rank is low; non-negative factors are not.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from jaxrl_fa.arguments import whole_number
from jaxrl_fa.features.fits import FittedLinearMDP
from jaxrl_fa.models import MDP
from jaxrl_fa.models.base import check_model

# The fit holds several tables of this size, and each sweep passes over them all.
MAX_TABLE_ENTRIES = 25_000_000
_ROUNDING = 1e-12
_FIRST_PENALTY, _LAST_PENALTY = 2.0, 300.0


class Flat(NamedTuple):
    """The rows `centre + scores @ directions.T`."""

    centre: np.ndarray  # [S]
    scores: np.ndarray  # [pairs, d - 1]
    directions: np.ndarray  # [S, d - 1], orthonormal

    def rows(self) -> np.ndarray:
        return self.centre + self.scores @ self.directions.T


def low_rank(mdp: MDP, dim: int, *, sweeps: int = 300) -> FittedLinearMDP:
    """A linear MDP with `dim` features whose rows are distributions, near those of `mdp` in least squares.

    It is exact to rounding if the kernel's rank is at most `dim`; spare features are then 0. Otherwise it is the best
    that `sweeps` sweeps of a local search find, and `max_error` and `mean_error` say how good that is.
    Each row of `mu` is the fitted distribution after one pair, and each pair's features sum to 1.
    """
    check_model("mdp", mdp)
    dim, sweeps = whole_number("dim", dim, most=mdp.states), whole_number("sweeps", sweeps, most=100_000)
    if mdp.allowed.size * mdp.states > MAX_TABLE_ENTRIES:
        raise ValueError(
            f"mdp has S x A x S = {mdp.allowed.size * mdp.states:,} transitions, past low_rank's limit of "
            f"{MAX_TABLE_ENTRIES:,}; use fa.features.aggregate, or a smaller model."
        )
    rows = mdp.kernel.dense()[mdp.allowed]
    flat = _principal_flat(rows, min(dim, len(rows)) - 1)
    if np.abs(flat.rows() - rows).max() > _ROUNDING:
        flat = _non_negative_flat(rows, flat, sweeps)
        rows = _lifted(flat.rows())
    anchors, weights = _anchored(flat.scores)
    features, mu = np.zeros((mdp.states, mdp.actions, dim)), np.zeros((dim, mdp.states))
    features[mdp.allowed, : len(anchors)], mu[: len(anchors)] = weights, rows[anchors]
    return FittedLinearMDP(features, mu, mdp)


def _principal_flat(rows: np.ndarray, dimension: int) -> Flat:
    # The spare directions make the iteration converge on the wanted ones, even where singular values are close.
    width = min(2 * dimension + 8, *rows.shape)
    flat = _refitted(rows, np.random.default_rng(0).standard_normal((rows.shape[1], width)))
    for _ in range(3):
        flat = _refitted(rows, flat.directions)
    leading = np.linalg.svd(flat.scores, full_matrices=False)[2][:dimension].T
    return Flat(flat.centre, flat.scores @ leading, flat.directions @ leading)


def _refitted(rows: np.ndarray, directions: np.ndarray) -> Flat:
    """One step of subspace iteration towards the flat nearest to `rows`, which sum to 1."""
    centre = rows.mean(axis=0)
    centred = rows - centre
    directions = np.linalg.qr(centred.T @ np.linalg.qr(centred @ directions)[0])[0]
    return Flat(centre, centred @ directions, directions)


def _non_negative_flat(rows: np.ndarray, flat: Flat, sweeps: int) -> Flat:
    """ADMM between the flats and the non-negative tables. The problem is not convex, so it keeps the best sweep."""
    fitted, multipliers = flat.rows(), np.zeros_like(rows)
    best, least = flat, np.linalg.norm(_lifted(fitted) - rows)
    for penalty in np.geomspace(_FIRST_PENALTY, _LAST_PENALTY, sweeps):
        clamped = np.maximum((rows + multipliers + penalty * fitted) / (1 + penalty), 0.0)
        multipliers += penalty * (fitted - clamped)
        target = clamped - multipliers / penalty
        target += (1 - target.sum(axis=1, keepdims=True)) / target.shape[1]
        flat = _refitted(target, flat.directions)
        fitted = flat.rows()
        if (error := np.linalg.norm(_lifted(fitted) - rows)) < least:
            best, least = flat, error
    return best


def _lifted(rows: np.ndarray) -> np.ndarray:
    """Distributions in a flat of the same dimension: each column is raised until none of it is negative."""
    lift = np.maximum(-rows.min(axis=0), 0.0)
    return (rows + lift) / (1 + lift.sum())


def _anchored(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that span the others, and every row's weights on them.

    Pivoting keeps the weights near [-1, 1], so the features and μ have the sizes that the learners' radii assume.
    """
    points = np.column_stack([np.ones(len(scores)), scores])
    triangle, order = scipy.linalg.qr(points.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > _ROUNDING)
    weights = np.empty((len(points), rank))
    weights[order] = scipy.linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank]).T
    # A weight that is rounding error would join states that never meet.
    weights[np.abs(weights) < _ROUNDING] = 0.0
    return order[:rank], weights
