"""RiverSwim, in every class."""

import numpy as np

from jaxrl_fa.arguments import one_of, whole_number
from jaxrl_fa.models import MDP, MNLMDP, LinearMixtureMDP, to_linear, to_tabular
from jaxrl_fa.models.checks import within_limit

_LEFT, _RIGHT = 0, 1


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
    rewards = np.zeros((states, 2))
    rewards[0, _LEFT], rewards[-1, _RIGHT] = small_reward, 1.0
    names = ("left", "right")

    if model == "mnl":
        features = np.zeros((states, 2, 3, 3))
        features[1:-1, _RIGHT, 0, 0] = features[1:-1, _RIGHT, 2, 1] = features[[0, -1], _RIGHT, 1, 2] = 1.0
        return MNLMDP(features, np.log([1 / 12, 7 / 12, 1.5]), rewards, successors, action_names=names)

    features = np.zeros((states, 2, 3, 5))
    features[1:-1, _RIGHT, :, :3] = np.eye(3)
    features[[0, -1], _RIGHT, :2, 3:] = np.eye(2)
    features[:, _LEFT, 0, 3:] = 1.0
    mixture = LinearMixtureMDP(features, [0.05, 0.6, 0.35, 0.4, 0.6], rewards, successors, action_names=names)
    if model == "mixture":
        return mixture
    return to_linear(mixture) if model == "linear" else to_tabular(mixture)
