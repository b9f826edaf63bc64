"""Upper bounds, drawn as slopes. Their constants are far above any curve, or unknown."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_fa.plot import legends
from jaxrl_fa.plot.style import figure_of, literal, panels
from jaxrl_fa.stats import band, complete
from jaxrl_fa.stats.tables import MEASURES
from jaxrl_fa.theory.rates import proved_exponents

_SYMBOLS = {"steps": "T", "dim": "d", "span": r"\mathrm{sp}"}
_LIFT = 1.5  # keeps a slope clear of the curves that it belongs to
_MOST_NAMES = 3


def slopes(
    result: xr.Dataset, ax: Axes | Sequence[Axes], measure: str = "gap_regret", *, pooled: bool = False
) -> Figure:
    """Add the slope in T of each learner's upper bound to the panels of `fa.plot.regret(result, loglog=True)`."""
    result = complete(result)
    if measure not in MEASURES:
        raise ValueError(f'The upper bounds are on regret, not on {measure!r}; use "gap_regret" or "regret".')
    axes, means = panels(1 if pooled else result.sizes["instance"], ax), band(result, measure, pooled=pooled).mean
    if any(panel.get_xscale() != "log" or panel.get_yscale() != "log" for panel in axes):
        raise ValueError("A bound is a slope on logarithmic axes only; pass loglog=True.")
    for instance, panel in enumerate(axes):
        curves = means.isel(instance=instance, missing_dims="ignore").transpose("learner", "step").values
        exponents = proved_exponents(result if pooled else result.isel(instance=instance), "steps")
        entries = draw_slopes(panel, "steps", result.step.values, curves, exponents, result.learner.values)
        old = panel.get_legend()
        if old and entries and len(curves) > legends.INSIDE_UP_TO:
            panel.add_artist(old).set_clip_on(False)  # it stays beside the panel
        elif old and entries:
            entries = legends.entries_of(old) + entries
        if entries:
            legends.write(panel, entries)
    return figure_of(axes)


def draw_slopes(
    panel: Axes, against: str, sizes: np.ndarray, curves: np.ndarray, exponents: np.ndarray, names: np.ndarray
) -> list[tuple[Any, str]]:
    """A grey line for each exponent, over the right half of its learners' curves; returns the legend's entries."""
    entries = []
    ends = np.array([np.sqrt(float(sizes.min()) * float(sizes.max())), sizes.max()])
    right = sizes >= ends[0]
    for exponent in np.unique(exponents[~np.isnan(exponents)]):
        own = exponents == exponent
        factor = _LIFT * (curves[own][:, right] / sizes[right] ** exponent).max()
        if factor <= 0 or ends[0] == ends[1]:
            continue
        power = f"${_SYMBOLS[against]}^{{{Fraction(exponent).limit_denominator(12)}}}$"
        (line,) = panel.plot(ends, factor * ends**exponent, color="0.45", linewidth=0.9)
        middle = np.sqrt(ends.prod())
        place = middle, factor * middle**exponent
        panel.annotate(power, place, (-2, 2), textcoords="offset points", ha="right", color="0.3", fontsize="small")
        whose = ", ".join(map(literal, names[own])) if own.sum() <= _MOST_NAMES else f"{own.sum()} learners"
        entries.append((line, f"{power}: slope only, no constant\n(upper bound of {whose})"))
    return entries
