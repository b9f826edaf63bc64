"""How the states of a model reach each other."""

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from jaxrl_fa.models import MDP
from jaxrl_fa.planning import howard


def kind(mdp: MDP) -> str:
    if is_communicating(mdp):
        return "ergodic" if _every_state_is_unavoidable(mdp) else "communicating"
    return "weakly communicating" if _count_end_components(mdp) == 1 else "multichain"


def is_communicating(mdp: MDP) -> bool:
    """Whether every state reaches every other under some policy."""
    return not _components(mdp, *mdp.kernel.matrix().nonzero()).any()


def _components(mdp: MDP, pairs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    graph = csr_array((np.ones(len(pairs)), (pairs // mdp.actions, targets)), (mdp.states, mdp.states))
    return connected_components(graph, connection="strong")[1]


def _count_end_components(mdp: MDP) -> int:
    """Drop the actions that can leave their strongly connected component, until none can."""
    pairs, targets = mdp.kernel.matrix().nonzero()
    while True:
        component = _components(mdp, pairs, targets)
        leaving = np.isin(pairs, pairs[component[pairs // mdp.actions] != component[targets]])
        if not leaving.any():
            return len(np.unique(component[targets]))
        pairs, targets = pairs[~leaving], targets[~leaving]


def _every_state_is_unavoidable(mdp: MDP) -> bool:
    """For each state x, grow the set of states from which every policy can come to x. It must reach them all."""
    arrivals = mdp.kernel.matrix().T.tocsr()
    for state in range(mdp.states):
        blocked, drawn, frontier = ~mdp.allowed, np.arange(mdp.states) == state, np.array([state])
        # An earlier state is unavoidable, so once it is drawn in, all are.
        while len(frontier) and frontier.min() >= state:
            pairs = arrivals[frontier].indices
            blocked.flat[pairs] = True
            origins = np.unique(pairs // mdp.actions)
            frontier = origins[blocked[origins].all(axis=1) & ~drawn[origins]]
            drawn[frontier] = True
        if not (len(frontier) or drawn.all()):
            return False
    return True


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
