"""The directions of a parameter that change a model, whatever the scale of each feature."""

import numpy as np

# With every feature at unit length, a direction that is this much weaker than the strongest is float32 rounding.
_RANK_TOLERANCE = 1e-6


def effective_directions(design: np.ndarray) -> np.ndarray:
    """A basis [d, k] for which `design @ basis` is orthonormal. It is orthogonal to each θ with `design @ θ = 0`."""
    lengths = np.linalg.norm(design, axis=0)
    live = lengths > 0
    if not live.any():
        return np.zeros((len(live), 0))
    _, singular, rows = np.linalg.svd(np.linalg.qr(design[:, live] / lengths[live], mode="r"))
    rank = np.count_nonzero(singular > _RANK_TOLERANCE * singular[0])
    effective, idle = np.split(rows.T / lengths[live, None], [rank], axis=1)
    idle = np.linalg.qr(idle)[0]
    basis = np.zeros((len(live), rank))
    basis[live] = (effective - idle @ (idle.T @ effective)) / singular[:rank]
    return basis
