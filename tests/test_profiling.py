import gc
import gzip
import json
import math
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
from test_scaling import power, synthetic

import jaxrl_fa as fa
from jaxrl_fa import cli, compat
from jaxrl_fa.experiments import programs
from jaxrl_fa.profiling import stand_ins
from jaxrl_fa.profiling.batches import Batch
from jaxrl_fa.profiling.split import divided

PARTS = ["acting_seconds", "updating_seconds", "planning_seconds", "waiting_seconds"]
QUIET = {"width": 4, "progress": False}
SEEDS = np.arange(4, dtype=np.uint32)


class Memory(NamedTuple):
    gram: jax.Array
    plans: jax.Array
    refreshes: jax.Array


class Gram(fa.learners.Learner):
    """Holds d² numbers. It plans before steps 1, 17, 33, ... and refreshes before steps 50, 100, ..."""

    model_class = "linear"
    lost_at: float = fa.learners.number(1e9)

    def start(self, view, now):
        return Memory(jnp.eye(view.dim), jnp.int32(0), jnp.int32(0))

    def act(self, view, memory, now):
        choice = (jnp.sin(memory.gram).sum() > 0) + memory.plans + memory.refreshes
        return jnp.where(now.step < self.lost_at, choice % view.actions, -1)

    def observe(self, view, memory, now, outcome):
        row = now.active * view.features[now.state, outcome.action]
        with jax.named_scope("rank_one"):
            return memory._replace(gram=memory.gram + jnp.outer(row, row))

    def wants_plan(self, view, memory, now):
        return now.step > 16 * memory.plans

    def plan(self, view, memory, now):
        return memory._replace(plans=memory.plans + 1), jnp.bool_(True)

    def wants_refresh(self, view, memory, now):
        return now.step // 50 > memory.refreshes

    def refresh(self, view, memory, now):
        return memory._replace(refreshes=memory.refreshes + 1)


def model(dim=64):
    return fa.instances.random_linear(states=3, actions=2, dim=dim)


def whole_batch(dim=64, steps=128):
    prepared, learner = fa.prepare(model(dim), Gram(), steps=steps, record=1)
    return Batch(prepared, stand_ins.whole(learner), 0, SEEDS)


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return tmp_path_factory.mktemp("traces")


@pytest.fixture(scope="module")
def result(traces):
    return fa.scaling(model(), {"../a $b": Gram()}, [128, 1280], 6, trace=traces, **QUIET)


def test_the_parts_add_up_and_memory_does_not_grow_with_the_steps(result):
    assert (result[PARTS].to_dataarray() >= 0).all()
    np.testing.assert_allclose(result[PARTS].to_dataarray().sum("variable"), result.step_seconds, equal_nan=False)
    assert result.batch.values.tolist() == [[4, 4]]
    assert result.peak_bytes[0, 0] == result.peak_bytes[0, 1] > 4 * 64**2 * 8
    # The second point compiled nothing, and has the time that its program took at the first.
    assert result.compile_seconds[0, 0] == result.compile_seconds[0, 1] > 0


def test_the_timed_batch_is_the_real_run(result):
    with fa.float64():
        _, curves = whole_batch().play(128)
    real = result.sel(point=128).isel(learner=0, instance=0, seed=slice(4))
    np.testing.assert_allclose(np.asarray(curves.gap_regret)[:, -1], real.gap_regret, rtol=1e-12)
    assert np.asarray(curves.plans).tolist() == real.plans.values.tolist() == [8] * 4
    # Each of the 10 pauses or ends costs the rest of a block of 32.
    assert np.asarray(curves.memory.turns).tolist() == [10 * 32] * 4
    turn = result.acting_seconds + result.updating_seconds
    assert (result.waiting_seconds / turn)[0, 0] == pytest.approx(320 / 128 - 1)


def test_the_reduced_batches_leave_out_their_part_and_no_more():
    with fa.float64():
        whole = whole_batch()
        given = whole.play(128)[1].memory.memory
        parts = {"learner": Gram(), "memory": given, "never": np.False_}
        batches = [Batch(whole.prepared, kind(**parts), 0, SEEDS) for kind in (stand_ins.Acting, stand_ins.Updating)]
        acted, updated = (jax.device_get(batch.play(256)[1]) for batch in batches)
    assert not acted.plans.any() and not updated.plans.any()
    assert acted.memory.turns.tolist() == updated.memory.turns.tolist() == [256] * 4
    np.testing.assert_array_equal(acted.memory.memory.gram, given.gram)
    assert (updated.memory.memory.gram.trace(axis1=1, axis2=2) > np.asarray(given.gram).trace(axis1=1, axis2=2)).all()
    # With a frozen memory, the sine of it must still be taken in the loop over the steps.
    blocks = batches[0].program.compiled.as_text().split("\n\n")
    bodies = {block.split()[0]: block for block in blocks if block.strip()}
    (sine,) = [name for name, block in bodies.items() if " sine(" in block]
    (caller,) = [block for block in bodies.values() if f"calls={sine}," in block]
    assert " while(" not in caller and "rank_one" not in "".join(blocks[3:])


def test_a_stand_in_passes_on_every_call_of_the_engine():
    on_the_host = {"replace", "with_defaults", "parameters", "numbers", "changes", "resolve", "settings", "card"}
    on_the_host |= {"model_class"}  # which chooses the view, before the loop
    interface = {name for name in vars(fa.learners.Learner) if not name.startswith("_")} - on_the_host
    passed_on = {name for kind in stand_ins.Refreshing.__mro__[:3] for name in vars(kind)}
    assert interface - passed_on == {"estimate"}  # which only statistics call


def test_memory_is_that_of_the_point_and_grows_as_the_learner_s_does():
    with fa.float64():
        large, small = (compat.peak_bytes(whole_batch(dim).program.compiled) for dim in (256, 64))
    assert math.log(large / small, 4) == pytest.approx(2, abs=0.1)
    assert 1 < large / (4 * 256**2 * 8) < 8  # copies of the four runs' matrices


def test_a_trace_names_operations_by_their_scopes(result, traces):
    folders = sorted(path.parent.relative_to(traces).as_posix() for path in traces.rglob("scopes.json.gz"))
    assert folders == ["steps=128/1-.._a_b", "steps=1280/1-.._a_b"]
    assert len(list(traces.rglob("*.xplane.pb"))) == 2
    events = json.loads(gzip.decompress((traces / folders[0] / "scopes.json.gz").read_bytes()))["traceEvents"]
    assert sum("rank_one/" in event.get("name", "") for event in events) >= 320


def test_the_trace_of_a_single_run_shows_its_steps_too(tmp_path):
    fa.scaling(model(), Gram(), [128, 256], 1, trace=tmp_path, progress=False)
    events = json.loads(gzip.decompress(min(tmp_path.rglob("scopes.json.gz")).read_bytes()))["traceEvents"]
    assert sum("rank_one/" in event.get("name", "") for event in events) >= 128


def test_a_failed_batch_has_no_times_and_spares_the_others():
    learners = {"lost": Gram(lost_at=200), "sound": Gram()}
    table = fa.profile(fa.scaling(model(), learners, [128, 256], 4, on_failure="keep", **QUIET))
    columns = ["gap_regret", "step_ns", "plan_ns"]
    assert table.loc[("lost", 256), columns].isna().all()
    assert table.loc[[("lost", 128), ("sound", 256)], columns].notna().all(axis=None)


def test_seeds_are_swept_and_a_cached_compile_is_not_called_free(result, tmp_path):
    swept = fa.scaling(model(), Gram(), 128, [6, 3], profile=False, **QUIET)
    swept.to_netcdf(tmp_path / "seeds.nc")
    table = fa.profile(xr.load_dataset(tmp_path / "seeds.nc")).loc["Gram"]
    runs = result.gap_regret.sel(point=128).values.ravel()
    assert table.index.tolist() == [3, 6, "exponent"]
    assert table.gap_regret.tolist() == pytest.approx([runs[:3].mean(), runs.mean(), np.nan], nan_ok=True)
    assert table.gap_regret_ci[3] == pytest.approx(scipy.stats.sem(runs[:3]) * scipy.stats.t.ppf(0.975, 2))
    assert table.compile_s.isna().all()
    with pytest.raises(ValueError, match="no exponent in the number of seeds"):
        fa.exponent(swept)


@pytest.mark.parametrize(
    ("timings", "parts"),
    [
        ((100, 10, 40, 1.5, True), (10, 30, 40, 20)),
        ((45, 10, 40, 1.5, True), (7.5, 22.5, 0, 15)),
        ((50, 10, 40, 1, False), (12.5, 37.5, 0, 0)),
        ((100, 41, 40, 1, True), (40, 0, 60, 0)),
        ((100, 10, math.nan, 1, True), [math.nan] * 4),
    ],
)
def test_a_step_is_divided(timings, parts):
    assert divided(*timings) == pytest.approx((timings[0], *parts), nan_ok=True)


@pytest.fixture
def made_up():
    dims = np.array([4, 16, 8])
    costs = {
        "compute_seconds": dims / 2,
        "compile_seconds": dims**0.0,
        "peak_bytes": 1e6 * dims**2,
        "batch": 64 // dims,
    }
    costs |= {"acting_seconds": 1e-9 * dims**0.0, "updating_seconds": 1e-9 * dims**2, "waiting_seconds": 0.0 * dims}
    costs |= {"planning_seconds": 1e-10 * dims}
    costs["step_seconds"] = sum(costs[name] for name in PARTS)
    result = synthetic(power(dims, 0.5), dims, "dim", ("UCMNLK", "Optimal"), dim=dims[:, None]).copy(deep=True)
    result.gap_regret[1] = 0
    result = result.assign({name: (("learner", "point"), [values] * 2) for name, values in costs.items()})
    return result.assign_coords(learner=["_a", r"=$\b$"])


def test_the_table_has_each_point_and_the_exponents_that_can_be_trusted(made_up, tmp_path):
    table = fa.profile(made_up)
    assert table.loc[("_a", 8), ["memory_MB", "update_ns", "batch"]].tolist() == pytest.approx([64, 64, 8])
    exponents = table.xs("exponent", level="dim")
    fitted = ["gap_regret", "runs_s", "compile_s", "memory_MB", "update_ns"]
    assert exponents.iloc[0][fitted].tolist() == pytest.approx([0.5, 1, 0, 2, 2])
    assert exponents[["plan_ns", "wait_ns"]].isna().all(axis=None)  # too small a share, and 0
    assert np.isnan(exponents.gap_regret.iloc[1]) and exponents.memory_MB.iloc[1] == pytest.approx(2)
    fa.stats.export(table, tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").dim.tolist() == ["4", "8", "16", "exponent"] * 2
    assert r"| \_a | exponent | 0.5000 ± 0 | 1.00 |" in fa.stats.export(table, format="markdown")


def test_the_figure_draws_the_table(made_up):
    figure = fa.plot.profile(made_up)
    figure.canvas.draw()
    memory = figure.axes[3]
    assert memory.lines[0].get_xydata().tolist() == [[4, 16], [8, 64], [16, 256]]
    assert [text.get_text() for text in memory.get_legend().get_texts()] == ["slope 2.00"] * 2
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["_a", r"=\$\b\$"]
    plt.close(figure)


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["jaxrl-fa", "scaling", *map(str, arguments)])
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code


def test_the_command_gives_what_python_does(monkeypatch, capsys, tmp_path):
    options = "-l", "Uniform", "--steps", "1e2", "--seeds", 3, "--no-profile", "--against", "states"
    assert command(monkeypatch, "random_mnl(3, 2, 2, theta_norm=[1, 4])", *options, "--table", tmp_path / "t.csv") == 0
    assert "states is the same at every point" in capsys.readouterr().out  # and the runs are not lost
    table = pd.read_csv(tmp_path / "t.csv", index_col="theta_norm")
    alone = fa.run(fa.instances.random_mnl(3, 2, 2, theta_norm=4), fa.learners.Uniform(), 100, 3, record=1)
    assert table.gap_regret["4"] == pytest.approx(alone.gap_regret.mean().item())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["riverswim"], "got none"),
        (["riverswim(states=[3, 4])", "--steps", "1e3,1e4"], "got states and steps"),
        (["grid_world(slip=[0, 0.1])"], "Each swept slip must lie in (0"),
        (["random_mnl(seed=[1, 2])"], "use --instances"),
        (["riverswim", "--seeds", "8,16", "--against", "d"], "--against must be one of"),
        (["riverswim", "--seeds", "8,16", "--figure", "a.doc"], "--figure"),
    ],
)
def test_the_command_names_a_mistake(monkeypatch, arguments, words):
    assert words in command(monkeypatch, *arguments)


@pytest.mark.skipif(sys.platform != "linux", reason="counts the memory maps in /proc")
def test_runs_and_profiles_share_one_bound_which_frees_their_memory_maps():
    def code_maps():
        gc.collect()
        return Path("/proc/self/maps").read_text().count(" r-xp ")

    def others(count):
        filler = programs.Cached(lambda number: None)
        for number in range(count):
            filler(number)

    def compiles():
        before = programs.Cached.cache_info().misses
        fa.run(model(), Gram(), 128, 4, record=1, **QUIET)
        with fa.float64():
            whole_batch()
        return programs.Cached.cache_info().misses - before

    compiles()
    others(programs.MOST_PROGRAMS)
    without = code_maps()
    assert compiles() == 2
    held = code_maps() - without
    others(programs.MOST_PROGRAMS - 2)
    assert compiles() == 0
    others(programs.MOST_PROGRAMS)
    assert code_maps() - without < held / 10
