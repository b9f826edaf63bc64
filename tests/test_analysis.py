import itertools
from collections import Counter

import numpy as np
import pytest
from examples import awkward, infinite_diameter, multichain, periodic

import jaxrl_fa as fa


def reach(adjacent):
    return np.linalg.matrix_power(1.0 * adjacent + np.eye(len(adjacent)), len(adjacent)) > 0


def kind_by_enumeration(mdp):
    chains = [reach(mdp.transitions[np.arange(4), p] > 0) for p in itertools.product(*map(np.flatnonzero, mdp.allowed))]
    if all(chain.all() for chain in chains):
        return "ergodic"
    sometimes = reach((mdp.transitions > 0).any(axis=1))
    if sometimes.all():
        return "communicating"
    recurrent = np.any([(chain <= chain.T).all(axis=1) for chain in chains], axis=0)
    return "weakly communicating" if sometimes[recurrent][:, recurrent].all() else "multichain"


def test_kinds_agree_with_their_definitions():
    mdps = [awkward(seed, actions=2) for seed in range(500)]
    kinds = [fa.analyze(mdp).kind for mdp in mdps]
    assert kinds == [kind_by_enumeration(mdp) for mdp in mdps]
    assert len(Counter(kinds)) == 4


def test_known_answers():
    river = fa.analyze(fa.instances.riverswim())
    assert (river.kind, river.kappa) == ("communicating", None)
    assert (river.gain, river.span, river.diameter) == pytest.approx((0.428622, 6.310324, 14.722338), abs=1e-6)
    assert "gain=0.428622, span=6.31032," in repr(river)
    weak = fa.analyze(infinite_diameter())
    assert (weak.kind, weak.diameter) == ("weakly communicating", np.inf)
    assert (weak.gain, weak.span, weak.smallest_gap) == pytest.approx((2 / 3, 1, 2 / 3))
    assert (fa.analyze(periodic()).kind, fa.analyze(periodic()).smallest_gap) == ("ergodic", np.inf)
    assert fa.analyze(multichain()).kind == "multichain"
    np.testing.assert_allclose(fa.analyze(multichain()).gain, [2, 1, 2])


def test_kappa():
    assert fa.analyze(fa.instances.riverswim(model="mnl")).kappa == pytest.approx(0.05 * 0.35)
    assert "kappa=0.0175" in repr(fa.analyze(fa.instances.riverswim(model="mnl")))
