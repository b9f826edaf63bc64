"""MDP-EXP2: Wei, Jafarnia-Jahromi, Luo and Jain, AISTATS 2021."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.arguments import whole_number
from jaxrl_fa.factors import cholesky, cholesky_solve
from jaxrl_fa.learners.base import Card, Costs, Learner, Moment, Number, Outcome, number, option
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.linear.assumptions import require_linear_rewards
from jaxrl_fa.learners.view import View


class Memory(NamedTuple):
    scores: Float[Array, "A S"]  # log π, up to a constant for each state
    cumulative: Float[Array, "S A"]  # π, summed over the actions up to each
    first: Int[Array, ""]  # the first recorded pair of this block
    starts: Float[Array, " pairs"]  # how many of this epoch's blocks have each first recorded pair
    returns: Float[Array, " pairs"]  # the sum of their R


class MDPEXP2(Learner):
    """MDP-EXP2: exponential weights for linear MDPs in which every policy mixes and excites every feature.

    An epoch plays π for m blocks of N waiting and N recorded steps, regresses each block's recorded reward R on its
    first recorded φ, and multiplies π by exp(η ⟨φ, w⟩). It explores by drawing its actions, so it has no `bonus`.
    The equations were not checked against the paper's text.

    Attributes:
        theory: take the theorem's N, m and η. They need `mixing_time` and `excitation`.
        variant: by default R leaves out the first reward, which enters π directly and so need not be linear; R is
            centred on the epoch's mean; and the regression is a ridge. "paper" has none of these, and sets w = 0
            unless M ⪰ m σ / 12.
        mixing_time: t_mix, a bound for every policy.
        excitation: σ, at most the least eigenvalue of any policy's stationary E[φ φᵀ], in the features' own units.
        span: a bound on the span of the optimal bias, in reward units. It sets the practical N and η.
        length: N.
        blocks: m.
        step_size: η, for rewards in [0, 1].
        regularization: the ridge's λ, for features of norm at most 1.
    """

    model_class = "linear"
    plans_for_rewards = False
    card = Card(
        "span; with theory=True, mixing time and σ",
        "Õ(√(t_mix³ T) / σ)",
        "Wei, Jafarnia-Jahromi, Luo and Jain, AISTATS 2021",
        "Rewards need not be linear; centred returns; a ridge",
    )
    theory: bool = option(False, True)
    variant: str = option("default", "paper")
    mixing_time: Number = number(None, ends="()")
    excitation: Number = number(None, ends="()")
    span: Number = number(None)
    length: Number = number(None, 1)
    blocks: Number = number(None, 1)
    step_size: Number = number(None)
    regularization: Number = number(None, ends="()")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.theory and (self.mixing_time is None or self.excitation is None):
            raise ValueError(
                "MDPEXP2(theory=True) needs mixing_time and excitation (σ). They are bounds over all policies, which "
                "the library does not work out; pass both, or drop theory=True."
            )
        paper = self.variant == "paper"
        for name, read, remedy in (
            ("mixing_time", self.theory, "pass theory=True"),
            ("excitation", self.theory or paper, 'pass theory=True or variant="paper"'),
            ("span", not self.theory, "drop theory=True"),
            ("regularization", not paper, 'drop variant="paper"'),
        ):
            if getattr(self, name) is not None and not read:
                raise ValueError(f"{name} of MDPEXP2 would have no effect; drop it, or {remedy}.")

    def resolve(self, view: View, bounds: Bounds) -> Self:
        learner = self._for_paper(view) if self.variant == "paper" else self.with_defaults(regularization=0.1)
        learner = learner._with_theorem(view) if self.theory else learner._with_practice(view, bounds)
        for name in ("length", "blocks"):
            whole_number(f"{name} of MDPEXP2", getattr(learner, name))
        return learner

    def start(self, view: View, now: Moment) -> Memory:
        return _epoch(view, jnp.zeros((view.actions, view.states)))

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        cumulative = memory.cumulative[now.state]
        return (cumulative <= now.uniform() * cumulative[-1]).sum()

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        recorded = _position(now, 2 * self.length) - self.length  # negative while waiting
        begins = now.active & (recorded == 0)
        first = jnp.where(begins, outcome.action * view.states + now.state, memory.first)
        counted = now.active & (recorded >= (0 if self.variant == "paper" else 1))
        returns = memory.returns.at[first].add(counted * outcome.reward)
        return memory._replace(first=first, starts=memory.starts.at[first].add(begins.astype(float)), returns=returns)

    def wants_plan(self, view: View, memory: Memory, now: Moment) -> Array:
        return (now.step > 1) & (_position(now, 2 * self.length * self.blocks) == 0)

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        identity = jnp.eye(view.dim)
        weights = _policy(view, memory.scores) * memory.starts.reshape(memory.scores.shape).sum(axis=0)
        matrix = (view.rows.T * weights.ravel()) @ view.rows
        if self.variant == "paper":
            least = self.blocks * self._sigma(view) / 12
            excited = jnp.isfinite(cholesky(matrix - least * identity)).all()
            values = _regress(view, jnp.where(excited, matrix, identity), excited * memory.returns)
        else:
            centred = memory.returns - memory.starts * memory.returns.sum() / self.blocks
            values = view.rewards.T + _regress(view, matrix + self.regularization * identity, centred)
        return _epoch(view, memory.scores + self.step_size * values), jnp.bool_(True)

    def costs(self, view: View) -> Costs:
        return Costs(plan=200 + view.states * view.actions * view.dim**2 / 50, block=64)

    def _sigma(self, view: View) -> Number:
        return self.excitation / view.feature_scale**2

    def _for_paper(self, view: View) -> Self:
        who = 'MDPEXP2(variant="paper")'
        require_linear_rewards(view, who, "drop the variant")
        features = view.features[view.allowed] * view.feature_scale
        if np.linalg.matrix_rank(features) < view.dim:
            raise ValueError(f"{who} never learns from dependent features; drop the redundant ones, or the variant.")
        even = np.linalg.svd(features, compute_uv=False)[-1] ** 2 / len(features)  # with equal weight on every pair
        return self.with_defaults(excitation=even / 10)

    def _with_theorem(self, view: View) -> Self:
        steps, sigma = max(int(view.steps), 2), self._sigma(view)
        learner = self.with_defaults(
            length=math.ceil(8 * self.mixing_time * math.log(steps)),
            blocks=math.ceil(16 * math.log(view.dim * steps) / sigma),
        )
        step_size = min(1 / math.sqrt(steps * self.mixing_time), sigma / (24 * learner.length))
        return learner.with_defaults(step_size=step_size)

    def _with_practice(self, view: View, bounds: Bounds) -> Self:
        learner = self.with_defaults(span=bounds.span)
        span, steps = learner.span / view.reward_scale, max(int(view.steps), 2)
        # The span does not bound the mixing time, so N grows with T until the bias of a cut-off return is gone.
        length = math.ceil(2 * span + 2 / 3 * math.log(steps))
        blocks = max(2, math.ceil(math.sqrt(view.dim * steps) / 16))
        return learner.with_defaults(length=length, blocks=blocks, step_size=1 / (1 + span))


def _position(now: Moment, period: Array) -> Array:
    """How many steps of this period have been played."""
    return jax.lax.rem(now.step - 1, jnp.minimum(period, jnp.iinfo(jnp.int32).max).astype(jnp.int32))


def _policy(view: View, scores: Float[Array, "A S"]) -> Float[Array, "A S"]:
    return jax.nn.softmax(jnp.where(view.allowed.T, scores, -jnp.inf), axis=0)


def _epoch(view: View, scores: Float[Array, "A S"]) -> Memory:
    nothing = jnp.zeros(scores.size)
    return Memory(scores, jnp.cumsum(_policy(view, scores), axis=0).T, jnp.int32(0), nothing, nothing)


def _regress(view: View, matrix: Float[Array, "d d"], returns: Float[Array, " pairs"]) -> Float[Array, "A S"]:
    """⟨φ, w⟩ for w = M⁻¹ Σ φ R."""
    _, root = cholesky_solve(matrix, jnp.eye(view.dim))
    return (root @ (view.rows.T @ returns) @ root @ view.rows.T).reshape(view.actions, view.states)
