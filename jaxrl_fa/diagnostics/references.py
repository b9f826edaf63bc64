"""The true quantities that an audit compares a learner with, worked out on the host."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Viewed, told_range
from jaxrl_fa.models import Discounted
from jaxrl_fa.models.directions import effective_directions
from jaxrl_fa.planning.optima import optimum


class Reference(NamedTuple):
    """Rewards and values are in the learner's units."""

    rewards: Any  # [S, A]
    gain: Any  # J*
    gammas: Any  # [G]: the learners of a sweep share one reference, and may differ in γ
    optimal_q: Any  # [G, A, S]
    parameter: Any  # θ, μ or P without its unidentified part, in the user's units; None if there is no true one
    projector: Any  # [d, d], onto the directions that change the model; None for a table
    kernel: Any = None  # for the audits that take true means

    def optimal(self, gamma: Any) -> Float[Array, "A S"]:
        """Q* for this γ, or NaN if it was not solved for."""
        solved = jnp.append(self.gammas == gamma, True)
        return self.optimal_q[solved.argmax()]

    def estimation_error(self, estimate: Array | None, allowed: Array) -> Array | float:
        if estimate is None or self.parameter is None or jnp.shape(estimate) != self.parameter.shape:
            return jnp.nan
        error = estimate - self.parameter
        return jnp.linalg.norm(error * allowed[..., None] if self.projector is None else self.projector @ error)


def make_reference(truth: Truth, viewed: Viewed, gammas: Iterable[float]) -> Reference:
    mdp, view = truth.mdp, viewed.view
    lowest, unit = told_range(mdp, known_rewards=view.reward_model is None)
    discounts = sorted({gamma for gamma in gammas if gamma < 1})
    tables = []
    for gamma in discounts:
        best = optimum(mdp, Discounted(gamma))
        tables.append((best.values[0] - best.gaps[0].T - lowest / (1 - gamma)) / unit)
    tables.append(np.full(mdp.allowed.T.shape, np.nan))
    rewards, gain = np.where(mdp.allowed, (mdp.rewards - lowest) / unit, 0.0), (truth.optimum.gain - lowest) / unit
    return Reference(rewards, gain, np.array(discounts, float), np.stack(tables), *_identified(viewed))


def _identified(viewed: Viewed) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The shortest parameter that gives the true model, and the projector that makes it."""
    view = viewed.view
    if viewed.parameter is None or "approximate features" in viewed.told:
        return None, None
    if view.features is None:
        return viewed.parameter, None
    basis = np.linalg.qr(effective_directions(view.features[view.allowed].reshape(-1, view.dim)))[0]
    projector = basis @ basis.T
    return projector @ viewed.parameter, projector
