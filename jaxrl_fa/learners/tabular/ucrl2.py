"""UCRL2: Jaksch, Ortner and Auer, JMLR 2010."""

import math
from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from jaxrl_fa.learners.base import Card, Costs, Moment, Outcome
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import Sweeper
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.confidence_sets import L1Ball
from jaxrl_fa.planning.optimistic import ConfidenceSet, Sweeps, optimistic_plan


class Memory(NamedTuple):
    counts: Int[Array, "U A S"]
    visits_left: Int[Array, " S"]  # of each state's action, in this episode
    policy: Int[Array, " S"]


class UCRL2(Sweeper):
    """UCRL2: extended value iteration over L1 balls, for tabular models. Regret Õ(D S sqrt(A T)).

    Attributes:
        radius: c in the L1 radius c sqrt(U / n), with U the number of states, or of successors where they are told.
            The theorem has c = sqrt(14 log(2 A t / p)).
    """

    model_class = "tabular"
    plans_for_rewards = False
    card: ClassVar[Card | None] = Card("none", "Õ(D S √(AT))", "Jaksch, Ortner and Auer, JMLR 2010", "Damped sweeps")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        return self.with_radius(1.0).with_defaults(max_sweeps=undiscounted_sweep_limit(view))

    def start(self, view: View, now: Moment) -> Memory:
        nothing = jnp.zeros(view.states, jnp.int32)
        return Memory(counting.no_counts(view), nothing, nothing)

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.policy[now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        visits_left = memory.visits_left.at[now.state].subtract(now.active.astype(jnp.int32))
        return Memory(counting.count(view, memory.counts, now, outcome), visits_left, memory.policy)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.visits_left[now.state] == 0

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        plausible = self.plausible(view, memory.counts, now)
        plan = optimistic_plan(plausible, view.successors, self.sweeps(view, now), now.uniform, now.active)
        visits_left = visits(memory.counts)[plan.policy, jnp.arange(view.states)]
        return Memory(memory.counts, visits_left, plan.policy), plan.settled

    def plausible(self, view: View, counts: Int[Array, "U A S"], now: Moment) -> ConfidenceSet:
        t = now.step.astype(float)
        scale = jnp.sqrt(14 * jnp.log(2 * view.actions * t / self.failure_probability)) if self.theory else self.radius
        radius = self.bonus * scale * jnp.sqrt(counting.candidates(view).sum(axis=0, dtype=float) / visits(counts))
        return L1Ball(counting.frequencies(view, counts), radius)

    def sweeps(self, view: View, now: Moment) -> Sweeps:
        return undiscounted_sweeps(self, view, now)

    def costs(self, view: View) -> Costs:
        return Costs(plan=100 + 4 * counting.table_size(view), group=counting.plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        return counting.estimate(view, memory.counts)


def visits(counts: Int[Array, "U A S"]) -> Int[Array, "A S"]:
    """n = max(1, N)."""
    return jnp.maximum(counts.sum(axis=0, dtype=jnp.int32), 1)


def undiscounted_sweeps(learner: Sweeper, view: View, now: Moment) -> Sweeps:
    """Value iteration to a span residual of 1 / √t."""
    tolerance = now.step.astype(float) ** -0.5
    return Sweeps(view.planning_rewards, 1.0, jnp.inf, tolerance, learner.max_sweeps, learner.damping)


def undiscounted_sweep_limit(view: View) -> int:
    return 1000 + 10 * math.isqrt(int(view.steps))
