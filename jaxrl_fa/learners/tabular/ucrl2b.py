"""UCRL2B: Fruit, Pirotta and Lazaric, 2020."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from jaxrl_fa.learners.base import Card, Moment
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.tabular.ucrl2 import UCRL2, visits
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.tabular_sets import Box


class Bernstein(UCRL2):
    """UCRL2 with an empirical Bernstein interval around each transition probability."""

    card: ClassVar[Card | None] = None

    def plausible(self, view: View, counts: Int[Array, "U A S"], now: Moment) -> Box:
        n, p = visits(counts).astype(float), counting.frequencies(view, counts)
        level = jnp.log(6 * view.states * view.actions * n / self.failure_probability) if self.theory else self.radius
        half_width = self.bonus * (2 * jnp.sqrt(p * (1 - p) * level / n) + 6 * level / n)
        return Box(jnp.maximum(p - half_width, 0.0), jnp.minimum(p + half_width, 1.0) * counting.candidates(view))


class UCRL2B(Bernstein):
    """UCRL2B: extended value iteration over entrywise Bernstein intervals. Regret Õ(sqrt(D U S A T)).

    The sweeps are damped, as in the paper, so there is no other `variant`.

    Attributes:
        radius: L in the half-width 2 sqrt(P̂ (1 - P̂) L / n) + 6 L / n. The theorem has L = log(6 S A n / p).
    """

    card = Card(
        "none",
        "Õ(√(DUSAT))",
        "Fruit, Pirotta and Lazaric, 2020",
        "Damping starts after 20 sweeps; unknown rewards get the interval of UCRL2",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variant == "paper":
            raise ValueError('UCRL2B has one structure, with damped sweeps as in its paper; drop variant="paper".')
