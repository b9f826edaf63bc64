"""PSRL: Osband, Russo and Van Roy, NeurIPS 2013; under average reward, Ouyang, Gagrani, Nayyar and Jain, 2017."""

import dataclasses
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation.dirichlet import check_entries, dirichlet
from jaxrl_fa.learners.base import Card, Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.episodic import Episodic
from jaxrl_fa.learners.optimist import Sampler, Sweeper
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.tabular.ucrl2 import undiscounted_sweep_limit, undiscounted_sweeps
from jaxrl_fa.learners.view import View
from jaxrl_fa.models import AverageReward, FiniteHorizon
from jaxrl_fa.planning.backward import backward_plan
from jaxrl_fa.planning.optimistic import in_slots, optimistic_plan, slot_states
from jaxrl_fa.planning.tabular_sets import Kernel

_PRIOR_REWARD = 0.5


class Episode(NamedTuple):
    """Episode k of Ouyang et al. lasts while t ≤ t_k + T_(k-1), and no pair's visits exceed twice those at t_k."""

    first_step: Int[Array, ""]
    last_step: Int[Array, ""]
    visits_left: Int[Array, " S"]  # of each state's action


class Memory(NamedTuple):
    counts: Int[Array, "U A S"]
    policy: Int[Array, "stages S"]
    episode: Episode | None  # under average reward
    paid: Float[Array, "S A 2"] | None  # if rewards are unknown: the sums of r - 1/2 and of its square


class PSRL(Sampler, Sweeper, Episodic):
    """Posterior sampling: each episode plays the optimal policy of one draw from a Dirichlet posterior.

    Under average reward an episode ends once it outlasts the one before, or a pair's visits have more than doubled.
    That rule was checked against the paper's abstract, not its text. The regret bounds are Bayesian.

    Attributes:
        bonus: the draw is from Dirichlet(posterior weights / bonus²), which keeps the mean and scales the spread.
            1 is the posterior itself, and 0 is greedy play on its mean.
        prior_weight: the prior's total weight for a pair, shared evenly by its possible next states.
        noise_weight: with unknown rewards, how many of a pair's rewards the assumed noise counts for, beside the
            variance seen. Less learns faster, and locks more runs on to a worse policy.
    """

    model_class = "tabular"
    settings = (AverageReward, FiniteHorizon)  # type: ignore[assignment]
    reads_rewards = False  # the shared estimate keeps no variance
    card = Card(
        "none",
        "Bayesian Õ(sp S √(AT)), with H for sp under a horizon",
        "Osband, Russo and Van Roy, NeurIPS 2013; Ouyang, Gagrani, Nayyar and Jain, NeurIPS 2017",
        "Under average reward, damped sweeps solve the draw to 1/√t",
        "Sweeps solve the draw to 1/√t",
    )
    prior_weight: Number = number(1.0, ends="()")
    noise_weight: Number = number(16.0, ends="()")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None:
            raise ValueError("PSRL has no confidence set, so no radius; scale it by bonus.")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        check_entries("PSRL", counting.table_size(view), "pass known_successors=True, or a smaller model")
        if not _episodic(view):
            return self.with_defaults(max_sweeps=undiscounted_sweep_limit(view))
        if self.max_sweeps is not None or self.variant == "paper":
            raise ValueError("Under a finite horizon PSRL solves its draw exactly; drop max_sweeps and variant.")
        return self

    def episode_length(self, view: View) -> int:
        """The stages of a policy."""
        return view.horizon if _episodic(view) else 1

    def start(self, view: View, now: Moment) -> Memory:
        policy = jnp.zeros((self.episode_length(view), view.states), jnp.int32)
        episode = None if _episodic(view) else Episode(now.step, now.step, policy[0])
        paid = None if view.reward_model is None else jnp.zeros((*view.allowed.shape, 2))
        return Memory(counting.no_counts(view), policy, episode, paid)

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        episode, paid = memory.episode, memory.paid
        if episode is not None:
            visits_left = episode.visits_left.at[now.state].subtract(now.active.astype(jnp.int32))
            last_step = jnp.where(now.active & (visits_left[now.state] < 0), now.step, episode.last_step)
            episode = Episode(episode.first_step, last_step, visits_left)
        if paid is not None:
            excess = jnp.where(now.active, outcome.reward - _PRIOR_REWARD, 0.0)
            paid = paid.at[now.state, outcome.action].add(jnp.stack([excess, excess**2]))
        return Memory(counting.count(view, memory.counts, now, outcome), memory.policy, episode, paid)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return super().wants_plan(view, memory, now) if memory.episode is None else now.step > memory.episode.last_step

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        if memory.paid is not None:
            view = dataclasses.replace(view, rewards=self._drawn_rewards(view, memory.counts, memory.paid, now))
        weights = posterior(view, memory.counts, self.prior_weight)
        kernel = Kernel(dirichlet(weights, self.bonus, now.uniform, now.active))
        if memory.episode is None:
            return memory._replace(policy=_stage_policy(view, kernel, now)), jnp.bool_(True)
        plan = optimistic_plan(kernel, view.successors, undiscounted_sweeps(self, view, now), now.uniform, now.active)
        visits = memory.counts.sum(axis=0, dtype=jnp.int32)[plan.policy, jnp.arange(view.states)]
        last_length = jnp.minimum(now.step - memory.episode.first_step, view.steps - now.step)
        episode = Episode(now.step, now.step + last_length, visits)
        return memory._replace(policy=plan.policy[None], episode=episode), plan.settled

    def costs(self, view: View) -> Costs:
        if _episodic(view):
            return super().costs(view)._replace(group=counting.plan_group(view))
        # Episodes are short, and each loses the rest of a block.
        return Costs(plan=counting.table_size(view) / 2, block=16, group=counting.plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        """The posterior's mean."""
        weights = posterior(view, memory.counts, self.prior_weight).T
        return jnp.where(view.allowed[..., None], weights / weights.sum(axis=2, keepdims=True), 0.0)

    def _drawn_rewards(self, view: View, counts: Array, paid: Array, now: Moment) -> Float[Array, "S A"]:
        """A Gaussian draw of each mean. The prior counts as one reward."""
        visits, sums, squares = counts.sum(axis=0).T.astype(float), paid[..., 0], paid[..., 1]
        shift = sums / (visits + 1)
        scatter = jnp.maximum(squares - shift * sums, 0.0)
        variance = (self.noise_weight * view.reward_model.noise**2 + scatter) / (self.noise_weight + visits)
        noise = jnp.sqrt(variance / (visits + 1)) * now.normal(*visits.shape, use=15)
        return jnp.where(view.allowed, _PRIOR_REWARD + shift + self.bonus * noise, 0.0)


def posterior(view: View, counts: Int[Array, "U A S"], prior_weight: Number) -> Float[Array, "U A S"]:
    """The weights of each pair's Dirichlet posterior."""
    return counts + prior_weight * counting.frequencies(view, jnp.zeros_like(counts))


def _episodic(view: View) -> bool:
    return isinstance(view.setting, FiniteHorizon)


def _stage_policy(view: View, kernel: Kernel, now: Moment) -> Int[Array, "H S"]:
    # Sampled rewards can be negative, and the induction clamps V at 0. A shift changes no policy.
    rewards, slots = view.planning_rewards - view.rewards.min(), slot_states(view.successors)
    caps, ties = jnp.full(view.horizon, jnp.inf), now.uniform(*rewards.shape)
    return backward_plan(lambda values, _: rewards + kernel.best_mean(in_slots(values, slots)), caps, ties).policy
