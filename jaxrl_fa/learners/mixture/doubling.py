"""The loop of UCLK-C and its kin: plan by extended value iteration, and play that policy until det Σ̂ has doubled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation import ellipsoid, value_targets
from jaxrl_fa.estimation.ellipsoid import Ellipsoid
from jaxrl_fa.estimation.value_targets import Fits
from jaxrl_fa.lanes import at
from jaxrl_fa.learners.base import Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.mixture.targeted import ValueTargeted
from jaxrl_fa.learners.optimist import Sweeper, lasting_tolerance, plan_group, step_block
from jaxrl_fa.learners.view import View
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.planning.cones import valid_kernels
from jaxrl_fa.planning.confidence_sets import row_ellipsoids
from jaxrl_fa.planning.optimistic import TIE, ConfidenceSet, Sweeps, optimistic_plan, slot_states, value_range

# Σ̃ sets off no plans, so it is whitened again when it has grown this much.
_STALE_GROWTH = 1e6
_ALONE_FROM = 32  # features; one run's matrices then fill the first-level cache


class Memory(NamedTuple):
    mean: Ellipsoid  # θ̂ and Σ̂: W(s') regressed on φ_W
    square: Ellipsoid | None  # θ̃ and Σ̃: W(s')² regressed on φ_{W²}, if the steps are weighted
    features: Float[Array, "S k*d"]  # φ_W and φ_{W²} of each state's action, whitened
    values: Float[Array, " S"]  # W
    policy: Int[Array, " S"]
    frames: Float[Array, "S 2"] | None  # if targets are local: the least W among the successors, and 1 / their range


class Doubling(ValueTargeted, Sweeper):
    """A subclass gives `_width` and `_sweeps`.

    The papers maximise over the parameters in the ellipsoid that give a valid kernel, by a cone program for each pair
    and sweep; so does `variant="paper"`. The default keeps the equations that make rows sum to 1, drops the
    inequalities that make them non-negative, and clamps each mean to the values of the pair's successors.

    Attributes:
        tolerance: the sweeps stop when the change in V has a span of at most this over √T.
    """

    tolerance: Number = number(0.1)

    @property
    def local(self) -> bool:
        """Whether each step's target is W mapped onto [0, 1] over the pair's successors."""
        return False

    def start(self, view: View, now: Moment) -> Any:
        zeros, features = jnp.zeros(view.states), jnp.zeros((view.states, (1 + self.weighted) * view.dim))
        frames = jnp.zeros((view.states, 2)) if self.local else None
        return Memory(*self._prior(view), features, zeros, zeros.astype(jnp.int32), frames)

    def act(self, view: View, memory: Any, now: Moment) -> Array:
        return at(memory.policy, now.state)

    def observe(self, view: View, memory: Any, now: Moment, outcome: Outcome) -> Any:
        target = at(memory.values, outcome.next_state)
        if self.local:
            target = (target - at(memory.frames, now.state, 0)) * at(memory.frames, now.state, 1)
        seen = at(memory.features, now.state), target, now.active
        mean, square = value_targets.add((memory.mean, memory.square), *seen, self._weighting(view, now))
        return memory._replace(mean=mean, square=square)

    def hold(self, view: View, memory: Any, steps: int) -> Any:
        return _with_fits(memory, lambda fit: ellipsoid.hold(fit, steps))

    def release(self, view: View, memory: Any) -> Any:
        return _with_fits(memory, ellipsoid.release)

    def wants_refresh(self, view: View, memory: Any, now: Moment) -> Array:
        return memory.square.growth > _STALE_GROWTH if self.weighted else jnp.bool_(False)

    def refresh(self, view: View, memory: Any, now: Moment) -> Any:
        if not self.weighted:
            return memory
        return _follow(view, memory, (memory.mean, ellipsoid.rewhiten(memory.square)), memory.values, memory.policy)

    def wants_plan(self, view: View, memory: Any, now: Moment) -> Array:
        return (now.step == 1) | (memory.mean.growth > ellipsoid.DOUBLED)

    def plan(self, view: View, memory: Any, now: Moment) -> tuple[Any, Array]:
        fits = ellipsoid.rewhiten(memory.mean), memory.square
        plausible = self._plausible(view, *self._section(view, fits[0], now), now)
        sweeps = self._sweeps(view)
        policy, values, settled = optimistic_plan(plausible, view.successors, sweeps, now.uniform, now.active)
        return _follow(view, memory, fits, self._targets(view, plausible, values), policy), settled

    def costs(self, view: View) -> Costs:
        floats, group = (1 + self.weighted) * view.dim**2, plan_group(view)
        plan, block = 30 + view.successors.size / 3, step_block(view, 8)
        return Costs(floats, plan, refresh=5, block=block, group=group, alone=view.dim >= _ALONE_FROM)

    def estimate(self, view: View, memory: Any) -> Array:
        return self._estimate(view, memory.mean)

    def _sweeps(self, view: View) -> Sweeps:
        raise NotImplementedError(f"{type(self).__name__} must define _sweeps.")

    def _clipped_sweeps(self, view: View, gamma: Number, width: Number) -> Sweeps:
        tolerance = lasting_tolerance(self.tolerance, view)
        return Sweeps(view.planning_rewards, gamma, width, tolerance, self.max_sweeps, self.damping)

    def _plausible(self, view: View, centre: Array, axes: Array, now: Moment) -> ConfidenceSet:
        return (valid_kernels if self.variant == "paper" else row_ellipsoids)(view.features, centre, axes)

    def _targets(self, view: View, plausible: ConfidenceSet, values: Array) -> Array:
        """W, from V - min V."""
        return values

    def _check_size(self, view: View, estimators: int = 1) -> None:
        super()._check_size(view, estimators)
        if self.variant == "paper":
            within_limit('The cone programs of variant="paper"', view.allowed.size, view.successors.size, view.dim)


def _with_fits(memory: Any, change: Callable[[Ellipsoid], Ellipsoid]) -> Any:
    mean, square = value_targets.each(change, (memory.mean, memory.square))
    return memory._replace(mean=mean, square=square)


def _follow(view: View, memory: Any, fits: Fits, values: Array, policy: Array) -> Any:
    """The memory for playing `policy`."""
    played = jnp.arange(view.states), policy
    ahead = values[slot_states(view.successors[played])]
    if memory.frames is not None:
        least, most = value_range(ahead)
        scale = jnp.where(most - least > TIE, 1 / (most - least), 0.0)
        ahead, memory = (ahead - least) * scale, memory._replace(frames=jnp.stack([least, scale], axis=1))
    features = value_targets.regressors(fits, ahead[..., None], view.features[played].swapaxes(0, 1))
    return memory._replace(mean=fits[0], square=fits[1], features=features, values=values, policy=policy)
