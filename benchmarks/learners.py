"""Time the learners through `fa.run`, beside their Numba loops and statisticalrl, and print a Markdown table.

Each figure is the best of a few rounds that alternate between the contenders, in CPU time, compilation apart.
"""

import argparse
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Idle BLAS threads spin, which would count against the Numba loops' CPU time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import floors
import numba_loops
import numpy as np

import jaxrl_fa as fa
from jaxrl_fa import compat

SEEDS = {8: (512, 64), 32: (256, 32), 128: (12, 2), None: (512, 0)}  # by d: ours, and Numba's
CASES = {
    "linear-8": (lambda: fa.instances.random_linear(20, 4, 8), fa.learners.LSCVIUCB(), 10**6),
    "linear-32": (lambda: fa.instances.random_linear(100, 4, 32), fa.learners.LSCVIUCB(), 10**6),
    "linear-128": (lambda: fa.instances.random_linear(200, 4, 128), fa.learners.LSCVIUCB(), 10**6),
    "mixture-8": (lambda: fa.instances.random_mixture(30, 4, 4, 8), fa.learners.UCLKC(), 10**5),
    "mixture-32": (lambda: fa.instances.random_mixture(100, 4, 4, 32), fa.learners.UCLKC(), 10**5),
    "mixture-128": (lambda: fa.instances.random_mixture(200, 4, 4, 128), fa.learners.UCLKC(), 10**5),
    "mnl-8": (lambda: fa.instances.random_mnl(40, 4, 4, 8), fa.learners.UCMNLK(), 10**5),
    "mnl-32": (lambda: fa.instances.random_mnl(100, 4, 4, 32), fa.learners.UCMNLK(), 10**5),
    "mnl-128": (lambda: fa.instances.random_mnl(200, 4, 4, 128), fa.learners.UCMNLK(), 10**5),
    "riverswim": (fa.instances.riverswim, fa.learners.UCRL2(), 10**5),
}


def cpu_seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def on_every_core(loop, seeds):
    """As `fa.run` does, so that both sides share the caches with a busy neighbour."""
    with ThreadPoolExecutor(compat.cores()) as pool:
        return list(pool.map(loop, range(seeds)))


def numba_contender(mdp, learner, steps, seeds, lazy=False):
    def seconds_and_plans():
        seconds, runs = min(cpu_seconds(lambda f=loop: on_every_core(f, seeds)) for loop in compiled)
        return seconds / (seeds * steps), np.mean(runs, axis=0)[1]

    compiled = numba_loops.loops_for(*fa.prepare(mdp, learner, steps=steps), lazy=lazy)
    on_every_core(lambda index: compiled[index](0), len(compiled))
    return seconds_and_plans


def measure(mdp, learner, steps, options):
    """Compile seconds, plans, and each contender's seconds a step."""
    seeds, numba_seeds = SEEDS[None if learner.model_class == "tabular" else mdp.features.shape[-1]]
    first = fa.run(mdp, learner, 640, seeds, record=10, progress=False)

    def ours():
        seconds, result = cpu_seconds(lambda: fa.run(mdp, learner, steps, seeds, record=10, progress=False))
        assert result.compile_seconds.item() == 0
        return seconds / (seeds * steps), result.plans.mean().item()

    contenders = {"ours": ours}
    if numba_seeds:
        contenders["Numba"] = numba_contender(mdp, learner, steps, numba_seeds)
        if learner.model_class == "linear":
            contenders["Numba, lazy"] = numba_contender(mdp, learner, steps, numba_seeds, lazy=True)
    elif options.statisticalrl:
        command = [options.statisticalrl, Path(__file__).with_name("statisticalrl_peer.py"), "UCRL2", str(steps), "1"]
        contenders["statisticalrl"] = lambda: (json.loads(subprocess.check_output(command))["cpu_seconds_a_step"], 0)
    rounds = [[contender() for contender in contenders.values()] for _ in range(options.rounds)]
    seconds, plans = np.min(rounds, axis=0).T
    if numba_seeds:
        # A loop that planned less often would not be doing the same work.
        np.testing.assert_allclose(plans, plans[0], rtol=0.03)
    return first.compile_seconds.item(), plans[0], dict(zip(contenders, seconds, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--statisticalrl", help="the Python of an environment that has it")
    options = parser.parse_args()
    print(f"{floors.flops_a_second() / 1e9:.0f} GFLOP/s, {floors.bytes_a_second() / 1e9:.0f} GB/s\n")
    print("| Learner | S | d | T | Plans | Compile, s | A step, ns | Arithmetic floor | Memory floor ", end="")
    print("| Baseline's step, ns (ratio) |\n|---|" + "--:|" * 8 + "---|")
    for name in options.cases:
        build, learner, steps = CASES[name]
        mdp = build()
        compile_seconds, plans, seconds = measure(mdp, learner, steps, options)
        ours, dim, least = seconds.pop("ours"), "", ["", ""]
        if learner.model_class != "tabular":
            dim, least = mdp.features.shape[-1], map(nanoseconds, floors.floors(mdp, plans / steps))
        others = "; ".join(f"{who} {nanoseconds(step)} ({step / ours:.2f})" for who, step in seconds.items())
        cells = type(learner).__name__, mdp.states, dim, f"{steps:,}", f"{plans:,.0f}", f"{compile_seconds:.1f}"
        print(f"| {' | '.join(map(str, [*cells, nanoseconds(ours), *least, others]))} |", flush=True)


def nanoseconds(seconds):
    return f"{seconds * 1e9:,.{int(seconds < 1e-7)}f}"


if __name__ == "__main__":
    main()
