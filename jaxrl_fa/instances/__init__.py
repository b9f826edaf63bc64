"""Named models and random families. Each is a function of its sizes; the same arguments give the same model."""

from jaxrl_fa.instances.decoys import decoy_linear, decoy_mixture, decoy_mnl
from jaxrl_fa.instances.lower_bounds import two_state_mixture, two_state_mnl
from jaxrl_fa.instances.random_families import random_linear, random_mixture, random_mnl
from jaxrl_fa.instances.rivers import riverswim

__all__ = [
    "decoy_linear",
    "decoy_mixture",
    "decoy_mnl",
    "random_linear",
    "random_mixture",
    "random_mnl",
    "riverswim",
    "two_state_mixture",
    "two_state_mnl",
]
