"""DeepSea, as a continuing task."""

import numpy as np

from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.instances.grids import cell_names
from jaxrl_fa.instances.outcomes import from_outcomes
from jaxrl_fa.instances.sampling import generator
from jaxrl_fa.models import TabularMDP
from jaxrl_fa.models.checks import within_limit


def deep_sea(
    size: int = 10, windy: bool = False, move_cost: float = 0.01, shuffle: bool = True, seed: int = 0
) -> TabularMDP:
    """bsuite's DeepSea: a diver sinks one row a step, and finds the treasure only by paying to go right every time.

    Going right costs `move_cost / size`, and in the bottom right cell also pays 1. If `windy`, it leaves the column
    as it is with probability 1 / `size`. With `shuffle`, `seed` draws for each state which action goes right.

    Unlike in bsuite, the states are only the size (size + 1) / 2 cells that can be reached, rewards have no noise,
    and the last row leads back to the start, so that an episode is `size` steps.
    """
    size, move_cost = whole_number("size", size, 2), real_number("move_cost", move_cost)
    one_of("windy", windy, (False, True))
    one_of("shuffle", shuffle, (False, True))
    rng, states = generator(seed), size * (size + 1) // 2
    within_limit("DeepSea", states, 2, 2)
    row, column = np.tril_indices(size)
    right = np.arange(2) == (rng.integers(2, size=(states, 1)) if shuffle else np.ones((states, 1)))
    moves = np.where(right[..., None], (1, 0), -1)  # in calm and in wind
    first_below = (row + 1) * (row + 2) // 2
    targets = first_below[:, None, None] + np.maximum(column[:, None, None] + moves, 0)
    targets[row == size - 1] = 0
    return from_outcomes(
        targets,
        (1 - windy / size, windy / size),
        right * ((column == size - 1) - move_cost / size)[:, None],
        state_names=cell_names(row, column),
        action_names=None if shuffle else ("left", "right"),
    )
