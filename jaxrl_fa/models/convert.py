"""The same process in another class. Any model is tabular, and a tabular one has one-hot features."""

import numpy as np

from jaxrl_fa.models.base import MDP
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.models.classes import MNLMDP, LinearMDP, LinearMixtureMDP, TabularMDP
from jaxrl_fa.models.kernels import Sparse, from_matrix


def to_tabular(mdp: MDP) -> TabularMDP:
    """The model without its features. Successor lists stay lists; `.kernel.dense()` gives the full table."""
    if isinstance(mdp, TabularMDP):
        return mdp
    if isinstance(mdp.kernel, Sparse):
        return TabularMDP(mdp.kernel.probabilities, mdp.rewards, mdp.kernel.successors, **mdp.options)
    return TabularMDP(mdp.kernel.dense(), mdp.rewards, **mdp.options)


def to_linear(mdp: MDP) -> LinearMDP:
    """A linear MDP with one feature for each allowed pair."""
    if isinstance(mdp, LinearMDP):
        return mdp
    return LinearMDP(_one_hot(mdp.allowed), mdp.kernel.dense()[mdp.allowed], mdp.rewards, **mdp.options)


def to_mixture(mdp: MDP) -> LinearMixtureMDP:
    """A linear mixture with one feature for each allowed pair and next state, possible or not."""
    if isinstance(mdp, LinearMixtureMDP):
        return mdp
    used = np.broadcast_to(mdp.allowed[..., None], (*mdp.allowed.shape, mdp.states))
    return LinearMixtureMDP(_one_hot(used), mdp.kernel.dense()[used], mdp.rewards, **mdp.options)


def to_mnl(mdp: MDP) -> MNLMDP:
    """An MNL model with one feature for each possible successor of a pair but its first."""
    if isinstance(mdp, MNLMDP):
        return mdp
    probabilities, successors = support(mdp)
    free = (successors >= 0) & (np.arange(successors.shape[-1]) > 0)
    if not free.any():
        return MNLMDP(np.zeros((*free.shape, 1)), [0.0], mdp.rewards, successors, **mdp.options)
    reference = np.broadcast_to(probabilities[..., :1], free.shape)
    theta = np.log(probabilities[free]) - np.log(reference[free])
    return MNLMDP(_one_hot(free), theta, mdp.rewards, successors, **mdp.options)


def support(mdp: MDP) -> Sparse:
    """The kernel as lists of the successors that have positive probability."""
    return from_matrix(mdp.kernel.matrix(), mdp.actions)


def _one_hot(used: np.ndarray) -> np.ndarray:
    dim = int(np.count_nonzero(used))
    within_limit("One-hot features", *used.shape, dim)
    features = np.zeros((*used.shape, dim))
    features[(*np.nonzero(used), np.arange(dim))] = 1.0
    return features
