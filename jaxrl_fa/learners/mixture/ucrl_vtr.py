"""UCRL-VTR: Jia, Yang, Szepesvári and Wang, 2020; and UCRL-VTR+: Zhou, Gu and Szepesvári, 2021."""

import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxrl_fa.estimation import ellipsoid, radii, value_targets
from jaxrl_fa.estimation.ellipsoid import Ellipsoid
from jaxrl_fa.lanes import fold, lanes_last
from jaxrl_fa.learners.base import Card, Costs, Moment, Outcome, option
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.episodic import Episodic
from jaxrl_fa.learners.mixture.targeted import ValueTargeted
from jaxrl_fa.learners.view import View
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.planning.backward import StagePlan, backward_plan
from jaxrl_fa.planning.confidence_sets import row_ellipsoids
from jaxrl_fa.planning.optimistic import ConfidenceSet, greedy, in_slots, slot_states, value_range


class Memory(NamedTuple):
    """Unless the stages are pooled, `mean` and `square` have a first axis H."""

    mean: Ellipsoid  # θ̂ and Σ̂: V_{h+1}(s') regressed on its φ_V
    square: Ellipsoid | None  # θ̃ and Σ̃: the same for its square, if the steps are weighted
    ahead: Float[Array, "H S"]  # V_{h+1}
    policy: Int[Array, "H S"]


class EpisodicTargeted(ValueTargeted, Episodic):
    """Backward induction before each episode, with Q_h = r + the largest ⟨φ_V, θ⟩ in the ellipsoid, for V = V_{h+1}.

    The papers take the whole ellipsoid and clamp V to [0, H]; so does `variant="paper"`. The default keeps the θ whose
    rows sum to 1, and clamps each mean to the values of the pair's successors, as UCLK-C does.
    """

    @property
    def pooled(self) -> bool:
        """Whether one estimator serves every stage."""
        return True

    def resolve(self, view: View, bounds: Bounds) -> Self:
        self._check_size(view, 1 if self.pooled else view.horizon)
        within_limit("The plan of an episode", view.horizon, *((view.states,) if self.pooled else view.features.shape))
        return self._with_constants(view, bounds)

    def start(self, view: View, now: Moment) -> Memory:
        fits, zeros = self._prior(view), jnp.zeros((view.horizon, view.states))
        if not self.pooled:
            fits = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (view.horizon, *leaf.shape)), fits)
        return Memory(*fits, zeros, zeros.astype(jnp.int32))

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        stage, pair, every = self.stage(view, now), (now.state, outcome.action), (memory.mean, memory.square)
        fits = every if self.pooled else jax.tree.map(lambda leaf: leaf[stage], every)
        slots = memory.ahead[stage, view.successors[pair]][:, None], view.features[pair]
        seen = value_targets.regressors(fits, *slots), memory.ahead[stage, outcome.next_state], now.active
        fits = value_targets.add(fits, *seen, self._weighting(view, now))
        if not self.pooled:
            fits = jax.tree.map(lambda leaf, new: leaf.at[stage].set(new), every, fits)
        return memory._replace(mean=fits[0], square=fits[1])

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        rewhiten = value_targets.rewhiten if self.pooled else jax.vmap(value_targets.rewhiten)
        mean, square = rewhiten((memory.mean, memory.square))
        planner = self._whole_plan if self.variant == "paper" else self._section_plan
        plan = planner(view, mean, now.uniform(view.actions, view.states), now)
        return Memory(mean, square, plan.ahead, plan.policy), jnp.bool_(True)

    def costs(self, view: View) -> Costs:
        return super().costs(view)._replace(step_floats=2 * (1 + self.weighted) * view.dim**2)

    def estimate(self, view: View, memory: Memory) -> Array:
        return self._estimate(view, memory.mean if self.pooled else jax.tree.map(lambda leaf: leaf[0], memory.mean))

    def _width(self, view: View) -> float:
        return float(view.horizon)

    def _whole_plan(self, view: View, fits: Ellipsoid, ties: Array, now: Moment) -> StagePlan:
        radius, slots = self._radii(view, now)[0], slot_states(view.successors)

        def backup(values: Array, own: Ellipsoid) -> Array:
            fit = fits if self.pooled else own
            phi = fold(jnp.add, jnp.multiply, in_slots(values, slots)[..., None], view.features.swapaxes(0, 2))
            x = ellipsoid.whiten(fit, phi)
            return view.planning_rewards + (x * fit.weights).sum(axis=-1) + radius * jnp.linalg.norm(x, axis=-1)

        return backward_plan(backup, jnp.full(view.horizon, self._width(view)), ties, None if self.pooled else fits)

    def _section_plan(self, view: View, fits: Ellipsoid, ties: Array, now: Moment) -> StagePlan:
        def rows(fit: Ellipsoid) -> ConfidenceSet:
            return row_ellipsoids(view.features, *self._section(view, fit, now))

        sets = (rows(fits), None) if self.pooled else (None, jax.vmap(rows)(fits))
        induction = lanes_last(functools.partial(_clamped_induction, view.horizon))
        return induction(slot_states(view.successors), *sets, view.planning_rewards, ties)


def _clamped_induction(horizon: int, slots: Array, shared: Any, staged: Any, rewards: Array, ties: Array) -> StagePlan:
    """Like `backward_plan`, over one `ConfidenceSet` that is `shared`, or one for each stage. Each mean is clamped to
    the values of the pair's successors, and ties go to the value before that. It is written for `lanes_last`."""

    def stage(values: Array, own: Any) -> tuple[Array, StagePlan]:
        ahead = in_slots(values, slots)
        unclamped = (own if shared is None else shared).best_mean(ahead)
        q = rewards + jnp.clip(unclamped, *value_range(ahead))
        return jnp.clip(q.max(axis=0), 0.0, horizon), StagePlan(greedy(q, rewards + unclamped, ties), values)

    return lax.scan(stage, jnp.zeros_like(ties[0]), staged, horizon, reverse=True)[1]


class UCRLVTR(EpisodicTargeted):
    """UCRL-VTR: optimistic backward induction with value-targeted regression, for linear mixtures over a finite
    horizon. Regret Õ(d √(H³ T)). As in the paper, one estimator serves every stage.

    Attributes:
        radius: √β.
    """

    card = Card("‖θ‖", "Õ(d √(H³T))", "Jia et al., 2020", "Rows sum to 1; means clamped to the successors' values")

    @property
    def weighted(self) -> bool:
        return False

    def _theorem_regularization(self, view: View) -> float:
        return view.horizon**2 * view.dim

    def _theorem_radii(self, view: View, now: Moment) -> tuple[Array, ...]:
        dim, horizon, _, bound, p = self._theorem_constants(view)
        return (radii.episodic_ridge(self.episode(view, now), dim, horizon, bound, p),)


class UCRLVTRPlus(EpisodicTargeted):
    """UCRL-VTR+: UCRL-VTR with UCLK-C's variance-weighted regression and radii.
    Regret Õ(d H √T) for d ≥ H.

    Attributes:
        per_stage: keep an estimator for each stage, as `variant="paper"` does; `estimate` is then the first stage's.
            By default one serves every stage, since the models here do not change with the stage.
        radius: β̂ and β̌; β̃ is H² / 4 times it.
    """

    card = Card(
        "‖θ‖",
        "Õ(d H √T) for d ≥ H",
        "Zhou, Gu and Szepesvári, 2021",
        "Data pooled over stages; rows sum to 1; means clamped to the successors' values; "
        "with theory=True, H⁴ inside the logarithm of β̃",
        "With theory=True, H⁴ inside the logarithm of β̃",
    )
    per_stage: bool = option(False, True)

    @property
    def pooled(self) -> bool:
        return not self.per_stage and self.variant != "paper"

    def resolve(self, view: View, bounds: Bounds) -> Self:
        return super().resolve(view, bounds).replace(per_stage=not self.pooled)

    def _theorem_radii(self, view: View, now: Moment) -> tuple[Array, ...]:
        dim, horizon, regularization, bound, p = self._theorem_constants(view)
        # One estimator sees up to k H steps; or each of H sees k, and they share the failure probability.
        k = self.episode(view, now)
        steps, p = (k * horizon, p) if self.pooled else (k, p / horizon)
        return radii.weighted_ridge(steps, dim, horizon, regularization, bound, p)
