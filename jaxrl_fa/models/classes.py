"""The four model classes."""

from typing import Unpack

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from jaxrl_fa.models import checks, sparse
from jaxrl_fa.models.base import MDP, Options
from jaxrl_fa.models.kernels import Dense, LowRank, Sparse, listed

_SIGN_CHECK_ENTRIES = 2**22


class TabularMDP(MDP):
    """P(s' | s, a) = `transitions[s, a, s']`.

    With `successors[S, A, U]`, padded with -1, `transitions[s, a, u]` is the probability of `successors[s, a, u]`.
    `rewards` is [S, A], or [S, A, S] for a reward that depends on the next state. See `MDP` for the keywords.

    A SciPy sparse matrix [S A, S], whose row s A + a belongs to the pair (s, a), can stand for either [S, A, S] array.
    Sparse transitions are kept as successor lists.
    """

    model_class = "tabular"
    transitions: np.ndarray
    successors: np.ndarray | None

    def __init__(
        self,
        transitions: ArrayLike | scipy.sparse.sparray | scipy.sparse.spmatrix,
        rewards: ArrayLike | scipy.sparse.sparray | scipy.sparse.spmatrix,
        successors: ArrayLike | None = None,
        **given: Unpack[Options],
    ) -> None:
        sparse.refuse_list("transitions", transitions)
        sparse.refuse_list("rewards", rewards)
        kernel: Dense | Sparse
        if scipy.sparse.issparse(transitions):
            if successors is not None:
                raise ValueError("The columns of sparse transitions are the next states; leave successors out.")
            allowed = checks.allowed_mask(given.get("allowed"), sparse.sizes_of(transitions))
            kernel = sparse.checked_kernel(transitions, allowed)
        else:
            sizes: checks.Sizes = {}
            hint = " The order is state, action, next state; fa.from_mdptoolbox(P, R) takes [A, S, S]."
            table = checks.shaped("transitions", transitions, "SAS" if successors is None else "SAU", sizes, hint)
            allowed = checks.allowed_mask(given.get("allowed"), sizes)
            lists = None if successors is None else checks.successor_lists(successors, allowed, sizes)
            table = checks.finite("transitions", table, allowed if lists is None else lists >= 0)
            kernel = listed(checks.distributions("transitions", table, allowed), lists)
        if scipy.sparse.issparse(rewards):
            rewards = sparse.mean_rewards(rewards, kernel, allowed)
        lists = kernel.successors if isinstance(kernel, Sparse) else None
        self._finish(kernel, rewards, allowed, given, transitions=kernel.probabilities, successors=lists)


class LinearMDP(MDP):
    """P(s' | s, a) = ⟨`features[s, a]`, `mu[:, s']`⟩, for features [S, A, d] and `mu` [d, S]. Both may be signed."""

    model_class = "linear"
    features: np.ndarray
    mu: np.ndarray

    def __init__(self, features: ArrayLike, mu: ArrayLike, rewards: ArrayLike, **given: Unpack[Options]) -> None:
        sizes: checks.Sizes = {}
        phi = checks.shaped("features", features, "SAd", sizes)
        measures = checks.finite("mu", checks.shaped("mu", mu, "dS", sizes))
        allowed = checks.allowed_mask(given.get("allowed"), sizes)
        phi = checks.finite("features", phi, allowed)
        if phi.min() < 0 or measures.min() < 0:
            block = max(1, _SIGN_CHECK_ENTRIES // allowed.size)
            for state in range(0, len(phi), block):
                checks.non_negative("(features @ mu)", np.tensordot(phi[state : state + block], measures, 1), state)
        phi /= checks.unit_sums("(features @ mu)", phi @ measures.sum(axis=1), allowed)[..., None]
        self._finish(LowRank(phi, measures), rewards, allowed, given, features=phi, mu=measures)


class SuccessorFeatureMDP(MDP):
    """A model with a feature for each successor of a pair, and one parameter."""

    features: np.ndarray
    theta: np.ndarray
    successors: np.ndarray | None

    def __init__(
        self,
        features: ArrayLike,
        theta: ArrayLike,
        rewards: ArrayLike,
        successors: ArrayLike | None = None,
        **given: Unpack[Options],
    ) -> None:
        sizes: checks.Sizes = {}
        if successors is None:
            phi = checks.shaped("features", features, "SASd", sizes, " For shorter lists pass successors[S, A, U].")
        else:
            phi = checks.shaped("features", features, "SAUd", sizes)
        parameter = checks.finite("theta", checks.shaped("theta", theta, "d", sizes))
        allowed = checks.allowed_mask(given.get("allowed"), sizes)
        lists = None if successors is None else checks.successor_lists(successors, allowed, sizes)
        used = np.broadcast_to(allowed[..., None], phi.shape[:3]) if lists is None else lists >= 0
        phi = checks.finite("features", phi, used)
        scores = checks.finite("(features @ theta)", phi @ parameter)
        kernel = listed(self._probabilities(scores, used), lists)
        self._finish(kernel, rewards, allowed, given, features=phi, theta=parameter, successors=lists)

    @staticmethod
    def _probabilities(scores: np.ndarray, used: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class LinearMixtureMDP(SuccessorFeatureMDP):
    """P(`successors[s, a, u]` | s, a) = ⟨`features[s, a, u]`, `theta`⟩, for features [S, A, U, d].

    `successors[S, A, U]` is padded with -1; `None` means that slot u is state u.
    """

    model_class = "mixture"

    @staticmethod
    def _probabilities(scores: np.ndarray, used: np.ndarray) -> np.ndarray:
        return checks.distributions("(features @ theta)", scores, used.any(axis=-1))


class MNLMDP(SuccessorFeatureMDP):
    """P(`successors[s, a, :]` | s, a) = softmax(`features[s, a]` @ `theta`), for features [S, A, U, d].

    `successors[S, A, U]` is padded with -1; `None` means that slot u is state u.
    """

    model_class = "mnl"

    @staticmethod
    def _probabilities(scores: np.ndarray, used: np.ndarray) -> np.ndarray:
        top = scores.max(axis=-1, keepdims=True, where=used, initial=-np.inf)
        weights = np.exp(scores - top, where=used, out=np.zeros_like(scores))
        return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1.0)
