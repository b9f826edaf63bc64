"""Audits of the learners that plan by extended value iteration."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_fa.diagnostics.audits import ROUNDING, Audit, Verdict, determinant_doublings, visit_doublings
from jaxrl_fa.lanes import lane_by_lane
from jaxrl_fa.learners import Learner, Moment, View
from jaxrl_fa.learners.mixture.uclk_c import LOCAL_WEIGHTING
from jaxrl_fa.models import Discounted
from jaxrl_fa.planning.confidence_sets import L1Ball
from jaxrl_fa.planning.optimistic import (
    ConfidenceSet,
    Sweeps,
    clip_span,
    in_slots,
    optimistic_plan,
    slot_states,
    value_range,
)
from jaxrl_fa.planning.tabular_sets import Box


class ExtendedAudit(Audit):
    """For a learner that states, by its method `planned_with`, what it gave to `optimistic_plan`."""

    judges = True

    @classmethod
    def gammas(cls, learners: Sequence[Learner], view: View) -> list[float]:
        usual = view.setting.gamma if isinstance(view.setting, Discounted) else 1.0
        own = (learner.parameters().get("gamma") for learner in learners)
        return [usual if gamma is None else float(gamma) for gamma in own]

    def planned_with(self, memory: Any, now: Moment) -> tuple[ConfidenceSet, Sweeps]:
        return self.learner.planned_with(self.view, memory, now)

    def holds(self, memory: Any, now: Moment, plausible: ConfidenceSet) -> Array | float:
        """Whether the set holds `reference.parameter`."""
        if self.learner.model_class != "tabular":
            return jnp.nan
        true = self.reference.parameter.T
        match plausible:
            case L1Ball(centre, radius):
                outside = jnp.abs(true - centre).sum(axis=0) - radius
            case Box(lower, upper):
                outside = jnp.maximum(lower - true, true - upper).max(axis=0)
            case _:
                return jnp.nan
        return ((outside <= ROUNDING) | ~self.view.allowed.T).all()

    def judge(self, memory: Any, now: Moment, notes: Any) -> tuple[Verdict, Any]:
        view, (plausible, sweeps) = self.view, self.planned_with(memory, now)
        # Most learners keep only the policy, so the plan is made again.
        values = optimistic_plan(plausible, view.successors, sweeps, now.uniform, now.active).values
        ahead = in_slots(values, slot_states(view.successors))
        q = sweeps.rewards + sweeps.gamma * jnp.clip(plausible.best_mean(ahead), *value_range(ahead))
        residual = clip_span(q.max(axis=0), sweeps.width) - values
        # The gain, or (1 - γ) times the level that the sweeps drop, lies in the residual's range.
        gain = jnp.minimum(residual.max(), residual.min() + sweeps.tolerance)
        gamma = jnp.asarray(sweeps.gamma, float)
        surplus = q + gamma * gain / (1 - gamma) - self.reference.optimal(gamma)
        least = jnp.where(view.allowed.T, surplus, jnp.inf).min()
        optimism = jnp.where(gamma < 1, least, gain - self.reference.gain)
        held = jnp.nan if self.reference.parameter is None else self.holds(memory, now, plausible)
        return Verdict(jnp.asarray(held, float), optimism, jnp.ptp(values), gamma), notes


class CountsAudit(ExtendedAudit):
    explicit_constants = True

    def planned_with(self, memory: Any, now: Moment) -> tuple[ConfidenceSet, Sweeps]:
        return self.learner.plausible(self.view, memory.counts, now), self.learner.sweeps(self.view, now)

    def most_plans(self, t: Array) -> Array:
        return visit_doublings(self.view, t)


class MixtureAudit(ExtendedAudit):
    explicit_constants = True

    def section(self, memory: Any, now: Moment) -> tuple[Array, Array]:
        """The centre and the axes of the plan's ellipsoid; they carry its radius."""
        return self.learner._section(self.view, memory.mean, now)

    def planned_with(self, memory: Any, now: Moment) -> tuple[ConfidenceSet, Sweeps]:
        return self.learner._plausible(self.view, *self.section(memory, now), now), self.learner._sweeps(self.view)

    def holds(self, memory: Any, now: Moment, plausible: ConfidenceSet) -> Array:
        (centre, axes), view = self.section(memory, now), self.view
        offset = self.reference.parameter * view.feature_scale - centre
        whitened = _solve(memory.mean.root, jnp.column_stack([offset, axes]))
        # Whitened, the axes are the radius times the projector onto the directions that keep the rows' sums.
        free = view.dim - len(view.row_sums[0])
        radius = jnp.linalg.norm(whitened[:, 1:]) / free**0.5 if free else jnp.inf
        return jnp.linalg.norm(whitened[:, 0]) <= radius + ROUNDING

    def most_plans(self, t: Array) -> Array:
        # A regressor has norm at most H, and weight 1 or at most d / H²; with local targets H is 1.
        learner, dim = self.learner, self.view.dim
        step = (
            1 / LOCAL_WEIGHTING.floor if learner.local else dim if learner.weighted else learner._width(self.view) ** 2
        )
        return 1 + determinant_doublings(dim, t * step, learner.regularization)


class LogisticAudit(ExtendedAudit):
    explicit_constants = True

    def radius(self, memory: Any, now: Moment) -> Array:
        return self.learner.beta(self.view, now)

    def planned_with(self, memory: Any, now: Moment) -> tuple[ConfidenceSet, Sweeps]:
        return self.learner.plausible(self.view, memory.fit, now), self.learner.sweeps(self.view)

    def holds(self, memory: Any, now: Moment, plausible: ConfidenceSet) -> Array:
        offset = self.reference.parameter * self.view.feature_scale - memory.fit.centre
        return jnp.linalg.norm(_solve(memory.fit.root, offset)) <= self.radius(memory, now) + ROUNDING

    def most_plans(self, t: Array) -> Array:
        return 1 + determinant_doublings(self.view.dim, t, self.learner.regularization)


def _solve(root: Array, right: Array) -> Array:
    return lane_by_lane(jnp.linalg.solve)(root, right)
