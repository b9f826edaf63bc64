"""Random parts that the instance families share."""

import numpy as np

from jaxrl_fa.arguments import whole_number


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, least=0))


def distinct_draws(rng: np.random.Generator, states: int, actions: int, count: int, among: int) -> np.ndarray:
    """`count` distinct numbers below `among` for each pair. Every set is equally likely, though not every order."""
    draws = np.zeros((states, actions, count), np.int64)
    # Floyd's sampling without replacement, for all pairs at once.
    for slot, top in enumerate(range(among - count, among)):
        draw = rng.integers(0, top, (states, actions), endpoint=True)
        draws[..., slot] = np.where((draws[..., :slot] == draw[..., None]).any(axis=-1), top, draw)
    return draws


def ring_successors(rng: np.random.Generator, states: int, actions: int, count: int, among: int) -> np.ndarray:
    """`count` distinct successors below `among` for each pair. The first is the next state on a ring, which
    makes those states reach each other."""
    offsets = np.zeros((states, actions, count), np.int64)
    offsets[..., 1:] = 1 + distinct_draws(rng, states, actions, count - 1, among - 1)
    return (np.arange(states)[:, None, None] + 1 + offsets) % among


def unit_vectors(rng: np.random.Generator, *shape: int) -> np.ndarray:
    vectors = rng.standard_normal(shape)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def simplex(rng: np.random.Generator, concentration: float, *shape: int) -> np.ndarray:
    """Dirichlet draws along the last axis."""
    return rng.dirichlet(np.full(shape[-1], concentration), shape[:-1])
