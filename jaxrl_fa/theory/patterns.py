"""`fa.lower_bound`: learners on every pattern of a hard instance, beside its theorem's bound."""

import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_fa.arguments import confidence_level, whole_number
from jaxrl_fa.engine.records import record_grid
from jaxrl_fa.experiments.inputs import by_name, is_list, seed_number, seed_numbers
from jaxrl_fa.experiments.results import failures
from jaxrl_fa.experiments.runs import run
from jaxrl_fa.experiments.sweeps import Sweep, as_sweep
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import Knowledge
from jaxrl_fa.models import MDP
from jaxrl_fa.theory.blinding import blinded
from jaxrl_fa.theory.endings import Endings, endings
from jaxrl_fa.theory.intervals import mean_error, worst_row
from jaxrl_fa.theory.series import check_size, joined, points_of
from jaxrl_fa.theory.theorems import HardFamily

MAX_PATTERNS = 4096
_ESTIMATES = ("mean_regret", "mean_low", "mean_high", "worst_regret", "worst_low", "worst_high")


def lower_bound(
    learners: Any,
    family: str | Callable[..., MDP] = "two_state_mixture",
    steps: int | Iterable[int] = 10_000,
    seeds: int | Iterable[int] = 32,
    *,
    patterns: int = 128,
    gap: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    known_successors: bool = False,
    width: int | None = None,
    progress: bool = True,
    **sizes: float,
) -> xr.Dataset:
    """Each learner's expected regret at step T on the mean and the worst pattern, beside the theorem's `bound`.

    The theorem says that some pattern's expected `regret` is at least `bound`. Where its conditions fail, `bound` is
    NaN and `unmet` names them. The keywords that are not listed here are `fa.run`'s.

    Args:
        family: "two_state_mixture", "two_state_mnl", "episodic_mnl" or "jaksch", or that function of `fa.instances`.
        steps: T, or a list. Each T has its own gap, and its own runs.
        seeds: the runs on each pattern, at least 2.
        patterns: the most patterns to run. If there are more, `seed` draws this many.
        gap: a gap in place of the theorem's, for which there is no bound.
        sizes: those of `family`, such as `dim` and `diameter`.
    """
    named, hard = by_name("learners", learners, as_sweep), HardFamily(family, sizes, gap)
    lengths = [
        int(record_grid(1, one, hard.setting)[-1]) for one in (points_of("steps", steps) if is_list(steps) else [steps])
    ]
    level, numbers = confidence_level(confidence), seed_numbers(seeds)
    whole_number("The number of seeds", len(numbers), 2)
    chosen = _sample(hard.count, whole_number("patterns", patterns, 2, MAX_PATTERNS), seed_number("seed", seed))
    check_size(
        "The result",
        "lower seeds",
        sum(len(s.learners) for s in named.values()),
        len(lengths),
        len(chosen),
        len(numbers),
    )
    example = hard.model(0, min(lengths))
    check_size(
        "The models of all patterns",
        "lower patterns",
        len(chosen),
        *getattr(example, "features", example.rewards).shape,
    )

    # Every T is checked before the first runs. Its models are built again then, so that memory holds one T's alone.
    known = Knowledge(successors=known_successors)
    checked = [_check(hard, chosen, length, named, known) for length in lengths]
    options = {
        "seeds": numbers,
        "seed": seed,
        "known_successors": known_successors,
        "width": width,
        "progress": progress,
    }
    results = [_run(hard, chosen, length, *parts, options) for length, parts in zip(lengths, checked, strict=True)]
    result = joined(results, "steps", lengths).rename(instance="pattern")
    bounds, unmet = zip(*map(hard.bound, lengths), strict=True)
    result = result.assign(bound=("steps", list(bounds)), unmet=("steps", list(unmet)))
    result = result.assign(_estimates(result, level, 1 - len(chosen) / hard.count))
    facts = {
        "family": hard.name,
        "formula": hard.formula,
        "confidence": level,
        "sampled": int(len(chosen) < hard.count),
    }
    return result.assign_attrs(facts | hard.sizes | ({} if gap is None else {"gap": float(gap)}))


def _sample(count: int, most: int, seed: int) -> list[int]:
    if count <= most:
        return list(range(count))
    chosen: set[int] = set()
    generator = random.Random(seed)  # NumPy's integers stop at 2^64
    while len(chosen) < most:
        chosen.add(generator.randrange(count))
    return sorted(chosen)


def _check(
    hard: HardFamily, chosen: list[int], steps: int, named: Mapping[str, Sweep], known: Knowledge
) -> tuple[dict[str, Sweep], Endings]:
    truths = [Truth(hard.model(pattern, steps), hard.setting) for pattern in chosen]
    learners = {name: blinded(name, sweep, truths, steps, known) for name, sweep in named.items()}
    return learners, endings(truths, steps)


def _run(
    hard: HardFamily, chosen: list[int], steps: int, learners: Any, ends: Endings, options: Mapping[str, Any]
) -> xr.Dataset:
    models = {hard.label(pattern): hard.model(pattern, steps) for pattern in chosen}
    state = {"state": lambda probe: probe.state}
    result = run(
        models,
        learners,
        steps,
        setting=hard.setting,
        record=ends.record,
        statistics=state,
        on_failure="keep",
        **options,
    )
    if message := failures(result):
        raise RuntimeError(f"At steps={steps}, {message}")
    corrected = ends.regret(result.gap_regret.values, result.state.values[..., -1])
    result = result.assign(corrected_regret=(result.status.dims, corrected), correction_error=ends.error)
    # `constants` would call a learner tuned for the bounds that `blinded` set.
    return result.drop_vars(["state", "constants"])


def _estimates(result: xr.Dataset, confidence: float, unseen: float) -> dict[str, xr.DataArray]:
    def estimate(table: np.ndarray, error: float) -> tuple[float, ...]:
        mean, margin = table.mean(), mean_error(table, confidence, unseen)[1] + error
        worst, low, high = worst_row(table, confidence)
        return mean, mean - margin, mean + margin, worst, low - error, high + error

    regrets = result.corrected_regret
    parts = xr.apply_ufunc(
        estimate,
        regrets,
        result.correction_error,
        input_core_dims=[["pattern", "seed"], []],
        output_core_dims=[[]] * len(_ESTIMATES),
        vectorize=True,
    )
    return dict(zip(_ESTIMATES, parts, strict=True)) | {"worst_pattern": regrets.mean("seed").idxmax("pattern")}
