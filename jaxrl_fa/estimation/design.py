"""A regression whose features belong to the pairs: Λ = λ I + Σ φ φᵀ and C = Σ φ e(s')ᵀ, kept from counts.

The test for a doubling costs a table look-up whatever d is: det Λ grows by at most the factor 1 + ‖φ‖² in any earlier
inverse. Λ is built only when that bound has doubled, so the doubling times are those of an update at every step.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.ops import segment_sum
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

from jaxrl_fa.estimation.ellipsoid import DOUBLED, gram, inner
from jaxrl_fa.factors import cholesky, cholesky_solve
from jaxrl_fa.lanes import in_tiles

_MOST_PRODUCTS = 2**20  # pairs times d²
_WIDE_FROM = 32  # features, from which keeping Λ pays with a quarter as many products
_MOST_COUNTS = 2**13
_ADDED_AT_ONCE = 32  # pairs


class Counts(NamedTuple):
    """Every transition's count: the cheaper record while S is small."""

    transitions: Int[Array, "pairs S"]  # a policy's pairs then touch few lines of the cache

    @property
    def visits(self) -> Int[Array, " pairs"]:
        return self.transitions.sum(axis=1, dtype=jnp.int32)

    def arrivals(self, features: Float[Array, "pairs d"]) -> Float[Array, "S d"]:
        return self.transitions.T.astype(float) @ features

    def add(self, pair: Array, feature: Array, next_state: Array, active: Array, *stage: Array) -> "Counts":
        # One flat index saves work in every step.
        table = self.transitions
        place = jnp.ravel_multi_index((*stage, pair, next_state), table.shape, mode="clip").astype(jnp.int32)
        added = table.ravel().at[place].add(active.astype(jnp.int32), wrap_negative_indices=False)
        return Counts(added.reshape(table.shape))


class Sums(NamedTuple):
    """Cᵀ itself, whose row s' sums the features of the steps that led to s'."""

    visits: Int[Array, " pairs"]
    sums: Float[Array, "S d"]

    def arrivals(self, features: Float[Array, "pairs d"]) -> Float[Array, "S d"]:
        return self.sums

    def add(self, pair: Array, feature: Array, next_state: Array, active: Array, *stage: Array) -> "Sums":
        visits = self.visits.at[*stage, pair].add(active.astype(jnp.int32))
        return Sums(visits, self.sums.at[*stage, next_state].add(active * feature))


class Log(NamedTuple):
    """Each step's feature and next state: the smaller record while there are fewer steps than states."""

    visits: Int[Array, " pairs"]
    rows: Float[Array, "T d"]
    next_states: Int[Array, " T"]
    length: Int[Array, ""]

    def arrivals(self, features: Float[Array, "pairs d"]) -> Float[Array, "T d"]:
        return self.rows

    def add(self, pair: Array, feature: Array, next_state: Array, active: Array) -> "Log":
        return Log(
            self.visits.at[pair].add(active.astype(jnp.int32)),
            self.rows.at[self.length].set(active * feature),
            self.next_states.at[self.length].set(next_state),
            self.length + active,
        )


class Weights(NamedTuple):
    """The estimate of μᵀ, (Λ⁻¹ C)ᵀ, as rows that add up to it."""

    rows: Float[Array, "n d"]
    states: Int[Array, " n"] | None  # of each row; None if row s is state s

    def fitting(self, values: Float[Array, " S"]) -> Float[Array, " d"]:
        """w, the regression of `values` at the next states."""
        return (values if self.states is None else values[self.states]) @ self.rows

    def dense(self, states: int) -> Float[Array, "S d"]:
        return self.rows if self.states is None else segment_sum(self.rows, self.states, states)


class Fit(NamedTuple):
    weights: Weights
    root: Float[Array, "d d"]  # Λ⁻¹ = rootᵀ root
    log_det: Float[Array, ""]
    visits: Int[Array, " pairs"]
    squared_norms: Float[Array, " pairs"]  # ‖φ‖² in Λ⁻¹
    shrinkage: Float[Array, " pairs"]  # λ ‖Λ⁻¹ φ‖: the most that the ridge takes from ⟨φ, w⟩, for ‖w‖ = 1


class Kept(NamedTuple):
    """Λ as of the last `check` or `mark`. Few pairs are played between two of those."""

    matrix: Float[Array, "d d"]
    visits: Int[Array, " pairs"]

    def caught_up(self, visits: Int[Array, " pairs"], features: Float[Array, "pairs d"]) -> "Kept":
        added = visits - self.visits
        ranks = jnp.cumsum(added > 0, dtype=jnp.int32)

        def add(tile: Array, matrix: Array) -> Array:
            pairs = jnp.searchsorted(ranks, tile * _ADDED_AT_ONCE + jnp.arange(_ADDED_AT_ONCE), side="right")
            rows = features.at[pairs].get(mode="clip")
            return matrix + gram(rows, added.at[pairs].get(mode="fill", fill_value=0))

        return Kept(lax.fori_loop(0, -(-ranks[-1] // _ADDED_AT_ONCE), add, self.matrix), visits)


class Design(NamedTuple):
    data: Any  # `Counts`, `Sums`, `Log`, or the record of a learner that works out log det Λ itself
    growth_bound: Float[Array, ""]  # at least det Λ over its value at the last `mark`
    growth: Float[Array, ""]  # exactly that, as of the last `check`
    log_det: Float[Array, ""]  # as of the last `mark`
    squared_norms: Float[Array, " pairs"]  # ‖φ‖² in Λ⁻¹, as of the last `mark`
    kept: Kept | None = None  # where building Λ from every pair would cost too much

    @property
    def may_have_doubled(self) -> Bool[Array, ""]:
        return self.growth_bound > DOUBLED

    @property
    def has_doubled(self) -> Bool[Array, ""]:
        return self.growth > DOUBLED

    def after_step(self, data: Any, pair: Array, active: Array) -> "Design":
        """With `data` that holds one more step, of this pair."""
        return self._replace(data=data, growth_bound=self.growth_bound * (1 + active * self.squared_norms[pair]))

    def checked(self, log_det: Array) -> "Design":
        """Replace the bound on the growth by the growth."""
        growth = jnp.exp(log_det - self.log_det)
        return self._replace(growth_bound=growth, growth=growth)


def marked(data: Any, log_det: Array, squared_norms: Array, kept: Kept | None = None) -> Design:
    """Measure the next doubling from here."""
    one = jnp.ones(())
    return Design(data, one, one, log_det, squared_norms, kept)


def no_data(features: Float[Array, "pairs d"], states: int, *stages: int) -> Counts | Sums:
    """Given `stages`, a record for each on a first axis; `add` then takes the stage."""
    pairs, dim = features.shape
    if states * pairs <= _MOST_COUNTS:
        return Counts(jnp.zeros((*stages, pairs, states), jnp.int32))
    return Sums(jnp.zeros((*stages, pairs), jnp.int32), jnp.zeros((*stages, states, dim)))


def empty(
    features: Float[Array, "pairs d"], states: int, regularization: ArrayLike, steps: int | None = None
) -> Design:
    """Given a bound on the `steps`, they are kept in a `Log`."""
    pairs, dim = features.shape
    if steps is None:
        data: Any = no_data(features, states)
    else:
        data = Log(jnp.zeros(pairs, jnp.int32), jnp.zeros((steps, dim)), jnp.zeros(steps, jnp.int32), jnp.int32(0))
    keeps = pairs * dim**2 * (4 if dim >= _WIDE_FROM else 1) > _MOST_PRODUCTS
    kept = Kept(jnp.eye(dim) * regularization, data.visits) if keeps else None
    return marked(data, dim * jnp.log(regularization), (features**2).sum(axis=1) / regularization, kept)


def check(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> Design:
    matrix, kept = _current(design, features, regularization)
    return design.checked(_log_det(cholesky(matrix)))._replace(kept=kept)


def mark(design: Design, features: Float[Array, "pairs d"], regularization: ArrayLike) -> tuple[Design, Fit]:
    matrix, kept = _current(design, features, regularization)
    fit = _solve(matrix, design.data, features, regularization)
    return marked(design.data, fit.log_det, fit.squared_norms, kept), fit


def regress(data: Counts | Sums, features: Float[Array, "pairs d"], regularization: ArrayLike) -> Fit:
    return _solve(_matrix(data, features, regularization), data, features, regularization)


def _solve(matrix: Array, data: Counts | Sums | Log, features: Array, regularization: ArrayLike) -> Fit:
    lower, root = cholesky_solve(matrix, jnp.eye(len(matrix)))
    inverse = gram(root, 1.0)

    def squares(rows: Array) -> Array:
        solved = rows @ inverse
        return jnp.stack([inner(solved, rows), inner(solved, solved)], axis=1)

    norms, lengths = jnp.maximum(in_tiles(squares, features, len(matrix)), 0.0).T
    weights = Weights(data.arrivals(features) @ inverse, data.next_states if isinstance(data, Log) else None)
    return Fit(weights, root, _log_det(lower), data.visits, norms, jnp.sqrt(lengths) * regularization)


def _current(design: Design, features: Array, regularization: ArrayLike) -> tuple[Float[Array, "d d"], Kept | None]:
    if design.kept is None:
        return _matrix(design.data, features, regularization), None
    kept = design.kept.caught_up(design.data.visits, features)
    return kept.matrix, kept


def _matrix(data: Counts | Sums, features: Array, regularization: ArrayLike) -> Float[Array, "d d"]:
    dim, visits = features.shape[1], data.visits.astype(float)
    if features.size * dim > _MOST_PRODUCTS:
        return gram(features, visits) + regularization * jnp.eye(dim)
    # The lanes share these products, which makes the batch's Λ one matrix product.
    rows, columns = np.tril_indices(dim)
    entry = np.zeros((dim, dim), np.int32)
    entry[rows, columns] = entry[columns, rows] = np.arange(len(rows))
    return (visits @ (features[:, rows] * features[:, columns]))[entry] + regularization * jnp.eye(dim)


def _log_det(lower: Array) -> Array:
    return 2 * jnp.log(jnp.diag(lower)).sum()
