"""Policy iteration on the host, by sparse direct solves (Puterman, Markov Decision Processes, 6.4 and 9.2).

`matrix` is the kernel as [S A, S]; `rewards` is [S, A], with -inf where an action is not allowed.
"""

import numpy as np
from scipy.sparse import csr_array

from jaxrl_fa.planning import bellman
from jaxrl_fa.planning.chains import gain_and_bias, resolvent


def discounted(matrix: csr_array, rewards: np.ndarray, gamma: float, policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The optimal values and a policy that has them, from the given first policy."""
    for _ in range(most_rounds(rewards)):
        rows = _rows(policy, rewards)
        values = resolvent(matrix[rows], gamma)(rewards.ravel()[rows])
        better = bellman.improve(rewards + gamma * (matrix @ values).reshape(rewards.shape), policy)
        if (better == policy).all():
            break
        policy = better
    return values, policy


def nearly_undiscounted_policy(matrix: csr_array, rewards: np.ndarray, policy: np.ndarray) -> np.ndarray:
    for gamma in bellman.DISCOUNTS:
        _, policy = discounted(matrix, rewards, gamma, policy)
    return policy


def average(matrix: csr_array, rewards: np.ndarray, policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The optimal gain of each state, a bias and a policy that has them. The first policy must not be a poor one."""
    for _ in range(most_rounds(rewards)):
        rows = _rows(policy, rewards)
        gains, bias = gain_and_bias(matrix[rows], rewards.ravel()[rows])
        better = bellman.improve_multichain(lambda v: (matrix @ v).reshape(rewards.shape), rewards, gains, bias, policy)
        if (better == policy).all():
            break
        policy = better
    return gains, bias, policy


def most_rounds(rewards: np.ndarray) -> int:
    return 100 + 2 * rewards.size


def _rows(policy: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    return np.arange(len(policy)) * rewards.shape[1] + policy
