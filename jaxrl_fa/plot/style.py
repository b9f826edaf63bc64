"""What the figures share."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from jaxrl_fa.arguments import printable

MAX_PANELS = 36
# Okabe and Ito's colours, which readers with colour blindness can tell apart; the dashes survive a grey print.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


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
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    _, grid = plt.subplots(rows, columns, figsize=(4 * columns, 3.1 * rows), layout="constrained", squeeze=False)
    for spare in grid.flat[count:]:
        spare.remove()
    for one in grid.flat[:count]:
        one.spines[["top", "right"]].set_visible(False)
        one.grid(linewidth=0.4, alpha=0.4)
    return list(grid.flat[:count])
