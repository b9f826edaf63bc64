"""A true model, with features that only approximate it."""

import numpy as np

from jaxrl_fa.models import checks
from jaxrl_fa.models.base import MDP, check_model
from jaxrl_fa.models.classes import LinearMDP, SuccessorFeatureMDP
from jaxrl_fa.models.kernels import Sparse


class ApproximateMDP(MDP):
    """`true_mdp` in all but the view of one class of learners, who get the features of `feature_model`."""

    model_class = "approximate"
    true_mdp: MDP
    feature_model: LinearMDP | SuccessorFeatureMDP

    def __init__(self, true_mdp: MDP, feature_model: MDP) -> None:
        check_model("true_mdp", true_mdp)
        if not isinstance(feature_model, LinearMDP | SuccessorFeatureMDP):
            raise TypeError(
                f"feature_model must be a linear, mixture or MNL model, not {type(feature_model).__name__}; "
                "pass one such as fa.features.low_rank(mdp, dim), or a fit's .model(rewards)."
            )
        _check_pairs(true_mdp.allowed, feature_model.allowed)
        if isinstance(feature_model.kernel, Sparse):
            _check_successors(true_mdp, feature_model.kernel.successors)
        own = {"true_mdp": true_mdp, "feature_model": feature_model}
        self._finish(true_mdp.kernel, true_mdp.rewards, true_mdp.allowed, true_mdp.options, **own)
        # Checking the start again would round it again, and so could change a draw.
        vars(self).update(start=true_mdp.start)

    def __repr__(self) -> str:
        return f"approximate({self.true_mdp!r}, {self.feature_model!r})"


def approximate(true_mdp: MDP, feature_model: MDP) -> ApproximateMDP:
    """A model that is simulated and solved as `true_mdp`, so that regret is the true regret.

    A learner of `feature_model`'s class gets that model's features, successors and parameter norm. Its rewards, and
    the bounds on span and diameter, are the true ones. Every other learner sees `true_mdp`.
    """
    return ApproximateMDP(true_mdp, feature_model)


def _check_pairs(true: np.ndarray, given: np.ndarray) -> None:
    if given.shape != true.shape:
        raise ValueError(
            f"feature_model has (states, actions) = {given.shape}, but true_mdp has {true.shape}; "
            "build the features over the same states and actions."
        )
    if (given != true).any():
        pair = checks.first(given != true)
        raise ValueError(
            f"{checks.place('feature_model.allowed', pair)} is {given[pair]}, but it is {true[pair]} in true_mdp; "
            "build feature_model with allowed=true_mdp.allowed."
        )


def _check_successors(true_mdp: MDP, successors: np.ndarray) -> None:
    listed = Sparse((successors >= 0).astype(np.float64), successors).matrix()
    true = true_mdp.kernel.matrix()
    pairs, missed = (true - true * listed).nonzero()
    if len(pairs):
        pair = divmod(int(pairs[0]), true_mdp.actions)
        raise ValueError(
            f"{checks.place('feature_model.successors', pair)} misses state {missed[0]}, which follows that pair in "
            f"true_mdp with probability {true[pairs[0], missed[0]]:.3g}; list every true successor."
        )
