"""Figures of the diagnostics."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxrl_fa.arguments import confidence_level, one_of
from jaxrl_fa.diagnostics import TERMS
from jaxrl_fa.plot import legends
from jaxrl_fa.plot.style import figure_of, line_style, literal, panels
from jaxrl_fa.stats import band
from jaxrl_fa.stats.bands import clopper_pearson
from jaxrl_fa.theory.theory_checks import diagnosed, promised

# Each diagnostic's variable and axis.
_CURVES = {
    "confidence": ("set_held", "share of runs whose set\nheld at every plan"),
    "optimism": ("optimistic", "share of runs optimistic\nat every plan"),
    "error": ("estimation_error", "estimation error"),
    "span": ("value_span", "span of V"),
    "plans": ("plans_made", "plans"),
    "terms": (TERMS[0], "regret and its terms"),
}
_SHARES = ("set_held", "optimistic")
_TERM_LABELS = ("(a) discount", "(b) telescoping", "(c) martingale", "(d) bonus")
_THIN: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 0.9}
_DWARFED = 100  # a term this many times the regret calls for a logarithmic axis

Legend = list[tuple[Any, str]]


def diagnostics(
    result: xr.Dataset,
    which: str | None = None,
    *,
    confidence: float = 0.95,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """The diagnostics of a run with `diagnostics=True`: means over seeds, with pointwise confidence bands.

    Each has a panel for each instance, and "terms" one for each learner there. A panel shows the learners to which its
    diagnostic applies, and is left out if there are none.

    Args:
        which: "confidence", "optimism", "error", "span", "plans" or "terms"; by default all.
        ax: axes to draw on, one for each panel.
    """
    result = diagnosed(result)
    if which is not None:
        one_of("which", which, _CURVES)
    confidence_level(confidence)
    drawings = [
        (name, instance, draw)
        for instance in range(result.sizes["instance"])
        for name in ([which] if which else _CURVES)
        for draw in _drawings(result.isel(instance=[instance]), name, confidence)
    ]
    if not drawings:
        raise ValueError(f"which={which!r} applies to no learner of this result; drop it to draw those that do.")
    axes, seeds = panels(len(drawings), ax), result.sizes["seed"]
    spread = f"{seeds:,} seeds, {100 * confidence:g}% band" if seeds > 1 else "one seed"
    for panel, (name, instance, draw) in zip(axes, drawings, strict=True):
        panel.set_title(literal(result.instance.values[instance]), fontsize="medium", wrap=True)
        entries = [(line, literal(label)) for line, label in draw(panel)]
        panel.set(xlabel="step", ylabel=f"{_CURVES[name][1]}\n({spread})", xlim=(0, result.step.values[-1]))
        panel.ticklabel_format(axis="x", scilimits=(0, 4), useMathText=True)
        legends.write(panel, entries, "x-small", ncols=2, **legends.BELOW)
    figure = figure_of(axes, result)
    if ax is None:
        figure.set_figheight(1.2 * figure.get_figheight())
    return figure


def _drawings(result: xr.Dataset, name: str, confidence: float) -> list[Callable[[Axes], Legend]]:
    """The panels of one diagnostic on one instance."""
    measure = _CURVES[name][0]
    learners = np.flatnonzero(result[measure].notnull().any(["instance", "seed", "step"]).values).tolist()
    if name == "terms":
        return [functools.partial(_terms, result.isel(learner=[learner]), confidence) for learner in learners]
    return [functools.partial(_compare, result, learners, measure, confidence)] if learners else []


def _compare(result: xr.Dataset, learners: list[int], measure: str, confidence: float, panel: Axes) -> Legend:
    legend, steps, bounded = [], result.step.values, False
    for learner in learners:
        own, style = result.isel(learner=[learner]), line_style(learner)
        legend.append((_curve(own, measure, confidence, panel, style), result.learner.values[learner]))
        bound = np.full(len(steps), promised(own).item() if measure == "set_held" else np.nan)
        if measure == "plans_made":
            bound = own.plan_bound.min("seed").values.ravel()
        if np.isfinite(bound).any():
            bounded = bool(panel.plot(steps, bound, color=style["color"], **_THIN))
    if bounded:
        legend.append((panel.plot([], color="black", **_THIN)[0], "promised" if measure in _SHARES else "bound"))
    panel.set(ylim=(-0.03, 1.03) if measure in _SHARES else (0, None))
    return legend


def _terms(result: xr.Dataset, confidence: float, panel: Axes) -> Legend:
    result = result.assign(total=sum(result[term] for term in TERMS))
    styles = [*map(line_style, range(4)), {"color": "grey", "linewidth": 1.0}, {"color": "black", "linewidth": 1.6}]
    curves = zip((*TERMS, "total", "regret"), (*_TERM_LABELS, "their sum", "regret"), styles, strict=True)
    legend = [(_curve(result, measure, confidence, panel, style), label) for measure, label, style in curves]
    regret, total = (float(abs(result[measure].mean("seed")).max()) for measure in ("regret", "total"))
    if total > _DWARFED * regret > 0:
        # Just above a power of ten, lest rounding put a tick inside the linear part.
        edge = 10 ** np.floor(np.log10(regret))
        panel.set_yscale("symlog", linthresh=1.001 * edge)
        legend.append((Line2D([], [], linestyle=""), f"log axis past ±{edge:g}"))
    panel.set_title(f"{literal(result.learner.item())}\n{panel.get_title()}", fontsize="medium", wrap=True)
    return legend


def _curve(result: xr.Dataset, measure: str, confidence: float, panel: Axes, style: dict[str, Any]) -> Any:
    """Draw the mean of one learner on one instance."""
    steps, seeds = result.step.values, result.sizes["seed"]
    mean, _, _, *student = band(result, measure, confidence)
    # Student's interval would have no width at a share of 0 or 1.
    edges = clopper_pearson((mean * seeds).round(), seeds, confidence) if measure in _SHARES else student
    if seeds > 1:
        lower, upper = (edge.values.ravel() for edge in edges)
        panel.fill_between(steps, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
    return panel.plot(steps, mean.values.ravel(), marker="o" if len(steps) == 1 else None, **style)[0]
