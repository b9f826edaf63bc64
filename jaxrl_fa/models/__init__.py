"""The model classes and the settings."""

from jaxrl_fa.models.base import MDP
from jaxrl_fa.models.classes import MNLMDP, LinearMDP, LinearMixtureMDP, TabularMDP
from jaxrl_fa.models.convert import to_linear, to_mixture, to_mnl, to_tabular
from jaxrl_fa.models.settings import AverageReward, Discounted, FiniteHorizon, Setting

__all__ = [
    "MDP",
    "MNLMDP",
    "AverageReward",
    "Discounted",
    "FiniteHorizon",
    "LinearMDP",
    "LinearMixtureMDP",
    "Setting",
    "TabularMDP",
    "to_linear",
    "to_mixture",
    "to_mnl",
    "to_tabular",
]
