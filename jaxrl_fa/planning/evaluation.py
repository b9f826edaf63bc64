"""The exact value of a given policy, and where it spends its time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from jaxrl_fa.models import MDP, Discounted, FiniteHorizon, Setting
from jaxrl_fa.models.base import check_model
from jaxrl_fa.models.checks import as_numbers
from jaxrl_fa.models.kernels import LowRank, from_matrix
from jaxrl_fa.models.policies import policy_table
from jaxrl_fa.models.settings import check_setting
from jaxrl_fa.planning import chains, host

_DIRECT_UP_TO = 2000


@dataclass(frozen=True)
class Evaluation:
    value: np.ndarray  # [S], as in a `Solution`
    gain: Any


def evaluate(mdp: MDP, policy: Any, setting: Setting | None = None) -> Evaluation:
    """The values of a policy: an action for each state, or probabilities [S, A].

    For a finite horizon it may also have a leading axis of stages: integers [H, S], or probabilities [H, S, A].
    """
    mdp, setting = check_model("mdp", mdp), check_setting(setting)
    if isinstance(setting, FiniteHorizon):
        values = np.zeros(mdp.states)
        for table in reversed(_stages(policy, mdp, setting.horizon)):
            values = (table * (mdp.rewards + mdp.kernel.expect(values))).sum(axis=1)
        return Evaluation(values, None)
    table = policy_table(policy, mdp.allowed)
    paid, gamma = (table * mdp.rewards).sum(axis=1), setting.gamma if isinstance(setting, Discounted) else None
    if mdp.states > _DIRECT_UP_TO:
        # The factors of a large chain can fill the memory; the solver iterates to rounding error first.
        if isinstance(mdp.kernel, LowRank):
            kernel: Any = LowRank((table[..., None] * mdp.kernel.features).sum(axis=1, keepdims=True), mdp.kernel.mu)
        else:
            kernel = from_matrix(_chain(mdp, table), 1)
        answer = host.solve_one(kernel, paid[:, None], gamma, 1e-13 * np.abs(paid).max())
        if not answer.converged:
            raise RuntimeError(f"The policy's chain mixes too slowly: its values are known to ±{answer.error:.2g}.")
        if gamma is not None or np.ptp(answer.gains) == 0:
            return Evaluation(answer.value, answer.gains[0] if gamma is None else None)
    if gamma is not None:
        return Evaluation(chains.resolvent(_chain(mdp, table), gamma)(paid), None)
    chain = _chain(mdp, table)
    gains, bias = chains.gain_and_bias(chain, paid)
    bias -= chains.gain_and_bias(chain, bias)[0]
    return Evaluation(bias - bias[0], gains if np.ptp(gains) > 1e-11 * np.abs(paid).max() else gains[0])


def stationary_distribution(mdp: MDP, policy: Any) -> np.ndarray:
    """The long-run share of time in each state, from the model's start. That matters only if the chain has several
    recurrent classes."""
    mdp = check_model("mdp", mdp)
    table = policy_table(policy, mdp.allowed)
    if isinstance(mdp.kernel, LowRank) and mdp.states > _DIRECT_UP_TO:
        features, mu = (table[..., None] * mdp.kernel.features).sum(axis=1), mdp.kernel.mu
        settled = chains.settled_distribution(lambda shares: shares @ features @ mu, mdp.start)
    elif mdp.states > _DIRECT_UP_TO:
        settled = chains.settled_distribution(_chain(mdp, table).T.dot, mdp.start)
    else:
        settled = None
    return chains.limiting_distribution(_chain(mdp, table), mdp.start) if settled is None else settled


def _chain(mdp: MDP, table: np.ndarray) -> scipy.sparse.csr_array:
    (pairs,) = np.nonzero(table.ravel())
    mixing = scipy.sparse.csr_array((table.ravel()[pairs], (pairs // mdp.actions, pairs)), (mdp.states, table.size))
    return mixing @ mdp.kernel.matrix()


def _stages(policy: Any, mdp: MDP, horizon: int) -> list[np.ndarray]:
    shape = as_numbers("policy", policy).shape
    whole = np.issubdtype(np.asarray(policy).dtype, np.integer)
    if len(shape) < 3 and not (shape == (horizon, mdp.states) and (whole or shape != mdp.allowed.shape)):
        return [policy_table(policy, mdp.allowed)] * horizon
    if shape[0] != horizon:
        raise ValueError(f"policy has {shape[0]} stages and the horizon is {horizon}; give one for each stage.")
    return [policy_table(stage, mdp.allowed) for stage in policy]
