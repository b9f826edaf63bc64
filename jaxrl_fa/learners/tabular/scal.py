"""SCAL: Fruit, Pirotta, Lazaric and Ortner, ICML 2018."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.learners.base import Card, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.tabular.ucrl2 import visits
from jaxrl_fa.learners.tabular.ucrl2b import Bernstein
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import TIE, clip_span, greedy, in_slots, optimistic_plan, slot_states


class Memory(NamedTuple):
    counts: Int[Array, "U A S"]
    visits_left: Int[Array, "A S"]  # in this episode
    best: Int[Array, " S"]
    worst: Int[Array, " S"]  # the best action again, unless the state is clipped
    worst_share: Float[Array, " S"]


class SCAL(Bernstein):
    """SCAL: extended value iteration whose values are clipped to a span c. Regret Õ(c sqrt(U S A T)).

    A clipped state mixes its greedy action with its most pessimistic one, so that its backup equals the threshold.
    The clipping and the mixture follow the authors' code, and were not checked against the paper's text.

    Attributes:
        span: c, a bound on the span of the optimal bias, in reward units.
        radius: L, as for `UCRL2B`, whose intervals it takes also with `theory=True`.
    """

    card = Card(
        "span",
        "Õ(sp √(USAT))",
        "Fruit, Pirotta, Lazaric and Ortner, ICML 2018",
        "The intervals of UCRL2B; damped sweeps; no perturbed kernel; either action of a mixture can end an episode",
        "The intervals of UCRL2B; no perturbed kernel; either action of a mixture can end an episode",
    )
    span: Number = number(None)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        return super().resolve(view, bounds).with_defaults(span=bounds.span)

    def start(self, view: View, now: Moment) -> Any:
        counts, nothing = counting.no_counts(view), jnp.zeros(view.states, jnp.int32)
        return Memory(counts, counts[0], nothing, nothing, jnp.zeros(view.states))

    def act(self, view: View, memory: Any, now: Moment) -> Array:
        state = now.state
        return jnp.where(now.uniform(use=2) < memory.worst_share[state], memory.worst[state], memory.best[state])

    def observe(self, view: View, memory: Any, now: Moment, outcome: Outcome) -> Any:
        visits_left = memory.visits_left.at[outcome.action, now.state].subtract(now.active.astype(jnp.int32))
        return memory._replace(counts=counting.count(view, memory.counts, now, outcome), visits_left=visits_left)

    def wants_plan(self, view: View, memory: Any, now: Moment) -> Array:
        # Asking of both actions keeps this step's draw out of the decision, so that it stays uniform after a plan.
        left, state = memory.visits_left, now.state
        return (left[memory.best[state], state] == 0) | (left[memory.worst[state], state] == 0)

    def plan(self, view: View, memory: Any, now: Moment) -> tuple[Any, Array]:
        box, width = self.plausible(view, memory.counts, now), self.span / view.reward_scale
        sweeps = self.sweeps(view, now)._replace(width=width)
        plan = optimistic_plan(box, view.successors, sweeps, now.uniform, now.active)
        ahead = in_slots(plan.values, slot_states(view.successors))
        highest = sweeps.rewards + box.best_mean(ahead)
        # Any action may be taken to pay 0, so the lowest backup never lies above the threshold.
        lowest = jnp.where(view.allowed.T, -box.best_mean(-ahead), jnp.inf)
        best, worst = greedy(highest, now.uniform(*highest.shape)), greedy(-lowest, now.uniform(*lowest.shape, use=1))
        top = highest.max(axis=0)
        excess = top - clip_span(top, width)
        clipped = excess > TIE
        share = jnp.where(clipped, excess / (top - lowest.min(axis=0)), 0.0)
        return Memory(memory.counts, visits(memory.counts), best, jnp.where(clipped, worst, best), share), plan.settled
