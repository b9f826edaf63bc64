"""The greatest gain J for which some w nearly solves ⟨φ, w⟩ + J = r + P̂ max_a ⟨φ, w⟩, by search over a grid.

The features are anchored, so that w holds the values of d pairs. Adding a constant to w changes neither the policy nor
the Bellman error, so w is centred: w = ρ x, with max x = 1/2, min x = -1/2 and ρ ≥ 0. Along the ray of one direction x
the error is linear in (ρ, J), and the best point has a closed form. Only the directions are on a grid: for d = 3 they
form a hexagon, and for d = 2 there are just two.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxrl_fa.planning.optimistic import TIE, greedy

MOST_DIMENSIONS = 3
CHUNK = 192  # directions that are tried at once
_DEPENDENT = 1e-9  # a feature that is this close to the span of the others, relative to its size, is dropped
_TINY = 1e-12
_GOLDEN = (5**0.5 - 1) / 2


class Program(NamedTuple):
    """Maximise J over 0 ≤ ρ ≤ `reach` and J in `gains`, subject to ‖paid + ρ slope(x) - J steps‖ ≤ `radius`."""

    paid: Float[Array, " d"]
    steps: Float[Array, " d"]
    slope: Callable[[Float[Array, "d n"]], Float[Array, "d n"]]
    radius: Any
    reach: Any
    gains: tuple[float, float]


class Point(NamedTuple):
    ray: Array  # the index of its direction
    length: Array  # ρ
    gain: Array  # J
    uncapped_gain: Array
    error: Array  # the norm in the constraint


def anchoring(features: Float[Array, "pairs d"]) -> Float[Array, "d d"]:
    """A change of basis after which d of the pairs have the features e₁, ..., e_d and no entry exceeds 2^(d-1).

    It is Gauss-Jordan elimination on the columns, each with its largest entry as the pivot.
    """
    basis, sizes = jnp.eye(features.shape[1]), jnp.abs(features).max(axis=0)
    for k in range(len(basis)):
        entries = jnp.abs(features @ basis[:, k])
        anchor = features[jnp.argmax(entries >= (1 - TIE) * entries.max())] @ basis
        column = jnp.where(entries.max() > _DEPENDENT * sizes[k], basis[:, k] / anchor[k], 0.0)
        basis = (basis - jnp.outer(column, anchor)).at[:, k].set(column)
    return basis


def direction(index: Array, dim: int, points: Any) -> Float[Array, "d ..."]:
    """Directions take turns over the sides: which entry is 1/2 and which -1/2. A third entry takes `points` values."""
    sides = _sides(dim)
    ends = jnp.asarray(sides.T)[:, index % len(sides)]
    return ends if dim < 3 else jnp.where(ends == 0, index // len(sides) / (points - 1) - 0.5, ends)


def search(program: Program, points: Any, uniform: Array) -> Point:
    """The feasible point of greatest gain on the grid's rays or, if there is none, the point of least error.

    Ties go to the gain before its cap, and then to an order of the directions that `uniform` shuffles.
    """
    dim = len(program.paid)
    sides = len(_sides(dim))
    count, chunk = (sides, sides) if dim < 3 else (sides * points.astype(jnp.int32), CHUNK)

    def better(turn: Array, best: Point) -> Point:
        index = jnp.minimum(turn * chunk + jnp.arange(chunk, dtype=jnp.int32), count - 1)
        found = Point(index, *_best_on_rays(program, program.slope(direction(index, dim, points))))
        found = jax.tree.map(jnp.append, found, best)
        shuffled = (found.ray * _GOLDEN + uniform) % 1
        chosen = greedy(-jnp.maximum(found.error, program.radius), found.gain, found.uncapped_gain, shuffled)
        return jax.tree.map(lambda values: values[chosen], found)

    none = Point(jnp.int32(0), *jnp.array([0.0, 0.0, 0.0, jnp.inf]))
    return lax.fori_loop(jnp.int32(0), jnp.int32(-(-count // chunk)), better, none)


def _sides(dim: int) -> np.ndarray:
    halves = np.eye(dim) / 2
    return np.array([high - low for high, low in itertools.permutations(halves, 2)] or [np.zeros(1)])


def _best_on_rays(program: Program, slopes: Float[Array, "d n"]) -> tuple[Array, ...]:
    paid, steps, radius = program.paid[:, None], program.steps[:, None], program.radius
    size = jnp.sqrt(jnp.maximum(_dot(steps, steps), _TINY))
    unit = steps / size
    # J cancels the error along `unit`. What the error across it leaves of the radius raises J further.
    start, rise = _dot(unit, paid), _dot(unit, slopes)
    offset, drift = paid - start * unit, slopes - rise * unit

    def room(length: Array) -> Array:
        across = offset + length * drift
        return jnp.sqrt(jnp.maximum(radius**2 - _dot(across, across), 0.0))

    # rise ρ + room(ρ) is concave, and its derivative vanishes at `peak`.
    curvature = _dot(drift, drift) + _TINY
    nearest = -_dot(offset, drift) / curvature
    peak = jnp.clip(nearest + rise * room(nearest) / jnp.sqrt(curvature * (curvature + rise**2)), 0.0, program.reach)
    uncapped = (start + rise * peak + room(peak)) / size
    gain = jnp.clip(uncapped, *program.gains)
    # The length of least error for this gain. It is `peak` again unless the gain was capped.
    rest = paid - gain * steps
    length = jnp.clip(-_dot(rest, slopes) / (_dot(slopes, slopes) + _TINY), 0.0, program.reach)
    error = rest + length * slopes
    return length, gain, uncapped, jnp.sqrt(_dot(error, error))


def _dot(left: Float[Array, "d #n"], right: Float[Array, "d #n"]) -> Float[Array, " #n"]:
    return sum((left[k] * right[k] for k in range(1, len(left))), left[0] * right[0])
