"""Value iteration, the doubling test and the L1 inner maximum."""

import numpy as np


def doubled(gram, old):
    # One-hot features hit log 2 exactly.
    return np.linalg.slogdet(gram)[1] - np.linalg.slogdet(old)[1] > np.log(2) + 1e-9


def inverse_norms(vectors, gram):
    """sqrt(xᵀ gram⁻¹ x) for each x along the last axis."""
    rows = vectors.reshape(-1, len(gram))
    return np.sqrt((rows * np.linalg.solve(gram, rows.T).T).sum(axis=1)).reshape(vectors.shape[:-1])


def clip(values, width):
    return np.minimum(values, values.min() + width)


def iterate(backup, values, width, tolerance, max_sweeps, damped):
    """The last sweep's Q and V."""
    for sweep in range(1, int(max_sweeps) + 1):
        q = backup(values)
        new = clip(q.max(axis=1), width)
        if np.ptp(new - values) <= tolerance:
            break
        values = 0.25 * values + 0.75 * new if damped and sweep > 20 else new
    return q, new


def l1_maximum(p, radius, values):
    """Figure 2 of Jaksch et al. (2010), for one pair."""
    order = np.argsort(values)
    q = p.copy()
    moved = min(radius / 2, 1 - p[order[-1]])
    q[order[-1]] += moved
    for worst in order[:-1]:
        taken = min(moved, q[worst])
        q[worst] -= taken
        moved -= taken
    return q @ values
