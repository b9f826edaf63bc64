"""An estimate θ̂ with its matrix Σ, updated in O(d²) a step.

Σ⁻¹ itself loses its small eigenvalues to rounding when a feature repeats for millions of steps. So the updates act in
coordinates in which Σ was the identity at the last `rewhiten`, where they are always well conditioned:

    θ̂ = root @ weights,    Σ⁻¹ = root @ inverse @ rootᵀ,    and a feature φ becomes rootᵀ φ.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxrl_fa import compat
from jaxrl_fa.factors import cholesky_solve
from jaxrl_fa.lanes import UNROLLED_UP_TO, fold

# One-hot features make a determinant exactly double, where rounding would decide; the margin makes that not count.
DOUBLED = 2 * (1 + 1e-9)
_JITTER = 1e-13
_BLAS_FROM, _WHITEN_BY_BLAS_FROM = 33, 16
_VECTORISED_FROM, _VECTOR = 32, 8
HELD_FROM = 64


class Held(NamedTuple):
    """Updates that are kept back: the inverse has yet to lose rowsᵀ rows."""

    rows: Float[Array, "k d"]
    filled: Int[Array, ""]


class Ellipsoid(NamedTuple):
    root: Float[Array, "d d"]
    weights: Float[Array, " d"]
    lines: Float[Array, "n m"]  # `inverse`, with a few of its rows on each line
    growth: Float[Array, ""]  # det Σ over its value at the last `rewhiten`
    held: Held | None = None  # between `hold` and `release`

    @property
    def inverse(self) -> Float[Array, "d d"]:
        return release(self).lines.reshape(self.root.shape)

    @property
    def centre(self) -> Float[Array, " d"]:
        return self.root @ self.weights


class Reading(NamedTuple):
    """What an ellipsoid says of one feature."""

    prediction: Float[Array, ""]  # ⟨φ, θ̂⟩
    squared_norm: Float[Array, ""]  # ‖φ‖² in Σ⁻¹
    direction: Float[Array, " d"]  # Σ⁻¹ φ, whitened


def prior(dim: int, regularization: ArrayLike, rank: int = 1) -> Ellipsoid:
    """θ̂ = 0 and Σ = λ I, laid out for updates of this rank."""
    # XLA leaves a rank-one update in scalar code unless its lines are long: three times slower at d = 16.
    counts = [count for count in (1, 2, 3, 4) if rank == 1 and dim % count == 0 and count * dim >= _VECTORISED_FROM]
    lines = jnp.eye(dim).reshape(-1, dim if dim == _VECTOR else min(counts, default=1) * dim)
    return Ellipsoid(jnp.eye(dim) / jnp.sqrt(regularization), jnp.zeros(dim), lines, jnp.ones(()))


def rewhiten(fit: Ellipsoid) -> Ellipsoid:
    """The same θ̂ and Σ, with Σ⁻¹ = root @ rootᵀ. Features must be whitened again after it."""
    identity = jnp.eye(len(fit.root))
    lower, weights = cholesky_solve(fit.inverse + _JITTER * identity, fit.weights[:, None])
    return Ellipsoid(times(fit.root, lower), weights[:, 0], identity.reshape(fit.lines.shape), jnp.ones(()))


def whiten(fit: Ellipsoid, features: Float[Array, "*n d"]) -> Float[Array, "*n d"]:
    return features @ fit.root if len(fit.root) >= _WHITEN_BY_BLAS_FROM else times(features, fit.root)


def hold(fit: Ellipsoid, rows: int) -> Ellipsoid:
    """Keep back the next `rows` rows of updates, for `release` to apply as one matrix product. A step then reads a
    large inverse once, and does not write it. One row too many makes the inverse NaN."""
    dim = len(fit.root)
    return fit._replace(held=Held(jnp.zeros((rows, dim)), jnp.int32(0))) if dim >= HELD_FROM else fit


def release(fit: Ellipsoid) -> Ellipsoid:
    if fit.held is None:
        return fit
    rows, filled = fit.held
    lost = gram(rows, jnp.where(filled > len(rows), jnp.nan, 1.0))
    return fit._replace(lines=fit.lines - lost.reshape(fit.lines.shape), held=None)


def solve(fit: Ellipsoid, whitened: Float[Array, "*n d"]) -> Float[Array, "*n d"]:
    """Σ⁻¹ φ, whitened."""
    solved = times(whitened, fit.lines.reshape(fit.root.shape))
    return solved if fit.held is None else solved - whitened @ fit.held.rows.T @ fit.held.rows


def read(fit: Ellipsoid, whitened: Float[Array, " d"]) -> Reading:
    direction = solve(fit, whitened)
    return Reading(inner(whitened, fit.weights), jnp.maximum(inner(whitened, direction), 0.0), direction)


def ridge_update(fit: Ellipsoid, reading: Reading, target: ArrayLike, weight: ArrayLike) -> Ellipsoid:
    """Sherman-Morrison: add one weighted observation to a ridge regression. Weight 0 changes nothing."""
    growth = 1 + weight * reading.squared_norm
    gain = weight / growth
    weights = _vectorised(fit.weights + gain * (target - reading.prediction) * reading.direction)
    return downdate(fit, reading.direction[None], gain)._replace(weights=weights, growth=fit.growth * growth)


def downdate(fit: Ellipsoid, rows: Float[Array, "K d"], gain: ArrayLike = 1.0) -> Ellipsoid:
    """Take `gain` rowsᵀ rows from the whitened inverse."""
    lines, dim = fit.lines, len(fit.root)
    if fit.held is not None:
        held = lax.dynamic_update_slice_in_dim(fit.held.rows, jnp.sqrt(gain) * rows, fit.held.filled, 0)
        return fit._replace(held=Held(held, fit.held.filled + len(rows)))
    if len(rows) > UNROLLED_UP_TO:
        return fit._replace(lines=lines - gram(rows, gain).reshape(lines.shape))
    if compat.on_accelerator():
        return fit._replace(
            lines=lines - fold(jnp.add, lambda row: jnp.outer(gain * row, row), rows).reshape(lines.shape)
        )
    column, per_line = jnp.arange(lines.shape[1], dtype=jnp.int32), dim // len(lines)
    for row in rows:
        factors = row.reshape(-1, per_line, 1)
        left = factors[:, 0]
        for place in range(1, per_line):
            left = jnp.where(column >= place * dim, factors[:, place], left)
        lines -= gain * left * jnp.concatenate([row] * per_line)
    return fit._replace(lines=_vectorised(lines))


def restrict(fit: Ellipsoid, normals: Float[Array, "m d"], levels: Float[Array, " m"]) -> tuple[Array, Array, Array]:
    """Cut a freshly whitened ellipsoid with the planes normals @ θ = levels.

    Returns the section's centre, the root of its Σ⁻¹, and the squared distance in Σ from θ̂ to that centre.
    """

    def cut(section: tuple[Array, Array], plane: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (centre, root), (normal, level) = section, plane
        whitened = times(normal, root)
        length = jnp.linalg.norm(whitened)
        along, distance = root @ (whitened / length), (level - normal @ centre) / length
        return (centre + distance * along, root - along[:, None] * (whitened / length)), distance

    section, distances = lax.scan(cut, (fit.centre, fit.root), (normals, levels))
    return *section, (distances**2).sum()


def times(rows: Float[Array, "*n d"], matrix: Float[Array, "d m"]) -> Float[Array, "*n m"]:
    """`rows @ matrix`. For a small matrix, a fused loop beats a call into BLAS for each lane."""
    return rows @ matrix if len(matrix) >= _BLAS_FROM else (rows[..., None] * matrix).sum(axis=-2)


def gram(rows: Float[Array, "n d"], weights: ArrayLike) -> Float[Array, "d d"]:
    """Σ weight row rowᵀ."""
    # XLA would fold the transpose into the product, and then leave that to a library that takes twice as long.
    scaled = rows.T * weights
    return (scaled if compat.on_accelerator() else lax.optimization_barrier(scaled)) @ rows


def inner(first: Float[Array, "*n d"], second: Float[Array, "*n d"]) -> Float[Array, "*n"]:
    """Inner products. XLA adds along a last axis one term at a time, so long ones are first folded onto a vector."""
    terms = first * second
    for width in () if compat.on_accelerator() else (_VECTOR, _VECTOR // 2):
        if terms.shape[-1] > width and terms.shape[-1] % width == 0:
            # The barrier keeps XLA from merging the two sums again.
            return lax.optimization_barrier(terms.reshape(*terms.shape[:-1], -1, width).sum(axis=-2)).sum(axis=-1)
    return terms.sum(axis=-1)


def _vectorised(array: Array) -> Array:
    """The array itself. Without this clamp LLVM unrolls so short a loop into scalar code: 5x slower at d = 32."""
    return jnp.clip(array, -1e300, 1e300) if array.shape[-1] >= 16 else array
