"""Regret curves."""

from collections.abc import Sequence

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_fa.experiments.bands import band, complete
from jaxrl_fa.plot.style import line_style, literal, panels


def regret(
    result: xr.Dataset,
    measure: str = "gap_regret",
    *,
    loglog: bool = False,
    confidence: float = 0.95,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Each learner's mean over seeds, with the mean's pointwise confidence band; a panel for each instance.

    Args:
        measure: "gap_regret", "regret", or the name of a recorded statistic.
        loglog: logarithmic axes, which leave out the points where a mean is not positive.
        ax: axes to draw on, one for each instance.
    """
    result = complete(result)
    mean, _, half_width = band(result, measure, confidence)
    steps, seeds = result.step.values, result.sizes["seed"]
    axes = panels(result.sizes["instance"], ax)
    for instance, panel in enumerate(axes):
        lines = []
        for learner in range(result.sizes["learner"]):
            centre, margin = (part.isel(learner=learner, instance=instance).values for part in (mean, half_width))
            style = line_style(learner)
            lines += panel.plot(steps, centre, marker="o" if len(steps) == 1 else None, **style)
            panel.fill_between(steps, centre - margin, centre + margin, color=style["color"], alpha=0.2, linewidth=0)
        if loglog:
            panel.set_xscale("log")
            panel.set_yscale("log", nonpositive="mask")
        else:
            panel.set_xlim(0, steps[-1])
            panel.ticklabel_format(axis="x", scilimits=(0, 4), useMathText=True)
        spread = f"mean of {seeds:,} seeds, {100 * confidence:g}% band" if seeds > 1 else "one seed"
        panel.set(xlabel="step", ylabel=f"{literal(measure).replace('_', ' ')}\n({spread})")
        panel.set_title(literal(result.instance.values[instance]), fontsize="medium")
        legend = panel.legend(lines, ["name"] * len(lines), frameon=False, fontsize="small")
        # Set afterwards, since `legend` can drop a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), result.learner.values, strict=True):
            text.set_text(literal(name))
    return axes[0].get_figure(root=True)  # type: ignore[return-value]
