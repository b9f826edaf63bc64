"""γ-LSCVI-UCB as published, with a Q for every remaining step."""

import numpy as np

from .common import clip, doubled, inverse_norms


def theorem_radius(dim, steps, p):
    """β / H."""
    return dim * np.sqrt(np.log(dim * steps / p))


class LSCVIUCB:
    def __init__(self, features, rewards, *, steps, width, beta, gamma, regularization):
        self.features, self.rewards = features, rewards
        self.steps, self.width, self.beta, self.gamma = steps, width, beta, gamma
        self.highest = 1 / (1 - gamma)
        self.gram = regularization * np.eye(features.shape[-1])
        self.planned_gram = self.gram.copy()
        self.counts = np.zeros((features.shape[-1], len(features)))
        self.tables = np.tile(np.where(np.isfinite(rewards), self.highest, -np.inf), (steps + 1, 1, 1))
        self.plans = 0

    def q(self, t, s):
        if doubled(self.gram, self.planned_gram):
            self.plan(t)
        return self.tables[t, s]

    def plan(self, first):
        self.plans += 1
        self.planned_at, self.planned_gram = first, self.gram.copy()
        bonus = self.beta * inverse_norms(self.features, self.gram)
        weights = self.estimate
        values = np.full(len(self.features), self.highest)
        for u in range(self.steps, first - 1, -1):
            least = values.min()
            w = weights @ (values - least)
            self.tables[u] = np.minimum(self.rewards + self.gamma * (self.features @ w + least + bonus), self.highest)
            values = clip(self.tables[u].max(axis=1), self.width)

    def observe(self, t, s, a, following):
        self.gram += np.outer(self.features[s, a], self.features[s, a])
        self.counts[:, following] += self.features[s, a]

    @property
    def estimate(self):
        return np.linalg.solve(self.gram, self.counts)
