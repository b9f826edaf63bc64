"""What `out=` costs and survives, and how time and memory grow with the seeds. Name the parts to run, or get all."""

import contextlib
import itertools
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa.experiments import playing, scheduling
from jaxrl_fa.experiments.chunks import program
from jaxrl_fa.experiments.stores import Store

CURVES = ["regret", "gap_regret", "plans", "status"]
KILLS, CHUNKS, PAIRS = 20, 64, 6


def cpu_seconds(*arguments, **options):
    started = time.process_time()
    fa.run(*arguments, progress=False, **options)
    return time.process_time() - started


def checkpoints(folder):
    """Whole calls with `out` and without, by the wall clock. They take turns, since a machine's speed drifts."""
    cases = {
        "UCMNLK, d = 8": (fa.instances.random_mnl(40, 4, dim=8), fa.learners.UCMNLK(), 1_000_000, 64),
        "UCRL2, S = 300": (fa.instances.garnet(300, 4), fa.learners.UCRL2(), 60_000, 16),
    }
    names = itertools.count()

    def seconds(stored, mdp, learner, steps, runs):
        out, started = folder / str(next(names)) if stored else None, time.perf_counter()
        # One record leaves the program the same at any length.
        fa.run(mdp, learner, steps, runs, record=1, width=runs, out=out, progress=False)
        return time.perf_counter() - started

    def pairs(*call):
        """[pair, without and with]"""
        orders = itertools.islice(itertools.cycle([(0, 1), (1, 0)]), PAIRS)
        timings = [{stored: seconds(stored, *call) for stored in order} for order in orders]
        return np.array([[pair[0], pair[1]] for pair in timings])

    for name, (mdp, learner, steps, runs) in cases.items():
        short, misses = pairs(mdp, learner, 1000, runs)[1:], program.cache_info().misses  # the first pair compiles
        with clocked(Store, "save_checkpoint") as saves, clocked(playing, "_restored") as resumptions:
            plain, stored = pairs(mdp, learner, steps, runs).T
        assert program.cache_info().misses == misses
        more = stored / plain - 1
        print(
            f"{name}: {np.median(plain):.1f} s without out, {np.median(more):+.1%} with it "
            f"({more.min():+.1%} to {more.max():+.1%}). {len(saves) / PAIRS:.1f} checkpoints a call take "
            f"{sum(saves + resumptions) / plain.sum():.2%}, and a call with none {np.median(np.diff(short)):.2f} s",
            flush=True,
        )


@contextlib.contextmanager
def clocked(owner, name):
    """The CPU seconds of each call of a function."""
    function, times = getattr(owner, name), []

    def timed(*arguments):
        started, result = time.thread_time(), function(*arguments)
        times.append(time.thread_time() - started)
        return result

    with mock.patch.object(owner, name, timed):
        yield times


def seeds(folder):
    call = fa.instances.riverswim(), fa.learners.UCRL2(), 1000
    cpu_seconds(*call, 512)
    few, many = cpu_seconds(*call, 10_000), cpu_seconds(*call, 100_000)
    print(f"10,000 seeds {few:.2f} CPU s, 100,000 seeds {many:.2f}: {many / few:.1f} times")
    print(f"100,000 seeds with out {cpu_seconds(*call, 100_000, out=folder):.2f} CPU s, compilation included")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def victim(out):
    scheduling.CHECKPOINT_SECONDS = 0.0  # so that each chunk has several
    mdp, learner = fa.instances.riverswim(), fa.learners.UCRL2()
    return fa.run(mdp, learner, 500_000, 8 * CHUNKS, record=20, width=8, out=out, progress=False)


def child(folder, *arguments, **options):
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    return subprocess.Popen([sys.executable, *arguments], env=os.environ | cache, **options)


def wait_for(process, condition, pause=0.002):
    while not condition():
        assert process.poll() is None, "The run ended too soon."
        time.sleep(pause)


def kills(folder):
    """Each process dies after a random chunk of the run, and the next one resumes. Every other kill aims at a write."""
    alone, moments, out = victim(None), random.Random(0), folder / "out"

    def finished():
        return len(list(out.glob("work/chunks/*")))

    def changed(path, since):
        try:
            return (out / "work" / path).stat().st_mtime > since
        except FileNotFoundError:
            return False

    def kill(after, in_a_write):
        """How many chunks are then finished, and whether a file is half written."""
        started, process = time.time(), child(folder, __file__, "victim", out)
        wait_for(process, lambda: changed("checkpoints", started) and finished() >= after)
        time.sleep(moments.uniform(0, alone.compute_seconds.item() / CHUNKS))
        if in_a_write:
            wait_for(process, lambda: changed("draft.part", started), 1e-5)
        process.kill()
        assert process.wait() == -signal.SIGKILL, "The run ended before it was killed."
        return finished(), changed("draft.part", started)

    # The last chunks are spared, so that the run cannot end before its kill.
    targets = sorted(moments.sample(range(CHUNKS - 4), KILLS))
    chunks, torn = zip(*map(kill, targets, itertools.cycle([False, True])), strict=True)
    xr.testing.assert_equal(victim(out)[CURVES], alone[CURVES])
    print(f"The same arrays after {KILLS} kills, {sum(torn)} of them in a write, after {chunks} of {CHUNKS} chunks")


def ctrl_c(folder):
    """From SIGINT, at a random moment after the first checkpoint, until the process has ended."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    script = "import sys, jaxrl_fa as fa; fa.run(fa.instances.{}, fa.learners.{}(), 1e9, 256, out=sys.argv[1])"
    commands = {
        "fa.run, UCMNLK, d = 8": ["-c", script.format("random_mnl(40, 4, dim=8)", "UCMNLK")],
        "fa.run, UCMNLK, d = 128": ["-c", script.format("random_mnl(40, 4, dim=128)", "UCMNLK")],
        "jaxrl-fa run": ["-m", "jaxrl_fa", "run", "riverswim", "--steps", "1e9", "--out"],
    }
    moments = random.Random(0)

    def delay(arguments):
        out = Path(tempfile.mkdtemp(dir=folder))
        process = child(folder, *arguments, out, stderr=subprocess.DEVNULL)
        wait_for(process, lambda: any(out.glob("work/checkpoints/*")), 0.05)
        time.sleep(moments.uniform(0, 3))
        started = time.perf_counter()
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
        return time.perf_counter() - started

    for name, arguments in commands.items():
        delays = [delay(arguments) for _ in range(4)]
        print(f"Ctrl-C in {name}: {min(delays):.2f} to {max(delays):.2f} s", flush=True)


def usage(folder):
    def seconds(*arguments):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "jaxrl_fa", *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    for arguments in (["--help"], ["run", "--help"]):
        print(f"jaxrl-fa {' '.join(arguments)}: {np.median([seconds(*arguments) for _ in range(9)]):.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (seeds, checkpoints, kills, ctrl_c, usage)}
    if sys.argv[1:2] == ["victim"]:
        victim(sys.argv[2])
    else:
        for name in sys.argv[1:] or parts:
            with tempfile.TemporaryDirectory() as scratch:
                parts[name](Path(scratch))
