"""Runs in other processes: killed, interrupted, on several devices and on workers."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import pytest
import tally
import xarray as xr
from tally import CURVES, RIVER, long_run

import jaxrl_fa as fa
from jaxrl_fa.cli.learners import read_learners
from jaxrl_fa.experiments import scheduling, stores

CELL = """
from typing import NamedTuple
import jax, jax.numpy as jnp, jaxrl_fa as fa
SHIFT = 0.1

class Memory(NamedTuple):
    total: jax.Array

@jax.jit
def shifted(x):
    return x + SHIFT

class Mine(fa.learners.Learner):
    reads_rewards = True  # as in its base
    rate: float = fa.learners.number(0.5)
    side: str = fa.learners.option("low", "high")

    def start(self, view, now):
        return Memory(jnp.zeros(()))

    def act(self, view, memory, now):
        return (shifted(now.uniform()) < self.rate) ^ (self.side == "high")

    def observe(self, view, memory, now, outcome):
        return Memory(super().observe(view, memory, now, outcome).total + now.active * outcome.reward)

statistics = {"total": lambda probe: probe.memory.total + SHIFT}
"""


@pytest.fixture(scope="module")
def alone():
    return long_run()[CURVES]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts the long run in a process, and returns once that has saved something."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    environment = os.environ | cache | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    children = []

    def saved(out):
        return max((path.stat().st_mtime_ns for path in out.glob("work/ch*")), default=0)

    def begin(out):
        before = saved(out)
        children.append(child := subprocess.Popen([sys.executable, tally.__file__, out], env=environment))
        while saved(out) == before or not any(out.glob("work/ch*/*")):
            assert child.poll() is None
            time.sleep(0.005)
        return child

    yield begin
    for child in children:
        child.kill()


def test_a_killed_run_resumes_to_the_same_arrays_and_leaves_no_lock(tmp_path, start, alone):
    moments = random.Random(0)
    for _ in range(3):
        child = start(tmp_path)
        time.sleep(moments.uniform(0, 0.02))
        child.kill()
        assert child.wait() == -signal.SIGKILL
    xr.testing.assert_equal(long_run(out=tmp_path)[CURVES], alone)
    assert not any(tmp_path.glob("work/checkpoints/*"))


def test_a_second_process_is_refused_and_ctrl_c_keeps_the_work(tmp_path, start, alone):
    child = start(tmp_path)
    child.send_signal(signal.SIGSTOP)
    with pytest.raises(ValueError, match="Another run is writing"):
        long_run(out=tmp_path)
    child.send_signal(signal.SIGINT)
    child.send_signal(signal.SIGCONT)
    assert child.wait() == -signal.SIGINT
    assert any(tmp_path.glob("work/ch*/*"))
    with pytest.warns(UserWarning, match="partial"):
        fa.load(tmp_path)
    xr.testing.assert_equal(long_run(out=tmp_path)[CURVES], alone)


ON_DEVICES = """
import sys, tally
from jaxrl_fa.experiments import playing, scheduling, threads
used, scheduling.CHECKPOINT_SECONDS = set(), 0.0
threads.play = lambda *given: used.add(given[3].device.id) or playing.play(*given)
tally.long_run(out=sys.argv[1])
print(sorted(used))
"""


def test_several_devices_give_the_curves_of_one(tmp_path, alone):
    environment = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}
    command = [sys.executable, "-c", ON_DEVICES, tmp_path]
    assert subprocess.check_output(command, env=environment, cwd=Path(__file__).parent, text=True) == "[0, 1, 2]\n"
    xr.testing.assert_equal(fa.load(tmp_path)[CURVES], alone)


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_result(tmp_path, alone, monkeypatch):
    save, victims = stores.Store.save_checkpoint, []

    def save_and_kill(*arguments):
        save(*arguments)
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(scheduling, "CHECKPOINT_SECONDS", 0.0)
    monkeypatch.setattr(stores.Store, "save_checkpoint", save_and_kill)
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path / "dask", **local)
    with cluster, distributed.Client(cluster) as client:
        victims.append(min(client.run(os.getpid).values()))
        result = long_run(executor=client, out=tmp_path / "out")
    assert victims == []
    xr.testing.assert_equal(result[CURVES], alone)
    xr.testing.assert_equal(fa.load(tmp_path / "out")[CURVES], alone)


@pytest.fixture(scope="module")
def spawned():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def short_run(learner, **options):
    return fa.run(RIVER, learner, 500, 6, record=2, width=4, progress=False, **options)


def test_workers_run_a_notebook_s_learner_as_it_is_now_and_keep_it_compiled(spawned):
    cell = {"__name__": "__main__"}
    exec(CELL, cell)
    learner, options = cell["Mine"](rate=0.3, side="high"), {"statistics": cell["statistics"], "final_state": True}
    names = [*CURVES, "total", "final_total"]
    with ThreadPoolExecutor(2) as threads:
        for cell["SHIFT"] in (0.1, -0.4):
            results = [short_run(learner, executor=pool, **options) for pool in (threads, spawned, spawned, None)]
            for result in results[:-1]:
                xr.testing.assert_equal(result[names], results[-1][names])
            assert results[1].compile_seconds > 0 == results[2].compile_seconds


def test_workers_run_a_learner_from_the_command_line_s_file(spawned, tmp_path):
    (tmp_path / "mine.py").write_text(CELL)
    learners = read_learners([f"{tmp_path / 'mine.py'}:Mine(rate=0.9)"])
    np.testing.assert_array_equal(short_run(learners, executor=spawned).regret, short_run(learners).regret)


def test_a_worker_with_other_code_is_refused(spawned, monkeypatch):
    monkeypatch.setattr(tally.Tally, "act", lambda self, view, memory, now: now.step % 2)
    with pytest.raises(ValueError, match="A worker has other code"):
        short_run(tally.Tally(), executor=spawned)


def test_a_worker_whose_data_file_differs_is_refused_until_it_is_mended(spawned, tmp_path, monkeypatch):
    for machine, action in (("here", "0"), ("there", "1")):
        (tmp_path / machine).mkdir()
        (tmp_path / machine / "action.txt").write_text(action)
    monkeypatch.chdir(tmp_path / "here")
    spawned.submit(os.chdir, tmp_path / "there").result()

    class Reading(fa.learners.Learner):
        def act(self, view, memory, now):
            return int(np.loadtxt("action.txt"))

    reading = {"statistics": {"read": lambda probe: np.loadtxt("action.txt")}}
    for learner, options in ((Reading(), {}), (fa.learners.Uniform(), reading)):
        with pytest.raises(ValueError, match="the same data files"):
            short_run(learner, executor=spawned, **options)
    (tmp_path / "there" / "action.txt").write_text("0")
    np.testing.assert_array_equal(short_run(Reading(), executor=spawned).regret, short_run(Reading()).regret)


def test_a_wrong_executor_is_refused():
    with pytest.raises(TypeError, match="executor must be"):
        short_run(tally.Tally(), executor="tcp://127.0.0.1:8786")
    with pytest.raises(ValueError, match="spawn"):
        short_run(tally.Tally(), executor=ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
