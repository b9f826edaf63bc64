"""What FOPO and LOOP share: the most optimistic (w, J) whose Bellman error on the data is small."""

import math
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.arguments import whole_number
from jaxrl_fa.estimation import design
from jaxrl_fa.factors import cholesky_solve
from jaxrl_fa.learners.base import Costs, Moment, Number, Outcome, number
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.linear.assumptions import require_linear_rewards
from jaxrl_fa.learners.optimist import Optimist
from jaxrl_fa.learners.view import View
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.planning import rays
from jaxrl_fa.planning.optimistic import TIE, greedy

_MOST_POINTS = 1_000_000


class Hypothesis(NamedTuple):
    weights: Float[Array, " d"]  # w, for the anchored features
    gain: Float[Array, ""]  # J
    policy: Int[Array, " S"]


class Memory(NamedTuple):
    basis: Float[Array, "d d"]  # φ @ basis is the anchored feature
    design: design.Design
    paid: Float[Array, " d"]  # Σ φ r
    chosen: Hypothesis
    watch: Any = None  # what a subclass keeps to time its plans


class Searcher(Optimist):
    """Plays greedily on ⟨φ, w⟩ for the greatest J with ‖e - κ λ w‖ in Λ⁻¹ at most the radius, where
    e = Σ φ (r - J + max_a ⟨φ(s', a), w⟩ - ⟨φ, w⟩) and κ is `shrinkage`.

    φ is the anchored feature (see `planning.rays`). The optimal action values have a span of at most 1 + sp, so the
    region searched, span(w) ≤ 1 + sp, holds them whatever the user's features are.

    Attributes:
        span: a bound on the span of the optimal bias, in reward units.
        regularization: λ.
        points: for d = 3, the directions on each side of the grid's hexagon; by default 2 √T, and at least 32.
    """

    model_class = "linear"
    reads_rewards = False
    shrinkage: ClassVar[float]
    gains: ClassVar[tuple[float, float]]
    practical_radius: ClassVar[float]
    span: Number = number(None)
    regularization: Number = number(1.0, ends="()")
    points: Number = number(None, 2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variant == "paper":
            raise ValueError(
                f'{type(self).__name__} has no variant="paper": no algorithm solves its program exactly, and its ball '
                "need not hold the optimal w for given features; drop the argument."
            )

    def resolve(self, view: View, bounds: Bounds) -> Self:
        name = type(self).__name__
        if view.dim > rays.MOST_DIMENSIONS:
            raise ValueError(
                f"{name} takes at most {rays.MOST_DIMENSIONS} features, not {view.dim} (a model that is not linear "
                "gets one for each pair): no efficient algorithm is known, and its grid grows exponentially in d; "
                "use LSCVIUCB, or a model such as fa.instances.tiny_decoy()."
            )
        within_limit(f"The search of {name}", view.actions, view.states, rays.CHUNK)
        require_linear_rewards(view, name, "use LSCVIUCB")
        learner = self.with_radius(self.practical_radius).with_defaults(span=bounds.span)
        if view.dim < 3:
            if self.points is not None:
                raise ValueError(f"With {view.dim} features {name} searches every direction; drop points.")
            return learner
        learner = learner.with_defaults(points=max(32, math.ceil(2 * math.sqrt(view.steps))))
        whole_number(f"points of {name}", learner.points, 2, _MOST_POINTS)
        return learner

    def theorem_radius(self, view: View) -> Array:
        raise NotImplementedError

    def start(self, view: View, now: Moment) -> Memory:
        # With no data every w is feasible with every J.
        nothing = jnp.zeros(view.dim)
        chosen = Hypothesis(nothing, jnp.ones(()), _policy(view, nothing, now))
        return Memory(_basis(view), design.empty(anchored(view), view.states, self.regularization), nothing, chosen)

    def act(self, view: View, memory: Memory, now: Moment) -> Array:
        return memory.chosen.policy[now.state]

    def observe(self, view: View, memory: Memory, now: Moment, outcome: Outcome) -> Memory:
        pair, feature = outcome.action * view.states + now.state, played_feature(view, memory, now, outcome)
        data = memory.design.data.add(pair, feature, outcome.next_state, now.active)
        return memory._replace(
            design=memory.design.after_step(data, pair, now.active), paid=memory.paid + outcome.reward * feature
        )

    def plan(self, view: View, memory: Memory, now: Moment) -> tuple[Memory, Array]:
        features, radius = anchored(view), self.scaled_radius(view)
        gram, root = self.gram_and_root(view, memory)
        arrivals = memory.design.data.arrivals(features)
        ahead, here = root @ arrivals.T, root @ (gram + self.shrinkage * self.regularization * jnp.eye(view.dim))

        def slope(directions: Array) -> Array:
            return ahead @ action_values(view, directions).max(axis=0) - here @ directions

        paid, steps = root @ memory.paid, root @ arrivals.sum(axis=0)
        program = rays.Program(paid, steps, slope, radius, 1 + self.unit_span(view), self.gains)
        best = rays.search(program, self.points, now.uniform(use=2))
        direction = rays.direction(best.ray, view.dim, self.points)
        chosen = Hypothesis(best.length * direction, best.gain, _policy(view, direction, now))
        marked, _ = design.mark(memory.design, features, self.regularization)
        # Greedy play asks for the point of least error, so it cannot fail to find one.
        return memory._replace(design=marked, chosen=chosen), (best.error <= radius + TIE) | (radius == 0)

    def costs(self, view: View) -> Costs:
        return Costs(plan=2000, refresh=40, block=64)

    def gram_and_root(self, view: View, memory: Memory) -> tuple[Array, Array]:
        """Σ φ φᵀ, and R with RᵀR = Λ⁻¹."""
        features, identity = anchored(view), jnp.eye(view.dim)
        gram = (features.T * memory.design.data.visits) @ features
        return gram, cholesky_solve(gram + self.regularization * identity, identity)[1]

    def unit_span(self, view: View) -> Array:
        return self.span / view.reward_scale

    def target_width(self, view: View) -> Array:
        """The range of r + v(s'), with Gaussian noise on r counted as two deviations."""
        return self.unit_span(view) + (1.0 if view.reward_model is None else 2 * view.reward_model.noise)

    def scaled_radius(self, view: View) -> Array:
        return self.bonus * (self.theorem_radius(view) if self.theory else self.radius * self.target_width(view))


def anchored(view: View) -> Float[Array, "pairs d"]:
    return view.rows @ _basis(view)


def played_feature(view: View, memory: Memory, now: Moment, outcome: Outcome) -> Float[Array, " d"]:
    """The anchored feature of this step, and 0 unless the run is active."""
    feature = view.features[now.state, outcome.action]
    return now.active * sum(feature[k] * memory.basis[k] for k in range(view.dim))


def action_values(view: View, weights: Float[Array, "d n"]) -> Float[Array, "A S n"]:
    values = (anchored(view) @ weights).reshape(view.actions, view.states, -1)
    return jnp.where(view.allowed.T[..., None], values, -jnp.inf)


def _basis(view: View) -> Float[Array, "d d"]:
    return rays.anchoring(view.rows)


def _policy(view: View, weights: Float[Array, " d"], now: Moment) -> Int[Array, " S"]:
    return greedy(action_values(view, weights[:, None])[..., 0], now.uniform(view.actions, view.states))
