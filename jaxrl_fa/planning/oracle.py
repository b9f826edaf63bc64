"""The optimal gain, bias and gaps, in float64: what regret is measured against."""

from typing import NamedTuple

import numpy as np

from jaxrl_fa.models import MDP
from jaxrl_fa.planning import host

# Shares of the rewards' range. An error in the gain is multiplied by T.
_AIMED_ERROR = 1e-13
_ACCEPTED_ERROR = 1e-10


class Oracle(NamedTuple):
    """The solution of J* + v* = max_a (r + P v*), in the user's reward units."""

    gain: float
    bias: np.ndarray  # [S], 0 at state 0
    gaps: np.ndarray  # [S, A], inf where the action is not allowed


def reward_range(mdp: MDP) -> tuple[float, float]:
    """The lowest reward and the width of the rewards' range: 1 if they are all equal."""
    rewards = mdp.rewards[mdp.allowed]
    return float(rewards.min()), float(np.ptp(rewards)) or 1.0


def unit_rewards(mdp: MDP) -> np.ndarray:
    """The rewards mapped onto [0, 1], with -inf where an action is not allowed."""
    lowest, width = reward_range(mdp)
    return np.where(mdp.allowed, (mdp.rewards - lowest) / width, -np.inf)


def average_reward_oracle(mdp: MDP) -> Oracle:
    """Solve the model under average reward. Raises `ValueError` if its optimal gain depends on the state."""
    lowest, width = reward_range(mdp)
    rewards = unit_rewards(mdp)
    answer = host.solve_one(mdp.kernel, rewards, None, _AIMED_ERROR)
    gains, bias = answer.gains, answer.value
    if np.ptp(gains) > _ACCEPTED_ERROR:
        low, high = gains.argmin(), gains.argmax()
        raise ValueError(
            f"The optimal gain depends on the state ({lowest + width * gains[low]:.10g} from state {low}, "
            f"{lowest + width * gains[high]:.10g} from state {high}), so average-reward regret has no meaning. "
            f"Give state {low} a way back to the others, such as a reset action."
        )
    q = rewards + mdp.kernel.expect(bias)
    # For any v, J* lies between the least and the greatest of max_a (r + P v) - v.
    residual = q.max(axis=1) - bias
    if not np.ptp(residual) <= _ACCEPTED_ERROR + 1e-14 * min(np.ptp(bias), 1e7):
        raise ValueError(
            f"The model mixes too slowly to find its gain in float64 (it is known to ±{width * np.ptp(residual):.1e}); "
            "raise its smallest transition probabilities."
        )
    gain = lowest + width * (residual.min() + residual.max()) / 2
    return Oracle(float(gain), width * (bias - bias[0]), width * (q.max(axis=1, keepdims=True) - q))
