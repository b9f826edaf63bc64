"""An estimate θ̂ with its matrix Σ, updated in O(d²) a step.

Σ⁻¹ itself loses its small eigenvalues to rounding when a feature repeats for millions of steps. So the updates act in
coordinates in which Σ was the identity at the last `rewhiten`, where they are always well conditioned:

    θ̂ = anchor + root @ shift,    Σ⁻¹ = root @ inverse @ rootᵀ.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxrl_fa.factors import cholesky
from jaxrl_fa.lanes import UNROLLED_UP_TO

# One-hot features make a determinant exactly double, where rounding would decide; the margin makes that not count.
DOUBLED = 2 * (1 + 1e-9)
_JITTER = 1e-13
_BLAS_FROM = 33


class Ellipsoid(NamedTuple):
    anchor: Float[Array, " d"]
    root: Float[Array, "d d"]
    shift: Float[Array, " d"]
    inverse: Float[Array, "d d"]
    growth: Float[Array, ""]  # det Σ over its value at the last `rewhiten`

    @property
    def centre(self) -> Float[Array, " d"]:
        return self.anchor + self.root @ self.shift


class Whitened(NamedTuple):
    """Features φ in an ellipsoid's coordinates. They hold until its next `rewhiten`."""

    vectors: Float[Array, "*n d"]  # rootᵀ φ
    offsets: Float[Array, "*n"]  # ⟨φ, anchor⟩


class Reading(NamedTuple):
    """What an ellipsoid says of one feature."""

    prediction: Float[Array, ""]  # ⟨φ, θ̂⟩
    squared_norm: Float[Array, ""]  # ‖φ‖² in Σ⁻¹
    direction: Float[Array, " d"]  # Σ⁻¹ φ, whitened


def prior(dim: int, regularization: ArrayLike) -> Ellipsoid:
    """θ̂ = 0 and Σ = λ I."""
    return Ellipsoid(
        jnp.zeros(dim), jnp.eye(dim) / jnp.sqrt(regularization), jnp.zeros(dim), jnp.eye(dim), jnp.ones(())
    )


def rewhiten(fit: Ellipsoid) -> Ellipsoid:
    """The same θ̂ and Σ, with θ̂ = anchor and Σ⁻¹ = root @ rootᵀ."""
    identity = jnp.eye(len(fit.shift))
    root = fit.root @ cholesky(fit.inverse + _JITTER * identity)
    return Ellipsoid(fit.centre, root, jnp.zeros_like(fit.shift), identity, jnp.ones(()))


def whiten(fit: Ellipsoid, features: Float[Array, "*n d"]) -> Whitened:
    return Whitened(times(features, fit.root), features @ fit.anchor)


def read(fit: Ellipsoid, feature: Whitened) -> Reading:
    direction = times(feature.vectors, fit.inverse)
    prediction = feature.offsets + (feature.vectors * fit.shift).sum()
    return Reading(prediction, jnp.maximum((feature.vectors * direction).sum(), 0.0), direction)


def ridge_update(fit: Ellipsoid, reading: Reading, target: ArrayLike, weight: ArrayLike) -> Ellipsoid:
    """Sherman-Morrison: add one weighted observation to a ridge regression. Weight 0 changes nothing."""
    growth = 1 + weight * reading.squared_norm
    gain = weight / growth
    scaled = jnp.sqrt(gain) * reading.direction
    return fit._replace(
        shift=fit.shift + gain * (target - reading.prediction) * reading.direction,
        inverse=downdate(fit.inverse, scaled[None]),
        growth=fit.growth * growth,
    )


def downdate(inverse: Float[Array, "d d"], rows: Float[Array, "K d"]) -> Float[Array, "d d"]:
    """A whitened inverse less rowsᵀ rows."""
    if len(rows) > UNROLLED_UP_TO:
        return inverse - rows.T @ rows
    for row in rows:
        inverse -= row[:, None] * row
    # No entry exceeds 1 anyway. Without this, LLVM unrolls so short a loop into scalar code: 5x slower at d = 32.
    return jnp.minimum(inverse, 1.0)


def restrict(
    fit: Ellipsoid, normals: Float[Array, "m d"], levels: Float[Array, " m"]
) -> tuple[Ellipsoid, Float[Array, ""]]:
    """Cut a freshly whitened ellipsoid with the planes normals @ θ = levels.

    Returns the section, and the squared distance in Σ from θ̂ to its centre.
    """

    def cut(section: Ellipsoid, plane: tuple[Array, Array]) -> tuple[Ellipsoid, Array]:
        normal, level = plane
        whitened = normal @ section.root
        length = jnp.linalg.norm(whitened)
        along = section.root @ (whitened / length)
        distance = (level - normal @ section.anchor) / length
        root = section.root - along[:, None] * (whitened / length)
        return section._replace(anchor=section.anchor + distance * along, root=root), distance

    section, distances = lax.scan(cut, fit, (normals, levels))
    return section, (distances**2).sum()


def times(rows: Float[Array, "*n d"], matrix: Float[Array, "d d"]) -> Float[Array, "*n d"]:
    """`rows @ matrix`. For a small matrix, a fused loop beats a call into BLAS for each lane."""
    return rows @ matrix if len(matrix) >= _BLAS_FROM else (rows[..., None] * matrix).sum(axis=-2)
