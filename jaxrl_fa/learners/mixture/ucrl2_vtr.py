"""UCRL2-VTR: Wu, Zhou and Gu, 2022."""

import math
from typing import Self

import jax.numpy as jnp
from jax import Array

from jaxrl_fa.estimation import radii
from jaxrl_fa.learners.base import Card, Moment, Number, number, option
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.mixture.doubling import Doubling
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import ConfidenceSet, Sweeps


class UCRL2VTR(Doubling):
    """UCRL2-VTR: undiscounted extended value iteration with value-targeted regression, for communicating linear
    mixtures. Regret Õ(d √(D T)) with Bernstein's bonus, and Õ(d D √T) with Hoeffding's.

    The formulas were checked against a third party's code for the algorithm, not against the paper's text. The default
    takes UCLK-C's closed form for the inner maximum, and clips the span of V to D, which the paper's V obeys while the
    ellipsoid holds the true θ. `variant="paper"` solves the cone programs and does not clip.

    Attributes:
        inequality: "bernstein" weights each step by its variance; "hoeffding" does not.
        diameter: D, a bound. It must be given where the model's own is infinite.
        radius: β, or β̂ and β̌; β̃ is D² / 16 times it.
        tolerance: the sweeps stop when the change in V has a span of at most this over √T.
    """

    card = Card(
        "diameter, ‖θ‖",
        "Õ(d √(DT))",
        "Wu, Zhou and Gu, 2022",
        "A closed form in place of the cone program; damped sweeps; values clipped to the diameter; "
        "with theory=True, D⁴/16 inside the logarithm of β̃",
        "With theory=True, D⁴/16 inside the logarithm of β̃",
    )
    inequality: str = option("bernstein", "hoeffding")
    diameter: Number = number(None)
    tolerance: Number = number(1.0)

    @property
    def weighted(self) -> bool:
        return self.inequality == "bernstein"

    def resolve(self, view: View, bounds: Bounds) -> Self:
        self._check_size(view)
        diameter = bounds.diameter(exact=self.theory) if self.diameter is None else self.diameter
        if diameter == math.inf:
            raise ValueError(
                "UCRL2VTR needs a finite diameter, but some state of this model cannot be reached from another; "
                "use UCLKC, which needs only a finite span, or pass diameter= to run without a guarantee."
            )
        learner = self.replace(diameter=diameter)._with_constants(view, bounds)
        return learner.with_defaults(max_sweeps=math.ceil(100 + 10 * diameter * math.log(view.steps)))

    def _width(self, view: View) -> Array:
        # Only a model with one state has a diameter below 1.
        return jnp.maximum(self.diameter, 1.0)

    def _limits(self, view: View) -> tuple[Array, Array]:
        return -self._width(view) / 2, self._width(view) / 2

    def _theorem_radii(self, view: View, now: Moment) -> tuple[Array, ...]:
        constants = now.step.astype(float), *self._theorem_constants(view)
        return radii.centred_weighted_ridge(*constants) if self.weighted else (radii.plain_ridge(*constants),)

    def _sweeps(self, view: View) -> Sweeps:
        return self._clipped_sweeps(view, 1.0, math.inf if self.variant == "paper" else self._width(view))

    def _targets(self, view: View, plausible: ConfidenceSet, values: Array) -> Array:
        return values - values.max() / 2
