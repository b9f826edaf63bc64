"""Optimistic posterior sampling: Agrawal and Jia, NeurIPS 2017."""

import math
from typing import Any, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation.dirichlet import check_entries, dirichlet
from jaxrl_fa.learners.base import Card, Costs, Moment, Number, number, size
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.tabular.psrl import posterior
from jaxrl_fa.learners.tabular.ucrl2 import UCRL2, visits
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.tabular_sets import Kernels


class OptimisticPSRL(UCRL2):
    """UCRL2's episodes, with ψ random kernels for each pair in place of a confidence set. Regret Õ(D S sqrt(A T)).

    A pair with N ≥ η visits draws from Dirichlet((N(s') + ω) / κ). Any other lowers P̂ by a Bernstein width, and gives
    the freed mass to one random state. The formulas were not checked against the paper's text.

    Attributes:
        bonus: multiplies √κ and that width; 0 is greedy play.
        radius: √κ. The theorem has κ = log(T / p).
        draws: ψ; the theorem has S log(S A / p). Changing it compiles anew.
        prior_weight: ω times the number of a pair's possible next states. The theorem has ω = log(T / p).
        threshold: η; the theorem has sqrt(T S / A) + 12 ω S⁴.
    """

    card = Card(
        "none",
        "Õ(D S √(AT))",
        "Agrawal and Jia, NeurIPS 2017",
        "The episodes of UCRL2; damped sweeps solve the draws to 1/√t",
        "The episodes of UCRL2; sweeps solve the draws to 1/√t",
    )
    draws: Any = size()
    prior_weight: Number = number(None, ends="()")
    threshold: Number = number(None)

    def resolve(self, view: View, bounds: Bounds) -> Self:
        states, actions, steps, p = view.states, view.actions, int(view.steps), self.failure_probability
        learner, slots = super().resolve(view, bounds), counting.slot_count(view)
        if self.theory:
            omega = math.log(steps / p)
            learner = learner.with_defaults(
                draws=math.ceil(states * math.log(states * actions / p)),
                prior_weight=omega * slots,
                threshold=math.sqrt(steps * states / actions) + 12 * omega * states**4,
            )
        else:
            learner = learner.with_defaults(draws=4, prior_weight=1.0, threshold=0.0)
        check_entries("OptimisticPSRL", slots * learner.draws * actions * states, "ask for fewer draws")
        return learner

    def plausible(self, view: View, counts: Int[Array, "U A S"], now: Moment) -> Kernels:
        spread = jnp.sqrt(jnp.log(view.steps.astype(float) / self.failure_probability)) if self.theory else self.radius
        known = counts.sum(axis=0) >= self.threshold
        weights = jnp.repeat((posterior(view, counts, self.prior_weight) * known)[:, None], self.draws, axis=1)
        sampled = dirichlet(weights, self.bonus * spread, now.uniform, now.active)
        return Kernels(jnp.where(known, sampled, self._shifted(view, counts, now)))

    def _shifted(self, view: View, counts: Int[Array, "U A S"], now: Moment) -> Float[Array, "U draws A S"]:
        p, level = counting.frequencies(view, counts), 3 * math.log(4 * view.states) / visits(counts).astype(float)
        freed = jnp.minimum(p, self.bonus * (jnp.sqrt(p * level) + level))
        favoured = jnp.floor(now.uniform(self.draws, *level.shape, use=1) * counting.candidates(view).sum(axis=0))
        return (p - freed)[:, None] + freed.sum(axis=0) * (jnp.arange(len(p))[:, None, None, None] == favoured)

    def costs(self, view: View) -> Costs:
        return Costs(plan=100 + 4 * self.draws * counting.table_size(view), group=counting.plan_group(view))
