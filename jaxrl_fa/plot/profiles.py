"""Regret and costs against the swept argument."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_fa.plot import legends
from jaxrl_fa.plot.growth import axis_name, log_axes
from jaxrl_fa.plot.style import figure_of, grid, literal, panels
from jaxrl_fa.theory.exponents import of_scaling
from jaxrl_fa.theory.profiles import Profile, profiles

_TITLES = {
    "runs_s": "all runs, s",
    "compile_s": "compilation, s",
    "memory_MB": "peak memory, MB",
    "step_ns": "a step, ns",
    "act_ns": "of which acting, ns",
    "update_ns": "of which updating, ns",
    "plan_ns": "of which planning, ns",
}
_COLUMNS, _PANEL_INCHES, _LINE_INCHES = 4, 2.2, 0.2
_MARKERS = "os^Dv<>"


def profile(
    result: xr.Dataset,
    against: str | None = None,
    measure: str = "gap_regret",
    *,
    confidence: float = 0.95,
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """The table of `fa.profile` on logarithmic axes, with each curve's exponent.

    `ax` takes eight axes, or three for a result of `profile=False`.
    """
    found, named = profiles(result, against, measure, confidence), legends.styles(of_scaling(result))
    styles = [named[one.learner] | {"linewidth": 1.2, "marker": mark} for one, mark in zip(found, cycle(_MARKERS))]
    titles = {measure: f"final {measure.replace('_', ' ')}"} | _TITLES
    columns = [column for column in titles if column in found[0].points]
    axes = panels(len(columns), _grid(len(columns)) if ax is None else ax)
    for panel, column in zip(axes, columns, strict=True):
        lines = [_draw(panel, one, column, style) for one, style in zip(found, styles, strict=True)]
        panel.set_title(titles[column], fontsize="medium")
        panel.set_xlabel(axis_name(str(found[0].points.index.name)))
        _scale(panel, found, column)
        fitted = zip(lines, (one.exponents[column] for one in found), strict=True)
        slopes = [(line, f"slope {slope:z.2f}".replace("-", "−")) for line, slope in fitted if not np.isnan(slope)]
        if 0 < len(slopes) <= legends.INSIDE_UP_TO:
            legends.write(panel, slopes, handlelength=1.5, labelspacing=0.15, borderaxespad=0.1, handletextpad=0.4)
    figure = figure_of(axes)
    across = max(1, min(_COLUMNS, 12 * len(columns) // max(len(one.learner) + 6 for one in found)))
    names = [(line, literal(one.learner)) for line, one in zip(lines, found, strict=True)]
    legends.write(figure, names, "medium", loc="outside lower center", ncols=across)
    if ax is None:
        figure.set_figheight(figure.get_figheight() + _LINE_INCHES * -(-len(found) // across))
    return figure


def _grid(count: int) -> list[Axes]:
    axes = grid(count, _COLUMNS, _PANEL_INCHES, _PANEL_INCHES)
    for panel in axes:
        panel.tick_params(labelsize="small")
    return axes


def _draw(panel: Axes, one: Profile, column: str, style: dict[str, Any]) -> Any:
    values = one.points[column].where(one.points[column] > 0)
    if (margins := one.points.get(f"{column}_ci")) is not None:
        panel.vlines(values.index, values - margins, values + margins, color=style["color"], linewidth=1)
    return panel.plot(values.index, values.values, markersize=3.5, **style)[0]


def _scale(panel: Axes, found: Sequence[Profile], column: str) -> None:
    values = np.concatenate([one.points[column] for one in found])
    shown = values[values > 0]
    if len(shown):
        # At least a decade, so that the noise of a constant does not look like a trend. The top holds the exponents.
        margin = max(1.3, np.sqrt(10 * shown.min() / shown.max()))
        low, high = shown.min() / margin, shown.max() * margin
        panel.set_ylim(low, high * (high / low) ** 0.15)
    else:
        panel.set_ylim(1, 10)
        panel.text(0.5, 0.5, "cached" if column == "compile_s" else "none", ha="center", transform=panel.transAxes)
    log_axes(panel, found[0].points.index.values)
    if not len(shown):
        panel.tick_params("y", which="both", left=False, labelleft=False)
