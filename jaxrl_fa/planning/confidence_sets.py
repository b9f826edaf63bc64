"""Sets of plausible transitions, and the largest mean of V that each allows. See `optimistic.ConfidenceSet`."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxrl_fa import compat
from jaxrl_fa.lanes import UNROLLED_UP_TO, fold, in_tiles, lanes_last
from jaxrl_fa.planning.optimistic import ConfidenceSet, value_range

_PAIRWISE_UP_TO = 32
_WRITTEN_OUT_UP_TO = 4  # slots


class L1Ball(NamedTuple):
    """The distributions within `radius` of `probabilities`."""

    probabilities: Float[Array, "U A S"]
    radius: Float[Array, "A S"]

    def best_mean(self, ahead: Float[Array, "U #A #S"]) -> Float[Array, "A S"]:
        moved = jnp.minimum(self.radius / 2, 1.0)
        return without_worst(self.probabilities, moved, ahead) + moved * value_range(ahead)[1]


def without_worst(mass: Float[Array, "U A S"], removed: Float[Array, "A S"], ahead: Float[Array, "U #A #S"]) -> Array:
    """Σ mass V, once `removed` of the mass is taken from the lowest values upward.

    That is the least, over levels τ among the values, of Σ mass max(V, τ) - removed τ, which sorts no table of masses.
    """

    def dual(level: Array) -> Array:
        return fold(jnp.add, lambda p, value: p * jnp.maximum(value, level), mass, ahead) - removed * level

    if len(ahead) <= (UNROLLED_UP_TO if ahead.shape[1:3] == (1, 1) else _PAIRWISE_UP_TO):
        return fold(jnp.minimum, dual, ahead)
    levels, low, size = jnp.sort(ahead, axis=0), jnp.zeros(removed.shape, jnp.int32), len(ahead)

    def level(rank: Array) -> Array:
        return jnp.take_along_axis(levels, rank[None], 0, mode="clip")[0]

    def up_to(level: Array) -> Array:
        return fold(jnp.add, lambda p, value: jnp.where(value <= level, p, 0.0), mass, ahead)

    # The dual is convex, and least at the first level that has `removed` at or below it.
    while size > 1:
        half = size // 2
        low += half * (up_to(level(low + (half - 1))) < removed).astype(jnp.int32)
        size -= half
    return dual(level(low))


class RowEllipsoids(NamedTuple):
    """Rows that sum to 1 and may be negative: slots 1 to U - 1 hold `centre` + y @ `axes`, for ‖y‖ ≤ 1."""

    centre: Float[Array, "K A S"]
    axes: Float[Array, "d K A S"]

    def best_mean(self, ahead: Float[Array, "U A S"]) -> Float[Array, "A S"]:
        rise = ahead[1:] - ahead[0]
        return ahead[0] + _inner(self.centre, rise) + jnp.linalg.norm((self.axes * rise).sum(axis=1), axis=0)


class RowGrams(NamedTuple):
    """`RowEllipsoids` by the inner products of their axes, so that a sweep costs nothing in d."""

    centre: Float[Array, "K A S"]
    gram: Float[Array, "K K A S"]

    def best_mean(self, ahead: Float[Array, "U A S"]) -> Float[Array, "A S"]:
        rise = ahead[1:] - ahead[0]
        return ahead[0] + _inner(self.centre, rise) + _length(self.gram, rise)


class Tilts(NamedTuple):
    """The distributions q ∝ p eᵘ whose logits move by u within an ellipsoid.

    With u and V centred on their means under p, Jensen's inequality bounds a rise in the mean by Σ p eᵘ V. Its linear
    part Σ p u V is maximised exactly, and the rest slot by slot.
    """

    probabilities: Float[Array, "U A S"]
    gram: Float[Array, "K K A S"]  # of the ellipsoid's axes, for slots 1 to U - 1; the first slot's logit is fixed
    curvature: Float[Array, "U A S"]  # p (eᵇ - 1 - b), where the centred logit moves by at most b

    def best_mean(self, ahead: Float[Array, "U A S"]) -> Float[Array, "A S"]:
        mean = _inner(self.probabilities, ahead)
        linear = _length(self.gram, self.probabilities[1:] * (ahead[1:] - mean))
        return mean + linear + _inner(self.curvature, jnp.maximum(ahead - mean, 0.0))


def row_ellipsoids(features: Float[Array, "S A U d"], centre: Array, axes: Float[Array, "d d"]) -> ConfidenceSet:
    """The rows for θ = `centre` + `axes` @ y, in whichever of the two forms is smaller."""
    if features.shape[2] - 1 > len(centre):
        return RowEllipsoids(along(centre, features), along(axes, features))
    return RowGrams(along(centre, features), lanes_last(slot_gram)(features, axes))


def slot_gram(features: Float[Array, "S A U d"], axes: Float[Array, "d d"]) -> Float[Array, "K K A S"]:
    """Inner products, in `axes` @ `axes`ᵀ, of the features of slots 1 to U - 1."""
    states, actions, slots, dim = features.shape

    def gram(rows: Array) -> Array:
        if compat.on_accelerator() and 1 < slots <= _WRITTEN_OUT_UP_TO:
            # A GPU sums along a last axis, and reads each slot once if the sums are written out.
            each = jnp.unstack(jnp.tensordot(rows[:, 1:], jnp.moveaxis(axes, 1, -1), 1), axis=1)
            return jnp.stack([jnp.stack([(one * other).sum(axis=-1) for one in each], 1) for other in each], 1)
        reach = jnp.tensordot(rows[:, 1:], axes, 1)
        return (reach[:, :, None] * reach[:, None]).sum(axis=3)

    grams = in_tiles(gram, features.reshape(-1, slots, dim), (slots - 1) * max(slots, dim) * axes[0, 0].size)
    return jnp.moveaxis(grams.reshape(states, actions, *grams.shape[1:]), (0, 1), (3, 2))


def along(vectors: Float[Array, "d *n"], features: Float[Array, "S A U d"]) -> Float[Array, "*n K A S"]:
    """Inner products of the vectors with the features of slots 1 to U - 1."""
    return jnp.moveaxis(jnp.tensordot(features, vectors, 1)[:, :, 1:], (0, 1, 2), (-1, -2, -3))


def _length(gram: Float[Array, "K K A S"], vector: Float[Array, "K A S"]) -> Float[Array, "A S"]:
    if len(vector) > UNROLLED_UP_TO:
        squared = ((gram * vector).sum(axis=1) * vector).sum(axis=0)
    else:
        halves = (2 * _inner(gram[k, :k], vector[:k]) + gram[k, k] * vector[k] for k in range(len(vector)))
        squared = sum(map(jnp.multiply, halves, vector), jnp.zeros(()))
    return jnp.sqrt(jnp.maximum(squared, 0.0))


def _inner(first: Array, second: Array) -> Array:
    return fold(jnp.add, jnp.multiply, first, second)
