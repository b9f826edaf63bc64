"""The accelerator's form of a block of steps, against `lax.scan`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxrl_fa as fa
from jaxrl_fa.engine import fusing
from jaxrl_fa.lanes import when


def algebra(carry, row):
    matrix, counts = carry
    turned = jnp.concatenate([matrix[1:], row[None]]).T
    solved = jnp.where(jnp.tri(len(row), dtype=bool), turned, 0.5).sum(axis=0) / (1 + (matrix**2).max(axis=1))
    largest = jnp.argmax(solved)
    after = jnp.tanh(matrix - jnp.outer(solved, row[::-1])) * jnp.exp(-jnp.abs(row[:2]).prod() - matrix.min())
    return (jnp.clip(after, -2, 2), counts.at[largest].add(1)), (largest, None)


def rarely_halved(carry, row):
    (matrix, counts), trace = algebra(carry, row)
    return (when(row[0] > 1.5, lambda old: old / 2, matrix), counts), trace


def switched(carry, row):
    (matrix, counts), trace = algebra(carry, row)
    branches = [jnp.positive, jnp.negative, jnp.sin]
    return (lax.switch((row[0] > 1.5).astype(int) + (row[0] > 2), branches, matrix), counts), trace


def batch(size, lanes=40, steps=6):
    rng = np.random.default_rng(0)
    return (rng.random((lanes, size, size)), np.zeros((lanes, size), int)), rng.normal(size=(lanes, steps, size))


@pytest.mark.parametrize(("step", "size"), [(algebra, 3), (algebra, 25), (rarely_halved, 3), (switched, 3)])
def test_a_fused_scan_is_a_scan(step, size):
    first, rows = batch(size)
    assert 0 < (rows[..., 0] > 2).any(axis=1).mean() < (rows[..., 0] > 1.5).any(axis=1).mean() < 1
    with fa.float64():
        fused, plain = (jax.jit(jax.vmap(lambda *a, f=f: f(step, *a)))(first, rows) for f in (fusing.scan, lax.scan))
    assert jax.tree.structure(fused) == jax.tree.structure(plain)
    for ours, theirs in zip(jax.tree.leaves(fused), jax.tree.leaves(plain), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("size", "sums"), [(3, 0), (25, 1)])
def test_the_loop_has_no_branch_and_only_large_sums(size, sums):
    first, rows = jax.tree.map(lambda lanes: lanes[0], batch(size))
    with fa.float64():
        program = jax.make_jaxpr(lambda *a: fusing.scan(rarely_halved, *a))(first, rows)
    (loop,) = (equation.params["jaxpr"] for equation in program.eqns if equation.primitive.name == "scan")
    names = [equation.primitive.name for equation in loop.eqns]
    assert (names.count("reduce_sum"), names.count("cond")) == (sums, 0)
