"""UCRL2 with known rewards."""

import numpy as np

from .common import iterate, l1_maximum


def theorem_radius(t, actions, p):
    """c in the L1 radius c sqrt(S / n)."""
    return np.sqrt(14 * np.log(2 * actions * t / p))


class UCRL2:
    """`listed` [S, A, S] marks the states that may follow each pair; `radius(t)` is c."""

    def __init__(self, listed, rewards, *, radius, **sweeps):
        self.listed, self.rewards, self.radius, self.sweeps = listed, rewards, radius, sweeps
        self.counts = np.zeros(listed.shape)
        self.plans = 0

    def q(self, t, s):
        # An episode plays one action in each state, so a pair with no visits left is the one about to be played.
        if t == 1 or (self.counts[s].sum(axis=1) - self.before[s] >= np.maximum(1, self.before[s])).any():
            self.plan(t)
        return self.table[s]

    def plan(self, t):
        self.plans += 1
        self.before = self.counts.sum(axis=2)
        p = self.estimate
        radius = self.radius(t) * np.sqrt(self.listed.sum(axis=2) / np.maximum(1, self.before))

        def backup(values):
            q = self.rewards.copy()
            for pair in map(tuple, np.argwhere(np.isfinite(q))):
                q[pair] += l1_maximum(p[pair][self.listed[pair]], radius[pair], values[self.listed[pair]])
            return q

        self.table, _ = iterate(backup, np.zeros(len(p)), np.inf, 1 / np.sqrt(t), **self.sweeps)

    def observe(self, t, s, a, following):
        self.counts[s, a, following] += 1

    @property
    def estimate(self):
        counts = np.where(self.counts.any(axis=2, keepdims=True), self.counts, self.listed)
        return counts / np.maximum(1, counts.sum(axis=2, keepdims=True))
