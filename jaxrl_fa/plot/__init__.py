"""Figures. Each function returns a Matplotlib figure, to restyle or to save with `savefig`."""

from jaxrl_fa.plot.curves import regret
from jaxrl_fa.plot.values import solution

__all__ = ["regret", "solution"]
