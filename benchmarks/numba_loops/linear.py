"""γ-LSCVI-UCB."""

import numpy as np

from numba_loops.common import (
    DOUBLED,
    choose,
    dot,
    draw,
    inlined,
    jit,
    multiply,
    next_uniform,
    prior,
    subtract_outer,
)


@jit
def squared_norms(features, inverse):
    product = features @ inverse
    return np.array([dot(product[i], features[i]) for i in range(len(features))])


@jit
def lscvi_bonus(features, weights, inverse, visits, last, beta, bias, norms):
    """Also writes each pair's squared norm."""
    product, pairs = features @ inverse, len(features)
    mean, square = features @ (weights @ last), features @ (weights @ last**2)
    own, bonus, pooled, total = np.maximum(square - mean**2, 0.0), np.empty(pairs), 0.0, 1e-300
    for pair in range(pairs):
        norms[pair] = dot(product[pair], features[pair])
        bonus[pair] = bias * np.sqrt(dot(product[pair], product[pair]))
        pooled += visits[pair] * norms[pair] * own[pair]
        total += visits[pair] * norms[pair]
    return bonus + beta * np.sqrt((own + pooled / total) / 2 * norms)


@jit
def lscvi_plan(features, rewards, weights, bonus, gamma, width, most, policy):
    states, actions = rewards.shape
    paid = rewards.ravel() + gamma * bonus
    highest = 1 / (1 - gamma)
    values, after = np.full(states, highest), np.empty(states)
    w, q = np.empty(len(weights)), np.empty(states * actions)
    by_feature = np.ascontiguousarray(features.T)
    for _ in range(most):
        least = values.min()
        multiply(weights, values - least, w)
        q[:] = paid
        for i in range(len(w)):
            factor = gamma * w[i]
            for pair in range(len(q)):
                q[pair] += factor * by_feature[i, pair]
        for s in range(states):
            best = q[s * actions]
            for a in range(1, actions):
                best = max(best, q[s * actions + a])
            after[s] = min(best + gamma * least, highest)
        lowest, low, high = after.min(), np.inf, -np.inf
        for s in range(states):
            value = min(after[s], lowest + width)
            low, high = min(low, value - values[s]), max(high, value - values[s])
            values[s] = value
        if high - low < 1e-6 and lowest <= least:
            break
    choose(q.reshape(states, actions), policy, after)
    return values - values.min()


@inlined
def lscvi_ucb(
    slots, dim, seed, steps, thresholds, gaps, features, rewards, beta, bias, gamma, width, ridge, most, lazy
):
    """With `lazy`, the library's determinant bound replaces the Sherman-Morrison update of every step.

    The last steps play the settled plan, which saves this loop a little work.
    """
    np.random.seed(seed)
    states, actions = rewards.shape
    features = features.reshape(len(features), dim)
    inverse, arrivals, direction = prior(dim, ridge), np.zeros((states, dim)), np.empty(dim)
    visits, norms = np.zeros(len(features)), squared_norms(features, inverse)
    matrix, counted = ridge * np.eye(dim), visits.copy()
    policy, last = np.random.randint(0, actions, states), np.zeros(states)
    bits, state, growth, planned, regret, plans = np.uint64(seed) << np.uint64(32), 0, 1.0, dim * np.log(ridge), 0.0, 0
    for t in range(1, steps + 1):
        pair = np.uint64(state * actions + policy[state])
        bits, uniform = next_uniform(bits)
        state = draw(thresholds, pair, uniform)
        regret += gaps[pair]
        for i in range(dim):
            arrivals[np.uint64(state), i] += features[pair, i]
        visits[pair] += 1
        if lazy:
            growth *= 1 + norms[pair]
            if growth > DOUBLED:
                played = np.flatnonzero(visits != counted)
                rows = features[played]
                matrix += (rows.T * (visits[played] - counted[played])) @ rows
                counted[:], lower = visits, np.linalg.cholesky(matrix)
                log_det = 2 * np.log(np.diag(lower)).sum()
                growth = np.exp(log_det - planned)
                if growth > DOUBLED:
                    inverse[:], planned = np.linalg.inv(matrix), log_det
        else:
            multiply(inverse, features[pair], direction)
            factor = 1 + dot(direction, features[pair])
            subtract_outer(inverse, direction, 1 / factor)
            growth *= factor
        if growth > DOUBLED:
            weights = inverse @ arrivals.T
            bonus = lscvi_bonus(features, weights, inverse, visits, last, beta, bias, norms)
            last = lscvi_plan(features, rewards, weights, bonus, gamma, width, min(most, steps - t + 1), policy)
            growth, plans = 1.0, plans + 1
    return regret, plans
