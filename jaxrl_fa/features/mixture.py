"""The mixture parameter of least squares among those that give a valid kernel, with a finite-sample ellipsoid."""

import numpy as np
import scipy.linalg
import scipy.optimize
from numpy.typing import ArrayLike

from jaxrl_fa.arguments import real_number
from jaxrl_fa.features.fits import ParameterFit
from jaxrl_fa.features.logs import CountedLog, count_log
from jaxrl_fa.learners.view import row_sum_equations
from jaxrl_fa.models import LinearMixtureMDP, checks
from jaxrl_fa.models.directions import effective_directions

# A millionth of a transition, spread over all pairs: where the log says nothing, it picks the flattest kernel.
_TIE_BREAK = 1e-6
# Rounding must not empty a set of valid parameters that has no interior.
_SLACK = 1e-9
_NO_VALID_KERNEL = "features give a valid kernel for no θ; use features such as d kernels over the same successors."


def fit_mixture(
    states: ArrayLike,
    actions: ArrayLike,
    next_states: ArrayLike,
    features: ArrayLike,
    successors: ArrayLike | None = None,
    *,
    allowed: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    level: float = 0.95,
) -> ParameterFit:
    """The θ that minimises Σ ‖P_θ(· | s, a) - one-hot(s')‖² over the log, among those whose rows are distributions.

    The ellipsoid's matrix is V = Σ Φ(s, a)ᵀ Φ(s, a) over the log, where Φ(s, a) = `features[s, a]`. It holds the true
    parameter with probability at least `level`, however the actions and the log's length were chosen.
    The arguments are those of `fit_mnl`, with `features` as for `fa.LinearMixtureMDP`.
    """
    level = real_number("level", level, 0, 1, "()")
    log = count_log((states, actions, next_states), counts, features, successors, allowed, zero_features_rule_out=True)
    origin, basis = _unit_sum_parameters(log)
    phi, tallies = log.features[log.used], log.counts[log.used]
    visits = np.broadcast_to(log.counts.sum(axis=-1, keepdims=True), log.used.shape)[log.used]
    slopes, offsets, weights = phi @ basis, phi @ origin, np.sqrt(visits)
    design = weights[:, None] * slopes
    theta = origin
    if basis.size:
        targets = weights * (tallies / np.maximum(visits, 1) - offsets)
        theta = origin + basis @ _non_negative_least_squares(design, targets, slopes, offsets)
    _check_valid(log, theta)
    weighted = weights[:, None] * phi
    return ParameterFit(
        theta, weighted.T @ weighted, _radius(design, level), level, "finite-sample", LinearMixtureMDP, log
    )


def _unit_sum_parameters(log: CountedLog) -> tuple[np.ndarray, np.ndarray]:
    """`origin + basis @ z` are the θ whose rows sum to 1; ‖z‖² is the mean squared change in a row from `origin`."""
    basis = effective_directions(log.features[log.used]) * np.sqrt(np.count_nonzero(log.allowed))
    sums = log.features.sum(axis=2)[log.allowed] @ basis
    if not sums.any():
        raise ValueError(_NO_VALID_KERNEL)
    normals, right_sides = row_sum_equations(sums)
    return basis @ normals.T @ right_sides, basis @ scipy.linalg.null_space(normals)


def _non_negative_least_squares(
    design: np.ndarray, targets: np.ndarray, slopes: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The z that minimises ‖design z - targets‖ subject to offsets + slopes z ≥ 0.

    This is a least-distance problem, whose dual is non-negative least squares (Lawson and Hanson's reduction).
    """
    dim = design.shape[1]
    stacked = np.block([[design, targets[:, None]], [np.sqrt(_TIE_BREAK) * np.eye(dim, dim + 1)]])
    reduced = scipy.linalg.qr(stacked, mode="r")[0][:dim]
    inverse = scipy.linalg.solve_triangular(reduced[:, :dim], np.eye(dim))
    free = inverse @ reduced[:, dim]
    # A valid z has norm at most 1, so the other probabilities cannot move; their slopes are rounding error.
    moving = np.linalg.norm(slopes, axis=1) > checks.NEGATIVE_TOLERANCE / 2
    shortfalls = -(offsets + slopes @ free + _SLACK)[moving]
    if not (shortfalls > 0).any():
        return free
    normals = slopes[moving] @ inverse
    lengths = np.linalg.norm(normals, axis=1)
    # The reduction is accurate when the distance is near 1, and the farthest constraint gives its scale.
    scale = (shortfalls / lengths).max()
    dual, last = np.vstack([normals.T, shortfalls / scale]) / lengths, np.eye(dim + 1)[dim]
    try:
        residual = dual @ scipy.optimize.nnls(dual, last, maxiter=100 * (dim + 10))[0] - last
    except RuntimeError:
        raise RuntimeError("The fit did not converge; remove features that nearly repeat others.") from None
    if residual[dim] > -1e-14:
        raise ValueError(_NO_VALID_KERNEL)
    return free - scale * inverse @ residual[:dim] / residual[dim]


def _check_valid(log: CountedLog, theta: np.ndarray) -> None:
    try:
        checks.distributions("(features @ theta)", log.features @ theta, log.allowed)
    except ValueError as error:
        raise ValueError(f"{_NO_VALID_KERNEL} At the nearest θ, {str(error).partition(';')[0]}.") from None


def _radius(design: np.ndarray, level: float) -> float:
    """A bound on x = ‖θ̂ - θ‖_V, from the self-normalised bound on the noise, in the coordinates z.

    The noise ⟨a, one-hot(s') - P⟩ has a range of at most √2 ‖a‖, so it is sub-Gaussian with variance ‖a‖² / 2. The
    method of mixtures then bounds the noise's sum, in the norm of (I + V)⁻¹, by β, where
    β² = log det(I + V) / 2 - log(1 - level). Since θ̂ is optimal and θ is feasible, x² ≤ β sqrt(x² + ‖ẑ - z‖²).
    Two distributions lie within √2 of each other, so ‖ẑ - z‖² ≤ 2, and x² ≤ β² + 2.
    """
    log_determinant = np.log1p(np.linalg.svd(design, compute_uv=False) ** 2).sum()
    return float(np.sqrt(log_determinant / 2 - np.log1p(-level) + 2))
