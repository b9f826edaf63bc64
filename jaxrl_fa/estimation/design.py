"""The matrix Λ = λ I + Σ φ φᵀ of a regression whose features belong to the pairs, kept as integer counts.

A step costs a table look-up whatever d is: det Λ grows by at most the factor 1 + ‖φ‖² in any earlier inverse.
Λ is rebuilt only when that bound has doubled, so the doubling times are those of an update at every step.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

from jaxrl_fa.estimation.ellipsoid import DOUBLED, cholesky, solve_lower

_MOST_PRODUCTS = 2**20


class Design(NamedTuple):
    visits: Int[Array, " pairs"]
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


def empty(features: Float[Array, "pairs d"], regularization: ArrayLike) -> Design:
    pairs, dim = features.shape
    one, squared_norms = jnp.ones(()), (features**2).sum(axis=1) / regularization
    return Design(jnp.zeros(pairs, jnp.int32), one, one, dim * jnp.log(regularization), squared_norms)


def count(design: Design, pair: Array, active: Array) -> Design:
    return design._replace(
        visits=design.visits.at[pair].add(active.astype(jnp.int32)),
        growth_bound=design.growth_bound * (1 + active * design.squared_norms[pair]),
    )


def check(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> Design:
    """Replace the bound on the growth by the growth."""
    growth = jnp.exp(_factor(design, features, regularization)[1] - design.log_det)
    return design._replace(growth_bound=growth, growth=growth)


def mark(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> tuple[Design, Array]:
    """Measure the next doubling from here. Also returns Λ⁻¹."""
    lower, log_det = _factor(design, features, regularization)
    root = solve_lower(lower, jnp.eye(len(lower)))
    one = jnp.ones(())
    return Design(design.visits, one, one, log_det, ((root @ features.T) ** 2).sum(axis=0)), root.T @ root


def _factor(design: Design, features: Array, regularization: ArrayLike) -> tuple[Float[Array, "d d"], Array]:
    """The Cholesky factor of Λ, and log det Λ."""
    pairs, dim = features.shape
    if pairs * dim**2 > _MOST_PRODUCTS:
        gram = (features.T * design.visits) @ features
    else:
        # The lanes share these products, which makes the batch's Λ one matrix product.
        rows, columns = np.tril_indices(dim)
        entry = np.zeros((dim, dim), np.int32)
        entry[rows, columns] = entry[columns, rows] = np.arange(len(rows))
        gram = (design.visits.astype(float) @ (features[:, rows] * features[:, columns]))[entry]
    lower = cholesky(gram + regularization * jnp.eye(dim))
    return lower, 2 * jnp.log(jnp.diag(lower)).sum()
