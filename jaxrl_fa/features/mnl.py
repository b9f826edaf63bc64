"""The MNL parameter of greatest likelihood, with its Wald ellipsoid."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.special
from jax import Array
from numpy.typing import ArrayLike

from jaxrl_fa import compat
from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.features.fits import ParameterFit
from jaxrl_fa.features.logs import count_log
from jaxrl_fa.models import MNLMDP
from jaxrl_fa.models.directions import effective_directions

# These three hold for the loss of one transition, in coordinates where its Hessian at θ = 0 is the identity.
_AIMED_GRADIENT = 1e-13
_FLAT_GRADIENT = 1e-9
_LEAST_CURVATURE = 1e-13
# How far from the maximum θ may be, in standard errors.
_ACCEPTED_DISTANCE = 1e-3


def fit_mnl(
    states: ArrayLike,
    actions: ArrayLike,
    next_states: ArrayLike,
    features: ArrayLike,
    successors: ArrayLike | None = None,
    *,
    allowed: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    level: float = 0.95,
    regularization: float = 0.0,
    max_iterations: int = 1_000,
) -> ParameterFit:
    """The θ under which the logged transitions are likeliest, by L-BFGS; the shortest one, if several are.

    The ellipsoid's matrix is the Fisher information, and its squared radius the χ² quantile for that matrix's rank.
    Its level is asymptotic. Raises `ValueError` if the likelihood has no maximum, and `RuntimeError` if the iteration
    does not come within a thousandth of a standard error of it.

    Args:
        states, actions, next_states: the log, [T] each.
        features, successors, allowed: as for `fa.MNLMDP`.
        counts: [T], how often each row occurred; once by default.
        regularization: λ, which adds λ ‖θ‖² / 2 to the negative log-likelihood of the whole log.
    """
    level, regularization = real_number("level", level, 0, 1, "()"), real_number("regularization", regularization)
    max_iterations = whole_number("max_iterations", max_iterations, most=10**6)
    log = count_log((states, actions, next_states), counts, features, successors, allowed)
    # Pairs that the log never visits stay in the arrays, so that one compiled fit serves all logs of a model.
    used, tallies, phi = log.used[log.allowed], log.counts[log.allowed], log.features[log.allowed]
    visits, total = tallies.sum(axis=1), tallies.sum()
    commonest = np.take_along_axis(phi, tallies.argmax(axis=1)[:, None, None], axis=1)
    phi = (phi - commonest) * (used & (visits > 0)[:, None])[..., None]

    basis = effective_directions(phi.reshape(-1, phi.shape[-1]))
    theta, rank = np.zeros(len(basis)), basis.shape[1]
    if rank:
        at_zero = _information(phi @ basis, _softmax(np.zeros(used.shape), used), visits)
        basis = basis @ np.linalg.inv(np.linalg.cholesky((at_zero + regularization * basis.T @ basis) / total)).T
        problem = phi @ basis, used, tallies / total, regularization / total * basis.T @ basis
        with compat.float64():
            point = np.asarray(_minimize(*problem, max_iterations))
        _check_maximum(point, *problem, total, max_iterations)
        theta = basis @ point
    matrix = _information(phi, _softmax(phi @ theta, used), visits)
    radius = float(np.sqrt(2 * scipy.special.gammaincinv(rank / 2, level))) if rank else 0.0
    return ParameterFit(theta, matrix, radius, level, "asymptotic", MNLMDP, log)


@jax.jit
def _minimize(phi: Array, used: Array, shares: Array, ridge: Array, max_iterations: int) -> Array:
    def loss(point: Array) -> Array:
        log_probabilities = jax.nn.log_softmax(jnp.where(used, phi @ point, -jnp.inf))
        return point @ ridge @ point / 2 - (shares * jnp.where(used, log_probabilities, 0.0)).sum()

    solver, value_and_gradient = optax.lbfgs(), optax.value_and_grad_from_state(loss)

    def step(carried: tuple[Any, ...]) -> tuple[Any, ...]:
        point, state, iterations, _ = carried
        value, gradient = value_and_gradient(point, state=state)
        change, state = solver.update(gradient, state, point, value=value, grad=gradient, value_fn=loss)
        going = (jnp.linalg.norm(gradient) > _AIMED_GRADIENT) & jnp.isfinite(change).all() & change.any()
        return jnp.where(going, point + change, point), state, iterations + 1, going

    origin = jnp.zeros(phi.shape[-1])
    first = origin, solver.init(origin), 0, True
    return jax.lax.while_loop(lambda carried: carried[3] & (carried[2] < max_iterations), step, first)[0]


def _check_maximum(
    point: np.ndarray,
    phi: np.ndarray,
    used: np.ndarray,
    shares: np.ndarray,
    ridge: np.ndarray,
    total: float,
    max_iterations: int,
) -> None:
    """A small gradient is no proof: it also vanishes as θ runs off to infinity.

    Along a line the curvature falls no faster than exp(-the range of a pair's scores). So a maximum exists if the
    Newton step is too short to spread any pair's scores by 1, in whichever direction it is taken.
    """
    probabilities, visits = _softmax(phi @ point, used), shares.sum(axis=1)
    gradient = np.tensordot(visits[:, None] * probabilities - shares, phi, 2) + ridge @ point
    curvatures, axes = np.linalg.eigh(_information(phi, probabilities, visits) + ridge)
    exists = False
    if curvatures[0] > _LEAST_CURVATURE:
        whitening = axes / np.sqrt(curvatures)
        newton_step = np.linalg.norm(gradient @ whitening)
        exists = newton_step * 2 * np.linalg.norm(phi @ whitening, axis=-1).max() < 0.5
        if exists and newton_step * np.sqrt(total) <= _ACCEPTED_DISTANCE:
            return
    if not exists and np.linalg.norm(gradient) <= _FLAT_GRADIENT:
        raise ValueError(
            "The likelihood has no maximum: it keeps rising as θ grows, because the features can rule out successors "
            "that the log never shows. Log more transitions, or raise regularization, for example to 1."
        )
    raise RuntimeError(
        f"The fit did not converge within max_iterations = {max_iterations:,}; raise that, or regularization."
    )


def _softmax(scores: np.ndarray, used: np.ndarray) -> np.ndarray:
    return scipy.special.softmax(np.where(used, scores, -np.inf), axis=-1)


def _information(phi: np.ndarray, probabilities: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """The Hessian of the negative log-likelihood: the sum over visits of the covariance of the next feature."""
    centred = phi - np.einsum("pu,pud->pd", probabilities, phi)[:, None]
    weighted = (centred * np.sqrt(visits[:, None] * probabilities)[..., None]).reshape(-1, phi.shape[-1])
    return weighted.T @ weighted
