"""Value-targeted regression for a linear mixture: W(s') on φ_W = Σ φ(s, a, s') W(s'), for one run.

The plain form is one ridge regression, `mean`. The weighted form divides each step by a bound on the variance of W(s'),
which takes a second one, `square`, of W(s')² on φ_{W²}. In the plain form `square` is None and costs nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxrl_fa.estimation import ellipsoid
from jaxrl_fa.estimation.ellipsoid import Ellipsoid
from jaxrl_fa.lanes import fold

Fits = tuple[Ellipsoid, Ellipsoid | None]  # `mean` and `square`


class Weighting(NamedTuple):
    """The constants of σ² = max(`floor`, v̄ + E), for W between `low` and `high`, where |`low`| ≤ `high`."""

    low: Any
    high: Any
    floor: Any
    mean_radius: Any  # β̌
    square_radius: Any  # β̃


def each(change: Callable[[Ellipsoid], Ellipsoid], fits: Fits) -> Fits:
    mean, square = fits
    return change(mean), None if square is None else change(square)


def rewhiten(fits: Fits) -> Fits:
    return each(ellipsoid.rewhiten, fits)


def regressors(fits: Fits, ahead: Float[Array, "U *n 1"], features: Float[Array, "U *n d"]) -> Float[Array, "*n k*d"]:
    """φ_W, followed by φ_{W²} if that is needed, both whitened. `ahead` is W in each slot."""
    mean, square = fits
    x = ellipsoid.whiten(mean, fold(jnp.add, jnp.multiply, ahead, features))
    if square is None:
        return x
    z = ellipsoid.whiten(square, fold(jnp.add, lambda value, feature: value**2 * feature, ahead, features))
    return jnp.hstack([x, z])


def add(fits: Fits, regressor: Float[Array, " k*d"], value: Array, active: Array, weighting: Weighting | None) -> Fits:
    """Add a step that led to a state of this `value`, unless the run is not `active`."""
    mean, square = fits
    if square is None or weighting is None:
        return ellipsoid.ridge_update(mean, ellipsoid.read(mean, regressor), value, 1.0 * active), None
    x, z = regressor.reshape(2, -1)
    first, second = ellipsoid.read(mean, x), ellipsoid.read(square, z)
    low, high, floor, mean_radius, square_radius = weighting
    variance = jnp.clip(second.prediction, 0, high**2) - jnp.clip(first.prediction, low, high) ** 2
    doubt = jnp.minimum(high**2, 2 * high * mean_radius * jnp.sqrt(first.squared_norm))
    doubt += jnp.minimum(high**2, square_radius * jnp.sqrt(second.squared_norm))
    return (
        ellipsoid.ridge_update(mean, first, value, active / jnp.maximum(floor, variance + doubt)),
        ellipsoid.ridge_update(square, second, value**2, 1.0 * active),
    )
