import contextlib
import errno
import json
import os
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import xarray as xr
from tally import CURVES, RIVER, Tally

import jaxrl_fa as fa
from jaxrl_fa.experiments import batches, playing, scheduling, stores, threads

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
STORED = Path(__file__).parent / "data" / "run-v1"


def run(out=None, learners=None, seeds=10, mdps=None, steps=2000, **options):
    options = {"record": 4, "width": 4, "progress": False} | options
    return fa.run(mdps or {"river": RIVER}, learners or {"mine": Tally()}, steps, seeds, out=out, **options)


def assert_same(first, second):
    xr.testing.assert_equal(first[CURVES], second[CURVES])


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "work" / "chunks").iterdir()}


@pytest.fixture
def started(monkeypatch):
    """The seed number of each run that starts from its first step."""
    numbers = []

    def play(chunk, state, *others):
        numbers.extend(chunk.numbers.tolist() if state is None else [])
        return playing.play(chunk, state, *others)

    monkeypatch.setattr(threads, "play", play)
    return numbers


def test_the_result_is_the_same_and_plain_xarray_opens_it(tmp_path):
    names = {"../../up": Tally(), "a/b\\c: é": Tally(bonus=0.9)}
    result = run(tmp_path / "out", names, final_state=True)
    assert_same(result, run(None, names))
    xr.testing.assert_identical(fa.load(tmp_path / "out"), result)
    xr.testing.assert_identical(fa.load(tmp_path / "out" / "result.nc"), result)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "out" / "result.nc"), result)
    xr.testing.assert_equal(run(tmp_path / "out", names, final_state=True).final, result.final)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_call_runs_only_what_is_new_and_a_smaller_one_loses_nothing(tmp_path, started):
    mdps = {"river": RIVER, "other": fa.instances.riverswim(3, small_reward=0.1)}
    learners = {"bold": Tally(bonus=0.9), "renamed": Tally()}
    expected = run(None, learners, 12, mdps)
    first = run(tmp_path)
    started.clear()
    assert_same(run(tmp_path, learners, 12, mdps), expected)
    assert sorted(started) == sorted([10, 11, *3 * list(range(12))])
    started.clear()
    few = run(tmp_path, seeds=[7, 2], width=None)
    assert_same(few, first.sel(seed=[7, 2]))
    assert few.width.item() == 4
    assert_same(fa.load(tmp_path), few)
    assert_same(run(tmp_path, learners, 12, mdps), expected)
    assert started == []
    xr.testing.assert_identical(fa.load(tmp_path / "earlier" / "1.nc"), first)


def test_a_grown_trial_is_repeated_at_a_faster_width_and_only_once(tmp_path, started):
    expected = run(None, seeds=9, width=None)
    assert run(tmp_path, seeds=2, width=None).width.item() == 1
    assert_same(run(tmp_path, seeds=9, width=None), expected)
    started.clear()
    assert [run(tmp_path, seeds=seeds, width=None).width.item() for seeds in (9, 2)] == [64, 64]
    assert started == []


def test_a_sweep_over_instances_in_shared_chunks_extends(tmp_path, started):
    mdps = [fa.instances.riverswim(3, small_reward=reward) for reward in (0.1, 0.2, 0.3)]
    run(tmp_path, fa.sweep(Tally(), bonus=[0.2, 0.4]), 1, mdps)
    started.clear()
    grid = fa.sweep(Tally(), bonus=[0.1, 0.2, 0.4])
    result = run(tmp_path, grid, 2, mdps)
    assert sorted(started) == 3 * [0] + 9 * [1]
    xr.testing.assert_allclose(result.regret, run(None, grid, 2, mdps).regret)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"steps": 2400}, "steps"),
        ({"record": [1, 2, 3]}, "record"),
        ({"known_rewards": False}, "known_rewards"),
        ({"known_successors": True}, "known_successors"),
        ({"final_state": True}, "final_state"),
        ({"width": 2}, "width"),
        ({"statistics": {"state": lambda probe: probe.state}}, "statistics"),
        ({"learners": {"mine": Tally(bonus=0.6)}}, "the parameter bonus"),
        ({"mdps": {"river": fa.instances.riverswim(3, small_reward=0.1)}}, "the model"),
    ],
)
def test_stale_work_is_named_and_neither_reused_nor_overwritten(tmp_path, started, change, named):
    first, files = run(tmp_path), contents(tmp_path)
    started.clear()
    with pytest.warns(UserWarning, match=f"'mine' on 'river' will run anew, for a change in: {named}"):
        run(tmp_path, **change)
    assert contents(tmp_path).items() > files.items()
    assert_same(run(tmp_path), first)
    assert sorted(started) == list(range(10))


CELL = """
import os, jax, jax.numpy as jnp, jaxrl_fa as fa
ACTION, TRACES = 0, []

@jax.jit
def choice():
    return jnp.int32(ACTION)

class Fixed(fa.learners.Learner):
    def act(self, view, memory, now):
        TRACES.append(1)
        return choice() + int(os.getenv("EXTRA_ACTION", 0))
"""
BANDIT = {"bandit": fa.TabularMDP(np.ones((1, 3, 1)), [[1, 0.75, 0.5]])}


def test_an_edit_in_a_notebook_runs_that_learner_alone(tmp_path, started, monkeypatch):
    cell = {"__name__": "__main__"}
    exec(CELL, cell)

    def regret(out=tmp_path):
        result = run(out, {"base": fa.learners.Optimal(), "mine": cell["Fixed"]()}, 1, BANDIT, 100)
        return result.regret.values[1, 0, 0, -1]

    assert regret() == regret() == 0
    cell["ACTION"] = 1
    with pytest.warns(UserWarning, match="^'mine' on 'bandit' will run anew, for a change in: .*ACTION in the code"):
        assert regret() == 25
    monkeypatch.setenv("EXTRA_ACTION", "1")
    with pytest.warns(UserWarning, match="something that the code reads"):
        assert regret() == 50
    assert len(started) == 4


def test_a_changed_global_is_seen_without_a_folder_too():
    cell = {"__name__": "__main__"}
    exec(CELL, cell)
    for cell["ACTION"] in (0, 2):
        assert run(None, cell["Fixed"](), 1, BANDIT, 100).regret.values.ravel()[-1] == 25 * cell["ACTION"]
    assert run(None, cell["Fixed"](), 1, BANDIT, 100).compile_seconds == 0


class Reading(fa.learners.Learner):
    file: str = ""

    def act(self, view, memory, now):
        return jax.numpy.asarray(np.loadtxt(self.file, int))[now.step]


@pytest.mark.parametrize("stored", [False, True])
def test_an_edit_in_a_file_that_the_learner_reads_is_seen(tmp_path, stored):
    def regret(action):
        np.savetxt(tmp_path / "actions.txt", action * (np.arange(5000) == 50), "%d")
        learner = Reading(file=str(tmp_path / "actions.txt"))
        return run(tmp_path / "out" if stored else None, learner, 1, BANDIT, 100).regret.values.ravel()[-1]

    assert regret(1) == 0.25
    with pytest.warns(UserWarning, match="something that the code reads") if stored else contextlib.nullcontext():
        assert regret(2) == 0.5


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["plain", "under jit"])
def test_an_edit_in_a_large_table_of_a_statistic_is_seen(wrap):
    def looked_up(value):
        table = np.where(np.arange(5000) == 100, value, 0.0)
        look_up = wrap(lambda step: jax.numpy.asarray(table)[step])
        result = run(None, Tally(), 1, BANDIT, 100, statistics={"entry": lambda probe: look_up(probe.step)})
        return result.entry.values.ravel()[-1]

    assert [looked_up(1), looked_up(2)] == [1, 2]


class Resolving(Tally):
    def resolve(self, view, bounds):
        return self.replace(bonus=float(os.getenv("RESOLVED_BONUS")))


def test_resolved_parameters_may_differ_by_rounding_alone(tmp_path, started, monkeypatch):
    for bonus in ("0.5", "0.50000000000001"):
        monkeypatch.setenv("RESOLVED_BONUS", bonus)
        run(tmp_path, Resolving(), 1)
    assert started == [0]
    monkeypatch.setenv("RESOLVED_BONUS", "0.5001")
    with pytest.warns(UserWarning, match="the resolved parameters"):
        run(tmp_path, Resolving(), 1)


def test_another_device_and_jax_are_recorded_and_another_library_runs_anew(tmp_path, started, monkeypatch):
    run(tmp_path, seeds=4)
    monkeypatch.setattr(jax, "__version__", "9.9")
    monkeypatch.setattr(batches, "trace", lambda layout: "as another JAX lowers it")
    monkeypatch.setattr(playing, "_origin", lambda device: {"device": "H100", "jax_version": "9.9"})
    result = run(tmp_path, seeds=6)
    assert started == list(range(6))
    assert result.device == "H100, cpu"
    assert "9.9" in result.jax_version
    monkeypatch.setattr(stores, "LIBRARY", "a later one")
    with pytest.warns(UserWarning, match="jaxrl_fa's code"):
        run(tmp_path, seeds=6)


def flip_a_bit(data):
    place = data.index(b"\n", data.index(b"<f8")) + 1  # the first number of an array
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-30], flip_a_bit],
    ids=["empty", "truncated", "one bit"],
)
def test_a_damaged_chunk_is_recomputed(tmp_path, started, damage):
    first = run(tmp_path, seeds=12)
    chunk = next((tmp_path / "work" / "chunks").iterdir())
    chunk.write_bytes(damage(chunk.read_bytes()))
    started.clear()
    assert_same(run(tmp_path, seeds=12), first)
    assert len(started) == 4


def fill_disk(monkeypatch, when):
    def fsync(descriptor):
        if when():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_full_disk_loses_nothing_and_load_says_that_the_result_is_partial(tmp_path, started, monkeypatch):
    expected = run()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left.*repeat the call"):
        fill_disk(patch, lambda: len(list(tmp_path.glob("work/chunks/*"))) == 1)
        run(tmp_path)
    with pytest.warns(UserWarning, match="partial: 6 of 10 runs"):
        partial = fa.load(tmp_path)
    done = (partial.status == "ok").values.ravel()
    assert partial.missing_runs == (partial.status == "not run").sum() == 6
    assert_same(partial.isel(seed=done), expected.isel(seed=done))
    assert partial.regret.isel(seed=~done).isnull().all()
    with pytest.raises(ValueError, match="6 of 10 runs are not finished"):
        fa.summary(partial)
    started.clear()
    assert_same(run(tmp_path), expected)
    assert len(started) == 6


def test_a_checkpoint_of_another_form_starts_its_runs_again(tmp_path, monkeypatch):
    expected, save = run(seeds=3), stores.Store.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(scheduling, "CHECKPOINT_SECONDS", 0.0)
        patch.setattr(stores.Store, "save_checkpoint", lambda self, chunk, state, _: save(self, chunk, state[1:], 0))
        fill_disk(patch, lambda: list(tmp_path.glob("work/checkpoints/*")))
        run(tmp_path, seeds=3)
    assert_same(run(tmp_path, seeds=3), expected)


@pytest.mark.parametrize(("truncated", "anew"), [(False, [3, 4]), (True, [0, 1, 2, 3, 4])])
def test_a_checkpoint_serves_a_larger_call_unless_it_is_damaged(tmp_path, started, monkeypatch, truncated, anew):
    expected = run(seeds=5)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(scheduling, "CHECKPOINT_SECONDS", 0.0)
        fill_disk(patch, lambda: list(tmp_path.glob("work/checkpoints/*")))
        run(tmp_path, seeds=3)
    (checkpoint,) = tmp_path.glob("work/checkpoints/*")
    os.truncate(checkpoint, checkpoint.stat().st_size - 100 * truncated)
    started.clear()
    assert_same(run(tmp_path, seeds=5), expected)
    assert sorted(started) == anew


def test_a_folder_of_format_1_loads_whole_and_in_part(tmp_path):
    # FixedPolicy(policy=[1]) on BANDIT, for 3 seeds at width 2.
    folder = shutil.copytree(STORED, tmp_path / "copy")
    whole = fa.load(folder)
    np.testing.assert_array_equal(whole.regret, np.broadcast_to([12.5, 25], (1, 1, 3, 2)))
    (folder / "result.nc").unlink()
    assert_same(fa.load(folder), whole)
    next(folder.glob("work/chunks/*")).unlink()
    with pytest.warns(UserWarning, match="partial"):
        assert fa.load(folder).regret.max() == 25


def test_a_pickle_in_a_chunk_is_not_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder = shutil.copytree(STORED, tmp_path / "copy")
    (folder / "result.nc").unlink()
    for path in folder.glob("work/chunks/*"):
        with np.load(path) as chunk:
            header = chunk["arr_0"]
        np.savez(path, header, np.array([Marker()]))
    with pytest.warns(UserWarning, match="3 of 3 runs"):
        fa.load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_later_format_is_refused(tmp_path):
    fa.load(STORED).assign_attrs(format_version=2).to_netcdf(tmp_path / "result.nc")
    with pytest.raises(ValueError, match="upgrade jaxrl_fa"):
        fa.load(tmp_path)
    (tmp_path / "work" / "entries").mkdir(parents=True)
    (tmp_path / "work" / "entries" / "1.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="upgrade jaxrl_fa"):
        run(tmp_path)


def test_mistakes_are_named(tmp_path):
    (tmp_path / "file").write_text("mine")
    for out, error, words in [
        (3, TypeError, "out must"),
        ("", ValueError, "empty"),
        (tmp_path / "file", ValueError, "a file"),
    ]:
        with pytest.raises(error, match=words):
            run(out)
    with pytest.raises(ValueError, match="cannot be stored"):
        run(tmp_path, statistics={"a/b": lambda probe: 0})
    with pytest.raises(FileNotFoundError, match="holds no run"):
        fa.load(tmp_path)
    with pytest.raises(ValueError, match="damaged or is no netCDF"):
        fa.load(tmp_path / "file")


def test_tuning_resumes_from_one_folder(tmp_path, started):
    def tune():
        grid = fa.sweep(Tally(), bonus=[0.1, 0.9])
        return fa.tune(RIVER, grid, 2000, 4, budget=16, record=4, width=4, out=tmp_path, progress=False)

    first = tune()
    started.clear()
    assert tune().best == first.best
    assert started == []
    assert_same(fa.load(tmp_path), first.result)


def test_a_try_at_another_width_does_not_displace_the_work_before_it(tmp_path, started):
    first = run(tmp_path)
    with pytest.warns(UserWarning, match="width"):
        run(tmp_path, seeds=2, width=2)
    started.clear()
    assert_same(run(tmp_path, width=None), first)
    assert started == []


def test_many_runs_of_width_1_are_no_trial(tmp_path, started):
    run(tmp_path, seeds=12, width=1)
    for seeds in (12, 14):
        assert run(tmp_path, seeds=seeds, width=None).width.item() == 1
    assert sorted(started) == list(range(14))


def test_another_jax_does_not_guess_what_the_code_read(tmp_path, monkeypatch):
    cell = {"__name__": "__main__"}
    exec(CELL, cell)

    def regret(action):
        monkeypatch.setenv("EXTRA_ACTION", action)
        return run(tmp_path, {"mine": cell["Fixed"]()}, 1, BANDIT, 100).regret.values.ravel()[-1]

    assert regret("0") == 0
    with pytest.warns(UserWarning, match="something that the code reads"):
        assert regret("1") == 25
    monkeypatch.setattr(jax, "__version__", "9.9")
    with pytest.warns(UserWarning, match="something that the code reads"):
        assert regret("0") == 0
    assert regret("0") == 0


def test_a_result_file_of_the_user_stays_where_it_is(tmp_path):
    xr.Dataset({"rain": ("day", [1.0, 2.0])}).to_netcdf(tmp_path / "result.nc")
    before = (tmp_path / "result.nc").read_bytes()
    with pytest.raises(ValueError, match="result.nc holds no result of fa.run.*pass another out"):
        run(tmp_path)
    assert (tmp_path / "result.nc").read_bytes() == before
    shutil.copy(STORED / "result.nc", tmp_path)
    run(tmp_path)
    assert_same(fa.load(tmp_path / "earlier" / "1.nc"), fa.load(STORED))


def test_an_edited_result_is_kept_and_an_unchanged_one_is_not_doubled(tmp_path):
    first = run(tmp_path)
    run(tmp_path)
    assert not (tmp_path / "earlier").exists()
    first.assign_attrs(note="mine").to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    run(tmp_path)
    assert fa.load(tmp_path / "earlier" / "1.nc").note == "mine"
    assert "note" not in fa.load(tmp_path).attrs
    with pytest.raises(ValueError, match="1 of 10 runs are not finished"):
        fa.summary(first.assign(status=first.status.where(first.seed > 0, "not run")))
