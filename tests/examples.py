"""Small models that several tests use."""

import itertools

import numpy as np

import jaxrl_fa as fa


def deterministic(next_states, rewards, **options):
    return fa.TabularMDP(np.eye(len(next_states))[next_states], rewards, **options)


def missing_action():
    """Puterman's example 3.1."""
    transitions = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]]
    return fa.TabularMDP(transitions, [[5, 10], [-1, 0]], allowed=[[True, True], [True, False]])


def periodic():
    return deterministic([[1], [0]], [[1], [0]])


def multichain():
    return deterministic([[1, 2], [1, 1], [2, 2]], [[10, 0], [1, 1], [2, 2]])


def infinite_diameter():
    return deterministic([[2, 2], [0, 0], [2, 0]], [[0, 0], [1 / 3, 1 / 3], [2 / 3, 2 / 3]])


def awkward(seed, states=4, actions=3):
    """A random model that is often periodic, multichain, tied or masked."""
    rng = np.random.default_rng(seed)
    transitions = np.zeros((states, actions, states))
    for pair in np.ndindex(states, actions):
        successors = rng.choice(states, rng.integers(1, 3))
        np.add.at(transitions[pair], successors, rng.dirichlet(np.full(len(successors), 3.0)))
    allowed = rng.random((states, actions)) < 0.7
    allowed[np.arange(states), rng.integers(actions, size=states)] = True
    return fa.TabularMDP(transitions, rng.integers(-2, 3, (states, actions)), allowed=allowed)


def gains_by_enumeration(mdp):
    best, states = np.full(mdp.states, -np.inf), np.arange(mdp.states)
    for policy in itertools.product(*map(np.flatnonzero, mdp.allowed)):
        limit = (np.eye(mdp.states) + mdp.kernel.dense()[states, policy]) / 2
        for _ in range(40):
            limit = limit @ limit
            limit /= limit.sum(axis=1, keepdims=True)
        best = np.maximum(best, limit @ mdp.rewards[states, policy])
    return best
