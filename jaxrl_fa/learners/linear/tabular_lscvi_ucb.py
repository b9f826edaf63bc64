"""γ-LSCVI-UCB with one-hot features, where Λ is the diagonal λ + N(s, a)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxrl_fa.estimation import design
from jaxrl_fa.learners.base import Card, Costs, Moment, Outcome
from jaxrl_fa.learners.linear.lscvi_ucb import LSCVIUCB, Memory
from jaxrl_fa.learners.tabular import counting
from jaxrl_fa.learners.view import View
from jaxrl_fa.planning.optimistic import in_slots, slot_states


class DiagonalFit(NamedTuple):
    weights: Float[Array, "U A S"]  # N(s, a, s') / (λ + N(s, a))
    squared_norms: Float[Array, " pairs"]
    visits: Int[Array, " pairs"]
    shrinkage: Float[Array, " pairs"]


class TabularLSCVIUCB(LSCVIUCB):
    """γ-LSCVI-UCB for tabular models, at the cost of a table of counts. Regret Õ(sp (SA)^1.5 √T).

    It takes the arguments of `LSCVIUCB`, and the actions that `LSCVIUCB` takes with one feature for each allowed pair.
    Known successors shrink its tables and its sweeps, and change no action.
    """

    model_class = "tabular"
    card = Card(
        "span",
        "Õ(sp (SA)^1.5 √T)",
        "Hong, Chae, Zhang, Lee and Tewari, AISTATS 2025",
        "A bonus from the variance seen; the sweeps stop when they settle",
        unadapted_departures="The sweeps stop when they settle",
    )

    def costs(self, view: View) -> Costs:
        work = counting.table_size(view)
        return Costs(plan=200 + work, refresh=40 + work / 10, block=64, group=counting.plan_group(view))

    def estimate(self, view: View, memory: Memory) -> Array:
        return self._mark(view, memory.design)[1].weights.T

    def _empty(self, view: View) -> tuple[design.Design, Array]:
        marked, fit = self._fit(counting.no_counts(view))
        return marked, fit.weights

    def _add(self, view: View, data: Array, pair: Array, now: Moment, outcome: Outcome) -> Array:
        return counting.count(view, data, now, outcome)

    def _check(self, view: View, held: design.Design) -> design.Design:
        return held.checked(self._fit(held.data)[0].log_det)

    def _mark(self, view: View, held: design.Design) -> tuple[design.Design, DiagonalFit]:
        return self._fit(held.data)

    def _predict(self, view: View, weights: Array, values: Array) -> Array:
        return (weights * in_slots(values, slot_states(view.successors))).sum(axis=0)

    def _dim(self, view: View) -> Array:
        return view.allowed.sum()

    def _fit(self, counts: Int[Array, "U A S"]) -> tuple[design.Design, DiagonalFit]:
        visits = counts.sum(axis=0, dtype=jnp.int32)
        diagonal = self.regularization + visits
        fit = DiagonalFit(
            counts / diagonal, 1 / diagonal.ravel(), visits.ravel(), self.regularization / diagonal.ravel()
        )
        # That of Λ / λ grows alike, and the pairs that were never played add no rounding error to it.
        log_det = jnp.log1p(visits / self.regularization).sum()
        return design.marked(counts, log_det, fit.squared_norms), fit
