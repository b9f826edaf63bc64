"""A solution's values and policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_fa.models import MDP
from jaxrl_fa.models.base import check_model
from jaxrl_fa.planning.solutions import Solution
from jaxrl_fa.plot.style import figure_of, line_style, literal, panels

_MOST_NAMES, _LETTERS_ACROSS = 25, 36
_SLANTED = {"rotation": 60, "horizontalalignment": "right", "rotation_mode": "anchor"}


def solution(mdp: MDP, solved: Solution, *, ax: Sequence[Axes] | None = None) -> Figure:
    """Each state's value and action, side by side. For a finite horizon, those of the first stage."""
    mdp = check_model("mdp", mdp)
    if not isinstance(solved, Solution) or solved.value.shape != (mdp.states,):
        raise ValueError("solved must be what fa.solve returns for this one model.")
    left, right = panels(2, ax)
    style = {"color": line_style(0)["color"], "marker": "o", "markersize": 5 if mdp.states <= 100 else 1}
    left.plot(solved.value, linestyle="", **style)
    right.plot(np.atleast_2d(solved.policy)[0], linestyle="", **style)
    left.set(xlabel="state", ylabel="value" if solved.gain is None else "bias")
    right.set(xlabel="state", ylabel="action", ylim=(-0.5, mdp.actions - 0.5))
    crowded = mdp.states * max(map(len, mdp.state_names or [""])) > _LETTERS_ACROSS
    for panel in (left, right):
        _name_ticks(panel.xaxis, mdp.state_names, **(_SLANTED if crowded else {}))
    _name_ticks(right.yaxis, mdp.action_names)
    return figure_of([left])


def _name_ticks(axis: Any, names: Sequence[str] | None, **text: Any) -> None:
    if names is None or len(names) > _MOST_NAMES:
        axis.get_major_locator().set_params(integer=True)
    else:
        axis.set_ticks(range(len(names)), [literal(name) for name in names], **text)
