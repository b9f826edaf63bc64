"""The online Newton step for an MNL model (Zhang and Sugiyama, NeurIPS 2023), in O(U d²) by Woodbury's identity.

A pair's first successor has feature 0, so only the other K = U - 1 appear. With Φ their features and p their
probabilities, the gradient is Φᵀ (p - outcome) and the Hessian Φᵀ W Φ, where W = diag(p) - p pᵀ.
A padded slot has feature 0 and offset -inf.
"""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Float

from jaxrl_fa.estimation.ellipsoid import Ellipsoid, Whitened, downdate, times
from jaxrl_fa.factors import eliminate
from jaxrl_fa.lanes import lane_by_lane, lanes_last, when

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

    def logits_at(shift: Array) -> Array:
        return features.offsets + (rows * shift).sum(axis=-1)

    def inverse_after(factor: Array) -> Array:
        return downdate(fit.inverse, times(factor, directions))

    move, logits, factor = lanes_last(_descend)(None, gram, logits_at(fit.shift), outcome, step_size * active)

    def project(point: tuple[Array, Array]) -> tuple[Array, Array]:
        shift = _project(fit._replace(shift=point[0], inverse=inverse_after(factor)), theta_norm)
        return shift, logits_at(shift)

    def project_if_outside(point: tuple[Array, Array]) -> tuple[Array, Array]:
        return when(active & (jnp.linalg.norm(fit._replace(shift=point[0]).centre) > theta_norm), project, point)

    shift = fit.shift - times(move, directions)
    shift, logits = when(active & (jnp.linalg.norm(shift) > safe_shift), project_if_outside, (shift, logits))
    _, curvature, growth = lanes_last(_woodbury)(None, gram, logits, 1.0 * active)
    return fit._replace(shift=shift, inverse=inverse_after(curvature), growth=fit.growth * growth)


def safe_shift_of(fit: Ellipsoid, regularization: ArrayLike, theta_norm: ArrayLike) -> Float[Array, ""]:
    """A length of `shift` below which θ̂ is surely inside the ball, until the next `rewhiten`."""
    stretch = jnp.minimum(jnp.linalg.norm(fit.root), 1 / jnp.sqrt(regularization))
    return (theta_norm - jnp.linalg.norm(fit.anchor)) / stretch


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
