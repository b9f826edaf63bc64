"""The time of a step, split by leaving parts of the learner out."""

import math
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from jaxrl_fa import compat
from jaxrl_fa.engine import Curves, Prepared
from jaxrl_fa.learners import Learner
from jaxrl_fa.profiling.batches import Batch
from jaxrl_fa.profiling.stand_ins import Acting, Refreshing, Updating, whole
from jaxrl_fa.profiling.traces import write_trace

_LEAST_SECONDS = 0.05  # of one timing
_REPEATS = 3
_SHORTEST, _LONGEST = 64, 2**24  # steps in a timing


class Split(NamedTuple):
    """Seconds for one step of one run. The last four add up to the first."""

    step_seconds: float = math.nan
    acting_seconds: float = math.nan
    updating_seconds: float = math.nan
    planning_seconds: float = math.nan
    waiting_seconds: float = math.nan


def profile_batch(
    prepared: Prepared, learner: Learner, seed: int, numbers: np.ndarray, trace: Path | None
) -> dict[str, float]:
    """The costs of the runs with these seed numbers, as one batch. The first two arguments are `fa.prepare`'s."""
    # As in `fa.run`, LAPACK keeps to the batch's own core.
    with compat.float64(), threadpool_limits(1, "blas"):
        batch = Batch(prepared, whole(learner), seed, numbers)
        split = _timed(batch, learner, seed, numbers)
        if trace is not None:
            write_trace(Batch(prepared, whole(learner), seed, numbers, traced=True), trace)
    sizes = {"batch": len(numbers), "peak_bytes": compat.peak_bytes(batch.program.compiled)}
    return sizes | {"compile_seconds": batch.program.compile_seconds} | split._asdict()


def divided(step: float, acting: float, stepping: float, turns: float, plans: bool) -> Split:
    """The parts of a real step, from the times of a turn that only acts and of one that also updates.

    The batch computes `turns` turns for each step. Planning takes what they leave. If they leave nothing, or the
    learner never `plans`, the difference is the timings' error, and the turns are scaled to fill the step.
    """
    if not (acting > 0 and stepping > 0):
        return Split(step)
    planning = max(step - turns * stepping, 0.0) if plans else 0.0
    turn, share = (step - planning) / turns, min(acting / stepping, 1.0)
    return Split(step, share * turn, (1 - share) * turn, planning, (turns - 1) * turn)


def _timed(batch: Batch, learner: Learner, seed: int, numbers: np.ndarray) -> Split:
    def reduced(curves: Curves) -> list[Batch]:
        given = {"learner": learner, "memory": curves.memory.memory, "never": np.False_}
        return [Batch(batch.prepared, kind(**given), seed, numbers) for kind in (Acting, Updating)]

    # A machine's speed drifts, so everything is compiled before the timings, which then follow one another.
    reduced(batch.play(1)[1])
    steps = int(batch.prepared.view.steps)
    seconds, curves = batch.play(steps)
    if np.any(curves.status):  # a failed run stops early
        return Split()
    if seconds < _REPEATS * _LEAST_SECONDS:
        seconds, _ = _median_timing(batch, steps)
    acting, stepping = map(_turn_seconds, reduced(curves))
    turns = np.mean(curves.memory.turns).item() / steps
    plans = bool(np.any(curves.plans)) or isinstance(whole(learner), Refreshing)
    return divided(seconds / (steps * len(numbers)), acting, stepping, turns, plans)


def _turn_seconds(batch: Batch) -> float:
    """For one run: the slope between a short batch and a long one, in which the cost of starting cancels."""
    short, first = _median_timing(batch, _SHORTEST)
    steps, least = 4 * _SHORTEST, max(_LEAST_SECONDS, 3 * short)
    while steps < _LONGEST and batch.play(steps)[0] < least:
        steps *= 2
    long, last = _median_timing(batch, steps)
    # No further turns means that the runs failed without their plans.
    return (long - short) / (last - first) if last > first else math.nan


def _median_timing(batch: Batch, steps: int) -> tuple[float, float]:
    """The seconds of a batch, and the turns of all its runs."""
    timings = (batch.play(steps) for _ in range(_REPEATS))
    return statistics.median_low((seconds, np.sum(curves.memory.turns).item()) for seconds, curves in timings)
