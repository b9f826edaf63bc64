"""The largest mean of V that a linear mixture's confidence set allows after each pair.

The set is {centre + axes @ y : ‖y‖ ≤ 1}, and all of its rows sum to 1. Each function does the work that does not
depend on V, and returns the map from V [S] to the maxima [A, S].
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxrl_fa.planning.optimistic import successor_values

BestMean = Callable[[Float[Array, " S"]], Float[Array, "A S"]]


def over_unit_row_sums(
    features: Float[Array, "S A U d"], successors: Int[Array, "S A U"], centre: Array, axes: Array
) -> BestMean:
    """The closed form over the whole set, whose probabilities may be negative."""
    # Rows sum to 1, so only the differences from the first slot's value matter.
    others = features.transpose(2, 1, 0, 3)[1:]
    probabilities, reach = others @ centre, others @ axes
    gram = (reach[:, None] * reach[None]).sum(axis=-1) if len(others) <= len(centre) else None

    def best_mean(values: Array) -> Array:
        ahead = successor_values(values, successors)
        rise = ahead[1:] - ahead[0]
        if gram is None:
            squared = ((rise[..., None] * reach).sum(axis=0) ** 2).sum(axis=-1)
        else:
            squared = jnp.maximum((rise[:, None] * rise[None] * gram).sum(axis=(0, 1)), 0.0)
        return ahead[0] + (probabilities * rise).sum(axis=0) + jnp.sqrt(squared)

    return best_mean
