"""Steps that the host's solvers and the compiled ones share. They take NumPy and JAX arrays alike.

`rewards` is [S, A] with -inf where an action is not allowed, and `expect` maps values [S] to their means [S, A].
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Expect = Callable[[Any], Any]

# A poor policy can take 7^S steps to leave a region, which no linear solve survives. Discounting bounds those times,
# so an undiscounted solve starts from the policy that is optimal for these discounts in turn.
DISCOUNTS = (1 - 1e-3, 1 - 1e-6, 1 - 1e-9)
DAMPING = 0.25
_ROUNDING = 4e-15
_TIE = 1e-13


class Answer(NamedTuple):
    value: Any  # [S]
    policy: Any  # [S], or [H, S]
    gains: Any  # [S] under average reward, else zeros
    error: Any  # a bound on the error of each value, or of each gain under average reward
    converged: Any


def certify(q: Any, values: Any, gamma: Any, tolerance: Any) -> Answer:
    """What one backup `q` of any `values` proves. `gamma=None` is average reward, with one gain for all states.

    The optimal gain lies between the least and the greatest change, and so does (1 - γ) / γ times what the optimal
    discounted values add to the backup. The answer is the midpoint.
    """
    xp = q.__array_namespace__()
    best = q.max(axis=-1)
    low, high = (best - values).min(), (best - values).max()
    weight = 1.0 if gamma is None else gamma / (1 - gamma)
    error, middle = weight * (high - low) / 2, weight * (low + high) / 2
    converged = (error <= tolerance) | (high - low <= _ROUNDING * xp.abs(best).max())
    if gamma is None:
        return Answer(best - best[0], q.argmax(axis=-1), middle + 0 * best, error, converged)
    return Answer(best + middle, q.argmax(axis=-1), 0 * best, error, converged)


def next_values(q: Any, values: Any, gamma: Any) -> Any:
    """The next iterate, centred to keep its digits. Under average reward it is damped, for periodic chains."""
    best = q.max(axis=-1)
    best = DAMPING * values + (1 - DAMPING) * best if gamma is None else best
    return best - best[0]


def improve(q: Any, policy: Any) -> Any:
    """The greedy policy, keeping the present action wherever it ties."""
    xp = q.__array_namespace__()
    return xp.where(q.max(axis=-1) > chosen(q, policy) + _slack(q), q.argmax(axis=-1), policy)


def improve_multichain(expect: Expect, rewards: Any, gains: Any, bias: Any, policy: Any) -> Any:
    """Howard's step under average reward: raise the gain if that can be done, and else the bias."""
    xp = gains.__array_namespace__()
    for_gain = improve(xp.where(xp.isfinite(rewards), expect(gains), -xp.inf), policy)
    return xp.where((for_gain != policy).any(), for_gain, improve(gain_keeping_q(expect, rewards, gains, bias), policy))


def gain_keeping_q(expect: Expect, rewards: Any, gains: Any, bias: Any) -> Any:
    """r + P h for the actions that lead to the best gain, and -inf for the others."""
    xp = gains.__array_namespace__()
    ahead = xp.where(xp.isfinite(rewards), expect(gains), -xp.inf)
    return xp.where(ahead >= ahead.max(axis=-1, keepdims=True) - _slack(ahead), rewards + expect(bias), -xp.inf)


def certify_multichain(expect: Expect, rewards: Any, gains: Any, bias: Any, policy: Any, tolerance: Any) -> Answer:
    """Check a policy's gains and bias against the two optimality equations."""
    xp = gains.__array_namespace__()
    ahead = xp.where(xp.isfinite(rewards), expect(gains), -xp.inf)
    best_gain = (xp.abs(ahead.max(axis=-1) - gains) <= _slack(ahead)).all()
    error = xp.abs(gain_keeping_q(expect, rewards, gains, bias).max(axis=-1) - gains - bias).max()
    exact = error <= xp.maximum(tolerance, _TIE * xp.minimum(xp.abs(bias).max(), 1e6))
    return Answer(bias - bias[0], policy, gains, xp.where(best_gain, error, xp.inf), best_gain & exact)


def chosen(table: Any, policy: Any) -> Any:
    return table.__array_namespace__().take_along_axis(table, policy[..., None], axis=-1)[..., 0]


def _slack(q: Any) -> Any:
    return _TIE * (1 + abs(q.max(axis=-1)).max())
