"""Regret against a learner's parameter."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from jaxrl_fa.arguments import one_of
from jaxrl_fa.plot import legends
from jaxrl_fa.plot.style import figure_of, line_style, literal, panels
from jaxrl_fa.stats import band, complete
from jaxrl_fa.tuning.searches import COLUMNS, Tuning, column

_MOST_LINES = 6  # of one sweep
_CHOSEN: dict[str, Any] = {"marker": "*", "markersize": 13, "markeredgecolor": "black", "markeredgewidth": 0.6}
_MANY: dict[str, Any] = {"marker": "o", "markersize": 4}
_FEW: dict[str, Any] = _MANY | {"markerfacecolor": "white"}
_FAILED: dict[str, Any] = {"marker": "x", "markersize": 6}


def tuning(
    tuned: Tuning | xr.Dataset,
    parameter: str | None = None,
    *,
    confidence: float = 0.95,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Mean `gap_regret` at the last step against a swept parameter; a panel for each instance and parameter.

    Args:
        tuned: what `fa.tune` returns, or the result of `fa.run` on a sweep.
        parameter: the one along the axis; by default each sweep's with the most values. The others make the lines.
        ax: axes to draw on, one for each panel.
    """
    table = tuned.candidates(confidence) if isinstance(tuned, Tuning) else _table(tuned, confidence)
    swept = [name for name in table if name not in COLUMNS]
    if table[swept].isna().all(axis=None):
        raise ValueError("tuned holds no swept parameter; give fa.tune or fa.run an fa.sweep with several points.")
    if parameter is not None:
        one_of("parameter", parameter, swept)
    lines: dict[tuple[str, str], list[tuple[str, pd.DataFrame]]] = {}
    for (instance, name), points in table.groupby(["instance", "learner"], sort=False):
        if own := [key for key in swept if points[key].notna().all()]:
            along = str(parameter if parameter in own else points[own].nunique().idxmax())
            own.remove(along)
            lines.setdefault((instance, along), []).extend(_lines(name, points, along, own))
    axes = panels(len(lines), ax)
    for panel, ((instance, along), curves) in zip(axes, lines.items(), strict=True):
        _draw(panel, along, curves, table[(table.instance == instance) & table[swept].isna().all(axis=1)])
        spread = f"mean, {100 * confidence:g}% interval" if table.seeds.max() > 1 else "one seed"
        panel.set(xlabel=literal(along), ylabel=f"gap regret{' in the search' * isinstance(tuned, Tuning)}\n({spread})")
        panel.set_title(literal(instance), fontsize="medium", wrap=True)
    return figure_of(axes, None if isinstance(tuned, Tuning) else tuned)


def _table(result: xr.Dataset, confidence: float) -> pd.DataFrame:
    """A result in the form of `Tuning.candidates`."""
    result = complete(result).isel(step=[-1])
    mean, _, half_width, *_ = band(result, "gap_regret", confidence)
    means = xr.Dataset({"gap_regret": mean, "gap_regret_ci": half_width}).isel(step=0)
    table = means.to_dataframe(["instance", "learner"]).reset_index()
    swept = [str(name) for name, at in result.coords.items() if at.dims == ("learner",) and at.dtype.kind in "if"]
    values = {column(name): table[name] for name in swept}
    table = table.assign(
        learner=table.get("sweep", table.learner), seeds=result.sizes["seed"], chosen=False, failure=""
    )
    return table[list(COLUMNS)].assign(**values)


def _lines(name: str, points: pd.DataFrame, along: str, others: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    if not others:
        yield name, points
    elif len(groups := points.groupby(others)) <= _MOST_LINES:
        for values, line in groups:
            yield ", ".join([name, *(f"{key}={value:g}" for key, value in zip(others, values, strict=True))]), line
    else:
        ranked = points.sort_values(["chosen", "gap_regret"], ascending=[False, True])
        yield f"{name}, best {' and '.join(others)}", ranked.drop_duplicates(along)


def _draw(panel: Axes, along: str, curves: list[tuple[str, pd.DataFrame]], unswept: pd.DataFrame) -> None:
    everything = pd.concat([points for _, points in curves])
    places, seeds = _scale(panel, np.unique(everything[along])), everything.seeds
    few = seeds[seeds < seeds.max() / 4]
    entries: list[tuple[Artist, str]] = []
    marks = {}
    for index, (name, points) in enumerate(curves):
        style, points = line_style(index), points.sort_values(along)
        x, y, colour = points[along].map(places), points.gap_regret, style["color"]
        # A line to 0 or infinity would suggest values between that the axis does not have.
        entries.append((panel.plot(x, y.where(x == points[along]), **style)[0], name))
        panel.errorbar(x, y, points.gap_regret_ci, fmt="none", color=colour, elinewidth=0.8)
        failed = points.failure != ""
        for label, shown, mark in [
            (_count(seeds[~seeds.isin(few)]), ~points.seeds.isin(few) & ~failed, _MANY),
            (_count(few), points.seeds.isin(few) & ~failed, _FEW),
            ("chosen", points.chosen, _CHOSEN),
            ("a run failed", failed, _FAILED),
        ]:
            if shown.any():
                marks[label] = Line2D([], [], linestyle="", color="grey", **mark)
                # A failed candidate has no mean, and goes at the top.
                height, place = y, panel.transData
                if mark is _FAILED:
                    height, place = failed * 0.97, panel.get_xaxis_transform()
                panel.plot(x[shown], height[shown], linestyle="", color=colour, zorder=3, transform=place, **mark)
    for index, row in enumerate(unswept.itertuples(), len(curves)):
        style = line_style(index)
        entries.append((panel.axhline(row.gap_regret, **style), row.learner))
        if np.isfinite(margin := row.gap_regret_ci):
            panel.axhspan(row.gap_regret - margin, row.gap_regret + margin, color=style["color"], alpha=0.2, lw=0)
    means = pd.concat([everything, unswept]).gap_regret
    if 0 < 10 * means.min() < means.max():
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if means.max() < 500 * means.min() else (1,)))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter("")
    entries += [(handle, label) for label, handle in marks.items()]
    legends.write(panel, [(handle, literal(label)) for handle, label in entries], "x-small")


def _count(seeds: pd.Series) -> str:
    counts = " to ".join(f"{count:,}" for count in dict.fromkeys([seeds.min(), seeds.max()]))
    return "one seed" if counts == "1" else f"{counts} seeds"


def _scale(panel: Axes, values: np.ndarray) -> dict[float, float]:
    """Set the axis up, and return each value's place. One that the scale lacks stands apart, under its own label."""
    logarithmic = values[0] >= 0
    inside = values[np.isfinite(values) & ((values > 0) | ~logarithmic)]
    low, high = (inside[0], inside[-1]) if len(inside) else (1.0, 1.0)
    if logarithmic:
        panel.set_xscale("log")
        gap = max(1.5, (high / low) ** 0.2)
        before, after = low / gap, high * gap
        decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        ticks = np.outer(decades, [1, 2, 5]).ravel() if high <= 200 * low else decades[:: 1 + len(decades) // 8]
    else:
        before, after = low - (high - low or 1) / 5, high + (high - low or 1) / 5
        ticks = np.asarray(panel.xaxis.get_major_locator().tick_values(low, high))
    ticks = inside if len(inside) <= 5 else ticks[(ticks >= low) & (ticks <= high)]
    ticks = ticks if len(ticks) > 1 else np.unique([low, high])[: len(inside)]
    apart = {value: before if value < low else after for value in np.setdiff1d(values, inside)}
    panel.set_xticks([*ticks, *apart.values()], [f"{value:.3g}".replace("inf", "∞") for value in [*ticks, *apart]])
    panel.set_xticks([], minor=True)
    return {value: value for value in inside} | apart
