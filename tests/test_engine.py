import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from examples import awkward, deterministic, infinite_diameter, missing_action, periodic

import jaxrl_fa as fa
from jaxrl_fa.learners import LSCVIUCB, UCLKC, UCMNLK, UCRL2, FixedPolicy, Learner, Optimal, Uniform

CENTRAL = [
    (fa.instances.random_linear, LSCVIUCB),
    (fa.instances.random_mixture, UCLKC),
    (fa.instances.random_mnl, UCMNLK),
    (fa.instances.random_mnl, UCRL2),
]
TRACE = {"state": lambda run: run.state, "action": lambda run: run.action}


def run(*arguments, **options):
    return fa.run(*arguments, progress=False, **options)


@pytest.mark.parametrize(("family", "kind"), CENTRAL)
def test_a_run_depends_on_nothing_else_in_its_batch_and_compiles_once(family, kind):
    mdp, other = family(8, 3, dim=4, seed=0), family(8, 3, dim=4, seed=1)
    crowd = run({"other": other, "mine": mdp}, {"greedy": kind(bonus=0), "mine": kind()}, 3000, 40, width=16)
    compilations = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: compilations.append(event) if "backend_compile" in event else None
    )
    few = run({"mine": mdp}, {"mine": kind()}, 3000, [33, 2, 17], width=16)
    run(family(8, 3, dim=4, seed=2), kind(bonus=0.5), 3000, 5, seed=7, width=16)
    assert compilations == []
    assert crowd.compile_seconds.values[1] == few.compile_seconds.item() == 0
    chosen = crowd.sel(learner=["mine"], instance=["mine"], seed=[33, 2, 17])
    for name in ("regret", "gap_regret", "plans"):
        xr.testing.assert_equal(few[name], chosen[name])
    assert len(np.unique(few.regret.isel(step=-1))) == 3


@pytest.mark.parametrize(("family", "kind"), CENTRAL[:3])
def test_instances_that_share_a_batch_run_as_they_do_alone(family, kind):
    mdps = {str(seed): family(8, 3, dim=4, seed=seed) for seed in range(5)}
    together, alone = run(mdps, kind(), 3000, 2, width=16), run({"3": mdps["3"]}, kind(), 3000, 2, width=16)
    xr.testing.assert_allclose(together.regret.sel(instance=["3"]), alone.regret, atol=1e-9)


def test_simulate_is_pure_and_matches_run_under_any_nesting():
    mdp = fa.instances.random_mnl(8, 3, dim=4)
    expected = run(mdp, [UCMNLK(), UCMNLK(bonus=0)], 3000, 3, width=16).regret.values[:, 0]
    prepared, learner = fa.prepare(mdp, UCMNLK(), steps=3000)
    with fa.float64():
        keys = jax.vmap(lambda number: fa.run_key(0, number))(jnp.arange(3))
        one = jax.jit(fa.simulate)(prepared, learner, keys[1])
        over_seeds = jax.vmap(lambda bonus, key: fa.simulate(prepared, learner.replace(bonus=bonus), key), (None, 0))
        grid = jax.jit(jax.vmap(over_seeds, (0, None)))(jnp.array([1.0, 0.0]), keys)
    np.testing.assert_allclose(one.regret, expected[0, 1], atol=1e-9)
    np.testing.assert_allclose(grid.regret, expected, atol=1e-9)
    with pytest.raises(TypeError, match=r"with fa.float64\(\)"):
        fa.simulate(prepared, learner, jax.random.key(0))


def test_regret_is_the_sum_over_the_trajectory():
    mdp = awkward(1)
    result = run(mdp, Uniform(), 400, 3, record=400, statistics=TRACE).isel(learner=0, instance=0)
    states = np.hstack([np.zeros((3, 1), int), result.state.values[:, :-1].astype(int)])
    actions = result.action.values.astype(int)
    assert mdp.allowed[states, actions].all()
    assert (mdp.transitions[states, actions, result.state.values.astype(int)] > 0).all()
    np.testing.assert_allclose(result.regret, (result.gain.item() - mdp.rewards[states, actions]).cumsum(1), atol=1e-9)
    sparse = run(mdp, Uniform(), 400, 3, record=[7, 133]).isel(learner=0, instance=0)
    xr.testing.assert_allclose(sparse.gap_regret, result.gap_regret.sel(step=[7, 133, 400]))


def test_uniform_play_loses_its_known_share_and_optimal_play_nothing():
    result = run(fa.instances.two_state_mnl(4, 10, gap=0.08), [Uniform(), Optimal()], 20_000, 256)
    last = result.isel(step=-1, instance=0)
    np.testing.assert_allclose(last.regret.mean("seed") / 20_000, [0.1294, 0], atol=0.002)
    np.testing.assert_allclose(last.gap_regret.mean("seed") / 20_000, [0.1294, 0], atol=0.001)
    assert (result.gap_regret.sel(learner="Optimal") == 0).all()
    assert (last.regret.sel(learner="Optimal") < 0).any()


def test_learners_and_classes_share_the_noise():
    rivers = [fa.instances.riverswim(6, model) for model in ("tabular", "linear", "mnl")]
    regret = run(rivers, [Optimal(), FixedPolicy(policy=[1] * 6)], 500, 4).regret.values
    np.testing.assert_allclose(regret, np.broadcast_to(regret[0, 0], regret.shape), atol=1e-9)


def test_a_statistic_sees_the_present_value_of_what_it_reads():
    target = np.zeros(200)
    statistics = {"seen": lambda probe: jnp.asarray(target)[199 - probe.state]}
    for value in (1.0, 2.0):
        target = np.append(np.zeros(198), [value, value])
        assert (run(periodic(), Optimal(), 4, 1, statistics=statistics).seen == value).all()
    assert run(periodic(), Optimal(), 4, 1, statistics=statistics).compile_seconds == 0


def test_the_start_is_drawn_from_its_distribution():
    mdp = deterministic([[0], [1], [2]], np.zeros((3, 1)), start=[0.2, 0.0, 0.8])
    states = run(mdp, Optimal(), 1, 4000, statistics=TRACE).state.values.ravel()
    np.testing.assert_allclose(np.bincount(states.astype(int)) / 4000, [0.2, 0, 0.8], atol=0.02)


@pytest.mark.parametrize(("family", "kind"), CENTRAL)
def test_units_of_rewards_and_features_do_not_matter(family, kind):
    mdp = family(8, 3, dim=4, seed=0)
    rest = (mdp.mu / 100,) if kind is LSCVIUCB else (mdp.theta / 100,)
    lists = () if kind is LSCVIUCB else (mdp.successors,)
    scaled = type(mdp)(100 * mdp.features, *rest, 1000 * mdp.rewards - 300, *lists)
    plain, other = (run(model, kind(), 3000, 16, width=16).regret.values for model in (mdp, scaled))
    np.testing.assert_allclose(other / 1000, plain, atol=1e-6)


@pytest.mark.parametrize("kind", [LSCVIUCB, UCLKC, UCMNLK, UCRL2])
def test_degenerate_models(kind):
    bandit = fa.TabularMDP(np.ones((1, 2, 1)), [[0.9, 0.6]])
    result = run([bandit, missing_action(), infinite_diameter()], kind(), 2000, 4, record=[1000], width=4)
    assert (result.gap_regret.diff("step") < 2).all()


@pytest.mark.parametrize("steps", [1, 2])
def test_the_shortest_runs(steps):
    result = run(periodic(), [LSCVIUCB(), UCLKC(), UCMNLK(), UCRL2()], steps, 1, record=1, width=1)
    np.testing.assert_allclose(result.regret.values.ravel(), -0.5 * (steps % 2), atol=1e-9)


@pytest.mark.timeout(180)
@pytest.mark.parametrize(("family", "kind"), CENTRAL[:3])
def test_several_threads_at_large_d_do_not_deadlock(family, kind):
    result = run(family(20, 3, dim=40), kind(), 1500, 32, width=8)
    assert (result.plans > 40).all()


class Wayward(Learner):
    """Plays `action` at step 50 in the runs whose draw is low."""

    action: float = 1.0

    def act(self, view, memory, now):
        return jnp.where((now.step == 50) & (now.uniform() < 0.5), self.action, 0)


class Diverging(Learner):
    def start(self, view, now):
        return jnp.ones(())

    def act(self, view, memory, now):
        return jnp.int32(0)

    def wants_plan(self, view, memory, now):
        return jnp.bool_(True)

    def plan(self, view, memory, now):
        return jnp.log(memory), jnp.bool_(True)


@pytest.mark.parametrize("action", [1, 2, -1])
def test_an_illegal_action_fails_its_run_alone(action):
    mdp = deterministic([[0, 0]], [[1, 0]], allowed=[[True, False]])
    with pytest.raises(RuntimeError, match=r"of 16 runs failed.*learner 'mine', instance 'one', seed \d+: illegal"):
        run({"one": mdp}, {"mine": Wayward(action=action)}, 100, 16, record=[49])
    result = run(mdp, Wayward(action=action), 100, 16, record=[49], on_failure="keep")
    failed = result.status != "ok"
    assert 0 < failed.sum() < 16
    assert (result.regret.sel(step=49) == 0).all()
    assert (result.regret.sel(step=100).isnull() == failed).all()
    with pytest.raises(ValueError, match="would mislead"):
        fa.summary(result)


def test_nan_in_a_learner_fails_its_run():
    with pytest.raises(RuntimeError, match="NaN in the learner's memory"):
        run(periodic(), Diverging(), 100, 2)


def test_a_result_holds_what_is_needed_to_run_it_again():
    mdp = fa.instances.random_mnl(8, 3, dim=4)
    first = run(mdp, UCMNLK(), 3000, [5, 9], seed=3, width=16, final_state=True)
    assert first.regret.dims == ("learner", "instance", "seed", "step")
    assert first.told.item() == "rewards, features, successors"
    assert first.final_policy.shape == (1, 1, 2, 8)
    learner = getattr(fa.learners, first.algorithm.item())(**json.loads(first.parameters.item()))
    assert None not in learner.parameters().values()
    options = {"seed": first.base_seed, "record": first.step, "width": first.width.item()}
    np.testing.assert_array_equal(run(mdp, learner, 3000, first.seed, **options).regret, first.regret)
    assert not np.array_equal(run(mdp, learner, 3000, [5, 9], width=16).regret, first.regret)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"steps": 0}, ValueError, "steps must be a whole number from 1"),
        ({"steps": 10.5}, ValueError, "steps must be a whole number"),
        ({"steps": "many"}, TypeError, "steps must be a whole number"),
        ({"seeds": 0}, ValueError, "seeds must be a whole number from 1"),
        ({"seeds": [1, 2, 1]}, ValueError, "seeds lists 1 more than once"),
        ({"seeds": [1, -2]}, ValueError, r"seeds\[1\]"),
        ({"seeds": 10**7}, ValueError, "lower record or seeds"),
        ({"record": [5, 20_000]}, ValueError, r"record\[1\] is 20000; use whole steps from 1 to 10000"),
        ({"learners": UCRL2}, TypeError, r"call it, as in UCRL2\(\)"),
        ({"learners": []}, ValueError, "learners is empty"),
        ({"learners": FixedPolicy(policy=[0, 1])}, ValueError, r"policy\[1\] plays action 1, which is not allowed"),
        ({"mdps": [np.eye(2)]}, TypeError, r"mdps\[0\] must be a model"),
        ({"setting": fa.Discounted(0.9)}, ValueError, "use setting=AverageReward"),
        ({"statistics": {"regret": len}}, ValueError, "rename it"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        run(**{"mdps": missing_action(), "learners": UCRL2()} | options)


@pytest.mark.parametrize(
    "options", [{"bonus": -1}, {"bonus": np.nan}, {"variant": "mine"}, {"theory": 1}, {"theory": True, "radius": 2}]
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        UCMNLK(**options)


def test_importing_and_running_leave_the_configuration_of_jax_alone():
    run(periodic(), Optimal(), 10, 1)
    assert jnp.zeros(1).dtype == jnp.float32
