"""The largest mean of V over each confidence set, against SciPy's solvers."""

import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from transcriptions.common import l1_maximum
from transcriptions.uclk_c import cone_maximum, nearest_valid

import jaxrl_fa as fa
from jaxrl_fa.planning.cones import valid_kernels
from jaxrl_fa.planning.confidence_sets import L1Ball, row_ellipsoids

STATES, ACTIONS = 3, 2
# Slots and d. Together they reach both forms of the closed maximum, and both Cholesky factorisations.
SHAPES = [(3, 4), (5, 3), (3, 14)]


@pytest.fixture(autouse=True)
def float64():
    with fa.float64():
        yield


@jax.jit
def exact_maxima(features, centre, axes, ahead):
    return valid_kernels(features, centre, axes).best_mean(ahead.T).T


@jax.jit
def closed_maxima(features, centre, axes, ahead):
    return row_ellipsoids(features, centre, axes).best_mean(ahead.T).T


def mixture(seed, slots, dim, radius, offset=0.0):
    """Features, an ellipsoid whose rows sum to 1, and values. Its centre lies `offset` radii from a valid kernel."""
    rng = np.random.default_rng(seed)
    features = 0.05 + rng.gamma(0.5, size=(STATES, ACTIONS, slots, dim))
    features[0, 0, -1] = features[1, 1, 1:] = 0  # a padded slot, and a certain move
    features /= features.sum(axis=2, keepdims=True)
    free = scipy.linalg.null_space(np.ones((1, dim)))
    rotation = np.linalg.qr(rng.normal(size=(dim, dim)))[0][1:]
    axes = radius * (free * 10 ** rng.uniform(-2, 0, dim - 1)) @ rotation
    direction = rng.normal(size=dim - 1) @ rotation
    centre = rng.dirichlet(np.ones(dim)) + offset * axes @ direction / np.linalg.norm(direction)
    return features, centre, axes, rng.uniform(size=features.shape[:3])


def constraints(features, centre, axes):
    rows = features[features.any(axis=-1)]
    return rows @ centre, rows @ axes


def scipy_maxima(features, centre, axes, ahead):
    x = np.einsum("sau,saud->sad", ahead, features)
    return x @ centre + np.apply_along_axis(cone_maximum, 2, x @ axes, *constraints(features, centre, axes))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_both_forms_are_exact_where_signs_do_not_bind(shape):
    for seed in range(10):
        case = mixture(seed, *shape, radius=0.005)
        p, slopes = constraints(*case[:3])
        assert (p > np.linalg.norm(slopes, axis=1)).all()
        expected = scipy_maxima(*case)
        np.testing.assert_allclose(closed_maxima(*case), expected, rtol=0, atol=1e-9)
        np.testing.assert_allclose(exact_maxima(*case), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("offset", [0.0, 0.95])
@pytest.mark.parametrize("radius", [3.0, 30.0, 3000.0])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_cone_program_is_exact_and_the_closed_form_above_it_where_signs_bind(shape, radius, offset):
    binding = 0
    for seed in range(10):
        case = mixture(seed, *shape, radius, offset)
        expected, closed = scipy_maxima(*case), closed_maxima(*case)
        np.testing.assert_allclose(exact_maxima(*case), expected, rtol=0, atol=1e-7)
        assert (closed >= expected - 1e-7).all()
        binding += (closed > expected + 1e-3).any()
    assert binding >= 3


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("distance", [0.9, 0.99, 1.01, 1.1, 3.0, 100.0])
def test_the_cone_program_ignores_signs_only_if_no_kernel_is_valid(shape, distance):
    for seed in range(10):
        features, centre, axes, ahead = mixture(seed, *shape, radius=1.0, offset=200.0)
        case = features, centre, axes * nearest_valid(*constraints(features, centre, axes)) / distance, ahead
        expected = closed_maxima(*case) if distance > 1 else scipy_maxima(*case)
        np.testing.assert_allclose(exact_maxima(*case), expected, rtol=0, atol=1e-7)


def test_the_cone_program_with_radius_zero_or_equal_values():
    features, centre, axes, ahead = mixture(0, *SHAPES[0], radius=3.0)
    mean = ((features @ centre) * ahead).sum(axis=2)
    np.testing.assert_allclose(exact_maxima(features, centre, 0 * axes, ahead), mean, atol=1e-12)
    np.testing.assert_allclose(exact_maxima(features, centre, axes, np.ones_like(ahead)), 1.0, atol=1e-12)


def linprog_maximum(p, radius, values):
    """Over q and e, with |q - p| ≤ e and Σ e ≤ radius."""
    eye, ones, zeros = np.eye(len(p)), np.ones(len(p)), np.zeros(len(p))
    upper = np.block([[eye, -eye], [-eye, -eye], [zeros, ones]])
    found = scipy.optimize.linprog(np.r_[-values, zeros], upper, np.r_[p, -p, radius], [np.r_[ones, zeros]], [1.0])
    assert found.success
    return -found.fun


@pytest.mark.parametrize("shared", [False, True], ids=["values by pair", "values by state"])
@pytest.mark.parametrize("slots", [1, 2, 8, 9, 32, 33, 50])
def test_l1_ball(slots, shared):
    rng = np.random.default_rng(slots)
    radius = np.tile([0.0, 0.01, 0.3, 1.0, 1.9, 2.0, 50.0], (3, 1))
    p = rng.gamma(0.5, size=(slots, *radius.shape))
    p[1:] *= rng.uniform(size=p[1:].shape) < 0.7
    p /= p.sum(axis=0)
    # Rounding makes some values tie.
    ahead = rng.normal(size=(slots, 1, 1) if shared else p.shape).round(1)
    found = jax.jit(L1Ball.best_mean)(L1Ball(p, radius), ahead)
    for a, s in np.ndindex(radius.shape):
        pair = p[:, a, s], radius[a, s], np.broadcast_to(ahead, p.shape)[:, a, s]
        expected = linprog_maximum(*pair)
        assert float(found[a, s]) == pytest.approx(expected, abs=1e-7)
        assert l1_maximum(*pair) == pytest.approx(expected, abs=1e-7)
