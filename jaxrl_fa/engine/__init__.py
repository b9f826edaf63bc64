"""The pure loop that runs a learner on a model."""

from jaxrl_fa.engine.loop import Curves, simulate
from jaxrl_fa.engine.preparation import Prepared, prepare
from jaxrl_fa.engine.records import Probe

__all__ = ["Curves", "Prepared", "Probe", "prepare", "simulate"]
