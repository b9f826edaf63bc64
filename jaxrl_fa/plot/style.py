"""What the figures share."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_fa.arguments import printable
from jaxrl_fa.atomic import saving

MAX_PANELS = 36
SUFFIXES = (".png", ".pdf", ".svg")
# Okabe and Ito's colours, which readers with colour blindness can tell apart; the dashes survive a grey print.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


class PaperFigure(Figure):
    def savefig(self, fname: Any, **options: Any) -> None:
        """Embed TrueType fonts, since many conferences refuse Matplotlib's Type 3, and write the file whole."""
        suffix = Path(fname).suffix.lower() if isinstance(fname, str | os.PathLike) else None
        with plt.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            if suffix in SUFFIXES:
                options["format"] = options.get("format") or suffix[1:]
                with saving(fname) as stream:
                    super().savefig(stream, **options)
            else:
                super().savefig(fname, **options)

    def _repr_mimebundle_(self, **_: Any) -> None:
        """A notebook shows a cell's value and then every open figure, which would show a returned one twice."""
        if plt.get_backend().endswith("inline"):
            plt.close(self)


def line_style(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.6}


def literal(name: object) -> str:
    """A user's name, which Matplotlib must not read as mathematics."""
    return printable(name).replace("$", r"\$")


def panels(count: int, given: Axes | Sequence[Axes] | None = None) -> list[Axes]:
    """`count` axes: the given ones, or those of a new figure whose panels are as wide as a paper's column."""
    if given is not None:
        axes = list(np.ravel(np.array(given, object)))
        if len(axes) != count:
            raise ValueError(f"ax has {len(axes)} axes and the figure needs {count}; pass one for each panel.")
        return axes
    if count > MAX_PANELS:
        raise ValueError(f"{count} panels pass the limit of {MAX_PANELS}; select some with result.isel(instance=...).")
    return grid(count, 3, 4, 3.1)


def figure_of(axes: Sequence[Axes], result: xr.Dataset | None = None) -> Figure:
    """The figure that holds these axes. One of this library's says so if `result` is partial."""
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    if result is not None and result.attrs.get("missing_runs") and isinstance(figure, PaperFigure):
        figure.suptitle("Partial result", fontsize="medium")
    return figure


def grid(count: int, across: int, width: float, height: float) -> list[Axes]:
    """The axes of a new figure. The sizes are a panel's, in inches."""
    rows, columns = math.ceil(count / across), min(count, across)
    figure = plt.figure(figsize=(width * columns, height * rows), layout="constrained", FigureClass=PaperFigure)
    layout = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(layout[index]) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(linewidth=0.4, alpha=0.4)
    return axes
