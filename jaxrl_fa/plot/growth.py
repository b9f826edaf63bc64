"""Final regret against T, d or the span: fitted exponents, and lower bounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jaxrl_fa.plot import legends
from jaxrl_fa.plot.slopes import draw_slopes
from jaxrl_fa.plot.style import figure_of, line_style, literal, panels
from jaxrl_fa.stats.samples import restored
from jaxrl_fa.theory.exponents import checked_series, exponent
from jaxrl_fa.theory.intervals import mean_error

_AXES = {"steps": "steps $T$", "dim": "features $d$", "span": "span", "states": "states $S$", "actions": "actions $A$"}
_SIZES = {"dim": "d", "diameter": "D", "horizon": "H", "states": "S", "actions": "A", "gap": "gap"}
_LINE_INCHES = 0.17  # of a legend


def scaling(
    result: xr.Dataset,
    against: str | None = None,
    measure: str = "gap_regret",
    *,
    bounds: bool = True,
    confidence: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The means of `fa.scaling` with their intervals, and the fits of `fa.exponent`, on logarithmic axes.

    `bounds` adds the slopes of the learners' upper bounds.
    """
    series, fits = checked_series(result, against, measure), exponent(result, against, measure, confidence=confidence)
    sizes, means = series.sizes.mean(axis=1), series.regrets.mean(axis=(2, 3))
    (panel,), entries = panels(1, ax), []
    ends = np.array([sizes.min(), sizes.max()])
    for index, (name, fit) in enumerate(fits.iterrows()):
        style = line_style(index)
        margins = [mean_error(table, confidence, series.unseen)[1] for table in series.regrets[index]]
        panel.errorbar(sizes, means[index], margins, fmt="o", color=style["color"], markersize=3.5, elinewidth=1)
        (line,) = panel.plot(ends, fit.factor * ends**fit.exponent, **style)
        interval = "" if np.isnan(fit.low) else f" [{fit.low:.3f}, {fit.high:.3f}]"
        entries.append((line, f"{literal(name)}: slope {fit.exponent:.3f}{interval}"))
    if bounds:
        entries += draw_slopes(panel, series.against, sizes, means, fits.proved.to_numpy(), fits.index.to_numpy())
    count = series.result.sizes[series.unit]
    spread = f"{count:,} {series.unit}s, {100 * confidence:g}% intervals" if count > 1 else "one seed"
    label = axis_name(result.attrs.get("swept", "point") if series.against == "point" else series.against)
    panel.set(xlabel=label, ylabel=f"mean final {measure.replace('_', ' ')}\n({spread})", yscale="log")
    # An interval that nears 0 would stretch the axis, and flatten every slope.
    if panel.get_ylim()[0] < (lowest := means.min() / 4):
        panel.set_ylim(lowest, 1.3 * panel.dataLim.y1)
    return _finish(panel, sizes, entries, ax is None)


def lower_bound(result: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The mean and the worst pattern of `fa.lower_bound` against T, and the bound at each T where it holds."""
    result = restored(result, "fa.lower_bound", "unmet", ("learner", "steps")).sortby("steps")
    (panel,), steps, learners = panels(1, ax), result.steps.values, result.sizes["learner"]
    entries: list[tuple[Any, str]] = []
    for index in range(learners):
        one, style = result.isel(learner=index), line_style(index)
        (line,) = panel.plot(steps, one.mean_regret, marker="o", markersize=3.5, **style)
        panel.plot(steps, one.worst_regret, "^", color=style["color"], markersize=6, markerfacecolor="none")
        for kind in ("mean", "worst"):
            panel.vlines(steps, one[f"{kind}_low"], one[f"{kind}_high"], color=style["color"], linewidth=1)
        entries.append((line, literal(one.learner.item())))
    patterns = f"{result.pattern.size:,} {'sampled ' if result.attrs['sampled'] else ''}patterns"
    entries.append((Line2D([], [], color="0.3", marker="o", markersize=3.5, linestyle=""), f"mean of {patterns}"))
    entries.append((Line2D([], [], color="0.3", marker="^", markerfacecolor="none", linestyle=""), "worst of them"))
    facts = result.isel(learner=0)
    if facts.bound.notnull().any():
        (line,) = panel.plot(steps, facts.bound, color="black", marker="s", markersize=3.5, linewidth=1)
        entries.append((line, f"lower bound on the worst, {result.attrs['formula']}"))
    if unmet := dict.fromkeys(part for text in facts.unmet.values if text for part in text.split("; ")):
        where = "no bound" if facts.bound.isnull().all() else "no bound at the other T"
        entries.append((Line2D([], [], linestyle=""), "\n".join([f"{where}; it needs", *unmet])))
    sizes = ", ".join(f"{symbol} = {result.attrs[name]:g}" for name, symbol in _SIZES.items() if name in result.attrs)
    panel.set_title(f"{result.attrs['family']}, {sizes}", fontsize="medium")
    spread = f"{100 * result.attrs['confidence']:g}% intervals"
    panel.set(xlabel=_AXES["steps"], ylabel=f"expected regret at $T$\n({spread})")
    return _finish(panel, steps, entries, ax is None)


def axis_name(swept: str) -> str:
    return _AXES.get(swept) or literal(swept)


def log_axes(panel: Axes, sizes: np.ndarray) -> None:
    panel.set(xscale="log", yscale="log")
    if sizes.max() < 100 * sizes.min():  # too few powers of ten to read the axis by
        ticks = np.unique(sizes) if len(sizes) <= 6 else np.geomspace(sizes.min(), sizes.max(), 4)
        panel.set_xticks(ticks, [f"{tick:,.0f}" if tick >= 100 else f"{tick:.3g}" for tick in ticks])
    panel.xaxis.set_minor_formatter(NullFormatter())
    low, high = panel.get_ylim()
    # Within a decade, `LogLocator` with several subs falls back on even ticks, so the axis always has labels.
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    panel.yaxis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:,.0f}" if tick >= 1 else f"{tick:g}"))
    panel.tick_params("y", which="minor", labelleft=False)


def _finish(panel: Axes, sizes: np.ndarray, entries: Sequence[tuple[Any, str]], own_figure: bool) -> Figure:
    log_axes(panel, sizes)
    legends.write(panel, entries, **legends.BELOW)
    figure = figure_of([panel])
    if own_figure:
        lines = sum(1 + label.count("\n") for _, label in entries)
        figure.set_figheight(figure.get_figheight() + _LINE_INCHES * lines)
    return figure
