"""State aggregation."""

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from jaxrl_fa.features.fits import FittedLinearMDP
from jaxrl_fa.models import MDP, checks
from jaxrl_fa.models.base import check_model


def aggregate(mdp: MDP, groups: ArrayLike) -> FittedLinearMDP:
    """A linear MDP over the same states, in which the states of a group share their mean row for each action.

    `groups[s]` is the label of the group of state s: a whole number or text. The features are one-hot in
    (group, action), ordered by label and then by action, without the combinations that no state allows.
    """
    states, actions = np.nonzero(check_model("mdp", mdp).allowed)
    cells = _group_numbers(groups, mdp.states)[states] * mdp.actions + actions
    _, columns, members = np.unique(cells, return_inverse=True, return_counts=True)
    dim = len(members)
    checks.within_limit("A feature for each action and each of the groups", mdp.states, mdp.actions, dim)
    places = columns, states * mdp.actions + actions
    averaging = scipy.sparse.csr_array((1 / members[columns], places), (dim, mdp.allowed.size))
    mu = (averaging @ mdp.kernel.matrix()).toarray()
    features = np.zeros((mdp.states, mdp.actions, dim))
    features[states, actions, columns] = 1.0
    return FittedLinearMDP(features, mu, mdp)


def _group_numbers(groups: ArrayLike, states: int) -> np.ndarray:
    given = np.asarray(groups, dtype=object)
    if given.shape != (states,):
        raise ValueError(f"groups has shape {given.shape}; pass one label for each of the {states} states.")
    labels = given.tolist()
    textual = isinstance(labels[0], str)
    for state, label in enumerate(labels):
        whole = isinstance(label, int | float | np.integer | np.floating | np.bool_) and float(label).is_integer()
        if not (isinstance(label, str) if textual else whole):
            raise ValueError(f"groups[{state}] is {label!r}; label the states all with whole numbers or all with text.")
    return np.unique(given, return_inverse=True)[1]
