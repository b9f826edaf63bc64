"""γ-UCB-CVI: Hong, Chae, Zhang, Lee and Tewari, AISTATS 2025."""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.lanes import select
from jaxrl_fa.learners.base import Card, Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import Optimist
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning import moments
from jaxrl_fa.planning.optimistic import clip_span, greedy, in_slots, slot_states


class Memory(NamedTuple):
    counts: Int[Array, "U A S"]
    visits: Float[Array, "A S"]  # N, from 1
    q: Float[Array, "A S"]
    uncapped: Float[Array, "A S"]  # the last backup, before its cap by the Q that preceded it
    values: Float[Array, " S"]


class UCBCVI(Optimist):
    """γ-UCB-CVI: one clipped backup of all pairs at each step, for tabular models. Regret Õ(sp S sqrt(A T)).

    The paper's P̂ = N(s, a, s') / N(s, a) sums to less than 1, since N starts at 1. Under both variants the rest goes
    to the least V here, without which Q is not optimistic. Nothing else departs from the paper.

    Attributes:
        span: a bound on the span of the optimal bias, in reward units; values are clipped to H = 2 span.
        radius: β / H. The theorem has sqrt(S log(S A T / p)).
        gamma: by default 1 - 1 / sqrt(T).
    """

    model_class = "tabular"
    card = Card(
        "span",
        "Õ(sp S √(AT))",
        "Hong, Chae, Zhang, Lee and Tewari, AISTATS 2025",
        "The mass that P̂ lacks goes to the least V",
        "The mass that P̂ lacks goes to the least V",
    )
    span: Number = number(None)
    gamma: Number = number(None, 0, 1)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        return self.with_radius(0.8).with_defaults(span=bounds.span, gamma=1 - 1 / math.sqrt(view.steps))

    def start(self, view: View, now: Moment) -> Memory:
        q = jnp.where(view.allowed.T, 1 / (1 - self.gamma), -jnp.inf).astype(float)
        return Memory(counting.no_counts(view), jnp.ones_like(q), q, q, q.max(axis=0))

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return greedy(memory.q[:, now.state], memory.uncapped[:, now.state], now.uniform(view.actions))

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        counts = counting.count(view, memory.counts, now, outcome)
        visits = memory.visits.at[outcome.action, now.state].add(now.active.astype(float))
        least = memory.values.min()
        ahead = in_slots(memory.values - least, slot_states(view.successors))
        mean = least + moments.mean(counts.astype(float), ahead) / visits
        uncapped = view.planning_rewards + self.gamma * mean + self._beta(view) / jnp.sqrt(visits)
        q = jnp.minimum(memory.q, uncapped)
        values = clip_span(jnp.minimum(memory.values, q.max(axis=0)), self._width(view))
        return Memory(counts, visits, *select(now.active, (q, uncapped, values), memory[2:]))

    def costs(self, view: View) -> Costs:
        return Costs(step_floats=counting.table_size(view), plan=10, group=counting.plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        return counting.estimate(view, memory.counts)

    def _width(self, view: View) -> Array:
        return 2 * self.span / view.reward_scale

    def _beta(self, view: View) -> Array:
        log = jnp.log(view.states * view.actions * (view.steps / self.failure_probability))
        return self.bonus * self._width(view) * (jnp.sqrt(view.states * log) if self.theory else self.radius)
