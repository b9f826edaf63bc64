"""The online Newton step for an MNL model (Zhang and Sugiyama, NeurIPS 2023), in O(U d²) by Woodbury's identity.

A pair's first successor has feature 0, so only the other K = U - 1 appear. With Φ their features and p their
probabilities, the gradient is Φᵀ (p - outcome) and the Hessian Φᵀ W Φ, where W = diag(p) - p pᵀ.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Float

from jaxrl_fa.estimation.ellipsoid import Ellipsoid, downdate, inner, solve, times
from jaxrl_fa.factors import cholesky_solve, eliminate
from jaxrl_fa.lanes import lane_by_lane, lanes_last, when

_PROJECTION_STEPS = 40


def softmax(logits: Float[Array, "K *n"]) -> tuple[Float[Array, "*n"], Float[Array, "K *n"]]:
    """The probability of the first successor, whose logit is 0, and those of the others."""
    top = jnp.maximum(logits.max(axis=0), 0.0)
    first, others = jnp.exp(-top), jnp.exp(logits - top)
    total = first + others.sum(axis=0)
    return first / total, others / total


class Ball(NamedTuple):
    """‖θ‖ ≤ `radius`. Until the next `rewhiten`, weights within `slack` of `inside` are surely in it."""

    radius: Any
    inside: Float[Array, " d"]
    slack: Float[Array, ""]


def ball(fit: Ellipsoid, regularization: ArrayLike, radius: ArrayLike) -> Ball:
    stretch = jnp.minimum(jnp.linalg.norm(fit.root), 1 / jnp.sqrt(regularization))
    return Ball(radius, fit.weights, (radius - jnp.linalg.norm(fit.centre)) / stretch)


def newton_update(
    fit: Ellipsoid,
    rows: Float[Array, "K d"],
    listed: Bool[Array, " K"],
    outcome: Bool[Array, " K"],
    step_size: ArrayLike,
    bound: Ball,
    active: Array,
) -> Ellipsoid:
    """M = Σ + η Hess(θ);  θ ← the projection in M of θ - η M⁻¹ g onto the ball;  Σ += Hess(new θ).

    `rows` are the whitened features, and `listed` is false in padded slots. Nothing changes unless `active`.
    """
    directions = solve(fit, rows)
    gram = inner(rows[:, None], directions[None])

    def logits_at(weights: Array) -> Array:
        return jnp.where(listed, inner(rows, weights), -jnp.inf)

    move, logits, factor = lanes_last(_descend)(None, gram, logits_at(fit.weights), outcome, step_size * active)

    def project(point: tuple[Array, Array]) -> tuple[Array, Array]:
        weights = _project(downdate(fit, times(factor, directions))._replace(weights=point[0]), bound.radius)
        return weights, logits_at(weights)

    def project_if_outside(point: tuple[Array, Array]) -> tuple[Array, Array]:
        return when(active & (jnp.linalg.norm(fit.root @ point[0]) > bound.radius), project, point)

    weights = fit.weights - times(move, directions)
    doubtful = active & (jnp.linalg.norm(weights - bound.inside) > bound.slack)
    weights, logits = when(doubtful, project_if_outside, (weights, logits))
    _, curvature, growth = lanes_last(_woodbury)(None, gram, logits, 1.0 * active)
    return downdate(fit, times(curvature, directions))._replace(weights=weights, growth=fit.growth * growth)


def gram_update(
    fit: Ellipsoid,
    rows: Float[Array, "K d"],
    listed: Bool[Array, " K"],
    outcome: Bool[Array, " K"],
    kappa: ArrayLike,
    radius: ArrayLike,
    active: Array,
) -> Ellipsoid:
    """`newton_update` with a lower bound for the Hessian: A += (κ/2) Φᵀ Φ;  θ ← the projection in A of θ - A⁻¹ g."""
    _, probabilities = softmax(jnp.where(listed, (rows * fit.weights).sum(axis=-1), -jnp.inf))
    gradient = times(active * (probabilities - outcome), rows)
    added = jnp.sqrt(active * kappa / 2) * rows
    directions = solve(fit, added)
    core = jnp.eye(len(rows)) + (added[:, None] * directions[None]).sum(axis=-1)
    fit = downdate(fit, cholesky_solve(core, directions)[1])
    fit = fit._replace(weights=fit.weights - solve(fit, gradient))
    outside = active & (jnp.linalg.norm(fit.centre) > radius)
    return fit._replace(weights=when(outside, lambda _: _project(fit, radius), fit.weights))


def _descend(_: None, gram: Array, logits: Array, outcome: Array, step_size: Array) -> tuple[Array, ...]:
    """η M⁻¹ g as a combination of the rows of Φ Σ⁻¹; the logits after that step; and M's factor."""
    probabilities, factor, _growth = _woodbury(None, gram, logits, step_size)
    error = step_size * (probabilities - outcome)
    move = error - (factor * (factor * (gram * error).sum(axis=1)).sum(axis=1, keepdims=True)).sum(axis=0)
    return move, logits - (gram * move).sum(axis=1), factor


def _woodbury(_: None, gram: Float[Array, "K K"], logits: Float[Array, " K"], weight: Array) -> tuple[Array, ...]:
    """For Σ' = Σ + weight Φᵀ W Φ and Y = Φ Σ⁻¹: p; the factor B with Σ'⁻¹ = Σ⁻¹ - (B Y)ᵀ (B Y); and det Σ' / det Σ."""
    first, others = softmax(logits)
    row, column = (lax.broadcasted_iota(jnp.int32, gram.shape, axis) for axis in (0, 1))
    # Row i of `root` is √p_i (e_i - pull); then rootᵀ root = W, whichever probabilities are 0.
    pull, scale = others / (1 + jnp.sqrt(first)), jnp.sqrt(weight * others)
    root = scale[:, None] * ((row == column) - pull)
    lean = (gram * pull).sum(axis=1)
    core = (row == column) + scale[:, None] * scale * (gram - lean - lean[:, None] + (lean * pull).sum(axis=0))
    return others, *eliminate(core, root)[1:]


def _project(fit: Ellipsoid, radius: ArrayLike) -> Float[Array, " d"]:
    """The weights of the point of the ball that is nearest to the centre z in the norm of M: (I + ν M⁻¹)⁻¹ z."""
    half = fit.root @ fit.inverse
    spectrum, basis = lane_by_lane(lambda square: tuple(jnp.linalg.eigh(square)))(half @ fit.root.T)
    spectrum = jnp.maximum(spectrum, 0.0)
    target = fit.centre @ basis

    def improve(_: int, nu: Array) -> Array:
        # Newton's method on 1 / ‖θ(ν)‖, which is concave, climbs to the root from ν = 0 without passing it.
        point = target / (1 + nu * spectrum)
        length = jnp.linalg.norm(point)
        slope = (point**2 * spectrum / (1 + nu * spectrum)).sum()
        return nu + jnp.maximum(length / radius - 1, 0.0) * length**2 / slope

    nu = lax.fori_loop(0, _PROJECTION_STEPS, improve, jnp.zeros(()))
    return fit.weights - nu * (basis @ (target / (1 + nu * spectrum))) @ half
