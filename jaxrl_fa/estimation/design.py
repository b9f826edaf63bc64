"""A regression whose features belong to the pairs: Λ = λ I + Σ φ φᵀ and C = Σ φ e(s')ᵀ, kept from counts.

The test for a doubling costs a table look-up whatever d is: det Λ grows by at most the factor 1 + ‖φ‖² in any earlier
inverse. Λ is built only when that bound has doubled, so the doubling times are those of an update at every step.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

from jaxrl_fa.estimation.ellipsoid import DOUBLED
from jaxrl_fa.factors import cholesky, cholesky_solve

_MOST_PRODUCTS = 2**20
_MOST_COUNTS = 2**13


class Counts(NamedTuple):
    """Every transition's count: the cheaper record while S is small."""

    transitions: Int[Array, "S pairs"]

    @property
    def visits(self) -> Int[Array, " pairs"]:
        return self.transitions.sum(axis=0, dtype=jnp.int32)

    def arrivals(self, features: Float[Array, "pairs d"]) -> Float[Array, "S d"]:
        return self.transitions.astype(float) @ features

    def add(self, pair: Array, feature: Array, next_state: Array, active: Array) -> "Counts":
        return Counts(self.transitions.at[next_state, pair].add(active.astype(jnp.int32)))


class Sums(NamedTuple):
    """Cᵀ itself, whose row s' sums the features of the steps that led to s'."""

    visits: Int[Array, " pairs"]
    sums: Float[Array, "S d"]

    def arrivals(self, features: Float[Array, "pairs d"]) -> Float[Array, "S d"]:
        return self.sums

    def add(self, pair: Array, feature: Array, next_state: Array, active: Array) -> "Sums":
        return Sums(self.visits.at[pair].add(active.astype(jnp.int32)), self.sums.at[next_state].add(active * feature))


class Design(NamedTuple):
    data: Counts | Sums
    growth_bound: Float[Array, ""]  # at least det Λ over its value at the last `mark`
    growth: Float[Array, ""]  # exactly that, as of the last `check`
    log_det: Float[Array, ""]  # as of the last `mark`
    squared_norms: Float[Array, " pairs"]  # ‖φ‖² in Λ⁻¹, as of the last `mark`

    @property
    def may_have_doubled(self) -> Bool[Array, ""]:
        return self.growth_bound > DOUBLED

    @property
    def has_doubled(self) -> Bool[Array, ""]:
        return self.growth > DOUBLED


def empty(features: Float[Array, "pairs d"], states: int, regularization: ArrayLike) -> Design:
    pairs, dim = features.shape
    data: Counts | Sums = Sums(jnp.zeros(pairs, jnp.int32), jnp.zeros((states, dim)))
    if states * pairs <= _MOST_COUNTS:
        data = Counts(jnp.zeros((states, pairs), jnp.int32))
    one, squared_norms = jnp.ones(()), (features**2).sum(axis=1) / regularization
    return Design(data, one, one, dim * jnp.log(regularization), squared_norms)


def add(design: Design, pair: Array, feature: Array, next_state: Array, active: Array) -> Design:
    return design._replace(
        data=design.data.add(pair, feature, next_state, active),
        growth_bound=design.growth_bound * (1 + active * design.squared_norms[pair]),
    )


def check(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> Design:
    """Replace the bound on the growth by the growth."""
    growth = jnp.exp(_log_det(cholesky(_matrix(design, features, regularization))) - design.log_det)
    return design._replace(growth_bound=growth, growth=growth)


def mark(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> tuple[Design, Array]:
    """Measure the next doubling from here. Also returns the estimate of μᵀ, (Λ⁻¹ C)ᵀ."""
    lower, root = cholesky_solve(_matrix(design, features, regularization), jnp.eye(features.shape[1]))
    one, squared_norms = jnp.ones(()), ((root @ features.T) ** 2).sum(axis=0)
    weights = design.data.arrivals(features) @ (root.T @ root)
    return Design(design.data, one, one, _log_det(lower), squared_norms), weights


def _matrix(design: Design, features: Array, regularization: ArrayLike) -> Float[Array, "d d"]:
    (pairs, dim), visits = features.shape, design.data.visits.astype(float)
    if pairs * dim**2 > _MOST_PRODUCTS:
        return (features.T * visits) @ features + regularization * jnp.eye(dim)
    # The lanes share these products, which makes the batch's Λ one matrix product.
    rows, columns = np.tril_indices(dim)
    entry = np.zeros((dim, dim), np.int32)
    entry[rows, columns] = entry[columns, rows] = np.arange(len(rows))
    return (visits @ (features[:, rows] * features[:, columns]))[entry] + regularization * jnp.eye(dim)


def _log_det(lower: Array) -> Array:
    return 2 * jnp.log(jnp.diag(lower)).sum()
