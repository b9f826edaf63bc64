"""What can be checked of the GPU path without a GPU."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from replays import mixture_model, mnl_model

import jaxrl_fa as fa
from jaxrl_fa import compat
from jaxrl_fa.estimation import ellipsoid
from jaxrl_fa.learners import BUILT_IN, UCLKC, UCMNLK

SETTINGS = {fa.AverageReward: None, fa.Discounted: fa.Discounted(0.9), fa.FiniteHorizon: fa.FiniteHorizon(5)}
WIDE = 64


def model(kind):
    if kind.__name__ in ("FOPO", "LOOP"):
        return fa.instances.tiny_decoy()
    family = kind.model_class if kind.model_class in ("linear", "mixture") else "mnl"
    return getattr(fa.instances, f"random_{family}")(70, 4, dim=WIDE)


def batch(mdp, learner, steps, **options):
    """A function that no cache has seen, and its arguments."""

    def runs(prepared, learner, numbers):
        curves = jax.vmap(lambda number: fa.simulate(prepared, learner, fa.run_key(0, number)))(numbers)
        return curves.gap_regret, curves.plans, jax.tree.leaves(curves.memory)

    return runs, (*fa.prepare(mdp, learner, steps=steps, record=3, **options), np.arange(3))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_learner_exports_for_cuda_with_every_product_in_float64(kind, monkeypatch):
    monkeypatch.setattr(compat, "on_accelerator", lambda: True)
    runs, arguments = batch(model(kind), kind(), 1000, setting=SETTINGS[kind.settings[0]])
    leaves, structure = jax.tree.flatten(arguments)
    with fa.float64():
        flat = jax.jit(lambda *leaves: runs(*structure.unflatten(leaves)))
        program = jax.export.export(flat, platforms=["cuda"])(*leaves).mlir_module()
    assert "xf64>" in program
    # A float32 product would run as TF32 there.
    assert not re.search(r"(dot_general|convolution|cholesky|triangular_solve).*f32>", program)
    assert "@lapack" not in program


def on_both_paths(mdp, learner, monkeypatch, **options):
    """Check that an accelerator's runs are the CPU's, and return the two programs."""
    results, programs = [], []
    for accelerated in (False, True):
        monkeypatch.setattr(compat, "on_accelerator", lambda accelerated=accelerated: accelerated)
        runs, arguments = batch(mdp, learner, 600, **options)
        with fa.float64():
            lowered = jax.jit(runs).lower(*arguments)
            results.append(jax.tree.leaves(jax.device_get(lowered.compile()(*arguments))))
        programs.append(lowered.as_text())
    for direct, accelerated in zip(*results, strict=True):
        np.testing.assert_allclose(accelerated, direct, rtol=0, atol=1e-8)
    return programs


@pytest.mark.parametrize(
    ("mdp", "learner", "rows"),
    [(mixture_model(8, 3, WIDE), UCLKC(), 16), (mnl_model(12, 4, WIDE), UCMNLK(theta_norm=0.5), 48)],
    ids=["mixture", "mnl with projections"],
)
def test_updates_held_back_give_the_same_runs(mdp, learner, rows, monkeypatch):
    product = f"(tensor<3x{WIDE}x{rows}xf64>, tensor<3x{rows}x{WIDE}xf64>)"
    assert [product in program for program in on_both_paths(mdp, learner, monkeypatch)] == [False, True]


@pytest.mark.parametrize(
    ("mdp", "learner", "options"),
    [
        (mixture_model(8, 3, 4), UCLKC(), {"known_rewards": False}),
        (mnl_model(6, 4, 4), UCMNLK(theta_norm=1.0), {"setting": fa.Discounted(0.9)}),
    ],
    ids=["mixture", "mnl with projections"],
)
def test_fused_steps_give_the_same_runs(mdp, learner, options, monkeypatch):
    costs = type(learner).costs
    monkeypatch.setattr(type(learner), "costs", lambda *given: costs(*given)._replace(fused=True))
    plain, fused = on_both_paths(mdp, learner, monkeypatch, **options)
    assert fused.count("stablehlo.multiply") > plain.count("stablehlo.multiply") + 50


def test_holding_one_row_too_many_shows():
    with fa.float64():
        rows = jnp.full((2, WIDE), 0.01)
        fit = ellipsoid.downdate(ellipsoid.hold(ellipsoid.prior(WIDE, 1.0), 3), rows)
        np.testing.assert_allclose(fit.inverse, np.eye(WIDE) - 2e-4)
        assert np.isnan(ellipsoid.downdate(fit, rows).inverse).all()
