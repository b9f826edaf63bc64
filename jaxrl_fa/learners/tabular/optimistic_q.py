"""Optimistic Q-learning: Wei, Jafarnia-Jahromi, Luo, Sharma and Jain, ICML 2020."""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxrl_fa.learners.base import Card, Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import Optimist
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import greedy


class Memory(NamedTuple):
    visits: Float[Array, "S A"]
    q: Float[Array, "S A"]
    least_q: Float[Array, "S A"]  # Q̂, the least that Q has been; -inf where an action is not allowed


class OptimisticQLearning(Optimist):
    """Optimistic Q-learning: discounted Q-learning with a bonus, which keeps no model. Regret Õ(√sp (S A)^⅓ T^⅔).

    The default follows the authors' code, whose horizon is H = γ / (1 - γ). `theory=True` and `variant="paper"` have
    H = 1 / (1 - γ). That and the theorem's constants follow the Colosseum library, and were not checked against the
    paper's text. Q starts at H, so it explores for a while even with `bonus=0`.

    Attributes:
        radius: c in the bonus c sqrt(H / n). The theorem has 4 sp sqrt(log(2 T / p)).
        gamma: by default 0.99. The theorem has H = min(sqrt(sp T / (S A)), (T / (S A log(4 T / p)))^⅓), at least 2.
        span: sp, a bound on the span of the optimal bias, in reward units; for `theory=True` alone.
    """

    model_class = "tabular"
    reads_rewards = False
    card = Card(
        "span, for the theorem's constants",
        "Õ(√sp (SA)^(1/3) T^(2/3))",
        "Wei, Jafarnia-Jahromi, Luo, Sharma and Jain, ICML 2020",
        "The discount and horizon of the authors' code",
    )
    gamma: Number = number(None, 0, 1)
    span: Number = number(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.span is not None and not self.theory:
            raise ValueError("OptimisticQLearning reads span only with theory=True; pass that too, or drop span.")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        if not self.theory:
            return self.with_defaults(radius=1.0, gamma=0.99)
        learner, steps = self.with_defaults(span=bounds.span), int(view.steps)
        share, log = steps / view.allowed.size, math.log(4 * steps / self.failure_probability)
        horizon = min(math.sqrt(learner.span / view.reward_scale * share), (share / log) ** (1 / 3))
        return learner.with_defaults(gamma=1 - 1 / max(horizon, 2.0))

    def start(self, view: View, now: Moment) -> Memory:
        q = jnp.full(view.allowed.shape, self._horizon, float)
        return Memory(jnp.zeros_like(q), q, jnp.where(view.allowed, q, -jnp.inf))

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return greedy(memory.least_q[now.state], memory.q[now.state], now.uniform(view.actions))

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        pair, horizon = (now.state, outcome.action), self._horizon
        n = memory.visits[pair] + 1
        rate = jnp.where(now.active, (horizon + 1) / (horizon + n), 0.0)
        bonus = self._scale(view) * jnp.sqrt(horizon / n)
        target = outcome.reward + self.gamma * memory.least_q[outcome.next_state].max() + bonus
        q = (1 - rate) * memory.q[pair] + rate * target
        visits = memory.visits.at[pair].add(now.active.astype(float))
        return Memory(visits, memory.q.at[pair].set(q), memory.least_q.at[pair].min(q))

    def costs(self, view: View) -> Costs:
        return Costs(group=counting.plan_group(view))

    @property
    def _horizon(self) -> Array:
        return (1.0 if self.theory or self.variant == "paper" else self.gamma) / (1 - self.gamma)

    def _scale(self, view: View) -> Array:
        if not self.theory:
            return self.bonus * self.radius
        log = jnp.log(2 * (view.steps / self.failure_probability))
        return self.bonus * 4 * self.span / view.reward_scale * jnp.sqrt(log)
