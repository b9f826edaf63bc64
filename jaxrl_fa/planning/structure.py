"""How the states of a model reach each other."""

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from jaxrl_fa.models import MDP
from jaxrl_fa.planning import howard


def is_communicating(mdp: MDP) -> bool:
    """Whether every state reaches every other under some policy."""
    pairs, targets = mdp.kernel.matrix().nonzero()
    graph = csr_array((np.ones(len(pairs)), (pairs // mdp.actions, targets)), (mdp.states, mdp.states))
    return connected_components(graph, connection="strong", return_labels=False) == 1


def diameter(mdp: MDP) -> float:
    """The largest, over two different states, of the least expected time from one to the other. It takes S solves."""
    if not is_communicating(mdp):
        return np.inf
    matrix = mdp.kernel.matrix()
    costs = np.where(mdp.allowed, -1.0, -np.inf)
    longest = 0.0
    for target in range(mdp.states):
        travelling = np.arange(mdp.states) != target
        stopped = matrix @ scipy.sparse.diags_array(1.0 * travelling)
        policy = howard.nearly_undiscounted_policy(stopped, costs, costs.argmax(axis=1))
        values, _ = howard.discounted(stopped, costs, 1.0, policy)
        longest = max(longest, -values.min(where=travelling, initial=0.0))
    return float(longest)
