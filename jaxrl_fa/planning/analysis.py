"""`fa.analyze`: what kind of model this is, and the quantities that regret bounds depend on."""

from functools import cached_property
from typing import Any

import numpy as np

from jaxrl_fa.models import MDP, MNLMDP
from jaxrl_fa.models.base import check_model
from jaxrl_fa.planning import bellman, structure
from jaxrl_fa.planning.oracle import reward_range
from jaxrl_fa.planning.solutions import Solution, solve


class Analysis:
    """Each attribute is worked out when it is first read. `diameter` takes S solves."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp

    @cached_property
    def kind(self) -> str:
        """The first that holds: "ergodic" (every policy's chain is irreducible), "communicating",
        "weakly communicating", "multichain"."""
        return structure.kind(self._mdp)

    @cached_property
    def diameter(self) -> float:
        return structure.diameter(self._mdp)

    @property
    def gain(self) -> Any:
        """The optimal gain: a number, or one for each state where they differ."""
        return self._solution.gain

    @property
    def span(self) -> float:
        """The span of the optimal bias."""
        return float(np.ptp(self._solution.value))

    @cached_property
    def smallest_gap(self) -> float:
        """The least positive v*(s) - q*(s, a), among the actions that keep the optimal gain; inf if there is none."""
        mdp, scale = self._mdp, reward_range(self._mdp)[1]
        rewards, gains = np.where(mdp.allowed, mdp.rewards, -np.inf), np.broadcast_to(self.gain, mdp.states)
        q = bellman.gain_keeping_q(mdp.kernel.expect, rewards / scale, gains / scale, self._solution.value / scale)
        gaps = q.max(axis=1, keepdims=True) - q
        return float(scale * gaps.min(where=gaps > 1e-9, initial=np.inf))

    @property
    def kappa(self) -> float | None:
        """For an MNL model, the least product of the probabilities of two successors of one pair, at its own θ.
        The theorems take the least over a ball of parameters, which is no larger."""
        if not isinstance(self._mdp, MNLMDP):
            return None
        lists, probabilities = self._mdp.successors, self._mdp.kernel[0]
        listed = self._mdp.allowed[..., None] if lists is None else lists >= 0
        padded = np.pad(np.where(listed, probabilities, np.inf), [(0, 0), (0, 0), (0, 1)], constant_values=np.inf)
        least = np.sort(padded, axis=-1)[..., :2]
        return float(least[np.isfinite(least[..., 1])].prod(axis=-1).min(initial=1.0))

    @cached_property
    def _solution(self) -> Solution:
        return solve(self._mdp, tolerance=1e-13 * reward_range(self._mdp)[1])

    def __repr__(self) -> str:
        names = ["kind", "gain", "span", "smallest_gap"] + ["diameter"] * (self._mdp.states <= 200)
        names += ["kappa"] * (self.kappa is not None)
        return f"Analysis({', '.join(f'{name}={_short(getattr(self, name))}' for name in names)})"


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def analyze(mdp: MDP) -> Analysis:
    """The model's `kind`, `diameter`, `span`, `gain`, `smallest_gap` and, for an MNL model, `kappa`."""
    return Analysis(check_model("mdp", mdp))
