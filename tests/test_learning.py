import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_fa as fa
from jaxrl_fa.learners import LSCVIUCB, UCLKC, UCMNLK, UCRL2

ERROR = {"error": lambda run: jnp.linalg.norm(run.estimate - run.parameter)}


def final_regret(mdp, learner, steps):
    result = fa.run(mdp, learner, steps, 32, record=1, width=16, progress=False)
    return result.gap_regret.mean().item()


@pytest.mark.parametrize(
    ("mdp", "kind"),
    [
        (fa.instances.decoy_linear(), LSCVIUCB),
        (fa.instances.decoy_mixture(), UCLKC),
        (fa.instances.decoy_mnl(), UCMNLK),
    ],
    ids=repr,
)
def test_defaults_learn_where_greedy_play_does_not(mdp, kind):
    greedy, greedy_longer = (final_regret(mdp, kind(bonus=0), steps) for steps in (10_000, 40_000))
    assert greedy > 500
    assert greedy_longer > 3.8 * greedy
    shorter, longer = (final_regret(mdp, kind(), steps) for steps in (100_000, 400_000))
    assert longer <= 2.2 * shorter
    assert shorter < final_regret(mdp, UCRL2(), 100_000) / 2
    assert longer < final_regret(mdp, UCRL2(), 400_000) / 2


@pytest.mark.parametrize(
    ("mdp", "learner"),
    [
        (fa.instances.random_linear(12, 3, 4), LSCVIUCB()),
        (fa.instances.random_mixture(12, 3, dim=4), UCLKC()),
        (fa.instances.random_mnl(12, 3, dim=4), UCMNLK()),
        (fa.instances.random_linear(3, 1, 2), UCRL2()),
    ],
    ids=repr,
)
def test_estimates_converge_at_the_parametric_rate(mdp, learner):
    result = fa.run(mdp, learner, 1_000_000, 16, record=[1000], statistics=ERROR, width=16, progress=False)
    early, late = result.error.mean("seed").values.ravel()
    assert late < early / 15
    assert late < 0.02 * np.linalg.norm(fa.prepare(mdp, learner, steps=1)[0].parameter)


@pytest.mark.parametrize(
    ("mdp", "kind"),
    [(fa.instances.riverswim(6, "linear"), LSCVIUCB), (fa.instances.two_state_mixture(4, 50), UCLKC)],
    ids=["linear", "mixture"],
)
def test_following_the_noise_pays_where_the_span_is_large(mdp, kind):
    assert final_regret(mdp, kind(), 100_000) < final_regret(mdp, kind(adaptive=False), 100_000) / 2


def test_only_the_practical_default_adapts():
    mdp = fa.instances.riverswim()
    for options, adaptive in [({}, True), ({"theory": True}, False), ({"variant": "paper"}, False)]:
        assert [fa.prepare(mdp, kind(**options), steps=10)[1].adaptive for kind in (LSCVIUCB, UCLKC, UCMNLK)] == [
            adaptive
        ] * 3
    with pytest.raises(ValueError, match="prior enters only the adaptive bonus"):
        fa.prepare(mdp, LSCVIUCB(theory=True, prior=2), steps=10)


@pytest.mark.parametrize("kind", [LSCVIUCB, UCLKC, UCMNLK])
def test_an_explicit_adaptive_is_never_overridden(kind):
    assert fa.prepare(fa.instances.riverswim(), kind(adaptive=True), steps=10)[1].adaptive is True
    for options, named in [({"theory": True}, "theory=True"), ({"variant": "paper"}, 'variant="paper"')]:
        with pytest.raises(ValueError, match=f"adaptive=True .* {named}"):
            kind(adaptive=True, **options)


def test_ucrl2_learns_riverswim_where_greedy_play_does_not():
    mdp = fa.instances.riverswim()
    assert final_regret(mdp, UCRL2(), 100_000) < 500
    assert final_regret(mdp, UCRL2(bonus=0), 100_000) > 1000


def test_more_optimism_leaves_no_mixture_run_stuck():
    # Clamping to the range of V over all states, not the pair's successors, sticks runs at the left bank here.
    result = fa.run(fa.instances.riverswim(model="mixture"), UCLKC(bonus=3), 100_000, 32, width=16, progress=False)
    assert result.gap_regret.max() < 1000


@pytest.mark.parametrize("learner", [UCMNLK(), UCLKC(theory=True)], ids=repr)
def test_a_first_plan_that_teaches_nothing_is_already_accurate(learner):
    # Staying put pays 0.95 and has nothing to learn; a loose first plan never sees that moving on pays 1.
    stay, moves = np.eye(2), np.array([[0.7, 0.3], [0.3, 0.7]])
    features = np.stack([np.stack([stay, stay], axis=-1), np.stack([moves, moves[:, ::-1]], axis=-1)], axis=1)
    mdp = fa.LinearMixtureMDP(features, [0.5, 0.5], [[0.95, 0], [1, 0]])
    assert final_regret(mdp, learner, 20_000) < 10
