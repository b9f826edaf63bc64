"""What a learner is told about a model. Nothing here holds the true kernel or parameter."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_fa.estimation.rewards import RewardModel
from jaxrl_fa.models import MDP, Setting, checks, to_linear, to_mixture, to_mnl
from jaxrl_fa.models.approximate import ApproximateMDP
from jaxrl_fa.models.classes import SuccessorFeatureMDP
from jaxrl_fa.models.convert import support
from jaxrl_fa.planning.oracle import reward_range

# Directions in which the row sums vary by less than this are rounding error, which would give the parameter away.
_RANK_TOLERANCE = 1e-4
_LINEAR_REWARD_ERROR = 1e-6
_FEWEST_STEPS = 2**12  # each bound on T compiles anew, and smaller ones save nothing


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class View:
    """Rewards lie in [0, 1] here, and features are divided by `feature_scale`:

    - linear: the longest φ(s, a) has norm 1;
    - mixture: ‖Σ φ(s, a, s') F(s')‖ ≤ 1 for every F with values in [0, 1];
    - MNL: the first successor's feature is subtracted from each pair's, and the longest then has norm 1.
    """

    steps: Any  # T
    allowed: Any  # [S, A]
    rewards: Any  # [S, A]; if they are unknown, `Learner.believed_rewards` as of the last plan
    reward_scale: Any  # the user's reward units in one unit here
    setting: Any
    reward_model: Any = None  # a `RewardModel` if the rewards are unknown
    features: Any = None  # [S, A, d] or [S, A, U, d]
    feature_scale: Any = None
    rows: Any = None  # linear: the features again as [A S, d], in the order of a plan's tables
    successors: Any = None  # [S, A, U], padded at the end with -1; None if every state is a candidate
    row_sums: Any = None  # mixtures: ([m, d], [m]), the equations on θ that make every row sum to 1
    optimal_policy: Any = None  # [stages, S], for the yardstick alone
    # linear: a bound on T, if that is below S
    few_steps: int | None = dataclasses.field(default=None, metadata={"static": True})

    @property
    def states(self) -> int:
        return self.allowed.shape[0]

    @property
    def actions(self) -> int:
        return self.allowed.shape[1]

    @property
    def dim(self) -> int:
        return self.features.shape[-1]

    @property
    def horizon(self) -> int:
        return self.setting.horizon

    @property
    def planning_rewards(self) -> Array:
        """The rewards as [A, S], with -inf where an action is not allowed."""
        return jnp.where(self.allowed, self.rewards, -jnp.inf).T


class Viewed(NamedTuple):
    view: View
    parameter: np.ndarray | None  # θ, μ or P of the model seen, in the user's units: for bounds and diagnostics
    told: str


class Knowledge(NamedTuple):
    """What the user chose to tell the learners."""

    rewards: bool = True
    successors: bool = False


def make_view(mdp: MDP, model_class: str | None, steps: int, setting: Setting, known: Knowledge) -> Viewed:
    """The model as a learner for `model_class` sees it. A model of another class gets one-hot features."""
    lowest, width = told_range(mdp, known.rewards)
    rewards = np.where(mdp.allowed, (mdp.rewards - lowest) / width, 0.0)
    viewed = _dynamics(View(np.int32(steps), mdp.allowed, rewards, width, setting), mdp, model_class, known.successors)
    view, told = viewed.view, "rewards"
    if not known.rewards:
        deviation = mdp.reward_noise / width if isinstance(mdp.reward_noise, float) else 0.0
        features = _reward_features(view) if model_class == "linear" else None
        view = dataclasses.replace(view, rewards=None, reward_model=RewardModel(max(0.5, deviation), features))
        told = "range of rewards" if features is None else "range and features of rewards"
    return Viewed(view, viewed.parameter, ", ".join(filter(None, [told, viewed.told])))


def told_range(mdp: MDP, known_rewards: bool) -> tuple[float, float]:
    """The reward that a learner sees as 0, and the width of its unit."""
    if known_rewards or mdp.reward_noise != "bernoulli":
        return reward_range(mdp)
    outside = mdp.allowed & ((mdp.rewards < 0) | (mdp.rewards > 1))
    if outside.any():
        state, action = checks.first(outside)
        raise ValueError(
            f"rewards[{state}, {action}] is {mdp.rewards[state, action]:g}, but the mean of a Bernoulli reward lies in "
            "[0, 1]; rescale the rewards, or give reward_noise a standard deviation."
        )
    return 0.0, 1.0


def _reward_features(view: View) -> np.ndarray | None:
    """The features, if the rewards are linear in them and that leaves fewer unknowns than there are pairs."""
    if view.features is None or view.dim >= view.allowed.sum():
        return None
    weights = np.linalg.lstsq(view.features[view.allowed], view.rewards[view.allowed])[0]
    linear = np.abs(view.features @ weights - view.rewards).max() < _LINEAR_REWARD_ERROR
    return view.features * max(np.linalg.norm(weights), 1.0) if linear else None


def _dynamics(view: View, mdp: MDP, model_class: str | None, known_successors: bool) -> Viewed:
    mdp, features = _model_seen(mdp, model_class)
    match model_class:
        case "tabular" if known_successors:
            kernel = support(mdp)
            viewed = Viewed(dataclasses.replace(view, successors=kernel.successors), kernel.probabilities, "successors")
        case "tabular":
            checks.within_limit("A tabular learner's counts", mdp.states, mdp.actions, mdp.states)
            viewed = Viewed(view, mdp.kernel.dense(), "")
        case "linear":
            linear = to_linear(mdp)
            view = _scaled(view, linear.features, linear.features)
            rows = view.features.swapaxes(0, 1).reshape(-1, view.dim)
            bound = max(_FEWEST_STEPS, 1 << int(view.steps - 1).bit_length())
            view = dataclasses.replace(view, rows=rows, few_steps=bound if bound < view.states else None)
            viewed = Viewed(view, linear.mu, features)
        case "mixture":
            mixture = to_mixture(mdp)
            successors = "" if mixture.successors is None else ", successors"
            viewed = Viewed(_mixture_view(view, mixture), mixture.theta, features + successors)
        case "mnl":
            mnl = to_mnl(mdp)
            viewed = Viewed(_mnl_view(view, mnl), mnl.theta, features + ", successors")
        case _:
            viewed = Viewed(view, None, "")
    return viewed


def row_sum_equations(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`sums @ θ = 1` for `sums` [pairs, d], as orthonormal rows [m, d] and their right-hand sides [m]."""
    left, singular, normals = np.linalg.svd(sums, full_matrices=False)
    kept = singular > _RANK_TOLERANCE * singular[0]
    return normals[kept], left[:, kept].sum(axis=0) / singular[kept]


def _model_seen(mdp: MDP, model_class: str | None) -> tuple[MDP, str]:
    """The model whose features a learner for `model_class` gets, and the words for them."""
    if not isinstance(mdp, ApproximateMDP):
        return mdp, "features" if model_class == mdp.model_class else "one-hot features"
    if model_class == mdp.feature_model.model_class:
        return mdp.feature_model, "approximate features"
    return _model_seen(mdp.true_mdp, model_class)


def _mixture_view(view: View, mdp: SuccessorFeatureMDP) -> View:
    features, successors = _padded_last(mdp)
    reach = np.maximum(np.maximum(features, 0).sum(axis=2), np.maximum(-features, 0).sum(axis=2))
    view = _scaled(view, features, reach)
    row_sums = row_sum_equations(view.features.sum(axis=2)[mdp.allowed])
    return dataclasses.replace(view, successors=successors, row_sums=row_sums)


def _mnl_view(view: View, mdp: SuccessorFeatureMDP) -> View:
    features, successors = _padded_last(mdp)
    if successors.shape[-1] == 1:
        features = np.concatenate([features, np.zeros_like(features)], axis=2)
        successors = np.concatenate([successors, np.full_like(successors, -1)], axis=2)
    features = (features - features[:, :, :1]) * (successors >= 0)[..., None]
    return dataclasses.replace(_scaled(view, features, features), successors=successors)


def _padded_last(mdp: SuccessorFeatureMDP) -> tuple[np.ndarray, np.ndarray]:
    if mdp.successors is None:
        return mdp.features, np.tile(np.arange(mdp.states, dtype=np.int32), (mdp.states, mdp.actions, 1))
    order = np.argsort(mdp.successors < 0, axis=-1, kind="stable")
    successors = np.take_along_axis(mdp.successors, order, 2)
    successors[~mdp.allowed, 0] = 0
    return np.take_along_axis(mdp.features, order[..., None], 2), successors


def _scaled(view: View, features: np.ndarray, longest_of: np.ndarray) -> View:
    scale = float(np.linalg.norm(longest_of, axis=-1).max()) or 1.0
    return dataclasses.replace(view, features=features / scale, feature_scale=scale)
