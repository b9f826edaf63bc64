"""What the optimistic learners share."""

import functools
import math
from typing import Any, Self

from jax import Array

from jaxrl_fa import compat
from jaxrl_fa.estimation import ellipsoid
from jaxrl_fa.estimation.rewards import RewardData, optimistic, sampled
from jaxrl_fa.learners.base import Learner, Moment, Number, number, option
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import DAMPING

# With a span of 0 every formula still holds for this width, and none divides by 0.
LEAST_WIDTH = 1e-6


class Optimist(Learner):
    """A learner that plans with a confidence radius.

    Attributes:
        bonus: multiplies every radius; 0 is greedy play.
        theory: take the theorem's constants. They learn nothing at any T that one can run. The default constants
            learn, and have no guarantee.
        variant: "paper" restores the paper's structure wherever the default departs from it, whatever the radius.
        radius: the practical radius, in place of its default.
        failure_probability: of the theorem's confidence sets.
    """

    bonus: Number = number(1.0)
    theory: bool = option(False, True)
    variant: str = option("default", "paper")
    radius: Number = number(None)
    failure_probability: Number = number(0.05, 0, 1, "()")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.theory and self.radius is not None:
            raise ValueError("radius and theory=True both set the radius; pass one, or scale the theorem's by bonus.")
        if not self.theory and self.failure_probability != Optimist.failure_probability:
            raise ValueError("failure_probability enters only the theorem's radius; pass theory=True, or drop it.")

    def with_radius(self, practical: float) -> Self:
        return self if self.theory else self.with_defaults(radius=practical)

    def believed_rewards(self, view: View, data: RewardData, now: Moment) -> Array:
        proved = self.failure_probability if self.theory else None
        return optimistic(view.reward_model, data, now.step.astype(float), self.bonus, proved)


class Sweeper(Optimist):
    """An optimist whose plan repeats a backup until it settles.

    Attributes:
        max_sweeps: a plan that has not settled by then plays its last sweep, and is counted in `unsettled_plans`.
    """

    max_sweeps: Number = number(None, 1)

    @property
    def damping(self) -> float:
        return 0.0 if self.variant == "paper" else DAMPING


class Adapting(Sweeper):
    """A sweeper whose practical bonus follows the noise that it has seen.

    Attributes:
        adaptive: false takes the paper's form of the bonus. "auto" is true unless `theory=True` or `variant="paper"`,
            which need that form.
    """

    adaptive: Any = option("auto", True, False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.adaptive is True and self._needs_paper_form:
            other = "theory=True" if self.theory else 'variant="paper"'
            raise ValueError(f"adaptive=True changes the form of the bonus, which {other} fixes; drop one of them.")

    @property
    def _needs_paper_form(self) -> bool:
        return self.theory or self.variant == "paper"

    def with_form(self, adaptive_radius: float, plain_radius: float) -> Self:
        """A copy that says which form runs, and has that form's radius."""
        adaptive = self.adaptive is not False and not self._needs_paper_form
        return self.replace(adaptive=adaptive).with_radius(adaptive_radius if adaptive else plain_radius)


class Sampler(Optimist):
    """A first base for a learner that plans on a random draw, in place of a bonus. `bonus` scales the draw's spread."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.theory:
            raise ValueError(f"{type(self).__name__} has no theorem to take constants from; drop theory=True.")

    def believed_rewards(self, view: View, data: RewardData, now: Moment) -> Array:
        return sampled(view.reward_model, data, functools.partial(now.normal, use=15), self.bonus)


class Redrawing(Sampler):
    """A sampler in an optimist's loop. A draw may favour a policy that teaches nothing, under which no doubling ever
    comes; so it also expires. The memory has a field `expiry`, from 0.

    Attributes:
        redraw: a draw made at step t serves no step after `redraw` times t. `math.inf` leaves only the doublings.
    """

    redraw: Number = number(1.05, 1, ends="[]")

    def wants_plan(self, view: View, memory: Any, now: Moment) -> Array:
        return super().wants_plan(view, memory, now) | (now.step > memory.expiry)

    def plan(self, view: View, memory: Any, now: Moment) -> tuple[Any, Array]:
        return super().plan(view, memory._replace(expiry=self.redraw * now.step.astype(float)), now)


def discount(dim: int, scale: float, view: View) -> float:
    """γ = 1 - sqrt(d / (scale T)), and 0 where T is too small for that."""
    return max(0.0, 1 - math.sqrt(dim / (max(scale, LEAST_WIDTH) * int(view.steps))))


def lasting_tolerance(scale: Number, view: View) -> Array:
    """`scale` / √T at every step: a policy that teaches nothing is never replaced, so any plan may be the last."""
    return scale * view.steps.astype(float) ** -0.5


def sweep_limit(gamma: float, view: View) -> int:
    """⌈log T / (1 - γ)⌉: after so many sweeps the start has weight at most 1 / T."""
    return max(1, math.ceil(math.log(view.steps) / (1 - gamma)))


def step_block(view: View, on_cpu: int) -> int:
    """`Costs.block` for a learner with an ellipsoid. An accelerator waits for the host after each block."""
    return on_cpu if not compat.on_accelerator() else 64 if view.dim < ellipsoid.HELD_FROM else 16


def plan_group(view: View) -> int:
    """How many runs plan together on a CPU. One run's products over many features fill the core and its cache."""
    return 32 if view.features.size <= 2**13 else 16 if view.features.size <= 2**16 else 1
