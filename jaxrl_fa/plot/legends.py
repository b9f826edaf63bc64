"""Telling learners apart: their styles, and where the legend goes."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from jaxrl_fa.plot.style import line_style

INSIDE_UP_TO = 7  # learners, which is also how many colours `line_style` has
MAX_LEARNERS = 64
_ROWS, _LETTERS_ACROSS = 17, 18
BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2)}  # a panel, where it hides no data


def styles(result: xr.Dataset) -> dict[str, dict[str, Any]]:
    """A line style for each learner. Among many, those of a sweep run from dark to light in the order of its grid."""
    names = result.learner.values.tolist()
    if len(names) > MAX_LEARNERS:
        raise ValueError(
            f"{len(names):,} learners pass the limit of {MAX_LEARNERS} in a figure; "
            "select some with result.isel(learner=...)."
        )
    if len(names) <= INSIDE_UP_TO:
        return {name: line_style(index) for index, name in enumerate(names)}
    sweeps = result.sweep.values if "sweep" in result.coords else names
    swept = [name for name, sweep in zip(names, sweeps, strict=True) if name != sweep]
    single = [name for name in names if name not in swept]
    if len(single) > 4 * INSIDE_UP_TO:  # `line_style` would repeat itself
        swept, single = names, []
    shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.92, len(swept)))
    chosen = {name: line_style(i) | {"color": tuple(shades[i]), "linewidth": 1.2} for i, name in enumerate(swept)}
    # Beside a sweep's blues and greens, the first single learner is red, and all are heavier.
    return chosen | {
        name: line_style(i + 1) | {"linewidth": 2.2} if swept else line_style(i) for i, name in enumerate(single)
    }


def beside(panel: Axes, lines: Sequence[tuple[Any, str]], own_figure: bool) -> None:
    """One legend to the right of the panels. A figure that is not the user's grows to hold it."""
    options: dict[str, Any] = {"fontsize": "x-small", "labelspacing": 0.35, "handlelength": 3}
    options["ncols"] = math.ceil(len(lines) / _ROWS)
    if not own_figure:
        write(panel, lines, loc="upper left", bbox_to_anchor=(1, 1), **options)
        return
    figure: Any = panel.figure
    legend = write(figure, lines, loc="outside right upper", **options)
    figure.set_figwidth(figure.get_figwidth() + legend.get_window_extent().width / figure.dpi)


def clear_of_curves(axes: Sequence[Axes]) -> None:
    """If a curve runs through any panel's legend, move each below its panel. The figure grows to hold them."""
    placed = {panel: legend for panel in axes if (legend := panel.get_legend())}
    if not placed:
        return
    figure: Any = axes[0].figure
    figure.draw_without_rendering()  # a legend finds its place only then
    boxes = {panel: legend.get_window_extent() for panel, legend in placed.items()}
    if not any(_crosses(line, box) for panel, box in boxes.items() for line in panel.lines):
        return
    tallest = 0.0
    for panel, legend in placed.items():
        lines = entries_of(legend)
        columns = 2 if max(len(label) for _, label in lines) <= _LETTERS_ACROSS else 1
        tallest = max(tallest, write(panel, lines, ncols=columns, **BELOW).get_window_extent().height)
    rows = axes[0].get_gridspec().nrows  # type: ignore[union-attr]
    figure.set_figheight(figure.get_figheight() + rows * tallest / figure.dpi)


def _crosses(line: Line2D, box: Bbox) -> bool:
    return line.get_transform().transform_path(line.get_path()).intersects_bbox(box, filled=False)


def entries_of(legend: Legend) -> list[tuple[Any, str]]:
    return list(zip(legend.legend_handles, (text.get_text() for text in legend.get_texts()), strict=True))


def write(owner: Any, entries: Sequence[tuple[Any, str]], fontsize: str = "small", **options: Any) -> Legend:
    """A legend of a panel or a figure. Labels may hold mathematics, so pass users' names through `literal`."""
    handles, labels = zip(*entries, strict=True)
    legend = owner.legend(handles, ["name"] * len(entries), frameon=False, fontsize=fontsize, **options)
    # Set afterwards, since `legend` can drop a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend
