"""The least time that a central learner's arithmetic, and its traffic to the cache, can take on this core.

The counts leave out sweeps, square roots and look-ups' latency, so no program of the same algorithm reaches them.
"""

import functools
import math
import time

import jax
import jax.numpy as jnp
import numba
import numpy as np

import jaxrl_fa as fa
from jaxrl_fa import compat


def least_seconds(work):
    def once():
        started = time.process_time()
        jax.block_until_ready(work())
        return time.process_time() - started

    return min(once() for _ in range(20))


@functools.cache
def flops_a_second():
    """Of float64 matrix products that fit in the L2 cache, by the faster of XLA and BLAS."""
    size, products = 192, 50
    with fa.float64():
        matrix = jnp.full((size, size), 1 / size)
        chain = jax.jit(lambda m: jax.lax.fori_loop(0, products, lambda _, power: power @ m, m))
        compiled = chain.lower(matrix).compile(compat.compiler_options())
        by_xla = least_seconds(lambda: compiled(matrix))
    by_blas = least_seconds(lambda: functools.reduce(np.matmul, [np.asarray(matrix)] * (products + 1)))
    return 2 * size**3 * products / min(by_xla, by_blas)


@numba.njit(fastmath=True)
def increment(array, passes):
    for _ in range(passes):
        for i in range(len(array)):
            array[i] += 1


@functools.cache
def bytes_a_second():
    """Read and written, in an array that fits in the L2 cache."""
    array, passes = np.zeros(2**15), 500
    return 2 * array.nbytes * passes / least_seconds(lambda: increment(array, passes))


def counts(mdp):
    """Operations and floats moved: in a step, then in a plan."""
    states, pairs, dim = mdp.states, mdp.allowed.size, mdp.features.shape[-1]
    if mdp.model_class == "linear":
        return (0, math.log2(states) + 5), (2 * (pairs + states) * dim**2 + dim**3, pairs * dim)
    others = mdp.features.shape[2] - 1
    inverses, rank = (2, 1) if mdp.model_class == "mixture" else (1, others)
    step = 4 * inverses * rank * dim**2, 3 * inverses * dim**2
    return step, (2 * (pairs * others + inverses * rank * states) * dim**2 + dim**3, pairs * others * dim)


def floors(mdp, plans_a_step):
    """Seconds a step, planning included: for the arithmetic, and for the traffic."""
    step, plan = np.array(counts(mdp))
    flops, floats = step + plans_a_step * plan
    return flops / flops_a_second(), 8 * floats / bytes_a_second()
