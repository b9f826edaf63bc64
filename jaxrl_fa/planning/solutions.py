"""`fa.solve`: the optimal values and policy of one model or of many."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxrl_fa import compat
from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.models import MDP, AverageReward, FiniteHorizon, Setting
from jaxrl_fa.models.base import check_model
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.models.kernels import Dense, Kernel
from jaxrl_fa.models.settings import check_setting
from jaxrl_fa.planning import host
from jaxrl_fa.planning.bellman import Answer
from jaxrl_fa.planning.evaluation import evaluate

METHODS = ("value_iteration", "policy_iteration", "linear_program", "policy_gradient")
_MOST = {"value_iteration": 1_000_000, "policy_iteration": 10_000, "policy_gradient": 2_000}
_BATCH_FROM = 256  # fewer models are solved in less time than a compilation takes
_BATCHED_SOLVES_UP_TO, _CHUNK_FLOATS, _TRIAL_SWEEPS = 100, 2**17, 25


@dataclass(frozen=True)
class Solution:
    """In the user's reward units. A list of models adds a leading axis to each array."""

    value: np.ndarray  # [S]: at the first stage for a finite horizon; the bias, 0 at state 0, under average reward
    policy: np.ndarray  # [S] actions; [H, S] for a finite horizon
    gain: Any  # under average reward a number, or one for each state where they differ; otherwise None
    error: Any  # a bound on the error of each value, or of each gain under average reward


def solve(
    mdp: MDP | Iterable[MDP],
    setting: Setting | None = None,
    method: str | None = None,
    *,
    tolerance: float = 1e-9,
    max_iterations: int | None = None,
) -> Solution:
    """Solve a model, or a list of models with the same S and A. An iteration that does not converge is an error.

    Args:
        setting: average reward by default.
        method: "value_iteration", "policy_iteration", "linear_program" or "policy_gradient". The default picks the
            fastest.
        tolerance: the largest error, in reward units, of any value, or of any gain under average reward. Where
            float64 cannot reach it, `error` says what was reached.
        max_iterations: the cap for a named iterative method.
    """
    several = isinstance(mdp, Iterable)
    mdps = [check_model(f"mdp[{i}]", m) for i, m in enumerate(mdp)] if isinstance(mdp, Iterable) else [mdp]
    if len({check_model("mdp", m).allowed.shape for m in mdps}) != 1:
        raise ValueError("mdp must be a model, or a list of at least one with the same S and A; solve each size apart.")
    setting, tolerance = check_setting(setting), real_number("tolerance", tolerance)
    one_of("method", method, (None, *METHODS))
    most = None if max_iterations is None else whole_number("max_iterations", max_iterations)
    if isinstance(setting, FiniteHorizon):
        within_limit("The policy", len(mdps), setting.horizon, *mdps[0].allowed.shape)

    # Rewards within [-1, 1] make every threshold relative; a power of two changes no digit.
    rewards, allowed = np.stack([m.rewards for m in mdps]), np.stack([m.allowed for m in mdps])
    scale = 2.0 ** np.frexp(np.abs(rewards).max(axis=(1, 2)))[1]
    rewards, tolerances = np.where(allowed, rewards / scale[:, None, None], -np.inf), tolerance / scale
    answer = _answers([m.kernel for m in mdps], rewards, setting, method, tolerances, most)
    if not answer.converged.all():
        index = int(answer.converged.argmin())
        raise RuntimeError(
            f"{method or 'The solver'} did not converge{f' on mdp[{index}]' * several}: its error may be "
            f"{answer.error[index] * scale[index]:.2g}. Raise max_iterations or tolerance, or use another method."
        )
    value, gains, error = answer.value * scale[:, None], answer.gains * scale[:, None], answer.error * scale
    gain = None
    if isinstance(setting, AverageReward):
        differ = np.ptp(answer.gains, axis=1) > 1e-11
        for index in np.flatnonzero(differ).tolist():
            value[index] = evaluate(mdps[index], answer.policy[index]).value
        gain = gains if differ.any() else gains[:, 0]
    parts: Any = value, answer.policy.astype(int), gain, error
    return Solution(*(parts if several else [None if part is None else part[0] for part in parts]))


def _answers(
    kernels: Sequence[Kernel], rewards: np.ndarray, setting: Setting, method: str | None, tolerances: Any, most: Any
) -> Answer:
    if method == "linear_program":
        return _one_by_one(_by_linear_program, kernels, rewards, setting, tolerances)
    if method is not None:
        return _compiled(method, kernels, rewards, setting, tolerances, most or _MOST[method])
    if len(kernels) < _BATCH_FROM:
        return _one_by_one(_on_host, kernels, rewards, setting, tolerances)
    answer = _compiled("value_iteration", kernels, rewards, setting, tolerances, _TRIAL_SWEEPS)
    slow = np.flatnonzero(~answer.converged).tolist()
    if slow:
        problems = [kernels[i] for i in slow], rewards[slow], setting, tolerances[slow]
        if rewards.shape[1] <= _BATCHED_SOLVES_UP_TO and len(slow) >= _BATCH_FROM:
            rest = _compiled("policy_iteration", *problems, _MOST["policy_iteration"])
        else:
            rest = _one_by_one(_on_host, *problems)
        for whole, part in zip(answer, rest, strict=True):
            whole[slow] = part
    return answer


def _one_by_one(
    solver: Any, kernels: Sequence[Kernel], rewards: np.ndarray, setting: Setting, tolerances: Any
) -> Answer:
    answers = [solver(*problem, setting) for problem in zip(kernels, rewards, tolerances, strict=True)]
    return Answer(*map(np.array, zip(*answers, strict=True)))


def _on_host(kernel: Kernel, rewards: np.ndarray, tolerance: float, setting: Setting) -> Answer:
    if isinstance(setting, FiniteHorizon):
        return host.backward_induction(kernel, rewards, setting.horizon)
    return host.solve_one(kernel, rewards, getattr(setting, "gamma", None), tolerance)


def _by_linear_program(kernel: Kernel, rewards: np.ndarray, tolerance: float, setting: Setting) -> Answer:
    """HiGHS is right to about 1e-7, so its policy is then evaluated exactly, and improved where that left room."""
    from jaxrl_fa.planning.linear_programs import linear_program

    values, policy = linear_program(kernel, rewards, setting)
    if not isinstance(setting, FiniteHorizon):
        return host.finish(kernel, kernel.matrix(), rewards, getattr(setting, "gamma", None), tolerance, policy)
    later = np.vstack([values[1:], np.zeros_like(values[0])])
    error = np.abs([(rewards + kernel.expect(v)).max(axis=1) for v in later] - values).max(axis=1).sum()
    answer = Answer(values[0], policy, 0 * values[0], error, True)
    return answer if error <= tolerance else _on_host(kernel, rewards, tolerance, setting)


def _compiled(
    method: str, kernels: Sequence[Kernel], rewards: np.ndarray, setting: Setting, tolerances: Any, most: int
) -> Answer:
    states = rewards.shape[1]
    dense_solves = method != "value_iteration" and not isinstance(setting, FiniteHorizon)
    if dense_solves:
        within_limit(method, 4, states, states)
    if len({(type(kernel), kernel[0].shape) for kernel in kernels}) > 1:
        kernels = [Dense(kernel.dense()) for kernel in kernels]
    floats = max(sum(part.size for part in kernels[0]), states**2 * dense_solves)
    width = min(2 ** (len(kernels) - 1).bit_length(), max(1, _CHUNK_FLOATS // floats))
    answers = []
    with compat.float64():
        for start in range(0, len(kernels), width):
            members = np.minimum(np.arange(start, start + width), len(kernels) - 1)
            chunk = type(kernels[0])(*map(np.stack, zip(*(kernels[i] for i in members.tolist()), strict=True)))
            answer = _program(method)(chunk, rewards[members], setting, tolerances[members], most)
            answers.append([np.asarray(part) for part in answer])
    return Answer(*(np.concatenate(parts)[: len(kernels)] for parts in zip(*answers, strict=True)))


@functools.cache
def _program(method: str) -> Any:
    from jaxrl_fa.planning import compiled

    return jax.jit(
        jax.vmap(compiled.METHODS[method], (0, 0, None, 0, None)), compiler_options=compat.compiler_options()
    )
