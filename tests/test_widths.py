import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tally import RIVER, Tally

import jaxrl_fa as fa
from jaxrl_fa import compat
from jaxrl_fa.engine import Prepared
from jaxrl_fa.experiments import programs
from jaxrl_fa.experiments.chunks import Case, as_arrays, layout_of
from jaxrl_fa.experiments.widths import Machine, default_width


def run(learner, seeds, **options):
    return fa.run(RIVER, learner, 100, seeds, record=1, progress=False, **options)


class Hoarder(Tally):
    floats: int = fa.learners.size()

    def start(self, view, now):
        return jnp.zeros(self.floats)

    def act(self, view, memory, now):
        return memory[now.step] > 0


class Sorter(Tally):
    """Its memory is one number, and each step needs 8 MB of scratch."""

    def act(self, view, memory, now):
        return jnp.cumsum(now.uniform(2**20))[now.step] > 1


def test_the_width_follows_the_number_of_runs_and_not_of_cores(monkeypatch):
    assert [run(Tally(), seeds).width.item() for seeds in (1, 100, 1000)] == [1, 64, 256]
    monkeypatch.setattr(compat, "cores", lambda: 48)
    again = [run(Tally(), seeds) for seeds in (8, 9, 511, 5000)]
    assert [result.width.item() for result in again] == [1, 64, 64, 256]
    assert not any(result.compile_seconds.item() for result in again)


@pytest.mark.parametrize(
    ("floats", "widths"), [(100, [256, 4096, 4096, 32768]), (400_000, [16, 512, 1024, 1024])], ids=["light", "heavy"]
)
def test_an_accelerator_pads_only_light_runs(floats, widths):
    layout = layout_of(as_arrays(Case(*fa.prepare(RIVER, Hoarder(floats=floats), steps=100))))
    assert [default_width(layout, runs, Machine("gpu", 2**36)) for runs in (10, 300, 1024, 10**5)] == widths


@pytest.mark.parametrize(("whole_loops", "widths"), [(True, [1, 256]), (False, [32, 256])])
def test_a_wide_mixture_plays_alone_only_on_a_cpu_that_compiles_loops_whole(monkeypatch, whole_loops, widths):
    monkeypatch.setattr(compat, "compiles_whole_loops", lambda: whole_loops)
    case = Case(*fa.prepare(fa.instances.random_mixture(20, 4, 4, 32), fa.learners.UCLKC(), steps=100))
    hosts = Machine("cpu", 2**36), Machine("gpu", 2**36)
    assert [default_width(layout_of(as_arrays(case)), 100, host) for host in hosts] == widths


def test_learners_that_compile_side_by_side_compile_once_and_give_their_own_results():
    learners = {"a": Hoarder(floats=201), "twin": Hoarder(floats=201), "b": fa.learners.UCRL2()}
    programs._kept.cache_clear()
    together = run(learners, 9)
    assert programs.Cached.cache_info().misses == 2
    assert (together.compile_seconds > 0).values.tolist() == [True, False, True]
    programs._kept.cache_clear()
    for name, learner in learners.items():
        np.testing.assert_array_equal(run(learner, 9).regret[0], together.regret.sel(learner=name))


def test_scratch_memory_narrows_a_chunk_and_refuses_a_width_that_cannot_fit(monkeypatch):
    monkeypatch.setattr(compat, "memory", lambda device: 10**8)
    assert 1 <= fa.run(RIVER, Sorter(), 1, 9, progress=False).width.item() <= 4
    with pytest.raises(ValueError, match=r"64 runs at once need about .* GB, and the device has 0.1 GB; pass a lower"):
        fa.run(RIVER, Sorter(), 1, 9, width=64, progress=False)


def test_a_run_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"Hoarder.* on .*: one run needs about 8,000.0 GB"):
        run(Hoarder(floats=10**12), 100)


def test_all_chunks_and_threads_share_one_copy_of_the_model(monkeypatch):
    put, copies = jax.device_put, []

    def counting(tree, *others):
        prepared = getattr(tree, "prepared", tree)
        if isinstance(prepared, Prepared) and not isinstance(prepared.start, jax.Array):
            copies.append(prepared.start.shape)
        return put(tree, *others)

    monkeypatch.setattr(jax, "device_put", counting)
    monkeypatch.setattr(compat, "cores", lambda: 4)
    run(Tally(), 500)
    assert copies == [(RIVER.states,)]
