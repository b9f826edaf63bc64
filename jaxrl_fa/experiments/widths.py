"""How many runs share a chunk. That depends on sizes and on the kind of device, never on how many cores or devices."""

import functools
import math
import time
from typing import Any, NamedTuple

import jax

from jaxrl_fa import compat
from jaxrl_fa.engine.loop import Loop
from jaxrl_fa.experiments.batches import Batch
from jaxrl_fa.experiments.chunks import Case, Layout, abstract_case, program
from jaxrl_fa.learners import Costs


class _Limits(NamedTuple):
    ladder: dict[int, int]  # a width, and the fewest runs that get it
    memory: int  # bytes in the learners' memories
    read: int  # bytes of those that every step reads; on a CPU they should stay in the core's own cache
    whole: float  # bytes with the records and the planner's scratch
    padded: float  # bytes in the memories of a chunk that may be over half empty


_CPU = _Limits({1: 1, 64: 9, 256: 512}, 2**24, 2**19, 2**29, math.inf)
_ACCELERATOR = _Limits({256: 1, 4096: 257, 32768: 8193}, 2**32, 2**32, math.inf, 2**26)


class Machine(NamedTuple):
    platform: str
    memory: int  # of one device


class Fit(NamedTuple):
    width: int
    size: int  # of a running chunk in bytes, without the model that it shares
    compile_seconds: float


def machine(device: Any) -> Machine:
    return Machine(device.platform, compat.memory(device))


def default_layout(group: Batch, seeds: int, width: int | None, host: Machine) -> Layout:
    """From shapes alone. Instances with few runs each share chunks, if they are small enough to copy for each lane."""
    instances = len({instance for _, instance in group.cases})
    runs = len(group.cases) * seeds
    apart = group.layout._replace(axes=(None, 0 if len(group.cases) > instances else None))
    together = apart._replace(axes=(0, 0))
    if instances > 1 and 2 * runs / instances <= (shared := width or default_width(together, runs, host)):
        return together._replace(width=shared)
    return apart._replace(width=width or default_width(apart, runs // instances, host))


def default_width(layout: Layout, runs: int, host: Machine) -> int:
    """A power of two from a short ladder, so that another number of seeds seldom compiles anything."""
    limits, (size, costs) = _limits(host), _size_and_costs(layout)
    _check_fit(size, 1, host)
    if costs.alone and host.platform == "cpu" and compat.compiles_whole_loops():
        return 1
    rung = max(width for width, fewest in limits.ladder.items() if runs >= fewest)
    useful = max(2 * runs - 1, limits.padded / max(size, 1))
    return _power_of_two(min(rung, useful, limits.memory / max(size, 1), limits.read / max(8 * costs.step_floats, 1)))


def fit(layout: Layout, device: Any, may_narrow: bool) -> Fit:
    """Compile the layout, at a lesser width if its real size calls for that. Refuse it if the device cannot hold it."""
    host, started, seconds = machine(device), time.perf_counter(), 0.0
    room = min(_limits(host).whole, host.memory / 2)
    shared = compat.tree_bytes(
        [part for part, axis in zip(abstract_case(layout), layout.axes, strict=True) if axis is None]
    )
    while True:
        begin, advance, made_at = program(layout, device)
        size, seconds = max(map(compat.peak_bytes, (begin, advance))), max(seconds, made_at - started)
        if size - shared <= room or layout.width == 1 or not may_narrow:
            break
        layout = layout._replace(width=_power_of_two(layout.width * room / (size - shared)))
    _check_fit(size, layout.width, host)
    return Fit(layout.width, max(size - shared, 1), seconds)


@functools.lru_cache(maxsize=128)
def _size_and_costs(layout: Layout) -> tuple[int, Costs]:
    """The bytes that a lane holds, and its learner's costs."""
    costs = []

    def start(case: Case) -> Any:
        costs.append(case.learner.costs(case.prepared.view))
        own = [part for part, axis in zip(case, layout.axes, strict=True) if axis is not None]
        return Loop(*case, {}).begin(jax.random.key(0)).memory, own

    with compat.float64():
        return compat.tree_bytes(jax.eval_shape(start, abstract_case(layout))), costs[0]


def _check_fit(size: int, width: int, host: Machine) -> None:
    if size > host.memory:
        subject = "one run needs" if width == 1 else f"{width:,} runs at once need"
        remedy = "use a smaller model, or a learner that holds less" if width == 1 else "pass a lower width"
        raise ValueError(
            f"{subject} about {size / 1e9:,.1f} GB, and the device has {host.memory / 1e9:,.1f} GB; {remedy}."
        )


def _limits(host: Machine) -> _Limits:
    return _CPU if host.platform == "cpu" else _ACCELERATOR


def _power_of_two(most: float) -> int:
    return 2 ** int(math.log2(max(1, most)))
