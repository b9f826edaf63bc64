"""What the fits return."""

from dataclasses import dataclass, field
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.features.logs import CountedLog
from jaxrl_fa.models import MDP, LinearMDP, checks
from jaxrl_fa.models.base import Options
from jaxrl_fa.models.classes import SuccessorFeatureMDP
from jaxrl_fa.models.kernels import Sparse


class FittedLinearMDP(LinearMDP):
    """A linear MDP that stands in for `original`, whose rewards and keywords it keeps.

    Attributes:
        errors: [S, A], the L1 distance between the two kernels' rows, from 0 to 2. It is 0 where a pair is not allowed.
        max_error, mean_error: over the allowed pairs.
    """

    errors: np.ndarray
    max_error: float
    mean_error: float

    def __init__(self, features: ArrayLike, mu: ArrayLike, original: MDP) -> None:
        super().__init__(features, mu, original.rewards, **original.options)
        errors = _row_errors(self, original)
        errors.flags.writeable = False
        vars(self).update(errors=errors, max_error=float(errors.max()), mean_error=float(errors[self.allowed].mean()))


def _row_errors(fitted: LinearMDP, original: MDP) -> np.ndarray:
    if not isinstance(original.kernel, Sparse):
        return np.abs(fitted.kernel.dense() - original.kernel.dense()).sum(axis=-1)
    # Two distributions differ by twice what one has in excess, so the listed successors are enough.
    errors = np.zeros(original.allowed.shape)
    for probabilities, successors in zip(*(np.moveaxis(table, -1, 0) for table in original.kernel), strict=True):
        predicted = np.einsum("sad,sad->sa", fitted.features, fitted.mu.T[successors])
        errors += 2 * np.maximum(probabilities - np.maximum(predicted, 0.0), 0.0)
    return errors


@dataclass(frozen=True, eq=False)
class ParameterFit:
    """A parameter fitted to a log, and its confidence ellipsoid: the θ with (θ - theta)ᵀ matrix (θ - theta) ≤ radius².

    Attributes:
        theta: [d], in the units of the features as they were given.
        matrix: [d, d]. It is singular, and the ellipsoid has no end, along directions that the log says nothing about.
        level: the probability that the ellipsoid holds the true parameter, if the log comes from a model of this class.
        guarantee: "asymptotic" if that probability tends to `level` as the log grows, "finite-sample" if it is at
            least `level` for a log of any length.
    """

    theta: np.ndarray
    matrix: np.ndarray = field(repr=False)
    radius: float
    level: float
    guarantee: Literal["asymptotic", "finite-sample"]
    _model_type: type[SuccessorFeatureMDP] = field(repr=False)
    _log: CountedLog = field(repr=False)

    def __post_init__(self) -> None:
        self.theta.flags.writeable = self.matrix.flags.writeable = False

    def contains(self, theta: ArrayLike) -> bool:
        """Whether the ellipsoid holds `theta`."""
        offset = checks.finite("theta", checks.shaped("theta", theta, "d", {"d": len(self.theta)})) - self.theta
        return bool(offset @ self.matrix @ offset <= self.radius**2)

    def model(self, rewards: ArrayLike, **options: Unpack[Options]) -> SuccessorFeatureMDP:
        """The model with the fitted parameter. `allowed` defaults to the fit's."""
        mask = self._log.allowed
        if options.get("allowed") is not None:
            mask = checks.allowed_mask(options["allowed"], dict(zip("SA", mask.shape, strict=True)))
            if (mask & ~self._log.allowed).any():
                pair = checks.place("allowed", checks.first(mask & ~self._log.allowed))
                raise ValueError(f"{pair} is True, but the fit left that pair out; fit again with this mask.")
        options["allowed"] = mask
        return self._model_type(self._log.features, self.theta, rewards, self._log.successors, **options)
