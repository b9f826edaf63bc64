import numpy as np
import pytest

import jaxrl_fa as fa
from jaxrl_fa.planning import structure
from jaxrl_fa.planning.oracle import average_reward_oracle

FAMILIES = [name for name in fa.instances.__all__ if name.startswith(("random_", "decoy_"))]


def expected_regret(mdp, policy, steps):
    chain, paid = np.einsum("sa,sat->st", policy, mdp.kernel.dense()), (policy * mdp.rewards).sum(axis=1)
    occupancy, total = mdp.start, 0.0
    for _ in range(steps):
        occupancy, total = occupancy @ chain, total + occupancy @ paid
    return steps * average_reward_oracle(mdp).gain - total


@pytest.mark.parametrize("model", ["tabular", "linear", "mixture", "mnl"])
def test_riverswim_is_one_process_in_every_class(model):
    mdp = fa.instances.riverswim(4, model)
    right = [[0.4, 0.6, 0, 0], [0.05, 0.6, 0.35, 0], [0, 0.05, 0.6, 0.35], [0, 0, 0.4, 0.6]]
    assert mdp.model_class == model
    np.testing.assert_allclose(mdp.kernel.dense(), np.stack([np.eye(4)[[0, 0, 1, 2]], right], axis=1), atol=1e-15)
    np.testing.assert_array_equal(mdp.rewards, [[0.005, 0], [0, 0], [0, 0], [0, 1]])


def test_two_state_mnl():
    assert average_reward_oracle(fa.instances.two_state_mnl(8, 101, steps=10**6)).gain == pytest.approx(
        0.50074114, abs=1e-8
    )
    mdp = fa.instances.two_state_mnl(4, 10, gap=0.08)
    oracle = average_reward_oracle(mdp)
    assert (oracle.gain, np.ptp(oracle.bias)) == pytest.approx((9 / 14, 1 / 0.28))
    assert expected_regret(mdp, np.full((2, 8), 1 / 8), 50_000) / 50_000 == pytest.approx(0.1294, abs=1e-4)


def test_two_state_mixture():
    mdp = fa.instances.two_state_mixture(8, 120, steps=5000, signs=[1] * 7)
    assert average_reward_oracle(mdp).gain == pytest.approx(0.51119, abs=1e-5)
    policies = np.eye(128)[[-1, -1]], np.full((2, 128), 1 / 128), np.eye(128)[[0, 0]]
    assert [expected_regret(mdp, policy, 5000) for policy in policies] == pytest.approx([30.0, 85.9, 144.5], abs=0.06)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("states", "actions", "dim"), [(5, 2, 4), (20, 4, 8), (37, 7, 33)])
def test_families_have_their_sizes_and_communicate(family, states, actions, dim):
    mdp, again, other = (getattr(fa.instances, family)(states, actions, dim=dim, seed=seed) for seed in (3, 3, 4))
    assert (mdp.states, mdp.actions, mdp.features.shape[-1]) == (states, actions, dim)
    assert structure.is_communicating(mdp)
    np.testing.assert_array_equal(mdp.kernel.dense(), again.kernel.dense())
    assert not np.array_equal(mdp.kernel.dense(), other.kernel.dense())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fa.instances.two_state_mnl(dim=40), "dim must be a whole number from 2 to 16"),
        (lambda: fa.instances.two_state_mixture(gap=0.2), r"gap must lie in \(0, 0.1\]"),
        (lambda: fa.instances.random_mnl(states=3, successors=4), "successors must be a whole number from 1 to 3"),
        (lambda: fa.instances.random_linear(states=10**9), "past the limit"),
        (lambda: fa.instances.riverswim(model="logit"), "model must be one of"),
    ],
)
def test_bad_sizes(build, message):
    with pytest.raises(ValueError, match=message):
        build()
