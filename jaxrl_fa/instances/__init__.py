"""Named models and random families. Each is a function of its sizes; the same arguments give the same model."""

from jaxrl_fa.instances.decoys import decoy_linear, decoy_mixture, decoy_mnl, tiny_decoy
from jaxrl_fa.instances.forests import forest
from jaxrl_fa.instances.garnets import garnet
from jaxrl_fa.instances.grids import grid_world
from jaxrl_fa.instances.inventories import inventory
from jaxrl_fa.instances.logits import assortment, hill_climb, loyalty_ladder, patrol, spin_glass, tiebreak
from jaxrl_fa.instances.low_rank import block_lock, clinic, fishery, recommender, ring_diffusion, taxi
from jaxrl_fa.instances.lower_bounds import episodic_mnl, jaksch, two_state_mixture, two_state_mnl
from jaxrl_fa.instances.operations import cache, maintenance, queue, reservoir, snakes_and_ladders, status_updates
from jaxrl_fa.instances.portfolios import portfolio
from jaxrl_fa.instances.random_families import random_linear, random_mixture, random_mnl
from jaxrl_fa.instances.rivers import jump_riverswim, riverswim
from jaxrl_fa.instances.seas import deep_sea

__all__ = [
    "assortment",
    "block_lock",
    "cache",
    "clinic",
    "decoy_linear",
    "decoy_mixture",
    "decoy_mnl",
    "deep_sea",
    "episodic_mnl",
    "fishery",
    "forest",
    "garnet",
    "grid_world",
    "hill_climb",
    "inventory",
    "jaksch",
    "jump_riverswim",
    "loyalty_ladder",
    "maintenance",
    "patrol",
    "portfolio",
    "queue",
    "random_linear",
    "random_mixture",
    "random_mnl",
    "recommender",
    "reservoir",
    "ring_diffusion",
    "riverswim",
    "snakes_and_ladders",
    "spin_glass",
    "status_updates",
    "taxi",
    "tiebreak",
    "tiny_decoy",
    "two_state_mixture",
    "two_state_mnl",
]
