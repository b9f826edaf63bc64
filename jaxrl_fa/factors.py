"""Cholesky factors and triangular solves that stay fast under `vmap`."""

import functools

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxrl_fa.lanes import lane_by_lane, lanes_last

_LAPACK_FROM = 13
_WRITTEN_OUT_UP_TO = 4


def cholesky(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    return cholesky_solve(matrix, matrix[:, :0])[0]


def cholesky_solve(matrix: Float[Array, "d d"], right: Float[Array, "d n"]) -> tuple[Array, Array]:
    """L with L Lᵀ = `matrix`, and L⁻¹ `right`."""
    if len(matrix) >= _LAPACK_FROM:
        return lane_by_lane(_by_lapack)(matrix, right)
    upper, solved, _ = lanes_last(lambda _, *arrays: eliminate(*arrays))(None, matrix, right)
    return jnp.tril(upper.T), solved


def eliminate(matrix: Float[Array, "d d"], right: Float[Array, "d n"]) -> tuple[Array, ...]:
    """Lᵀ in the upper triangle, L⁻¹ `right`, and det `matrix`. The arrays may have further axes at the end."""
    size = len(matrix)
    row, column = (lax.broadcasted_iota(jnp.int32, matrix.shape, axis) for axis in (0, 1))

    def clear_column(k: Array | int, both: Array) -> Array:
        return both - jnp.where(row[:, 0] > k, both[:, k] / both[k, k], 0.0)[:, None] * both[k]

    both = jnp.concatenate([matrix, right], axis=1)
    if size > _WRITTEN_OUT_UP_TO:
        both = lax.fori_loop(0, size - 1, clear_column, both)
    else:
        both = functools.reduce(lambda both, k: clear_column(k, both), range(size - 1), both)
    pivots = jnp.where(row == column, both[:, :size], 0.0).sum(axis=1)
    scale = jnp.sqrt(1 / pivots)[:, None]
    return both[:, :size] * scale, both[:, size:] * scale, pivots.prod(axis=0)


def _by_lapack(matrix: Array, right: Array) -> tuple[Array, Array]:
    lower = lax.linalg.cholesky(matrix, symmetrize_input=False)
    return lower, lax.linalg.triangular_solve(lower, right, left_side=True, lower=True) if right.size else right
