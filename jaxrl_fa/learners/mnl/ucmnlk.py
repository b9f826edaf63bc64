"""UCMNLK: Park, Kwon and Lee, AISTATS 2025."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation import ellipsoid, newton
from jaxrl_fa.estimation.ellipsoid import Ellipsoid
from jaxrl_fa.lanes import lanes_last
from jaxrl_fa.learners.base import Card, Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.mnl import logistic
from jaxrl_fa.learners.optimist import Adapting, discount, lasting_tolerance, plan_group, step_block, sweep_limit
from jaxrl_fa.learners.view import View
from jaxrl_fa.models import AverageReward, Discounted
from jaxrl_fa.planning.confidence_sets import L1Ball, slot_gram
from jaxrl_fa.planning.optimistic import ConfidenceSet, Sweeps, optimistic_plan


class Memory(NamedTuple):
    fit: Ellipsoid
    features: Float[Array, "S K d"]  # of each state's action, whitened
    ball: newton.Ball
    policy: Int[Array, " S"]


class UCMNLK(logistic.OnlineNewton, Adapting):
    """UCMNLK: discounted extended value iteration with the online Newton step, for MNL models. Regret Õ(d D √T).

    The planning loop, γ and the paper's L1 radius follow its author's code and were not checked against its text.
    By default the bonus follows the covariance of the features with V, where an L1 ball pays for V's whole range.
    `adaptive=False` plans over the ball, with a tighter radius than the paper's; `variant="paper"` takes B₁ + B₂.
    All three cover the ellipsoid.
    Where the diameter is infinite, H = 2 span replaces it and values are clipped to H; no published proof covers that.
    Under `Discounted` it plans with the setting's γ and is told no diameter. Regret Õ(d √T / (1 - γ)²).

    Attributes:
        diameter, span: bounds, the second in reward units. By default the diameter is used where it is finite;
            give `span` to clip instead.
        radius: β.
        gamma: under average reward, by default 1 - sqrt(d / (D T)).
        tolerance: the sweeps stop when the change in V has a span of at most this over √T.
    """

    settings = (AverageReward, Discounted)
    card = Card(
        "diameter (not if discounted), ‖θ‖",
        "Õ(d D √T); discounted Õ(d √T / (1 - γ)²)",
        "Park, Kwon and Lee, AISTATS 2025",
        "A tighter bound than the L1 ball of the paper; damped sweeps that stop on their residual",
        "The sweeps stop on their residual",
    )
    diameter: Number = number(None, ends="[]")
    span: Number = number(None, ends="[]")
    gamma: Number = number(None, 0, 1)
    tolerance: Number = number(0.1)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = self.with_form(2.0, 2.0).with_estimator(view, bounds)
        if isinstance(view.setting, Discounted):
            learner = learner._discounted(view.setting.gamma)
        if learner.diameter is None:
            learner = learner.replace(diameter=bounds.diameter(exact=self.theory) if self.span is None else math.inf)
        learner = learner.with_defaults(span=bounds.span if learner.diameter == math.inf else math.inf)
        learner = learner.with_defaults(gamma=discount(view.dim, min(learner.diameter, learner._width(view)), view))
        return learner.with_defaults(max_sweeps=sweep_limit(learner.gamma, view))

    def start(self, view: View, now: Moment) -> Memory:
        others = view.successors.shape[-1] - 1
        fit = ellipsoid.prior(view.dim, self.regularization, rank=others)
        features, policy = jnp.zeros((view.states, others, view.dim)), jnp.zeros(view.states, jnp.int32)
        return Memory(fit, features, self._ball(view, fit), policy)

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.policy[now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        rows, slots = memory.features[now.state], view.successors[now.state, outcome.action, 1:]
        seen = rows, slots >= 0, slots == outcome.next_state
        return memory._replace(fit=newton.newton_update(memory.fit, *seen, self.step_size, memory.ball, now.active))

    def hold(self, view: View, memory: Memory, steps: int) -> Memory:
        return memory._replace(fit=ellipsoid.hold(memory.fit, steps * memory.features.shape[1]))

    def release(self, view: View, memory: Memory) -> Memory:
        return memory._replace(fit=ellipsoid.release(memory.fit))

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return (now.step == 1) | (memory.fit.growth > ellipsoid.DOUBLED)

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        fit = ellipsoid.rewhiten(memory.fit)
        plausible = self.plausible(view, fit, now)
        plan = optimistic_plan(plausible, view.successors, self.sweeps(view), now.uniform, now.active)
        features = ellipsoid.whiten(fit, view.features[jnp.arange(view.states), plan.policy, 1:])
        return memory._replace(fit=fit, features=features, ball=self._ball(view, fit), policy=plan.policy), plan.settled

    def plausible(self, view: View, fit: Ellipsoid, now: Moment) -> ConfidenceSet:
        """The transitions that a plan chooses from."""
        build: Callable[..., ConfidenceSet] = logistic.tilts if self.adaptive else self._l1_ball
        return lanes_last(build)(view.features, logistic.slot_logits(view, fit.centre), fit.root, self.beta(view, now))

    def beta(self, view: View, now: Moment) -> Array:
        return self.bonus * (self.newton_radius(view, now.step.astype(float)) if self.theory else self.radius)

    def sweeps(self, view: View) -> Sweeps:
        tolerance = lasting_tolerance(self.tolerance, view)
        return Sweeps(view.planning_rewards, self.gamma, self._width(view), tolerance, self.max_sweeps, self.damping)

    def costs(self, view: View) -> Costs:
        return Costs(
            view.dim**2, plan=30 + view.successors.size / 4, block=step_block(view, 16), group=plan_group(view)
        )

    def estimate(self, view: View, memory: Memory) -> Array:
        return memory.fit.centre / view.feature_scale

    def _discounted(self, gamma: float) -> Self:
        if self.gamma not in (None, gamma):
            raise ValueError(f"gamma is {self.gamma}, but the setting discounts by {gamma}; drop gamma.")
        if self.diameter not in (None, math.inf):
            raise ValueError("The diameter only sets γ, which a discounted setting gives; drop diameter.")
        return self.with_defaults(gamma=gamma, diameter=math.inf, span=math.inf)

    def _ball(self, view: View, fit: Ellipsoid) -> newton.Ball:
        return newton.ball(fit, self.regularization, self.ball_radius(view))

    def _width(self, view: View) -> Number:
        return 2 * self.span / view.reward_scale

    def _l1_ball(self, features: Array, logits: Float[Array, "K A S"], root: Array, beta: Array) -> L1Ball:
        """Each pair's estimate, and the radius R within which every θ of the ellipsoid keeps its distribution."""
        probabilities, gram = logistic.distributions(logits), slot_gram(features, root)
        first_order = logistic.first_order(beta, probabilities, gram)
        if self.variant == "paper":
            return L1Ball(probabilities, first_order + logistic.second_order(beta, gram))
        spread = beta * logistic.widest_distance(gram)
        return L1Ball(probabilities, jnp.minimum(first_order + spread**2 / 4, 2 * jnp.tanh(spread / 4)))
