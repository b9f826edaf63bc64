"""The exact inner maximum for a linear mixture: a cone program for each pair, by an interior-point method.

With θ = centre + axes @ y, whose rows all sum to 1, it maximises ⟨c, y⟩ over ‖y‖ ≤ 1 and p + G y ≥ 0, where p + G y
lists every probability of the model. A sweep costs O(S² A² U d²), so this is for small models.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxrl_fa.factors import cholesky_solve

_ITERATIONS = 60
_SMALLEST_GAP = 1e-13
# Where the maximum is not at a single point, rounding makes the Hessian indefinite once the gap is near 1e-8.
_JITTER = 3e-15


class ValidKernels(NamedTuple):
    probabilities: Float[Array, "U A S"]
    slopes: Float[Array, "d U A S"]

    def best_mean(self, ahead: Float[Array, "U A S"]) -> Float[Array, "A S"]:
        if self.probabilities.ndim > 3:
            return jax.vmap(ValidKernels.best_mean, -1, -1)(self, ahead)
        rise = ahead - ahead[0]
        directions = (self.slopes * rise).sum(axis=1).reshape(len(self.slopes), -1).T
        # Rounding leaves a probability that is always 0 slightly below it.
        levels, slopes = self.probabilities.ravel() + 1e-12, self.slopes.reshape(len(self.slopes), -1).T
        extra = jax.vmap(_maximum, (0, None, None))(directions, levels, slopes)
        return (self.probabilities * ahead).sum(axis=0) + extra.reshape(ahead.shape[1:])


def valid_kernels(features: Float[Array, "S A U d"], centre: Array, axes: Float[Array, "d d"]) -> ValidKernels:
    return ValidKernels(jnp.tensordot(centre, features.T, 1), jnp.tensordot(axes.T, features.T, 1))


def _maximum(c: Float[Array, " d"], p: Float[Array, " m"], g: Float[Array, "m d"]) -> Float[Array, ""]:
    """Any multipliers z ≥ 0 give the upper bound ⟨z, p⟩ + ‖c + Gᵀ z‖, so the answer is optimistic at every iteration.

    A radius that is too small can leave no valid kernel in the set; the answer then ignores the signs.
    """
    length = jnp.linalg.norm(c)
    c = c / jnp.where(length > 0, length, 1.0)

    def newton_step(_: int, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        # The constraints are p + G y ≥ 0 and (1 - ‖y‖²) / 2 ≥ 0, with slacks s and multipliers z.
        y, s, z, best = carry
        jacobian = jnp.vstack([g, -y])
        shortfall = jnp.append(p + g @ y, (1 - y @ y) / 2) - s
        target = jnp.maximum(0.2 * (s @ z) / len(s), _SMALLEST_GAP)
        hessian = (z[-1] + _SMALLEST_GAP) * jnp.eye(len(y)) + (jacobian.T * (z / s)) @ jacobian
        root = cholesky_solve(hessian + _JITTER * jnp.diag(jnp.diag(hessian)), jnp.eye(len(y)))[1]
        dy = root.T @ (root @ (c + jacobian.T @ ((target - z * shortfall) / s)))
        ds = jacobian @ dy + shortfall
        dz = (target - z * ds) / s - z
        step = 1 / jnp.maximum(1.0, jnp.maximum(-ds / s, -dz / z).max() / 0.95)
        y, s, z = y + step * dy, s + step * ds, z + step * dz
        return y, s, z, jnp.fmin(best, z[:-1] @ p + jnp.linalg.norm(c + z[:-1] @ g))

    ones = jnp.ones(len(p) + 1)
    *_, best = lax.fori_loop(0, _ITERATIONS, newton_step, (jnp.zeros_like(c), ones, ones, jnp.ones(())))
    return length * jnp.where(best < -1 - 1e-6, 1.0, best)
