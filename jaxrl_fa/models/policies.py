"""Policies as users give them."""

from typing import Any

import numpy as np

from jaxrl_fa.models import checks


def policy_table(policy: Any, allowed: np.ndarray) -> np.ndarray:
    """Probabilities [S, A], from those or from an action for each state."""
    states, actions = allowed.shape
    sizes = {"S": states, "A": actions}
    if checks.as_numbers("policy", policy).ndim == 1:
        chosen = checks.shaped("policy", policy, "S", sizes)
        table = (chosen[:, None] == np.arange(actions)).astype(np.float64)
        if not table.any(axis=1).all():
            (state,) = checks.first(~table.any(axis=1))
            raise ValueError(f"policy[{state}] is {chosen[state]:g}; use an action from 0 to {actions - 1}.")
    else:
        table = checks.finite("policy", checks.shaped("policy", policy, "SA", sizes, " Or pass S actions."))
        checks.non_negative("policy", table)
        sums = np.maximum(table, 0.0, out=table).sum(axis=1)
        if (np.abs(sums - 1) > checks.ROW_SUM_TOLERANCE).any():
            (state,) = checks.first(np.abs(sums - 1) > checks.ROW_SUM_TOLERANCE)
            raise ValueError(f"policy[{state}] sums to {sums[state]:.8g}, not 1; make the row sum to 1.")
        table /= sums[:, None]
    if (table[~allowed] > 0).any():
        state, action = checks.first((table > 0) & ~allowed)
        raise ValueError(f"policy[{state}] plays action {action}, which is not allowed there; choose an allowed one.")
    return table
