"""FOCUS: Zamir, Zurek and Chen, COLT 2026."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxrl_fa.learners.base import Card, Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import Sweeper
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.view import View
from jaxrl_fa.models import AverageReward, Discounted
from jaxrl_fa.planning import moments
from jaxrl_fa.planning.optimistic import Sweeps, optimistic_plan

# The paper's variant runs a fixed number of sweeps, but skips those that would only repeat the last.
_NO_CHANGE = 1e-10


class Memory(NamedTuple):
    counts: Int[Array, "U A S"]
    visits: Int[Array, "A S"]
    due: Bool[Array, ""]  # a pair's visits have become a power of two
    policy: Int[Array, " S"]


class AboveFloor(NamedTuple):
    """P̂V + max(sqrt(`per_variance` Var V), `floor`) - `floor`; the floor itself is paid with the rewards.

    Var V ≤ H (max V - P̂V), so this stays below max V, where the planner clamps it, for any `bonus` up to 8.
    """

    probabilities: Float[Array, "U A S"]
    per_variance: Float[Array, "A S"]
    floor: Float[Array, "A S"]

    def best_mean(self, ahead: Float[Array, "U #A #S"]) -> Float[Array, "A S"]:
        mean = moments.mean(self.probabilities, ahead)
        deviation = jnp.sqrt(self.per_variance * moments.variance(self.probabilities, ahead, mean))
        return mean + jnp.maximum(deviation - self.floor, 0.0)


class FOCUS(Sweeper):
    """FOCUS: clipped value iteration with a Bernstein bonus, for tabular models. Regret Õ(sqrt(sp S A T)).

    By default the sweeps stop at a span residual of 1 / t; `variant="paper"` goes on to the paper's fixed number.

    Attributes:
        span: a bound on the span of the optimal bias, or of V* under a discount, in reward units; values are clipped
            to H = max(1, 2 span).
        radius: L in the bonus max(4 sqrt(Var V L / n), 32 H L / n). The theorem has log(9 S² A T / p).
        gamma: by default 1 - 1 / T, or the setting's own.
    """

    model_class = "tabular"
    settings = (AverageReward, Discounted)
    plans_for_rewards = False
    card = Card(
        "span",
        "Õ(√(sp SAT))",
        "Zamir, Zurek and Chen, COLT 2026",
        "Damped sweeps, which stop when they settle",
        "The sweeps end early at a residual below 1e-10",
    )
    span: Number = number(None)
    gamma: Number = number(None, 0, 1)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        gamma = view.setting.gamma if isinstance(view.setting, Discounted) else 1 - 1 / int(view.steps)
        learner = self.with_radius(0.25).with_defaults(span=bounds.span, gamma=gamma)
        return learner.with_defaults(max_sweeps=float(learner._sweeps(view, float(view.steps))))

    def start(self, view: View, now: Moment) -> Memory:
        visits = jnp.zeros((view.actions, view.states), jnp.int32)
        return Memory(counting.no_counts(view), visits, jnp.bool_(True), visits[0])

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.policy[now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        visits = memory.visits.at[outcome.action, now.state].add(now.active.astype(jnp.int32))
        n = visits[outcome.action, now.state]
        due = memory.due | (now.active & (n & (n - 1) == 0))
        return Memory(counting.count(view, memory.counts, now, outcome), visits, due, memory.policy)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.due

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        t, width, paper = now.step.astype(float), self._width(view), self.variant == "paper"
        share = self._level(view) / jnp.maximum(memory.visits, 1).astype(float)
        floor = self.bonus * 32 * width * share
        plausible = AboveFloor(counting.frequencies(view, memory.counts), (self.bonus * 4) ** 2 * share, floor)
        needed = self._sweeps(view, t)
        stop = _NO_CHANGE if paper else 1 / t, jnp.minimum(needed, self.max_sweeps)
        sweeps = Sweeps(view.planning_rewards + self.gamma * floor, self.gamma, width, *stop, self.damping)
        plan = optimistic_plan(plausible, view.successors, sweeps, now.uniform, now.active)
        settled = plan.settled | (paper & (needed <= self.max_sweeps))
        return memory._replace(due=jnp.bool_(False), policy=plan.policy), settled

    def costs(self, view: View) -> Costs:
        return Costs(plan=100 + 4 * counting.table_size(view), group=counting.plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        return counting.estimate(view, memory.counts)

    def _width(self, view: View) -> Array:
        return jnp.maximum(1.0, 2 * self.span / view.reward_scale)

    def _level(self, view: View) -> Array:
        if not self.theory:
            return self.radius
        return jnp.log(9.0 * view.states**2 * view.actions * (view.steps / self.failure_probability))

    def _sweeps(self, view: View, t: Array | float) -> Array:
        """The paper's number of sweeps for a plan at step t."""
        return jnp.maximum(
            jnp.ceil(jnp.log(t * (1 + 32 * self._width(view) * self._level(view))) / (1 - self.gamma)), 1
        )
