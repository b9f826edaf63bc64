"""The matrix Λ = λ I + Σ φ φᵀ of a regression whose features belong to the pairs, kept as integer counts.

A step costs a table look-up whatever d is: det Λ grows by at most the factor 1 + ‖φ‖² in the last exact inverse.
Λ is rebuilt only when that bound has doubled, so the doubling times are those of an update at every step.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

from jaxrl_fa.estimation.ellipsoid import DOUBLED, cholesky, solve_lower


class Design(NamedTuple):
    visits: Int[Array, " pairs"]
    growth_bound: Float[Array, ""]  # at least det Λ over its value at the last `mark`
    # These are as of the last `rebuild`.
    root: Float[Array, "d d"]  # Λ⁻¹ = root @ rootᵀ
    squared_norms: Float[Array, " pairs"]  # ‖φ‖² in Λ⁻¹
    log_det: Float[Array, ""]
    marked_log_det: Float[Array, ""]

    @property
    def may_have_doubled(self) -> Bool[Array, ""]:
        return self.growth_bound > DOUBLED

    @property
    def has_doubled(self) -> Bool[Array, ""]:
        return jnp.exp(self.log_det - self.marked_log_det) > DOUBLED


def empty(features: Float[Array, "pairs d"], regularization: ArrayLike) -> Design:
    pairs, dim = features.shape
    log_det = dim * jnp.log(regularization)
    root, squared_norms = jnp.eye(dim) / jnp.sqrt(regularization), (features**2).sum(axis=1) / regularization
    return Design(jnp.zeros(pairs, jnp.int32), jnp.ones(()), root, squared_norms, log_det, log_det)


def count(design: Design, pair: Array, active: Array) -> Design:
    return design._replace(
        visits=design.visits.at[pair].add(active.astype(jnp.int32)),
        growth_bound=design.growth_bound * (1 + active * design.squared_norms[pair]),
    )


def rebuild(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> Design:
    identity = jnp.eye(features.shape[1])
    lower = cholesky(regularization * identity + (features.T * design.visits) @ features)
    root = solve_lower(lower, identity).T
    log_det = 2 * jnp.log(jnp.diag(lower)).sum()
    squared_norms = ((features @ root) ** 2).sum(axis=1)
    growth = jnp.exp(log_det - design.marked_log_det)
    return design._replace(growth_bound=growth, root=root, squared_norms=squared_norms, log_det=log_det)


def mark(design: Design) -> Design:
    """Measure the next doubling from here. Call it right after `rebuild`."""
    return design._replace(growth_bound=jnp.ones(()), marked_log_det=design.log_det)
