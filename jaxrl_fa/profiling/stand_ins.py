"""Learners that run another in the real loop, whole or with parts left out. The differences in time are the parts'."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_fa.estimation.rewards import RewardData
from jaxrl_fa.learners import Learner, Moment, Outcome, View
from jaxrl_fa.learners.base import Costs


class Counted(NamedTuple):
    memory: Any
    turns: Array  # steps that the batch has computed for this run, those that it waited through included


class StandIn(Learner):
    """Acts and observes as `learner` does, and counts its turns."""

    learner: Any

    @property
    def reads_rewards(self) -> bool:  # type: ignore[override]
        return self.learner.reads_rewards

    def start(self, view: View, now: Moment) -> Counted:
        return Counted(self.learner.start(view, now), jnp.zeros(()))

    def act(self, view: View, memory: Counted, now: Moment) -> Array:
        return self.learner.act(view, memory.memory, now)

    def observe(self, view: View, memory: Counted, now: Moment, outcome: Outcome) -> Counted:
        return Counted(self.learner.observe(view, memory.memory, now, outcome), memory.turns + 1)

    def hold(self, view: View, memory: Counted, steps: int) -> Counted:
        return memory._replace(memory=self.learner.hold(view, memory.memory, steps))

    def release(self, view: View, memory: Counted) -> Counted:
        return memory._replace(memory=self.learner.release(view, memory.memory))

    def believed_rewards(self, view: View, data: RewardData, now: Moment) -> Array:
        return self.learner.believed_rewards(view, data, now)

    def costs(self, view: View) -> Costs:
        return self.learner.costs(view)


class Planning(StandIn):
    """The whole of a learner that has no `refresh`."""

    @property
    def plans_for_rewards(self) -> bool:  # type: ignore[override]
        return self.learner.plans_for_rewards

    def wants_plan(self, view: View, memory: Counted, now: Moment) -> Array:
        return self.learner.wants_plan(view, memory.memory, now)

    def plan(self, view: View, memory: Counted, now: Moment) -> tuple[Counted, Array]:
        planned, settled = self.learner.plan(view, memory.memory, now)
        return memory._replace(memory=planned), settled


class Refreshing(Planning):
    """The whole of a learner that has one. Only these get the engine's loop for it."""

    def wants_refresh(self, view: View, memory: Counted, now: Moment) -> Array:
        return self.learner.wants_refresh(view, memory.memory, now)

    def refresh(self, view: View, memory: Counted, now: Moment) -> Counted:
        return memory._replace(memory=self.learner.refresh(view, memory.memory, now))


class Updating(StandIn):
    """Plays on from a real run's memory, and never plans."""

    plans_for_rewards = False
    memory: Any
    never: Any  # false, which the compiler cannot know

    def start(self, view: View, now: Moment) -> Counted:
        return Counted(self.memory, jnp.zeros(()))

    def wants_plan(self, view: View, memory: Counted, now: Moment) -> Array:
        # The questions are part of every step's cost, so they are still asked.
        asked = view, memory.memory, now
        return self.never & (self.learner.wants_plan(*asked) | self.learner.wants_refresh(*asked))


class Acting(Updating):
    """Never changes that memory either."""

    def observe(self, view: View, memory: Counted, now: Moment, outcome: Outcome) -> Counted:
        def hidden(old: Array, new: Array) -> Array:
            return old if new is old else lax.optimization_barrier(old)

        # The update is dropped, but what it would change must not look constant: work on it would leave the loop.
        updated = super().observe(view, memory, now, outcome)
        return updated._replace(memory=jax.tree.map(hidden, memory.memory, updated.memory))

    def hold(self, view: View, memory: Counted, steps: int) -> Counted:
        return memory

    def release(self, view: View, memory: Counted) -> Counted:
        return memory

    def wants_plan(self, view: View, memory: Counted, now: Moment) -> Array:
        return self.never


def whole(learner: Learner) -> StandIn:
    return (Planning if type(learner).refresh is Learner.refresh else Refreshing)(learner=learner)
