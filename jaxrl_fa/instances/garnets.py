"""Garnet, the usual family of random tabular models."""

from jaxrl_fa.arguments import one_of
from jaxrl_fa.instances.random_families import check_sizes
from jaxrl_fa.instances.sampling import distinct_draws, generator, ring_successors, simplex
from jaxrl_fa.models import TabularMDP


def garnet(
    states: int = 20, actions: int = 4, successors: int | None = None, ring: bool = False, seed: int = 0
) -> TabularMDP:
    """A random table: each pair has a few random successors (by default 4) and a reward uniform on [0, 1].

    The probabilities are uniform on the simplex. With few successors some states may never reach others; `ring` makes
    the next state a successor of every pair, so that all do. Papers differ on a Garnet's rewards, and this definition
    was not checked against the original one.
    """
    states, actions, successors, _ = check_sizes(states, actions, successors, 1)
    one_of("ring", ring, (False, True))
    rng = generator(seed)
    lists = (ring_successors if ring else distinct_draws)(rng, states, actions, successors, states)
    return TabularMDP(simplex(rng, 1.0, *lists.shape), rng.random((states, actions)), lists)
