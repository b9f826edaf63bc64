"""UCLK-C: Chae, Hong, Zhang, Tewari and Lee, AISTATS 2025."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from jaxrl_fa.estimation.value_targets import Weighting
from jaxrl_fa.learners.base import Card, Moment, Number, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.mixture.doubling import Doubling
from jaxrl_fa.learners.optimist import LEAST_WIDTH, Adapting, discount, sweep_limit
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import Sweeps

_RADIUS = 2.0
# For targets in [0, 1]. Its radii do not follow β̂: smaller ones make the estimate trust variances that it barely knows.
LOCAL_WEIGHTING = Weighting(low=0, high=1, floor=0.01, mean_radius=0.5, square_radius=0.1)


class UCLKC(Doubling, Adapting):
    """UCLK-C: clipped discounted value iteration with variance-weighted regression, for linear mixtures.
    Regret Õ(d sqrt(sp T) + sp sqrt(d T)).

    The paper maximises over the parameters in the ellipsoid that give a valid kernel, by a cone program for each pair
    and sweep; so does `variant="paper"`. The default keeps the equations that make rows sum to 1, drops the
    inequalities that make them non-negative, and clamps each mean to the values of the pair's successors. That has a
    closed form and stays optimistic, but the paper's proof that the sweeps converge does not cover it.

    The paper's weights are at most d / H², so its ellipsoid is as wide as the span however small the noise. By default
    each step's target is W mapped onto [0, 1] over the pair's successors, and σ² is at least 0.01, which makes β̂ a
    number of standard deviations. `adaptive=False` restores the paper's targets and floor.

    Attributes:
        span: a bound on the span of the optimal bias, in reward units; values are clipped to H = 2 span.
        theta_norm: B, a bound on ‖θ‖.
        radius: β̂. In the paper's form it is also β̌, and β̃ is H² / 4 times it. Unless `variant="paper"`, β̂ is measured
            from `estimate`, the parameter nearest to θ̂ whose rows sum to 1, so that a small radius never leaves an
            empty set.
        regularization: λ for normalised features: 4 / B², or 1 / B² in the paper's form.
        gamma: by default 1 - sqrt(d / (H T)).
        tolerance: the sweeps stop when the change in V has a span of at most this over √T.
    """

    card = Card(
        "span, ‖θ‖",
        "Õ(d √(sp T) + sp √(dT))",
        "Chae, Hong, Zhang, Tewari and Lee, AISTATS 2025",
        "Targets scaled to each pair's successors; a closed form in place of the cone program; damped sweeps that "
        "stop on their residual",
        "The sweeps stop on their residual",
        "A closed form in place of the cone program; damped sweeps that stop on their residual",
    )
    span: Number = number(None)
    gamma: Number = number(None, 0, 1)

    @property
    def local(self) -> bool:
        return self.adaptive

    def resolve(self, view: View, bounds: Bounds) -> Self:
        self._check_size(view)
        learner = self.with_form(_RADIUS, 1.0).with_defaults(span=bounds.span, theta_norm=bounds.theta_norm)
        learner = learner.with_defaults(
            # Either default makes the first ellipsoid the ball of radius B.
            regularization=learner._theorem_regularization(view) * (_RADIUS**2 if learner.adaptive else 1),
            gamma=discount(view.dim, 2 * learner.span / view.reward_scale, view),
        )
        return learner.with_defaults(max_sweeps=sweep_limit(learner.gamma, view))

    def _width(self, view: View) -> Array:
        return jnp.maximum(2 * self.span / view.reward_scale, LEAST_WIDTH)

    def _weighting(self, view: View, now: Moment) -> Weighting | None:
        return LOCAL_WEIGHTING if self.adaptive else super()._weighting(view, now)

    def _sweeps(self, view: View) -> Sweeps:
        return self._clipped_sweeps(view, self.gamma, self._width(view))
