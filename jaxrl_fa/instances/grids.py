"""A slippery grid world with walls."""

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.instances.outcomes import SCENARIO_MODELS, from_scenarios
from jaxrl_fa.models import MDP, checks
from jaxrl_fa.planning.structure import is_communicating

# Clockwise, so that an action's neighbours in this list are its slips.
_MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
HEADINGS = {"hold": (0, 0), **_MOVES}


def grid_world(
    rows: int = 5, columns: int = 5, model: str = "tabular", slip: float = 0.2, walls: ArrayLike = ()
) -> MDP:
    """A slippery walk from the top left cell to the bottom right one, which pays 1 and leads back to the start.

    With probability `slip` a move veers to its left or right, evenly. A move into the edge or a wall stays put.
    `walls` lists cells as (row, column); the states are the other cells, row by row.
    `model` is "tabular" or "mixture" (θ is the chance to go ahead, veer left and veer right).
    """
    rows, columns = whole_number("rows", rows), whole_number("columns", columns)
    one_of("model", model, SCENARIO_MODELS)
    slip = real_number("slip", slip, 0, 1)
    checks.within_limit("The grid", rows * columns, len(_MOVES), 3)
    free = _free_cells(rows, columns, walls)
    row, column = np.nonzero(free)
    here = np.arange(len(row))
    state_at = np.full((rows + 2, columns + 2), -1)  # with a border of walls
    state_at[1:-1, 1:-1][free] = here
    beside = np.stack([state_at[row + 1 + down, column + 1 + across] for down, across in _MOVES.values()], axis=1)
    ahead = np.where(beside < 0, here[:, None], beside)
    targets = np.stack([np.roll(ahead, turn, axis=1) for turn in (0, 1, -1)], axis=2)
    rewards = np.zeros(ahead.shape)
    targets[-1], rewards[-1] = 0, 1.0
    theta = np.array([1 - slip, slip / 2, slip / 2])
    mdp = from_scenarios(model, targets, theta, rewards, state_names=cell_names(row, column), action_names=_MOVES)
    if not is_communicating(mdp):
        raise ValueError("walls cut some cells off from the start; open a way to them, or make them walls too.")
    return mdp


def cell_names(rows: np.ndarray, columns: np.ndarray) -> list[str]:
    return [f"row {row}, column {column}" for row, column in zip(rows, columns, strict=True)]


def _free_cells(rows: int, columns: int, walls: ArrayLike) -> np.ndarray:
    free = np.ones((rows, columns), bool)
    if checks.as_numbers("walls", walls).size:
        cells = checks.shaped("walls", walls, "WC", {"C": 2}, " List each wall as (row, column).")
        for index, (row, column) in enumerate(cells):
            row = whole_number(f"The row of walls[{index}]", row, 0, rows - 1)
            free[row, whole_number(f"The column of walls[{index}]", column, 0, columns - 1)] = False
    if not (free[0, 0] and free[-1, -1]):
        raise ValueError(f"walls covers the start or the goal; leave (0, 0) and ({rows - 1}, {columns - 1}) free.")
    return free
