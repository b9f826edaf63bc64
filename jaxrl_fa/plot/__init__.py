"""Figures. Each function returns a Matplotlib figure, to restyle or to save with `savefig`."""

from jaxrl_fa.plot.curves import regret

__all__ = ["regret"]
