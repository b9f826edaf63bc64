"""The fastest solver for one model: sweeps while they are cheaper than a direct solve. It compiles nothing."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from jaxrl_fa.models.checks import MAX_ENTRIES
from jaxrl_fa.models.kernels import Kernel, LowRank, Sparse
from jaxrl_fa.planning import bellman, howard
from jaxrl_fa.planning.bellman import Answer

_POLICY_SWEEPS, _SMALL = 5, 1000


def solve_one(kernel: Kernel, rewards: np.ndarray, gamma: float | None, tolerance: float) -> Answer:
    """Modified policy iteration, then Howard's if that is slow to settle. `gamma=None` is average reward."""
    states = len(rewards)
    direct = not isinstance(kernel, LowRank) or rewards.size * states <= MAX_ENTRIES / 10
    weight = 1.0 if gamma is None else gamma
    values, q, last_error = np.zeros(states), rewards, np.inf
    # A large sparse model that mixes fast fills in its factors, so it gets all of its sweeps first.
    patient = not direct or (isinstance(kernel, Sparse) and states > _SMALL)
    for turn in range(20_000 if not direct else 500 if patient else 30):
        answer = bellman.certify(q, values, gamma, tolerance)
        if answer.converged:
            return answer
        if not patient and turn >= 2 and answer.error > last_error / 3:
            break
        last_error = answer.error
        values = bellman.next_values(q, values, gamma)
        chain, paid = kernel.under(answer.policy), bellman.chosen(rewards, answer.policy)[:, None]
        for _ in range(_POLICY_SWEEPS):
            values = bellman.next_values(paid + weight * chain.expect(values), values, gamma)
        q = rewards + weight * kernel.expect(values)
    if not direct:
        return answer
    matrix = kernel.matrix()
    policy = answer.policy if gamma is not None else howard.nearly_undiscounted_policy(matrix, rewards, answer.policy)
    return finish(kernel, matrix, rewards, gamma, tolerance, policy)


def finish(
    kernel: Kernel, matrix: csr_array, rewards: np.ndarray, gamma: float | None, tolerance: float, policy: np.ndarray
) -> Answer:
    """The exact values of a good policy, improved where it can be, and their check."""
    if gamma is None:
        gains, bias, policy = howard.average(matrix, rewards, policy)
        return bellman.certify_multichain(kernel.expect, rewards, gains, bias, policy, tolerance)
    values, _ = howard.discounted(matrix, rewards, gamma, policy)
    return bellman.certify(rewards + gamma * kernel.expect(values), values, gamma, tolerance)


def backward_induction(kernel: Kernel, rewards: np.ndarray, horizon: int) -> Answer:
    policy = np.zeros((horizon, len(rewards)), np.int32)
    for stage, q in stages(kernel, rewards, horizon):
        policy[stage] = q.argmax(axis=1)
    return Answer(q.max(axis=1), policy, np.zeros(len(rewards)), 0.0, True)


def stages(kernel: Kernel, rewards: np.ndarray, horizon: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each stage with its optimal Q, from the last to the first."""
    values = np.zeros(len(rewards))
    for stage in reversed(range(horizon)):
        q = rewards + kernel.expect(values)
        yield stage, q
        values = q.max(axis=1)
