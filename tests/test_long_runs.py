"""Ten million steps, against closed forms in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import jaxrl_fa as fa
from jaxrl_fa.estimation import design

STEPS = 10**7
exact = np.vectorize(Fraction, otypes=[object])


def last(mdp, learner, **options):
    result = fa.run(mdp, learner, STEPS, 1, record=1, width=1, final_state=True, progress=False, **options)
    return result.isel(learner=0, instance=0, seed=0, step=-1)


def exact_norm(regularization, rows, weights, probe):
    """‖probe‖ in the inverse of λ I + Σ weight row rowᵀ, for d = 2."""
    rows, (x, y) = exact(rows), exact(probe)
    (a, b), (_, c) = (rows.T * exact(weights)) @ rows + exact(regularization * np.eye(2))
    return float((c * x * x - 2 * b * x * y + a * y * y) / (a * c - b * b)) ** 0.5


def held_norm(root, inverse, probe):
    return np.sqrt((probe @ root) @ inverse @ (probe @ root))


def test_the_regret_of_the_worse_arm():
    bandit = fa.TabularMDP(np.ones((1, 2, 1)), [[0.9, 0.6]], reward_noise="bernoulli")
    result = fa.run(bandit, fa.learners.FixedPolicy(policy=[1]), STEPS, 1, width=1, progress=False)
    for curve in (result.regret, result.gap_regret):
        np.testing.assert_allclose(curve.values.ravel(), 0.3 * result.step, rtol=1e-9)


def test_the_bonus_of_one_hot_features():
    result = fa.run(
        fa.instances.riverswim(), fa.learners.LSCVIUCB(), 10**5, 1, width=1, final_state=True, progress=False
    )
    visits, norms = result.final_design_data_transitions.values[0, 0, 0].sum(axis=1), result.final_design_squared_norms
    at_last_plan = 1 / norms.values.ravel() - 1
    np.testing.assert_allclose(at_last_plan, at_last_plan.round(), atol=1e-6)
    assert 1 <= np.prod((visits + 1) / (at_last_plan + 1)) <= 2 + 1e-6


def test_linear_bonuses_with_a_repeated_and_a_nearly_collinear_feature():
    features = np.array([[[0.6, 0.8], [0.6 + 1e-6, 0.8 - 1e-6]]])
    mdp = fa.LinearMDP(features, np.full((2, 1), 1 / 1.4), [[1.0, 0.0]])

    def norms(run):
        marked, _ = design.mark(run.memory.design, run.view.features[0], run.learner.regularization)
        return marked.squared_norms**0.5

    result = last(mdp, fa.learners.LSCVIUCB(regularization=1e-3), statistics={"norms": norms})
    visits = result.final_design_data_transitions.values[:, 0]
    assert visits.sum() == STEPS
    np.testing.assert_allclose(result.norms, [exact_norm(1e-3, features[0], visits, f) for f in features[0]], rtol=1e-4)


def test_mixture_bonuses_with_nearly_collinear_features():
    up = np.array([[0.5, 0.3], [0.5 + 1e-5, 0.3 - 1e-5]])
    mdp = fa.LinearMixtureMDP(np.stack([1 - up, up], axis=1)[:, None], [0.5, 0.5], [[0.0], [1.0]])
    # So small a span makes W = (0, H) in every plan, and with no bonus every weight is 1 / (H² / d).
    learner, width = fa.learners.UCLKC(adaptive=False, span=0.25, bonus=0, regularization=1e-6), 0.5
    result, scale = last(mdp, learner), float(fa.prepare(mdp, learner, steps=STEPS)[0].view.feature_scale)
    rich = round(STEPS * result.gain.item() - result.regret.item())
    visits = np.array([STEPS - rich, rich])
    for fit, power, weight in [("mean", 1, 2 / width**2), ("square", 2, 1.0)]:
        for probe in (up[0], np.array([0.3, -0.5])):
            held = held_norm(result[f"final_{fit}_root"].values, result[f"final_{fit}_lines"].values, probe)
            assert held == pytest.approx(exact_norm(1e-6, width**power * up / scale, weight * visits, probe), rel=1e-3)


def test_mnl_bonuses_with_nearly_collinear_features():
    up = np.array([[0.6, 0.8], [0.6 + 1e-5, 0.8 - 1e-5]])
    mdp = fa.MNLMDP(np.stack([0 * up, up], axis=1)[:, None], [0.0, 0.0], [[0.0], [1.0]])
    # With so small a step the estimate stays at 0, where each Hessian is φ φᵀ / 4.
    result = last(mdp, fa.learners.UCMNLK(step_size=1e-30, regularization=1e-6))
    rich = round(STEPS * result.gain.item() - result.regret.item())
    for probe in (up[0], np.array([0.8, -0.6])):
        held = held_norm(result.final_fit_root.values, result.final_fit_lines.values, probe)
        assert held == pytest.approx(exact_norm(1e-6, up, np.array([STEPS - rich, rich]) / 4, probe), rel=1e-3)
