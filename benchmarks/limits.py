"""Small and large jobs through `fa.run`: one seed, two cores, large S and d, and growth in d. Name some, or get all."""

import json
import os
import resource
import subprocess
import sys
import time

import numpy as np

import jaxrl_fa as fa
from jaxrl_fa.instances import random_linear, random_mixture, random_mnl

CENTRAL = {
    "LSCVIUCB": lambda states, dim: random_linear(states, 4, dim),
    "UCLKC": lambda states, dim: random_mixture(states, 4, 4, dim),
    "UCMNLK": lambda states, dim: random_mnl(states, 4, 4, dim),
}


def job(name, states, dim, steps, seeds, cores=None):
    """In a process of its own, on so many cores. The wall time includes the imports, the model and compiling."""
    chosen, started = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    command = [sys.executable, __file__, json.dumps([name, states, dim, steps, seeds])]
    output = subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, chosen))
    return json.loads(output) | {"wall": time.perf_counter() - started}


def run_job(name, states, dim, steps, seeds):
    result = fa.run(CENTRAL[name](states, dim), getattr(fa.learners, name)(), steps, seeds, progress=False)
    figures = {"compute": result.compute_seconds.item(), "curves": result.gap_regret.sum().item()}
    print(json.dumps(figures | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}))


def numpy_seconds_a_step(mdp, steps=20_000):
    """Less than any central learner needs in NumPy: a draw and one Sherman-Morrison update, and no plans."""
    thresholds, features = mdp.kernel.dense()[:, 0].cumsum(axis=1), mdp.features[:, 0]
    inverse, state, started = np.eye(features.shape[1]), 0, time.perf_counter()
    for uniform in np.random.default_rng(0).random(steps):
        direction = inverse @ features[state]
        inverse -= np.outer(direction, direction / (1 + direction @ features[state]))
        state = thresholds[state].searchsorted(uniform)
    return (time.perf_counter() - started) / steps


def one_seed():
    steps = 10**6
    for states, dim in ((20, 8), (100, 32)):
        ours = (f"{name} {job(name, states, dim, steps, 1)['compute'] / steps * 1e6:.2f}" for name in CENTRAL)
        plain = numpy_seconds_a_step(random_linear(states, 4, dim)) * 1e6
        print(f"One seed, d = {dim}, µs a step: {', '.join(ours)}; NumPy {plain:.2f}")


def two_cores():
    for name, steps in zip(CENTRAL, (500_000, 100_000, 50_000), strict=True):
        one, two = (job(name, 20, 8, steps, 1024, cores) for cores in (1, 2))
        assert one["curves"] == two["curves"]
        print(f"{name}, two cores over one: {one['compute'] / two['compute']:.2f}")


def large_states():
    for name, states in (("LSCVIUCB", 100_000), ("UCMNLK", 10_000)):
        figures = job(name, states, 32, 10_000, 8, cores=2)
        print(f"{name}, S = {states:,}, d = 32, 8 seeds, T = 10,000: {figures['wall']:.0f} s, {figures['GB']:.2f} GB")


def large_dim():
    for name in CENTRAL:
        figures = job(name, 512, 512, 1000, 2, cores=2)
        print(f"{name}, S = d = 512, 2 seeds, T = 1,000: {figures['wall']:.0f} s, {figures['GB']:.2f} GB")


def step_in_dim():
    """At one width, and few states, so that the model's tables stay small beside a run's matrices."""
    dims = [16, 32, 64, 128]
    for name, build in CENTRAL.items():
        learner, family = getattr(fa.learners, name)(), lambda dim, build=build: build(64, dim)
        result = fa.scaling(family, learner, 500, 8, dim=dims, width=8, progress=False)
        seconds = (result.acting_seconds + result.updating_seconds).values.ravel()
        times = ", ".join(f"{each * 1e9:,.0f}" for each in seconds)
        exponent = np.polyfit(np.log(dims), np.log(seconds), 1)[0]
        print(f"{name}, ns a step without planning at d = {dims}: {times}; exponent {exponent:.2f}")


PARTS = {part.__name__: part for part in (one_seed, two_cores, large_states, large_dim, step_in_dim)}

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1].startswith("["):
        run_job(*json.loads(sys.argv[1]))
    else:
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
            sys.stdout.flush()
