"""Models written as K outcomes for each pair. Outcomes that lead to the same state add up."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from jaxrl_fa.models import MDP, LinearMixtureMDP, TabularMDP, checks
from jaxrl_fa.models.base import Options
from jaxrl_fa.models.kernels import from_matrix

SCENARIO_MODELS = ("tabular", "mixture")


def from_outcomes(targets: np.ndarray, chances: ArrayLike, rewards: np.ndarray, **given: Unpack[Options]) -> TabularMDP:
    """Outcome k leads to `targets[s, a, k]` with probability `chances[s, a, k]`, which is broadcast."""
    states, actions, count = targets.shape
    entries = np.broadcast_to(chances, targets.shape).ravel(), targets.ravel(), np.arange(0, targets.size + 1, count)
    kernel = from_matrix(csr_array(entries, (states * actions, states)), actions)
    return TabularMDP(kernel.probabilities, rewards, kernel.successors, **given)


def from_scenarios(
    model: str,
    targets: np.ndarray,
    theta: np.ndarray,
    rewards: np.ndarray,
    scenarios: np.ndarray | None = None,
    shares: np.ndarray | float = 1.0,
    **given: Unpack[Options],
) -> MDP:
    """A mixture of scenarios with probabilities `theta`, or its table.

    Outcome k has `shares[s, a, k]` of scenario `scenarios[s, a, k]`; by default it is the whole of scenario k.
    """
    scenarios = np.arange(len(theta)) if scenarios is None else scenarios
    if model == "tabular":
        return from_outcomes(targets, shares * theta[scenarios], rewards, **given)
    slots = _ranks(targets)
    shape = (*targets.shape[:2], int(slots.max()) + 1)
    checks.within_limit("The features", *shape, len(theta))
    successors, features = np.full(shape, -1), np.zeros((*shape, len(theta)))
    state, action = np.arange(shape[0])[:, None, None], np.arange(shape[1])[:, None]
    successors[state, action, slots] = targets
    np.add.at(features, (state, action, slots, scenarios), shares)
    return LinearMixtureMDP(features, theta, rewards, successors, **given)


def frequencies(name: str, weights: ArrayLike, axes: str, sizes: checks.Sizes) -> np.ndarray:
    """Probabilities along the last axis, from probabilities or counts."""
    array = checks.finite(name, checks.shaped(name, weights, axes, sizes))
    checks.non_negative(name, array)
    totals = np.maximum(array, 0.0, out=array).sum(axis=-1, keepdims=True)
    if not totals.all():
        raise ValueError(f"{name} has a row of zeros; give at least one outcome a positive weight.")
    return array / totals


def _ranks(targets: np.ndarray) -> np.ndarray:
    """For each outcome, how many distinct targets of its pair are smaller."""
    order = targets.argsort(axis=-1)
    ordered = np.take_along_axis(targets, order, axis=-1)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, (np.diff(ordered, prepend=ordered[..., :1]) > 0).cumsum(axis=-1), axis=-1)
    return ranks
