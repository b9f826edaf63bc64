"""The online Newton step for an MNL model (Zhang and Sugiyama, NeurIPS 2023), in O(U d²) by Woodbury's identity.

A pair's first successor has feature 0, so only the other K = U - 1 appear. With Φ their features and p their
probabilities, the gradient is Φᵀ (p - outcome) and the Hessian Φᵀ W Φ, where W = diag(p) - p pᵀ.
A padded slot has feature 0 and offset -inf.
"""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Float

from jaxrl_fa.estimation.ellipsoid import Ellipsoid, Whitened, cholesky, solve_lower, times
from jaxrl_fa.lanes import lane_by_lane, when

_UNROLLED_UP_TO = 8
_PROJECTION_STEPS = 40


def softmax(logits: Float[Array, "K *n"]) -> tuple[Float[Array, "*n"], Float[Array, "K *n"]]:
    """The probability of the first successor, whose logit is 0, and those of the others."""
    top = jnp.maximum(logits.max(axis=0), 0.0)
    first, others = jnp.exp(-top), jnp.exp(logits - top)
    total = first + others.sum(axis=0)
    return first / total, others / total


def newton_update(
    fit: Ellipsoid,
    features: Whitened,
    outcome: Bool[Array, " K"],
    step_size: ArrayLike,
    theta_norm: ArrayLike,
    safe_shift: ArrayLike,
    active: Array,
) -> Ellipsoid:
    """M = Σ + η Hess(θ);  θ ← the projection in M of θ - η M⁻¹ g onto ‖θ‖ ≤ `theta_norm`;  Σ += Hess(new θ).

    `safe_shift` comes from `safe_shift_of`. Nothing changes unless `active`.
    """
    rows = features.vectors
    directions = times(rows, fit.inverse)
    gram = (rows[:, None] * directions[None]).sum(axis=-1)
    first, others = softmax(features.offsets + (rows * fit.shift).sum(axis=-1))
    weight = step_size * active
    factor, _ = _woodbury(gram, first, others, weight)
    error = weight * (others - outcome)
    move = error - (factor * (factor * (gram * error).sum(axis=1)).sum(axis=1, keepdims=True)).sum(axis=0)
    shift = fit.shift - (move[:, None] * directions).sum(axis=0)

    def project_if_outside(shift: Array) -> Array:
        def project(shift: Array) -> Array:
            inverse = _downdate(fit.inverse, factor, directions)
            return _project(fit._replace(shift=shift, inverse=inverse), theta_norm)

        return when(active & (jnp.linalg.norm(fit._replace(shift=shift).centre) > theta_norm), project, shift)

    shift = when(active & (jnp.linalg.norm(shift) > safe_shift), project_if_outside, shift)
    factor, growth = _woodbury(gram, *softmax(features.offsets + (rows * shift).sum(axis=-1)), 1.0 * active)
    return fit._replace(shift=shift, inverse=_downdate(fit.inverse, factor, directions), growth=fit.growth * growth)


def safe_shift_of(fit: Ellipsoid, regularization: ArrayLike, theta_norm: ArrayLike) -> Float[Array, ""]:
    """A length of `shift` below which θ̂ is surely inside the ball, until the next `rewhiten`."""
    stretch = jnp.minimum(jnp.linalg.norm(fit.root), 1 / jnp.sqrt(regularization))
    return (theta_norm - jnp.linalg.norm(fit.anchor)) / stretch


def _woodbury(gram: Array, first: Array, others: Array, weight: ArrayLike) -> tuple[Float[Array, "K K"], Array]:
    """For Σ' = Σ + weight Φᵀ W Φ and Y = Φ Σ⁻¹: B with Σ'⁻¹ = Σ⁻¹ - (B Y)ᵀ (B Y), and det Σ' / det Σ."""
    size = len(others)
    # Row i of `root` is √p_i (e_i - pull); then rootᵀ root = W, whichever probabilities are 0.
    pull = others / (1 + jnp.sqrt(first))
    scale = jnp.sqrt(weight * others)
    root = scale[:, None] * (jnp.eye(size) - pull)
    lean = (gram * pull).sum(axis=1)
    core = jnp.eye(size) + scale[:, None] * scale * (gram - lean - lean[:, None] + (lean * pull).sum())
    if size > _UNROLLED_UP_TO:
        lower = cholesky(core)
        return solve_lower(lower, root), jnp.diag(lower).prod() ** 2
    solved, growth = [], jnp.ones(())
    for _ in range(size):
        pivot, below = core[0, 0], core[1:, :1] / core[0, 0]
        solved.append(root[0] * lax.rsqrt(pivot))
        growth *= pivot
        core, root = core[1:, 1:] - below * core[0, 1:], root[1:] - below * root[0]
    return jnp.stack(solved), growth


def _downdate(inverse: Array, factor: Array, directions: Array) -> Array:
    if len(factor) > _UNROLLED_UP_TO:
        rows = factor @ directions
        return inverse - rows.T @ rows
    for row in (factor[:, :, None] * directions).sum(axis=1):
        inverse -= row[:, None] * row
    return inverse


def _project(fit: Ellipsoid, radius: ArrayLike) -> Float[Array, " d"]:
    """The shift of the point of the ball that is nearest to the centre z in the norm of M: (I + ν M⁻¹)⁻¹ z."""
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
    return fit.shift - nu * (basis @ (target / (1 + nu * spectrum))) @ half
