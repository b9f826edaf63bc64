"""Inventory control of one product."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, softmax

from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.instances.outcomes import SCENARIO_MODELS, frequencies, from_scenarios
from jaxrl_fa.models import MDP, LinearMDP
from jaxrl_fa.models.base import Options
from jaxrl_fa.models.checks import within_limit


def inventory(
    capacity: int = 3,
    demand: int | ArrayLike = 2,
    model: str = "tabular",
    max_order: int | None = None,
    fixed_cost: float = 4.0,
    unit_cost: float = 2.0,
    holding_cost: float = 1.0,
    price: float = 8.0,
) -> MDP:
    """A shop orders stock, then meets a random demand; unmet demand is lost. The defaults are Puterman's example.

    The state is the stock and the action is the order, which arrives at once and must fit within `capacity`.
    `demand` is n for a binomial(n, 1/2) demand, or the probabilities or counts of a demand of 0, 1, 2 and so on.
    An order costs `fixed_cost` plus `unit_cost` a unit, and each unit in stock after ordering costs `holding_cost`.

    `model` is "tabular", "mixture" (θ is the demand distribution) or "linear" (a feature for each stock level after
    ordering). The defaults were checked against the example's values, not against the book's text.
    """
    capacity = whole_number("capacity", capacity)
    one_of("model", model, (*SCENARIO_MODELS, "linear"))
    max_order = capacity if max_order is None else whole_number("max_order", max_order, most=capacity)
    fixed_cost, unit_cost = real_number("fixed_cost", fixed_cost), real_number("unit_cost", unit_cost)
    holding_cost, price = real_number("holding_cost", holding_cost), real_number("price", price)
    states, actions = capacity + 1, max_order + 1
    chances = _demand_distribution(demand, states, actions)
    if model == "linear":
        within_limit("The features", states, actions, states)

    stock, order = np.arange(states), np.arange(actions)
    left = np.maximum(stock[:, None] - np.arange(len(chances)), 0)  # by stock after ordering, and demand
    filled = np.minimum(stock[:, None] + order, capacity)
    takings = price * (stock - left @ chances) - holding_cost * stock
    rewards = takings[filled] - fixed_cost * (order > 0) - unit_cost * order
    options = Options(
        allowed=stock[:, None] + order <= capacity,
        state_names=[f"stock {units}" for units in stock],
        action_names=[f"order {units}" for units in order],
    )
    if model == "linear":
        mu = np.zeros((states, states))
        np.add.at(mu, (stock[:, None], left), chances)
        return LinearMDP(filled[..., None] == stock, mu, rewards, **options)
    return from_scenarios(model, left[filled], chances, rewards, **options)


def _demand_distribution(demand: int | ArrayLike, states: int, actions: int) -> np.ndarray:
    listed = frequencies("demand", demand, "K", {}) if np.iterable(demand) else None
    count = whole_number("demand", demand) + 1 if listed is None else len(listed)
    within_limit("The inventory", states, actions, count)
    if listed is not None:
        return listed
    log_factorials = gammaln(np.arange(count) + 1)
    return softmax(-log_factorials - log_factorials[::-1])
