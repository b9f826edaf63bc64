import numpy as np
import pytest
from examples import (
    awkward,
    deterministic,
    gains_by_enumeration,
    infinite_diameter,
    missing_action,
    multichain,
    periodic,
)
from hypothesis import given
from hypothesis import strategies as st

import jaxrl_fa as fa
from jaxrl_fa.planning import structure
from jaxrl_fa.planning.oracle import average_reward_oracle


def test_riverswim():
    mdp = fa.instances.riverswim()
    oracle = average_reward_oracle(mdp)
    assert (oracle.gain, np.ptp(oracle.bias)) == pytest.approx((0.428622, 6.310324), abs=1e-6)
    assert structure.diameter(mdp) == pytest.approx(14.722338, abs=1e-6)


def test_a_long_riverswim_has_its_birth_and_death_gain():
    # Far from the left bank each state is 7 times as likely as the one before it, and the last 7/8 times.
    assert average_reward_oracle(fa.instances.riverswim(600, "mnl")).gain == pytest.approx(3 / 7, abs=1e-11)


def test_periodic():
    oracle = average_reward_oracle(periodic())
    np.testing.assert_allclose([oracle.gain, *oracle.bias], [0.5, 0, -0.5], atol=1e-12)


def test_a_long_cycle():
    cycle = deterministic((np.arange(300)[:, None] + 1) % 300, np.eye(300)[:, :1])
    assert average_reward_oracle(cycle).gain == pytest.approx(1 / 300, abs=1e-14)
    assert structure.diameter(deterministic([[1], [2], [0]], np.zeros((3, 1)))) == pytest.approx(2)


def test_a_chain_that_mixes_in_a_million_steps():
    oracle = average_reward_oracle(fa.TabularMDP([[[1 - 1e-6, 1e-6]], [[3e-6, 1 - 3e-6]]], [[0], [1]]))
    assert (oracle.gain, np.ptp(oracle.bias)) == pytest.approx((0.25, 250_000), rel=1e-9)


def test_weakly_communicating():
    oracle = average_reward_oracle(infinite_diameter())
    assert (oracle.gain, np.ptp(oracle.bias)) == pytest.approx((2 / 3, 1))
    assert structure.diameter(infinite_diameter()) == np.inf
    assert average_reward_oracle(missing_action()).gain == pytest.approx(-1)


def test_a_gain_that_depends_on_the_state_is_refused():
    with pytest.raises(ValueError, match=r"depends on the state \(1 from state 1, 2 from state 0\).*reset action"):
        fa.run(multichain(), fa.learners.Uniform())


@given(st.integers(0, 10**6))
def test_the_oracle_agrees_with_enumeration(seed):
    mdp = awkward(seed)
    gains = gains_by_enumeration(mdp)
    if np.ptp(gains) > 1e-9:
        with pytest.raises(ValueError, match="depends on the state"):
            average_reward_oracle(mdp)
        return
    oracle = average_reward_oracle(mdp)
    assert oracle.gain == pytest.approx(gains[0], abs=1e-10)
    gaps = oracle.bias[:, None] - (mdp.rewards - gains[0] + mdp.kernel.dense() @ oracle.bias)
    np.testing.assert_allclose(oracle.gaps[mdp.allowed], gaps[mdp.allowed], atol=1e-9)
    assert (oracle.gaps.min(axis=1) == 0).all()


@given(st.integers(0, 10**6))
def test_the_diameter_agrees_with_value_iteration(seed):
    mdp = awkward(seed)
    times = np.zeros((mdp.states, mdp.states))
    for _ in range(3000):
        times = np.where(mdp.allowed[..., None], 1 + mdp.transitions @ times, np.inf).min(axis=1)
        np.fill_diagonal(times, 0)
    assert structure.diameter(mdp) == pytest.approx(times.max() if times.max() < 1000 else np.inf, rel=1e-4)
