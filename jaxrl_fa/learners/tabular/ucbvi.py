"""UCBVI: Azar, Osband and Munos, ICML 2017."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxrl_fa.lanes import lanes_last
from jaxrl_fa.learners.base import Card, Costs, Moment, Outcome, option
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.episodic import Episodic
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.view import View
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.planning import moments
from jaxrl_fa.planning.optimistic import greedy, in_slots, slot_states, value_range


class Memory(NamedTuple):
    counts: Int[Array, "U A S"]
    policy: Int[Array, "H S"]
    arrivals: Int[Array, "H S"] | None  # N': how often each stage led to each state; for the correction term
    q: Float[Array, "H A S"] | None  # the last episode's; for the paper's variant


class Bonus(NamedTuple):
    """b = `fixed` + sqrt(`per_variance` Var V) + sqrt(`per_correction` P̂ c), with c the stage's correction."""

    fixed: Float[Array, "A S"]
    per_variance: Float[Array, "A S"] | None = None
    per_correction: Float[Array, "A S"] | None = None


class UCBVI(Episodic):
    """UCBVI: backward induction with a bonus, for tabular models. Regret Õ(sqrt(H S A T)).

    By default P̂V + b is clamped to the best next state's V. `variant="paper"` instead caps Q by H and by the last
    episode's Q. The formulas were checked against a detailed summary of the paper, not against its own text.

    Attributes:
        inequality: "bernstein" for the bonus c (sqrt(Var V / n) + H / n), or "hoeffding" for c H / sqrt(n).
            With `theory=True` or `variant="paper"` the first has the paper's third term, which covers the error in V.
        radius: c. The theorem has a constant of its own for each term.
    """

    model_class = "tabular"
    card = Card(
        "none",
        "Õ(√(HSAT))",
        "Azar, Osband and Munos, ICML 2017",
        "No correction term; Q is clamped to the best next state, not to the last episode's",
    )
    inequality: str = option("bernstein", "hoeffding")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        within_limit("UCBVI's plan", view.horizon, view.states, view.actions)
        if self.inequality == "hoeffding":
            return self.with_radius(0.2)
        # The correction term is about as large as Hoeffding's bonus.
        return self.with_radius(0.15 if self._corrects else 0.7)

    def start(self, view: View, now: Moment) -> Memory:
        nothing = jnp.zeros((view.horizon, view.states), jnp.int32)
        highest = jnp.full((view.horizon, view.actions, view.states), view.horizon, float)
        arrivals, q = nothing if self._corrects else None, highest if self.variant == "paper" else None
        return Memory(counting.no_counts(view), nothing, arrivals, q)

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        arrivals = memory.arrivals
        if arrivals is not None:
            arrivals = arrivals.at[self.stage(view, now), outcome.next_state].add(now.active.astype(jnp.int32))
        return memory._replace(counts=counting.count(view, memory.counts, now, outcome), arrivals=arrivals)

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        bonus, corrections = self._bonus(view, memory)
        tables = view.planning_rewards, counting.frequencies(view, memory.counts), bonus
        ties = now.uniform(view.actions, view.states)
        shared = slot_states(view.successors), jnp.zeros(view.horizon)
        policy, q = lanes_last(_induct)(shared, *tables, ties, (corrections, memory.q))
        return memory._replace(policy=policy, q=q), jnp.bool_(True)

    def costs(self, view: View) -> Costs:
        return super().costs(view)._replace(group=counting.plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        return counting.estimate(view, memory.counts)

    @property
    def _corrects(self) -> bool:
        return self.inequality == "bernstein" and (self.theory or self.variant == "paper")

    def _bonus(self, view: View, memory: Memory) -> tuple[Bonus, Float[Array, "H S"] | None]:
        states, actions, horizon = float(view.states), float(view.actions), float(view.horizon)
        log = jnp.log(5 * states * actions * view.steps / self.failure_probability)
        visits = memory.counts.sum(axis=0, dtype=jnp.int32)
        n = jnp.maximum(visits, 1).astype(float)
        untried = jnp.where((visits == 0) & view.allowed.T & (self.bonus > 0), jnp.inf, 0.0)

        def constant(theorem: Any) -> Array:
            return self.bonus * (theorem if self.theory else self.radius)

        if self.inequality == "hoeffding":
            return Bonus(untried + constant(7 * log) * horizon / jnp.sqrt(n)), None
        bonus = Bonus(untried + constant(14 * log / 3) * horizon / n, constant(jnp.sqrt(8 * log)) ** 2 / n)
        if memory.arrivals is None:
            return bonus, None
        error = ((100 * log) ** 2 if self.theory else 1.0) * horizon**3 * states**2 * actions
        corrections = jnp.minimum(error / jnp.maximum(memory.arrivals, 1).astype(float), horizon**2)
        return bonus._replace(per_correction=constant(8**0.5) ** 2 / n), corrections


def _induct(shared: Any, rewards: Array, probabilities: Array, bonus: Bonus, ties: Array, stages: Any) -> Any:
    """The policy, and the new Q if `stages` holds the last one."""
    slots, each_stage = shared  # the second gives the scan its length where `stages` holds nothing

    def stage(values: Array, inputs: Any) -> tuple[Array, tuple[Array, Array | None]]:
        (correction, last_q), _ = inputs
        ahead = in_slots(values, slots)
        mean = moments.mean(probabilities, ahead)
        hoped = mean + bonus.fixed
        if bonus.per_variance is not None:
            hoped += jnp.sqrt(bonus.per_variance * moments.variance(probabilities, ahead, mean))
        if bonus.per_correction is not None:
            hoped += jnp.sqrt(bonus.per_correction * moments.mean(probabilities, in_slots(correction, slots)))
        uncapped = rewards + hoped
        q = jnp.minimum(uncapped, rewards + value_range(ahead)[1] if last_q is None else last_q)
        return q.max(axis=0), (greedy(q, uncapped, ties), None if last_q is None else q)

    return lax.scan(stage, jnp.zeros_like(ties[0]), (stages, each_stage), reverse=True)[1]
