"""UCMNLK: Park, Kwon and Lee, AISTATS 2025."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation import ellipsoid, newton, radii
from jaxrl_fa.estimation.ellipsoid import Ellipsoid, Whitened
from jaxrl_fa.learners.base import Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import Optimist, discount, sweep_limit, sweep_tolerance
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import best_mean_in_l1_ball, clip_span, greedy, iterate, priorities, successor_values


class Memory(NamedTuple):
    fit: Ellipsoid
    features: Whitened  # [S, U - 1, d], of each state's action
    safe_shift: Float[Array, ""]
    policy: Int[Array, " S"]


class UCMNLK(Optimist):
    """UCMNLK: discounted extended value iteration with the online Newton step, for MNL models. Regret Õ(d D √T).

    The planning loop, γ and the paper's L1 radius follow its author's code and were not checked against its text.
    The default L1 radius is tighter, and still covers the ellipsoid; `variant="paper"` takes B₁ + B₂.
    Where the diameter is infinite, H = 2 span replaces it and values are clipped to H; no published proof covers that.

    Attributes:
        diameter, span: bounds, the second in reward units. By default the diameter is used where it is finite;
            give `span` to clip instead.
        theta_norm: the radius of the ball that the estimate is projected on. By default twice ‖θ‖: a tight ball
            makes the O(d³) projection frequent.
        radius: β.
        step_size: η.
        regularization: λ, for features of norm at most 1.
        gamma: by default 1 - sqrt(d / (D T)).
        tolerance: the span of the change in V at which the sweeps stop.
    """

    model_class = "mnl"
    diameter: Number = number(None, ends="[]")
    span: Number = number(None, ends="[]")
    theta_norm: Number = number(None, ends="()")
    step_size: Number = number(None, ends="()")
    regularization: Number = number(None, ends="()")
    gamma: Number = number(None, 0, 1)
    tolerance: Number = number(None)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = self.with_radius(2.0).with_defaults(theta_norm=max(2 * bounds.theta_norm, 1 / view.feature_scale))
        if learner.diameter is None:
            learner = learner.replace(diameter=bounds.diameter(exact=self.theory) if self.span is None else math.inf)
        learner = learner.with_defaults(span=bounds.span if learner.diameter == math.inf else math.inf)
        ball = learner.theta_norm * view.feature_scale
        if self.theory:
            alpha = radii.newton_alpha(_most_successors(view), ball)
            learner = learner.with_defaults(step_size=alpha / 2, regularization=radii.newton_regularization(view.dim, alpha))
        learner = learner.with_defaults(
            step_size=1.0,
            regularization=min(1.0, 4 * view.dim / ball**2),
            gamma=discount(view.dim, min(learner.diameter, 2 * learner.span / view.reward_scale), view),
            tolerance=sweep_tolerance(view),
        )
        return learner.with_defaults(max_sweeps=sweep_limit(learner.gamma, view))

    def start(self, view: View, key: Array) -> Memory:
        shape = view.states, view.successors.shape[-1] - 1
        features = Whitened(jnp.zeros((*shape, view.dim)), jnp.zeros(shape))
        fit = ellipsoid.prior(view.dim, self.regularization)
        return Memory(fit, features, jnp.zeros(()), jnp.zeros(view.states, jnp.int32))

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.policy[now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        features = jax.tree.map(lambda table: table[now.state], memory.features)
        reached = view.successors[now.state, outcome.action, 1:] == outcome.next_state
        ball = self.theta_norm * view.feature_scale
        fit = newton.newton_update(memory.fit, features, reached, self.step_size, ball, memory.safe_shift, now.active)
        return memory._replace(fit=fit)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return (now.step == 1) | (memory.fit.growth > ellipsoid.DOUBLED)

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        fit = ellipsoid.rewhiten(memory.fit)._replace(growth=jnp.ones(()))
        features = _whiten(fit, view.features.transpose(2, 1, 0, 3)[1:], view.successors.T[1:])
        first, others = newton.softmax(features.offsets)
        probabilities = jnp.concatenate([first[None], others])
        radius = self._l1_radius(probabilities, features.vectors, self._beta(view, now))
        rewards = view.planning_rewards

        def backup(values: Array) -> Array:
            ahead = successor_values(values, view.successors)
            return rewards + self.gamma * best_mean_in_l1_ball(probabilities, ahead, radius)

        def sweep(values: Array) -> Array:
            return clip_span(backup(values).max(axis=0), 2 * self.span / view.reward_scale)

        values, settled = iterate(sweep, jnp.zeros(view.states), self.tolerance, self.max_sweeps, now.active)
        policy = greedy(backup(values), priorities(now.key, rewards.shape))
        played = jax.tree.map(lambda table: table[:, policy, jnp.arange(view.states)].swapaxes(0, 1), features)
        safe_shift = newton.safe_shift_of(fit, self.regularization, self.theta_norm * view.feature_scale)
        return Memory(fit, played, safe_shift, policy), settled

    def pause_costs(self, view: View) -> tuple[float, float]:
        return 0.0, 30.0 + view.successors.size / 2

    def estimate(self, view: View, memory: Memory) -> Array:
        return memory.fit.centre / view.feature_scale

    def _beta(self, view: View, now: Moment) -> Array:
        if not self.theory:
            return self.bonus * self.radius
        constants = self.regularization, self.theta_norm * view.feature_scale, self.failure_probability
        return self.bonus * radii.newton(now.step.astype(float), view.dim, _most_successors(view), *constants)

    def _l1_radius(self, p: Float[Array, "U A S"], whitened: Float[Array, "K A S d"], beta: Array) -> Array:
        """R, within which every θ of the ellipsoid keeps each pair's distribution."""
        gram = jnp.pad((whitened[:, None] * whitened[None]).sum(axis=-1), [(1, 0), (1, 0), (0, 0), (0, 0)])
        own = jnp.einsum("uuas->uas", gram)
        mean = (gram * p).sum(axis=1)
        first_order = beta * (p * jnp.sqrt(jnp.maximum(own - 2 * mean + (mean * p).sum(axis=0), 0.0))).sum(axis=0)
        if self.variant == "paper":
            return first_order + 3 * beta**2 * own.max(axis=0)
        spread = beta * jnp.sqrt((own[:, None] + own[None] - 2 * gram).max(axis=(0, 1)))
        return jnp.minimum(first_order + spread**2 / 4, 2 * jnp.tanh(spread / 4))


def _whiten(fit: Ellipsoid, features: Array, successors: Array) -> Whitened:
    whitened = ellipsoid.whiten(fit, features)
    return whitened._replace(offsets=jnp.where(successors >= 0, whitened.offsets, -jnp.inf))


def _most_successors(view: View) -> Array:
    return (view.successors >= 0).sum(axis=-1).max()
