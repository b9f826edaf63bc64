"""RiverSwim, in every class, and its ergodic variant."""

import numpy as np

from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.models import MDP, MNLMDP, LinearMixtureMDP, TabularMDP, to_linear, to_tabular
from jaxrl_fa.models.checks import within_limit

_LEFT, _RIGHT = 0, 1
_NAMES = ("left", "right")


def riverswim(states: int = 6, model: str = "tabular", small_reward: float = 0.005) -> MDP:
    """A chain where swimming right is slow and pays 1 at the far end, and left is certain and pays little.

    `model` is "tabular", "linear" (one-hot, d = 2 S), "mixture" (d = 5) or "mnl" (d = 3): one process, four classes.
    """
    states = whole_number("states", states, least=2)
    one_of("model", model, ("tabular", "linear", "mixture", "mnl"))
    within_limit("RiverSwim", states, 2, 3, 5)
    here = np.arange(states)
    successors = np.full((states, 2, 3), -1)
    successors[:, _LEFT, 0] = np.maximum(here - 1, 0)
    successors[:, _RIGHT] = np.stack([here - 1, here, here + 1], axis=1)
    successors[0, _RIGHT], successors[-1, _RIGHT] = (0, 1, -1), (states - 2, states - 1, -1)
    rewards = _rewards(states, small_reward)

    if model == "mnl":
        features = np.zeros((states, 2, 3, 3))
        features[1:-1, _RIGHT, 0, 0] = features[1:-1, _RIGHT, 2, 1] = features[[0, -1], _RIGHT, 1, 2] = 1.0
        return MNLMDP(features, np.log([1 / 12, 7 / 12, 1.5]), rewards, successors, action_names=_NAMES)

    features = np.zeros((states, 2, 3, 5))
    features[1:-1, _RIGHT, :, :3] = np.eye(3)
    features[[0, -1], _RIGHT, :2, 3:] = np.eye(2)
    features[:, _LEFT, 0, 3:] = 1.0
    mixture = LinearMixtureMDP(features, [0.05, 0.6, 0.35, 0.4, 0.6], rewards, successors, action_names=_NAMES)
    if model == "mixture":
        return mixture
    return to_linear(mixture) if model == "linear" else to_tabular(mixture)


def jump_riverswim(states: int = 6, jump: float = 0.01, small_reward: float = 0.2) -> TabularMDP:
    """The ergodic RiverSwim of Wei et al. (2020): any step may jump to a state drawn evenly from all of them.

    Right goes (back, nowhere, forward) with (0.1, 0.6, 0.3); at the far end it goes back with 0.7. The probability
    `jump` is taken from the intended move. Every state can follow every pair, so the table is dense.
    The numbers were checked against code for the paper's experiments, not against its text.
    """
    states, jump = whole_number("states", states, least=2), real_number("jump", jump, 0, 0.3)
    within_limit("JumpRiverSwim", states, 2, states)
    here = np.arange(states)
    back, forward = np.maximum(here - 1, 0), np.minimum(here + 1, states - 1)
    table = np.full((states, 2, states), jump / states)
    table[here, _LEFT, back] += 1 - jump
    table[here, _RIGHT, back] += 0.1
    table[here, _RIGHT, np.minimum(here, states - 2)] += 0.6
    table[here, _RIGHT, forward] += 0.3 - jump
    return TabularMDP(table, _rewards(states, small_reward), action_names=_NAMES)


def _rewards(states: int, small_reward: float) -> np.ndarray:
    rewards = np.zeros((states, 2))
    rewards[0, _LEFT], rewards[-1, _RIGHT] = real_number("small_reward", small_reward, -np.inf, ends="()"), 1.0
    return rewards
