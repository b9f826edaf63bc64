"""The two-state instances behind the lower bounds for mixtures and MNL models.

State 0 pays 0; state 1 pays 1 and is left with probability δ = 1 / `diameter`. Actions are the corners of
{-1, 1}^(d-1), and the one that equals `signs` leaves state 0 with probability δ + `gap`.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.models import MNLMDP, LinearMixtureMDP, checks

MAX_DIM = 16  # 32,768 actions


def two_state_mixture(
    dim: int = 4,
    diameter: float = 10.0,
    gap: float | None = None,
    steps: int | None = None,
    signs: ArrayLike | None = None,
    seed: int = 0,
) -> LinearMixtureMDP:
    """The hard two-state linear mixture. Give `gap`, or `steps` for the theorem's gap; the default is 0.8 δ.

    `signs` is the best action, drawn from `seed` if it is not given.
    """
    corners, best, delta, gap = _layout(dim, diameter, gap, steps, signs, seed)
    real_number("gap", gap, 0, min(delta, 1 - delta), "(]")
    alpha, b = _scales(gap, len(best))
    features = np.zeros((2, len(corners), 2, len(best) + 1))
    features[0, :, 0, :-1], features[0, :, 1, :-1] = -alpha * corners, alpha * corners
    features[..., -1] = b * np.array([[1 - delta, delta], [delta, 1 - delta]])[:, None]
    return LinearMixtureMDP(features, _theta(best, gap), _rewards(len(corners)))


def two_state_mnl(
    dim: int = 4,
    diameter: float = 10.0,
    gap: float | None = None,
    steps: int | None = None,
    signs: ArrayLike | None = None,
    seed: int = 0,
) -> MNLMDP:
    """The hard two-state MNL model. The arguments are those of `two_state_mixture`."""
    corners, best, delta, gap = _layout(dim, diameter, gap, steps, signs, seed)
    real_number("gap", gap, 0, 1 - delta, "()")
    logit_gap = math.log((1 - delta) * (delta + gap) / (delta * (1 - delta - gap)))
    alpha, b = _scales(logit_gap, len(best))
    features = np.zeros((2, len(corners), 2, len(best) + 1))
    features[0, :, 0, :-1] = -alpha * corners
    features[0, :, 0, -1] = features[1, :, 1, -1] = b * math.log(diameter - 1)
    return MNLMDP(features, _theta(best, logit_gap), _rewards(len(corners)))


def _layout(
    dim: int, diameter: float, gap: float | None, steps: int | None, signs: ArrayLike | None, seed: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    free = whole_number("dim", dim, 2, MAX_DIM) - 1
    delta = 1 / real_number("diameter", diameter, 1, ends="()")
    if gap is not None and steps is not None:
        raise ValueError("gap and steps both set the gap; pass one of them.")
    if steps is not None:
        gap = free / (45 * math.sqrt(0.4 * diameter * whole_number("steps", steps) * math.log(2)))
    if signs is None:
        signs = np.random.default_rng(whole_number("seed", seed, 0)).choice([-1, 1], free)
    best = checks.as_numbers("signs", signs)
    if best.shape != (free,) or not np.isin(best, (-1, 1)).all():
        raise ValueError(f"signs must be {free} numbers, each -1 or 1, not {signs}.")
    corners = np.array(list(itertools.product((-1.0, 1.0), repeat=free)))
    return corners, best, delta, 0.8 * delta if gap is None else gap


def _scales(gap: float, free: int) -> tuple[float, float]:
    return math.sqrt(gap / (free * (1 + gap))), 1 / math.sqrt(1 + gap)


def _theta(best: np.ndarray, gap: float) -> np.ndarray:
    alpha, b = _scales(gap, len(best))
    return np.append(best * gap / len(best) / alpha, 1 / b)


def _rewards(actions: int) -> np.ndarray:
    return np.repeat([[0.0], [1.0]], actions, axis=1)
