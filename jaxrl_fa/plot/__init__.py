"""Figures. Each function returns a Matplotlib figure, to restyle or to save with `savefig`."""

from jaxrl_fa.plot.audits import diagnostics
from jaxrl_fa.plot.curves import differences, regret
from jaxrl_fa.plot.growth import lower_bound, scaling
from jaxrl_fa.plot.parameters import tuning
from jaxrl_fa.plot.profiles import profile
from jaxrl_fa.plot.slopes import slopes
from jaxrl_fa.plot.values import solution

__all__ = ["diagnostics", "differences", "lower_bound", "profile", "regret", "scaling", "slopes", "solution", "tuning"]
