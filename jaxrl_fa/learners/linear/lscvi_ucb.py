"""γ-LSCVI-UCB: Hong, Chae, Zhang, Lee and Tewari, AISTATS 2025."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxrl_fa.estimation import design
from jaxrl_fa.lanes import any_lane, when
from jaxrl_fa.learners.base import Card, Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.optimist import Adapting, plan_group, sweep_limit
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import clip_span, greedy

_REHEARSED_FROM = 3  # states for each step
_LOW_STATES = 512


class Plan(NamedTuple):
    """The regression as it stood at the last doubling. Sweep n of it gives Q for step T + 1 - n."""

    weights: Any  # `design.Weights`, which give w for V - m
    paid: Float[Array, "A S"]  # r + γ times the bonus
    ties: Float[Array, "A S"]
    values: Float[Array, " S"]  # the V of the last sweep, less its minimum


class Window(NamedTuple):
    """The policies of sweeps `top`, `top` - 1, ..., `bottom`. The first also serves the steps before its own."""

    policies: Int[Array, "rows S"]
    top: Int[Array, ""]
    bottom: Int[Array, ""]


class Memory(NamedTuple):
    design: design.Design
    plan: Plan
    window: Window


class LSCVIUCB(Adapting):
    """γ-LSCVI-UCB: clipped least-squares value iteration for linear MDPs. Regret Õ(sp d^1.5 √T).

    The paper plans anew for every remaining step. By default the sweeps stop once they settle, and only the last
    steps get plans of their own; `variant="paper"` runs every sweep, and so takes time quadratic in T.

    The paper's bonus is β ‖φ‖ in Λ⁻¹, with β a multiple of H. The default one is c σ ‖φ‖ + `prior` H λ ‖Λ⁻¹ φ‖: the
    noise of the estimate, and the ridge's bias. σ² is the variance of the last plan's V at the next state, half that of
    the pair itself and half that of all the data. `adaptive=False` restores the paper's form.

    Attributes:
        span: a bound on the span of the optimal bias, in reward units; values are clipped to H = 2 span.
        radius: c, or β / H in the paper's form.
        prior: the value of what has not been seen, over H.
        regularization: λ, for features of norm at most 1.
        gamma: by default 1 - sqrt(log T / T).
        tolerance: the sweeps have settled when the change in V has a span below this, and min V is not rising.
    """

    model_class = "linear"
    card = Card(
        "span",
        "Õ(sp d^1.5 √T)",
        "Hong, Chae, Zhang, Lee and Tewari, AISTATS 2025",
        "A bonus from the variance seen; the sweeps stop when they settle",
        unadapted_departures="The sweeps stop when they settle",
    )
    span: Number = number(None)
    prior: Number = number(None)
    regularization: Number = number(1.0, ends="()")
    gamma: Number = number(None, 0, 1)
    tolerance: Number = number(1e-6)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        steps = max(int(view.steps), 2)
        learner = self.with_form(2.5, 0.7).with_defaults(span=bounds.span, gamma=1 - math.sqrt(math.log(steps) / steps))
        if learner.adaptive:
            learner = learner.with_defaults(prior=1.0)
        elif self.prior is not None:
            raise ValueError(
                "prior enters only the adaptive bonus; drop it, or the option that takes the paper's form."
            )
        return learner.with_defaults(max_sweeps=steps if self.variant == "paper" else sweep_limit(learner.gamma, view))

    def start(self, view: View, now: Moment) -> Memory:
        ties = now.uniform(view.actions, view.states)
        rows = 1024 if self.variant == "paper" else 64
        # Until the first doubling Q is Vmax everywhere: all allowed actions tie.
        policy = greedy(jnp.where(view.allowed.T, ties, -1.0)).astype(np.min_scalar_type(view.actions))
        window = Window(jnp.tile(policy, (rows, 1)), jnp.int32(1), jnp.int32(1))
        empty, weights = self._empty(view)
        return Memory(empty, Plan(weights, view.planning_rewards, ties, jnp.zeros(view.states)), window)

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        window = memory.window
        return window.policies[jnp.maximum(window.top - _steps_left(view, now), 0), now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        pair = outcome.action * view.states + now.state
        data = self._add(view, memory.design.data, pair, now, outcome)
        return memory._replace(design=memory.design.after_step(data, pair, now.active))

    def wants_refresh(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.design.may_have_doubled | (_steps_left(view, now) < memory.window.bottom)

    def refresh(self, view: View, memory: Memory, now: Moment) -> Memory:
        checked = self._check(view, memory.design)
        left = _steps_left(view, now)
        spent = now.active & (left < memory.window.bottom) & ~checked.has_doubled
        window = when(spent, lambda old: self._window(view, memory.plan, old, left, spent), memory.window)
        return memory._replace(design=checked, window=window)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.design.has_doubled

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        marked, fit = self._mark(view, memory.design)
        bonus = self._noise_bonus(view, fit, memory.plan.values) if self.adaptive else self._bonus(view, fit, now)
        paid = view.planning_rewards + self.gamma * bonus.reshape(view.actions, view.states)
        plan = Plan(fit.weights, paid, now.uniform(*paid.shape), memory.plan.values)
        left = _steps_left(view, now)
        first, most = (self._highest(view), jnp.int32(0)), jnp.where(now.active, jnp.minimum(left, self.max_sweeps), 0)
        if self.adaptive and view.few_steps and view.states >= _REHEARSED_FROM * view.few_steps:
            # The last steps need the very sweep of their number.
            first = self._rehearse(view, plan, jnp.where(left > most, most - 1, 0))
        before, count, settled = self._settle(view, plan, *first, most)
        policies = memory.window.policies
        policy = greedy(self._q(view, plan, before), plan.ties).astype(policies.dtype)
        window = Window(policies.at[0].set(policy), count, count)
        plan = plan._replace(values=before - before.min())
        return memory._replace(design=marked, plan=plan, window=window), settled | (count == left)

    def costs(self, view: View) -> Costs:
        work = view.states * view.actions * view.dim
        return Costs(plan=50 + work / 12, refresh=10 + work / 60, block=64, group=plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        return self._mark(view, memory.design)[1].weights.dense(view.states).T / view.feature_scale

    # From here to `_dim` is all that reads the features.
    def _empty(self, view: View) -> tuple[design.Design, Any]:
        """The regression before any data, and its weights."""
        empty = design.empty(view.rows, view.states, self.regularization, view.few_steps)
        shapes = jax.eval_shape(lambda held: self._mark(view, held)[1].weights, empty)
        return empty, jax.tree.map(jnp.zeros_like, shapes)

    def _add(self, view: View, data: Any, pair: Array, now: Moment, outcome: Outcome) -> Any:
        return data.add(pair, view.rows[pair], outcome.next_state, now.active)

    def _check(self, view: View, held: design.Design) -> design.Design:
        return design.check(held, view.rows, self.regularization)

    def _mark(self, view: View, held: design.Design) -> tuple[design.Design, Any]:
        return design.mark(held, view.rows, self.regularization)

    def _predict(self, view: View, weights: Any, values: Array) -> Array:
        """⟨φ, w⟩ of every pair, for the w that fits `values`."""
        return weights.fitting(values) @ view.rows.T

    def _dim(self, view: View) -> Array | int:
        return view.dim

    def _bonus(self, view: View, fit: design.Fit, now: Moment) -> Float[Array, " pairs"]:
        return self._beta(view) * jnp.sqrt(fit.squared_norms)

    def _noise_bonus(self, view: View, fit: design.Fit, values: Array) -> Float[Array, " pairs"]:
        mean, square = (self._predict(view, fit.weights, power).ravel() for power in (values, values**2))
        own = jnp.maximum(square - mean**2, 0.0)
        # By leverage, so that a pair that is played for ever does not drown out the others.
        leverage = fit.visits * fit.squared_norms
        pooled = (leverage * own).sum() / jnp.maximum(leverage.sum(), 1e-300)
        noise = jnp.sqrt((own + pooled) / 2 * fit.squared_norms)
        return self.bonus * (self.radius * noise + self.prior * self._width(view) * fit.shrinkage)

    def _beta(self, view: View) -> Array:
        if self.theory:
            radius = self._dim(view) * jnp.sqrt(jnp.log(self._dim(view) * (view.steps / self.failure_probability)))
        return self.bonus * self._width(view) * (radius if self.theory else self.radius)

    def _width(self, view: View) -> Array:
        return 2 * self.span / view.reward_scale

    def _highest(self, view: View) -> Array:
        return jnp.full(view.states, 1 / (1 - self.gamma), float)

    def _q(self, view: View, plan: Plan, values: Array) -> Float[Array, "A S"]:
        """Q before its cap. Its best action is a best action of the capped Q, and breaks that one's ties."""
        least = values.min()
        ahead = self._predict(view, plan.weights, values - least)
        return plan.paid + self.gamma * (ahead.reshape(plan.paid.shape) + least)

    def _values(self, view: View, q: Array) -> Array:
        return clip_span(jnp.minimum(q.max(axis=0), self._highest(view)), self._width(view))

    def _settle(self, view: View, plan: Plan, values: Array, count: Array, most: Array) -> tuple[Array, Array, Array]:
        """Sweep on from the V of sweep `count`. Gives the last sweep's input and number, and whether it settled."""

        def sweep(carry: Any) -> Any:
            _, before, count, _ = carry
            after = self._values(view, self._q(view, plan, before))
            # V may still rise into the cap Vmax, which changes its shape.
            settled = (jnp.ptp(after - before) < self.tolerance) & (after.min() <= before.min())
            return before, after, count + 1, settled & (self.variant != "paper")

        first = values, values, count, jnp.bool_(False)
        before, _, count, settled = lax.while_loop(lambda carry: ~carry[3] & (carry[2] < most), sweep, first)
        return before, count, settled

    def _rehearse(self, view: View, plan: Plan, most: Array) -> tuple[Array, Array]:
        """A V to go on from, and its sweep's number, where there are far more states than steps.

        A sweep reads V only at the states that were reached, and at its minimum. So these sweeps take the first, and
        the states that were low in the last plan. If they miss the minimum, the full sweeps take longer to settle.
        """
        rows, reached = plan.weights
        size = view.states // _LOW_STATES
        low = plan.values[: size * _LOW_STATES].reshape(-1, size).argmin(axis=1) + size * jnp.arange(_LOW_STATES)
        states = jnp.concatenate([reached, low])
        features = view.rows.reshape(view.actions, view.states, -1)[:, states].reshape(-1, view.dim)
        part = dataclasses.replace(view, allowed=view.allowed[states], rows=features)
        plan = plan._replace(weights=design.Weights(rows, jnp.arange(len(rows))))
        start = self._highest(part), jnp.int32(0)
        before, count, _ = self._settle(part, plan._replace(paid=plan.paid[:, states]), *start, most)
        return jnp.where(count > 0, self._values(view, self._q(view, plan, before)), self._highest(view)), count

    def _window(self, view: View, plan: Plan, old: Window, top: Array, active: Array) -> Window:
        """Run the plan's first `top` sweeps again, and keep the policies of the last of them."""
        rows = len(old.policies)

        def sweep(carry: Any) -> Any:
            count, values, policies = carry
            q = self._q(view, plan, values)
            row = jnp.where(count <= top, top - count, rows)
            policy = greedy(q, plan.ties).astype(policies.dtype)
            return count + 1, self._values(view, q), policies.at[row].set(policy, mode="drop")

        first = jnp.int32(1), self._highest(view), old.policies
        *_, policies = lax.while_loop(lambda carry: any_lane(active & (carry[0] <= top)), sweep, first)
        return Window(policies, top, top - rows + 1)


def _steps_left(view: View, now: Moment) -> Array:
    return view.steps - now.step + 1
