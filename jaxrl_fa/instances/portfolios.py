"""Saving towards a goal in a market with regimes."""

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.instances.outcomes import SCENARIO_MODELS, frequencies, from_scenarios
from jaxrl_fa.models import MDP, checks

_FLOOR, _OPENING, _GOAL = 50.0, 100.0, 200.0
_NEIGHBOURS = np.array([-1, 0, 1])


def portfolio(
    levels: int = 16,
    allocations: int = 5,
    model: str = "tabular",
    returns: ArrayLike = (-0.25, 0.05, 0.3),
    market: ArrayLike = ((0.2, 0.45, 0.35), (0.35, 0.4, 0.25)),
    switch: float = 0.2,
    shortfall_cost: float = 5.0,
) -> MDP:
    """A fund splits its wealth between cash and stock, to double it before it halves, in a market with regimes.

    Wealth takes `levels` evenly spaced values from 50 to 200. At 200 the fund pays 1, at 50 it costs
    `shortfall_cost`, and either way a new fund opens at the level nearest 100. The action is the share in stock, one
    of `allocations` from 0 to 100%. Cash earns nothing. In regime m the stock earns `returns[k]` with a probability
    in proportion to `market[m][k]`; then, with probability `switch`, the regime is drawn afresh, evenly.

    The state is `regime * levels + level`. New wealth is rounded at random to one of the three nearest levels, which
    keeps its mean and lets all states reach each other. `model` is "tabular" or "mixture" (θ is `market`, flattened).
    """
    levels, allocations = whole_number("levels", levels, 4), whole_number("allocations", allocations, 2)
    one_of("model", model, SCENARIO_MODELS)
    sizes: checks.Sizes = {}
    gains = checks.shaped("returns", returns, "K", sizes)
    for index, gain in enumerate(gains):
        real_number(f"returns[{index}]", gain, -1, 1e6, "[]")
    chances = frequencies("market", market, "MK", sizes)
    switch, shortfall_cost = real_number("switch", switch, 0, 1, "(]"), real_number("shortfall_cost", shortfall_cost)
    regimes = len(chances)
    checks.within_limit("The portfolio", regimes * levels, allocations, chances.size * len(_NEIGHBOURS))

    wealth, spacing = np.linspace(_FLOOR, _GOAL, levels, retstep=True)
    in_stock = np.linspace(0, 1, allocations)
    opening = round((_OPENING - _FLOOR) / spacing)
    grown = wealth[:, None, None] * (1 + in_stock[:, None] * gains)
    reached, rounding = _nearest_levels((grown - _FLOOR) / spacing)
    reached = reached.clip(0, levels - 1)
    reached[[0, -1]] = opening
    switching = (1 - switch) * np.eye(regimes) + switch / regimes

    def by_pair(array: np.ndarray) -> np.ndarray:
        """From the axes (regime, level, allocation, return, neighbour, next regime) to [S, A, outcomes]."""
        return np.broadcast_to(array, (regimes, *reached.shape, regimes)).reshape(regimes * levels, allocations, -1)

    rewards, allowed = np.zeros((regimes, levels, allocations)), np.ones((regimes, levels, allocations), bool)
    rewards[:, 0], rewards[:, -1] = -shortfall_cost, 1.0
    allowed[:, [0, -1], 1:] = False
    return from_scenarios(
        model,
        by_pair(reached[..., None] + levels * np.arange(regimes)),
        chances.ravel(),
        rewards.reshape(-1, allocations),
        scenarios=by_pair(np.arange(chances.size).reshape(regimes, 1, 1, -1, 1, 1)),
        shares=by_pair(rounding[..., None] * switching.reshape(regimes, 1, 1, 1, 1, regimes)),
        allowed=allowed.reshape(-1, allocations),
        start=opening,
        state_names=[f"wealth {amount}, regime {m}" for m in range(regimes) for amount in _labels(wealth)],
        action_names=[f"{percent}% stock" for percent in _labels(100 * in_stock)],
    )


def _nearest_levels(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Three levels and their chances. The variance is 1/4 at every position, so rounding favours no allocation."""
    nearest = np.rint(positions)
    off = positions - nearest
    chances = np.stack([(0.5 - off) ** 2 / 2, 0.75 - off**2, (0.5 + off) ** 2 / 2], axis=-1)
    return nearest.astype(np.int64)[..., None] + _NEIGHBOURS, chances


def _labels(grid: np.ndarray) -> list[str]:
    """Enough decimals to tell the points apart."""
    return [f"{point:.15g}" for point in grid.round(len(str(len(grid))) - 1)]
