"""Policy iteration on the host, for any chain structure (Puterman, Markov Decision Processes, 6.4 and 9.2).

`matrix` is the kernel as [S A, S]; `rewards` is [S, A], with -inf where an action is not allowed.
"""

import numpy as np
from scipy.sparse import csr_array

from jaxrl_fa.planning.chains import gain_and_bias, resolvent

# A poor policy can take 7^S steps to leave a region, which no linear solve survives. Discounting bounds those times,
# so an undiscounted solve starts from the policy that is optimal for these discounts in turn.
_DISCOUNTS = (1 - 1e-3, 1 - 1e-6, 1 - 1e-9)
_ROUNDING = 1e-13


def discounted(matrix: csr_array, rewards: np.ndarray, gamma: float, policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The optimal values and a policy that has them, from the given first policy."""
    for _ in range(_most_rounds(rewards)):
        rows = _rows(policy, rewards)
        values = resolvent(matrix[rows], gamma)(rewards.ravel()[rows])
        better = _improve(rewards + gamma * (matrix @ values).reshape(rewards.shape), policy)
        if (better == policy).all():
            break
        policy = better
    return values, policy


def nearly_undiscounted_policy(matrix: csr_array, rewards: np.ndarray, policy: np.ndarray) -> np.ndarray:
    for gamma in _DISCOUNTS:
        _, policy = discounted(matrix, rewards, gamma, policy)
    return policy


def average(matrix: csr_array, rewards: np.ndarray, policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The optimal gain of each state, a bias and a policy that has them."""
    policy = nearly_undiscounted_policy(matrix, rewards, policy)
    for _ in range(_most_rounds(rewards)):
        rows = _rows(policy, rewards)
        gain, bias = gain_and_bias(matrix[rows], rewards.ravel()[rows])
        next_gain = np.where(np.isfinite(rewards), (matrix @ gain).reshape(rewards.shape), -np.inf)
        better = _improve(next_gain, policy)
        if (better == policy).all():
            keeps_gain = next_gain >= next_gain.max(axis=1, keepdims=True) - _slack(next_gain)
            q = rewards + (matrix @ bias).reshape(rewards.shape)
            better = _improve(np.where(keeps_gain, q, -np.inf), policy)
        if (better == policy).all():
            break
        policy = better
    return gain, bias, policy


def _rows(policy: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    return np.arange(len(policy)) * rewards.shape[1] + policy


def _improve(q: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """The greedy policy, keeping the present action wherever it ties."""
    present = q[np.arange(len(policy)), policy]
    return np.where(q.max(axis=1) > present + _slack(q), q.argmax(axis=1), policy)


def _slack(q: np.ndarray) -> float:
    return _ROUNDING * (1 + np.abs(q.max(axis=1)).max())


def _most_rounds(rewards: np.ndarray) -> int:
    return 100 + 2 * rewards.size
