"""Exact quantities of one Markov chain, on the host, by direct linear solves."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

Solver = Callable[[np.ndarray], np.ndarray]


def factorize(matrix: csr_array) -> Solver:
    """A function that solves `matrix @ x = b`."""
    size = matrix.shape[0]
    if size <= 128 or matrix.nnz > 0.05 * size**2:
        factors = scipy.linalg.lu_factor(matrix.toarray(), overwrite_a=True, check_finite=False)
        return lambda right: scipy.linalg.lu_solve(factors, right, check_finite=False)
    return scipy.sparse.linalg.splu(matrix.tocsc()).solve


def resolvent(chain: csr_array, gamma: float = 1.0) -> Solver:
    """A function that applies the inverse of I - gamma P."""
    return factorize(scipy.sparse.eye_array(chain.shape[0], format="csr") - gamma * chain)


def recurrent_classes(chain: csr_array) -> np.ndarray:
    """For each state, the lowest state of its recurrent class, or -1 if it is transient."""
    _, component = connected_components(chain, connection="strong")
    origin, target = chain.nonzero()
    leaky = np.isin(component, component[origin[component[origin] != component[target]]])
    _, lowest = np.unique(component, return_index=True)
    return np.where(leaky, -1, lowest[component])


def gain_and_bias(chain: csr_array, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The solution of g = P g and g + h = r + P h with h = 0 at the lowest state of each recurrent class."""
    classes = recurrent_classes(chain)
    recurrent, transient = np.flatnonzero(classes >= 0), np.flatnonzero(classes < 0)
    system, anchor, free = _anchored(chain, classes)
    solution = factorize(system)(rewards[recurrent])
    gain, bias = np.zeros(len(rewards)), np.zeros(len(rewards))
    gain[recurrent], bias[recurrent] = solution[anchor], solution * free
    if len(transient):
        leaving = chain[transient]
        visits = resolvent(leaving[:, transient])
        # Measured from the lowest gain, a gain that all classes share is exact however slowly the chain leaves.
        lowest = gain[recurrent].min()
        gain[transient] = lowest + visits(leaving @ np.where(classes >= 0, gain - lowest, 0.0))
        bias[transient] = visits(rewards[transient] - gain[transient] + leaving @ bias)
    return gain, bias


def limiting_distribution(chain: csr_array, start: np.ndarray) -> np.ndarray:
    """The long-run share of time in each state."""
    classes = recurrent_classes(chain)
    recurrent, transient = np.flatnonzero(classes >= 0), np.flatnonzero(classes < 0)
    entered = start
    if len(transient):
        entered = start + resolvent(chain[transient][:, transient].T.tocsr())(start[transient]) @ chain[transient]
    system, anchor, _ = _anchored(chain, classes)
    shares = np.zeros(len(start))
    shares[recurrent] = factorize(system.T.tocsr())(np.bincount(anchor, entered[recurrent], len(anchor)))
    return np.maximum(shares, 0.0) / np.maximum(shares, 0.0).sum()


def settled_distribution(step: Solver, start: np.ndarray) -> np.ndarray | None:
    """The same by iterating the lazy chain, if that comes to rest within a thousand steps."""
    shares = start
    for _ in range(1000):
        shares, before = (shares + step(shares)) / 2, shares
        if np.abs(shares - before).sum() < 2e-15:
            return shares / shares.sum()
    return None


def _anchored(chain: csr_array, classes: np.ndarray) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """I - P on the recurrent states, with each class's first column replaced by the class's indicator.

    That state's bias is 0, so its column can carry the gain. Also returns each state's anchor, and which are none.
    """
    recurrent = np.flatnonzero(classes >= 0)
    size, anchor = len(recurrent), np.searchsorted(recurrent, classes[recurrent])
    free = anchor != np.arange(size)
    system = (scipy.sparse.eye_array(size) - chain[recurrent][:, recurrent]) @ scipy.sparse.diags_array(1.0 * free)
    return system + csr_array((np.ones(size), (np.arange(size), anchor)), (size, size)), anchor, free
