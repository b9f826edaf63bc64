"""γ-LSCVI-UCB with a random draw in place of its bonus."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxrl_fa.estimation import design
from jaxrl_fa.learners.base import Card, Moment, Number, number, option
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.linear.lscvi_ucb import LSCVIUCB, Plan, Window
from jaxrl_fa.learners.optimist import Redrawing
from jaxrl_fa.learners.view import View


class Memory(NamedTuple):
    design: design.Design
    plan: Plan
    window: Window
    expiry: Float[Array, ""]  # the draw serves no step after this


class SampledLSCVIUCB(Redrawing, LSCVIUCB):
    """γ-LSCVI-UCB with posterior sampling, for linear MDPs. It has no guarantee.

    Each plan draws one ξ from N(0, β² Λ⁻¹), and all its sweeps add ⟨φ, ξ⟩ in place of the bonus. Draws expire: see
    `Redrawing`. The other arguments are those of `LSCVIUCB`.

    Attributes:
        radius: β / H.
    """

    card = Card(
        "span",
        "No guarantee",
        "A variant of Hong, Chae, Zhang, Lee and Tewari, AISTATS 2025",
        "A Gaussian draw replaces the bonus, and expires as t grows; the sweeps stop when they settle",
        "A Gaussian draw replaces the bonus, and expires as t grows",
    )
    adaptive: bool = option(False)
    redraw: Number = number(1.02, 1, ends="[]")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        return LSCVIUCB.resolve(self.with_radius(0.35), view, bounds)

    def start(self, view: View, now: Moment) -> Any:
        return Memory(*super().start(view, now), jnp.zeros(()))

    def _bonus(self, view: View, fit: design.Fit, now: Moment) -> Float[Array, " pairs"]:
        return self._beta(view) * (now.normal(view.dim) @ fit.root @ view.rows.T)
