"""The learners, and the interface for writing one."""

from jaxrl_fa.learners.base import Learner, Moment, Outcome
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.lscvi_ucb import LSCVIUCB
from jaxrl_fa.learners.uclk_c import UCLKC
from jaxrl_fa.learners.ucmnlk import UCMNLK
from jaxrl_fa.learners.ucrl2 import UCRL2
from jaxrl_fa.learners.view import View
from jaxrl_fa.learners.yardsticks import FixedPolicy, Optimal, Uniform

BUILT_IN: tuple[type[Learner], ...] = (LSCVIUCB, UCLKC, UCMNLK, UCRL2, FixedPolicy, Uniform, Optimal)

__all__ = [
    "LSCVIUCB",
    "UCLKC",
    "UCMNLK",
    "UCRL2",
    "Bounds",
    "FixedPolicy",
    "Learner",
    "Moment",
    "Optimal",
    "Outcome",
    "Uniform",
    "View",
]
