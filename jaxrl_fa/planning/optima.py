"""What optimal play earns in each setting, stage by stage: the standard that regret is measured against."""

import math
from typing import NamedTuple

import numpy as np

from jaxrl_fa.models import MDP, Discounted, FiniteHorizon, Setting
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.planning import host
from jaxrl_fa.planning.oracle import average_reward_oracle, reward_range, unit_rewards

_AIMED_ERROR = 1e-13  # a share of the greatest possible value
_TIED = 1e-9  # a share of the span


class Optimum(NamedTuple):
    """In the user's reward units. Only a finite horizon has more than one stage."""

    gain: float  # NaN unless the setting is average reward
    values: np.ndarray  # [stages, S]; the bias under average reward
    gaps: np.ndarray  # [stages, S, A], inf where the action is not allowed

    @property
    def span(self) -> float:
        return float(np.ptp(self.values, axis=1).max())

    @property
    def typical_gap(self) -> float:
        """The median gap of the suboptimal pairs, and 0 if there are none."""
        gaps = self.gaps[np.isfinite(self.gaps) & (self.gaps > _TIED * self.span)]
        return float(np.median(gaps)) if gaps.size else 0.0

    @property
    def policy(self) -> np.ndarray:
        return self.gaps.argmin(axis=2)


def optimum(mdp: MDP, setting: Setting) -> Optimum:
    if isinstance(setting, FiniteHorizon):
        return _episodic(mdp, setting.horizon)
    if isinstance(setting, Discounted):
        return _discounted(mdp, setting.gamma)
    oracle = average_reward_oracle(mdp)
    return Optimum(oracle.gain, oracle.bias[None], oracle.gaps[None])


def _episodic(mdp: MDP, horizon: int) -> Optimum:
    within_limit("The gaps of every stage", horizon, mdp.states, mdp.actions)
    q = np.empty((horizon, mdp.states, mdp.actions))
    for stage, of_stage in host.stages(mdp.kernel, np.where(mdp.allowed, mdp.rewards, -np.inf), horizon):
        q[stage] = of_stage
    values = q.max(axis=2)
    return Optimum(math.nan, values, values[..., None] - q)


def _discounted(mdp: MDP, gamma: float) -> Optimum:
    (lowest, width), rewards = reward_range(mdp), unit_rewards(mdp)
    answer = host.solve_one(mdp.kernel, rewards, gamma, _AIMED_ERROR / (1 - gamma))
    if not answer.converged:
        raise ValueError(f"The optimal values are known only to ±{width * answer.error:.1e}; lower gamma.")
    q = rewards + gamma * mdp.kernel.expect(answer.value)
    best = q.max(axis=1)
    return Optimum(math.nan, (lowest / (1 - gamma) + width * best)[None], (width * (best[:, None] - q))[None])
