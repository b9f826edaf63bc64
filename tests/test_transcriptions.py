"""Each learner against a transcription of its equations, fed the same draws."""

import json

import numpy as np
import pytest
import scipy.special
from replays import (
    SEEDS,
    Disagreement,
    T,
    dense_mixture,
    linear_model,
    mixture_model,
    mnl_model,
    mnl_rows,
    replay,
    traced_run,
    unit_rewards,
)
from transcriptions import lscvi_ucb, uclk_c, ucmnlk, ucrl2

import jaxrl_fa as fa
from jaxrl_fa.estimation import radii
from jaxrl_fa.learners import LSCVIUCB, UCLKC, UCMNLK, UCRL2
from jaxrl_fa.learners.mnl import logistic

FIXED_POINT = {"tolerance": 1e-10, "max_sweeps": 5000}


def investment_model(poor=12):
    """Poor states with different wages, and one rich state. Action 1 gives up the wage for a small chance of wealth,
    which stops being worth it some time before the end: the higher the wage, the earlier."""
    features = np.eye(3)[[[0, 1]] * poor + [[2, 2]]]
    mu = np.array([[(1 - rich) / poor] * poor + [rich] for rich in (0.0, 0.008, 0.985)])
    rewards = [[wage, 0] for wage in np.linspace(0.05, 0.4, poor)] + [[1, 0.5]]
    return fa.LinearMDP(features, mu, rewards)


MODELS = {
    "linear": linear_model(),
    "mixture": mixture_model(),
    "small mixture": mixture_model(4, 2, 3),
    "mnl": mnl_model(),
    # The library changes its arithmetic with the sizes.
    "large linear": linear_model(60, 14),
    "large mixture": mixture_model(8, 3, 34),
    "large mnl": mnl_model(12, 11, 34),
    "wide linear": linear_model(90, 64),
    "large table": mnl_model(53),
    "investment": investment_model(),
    "linear river": fa.instances.riverswim(6, "linear"),
    "mixture river": fa.instances.riverswim(6, "mixture"),
    "river": fa.instances.riverswim(6),
}


def sweeps(given):
    tolerance = {"tolerance": given["tolerance"] / T**0.5} if "tolerance" in given else {}
    return tolerance | {"max_sweeps": given["max_sweeps"], "damped": given["variant"] != "paper"}


def transcribe_lscvi_ucb(mdp, given):
    rewards, unit = unit_rewards(mdp)
    scale = np.linalg.norm(mdp.features[mdp.allowed], axis=-1).max()
    width, dim = 2 * given["span"] / unit, mdp.features.shape[-1]
    radius = lscvi_ucb.theorem_radius(dim, T, given["failure_probability"]) if given["theory"] else given["radius"]
    constants = {name: given[name] for name in ("gamma", "regularization")}
    beta = given["bonus"] * radius * (1 if given["adaptive"] else width)
    constants["prior"] = given["bonus"] * given["prior"] * width if given["adaptive"] else None
    return lscvi_ucb.LSCVIUCB(mdp.features / scale, rewards, steps=T, width=width, beta=beta, **constants), scale


def transcribe_uclk_c(mdp, given):
    (rewards, unit), (features, listed, scale) = unit_rewards(mdp), dense_mixture(mdp)
    width = 2 * given["span"] / unit

    def three_radii(t):
        if given["adaptive"]:
            return given["bonus"] * given["radius"], 0.5, 0.1
        if not given["theory"]:
            return given["bonus"] * given["radius"] * np.array([1, 1, width**2 / 4])
        bounds = given["regularization"], given["theta_norm"] * scale, given["failure_probability"]
        return given["bonus"] * np.array(uclk_c.theorem_radii(t, features.shape[-1], width, *bounds))

    constants = {name: given[name] for name in ("gamma", "regularization")} | sweeps(given)
    structure = {"recentred": not given["theory"] and given["variant"] != "paper", "exact": given["variant"] == "paper"}
    transcription = uclk_c.UCLKC(features, listed, rewards, width=width, radii=three_radii, **structure, **constants)
    transcription.local = given["adaptive"]
    return transcription, scale


def transcribe_ucmnlk(mdp, given):
    (rewards, unit), (table, scale) = unit_rewards(mdp), mnl_rows(mdp)
    theta_norm, most = given["theta_norm"] * scale, max(len(successors) for successors, _ in table.values())

    def beta(t):
        bounds = given["regularization"], theta_norm, given["failure_probability"]
        theorem = ucmnlk.theorem_radius(t, mdp.features.shape[-1], most, *bounds)
        return given["bonus"] * (theorem if given["theory"] else given["radius"])

    constants = {name: given[name] for name in ("gamma", "regularization", "step_size")} | sweeps(given)
    width, loose = 2 * (given["span"] or np.inf) / unit, given["variant"] == "paper"
    transcription = ucmnlk.UCMNLK(
        table, rewards, width=width, beta=beta, theta_norm=theta_norm, loose=loose, **constants
    )
    transcription.directed = given["adaptive"]
    return transcription, scale


def transcribe_ucrl2(mdp, given, known_successors=False):
    def radius(t):
        theorem = ucrl2.theorem_radius(t, mdp.actions, given["failure_probability"])
        return given["bonus"] * (theorem if given["theory"] else given["radius"])

    listed = (mdp.kernel.dense() > 0) | (not known_successors)
    return ucrl2.UCRL2(listed, unit_rewards(mdp)[0], radius=radius, **sweeps(given)), 1.0


TRANSCRIBE = {
    LSCVIUCB: transcribe_lscvi_ucb,
    UCLKC: transcribe_uclk_c,
    UCMNLK: transcribe_ucmnlk,
    UCRL2: transcribe_ucrl2,
}


def run(model, learner, **options):
    return traced_run(MODELS[model], learner, **options)


def compare(model, learner, least_plans=12, **options):
    mdp, result, replays = MODELS[model], run(model, learner, **options), []
    given = json.loads(result.parameters.item())
    for seed in SEEDS:
        transcription, scale = TRANSCRIBE[type(learner)](mdp, given, **options)
        replays.append(replay(mdp, result.sel(seed=seed), transcription))
        assert transcription.plans >= least_plans
        assert replays[-1].clear.mean() > 0.5
        found, expected = result.estimate.sel(seed=seed, step=T).values, transcription.estimate / scale
        if options.get("known_successors"):
            slots = np.argsort(~transcription.listed, axis=2, kind="stable")[..., : found.shape[2]]
            expected = np.take_along_axis(expected, slots, 2)
        if isinstance(learner, UCRL2):
            found, expected = found[mdp.allowed], expected[mdp.allowed]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7)
    return replays


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("linear", {}),
        ("linear", {"span": 2.0, "radius": 1.5, "regularization": 0.1}),
        ("linear", {"adaptive": False}),
        ("linear", {"variant": "paper"}),
        ("linear", {"theory": True, "bonus": 0.03}),
        ("large linear", {"radius": 0.2}),
        ("wide linear", {"radius": 0.2}),
        ("linear river", {"radius": 0.1}),
    ],
    ids=str,
)
def test_lscvi_ucb(model, options):
    compare(model, LSCVIUCB(**options))


@pytest.mark.parametrize("variant", ["default", "paper"])
def test_lscvi_ucb_last_steps(variant):
    learner = LSCVIUCB(adaptive=False, radius=0.02, gamma=0.999, regularization=0.1, variant=variant)
    for played in compare("investment", learner):
        first = played.transcription.planned_at
        settled = played.transcription.tables[first].argmax(axis=1)
        departs = (played.actions != settled[played.states]) & played.clear
        left = T - np.flatnonzero(departs)
        left = left[left <= T + 1 - first]
        # The last plan departs from its settled policy over more steps than one window of 64 policies holds.
        assert len(left) > 10 and left.max() - left.min() > 64


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("mixture", {}),
        ("mixture", FIXED_POINT),
        ("mixture", {"span": 0.8, "radius": 2.0}),
        ("mixture", {"adaptive": False}),
        ("mixture", {"theory": True, "bonus": 0.01}),
        ("mixture river", {}),
        ("large mixture", {}),
    ],
    ids=str,
)
def test_uclk_c(model, options):
    for played in compare(model, UCLKC(**options)):
        assert played.transcription.weighted_steps > 100


def test_uclk_c_with_exact_maxima():
    for played in compare("small mixture", UCLKC(variant="paper", radius=2.0, tolerance=1e-4)):
        assert played.transcription.binding_plans > 10


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("mnl", {}),
        ("mnl", FIXED_POINT),
        ("mnl", {"variant": "paper"}),
        ("mnl", {"theory": True, "bonus": 0.02, "regularization": 1.0}),
        ("large mnl", {"theta_norm": 0.5}),
    ],
    ids=str,
)
def test_ucmnlk(model, options):
    compare(model, UCMNLK(**options))


def test_ucmnlk_with_a_tight_ball():
    for played in compare("mnl", UCMNLK(theta_norm=0.3, step_size=2.5)):
        assert played.transcription.projections > T / 5


def test_ucmnlk_with_clipping():
    for played in compare("mnl", UCMNLK(span=1.0)):
        assert played.transcription.clipped_plans > 10


@pytest.mark.parametrize(
    ("model", "options", "known_successors"),
    [
        ("mnl", {}, False),
        ("mnl", {}, True),
        ("mnl", {"theory": True, "bonus": 0.05}, False),
        ("river", {}, True),
        ("river", {"variant": "paper"}, False),
    ],
    ids=str,
)
def test_ucrl2(model, options, known_successors):
    compare(model, UCRL2(**options), known_successors=known_successors)


def test_ucrl2_on_a_table_that_is_planned_one_run_at_a_time():
    mdp = MODELS["large table"]
    result = traced_run(mdp, UCRL2(radius=0.1), 400).sel(seed=SEEDS[1])
    transcription, _ = transcribe_ucrl2(mdp, json.loads(result.parameters.item()))
    assert replay(mdp, result, transcription).clear.mean() > 0.5
    assert transcription.plans >= 12


@pytest.mark.parametrize(
    ("model", "learner"),
    [
        ("linear", LSCVIUCB()),
        ("linear", LSCVIUCB(variant="paper")),
        ("linear", LSCVIUCB(theory=True, bonus=0.03)),
        ("mixture", UCLKC()),
        ("mixture", UCLKC(theory=True, bonus=0.01)),
        ("mnl", UCMNLK()),
        ("mnl", UCMNLK(variant="paper")),
        ("mnl", UCMNLK(theory=True, bonus=0.02, regularization=1.0)),
        ("mnl", UCRL2()),
        ("mnl", UCRL2(theory=True, bonus=0.05)),
    ],
    ids=str,
)
def test_a_wrong_radius_is_noticed(model, learner):
    mdp, result = MODELS[model], run(model, learner)
    given = json.loads(result.parameters.item())
    given["bonus"] *= 1.1
    with pytest.raises(Disagreement):
        for seed in SEEDS:
            replay(mdp, result.sel(seed=seed), TRANSCRIBE[type(learner)](mdp, given)[0])


@pytest.mark.parametrize("slots", [2, 3, 6])
def test_the_directed_bonus_covers_the_ellipsoid_more_tightly_than_the_ball(slots):
    rng, dim, pairs = np.random.default_rng(slots), 3, 300
    features = rng.normal(size=(pairs, 1, slots, dim)) * rng.uniform(0.02, 1, (pairs, 1, 1, 1)) ** 2
    features -= features[:, :, :1]
    logits, values = np.pad(2 * rng.normal(size=(pairs, slots - 1)), [(0, 0), (1, 0)]), rng.normal(size=(pairs, slots))
    with fa.float64():
        sets = (build(features, logits.T[1:, None], np.eye(dim), 1.5) for build in (logistic.tilts, UCMNLK()._l1_ball))
        directed, ball = (np.asarray(plausible.best_mean(values.T[:, None]))[0] for plausible in sets)
    moves = rng.normal(size=(2000, dim))
    moves *= 1.5 / np.linalg.norm(moves, axis=1, keepdims=True)
    moved = scipy.special.softmax(logits[..., None] + features[:, 0] @ moves.T, axis=1)
    reached = np.einsum("pu,pum->pm", values, moved).max(axis=1)
    assert (np.minimum(directed, ball) >= reached - 1e-12).all()
    assert np.median((directed - reached) / (ball - reached + 1e-15)) < 0.7


def resolved(model, learner):
    return fa.prepare(MODELS[model], learner, steps=T)[1]


def test_lscvi_ucb_constants():
    learner = resolved("linear", LSCVIUCB(theory=True))
    assert (learner.gamma, learner.regularization) == pytest.approx((1 - np.sqrt(np.log(T) / T), 1))
    assert learner.max_sweeps == np.ceil(np.log(T) / (1 - learner.gamma))


def test_uclk_c_constants():
    mdp, learner = MODELS["mixture"], resolved("mixture", UCLKC(theory=True, span=3.0))
    width, bound = 2 * 3.0 / unit_rewards(mdp)[1], np.linalg.norm(mdp.theta) * dense_mixture(mdp)[2]
    assert learner.gamma == pytest.approx(1 - np.sqrt(len(mdp.theta) / (width * T)))
    assert learner.regularization == pytest.approx(1 / bound**2)


def test_ucmnlk_constants():
    mdp, learner = MODELS["mnl"], resolved("mnl", UCMNLK(theory=True, diameter=9.0, theta_norm=2.0))
    dim, alpha = len(mdp.theta), ucmnlk.theorem_alpha(4, 2.0 * mnl_rows(mdp)[1])
    assert learner.gamma == pytest.approx(1 - np.sqrt(dim / (9.0 * T)))
    assert learner.step_size == pytest.approx(alpha / 2)
    assert learner.regularization == pytest.approx(ucmnlk.theorem_regularization(dim, alpha))
    width = 2 * 3.0 / unit_rewards(mdp)[1]
    assert resolved("mnl", UCMNLK(span=3.0)).gamma == pytest.approx(1 - np.sqrt(dim / (width * T)))


@pytest.mark.parametrize("t", [1.0, 37.0, 2e9])
@pytest.mark.parametrize("constants", [(1, 2, 1.0, 1.0, 0.05), (8, 7, 0.03, 4.5, 1e-3), (40, 3, 1500.0, 0.2, 0.5)])
def test_theorem_radii(t, constants):
    """The second constant serves as H, and as U."""
    with fa.float64():
        np.testing.assert_allclose(radii.weighted_ridge(t, *constants), uclk_c.theorem_radii(t, *constants), 1e-12)
        np.testing.assert_allclose(radii.newton(t, *constants), ucmnlk.theorem_radius(t, *constants), 1e-12)
