"""UCLK-C: Chae, Hong, Zhang, Tewari and Lee, AISTATS 2025."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation import ellipsoid, radii
from jaxrl_fa.estimation.ellipsoid import Ellipsoid, Whitened
from jaxrl_fa.learners.base import Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import LEAST_WIDTH, Optimist, discount, sweep_limit, sweep_tolerance
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning import mixtures
from jaxrl_fa.planning.optimistic import clip_span, greedy, iterate, priorities

# Σ̃ sets off no plans, so it is whitened again when it has grown this much.
_STALE_GROWTH = 1e6


class Memory(NamedTuple):
    fits: Ellipsoid  # two, stacked: (θ̂, Σ̂) regresses W(s') on φ_W, and (θ̃, Σ̃) regresses W(s')² on φ_{W²}
    features: Whitened  # [2, S, d]: φ_W and φ_{W²} of each state's action
    values: Float[Array, " S"]  # W
    policy: Int[Array, " S"]


class UCLKC(Optimist):
    """UCLK-C: clipped discounted value iteration with variance-weighted regression, for linear mixtures.
    Regret Õ(d sqrt(sp T) + sp sqrt(d T)).

    The paper maximises over the parameters in the ellipsoid that give a valid kernel, by a cone program for each pair
    and sweep; so does `variant="paper"`. The default keeps the equations that make rows sum to 1, drops the
    inequalities that make them non-negative, and clamps. That has a closed form and stays optimistic, but the paper's
    proof that the sweeps converge does not cover it.

    Attributes:
        span: a bound on the span of the optimal bias, in reward units; values are clipped to H = 2 span.
        theta_norm: B, a bound on ‖θ‖.
        radius: β̂ = β̌ = β̃, with β̂ measured from the nearest parameter whose rows sum to 1.
        regularization: λ, by default 1 / B² for normalised features.
        gamma: by default 1 - sqrt(d / (H T)).
        tolerance: the span of the change in V at which the sweeps stop.
    """

    model_class = "mixture"
    span: Number = number(None)
    theta_norm: Number = number(None, ends="()")
    regularization: Number = number(None, ends="()")
    gamma: Number = number(None, 0, 1)
    tolerance: Number = number(None)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = self.with_radius(1.0).with_defaults(span=bounds.span, theta_norm=bounds.theta_norm)
        learner = learner.with_defaults(
            regularization=(learner.theta_norm * view.feature_scale) ** -2,
            gamma=discount(view.dim, 2 * learner.span / view.reward_scale, view),
            tolerance=sweep_tolerance(view),
        )
        return learner.with_defaults(max_sweeps=sweep_limit(learner.gamma, view))

    def start(self, view: View, key: Array) -> Memory:
        fits = jax.tree.map(lambda part: jnp.stack([part, part]), ellipsoid.prior(view.dim, self.regularization))
        features = Whitened(jnp.zeros((2, view.states, view.dim)), jnp.zeros((2, view.states)))
        return Memory(fits, features, jnp.zeros(view.states), jnp.zeros(view.states, jnp.int32))

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.policy[now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        features = jax.tree.map(lambda table: table[:, now.state], memory.features)
        readings = jax.vmap(ellipsoid.read)(memory.fits, features)
        (mean, square), (mean_norm, square_norm) = readings.prediction, jnp.sqrt(readings.squared_norm)
        width = self._width(view)
        _, mean_radius, square_radius = self._radii(view, now)
        variance = jnp.clip(square, 0, width**2) - jnp.clip(mean, 0, width) ** 2
        doubt = jnp.minimum(width**2, 2 * width * mean_radius * mean_norm)
        doubt += jnp.minimum(width**2, square_radius * square_norm)
        weights = now.active / jnp.stack([jnp.maximum(width**2 / view.dim, variance + doubt), 1.0])
        value = memory.values[outcome.next_state]
        targets = jnp.stack([value, value**2])
        return memory._replace(fits=jax.vmap(ellipsoid.ridge_update)(memory.fits, readings, targets, weights))

    def wants_refresh(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.fits.growth[1] > _STALE_GROWTH

    def refresh(self, view: View, memory: Memory, now: Moment) -> Memory:
        fits = jax.vmap(ellipsoid.rewhiten)(memory.fits)
        return _follow(view, fits._replace(growth=fits.growth.at[1].set(1.0)), memory.values, memory.policy)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return (now.step == 1) | (memory.fits.growth[0] > ellipsoid.DOUBLED)

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        fits = jax.vmap(ellipsoid.rewhiten)(memory.fits)._replace(growth=jnp.ones(2))
        section, squared_distance = ellipsoid.restrict(jax.tree.map(lambda part: part[0], fits), *view.row_sums)
        radius, _, _ = self._radii(view, now)
        if self.theory:
            radius = jnp.sqrt(jnp.maximum(radius**2 - squared_distance, 0.0))
        maximiser = mixtures.over_valid_kernels if self.variant == "paper" else mixtures.over_unit_row_sums
        best_mean = maximiser(view.features, view.successors, section.anchor, radius * section.root)
        rewards = view.planning_rewards

        def backup(values: Array) -> tuple[Array, Array]:
            ahead = best_mean(values)
            return rewards + self.gamma * jnp.clip(ahead, 0, values.max()), rewards + self.gamma * ahead

        def sweep(values: Array) -> Array:
            return clip_span(backup(values)[0].max(axis=0), self._width(view))

        before, settled = iterate(sweep, jnp.zeros(view.states), self.tolerance, self.max_sweeps, now.active)
        q, unclamped = backup(before)
        values = clip_span(q.max(axis=0), self._width(view))
        return _follow(view, fits, values - values.min(), greedy(q, unclamped, priorities(now.key, q.shape))), settled

    def pause_costs(self, view: View) -> tuple[float, float]:
        return 10.0 + view.states, 30.0 + view.successors.size

    def estimate(self, view: View, memory: Memory) -> Array:
        fit = ellipsoid.rewhiten(jax.tree.map(lambda part: part[0], memory.fits))
        return ellipsoid.restrict(fit, *view.row_sums)[0].anchor / view.feature_scale

    def _width(self, view: View) -> Array:
        return jnp.maximum(2 * self.span / view.reward_scale, LEAST_WIDTH)

    def _radii(self, view: View, now: Moment) -> tuple[Array, ...]:
        if not self.theory:
            return (self.bonus * self.radius,) * 3
        constants = self._width(view), self.regularization, self.theta_norm * view.feature_scale
        betas = radii.weighted_ridge(now.step.astype(float), view.dim, *constants, self.failure_probability)
        return tuple(self.bonus * beta for beta in betas)


def _follow(view: View, fits: Ellipsoid, values: Array, policy: Array) -> Memory:
    """The memory for playing `policy`, with its features whitened for the fresh `fits`."""
    played = jnp.arange(view.states), policy
    ahead = values[view.successors[played]]
    features = (jnp.stack([ahead, ahead**2])[..., None] * view.features[played]).sum(axis=2)
    return Memory(fits, jax.vmap(ellipsoid.whiten)(fits, features), values, policy)
