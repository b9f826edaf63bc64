"""`jaxrl-fa plot`: the table and the figure of a stored result."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa.cli.calls import suggestion
from jaxrl_fa.cli.outputs import check_outputs, check_panels, report, without_failures
from jaxrl_fa.experiments.results import NOT_RUN, RUN_AXES
from jaxrl_fa.stats.samples import restored


def plot(
    path: Path,
    learners: list[str],
    instances: list[str],
    figure: Path | None,
    table: Path | None,
    baseline: str | None,
    loglog: bool,
    bounds: bool,
    options: dict[str, Any],
) -> None:
    """`options` go to the figure."""
    if baseline is not None and (loglog or bounds):
        raise ValueError("Differences from --baseline can be negative, which logarithmic axes would hide; drop one.")
    if path.suffix.lower() == ".toml":
        raise ValueError(f"{path} describes an experiment; pass the folder that its out names.")
    with warnings.catch_warnings(action="ignore", category=fa.PartialResultWarning):  # said below, of the chosen runs
        result = fa.load(path)
    if not (figure or table):
        stored = path.expanduser().resolve()
        figure = stored.with_name(f"{stored.name.removesuffix('.nc')}.png")
    check_outputs(figure, table)
    result = restored(result, "fa.run", "status", RUN_AXES)
    if baseline is not None:
        baseline, *others = _matching(result, "learner", baseline)
        if others:
            raise ValueError(f"--baseline names a sweep; choose one of its points, such as {baseline!r}.")
        learners = learners and [*learners, baseline]
    result, partial = _finished(_chosen(_chosen(result, "learner", learners), "instance", instances))
    check_panels(figure, 1 if options["pooled"] else result.sizes["instance"], "choose some with -i, or add --pooled")
    if partial:
        print(partial, file=sys.stderr)
        if baseline is not None and baseline not in result.learner:
            raise ValueError(f"--baseline {baseline!r} has no finished run yet; choose another.")

    with without_failures(result) as sound:
        summary = fa.summary(sound, options["confidence"], baseline=baseline, pooled=options["pooled"])
        if figure is None:
            drawn = None
        elif baseline is None:
            drawn = fa.plot.regret(sound, loglog=loglog or bounds, bounds=bounds, **options)
        else:
            drawn = fa.plot.differences(sound, baseline, **options)
        report(summary, table, figure, lambda: drawn)


def _chosen(result: xr.Dataset, dimension: str, texts: list[str]) -> xr.Dataset:
    names = dict.fromkeys(name for text in texts for name in _matching(result, dimension, text))
    return result.sel({dimension: list(names)}) if names else result


def _matching(result: xr.Dataset, dimension: str, text: str) -> list[str]:
    """The one of that name, or else the points of that grid."""
    names = result[dimension].values.tolist()
    matches = [text] if text in names else [name for name in names if name.startswith((f"{text}, ", f"{text}("))]
    if not matches:
        raise ValueError(f"The result has no {dimension} {text!r}; {suggestion(text, list(map(repr, names)))}")
    return matches


def _finished(result: xr.Dataset) -> tuple[xr.Dataset, str | None]:
    """A part that lacks no run, so that the learners still share their seeds; and what to say if it is not all."""
    done = (result.status != NOT_RUN).transpose(*RUN_AXES).values
    result = result.assign_attrs(missing_runs=int((~done).sum()))
    if done.all():
        return result, None
    learners = done.any(axis=(1, 2))
    instances = done[learners].any(axis=2).all(axis=0)
    seeds = done[np.ix_(learners, instances)].all(axis=(0, 1))
    state = f"The result is partial: {(~done).sum():,} of {done.size:,} runs are not finished."
    if not (learners.any() and instances.any() and seeds.any()):
        raise ValueError(f"{state} No seed is finished for all; choose fewer with -l and -i, or repeat the run.")
    kept = dict(zip(RUN_AXES, (learners, instances, seeds), strict=True))
    shown = ", ".join(f"{mask.sum():,} of {mask.size:,} {name}s" for name, mask in kept.items() if not mask.all())
    return result.isel(kept), f"{state} This shows {shown}; repeat the run to finish it."
