"""The textbook linear programs, solved by HiGHS (Puterman, Markov Decision Processes, 6.9 and 9.3)."""

import numpy as np
import scipy.optimize
import scipy.sparse

from jaxrl_fa.models import Discounted, FiniteHorizon, Setting
from jaxrl_fa.models.checks import within_limit
from jaxrl_fa.models.kernels import Kernel


def linear_program(kernel: Kernel, rewards: np.ndarray, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    """The optimal values ([H, S] for a finite horizon; the gains under average reward) and a policy that has them,
    both to within HiGHS's tolerance."""
    states, actions = rewards.shape
    pairs = np.flatnonzero(np.isfinite(rewards))
    moves, paid = kernel.matrix()[pairs], rewards.ravel()[pairs]
    stays = scipy.sparse.eye_array(states, format="csr")[pairs // actions]

    def by_state(weights: np.ndarray) -> np.ndarray:
        table = np.full((len(weights) // len(pairs), rewards.size), -np.inf)
        table[:, pairs] = weights.reshape(-1, len(pairs))
        return table.reshape(-1, states, actions)

    if isinstance(setting, Discounted):
        values, occupancy = _least(np.ones(states), stays - setting.gamma * moves, paid)
        return values, by_state(occupancy)[0].argmax(axis=-1)
    if isinstance(setting, FiniteHorizon):
        stages = setting.horizon
        within_limit("The linear program", 10, stages, moves.nnz)
        now, later = (scipy.sparse.eye_array(stages, k=k) for k in (0, 1))
        system = scipy.sparse.kron(now, stays) - scipy.sparse.kron(later, moves)
        values, occupancy = _least(np.ones(stages * states), system, np.tile(paid, stages))
        return values.reshape(stages, states), by_state(occupancy).argmax(axis=-1)
    # The unknowns are g and h, with g ≥ P g and g + h ≥ r + P h.
    system = scipy.sparse.block_array([[stays - moves, None], [stays, stays - moves]])
    solution, occupancy = _least(np.repeat([1.0, 0.0], states), system, np.concatenate([0 * paid, paid]))
    transient, recurrent = by_state(occupancy)
    return solution[:states], np.where(recurrent.max(axis=1) > 0, recurrent.argmax(axis=1), transient.argmax(axis=1))


def _least(costs: np.ndarray, system: scipy.sparse.sparray, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x of least cost with `system @ x ≥ floor`, and the constraints' multipliers."""
    result = scipy.optimize.linprog(costs, A_ub=-system, b_ub=-floor, bounds=(None, None), method="highs")
    if not result.success:
        raise RuntimeError(f"HiGHS did not solve the linear program ({result.message}); use the default method.")
    return result.x, -result.ineqlin.marginals
