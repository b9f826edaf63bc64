"""UCLK: Zhou, He and Gu, 2021; and UCLK+: Zhou, Gu and Szepesvári, 2021."""

import math
from typing import Self

import jax.numpy as jnp
from jax import Array

from jaxrl_fa.estimation import radii
from jaxrl_fa.learners.base import Card, Moment, Number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.mixture.doubling import Doubling
from jaxrl_fa.learners.optimist import sweep_limit
from jaxrl_fa.learners.view import View
from jaxrl_fa.models import Discounted
from jaxrl_fa.planning.optimistic import ConfidenceSet, Sweeps, in_slots, slot_states, value_range

_DEPARTURES = (
    "A closed form in place of the cone program; damped sweeps that stop on their residual; V less its minimum"
)


class DiscountedDoubling(Doubling):
    """Discounted extended value iteration with the setting's γ and no clipping; H = 1 / (1 - γ)."""

    settings = (Discounted,)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        self._check_size(view)
        return self._with_constants(view, bounds).with_defaults(max_sweeps=sweep_limit(view.setting.gamma, view))

    def _width(self, view: View) -> Number:
        return 1 / (1 - view.setting.gamma)

    def _sweeps(self, view: View) -> Sweeps:
        return self._clipped_sweeps(view, view.setting.gamma, math.inf)

    def _targets(self, view: View, plausible: ConfidenceSet, values: Array) -> Array:
        if self.variant != "paper":
            return values
        # The sweeps drop V's level. At their fixed point, a backup of V - min V has the minimum (1 - γ) min V.
        ahead = in_slots(values, slot_states(view.successors))
        q = view.planning_rewards + view.setting.gamma * jnp.clip(plausible.best_mean(ahead), *value_range(ahead))
        return jnp.minimum(values + q.max(axis=0).min() * self._width(view), self._width(view))


class UCLK(DiscountedDoubling):
    """UCLK: extended value iteration with value-targeted regression, for discounted linear mixtures.
    Regret Õ(d √T / (1 - γ)²).

    Only that bound was checked against the paper's text. The default takes UCLK-C's closed form for the inner maximum
    and regresses V - min V; `variant="paper"` solves the cone programs and regresses V.

    Attributes:
        radius: β.
        theta_norm: B. The theorem assumes B = √d, which its radius takes unless B is larger.
    """

    card = Card(
        "‖θ‖",
        "Õ(d √T / (1-γ)²)",
        "Zhou, He and Gu, 2021",
        f"{_DEPARTURES}; with theory=True, B in place of √d where it is larger",
        "The sweeps stop on their residual; with theory=True, B in place of √d where it is larger",
    )

    @property
    def weighted(self) -> bool:
        return False

    def _theorem_regularization(self, view: View) -> float:
        return self._width(view) ** 2

    def _theorem_radii(self, view: View, now: Moment) -> tuple[Array, ...]:
        dim, width, regularization, bound, p = self._theorem_constants(view)
        # The theorem lets φ_V have norm √d H, which counts as d T steps of norm H.
        steps = dim * view.steps.astype(float)
        return (radii.plain_ridge(steps, dim, width, regularization, jnp.maximum(bound, dim**0.5), p),)


class UCLKPlus(DiscountedDoubling):
    """UCLK+: UCLK with UCLK-C's variance-weighted regression and radii, for H = 1 / (1 - γ).
    Regret Õ(d √T / (1 - γ)^1.5).

    It was not checked against the paper's text. It departs from the paper as UCLK does.

    Attributes:
        radius: β̂ and β̌; β̃ is H² / 4 times it.
    """

    card = Card(
        "‖θ‖",
        "Õ(d √T / (1-γ)^1.5)",
        "Zhou, Gu and Szepesvári, 2021",
        f"{_DEPARTURES}; with theory=True, H⁴ inside the logarithm of β̃",
        "The sweeps stop on their residual; with theory=True, H⁴ inside the logarithm of β̃",
    )
