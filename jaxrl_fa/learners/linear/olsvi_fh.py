"""OLSVI.FH: Wei, Jafarnia-Jahromi, Luo and Jain, AISTATS 2021."""

import math
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_fa.learners.base import Card, Number, number, size
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.linear.lsvi_ucb import LeastSquaresIteration
from jaxrl_fa.learners.view import View
from jaxrl_fa.models import AverageReward


class OLSVIFH(LeastSquaresIteration):
    """OLSVI.FH: LSVI-UCB on artificial episodes, for linear MDPs under average reward. Regret Õ(T^¾).

    Nothing is reset between episodes, all stages share one regression, and T may cut the last episode short. V is
    capped at the number of stages left, or at H with `variant="paper"`. Each episode ends short-sightedly, so one run's
    regret grows linearly, at a rate that falls with H. No formula here was checked against the paper's text.

    Attributes:
        horizon: H, the length of an episode; by default max(√sp T^¼ / d^¾, (sp T / d²)^⅓), rounded up and at most T.
            Each value compiles anew.
        span: a bound on the span of the optimal bias, in reward units. It only sets the default `horizon`.
        radius: β / H. The theorem has 40 d sqrt(log(T / p)).
        regularization: λ, for features of norm at most 1; by default 0.01. The theorem has 1.
    """

    settings = (AverageReward,)  # type: ignore[assignment]
    card = Card(
        "span",
        "Õ(√sp (dT)^¾ + (sp dT)^⅔)",
        "Wei, Jafarnia-Jahromi, Luo and Jain, AISTATS 2021",
        "V capped at the stages left; rewards not regressed with V; V kept at least 0",
        "Rewards not regressed with V; V kept at least 0",
    )
    horizon: Any = size()
    span: Number = number(None)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = self.with_constants(0.2)
        if self.horizon is None or self.span is not None:
            span = bounds.span if self.span is None else self.span
            horizon = _theorem_horizon(span / view.reward_scale, view.dim, int(view.steps))
            if self.horizon not in (None, horizon):
                raise ValueError(
                    f"span={span:g} only sets the horizon, here to {horizon}, not {self.horizon}; pass one."
                )
            learner = learner.replace(span=span, horizon=horizon)
        learner.check_size(view)
        return learner

    def episode_length(self, view: View) -> int:
        return int(self.horizon)

    def theorem_radius(self, view: View) -> Array:
        return 40 * view.dim * jnp.sqrt(jnp.log(view.steps / self.failure_probability))


def _theorem_horizon(span: float, dim: int, steps: int) -> int:
    length = max(span**0.5 * steps**0.25 / dim**0.75, (span * steps / dim**2) ** (1 / 3))
    return max(1, math.ceil(min(length, steps)))
