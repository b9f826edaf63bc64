"""LSVI-UCB: Jin, Yang, Wang and Jordan, COLT 2020."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation import design
from jaxrl_fa.learners.base import Card, Moment, Number, Outcome, number, option
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.episodic import Episodic
from jaxrl_fa.learners.view import View
from jaxrl_fa.models.checks import MAX_ENTRIES
from jaxrl_fa.planning.backward import backward_plan


class Memory(NamedTuple):
    data: design.Counts | design.Sums
    policy: Int[Array, "H S"]


class Model(NamedTuple):
    weights: Float[Array, "S d"]  # (Λ⁻¹ C)ᵀ, so that w = V @ weights
    paid: Float[Array, "A S"]  # r + β ‖φ‖


class LeastSquaresIteration(Episodic):
    """Before each episode, backwards: w = Λ⁻¹ Σ φ V(s'), Q = r + ⟨φ, w⟩ + β ‖φ‖ in Λ⁻¹, and V = max Q up to a cap."""

    model_class = "linear"
    regularization: Number = number(None, ends="()")

    def stage_axis(self, view: View) -> tuple[int, ...]:
        """(H,) if each stage has a regression of its own."""
        return ()

    def theorem_radius(self, view: View) -> Array:
        """β / H."""
        raise NotImplementedError

    def with_constants(self, radius: float) -> Self:
        # The fit values an untried direction at 0, so only its bonus β / √λ can get it tried: that must exceed H.
        return self.with_radius(radius).with_defaults(regularization=1.0 if self.theory else 0.01)

    def check_size(self, view: View) -> None:
        regression = math.prod(self.stage_axis(view)) * view.dim * max(view.dim, view.allowed.size)
        entries = max(self.episode_length(view) * view.states, regression)
        if entries > MAX_ENTRIES:
            raise ValueError(
                f"A plan would need an array of {entries:,} entries, past the limit of {MAX_ENTRIES:,}; "
                "use a shorter horizon, fewer features, or one regression for all stages."
            )

    def start(self, view: View, now: Moment) -> Memory:
        data = design.no_data(view.rows, view.states, *self.stage_axis(view))
        return Memory(data, jnp.zeros((self.episode_length(view), view.states), jnp.int32))

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        pair, feature = outcome.action * view.states + now.state, view.features[now.state, outcome.action]
        stage = [self.stage(view, now)] if self.stage_axis(view) else []
        return memory._replace(data=memory.data.add(pair, feature, outcome.next_state, now.active, *stage))

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        horizon = self.episode_length(view)
        beta = self.bonus * horizon * (self.theorem_radius(view) if self.theory else self.radius)

        def fitted(data: design.Counts | design.Sums) -> Model:
            fit = design.regress(data, view.rows, self.regularization)
            norms = jnp.sqrt(fit.squared_norms).reshape(view.actions, view.states)
            return Model(fit.weights.rows, view.planning_rewards + beta * norms)

        def backup(values: Array, model: Model) -> Float[Array, "A S"]:
            return model.paid + (values @ model.weights @ view.rows.T).reshape(model.paid.shape)

        caps = jnp.full(horizon, horizon, float) if self.variant == "paper" else self.stages_left(view)
        ties = now.uniform(view.actions, view.states)
        if self.stage_axis(view):
            plan = backward_plan(backup, caps, ties, jax.vmap(fitted)(memory.data))
        else:
            pooled = fitted(memory.data)
            plan = backward_plan(lambda values, _: backup(values, pooled), caps, ties)
        return memory._replace(policy=plan.policy), jnp.bool_(True)

    def estimate(self, view: View, memory: Memory) -> Array:
        """From the data of all stages."""
        data = jax.tree.map(lambda stages: stages.sum(axis=0), memory.data) if self.stage_axis(view) else memory.data
        return design.regress(data, view.rows, self.regularization).weights.rows.T / view.feature_scale


class LSVIUCB(LeastSquaresIteration):
    """LSVI-UCB: least-squares value iteration for linear MDPs with a finite horizon H. Regret Õ(√(d³ H³ T)).

    By default the stages pool their data, and V is capped at the number of stages left. `variant="paper"` keeps a
    regression for each stage and caps V at H. The paper also regresses the rewards; here they are added as told.

    Attributes:
        radius: β / H. The theorem has d sqrt(log(2 d T / p)).
        regularization: λ, for features of norm at most 1; by default 0.01. The theorem has 1.
        per_stage: keep a regression for each stage.
    """

    card = Card(
        "none",
        "Õ(√(d³ H³ T))",
        "Jin, Yang, Wang and Jordan, COLT 2020",
        "Data pooled over stages; V capped at the stages left; rewards not regressed with V; V kept at least 0",
        "Rewards not regressed with V; V kept at least 0",
    )
    per_stage: bool = option(False, True)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = self.with_constants(0.35).replace(per_stage=self.per_stage or self.variant == "paper")
        learner.check_size(view)
        return learner

    def stage_axis(self, view: View) -> tuple[int, ...]:
        return (view.horizon,) if self.per_stage else ()

    def theorem_radius(self, view: View) -> Array:
        return view.dim * jnp.sqrt(jnp.log(2 * view.dim * (view.steps / self.failure_probability)))
