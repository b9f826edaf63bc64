"""RRL-MNL and ORRL-MNL: Cho, Hwang, Lee and Oh, NeurIPS 2024."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxrl_fa.estimation import newton
from jaxrl_fa.estimation.ellipsoid import Ellipsoid, times
from jaxrl_fa.lanes import fold, lanes_last
from jaxrl_fa.learners.base import Card, Number, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.mnl import logistic
from jaxrl_fa.learners.mnl.backward import PAPER_DEPARTURES, NewtonOnline, Online, Reading
from jaxrl_fa.learners.mnl.kappa import LARGEST_KAPPA, least_product
from jaxrl_fa.learners.view import View

_PAPER = "Cho, Hwang, Lee and Oh, NeurIPS 2024"
_DEPARTURES = f"Data pooled over stages; the range of V in place of H; {PAPER_DEPARTURES}"


class RRLMNL(Online):
    """RRL-MNL: an online estimate with A = λ I + (κ/2) Σ φ φᵀ, and the bonus max_m ⟨φ̂, ξ_m⟩.

    φ̂ is the successor's feature that is longest in A⁻¹. Each stage draws M = ⌈1 - log H / log Φ(1)⌉ vectors ξ from
    N(0, (H α)² A⁻¹).

    Attributes:
        radius: α.
        kappa: κ. By default 1 / U², its value at θ = 0; with `theory=True` a lower bound over the ball.
    """

    card = Card("‖θ‖", "Õ(d^1.5 H^1.5 √T / κ)", _PAPER, _DEPARTURES, PAPER_DEPARTURES)
    practical_radius = 0.25
    kappa: Number = number(None, 0, LARGEST_KAPPA, "(]")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = super().resolve(view, bounds)
        if self.theory and self.kappa is None:
            return learner.replace(kappa=least_product(view, learner.ball_radius(view)))
        return learner.with_defaults(kappa=min(LARGEST_KAPPA, 1 / logistic.most_successors(view) ** 2))

    def update(
        self, view: View, fit: Ellipsoid, rows: Array, listed: Array, outcome: Array, active: Array
    ) -> Ellipsoid:
        return newton.gram_update(fit, rows, listed, outcome, self.kappa, self.ball_radius(view), active)

    def proved_radius(self, view: View, samples: Array) -> Array:
        features, ball = samples * logistic.most_successors(view), self.ball_radius(view)
        information = 8 * view.dim / self.kappa * jnp.log1p(features / (view.dim * self.regularization))
        peels = 1 + jnp.maximum(jnp.ceil(2 * jnp.log2(features * ball)), 0.0)
        noise = (32 * ball / 3 + 16 / self.kappa) * jnp.log(peels * samples**2 / self.failure_probability)
        return jnp.sqrt(information + noise + 2 * math.sqrt(2) + 2 * self.regularization * ball**2)

    def sample_size(self, view: View) -> int:
        return _enough_draws(view.horizon)

    def unit_bonus(self, view: View, reading: Reading, radius: Array, normals: Array) -> Array:
        norms = logistic.squared_norms(reading.gram)
        return radius * lanes_last(_dominant_maximum)(view.features, times(normals.T, reading.root.T), norms)


class ORRLMNL(NewtonOnline):
    """ORRL-MNL: the online Newton step, and the bonus Σ_i p_i max_m ⟨φ̄_i, ξ_m⟩ + H B₂.

    Each stage draws M = ⌈1 - log(H U) / log Φ(1)⌉ vectors ξ from N(0, (H β)² Σ⁻¹). The U of M counts the model's
    slots for successors.

    Attributes:
        radius: β.
    """

    card = Card("‖θ‖", "Õ(d^1.5 H^1.5 √T + d² H² / κ)", _PAPER, _DEPARTURES, PAPER_DEPARTURES)
    practical_radius = 0.5

    def sample_size(self, view: View) -> int:
        return _enough_draws(view.horizon * view.successors.shape[-1])

    def unit_bonus(self, view: View, reading: Reading, radius: Array, normals: Array) -> Array:
        random = lanes_last(_centred_maxima)(view.features, times(normals.T, reading.root.T), reading.probabilities)
        return radius * random + logistic.second_order(radius, reading.gram)


def _enough_draws(events: int) -> int:
    """M: enough draws that so many maxima are all optimistic with a constant probability."""
    return math.ceil(1 - math.log(events) / math.log(NormalDist().cdf(1)))


def _dominant_maximum(features: Array, xi: Float[Array, "M d"], norms: Float[Array, "K A S"]) -> Float[Array, "A S"]:
    """max_m ⟨φ̂, ξ_m⟩."""
    largest = _over_draws(lambda moves: moves, features, xi)
    return jnp.take_along_axis(largest, norms.argmax(axis=0)[None], 0)[0]


def _centred_maxima(features: Array, xi: Float[Array, "M d"], p: Float[Array, "U A S"]) -> Float[Array, "A S"]:
    """Σ_i p_i max_m ⟨φ̄_i, ξ_m⟩."""

    def centred(moves: Array) -> tuple[Array, Array]:
        mean = fold(jnp.add, jnp.multiply, p[1:], moves)
        return -mean, moves - mean

    first, others = _over_draws(centred, features, xi)
    return p[0] * first + fold(jnp.add, jnp.multiply, p[1:], others)


def _over_draws(term: Callable[[Array], Any], features: Array, xi: Float[Array, "M d"]) -> Any:
    """The greatest `term` of the slots' ⟨φ, ξ_m⟩. One draw at a time keeps the tables in the cache."""
    rows = _by_slot(features)

    def larger(best: Any, draw: Array) -> tuple[Any, None]:
        return jax.tree.map(jnp.maximum, best, term(jnp.tensordot(rows, draw, 1))), None

    return lax.scan(larger, term(jnp.tensordot(rows, xi[0], 1)), xi[1:])[0]


def _by_slot(features: Float[Array, "S A U d"]) -> Float[Array, "K A S d"]:
    return features.swapaxes(0, 2)[1:]
