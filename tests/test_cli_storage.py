"""`--out`, `--scheduler`, `jaxrl-fa plot` and Ctrl-C."""

import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from test_experiment_files import LEARNER

import jaxrl_fa as fa
from jaxrl_fa.cli import cluster, outputs
from jaxrl_fa.cli.learners import read_learners

SIZES = "--steps", 200, "--seeds", 8, "--width", 4


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    path = tmp_path_factory.mktemp("code") / "mine.py"
    path.write_text(LEARNER)
    return f"{path}:Right(often=[0.2, 0.5, 0.9])"


@pytest.fixture(scope="module")
def whole(tmp_path_factory, learner):
    folder = tmp_path_factory.mktemp("stored") / "runs.v1"
    mdps = {"short": fa.instances.riverswim(), "rich": fa.instances.riverswim(small_reward=0.2)}
    return folder, fa.run(mdps, read_learners([learner]), 200, 8, width=4, out=folder, progress=False)


@pytest.fixture
def figures(monkeypatch):
    drawn, save = [], outputs.save
    monkeypatch.setattr(outputs, "save", lambda figure, path: (drawn.append(figure), save(figure, path)))
    return drawn


def test_out_stores_and_more_seeds_extend(command, learner, whole, tmp_path):
    arguments = "run", "riverswim", "-l", learner, *SIZES, "--out", tmp_path
    assert command(*arguments, "--seeds", 4)[0] == 0
    first = {path: path.stat().st_mtime_ns for path in tmp_path.glob("work/chunks/*")}
    assert command(*arguments)[0] == 0
    assert [path.stat().st_mtime_ns for path in first] == list(first.values()) != []
    assert np.array_equal(fa.load(tmp_path).regret[:, 0], whole[1].regret[:, 0])


def test_plot_draws_beside_the_folder_by_default(command, whole, figures):
    code, output = command("plot", whole[0])
    assert (code, output.err) == (0, "")
    assert whole[0].with_name("runs.v1.png").read_bytes().startswith(b"\x89PNG")
    assert np.allclose(figures[0].axes[1].lines[2].get_ydata(), whole[1].gap_regret[2, 1].mean("seed"))


def test_plot_a_choice_from_a_netcdf_file(command, whole, figures, tmp_path):
    flags = "-i", "rich", "-l", "Right", "--measure", "regret", "--loglog", "--figure", tmp_path / "a.pdf"
    assert command("plot", whole[0] / "result.nc", *flags)[0] == 0
    (panel,) = figures[0].axes
    assert (panel.get_title(), panel.get_xscale(), panel.get_yscale(), len(panel.lines)) == ("rich", "log", "log", 3)
    assert panel.lines[0].get_ydata()[-1] == pytest.approx(whole[1].regret.values[0, 1, :, -1].mean())


def test_plot_differences_and_their_table(command, whole, figures, tmp_path):
    flags = "-l", "Right, often=0.9", "--baseline", "Right, often=0.2", "--figure", tmp_path / "a.svg"
    assert command("plot", whole[0], *flags, "--table", tmp_path / "t.csv")[0] == 0
    last = whole[1].gap_regret.values[:, 0, :, -1]
    difference = pytest.approx((last[2] - last[0]).mean())
    assert figures[0].axes[0].lines[0].get_ydata()[-1] == difference
    assert pd.read_csv(tmp_path / "t.csv").gap_regret_diff[:2].tolist() == [difference, 0]


def test_plot_says_that_a_result_is_partial_and_keeps_the_seeds_shared(command, whole, figures, tmp_path):
    folder = shutil.copytree(whole[0], tmp_path / "partial")
    (folder / "result.nc").unlink()
    first, *chunks = sorted(folder.glob("work/chunks/*"))
    first.unlink()
    with pytest.warns(fa.PartialResultWarning):
        status = fa.load(folder).status
    shared = (status == "ok").all(["learner", "instance"]).values
    code, output = command("plot", folder, "--figure", tmp_path / "a.png", "--table", tmp_path / "t.csv")
    assert code == 0
    assert output.err.startswith("The result is partial: 4 of 48 runs are not finished. This shows 4 of 8 seeds")
    assert figures[0].get_suptitle() == "Partial result"
    assert set(pd.read_csv(tmp_path / "t.csv").missing_runs) == {4}
    expected = whole[1].regret.values[:, :, shared, -1].mean(axis=2).T.ravel()
    assert np.allclose(pd.read_csv(tmp_path / "t.csv").regret, expected)
    finished = "short" if (status.sel(instance="short") == "ok").all() else "rich"
    assert "Partial" not in "".join(command("plot", folder, "-i", finished)[1]) + figures[1].get_suptitle()
    for chunk in chunks:
        chunk.unlink()
    assert "48 of 48 runs are not finished" in command("plot", folder)[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-l", "Right, often=0.3"], "no learner 'Right, often=0.3'; did you mean"),
        (["-i", "x"], "no instance 'x'; choose from 'short', 'rich'"),
        (["--measure", "reward"], "measure must be one of"),
        (["--band", "wide"], "band must be one of"),
        (["--confidence", "95"], "confidence must lie in"),
        (["--baseline", "Right"], "names a sweep"),
        (["--baseline", "Right, often=0.2", "--loglog"], "can be negative"),
        (["--table", "a.xlsx"], "must end in"),
    ],
)
def test_a_mistake_in_plot_is_one_line(command, whole, flags, message):
    code, output = command("plot", whole[0], *flags)
    assert message in code
    assert "\n" not in code
    assert not output.out


def test_plot_on_what_is_no_result(command, tmp_path):
    (tmp_path / "a.nc").write_text("words")
    assert "holds no run" in command("plot", tmp_path)[0]
    assert "no netCDF-4 file" in command("plot", tmp_path / "a.nc")[0]
    assert "pass the folder" in command("plot", tmp_path / "e.toml")[0]


def test_a_scheduler_gives_the_local_result_for_an_own_learner(command, learner, whole, tmp_path):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as workers:
        flags = "--out", tmp_path / "out", "--scheduler", workers.scheduler_address
        code, _ = command("run", "riverswim", "-l", learner, *SIZES, *flags)
        assert workers.scheduler.n_tasks >= 6  # one for each chunk
        tune, before = ("tune", "riverswim", "-l", learner, *SIZES, "--budget", 24), workers.scheduler.n_tasks
        remote, local = command(*tune, *flags[2:]), command(*tune)
        assert workers.scheduler.n_tasks >= before + 10  # the search's 24 runs and the report's 16, by fours
    assert (remote[0], remote[1].out) == (0, local[1].out)
    assert "is the best of 3" in remote[1].out
    assert code == 0
    assert np.array_equal(fa.load(tmp_path / "out").regret[:, 0], whole[1].regret[:, 0])


def test_a_scheduler_that_is_not_there(command, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 1)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # it does not listen
        arguments = "run", "riverswim", "--scheduler", f"tcp://127.0.0.1:{held.getsockname()[1]}"
        assert "cannot be reached" in command(*arguments)[0]
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "needs Dask" in command(*arguments)[0]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_is_one_line(learner):
    arguments = sys.executable, "-m", "jaxrl_fa", "run", "riverswim", "-l", learner, "--steps", "2e9"
    # A shell's background job ignores SIGINT, and so would its children.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, previous)
    try:
        process.stderr.read(1)  # of the progress bar
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1].decode()
    finally:
        process.kill()
    assert process.returncode == -signal.SIGINT
    assert "Interrupted.\n" in errors
    assert "Traceback" not in errors
