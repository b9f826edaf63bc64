"""The host's part of a run: solve the model, and build the tables that the pure loop reads."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxrl_fa import compat
from jaxrl_fa.arguments import one_of, whole_number
from jaxrl_fa.engine.records import record_grid
from jaxrl_fa.engine.sampling import Sampler, make_sampler, thresholds
from jaxrl_fa.engine.streams import instance_identity
from jaxrl_fa.learners import Bounds, Learner, View
from jaxrl_fa.learners.bounds import Truth
from jaxrl_fa.learners.view import make_view
from jaxrl_fa.models import MDP, Setting
from jaxrl_fa.models.base import check_model
from jaxrl_fa.models.settings import check_setting

MAX_STEPS = 2_000_000_000  # clocks and counts are int32
_LONGEST_BLOCK = 64


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Prepared:
    """A model, ready for one kind of learner. It is a pytree; the learner gets `view` alone."""

    view: View
    sampler: Sampler
    start: Any  # [S], cumulative
    losses: Any  # [S A + 2, 2]: what a pair adds to regret and gap_regret; then an illegal action, and no step
    grid: Any  # [R]
    identity: Any
    parameter: Any
    longest_block: int = dataclasses.field(metadata={"static": True})


def prepare(
    mdp: MDP,
    learner: Learner,
    *,
    steps: int,
    setting: Setting | None = None,
    known_successors: bool = False,
    record: Any = None,
) -> tuple[Prepared, Learner]:
    """The arguments for `simulate`: the prepared model, and the learner with every default worked out."""
    truth = Truth(check_model("mdp", mdp))
    grid = record_grid(record, whole_number("steps", steps, most=MAX_STEPS))
    prepared, learner, _ = prepare_case(truth, learner, grid, check_setting(setting), known_successors)
    return prepared, learner


def prepare_case(
    truth: Truth, learner: Learner, grid: np.ndarray, setting: Setting, known_successors: bool
) -> tuple[Prepared, Learner, str]:
    """`prepare` from checked parts, with the words for what the learner is told."""
    mdp, steps = truth.mdp, int(grid[-1])
    check_learner("learner", learner)
    one_of("known_successors", known_successors, (False, True))
    if not isinstance(setting, learner.settings):
        supported = " or ".join(kind.__name__ for kind in learner.settings)
        raise ValueError(f"{type(learner).__name__} does not learn under {setting}; use setting={supported}.")
    oracle = truth.oracle
    view, parameter, told = make_view(mdp, learner.model_class, steps, known_successors)
    if learner.model_class == "solved":
        view, told = dataclasses.replace(view, optimal_policy=oracle.policy.astype(np.int32)), "the optimal policy"
    with compat.float64():
        learner = learner.resolve(view, Bounds(truth, 0.0 if parameter is None else float(np.linalg.norm(parameter))))
    losses = np.where(mdp.allowed[..., None], np.stack([oracle.gain - mdp.rewards, oracle.gaps], axis=-1), np.nan)
    losses = np.concatenate([losses.reshape(-1, 2), [[np.nan, np.nan], [0.0, 0.0]]])
    # A run waits for the end of its block at each record, so a dense grid gets short blocks.
    block = min(_LONGEST_BLOCK, 2 ** int(np.log2(steps / len(grid))))
    start, identity = thresholds(mdp.start), instance_identity(mdp)
    return Prepared(view, make_sampler(mdp), start, losses, grid, identity, parameter, block), learner, told


def check_learner(name: str, value: object) -> Learner:
    if isinstance(value, type) and issubclass(value, Learner):
        raise TypeError(f"{name} is the class {value.__name__}; call it, as in {value.__name__}().")
    if not isinstance(value, Learner):
        raise TypeError(f"{name} must be a learner, such as fa.learners.UCRL2(), not {type(value).__name__}.")
    return value
