"""UCRL-MNL (Hwang and Oh, AAAI 2023) and UCRL-MNL+ (Cho, Hwang, Lee and Oh, NeurIPS 2024)."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_fa.estimation import likelihood
from jaxrl_fa.learners.base import Card, Moment, Number, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.mnl import logistic
from jaxrl_fa.learners.mnl.backward import PAPER_DEPARTURES, Backward, NewtonOnline, Reading
from jaxrl_fa.learners.mnl.kappa import LARGEST_KAPPA, least_product
from jaxrl_fa.learners.view import View


class UCRLMNL(Backward):
    """UCRL-MNL: ridge maximum likelihood on all the data, and the bonus 2 H β max ‖φ‖ in A⁻¹.

    Attributes:
        radius: β.
        kappa: κ, which only the theorem's β reads. By default a lower bound over the ball.
        max_iterations: a fit that has not converged after so many Newton steps is counted in `unsettled_plans`.
    """

    card = Card(
        "‖θ‖",
        "Õ(d H^1.5 √T / κ)",
        "Hwang and Oh, AAAI 2023",
        f"The range of V in place of H; {PAPER_DEPARTURES}",
        PAPER_DEPARTURES,
    )
    practical_radius = 0.5
    kappa: Number = number(None, 0, LARGEST_KAPPA, "(]")
    max_iterations: Number = number(50.0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kappa is not None and not self.theory:
            raise ValueError("kappa enters only the theorem's radius; pass theory=True, or drop kappa.")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = super().resolve(view, bounds)
        if self.theory and self.kappa is None:
            return learner.replace(kappa=least_product(view, learner.ball_radius(view)))
        return learner

    def prior(self, view: View) -> likelihood.Fit:
        root = jnp.eye(view.dim) / jnp.sqrt(self.regularization)
        return likelihood.Fit(jnp.zeros(view.successors.shape, jnp.int32), jnp.zeros(view.dim), root)

    def learn(self, view: View, fit: Any, steps: tuple[Array, ...], seen: Array, now: Moment) -> tuple[Any, Array]:
        states, actions, following = steps
        slots = jnp.argmax(view.successors[states, actions] == following[:, None], axis=1)
        data = fit.counts.at[states, actions, slots].add(seen.astype(jnp.int32)), view.features, view.successors >= 0
        return likelihood.maximise(*data, self.regularization, fit.centre, self.max_iterations, now.active)

    def proved_radius(self, view: View, samples: Array) -> Array:
        information = view.dim * jnp.log1p(samples * logistic.most_successors(view) / (view.dim * self.regularization))
        noise = jnp.sqrt(information - 2 * jnp.log(self.failure_probability))
        return (noise + jnp.sqrt(self.regularization) * self.ball_radius(view)) / self.kappa

    def unit_bonus(self, view: View, reading: Reading, radius: Array, normals: Array) -> Array:
        return 2 * radius * jnp.sqrt(logistic.squared_norms(reading.gram).max(axis=0))


class UCRLMNLPlus(NewtonOnline):
    """UCRL-MNL+: the online Newton step, and the bonus H (B₁ + B₂).

    B₁ + B₂ is the paper's bound on the prediction error. The appendix that states the algorithm was not checked.

    Attributes:
        radius: β.
    """

    card = Card(
        "‖θ‖",
        "Õ(d H^1.5 √T + d² H² / κ)",
        "Cho, Hwang, Lee and Oh, NeurIPS 2024",
        f"Data pooled over stages; the range of V in place of H; {PAPER_DEPARTURES}",
        PAPER_DEPARTURES,
    )
    practical_radius = 1.0

    def unit_bonus(self, view: View, reading: Reading, radius: Array, normals: Array) -> Array:
        first_order = logistic.first_order(radius, reading.probabilities, reading.gram)
        return first_order + logistic.second_order(radius, reading.gram)
