"""Regret curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_fa import stats
from jaxrl_fa.arguments import one_of
from jaxrl_fa.plot import legends
from jaxrl_fa.plot.slopes import slopes
from jaxrl_fa.plot.style import figure_of, literal, panels
from jaxrl_fa.stats.bands import around_median

_BANDS = ("pointwise", "simultaneous", "quantiles", "none", None)


def regret(
    result: xr.Dataset,
    measure: str = "gap_regret",
    *,
    band: str | None = "pointwise",
    pooled: bool = False,
    loglog: bool = False,
    bounds: bool = False,
    confidence: float = 0.95,
    quantiles: tuple[float, float] = (0.1, 0.9),
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Each learner's mean over seeds, with a band; a panel for each instance.

    Args:
        measure: "gap_regret", "regret", or the name of a recorded statistic.
        band: "pointwise" or "simultaneous" for the mean's confidence band, "quantiles" for the median run between two
            `quantiles` of the runs, or "none".
        pooled: one panel, with each instance's mean over seeds as one sample.
        loglog: logarithmic axes, which leave out the points where a mean is not positive.
        bounds: add the slope in T of each learner's upper bound. It needs `loglog`.
        ax: axes to draw on, one for each panel.
    """
    one_of("bounds", bounds, (False, True))
    if bounds and not loglog:
        raise ValueError("bounds=True draws slopes, which need logarithmic axes; pass loglog=True.")
    axes = _draw(stats.complete(result), measure, band, pooled, loglog, confidence, quantiles, ax)
    if bounds:
        slopes(result, axes, measure, pooled=pooled)
    return _finished(axes, result, ax is None)


def differences(
    result: xr.Dataset,
    baseline: str,
    measure: str = "gap_regret",
    *,
    band: str | None = "pointwise",
    pooled: bool = False,
    confidence: float = 0.95,
    quantiles: tuple[float, float] = (0.1, 0.9),
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Each learner's curve less that of `baseline`, paired by seed. The other arguments are those of `regret`."""
    paired = stats.paired(result, baseline)
    axes = _draw(paired, measure, band, pooled, False, confidence, quantiles, ax, stats.complete(result))
    return _finished(axes, result, ax is None)


def _finished(axes: Sequence[Axes], result: xr.Dataset, own_figure: bool) -> Figure:
    figure = figure_of(axes, result)
    if own_figure:
        legends.clear_of_curves(axes)
    return figure


def _draw(
    result: xr.Dataset,
    measure: str,
    band: str | None,
    pooled: bool,
    loglog: bool,
    confidence: float,
    quantiles: tuple[float, float],
    ax: Axes | Sequence[Axes] | None,
    styled_as: xr.Dataset | None = None,
) -> Sequence[Axes]:
    one_of("band", band, _BANDS)
    styles = legends.styles(result if styled_as is None else styled_as)
    parts, meaning = _statistics(result, measure, band, pooled, confidence, quantiles)
    titles = [f"{result.sizes['instance']:,} instances"] if pooled else result.instance.values
    steps, names, baseline = result.step.values, result.learner.values, result.attrs.get("baseline")
    label = ("" if baseline is None else "difference in ") + literal(measure).replace("_", " ")
    axes = panels(len(titles), ax)
    for instance, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        lines: list[tuple[Any, str]] = []
        for learner, name in enumerate(names):
            centre, *edges = (x.isel(learner=learner, instance=instance, missing_dims="ignore").values for x in parts)
            centre = np.where(centre > 0, centre, np.nan) if loglog else centre
            (line,) = panel.plot(steps, centre, marker="o" if len(steps) == 1 else None, **styles[name])
            lines.append((line, literal(name)))
            if edges:
                _shade(panel, steps, *edges, color=styles[name]["color"], alpha=0.2)
        if baseline is not None:
            lines.append((panel.axhline(0, color="0.4", linewidth=0.8), f"{literal(baseline)} (baseline)"))
        if loglog:
            panel.set_xscale("log")
            panel.set_yscale("log", nonpositive="clip")
        else:
            panel.set_xlim(0, steps[-1])
            panel.ticklabel_format(axis="x", scilimits=(0, 4), useMathText=True)
        panel.set(xlabel="step", ylabel=f"{label}\n({meaning})")
        panel.set_title(literal(title), fontsize="medium", wrap=True)
        if len(names) <= legends.INSIDE_UP_TO:
            legends.write(panel, lines)
    if len(names) > legends.INSIDE_UP_TO:
        legends.beside(axes[-1], lines, own_figure=ax is None)
    return axes


def _statistics(
    result: xr.Dataset, measure: str, band: str | None, pooled: bool, confidence: float, quantiles: tuple[float, float]
) -> tuple[list[xr.DataArray], str]:
    """The centre, the band's edges if it has any, and what they mean."""
    levels, unit = around_median(quantiles), "instance" if pooled else "seed"
    spread = stats.band(result, measure, confidence, simultaneous=band == "simultaneous", pooled=pooled)
    if result.sizes[unit] == 1:
        return [spread.mean], "one seed"
    count = f"{result.sizes[unit]:,} {unit}s"
    if band == "quantiles":
        low, median, high = stats.quantiles(result, measure, levels, pooled=pooled)
        return [median, low, high], f"median of {count},\n{100 * levels[0]:g}% to {100 * levels[2]:g}% quantiles"
    if band in ("none", None):
        return [spread.mean], f"mean of {count}"
    return [spread.mean, spread.lower, spread.upper], f"mean of {count},\n{100 * confidence:g}% {band} band"


def _shade(panel: Axes, steps: Any, lower: Any, upper: Any, **style: Any) -> None:
    if len(steps) == 1:
        panel.vlines(steps, lower, upper, linewidth=6, **style)
    else:
        panel.fill_between(steps, lower, upper, linewidth=0, **style)
