"""Ways to get features: from a model's kernel, from groups of states, or from logged transitions."""

from jaxrl_fa.features.aggregation import aggregate
from jaxrl_fa.features.factorization import low_rank
from jaxrl_fa.features.fits import FittedLinearMDP, ParameterFit
from jaxrl_fa.features.mixture import fit_mixture
from jaxrl_fa.features.mnl import fit_mnl
from jaxrl_fa.models.approximate import ApproximateMDP, approximate

__all__ = [
    "ApproximateMDP",
    "FittedLinearMDP",
    "ParameterFit",
    "aggregate",
    "approximate",
    "fit_mixture",
    "fit_mnl",
    "low_rank",
]
