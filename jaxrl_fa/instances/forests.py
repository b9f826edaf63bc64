"""Forest management."""

import numpy as np

from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.instances.outcomes import SCENARIO_MODELS, from_scenarios
from jaxrl_fa.models import MDP
from jaxrl_fa.models.checks import within_limit

_WAIT, _CUT = 0, 1


def forest(
    states: int = 3, model: str = "tabular", fire: float = 0.1, wait_reward: float = 4.0, cut_reward: float = 2.0
) -> MDP:
    """The forest of the MDP toolboxes: cut it for its wood, or let it grow old and risk a fire.

    The state is the age, which cutting and fire set to 0. At the greatest age waiting pays `wait_reward` and cutting
    `cut_reward`; between that and age 0 cutting pays 1. `model` is "tabular" or "mixture" (θ = (fire, 1 - fire)).
    """
    states, fire = whole_number("states", states, 2), real_number("fire", fire, 0, 1, "[]")
    one_of("model", model, SCENARIO_MODELS)
    within_limit("The forest", states, 2, 2)
    targets = np.zeros((states, 2, 2), int)
    targets[:, _WAIT, 1] = np.minimum(np.arange(states) + 1, states - 1)
    rewards = np.zeros((states, 2))
    rewards[1:, _CUT] = 1.0
    rewards[-1] = real_number("wait_reward", wait_reward), real_number("cut_reward", cut_reward)
    names = [f"age {age}" for age in range(states)]
    theta = np.array([fire, 1 - fire])
    return from_scenarios(model, targets, theta, rewards, state_names=names, action_names=("wait", "cut"))
