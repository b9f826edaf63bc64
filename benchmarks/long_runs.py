"""What `out=` costs and survives, and how time and memory grow with the seeds. Name the parts to run, or get all."""

import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import xarray as xr

import jaxrl_fa as fa
from jaxrl_fa.experiments import scheduling

CURVES = ["regret", "gap_regret", "plans", "status"]
KILLS = 20


def cpu_seconds(*arguments, **options):
    started = time.process_time()
    fa.run(*arguments, progress=False, **options)
    return time.process_time() - started


def checkpoints(folder):
    """A whole call with `out`, beside one without. The first call of each kind compiles, and is left out."""
    call = fa.instances.random_mnl(40, 4, dim=8), fa.learners.UCMNLK()
    for out in (None, folder / "first"):
        cpu_seconds(*call, 100_000, 1, width=64, record=100, out=out)
    plain, stored = (cpu_seconds(*call, 1_000_000, 64, record=100, out=out) for out in (None, folder / "second"))
    print(f"Without out {plain:.1f} CPU s, with it {stored:.1f}: {stored / plain - 1:+.1%}")


def seeds(folder):
    call = fa.instances.riverswim(), fa.learners.UCRL2(), 1000
    cpu_seconds(*call, 512)
    few, many = cpu_seconds(*call, 10_000), cpu_seconds(*call, 100_000)
    print(f"10,000 seeds {few:.2f} CPU s, 100,000 seeds {many:.2f}: {many / few:.1f} times")
    print(f"100,000 seeds with out {cpu_seconds(*call, 100_000, out=folder):.2f} CPU s, compilation included")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def victim(out):
    scheduling.CHECKPOINT_SECONDS = 0.0  # so that many kills fall in a write
    mdp, learner = fa.instances.riverswim(), fa.learners.UCRL2()
    return fa.run(mdp, learner, 200_000, 256, record=20, width=8, out=out, progress=False)


def kills(folder):
    """Each process is killed at a random moment after it has described its call, and the next one resumes."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    alone, moments, out = victim(None), random.Random(0), folder / "out"
    for _ in range(KILLS):
        started = time.time()
        child = subprocess.Popen([sys.executable, __file__, "victim", out], env=os.environ | cache)
        while child.poll() is None and not any(x.stat().st_mtime > started for x in out.glob("work/call.nc")):
            time.sleep(0.01)
        time.sleep(moments.uniform(0, alone.compute_seconds.item() / KILLS))
        child.kill()
        assert child.wait() == -signal.SIGKILL, "The run ended before it was killed."
    kept = len(list(out.glob("work/chunks/*")))
    xr.testing.assert_equal(victim(out)[CURVES], alone[CURVES])
    print(f"The same arrays after {KILLS} kills, between which {kept} of 32 chunks were finished")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (seeds, checkpoints, kills)}
    if sys.argv[1:2] == ["victim"]:
        victim(sys.argv[2])
    else:
        for name in sys.argv[1:] or parts:
            with tempfile.TemporaryDirectory() as scratch:
                parts[name](Path(scratch))
