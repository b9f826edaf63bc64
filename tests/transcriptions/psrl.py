"""Posterior sampling. `draw` gives the learner's random numbers, laid out as [slot, (draw,) action, state]."""

import functools
import math

import numpy as np

from .common import iterate
from .ucrl2 import UCRL2


def gamma(shape, place, proposals):
    """Marsaglia and Tsang (2000), with their boost for small shapes."""
    d = shape + 1 - 1 / 3
    for use in range(3, 15):
        length, angle, test, shrink = proposals(use)[place]
        x = math.sqrt(-2 * math.log(1 - length)) * -math.cos(math.pi * angle)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - test) < x**2 / 2 + d - d * v + d * math.log(v):
            return d * v * (1 - shrink) ** (1 / shape)
    raise AssertionError("Every proposal was rejected.")


def dirichlet_rows(weights, draw, t):
    """One draw for each row of `weights` [S, A, ..., S]; a row's positive entries fill its slots in order."""
    layout = (*weights.shape[:-1], (weights > 0).sum(axis=-1).max())[::-1]
    proposals = functools.cache(lambda use: draw(t, "uniform", 4, *layout, use=use).T)
    rows = np.zeros(weights.shape)
    for row in map(tuple, np.argwhere(weights.any(axis=-1))):
        for slot, following in enumerate(np.flatnonzero(weights[row])):
            rows[row][following] = gamma(weights[row][following], (*row, slot), proposals)
        rows[row] /= rows[row].sum()
    return rows


class Posterior(UCRL2):
    def __init__(self, listed, rewards, *, prior_weight, spread, draw, **sweeps):
        super().__init__(listed, rewards, radius=None, **sweeps)
        self.prior = prior_weight * listed / np.maximum(1, listed.sum(axis=2, keepdims=True))
        self.spread, self.draw = spread, draw

    @property
    def weights(self):
        return (self.counts + self.prior) / self.spread**2

    def solve(self, t, backup):
        self.plans += 1
        self.before = self.counts.sum(axis=2)
        self.table, _ = iterate(backup, np.zeros(len(self.counts)), np.inf, 1 / np.sqrt(t), **self.sweeps)


class TSDE(Posterior):
    """Ouyang et al. (2017)."""

    began, last_length, ended_by_length = 0, 0, 0

    def q(self, t, s):
        too_long = t > self.began + self.last_length
        if too_long or (self.counts.sum(axis=2) > 2 * self.before).any():
            self.began, self.last_length = t, t - self.began
            self.ended_by_length += too_long
            p = dirichlet_rows(self.weights, self.draw, t)
            self.solve(t, lambda values: self.rewards + p @ values)
        return self.table[s]


class EpisodicPSRL(Posterior):
    """Osband et al. (2013), with Gaussian posteriors for unknown rewards; `pay(t, s, a)` is the reward seen."""

    def __init__(self, listed, rewards, *, horizon, pay, noise, noise_weight, **others):
        super().__init__(listed, rewards, **others)
        self.horizon, self.pay, self.noise, self.noise_weight = horizon, pay, noise, noise_weight
        self.paid = {pair: [0.5] for pair in map(tuple, np.argwhere(np.isfinite(rewards)))}

    def q(self, t, s):
        if (t - 1) % self.horizon == 0:
            self.plans += 1
            p, rewards = dirichlet_rows(self.weights, self.draw, t), self.rewards.copy()
            normal = self.draw(t, "normal", *rewards.shape, use=15)
            for pair, paid in self.paid.items():
                scatter = self.noise_weight * self.noise**2 + len(paid) * np.var(paid)
                variance = scatter / (self.noise_weight + len(paid) - 1)
                rewards[pair] = np.mean(paid) + self.spread * normal[pair] * np.sqrt(variance / len(paid))
            self.tables = [rewards]
            while len(self.tables) < self.horizon:
                self.tables.insert(0, rewards + p @ self.tables[0].max(axis=1))
        return self.tables[(t - 1) % self.horizon][s]

    def observe(self, t, s, a, following):
        super().observe(t, s, a, following)
        self.paid[s, a].append(self.pay(t, s, a))


class OptimisticPSRL(Posterior):
    """Agrawal and Jia (2017); `spread` is √κ, and `shift` scales the width by which P̂ is lowered."""

    def __init__(self, listed, rewards, *, draws, threshold, shift, **others):
        super().__init__(listed, rewards, **others)
        self.draws, self.threshold, self.shift = draws, threshold, shift

    def kernels(self, t):
        states, actions = self.rewards.shape
        p = dirichlet_rows(np.stack([self.weights] * self.draws, axis=2), self.draw, t)
        picks, estimate = self.draw(t, "uniform", self.draws, actions, states, use=1).T, self.estimate
        for s, a, j in np.ndindex(picks.shape):
            n, options = self.counts[s, a].sum(), np.flatnonzero(self.listed[s, a])
            if n < self.threshold and len(options):
                n, log = max(1, n), np.log(4 * states)
                width = self.shift * (np.sqrt(3 * estimate[s, a] * log / n) + 3 * log / n)
                p[s, a, j] = np.maximum(estimate[s, a] - width, 0)
                p[s, a, j, options[int(picks[s, a, j] * len(options))]] += 1 - p[s, a, j].sum()
        return p

    def plan(self, t):
        p = self.kernels(t)
        self.solve(t, lambda values: self.rewards + (p @ values).max(axis=2))
