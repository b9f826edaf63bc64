"""`check_learner`: whether a learner keeps the engine's rules."""

import itertools
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_fa.engine.preparation import check_learner as check_type
from jaxrl_fa.experiments import results
from jaxrl_fa.experiments.runs import run
from jaxrl_fa.instances.sampling import generator, simplex
from jaxrl_fa.learners import Learner
from jaxrl_fa.models import MDP, MNLMDP, AverageReward, Discounted, FiniteHorizon, LinearMDP, LinearMixtureMDP, Setting

__all__ = ["check_learner"]

_SETTINGS: dict[type, Setting] = {kind.__class__: kind for kind in (AverageReward(), Discounted(0.9), FiniteHorizon(5))}
_STEPS, _WIDTH = 600, 8
_STATES, _ACTIONS, _SLOTS, _DIM = 5, 3, 3, 3


def check_learner(
    learner: Learner, *, setting: Setting | None = None, known_rewards: bool | None = None, **options: Any
) -> None:
    """Raise `AssertionError`, with the likely cause, unless on a small model of its class the learner

    - runs under `jit` and `vmap`, with no NaN in its memory;
    - plays only allowed actions;
    - gives each seed the same run whatever else is in its batch, and however long it waits for the others;
    - is not compiled again for other seeds, other numbers in the model or another `bonus`.

    By default it is checked in each of its settings, with known and with unknown rewards. Further options, such as
    `known_successors`, go to `fa.run`.
    """
    check_type("learner", learner)
    settings = [_SETTINGS[kind] for kind in learner.settings] if setting is None else [setting]
    for chosen, known in itertools.product(settings, (True, False) if known_rewards is None else [known_rewards]):
        fault = _fault(learner, {"setting": chosen, "known_rewards": known, **options})
        if fault:
            raise AssertionError(f"{learner!r} under {chosen} with known_rewards={known}: {fault}")


def _fault(learner: Learner, options: dict[str, Any]) -> str | None:
    unit = getattr(options["setting"], "horizon", 1)
    episodes = -(-_STEPS // unit)

    def play(mdp: MDP, learner: Learner, seeds: list[int], pause: int) -> xr.Dataset:
        fixed: dict[str, Any] = {"width": _WIDTH, "final_state": True, "on_failure": "keep", "progress": False}
        return run(mdp, learner, episodes * unit, seeds, record=[pause * unit], **fixed, **options)

    mdp = _model(learner.model_class, np.arange(_STATES))
    try:
        crowd = play(mdp, learner, list(range(_WIDTH)), 1)
    except TypeError as error:
        # JAX's errors on a Python branch over an array, and on a memory that changes its types, are of this class.
        raise AssertionError(f"{learner!r} does not run under jit and vmap: {error}") from error
    if failure := results.failures(crowd):
        return f"{failure} Take actions from view.allowed or view.planning_rewards, and guard each division."

    # A record makes a run wait, so moving it changes which steps are idle.
    apart = play(mdp, learner, [6, 100, 2], max(1, episodes // 2 - 7))
    for name in ("plans", "regret", *(str(name) for name in crowd if str(name).startswith("final"))):
        first, second = (r[name].sel(seed=[2, 6]).isel(step=-1, missing_dims="ignore") for r in (crowd, apart))
        if not np.allclose(first, second, rtol=1e-9, atol=1e-9):
            return (
                f"{name} of a seed depends on the rest of its batch. `observe` must change nothing unless "
                "`now.active`, and all randomness must come from `now`."
            )

    other = learner.replace(bonus=0.5) if "bonus" in learner.parameters() else learner
    if play(_model(learner.model_class, np.arange(_STATES)[::-1]), other, [7], 1).compile_seconds.item():
        return (
            "it is compiled again for a model with its states in another order, or for another bonus. Keep numbers in "
            "fields made by `number`, of one shape, and not in strings or bools."
        )
    return None


def _model(model_class: str | None, order: np.ndarray) -> MDP:
    """An ergodic model with noisy rewards, forbidden actions that pay best, and padded successors. Its states come in
    the given order, which must be its own inverse."""
    rng, states = generator(0), np.arange(_STATES)
    allowed = (states[:, None] + np.arange(_ACTIONS)) % 4 > 0
    features = simplex(rng, 0.5, _STATES, _ACTIONS, _DIM)
    rewards = np.where(allowed, features @ np.linspace(-1, 2, _DIM), 100.0)[order]
    options: Any = {"allowed": allowed[order], "reward_noise": 0.5}
    if model_class == "linear":
        return LinearMDP(features[order], simplex(rng, 1.0, _DIM, _STATES)[:, order], rewards, **options)
    successors = np.tile(order[(states[:, None, None] + np.array([1, 0, 3])) % _STATES], (1, _ACTIONS, 1))
    successors[::2, 1, 1] = -1
    weights = simplex(rng, 1.0, _STATES, _ACTIONS, _DIM, _SLOTS).swapaxes(2, 3) * (successors >= 0)[..., None]
    kernels, theta = (weights / weights.sum(axis=2, keepdims=True))[order], simplex(rng, 1.0, _DIM)
    if model_class == "mnl":
        return MNLMDP(4 * kernels, theta, rewards, successors[order], **options)
    return LinearMixtureMDP(kernels, theta, rewards, successors[order], **options)
