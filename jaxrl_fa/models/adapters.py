"""Models from other libraries' objects. Neither library is imported."""

from typing import Any, Unpack

import numpy as np
import scipy.sparse

from jaxrl_fa.models import checks
from jaxrl_fa.models.base import Options
from jaxrl_fa.models.classes import TabularMDP
from jaxrl_fa.models.sparse import holds_sparse

_OUTCOME = np.dtype([("pair", int), ("probability", float), ("next_state", float), ("reward", float), ("ends", bool)])


def from_mdptoolbox(P: Any, R: Any, **given: Unpack[Options]) -> TabularMDP:
    """The model that pymdptoolbox means by `P` and `R`. Sparse input stays sparse.

    Args:
        P: [A, S, S], as an array or as a list of dense or sparse matrices.
        R: [S], [S, A], or [A, S, S] in either form.
        given: the keywords of `MDP`; `allowed` is [S, A].
    """
    if scipy.sparse.issparse(P):
        raise TypeError(
            "P is a single sparse matrix; pass a list with one [S, S] matrix an action, "
            "or give an [S·A, S] matrix to fa.TabularMDP."
        )
    sizes: checks.Sizes = {}
    transitions = _state_major("P", P, sizes)
    if scipy.sparse.issparse(R):
        if R.shape != (sizes["S"], sizes["A"]):
            raise ValueError(f"R is sparse with shape {R.shape}; pass [S, A], or a list of one [S, S] an action.")
        rewards = R
    elif holds_sparse(R) or (rewards := checks.as_numbers("R", _unboxed(R))).ndim == 3:
        rewards = _state_major("R", R, sizes)
    elif rewards.ndim == 1:
        rewards = np.repeat(checks.shaped("R", rewards, "S", sizes)[:, None], sizes["A"], axis=1)
    else:
        rewards = checks.shaped("R", rewards, "SA", sizes, " R may also be [S] or [A, S, S].")
    try:
        return TabularMDP(transitions, rewards, **given)
    except ValueError as error:
        if str(error).startswith(("transitions[", "rewards[")):
            raise ValueError(f"{error} The state comes first here: transitions[s, a] is P[a][s].") from None
        raise


def _unboxed(value: Any) -> Any:
    """pymdptoolbox also takes its matrices in a NumPy array of objects."""
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype == object else value


def _state_major(name: str, matrices: Any, sizes: checks.Sizes) -> Any:
    """[A, S, S] as a dense [S, A, S], or as a sparse [S A, S] if any of its matrices is sparse."""
    if not holds_sparse(matrices):
        hint = " For the order [S, A, S] call fa.TabularMDP."
        return checks.shaped(name, _unboxed(matrices), "ASS", sizes, hint).transpose(1, 0, 2)
    actions = sizes.setdefault("A", len(matrices))
    if len(matrices) != actions:
        raise ValueError(f"{name} has {len(matrices)} matrices; pass one for each of the {actions} actions.")
    blocks = []
    for action, matrix in enumerate(matrices):
        block = matrix if scipy.sparse.issparse(matrix) else checks.shaped(f"{name}[{action}]", matrix, "SS", sizes)
        states = sizes.setdefault("S", block.shape[0])
        if block.shape != (states, states):
            raise ValueError(f"{name}[{action}] has shape {block.shape}; pass a matrix of shape {(states, states)}.")
        blocks.append(scipy.sparse.csr_array(block))
    return scipy.sparse.vstack(blocks, format="csr")[np.arange(actions * states).reshape(actions, states).T.ravel()]


def from_gymnasium(env: Any, **given: Unpack[Options]) -> TabularMDP:
    """The model of a toy-text environment, such as FrozenLake, Taxi or CliffWalking, without its time limit.

    States and actions keep their numbers. Nothing is earned after a terminating move: unless its next state already
    absorbs and pays 0, it leads to one added last state, named "terminal". `given` takes the keywords of `MDP`.
    """
    core = _tabular_core(env)
    states, actions = int(core.observation_space.n), int(core.action_space.n)
    outcomes = _outcomes(core.P, states, actions)
    pairs, probabilities, rewards = outcomes["pair"], outcomes["probability"], outcomes["reward"]
    origins, targets = pairs // actions, outcomes["next_state"].astype(int)

    lively = np.zeros(states, bool)
    lively[origins[(targets != origins) | (rewards != 0)]] = True
    redirected = outcomes["ends"] & lively[targets]
    options = Options()
    if redirected.any():
        pairs = np.append(pairs, states * actions + np.arange(actions))
        targets = np.append(np.where(redirected, states, targets), np.full(actions, states))
        probabilities, rewards = np.append(probabilities, np.ones(actions)), np.append(rewards, np.zeros(actions))
        options["state_names"] = [*range(states), "terminal"]
    total = states + int(redirected.any())

    if "start" not in given:
        if not hasattr(core, "initial_state_distrib"):
            raise ValueError("env has no initial_state_distrib; pass start=, a state or a distribution.")
        options["start"] = np.pad(checks.start_distribution(core.initial_state_distrib, states), (0, total - states))
    options.update(given)
    transitions = scipy.sparse.coo_array((probabilities, (pairs, targets)), (total * actions, total))
    means = np.bincount(pairs, probabilities * rewards, total * actions).reshape(total, actions)
    return TabularMDP(transitions, means, **options)


def _tabular_core(env: Any) -> Any:
    """The environment under its wrappers, if its table tells the whole story."""
    core = getattr(env, "unwrapped", env)
    spaces = (getattr(core, name, None) for name in ("observation_space", "action_space"))
    if not (hasattr(core, "P") and all(hasattr(space, "n") for space in spaces)):
        raise TypeError(
            f"env must have discrete spaces and a table P of its transitions, which {type(core).__name__} lacks; "
            'pass a toy-text environment, such as gymnasium.make("FrozenLake-v1").'
        )
    if getattr(core, "fickle_passenger", False):
        raise ValueError("env has a fickle passenger, whom its table P leaves out; pass fickle_passenger=False.")
    while env is not core and hasattr(env, "env"):
        if any("Reward" in base.__name__ or "Action" in base.__name__ for base in type(env).__mro__):
            raise ValueError(
                f"env is wrapped in {type(env).__name__}, whose changes are not in the table P; "
                "pass env.unwrapped for the model without them."
            )
        env = env.env
    return core


def _outcomes(table: Any, states: int, actions: int) -> np.ndarray:
    """The entries of `P` that can happen."""
    rows: list[np.ndarray] = []
    for pair, (state, action) in enumerate(np.ndindex(states, actions)):
        try:
            rows.append(np.array([(pair, *outcome) for outcome in table[state][action]], _OUTCOME))
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f"env.P[{state}][{action}] must be a list of (probability, next state, reward, terminated)."
            ) from None
    outcomes = np.concatenate(rows)
    wrong = ~np.isin(outcomes["next_state"], np.arange(states))
    if wrong.any():
        outcome = outcomes[checks.first(wrong)]
        state, action = divmod(outcome["pair"], actions)
        raise ValueError(
            f"env.P[{state}][{action}] leads to {outcome['next_state']:g}; use a state from 0 to {states - 1}."
        )
    return outcomes[outcomes["probability"] != 0]
