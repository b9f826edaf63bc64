"""The three ways to store P(s' | s, a). Each is a pytree whose `expect` works on NumPy and JAX arrays alike.

The row of a pair that is not allowed is all zeros.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax import Array

from jaxrl_fa.models.checks import within_limit


class Dense(NamedTuple):
    probabilities: Any  # [S, A, S]

    def expect(self, values: Any) -> Any:
        """The mean of `values[s']` after each pair, [S, A]."""
        states, actions, _ = self.probabilities.shape
        return (self.probabilities.reshape(-1, states) @ values).reshape(states, actions)

    def under(self, policy: np.ndarray) -> "Dense":
        """The kernel with one action in each state."""
        return Dense(_played(self.probabilities, policy))

    def chain(self, policy: Array) -> Array:
        """The transition matrix [S, S] of a random policy [S, A], in JAX."""
        return (policy[..., None] * self.probabilities).sum(axis=1)

    def dense(self) -> np.ndarray:
        return self.probabilities

    def matrix(self) -> scipy.sparse.csr_array:
        """The positive probabilities, [S A, S]."""
        states, actions, _ = self.probabilities.shape
        entries = np.flatnonzero(self.probabilities > 0)
        starts = np.searchsorted(entries, np.arange(states * actions + 1) * states)
        return scipy.sparse.csr_array(
            (self.probabilities.ravel()[entries], entries % states, starts), (states * actions, states)
        )


class Sparse(NamedTuple):
    probabilities: Any  # [S, A, U], 0 in padded slots
    successors: Any  # [S, A, U], -1 in padded slots

    def expect(self, values: Any) -> Any:
        return (self.probabilities * values[self.successors]).sum(axis=-1)

    def under(self, policy: np.ndarray) -> "Sparse":
        return Sparse(_played(self.probabilities, policy), _played(self.successors, policy))

    def chain(self, policy: Array) -> Array:
        origins = np.arange(len(policy))[:, None, None]
        return jnp.zeros((len(policy),) * 2).at[origins, self.successors].add(policy[..., None] * self.probabilities)

    def dense(self) -> np.ndarray:
        states, actions, _ = self.probabilities.shape
        within_limit("The table of all transitions", states, actions, states)
        return self.matrix().toarray().reshape(states, actions, states)

    def matrix(self) -> scipy.sparse.csr_array:
        states, actions, width = self.probabilities.shape
        (entries,) = np.nonzero(self.probabilities.ravel())
        places = (entries // width, self.successors.ravel()[entries])
        return scipy.sparse.csr_array((self.probabilities.ravel()[entries], places), (states * actions, states))


class LowRank(NamedTuple):
    features: Any  # [S, A, d]
    mu: Any  # [d, S]

    def expect(self, values: Any) -> Any:
        states, actions, dim = self.features.shape
        return (self.features.reshape(-1, dim) @ (self.mu @ values)).reshape(states, actions)

    def under(self, policy: np.ndarray) -> "LowRank":
        return LowRank(_played(self.features, policy), self.mu)

    def chain(self, policy: Array) -> Array:
        features = (policy[..., None] * self.features).sum(axis=1)
        return _without_rounding(features, self.mu)

    def dense(self) -> np.ndarray:
        states, actions, _ = self.features.shape
        within_limit("The table of all transitions", states, actions, states)
        return _without_rounding(self.features, self.mu)

    def matrix(self) -> scipy.sparse.csr_array:
        return Dense(self.dense()).matrix()


Kernel = Dense | Sparse | LowRank


def listed(probabilities: np.ndarray, successors: np.ndarray | None) -> Dense | Sparse:
    return Dense(probabilities) if successors is None else Sparse(probabilities, successors)


def from_matrix(matrix: Any, actions: int) -> Sparse:
    """The kernel of a SciPy sparse matrix [S A, S], with each pair's successors in increasing order."""
    rows = scipy.sparse.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    lengths = np.diff(rows.indptr)
    shape = (rows.shape[0] // actions, actions, max(int(lengths.max()), 1))
    within_limit("The successor lists", *shape)
    filled = (np.arange(shape[2]) < lengths[:, None]).reshape(shape)
    probabilities, successors = np.zeros(shape), np.full(shape, -1, np.int32)
    probabilities[filled], successors[filled] = rows.data, rows.indices
    return Sparse(probabilities, successors)


def _played(table: np.ndarray, policy: np.ndarray) -> np.ndarray:
    return table[np.arange(len(policy)), policy, None]


def _without_rounding(features: Any, mu: Any) -> Any:
    # A signed product leaves rounding error where the probability is 0, which would join states that never meet.
    table = features @ mu
    return table * (table > 1e-14 * (abs(features) @ abs(mu)))
