"""Time `fa.solve` beside quantecon and mdpsolver on one core: float64, γ = 0.99, tolerance 1e-6, compilation apart.

Every contender starts from models that are already built, and its values must match exact ones.
"""

import os
import time

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import mdpsolver  # noqa: E402
import numpy as np  # noqa: E402
from quantecon.markov import DiscreteDP  # noqa: E402

import jaxrl_fa as fa  # noqa: E402

GAMMA, TOLERANCE, ROUNDS = 0.99, 1e-6, 5


def random_model(rng, states, actions, slow):
    rows = rng.dirichlet(np.ones(states), (states, actions))
    if slow:
        # A walk on a ring, which mixes in about S² steps.
        apart = (np.arange(states) - np.arange(states)[:, None] + 1) % states
        rows = rows * (apart <= 2)[:, None]
        rows /= rows.sum(axis=-1, keepdims=True)
    return fa.TabularMDP(rows, rng.random((states, actions)))


def timed(work):
    started = time.perf_counter()
    values = work()
    return time.perf_counter() - started, values


def by_quantecon(mdps, method):
    problems = [DiscreteDP(mdp.rewards.copy(), mdp.transitions.copy(), GAMMA) for mdp in mdps]
    return lambda: timed(lambda: [dp.solve(method, epsilon=2 * TOLERANCE, max_iter=10**6).v for dp in problems])


def by_mdpsolver(mdps, algorithm):
    lists = [(mdp.rewards.tolist(), *sparse_lists(mdp.transitions)) for mdp in mdps]

    def solve():
        # Fresh models each round, since a solved one starts from its answer.
        models = [mdpsolver.model() for _ in mdps]
        for model, (rewards, probabilities, columns) in zip(models, lists, strict=True):
            model.mdp(discount=GAMMA, rewards=rewards, tranMatProbs=probabilities, tranMatColumns=columns)
        seconds, _ = timed(lambda: [m.solve(algorithm=algorithm, tolerance=TOLERANCE, parallel=False) for m in models])
        return seconds, [model.getValueVector() for model in models]

    return solve


def sparse_lists(transitions):
    probabilities = [[row[row > 0].tolist() for row in rows] for rows in transitions]
    return probabilities, [[np.flatnonzero(row).tolist() for row in rows] for rows in transitions]


def compare(count, states, actions, slow):
    rng = np.random.default_rng(0)
    mdps = [random_model(rng, states, actions, slow) for _ in range(count)]
    contenders = {"fa.solve": lambda: timed(lambda: fa.solve(mdps, fa.Discounted(GAMMA), tolerance=TOLERANCE).value)}
    contenders |= {f"quantecon {method}": by_quantecon(mdps, method) for method in ("pi", "mpi")}
    if count > 1:
        contenders |= {f"mdpsolver {algorithm}": by_mdpsolver(mdps, algorithm) for algorithm in ("pi", "mpi")}
    exact, best = contenders["quantecon pi"]()[1], {}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            seconds, values = contender()
            np.testing.assert_allclose(values, exact, atol=TOLERANCE if name == "fa.solve" else 1e-3, rtol=0)
            best[name] = min(best.get(name, np.inf), seconds)
    ours, peer = best.pop("fa.solve"), min(best, key=best.get)
    models = f"{count:,} × (S = {states:,}, A = {actions}), {'ring walk' if slow else 'dense'}"
    print(f"| {models} | {1e3 * ours:.3g} | {peer} | {1e3 * best[peer]:.3g} | {best[peer] / ours:.1f} |", flush=True)


print("| Models | `fa.solve`, ms | Fastest peer | Its ms | Ratio |\n|---|--:|---|--:|--:|")
for size in [(4096, 20, 4), (1, 1000, 10)]:
    for slow in (False, True):
        compare(*size, slow)
