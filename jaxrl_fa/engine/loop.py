"""The loop, written for one run and fast under `vmap`.

Each run keeps its own clock. It plays blocks of steps, and pauses when its learner asks for a refresh or a plan.
The batch serves the paused runs in groups, once their waiting has cost as much as serving a group will.
When a run is served changes nothing in its result.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_fa import compat, draws
from jaxrl_fa.diagnostics import Audit, Ledger, Steps
from jaxrl_fa.engine import fusing
from jaxrl_fa.engine.preparation import Prepared
from jaxrl_fa.engine.records import Probe, Statistics
from jaxrl_fa.engine.rewards import Belief, believe
from jaxrl_fa.engine.sampling import bisect
from jaxrl_fa.engine.streams import RESET_DRAW, Streams, streams
from jaxrl_fa.lanes import any_lane, at, in_groups, lane_sum, select, when
from jaxrl_fa.learners import Learner, Moment, Outcome, View
from jaxrl_fa.models import FiniteHorizon

PLAYING, TO_REFRESH, TO_PLAN, FINISHED = range(4)
OK, ILLEGAL_ACTION, NOT_A_NUMBER = range(3)
_GROUP_RUNS, _GROUP_BYTES = 2**13, 2**30  # the most that an accelerator serves together
STATUS_NAMES = ("ok", "illegal action", "NaN in the learner's memory")


class Curves(NamedTuple):
    """A run's result. Its curves are NaN from where a failure was found."""

    regret: Array  # [R]
    gap_regret: Array  # [R]
    statistics: dict[str, Array]  # [R, ...]; the diagnostics too
    plans: Array
    unsettled_plans: Array
    status: Array  # an index into STATUS_NAMES
    memory: Any


class Run(NamedTuple):
    streams: Streams
    memory: Any
    belief: Belief | None
    state: Array
    clock: Array  # steps played
    phase: Array
    totals: Array  # [2]: regret and gap_regret
    recorded: Array
    records: Any  # [R, 2], and a dict of statistics
    plans: Array
    unsettled_plans: Array
    status: Array
    ledger: Ledger | None = None  # if the run is audited


def simulate(prepared: Prepared, learner: Learner, key: Array, statistics: Statistics | None = None) -> Curves:
    """One whole run, as a pure function to `jit` and `vmap`. Call it inside `fa.float64()`.

    `prepared` and `learner` come from `fa.prepare`.
    """
    loop = Loop(prepared, learner, statistics or {})
    return curves(loop.advance(loop.begin(key), jnp.inf))


def curves(run: Run) -> Curves:
    regrets, statistics = run.records
    return Curves(regrets[..., 0], regrets[..., 1], statistics, run.plans, run.unsettled_plans, run.status, run.memory)


class Loop:
    def __init__(self, prepared: Prepared, learner: Learner, statistics: Statistics) -> None:
        self.prepared, self.learner = jax.tree.map(jnp.asarray, (prepared, learner))
        if self.prepared.start.dtype != jnp.float64 or jnp.zeros(()).dtype != jnp.float64:
            raise TypeError(
                "Runs compute in float64: call simulate, and any jit around it, inside `with fa.float64():`."
            )
        self.view, self.statistics = self.prepared.view, statistics
        self.costs = self.learner.costs(self.view)
        self.block = min(self.costs.block, prepared.longest_block)

    def begin(self, key: Array) -> Run:
        keys = streams(key, self.prepared.identity)
        zero = jnp.int32(0)
        state = self._first_state(draws.uniform(keys.environment, zero))
        now = Moment(zero, state, jnp.bool_(True), keys.learner)
        estimates = self.prepared.payer is not None and self.learner.reads_rewards
        belief = believe(self.learner, self.view, now._replace(step=zero + 1)) if estimates else None
        memory = jax.tree.map(jnp.asarray, self.learner.start(self._seen(belief), now))
        run = Run(keys, memory, belief, state, zero, zero, jnp.zeros(2), zero, (zero, {}), zero, zero, zero)
        if audit := self._audit(belief):
            run = run._replace(ledger=audit.begin(memory))
        shapes = jax.eval_shape(self.measure, run, zero)
        records = jax.tree.map(lambda one: jnp.full((len(self.prepared.grid), *one.shape), jnp.nan, float), shapes)
        return run._replace(records=records, phase=self._phase(run))

    def advance(self, run: Run, blocks: Any) -> Run:
        """Play on, until every run of the batch has finished or about `blocks` blocks are spent."""
        group = _accelerator_group(run.memory) if compat.on_accelerator() else self.costs.group
        fullest = jnp.clip(lane_sum((run.phase < FINISHED).astype(float)), 1, group)
        # Waiting pays only by filling a group.
        patience = self.costs if group > 1 else self.costs._replace(plan=0, refresh=0)

        def until_due(phase: int, cost: float, turn: Callable[[Run, Array], tuple[Run, Array]]) -> Callable[..., Any]:
            """Repeat `turn` until all runs have paused, or those in `phase` have waited as long as a service."""

            def goes_on(carry: tuple[Run, Array, Array]) -> Array:
                run, spent, waited = carry
                return any_lane(run.phase < phase) & (waited <= cost) & (spent < blocks)

            def once(carry: tuple[Run, Array, Array]) -> tuple[Run, Array, Array]:
                run, spent, waited = carry
                waiting = lane_sum((run.phase == phase).astype(float)) / fullest
                run, spent_after = turn(run, spent)
                return run, spent_after, waited + waiting * (spent_after - spent) * self.block

            return lambda run, spent: lax.while_loop(goes_on, once, (run, spent, jnp.zeros(())))[:2]

        def then(turn: Callable[..., Any], phase: int, serve: Callable[[Loop, Run], Run]) -> Callable[..., Any]:
            def served(run: Run, spent: Array) -> tuple[Run, Array]:
                run, spent = turn(run, spent)
                service = in_groups(lambda case, paused: serve(Loop(case[0], case[1], {}), paused), group)
                after = service((self.prepared, self.learner), run.phase == phase, run._replace(records=None))
                return after._replace(records=run.records), spent

            return served

        turn: Callable[..., Any] = lambda run, spent: (self._play_block(run), spent + 1)  # noqa: E731
        if type(self.learner).refresh is not Learner.refresh:
            turn = then(until_due(TO_REFRESH, patience.refresh, turn), TO_REFRESH, Loop._refresh)
        turn = then(until_due(TO_PLAN, patience.plan, turn), TO_PLAN, Loop._plan)
        run, _ = until_due(FINISHED, jnp.inf, turn)(run, jnp.zeros(()))
        return _failed(run, _holds_nan(run.memory), NOT_A_NUMBER)

    def _first_state(self, uniform: Array) -> Array:
        return bisect(lambda state: at(self.prepared.start, state), self.view.states, uniform)

    def _seen(self, belief: Belief | None) -> View:
        return self.view if belief is None else dataclasses.replace(self.view, rewards=belief.rewards)

    def _audit(self, belief: Belief | None) -> Audit | None:
        evidence = self.prepared.evidence
        return None if evidence is None else evidence.audit(self.learner, self._seen(belief))

    def _wants_plan(self, memory: Any, belief: Belief | None, now: Moment) -> Array:
        wants = self.learner.wants_plan(self._seen(belief), memory, now)
        return wants if belief is None else wants | belief.stale

    def _play_block(self, run: Run) -> Run:
        prepared, learner, view = self.prepared, self.learner, self._seen(run.belief)
        pairs, keys = view.states * view.actions, run.streams
        stop = at(prepared.grid, run.recorded)

        def play(carry: tuple[Any, Any, Array, Array], inputs: tuple[Array, ...]) -> tuple[Any, Any]:
            (memory, belief, state, active), (offset, uniform) = carry, inputs
            step = run.clock + offset
            now = Moment(step, state, active, keys.learner)
            with jax.named_scope("act"):
                action = learner.act(view, memory, now)
                action = jnp.int32(action) if isinstance(action, int) else action.astype(jnp.int32)
            # JAX would clamp an action that is out of range; this row of the losses holds NaN instead.
            pair = jnp.where((action >= 0) & (action < view.actions), state * view.actions + action, pairs)
            with jax.named_scope("environment"):
                following = jnp.where(active, prepared.sampler.draw(pair, uniform), state)
                if prepared.payer is None:
                    outcome = Outcome(action, at(view.rewards, state, action), following)
                else:
                    outcome = Outcome(action, prepared.payer.draw(state, action, keys.environment, step), following)
            with jax.named_scope("update"):
                memory = learner.observe(view, memory, now, outcome)
                belief = None if belief is None else belief.add(learner, now, outcome)
            state = following
            if isinstance(view.setting, FiniteHorizon):
                first = self._first_state(draws.uniform(keys.environment, step, RESET_DRAW))
                state = jnp.where(active & (step % view.horizon == 0), first, state)
            after = Moment(step + 1, state, active, keys.learner)
            pauses = learner.wants_refresh(view, memory, after) | self._wants_plan(memory, belief, after)
            trace = jnp.where(active, pair, pairs + 1), None if prepared.accounts.ahead is None else following
            return (memory, belief, state, active & ~pauses & (step < stop)), trace

        playing = run.phase == PLAYING
        offsets = jnp.arange(1, self.block + 1, dtype=jnp.int32)
        inputs = offsets, draws.uniform(keys.environment, run.clock + offsets)
        # A CPU keeps a run's memory in its cache, and gains nothing from holding updates back or from fusing.
        accelerated = compat.on_accelerator()
        memory = learner.hold(view, run.memory, self.block) if accelerated else run.memory
        scan = fusing.scan if accelerated and self.costs.fused else lax.scan
        (memory, belief, state, _), (played, following) = scan(play, (memory, run.belief, run.state, playing), inputs)
        with jax.named_scope("update"):
            memory = learner.release(view, memory) if accelerated else memory
        count = (played <= pairs).sum(dtype=jnp.int32)
        totals = run.totals + prepared.accounts.block_total(view, run.clock + offsets, played, following)
        if (audit := self._audit(belief)) and run.ledger:
            steps = Steps.of_pairs(view, run.clock + offsets, played, state)
            run = run._replace(ledger=audit.after_steps(run.ledger, memory, steps))
        run = run._replace(memory=memory, belief=belief, state=state, clock=run.clock + count, totals=totals)
        run = self._record(run, playing & (run.clock == stop), at(played, count - 1) % view.actions)
        run = run._replace(phase=jnp.where(playing, self._phase(run), run.phase))
        return _failed(run, jnp.isnan(totals[0]), ILLEGAL_ACTION)

    @jax.named_scope("record")
    def _record(self, run: Run, due: Array, action: Array) -> Run:
        row = jnp.where(due, run.recorded, len(self.prepared.grid))
        if run.ledger is None:
            values = self.measure(run, action)
        else:
            # An estimate can cost more than the block did.
            values = when(due, lambda _: self.measure(run, action), jax.tree.map(lambda table: table[0], run.records))
        records = jax.tree.map(lambda table, value: table.at[row].set(value, mode="drop"), run.records, values)
        return run._replace(records=records, recorded=run.recorded + due)

    def measure(self, run: Run, action: Array) -> tuple[Array, dict[str, Array]]:
        parts = run.plans, self.learner, self._seen(run.belief), run.memory, self.prepared.parameter
        values = {
            name: statistic(Probe(run.clock, action, run.state, *parts)) for name, statistic in self.statistics.items()
        }
        if (audit := self._audit(run.belief)) and run.ledger:
            values = audit.figures(run.ledger, run.memory, run.clock, run.plans) | values
        return run.totals, {name: jnp.asarray(jnp.nan if v is None else v, float) for name, v in values.items()}

    @jax.named_scope("refresh")
    def _refresh(self, run: Run) -> Run:
        run = run._replace(memory=self.learner.refresh(self._seen(run.belief), run.memory, _now(run, TO_REFRESH)))
        return run._replace(phase=self._phase(run, refreshed=True))

    @jax.named_scope("plan")
    def _plan(self, run: Run) -> Run:
        now = _now(run, TO_PLAN)
        if run.belief is not None:
            run = run._replace(belief=believe(self.learner, self.view, now, run.belief.data))
        memory, settled = self.learner.plan(self._seen(run.belief), run.memory, now)
        if (audit := self._audit(run.belief)) and run.ledger:
            run = run._replace(ledger=audit.after_plan(run.ledger, memory, now))
        unsettled = run.unsettled_plans + jnp.logical_not(settled)
        # A step follows each plan whatever the learner asks, so every run ends.
        run = run._replace(memory=memory, phase=jnp.int32(PLAYING), plans=run.plans + 1, unsettled_plans=unsettled)
        return _failed(run, _holds_nan(memory), NOT_A_NUMBER)

    def _phase(self, run: Run, refreshed: bool = False) -> Array:
        now = _now(run, run.phase)
        phase = jnp.where(self._wants_plan(run.memory, run.belief, now), TO_PLAN, PLAYING)
        if not refreshed:
            phase = jnp.where(self.learner.wants_refresh(self._seen(run.belief), run.memory, now), TO_REFRESH, phase)
        return jnp.where(run.clock == self.view.steps, FINISHED, phase).astype(jnp.int32)


def _accelerator_group(memory: Any) -> int:
    """Light runs are served all at once, at the cost of starting the kernels. Heavy ones fill the device in few."""
    fitting = _GROUP_BYTES // max(compat.tree_bytes(memory), 1)
    return min(_GROUP_RUNS, 2 ** max(fitting.bit_length() - 1, 0))


def _now(run: Run, phase: int | Array) -> Moment:
    return Moment(run.clock + 1, run.state, run.phase == phase, run.streams.learner)


def _failed(run: Run, failed: Array, status: int) -> Run:
    ended = run._replace(phase=jnp.int32(FINISHED), status=jnp.int32(status))
    return select(failed & (run.status == OK), ended, run)


def _holds_nan(memory: Any) -> Array:
    floats = [leaf for leaf in jax.tree.leaves(memory) if jnp.issubdtype(leaf.dtype, jnp.floating)]
    return jnp.array([jnp.isnan(leaf).any() for leaf in floats], bool).any()
