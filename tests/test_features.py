import json
import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import scipy.stats
from examples import awkward, missing_action

import jaxrl_fa as fa
from jaxrl_fa.features import aggregate, approximate, fit_mixture, fit_mnl, low_rank

FITS = {"mnl": fit_mnl, "mixture": fit_mixture}


def small(model_class, seed=0):
    if model_class == "linear":
        return fa.instances.random_linear(6, 2, 3, seed=seed)
    if model_class == "mixture":
        return fa.instances.random_mixture(6, 2, 3, 3, seed=seed)
    return fa.instances.random_mnl(6, 2, 3, 3, theta_norm=1.5, seed=seed)


def check_kernel_and_errors(fitted, mdp):
    table = fitted.features @ fitted.mu
    assert table.min() >= -1e-12
    np.testing.assert_allclose(table.sum(axis=-1), mdp.allowed, atol=1e-12)
    errors = np.abs(table - mdp.kernel.dense()).sum(axis=-1)
    np.testing.assert_allclose(fitted.errors, errors, atol=1e-12)
    assert (fitted.max_error, fitted.mean_error) == pytest.approx((errors.max(), errors[mdp.allowed].mean()), abs=1e-12)
    np.testing.assert_array_equal(fitted.rewards, mdp.rewards)


@pytest.mark.parametrize("dim", [5, 9])
def test_low_rank_recovers_a_kernel_of_low_rank(dim):
    mdp = fa.to_tabular(fa.instances.random_linear(40, 3, 5))
    fitted = low_rank(mdp, dim)
    check_kernel_and_errors(fitted, mdp)
    assert fitted.max_error < 1e-12 and fitted.features.shape == (40, 3, dim)


def test_low_rank_recovers_a_kernel_with_no_non_negative_factors_of_its_rank():
    ring = (np.eye(4) + np.roll(np.eye(4), 1, axis=1)) / 2  # rank 3, non-negative rank 4
    assert low_rank(fa.TabularMDP(ring[:, None], np.zeros((4, 1))), 3).max_error < 1e-12


@pytest.mark.parametrize("seed", range(20))
def test_low_rank_is_valid_at_every_rank_and_keeps_the_zeros_when_it_is_exact(seed):
    mdp = awkward(seed, states=7)
    rank = np.linalg.matrix_rank(mdp.kernel.dense()[mdp.allowed])
    for dim in range(1, 8):
        fitted = low_rank(mdp, dim, sweeps=20)
        check_kernel_and_errors(fitted, mdp)
        assert (fitted.max_error < 1e-12) == (dim >= rank)
        if dim >= rank:
            np.testing.assert_array_equal(fitted.kernel.dense() > 0, mdp.kernel.dense() > 0)


@pytest.mark.parametrize("dim", [4, 15, 30])
def test_low_rank_is_near_the_bound_of_eckart_and_young(dim):
    mdp = fa.instances.random_mnl(40, 4)
    rows, fitted = mdp.kernel.dense().reshape(-1, 40), low_rank(mdp, dim)
    check_kernel_and_errors(fitted, mdp)
    bound = np.linalg.norm(np.linalg.svd(rows)[1][dim:])
    assert bound <= np.linalg.norm(fitted.kernel.dense().reshape(-1, 40) - rows) <= 1.06 * bound


def test_aggregate_averages_the_allowed_rows_of_each_group():
    transitions = [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 0]], [[0.5, 0.5, 0], [0, 0, 0]]]
    mdp = fa.TabularMDP(transitions, np.ones((3, 2)), allowed=[[1, 1], [1, 0], [1, 0]], start=2)
    fitted = aggregate(mdp, ["b", "a", "b"])
    np.testing.assert_array_equal(fitted.features[mdp.allowed], np.eye(3)[[1, 2, 0, 1]])
    np.testing.assert_array_equal(fitted.mu, [[0, 0, 1], [0.75, 0.25, 0], [0, 1, 0]])
    assert (fitted.max_error, fitted.mean_error, fitted.start[2]) == (0.5, 0.25, 1)
    assert pickle.loads(pickle.dumps(fitted)).max_error == 0.5


@pytest.mark.parametrize("model_class", ["linear", "mixture", "mnl"])
def test_aggregate_reports_its_error_and_is_exact_with_one_state_a_group(model_class):
    mdp = small(model_class)
    check_kernel_and_errors(aggregate(mdp, [7, 7, -1, 3, 3, 3]), mdp)
    assert aggregate(mdp, np.arange(6)).max_error < 1e-14


def test_a_model_too_large_for_a_table_is_aggregated_but_not_factorised():
    mdp = fa.instances.random_mnl(20_000, 2, 2, 2)
    fitted = aggregate(mdp, np.arange(20_000) % 3)
    row = np.bincount(mdp.successors[5, 1], mdp.kernel.probabilities[5, 1], 20_000)
    assert fitted.errors[5, 1] == pytest.approx(np.abs(fitted.features[5, 1] @ fitted.mu - row).sum())
    with pytest.raises(ValueError, match="past low_rank's limit"):
        low_rank(mdp, 4)
    with pytest.raises(ValueError, match="past the limit"):
        aggregate(mdp, np.arange(20_000))


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (low_rank, 7, "dim must be a whole number from 1 to 6"),
        (aggregate, [0, 1], "one label for each of the 6 states"),
        (aggregate, [0, 0, np.nan, 1, 1, 1], r"groups\[2\] is nan"),
        (aggregate, ["a", "a", "b", None, "b", "b"], r"groups\[3\] is None"),
    ],
)
def test_bad_ranks_and_groups_are_refused(function, argument, message):
    with pytest.raises(ValueError, match=message):
        function(small("mnl"), argument)


def walks(mdp, steps, count, seed=0):
    """Logs [count, 3, steps] in which the action depends on the past."""
    rng, cumulative = np.random.default_rng(seed), mdp.kernel.dense().cumsum(axis=-1)
    logs, state, previous = np.zeros((count, 3, steps), int), np.zeros(count, int), np.zeros(count, int)
    for step in range(steps):
        action = np.where(rng.random(count) < 0.5, previous, rng.integers(mdp.actions, size=count)) % mdp.actions
        following = (cumulative[state, action] > rng.random((count, 1))).argmax(axis=1)
        logs[:, :, step], previous, state = np.stack([state, action, following], axis=1), state, following
    return logs


def logged_rows(mdp, log):
    """Each transition's features [T, U, d], and its slot as a one-hot row [T, U]."""
    return mdp.features[log[0], log[1]], mdp.successors[log[0], log[1]] == log[2][:, None]


@pytest.mark.parametrize("regularization", [0.0, 20.0])
def test_fit_mnl_agrees_with_scipy(regularization):
    mdp = small("mnl")
    (log,) = walks(mdp, 2_000, 1)
    phi, taken = logged_rows(mdp, log)

    def surprise(theta):
        return -scipy.special.log_softmax(phi @ theta, axis=1)[taken].sum()

    best = scipy.optimize.minimize(lambda x: surprise(x) + regularization * x @ x / 2, np.zeros(3), jac="3-point")
    fit = fit_mnl(*log, mdp.features, mdp.successors, regularization=regularization, level=0.9)
    np.testing.assert_allclose(fit.theta, best.x, atol=1e-6)
    for step in 1e-3 * np.random.default_rng(0).standard_normal((6, 3)):
        curvature = surprise(fit.theta + step) - 2 * surprise(fit.theta) + surprise(fit.theta - step)
        assert step @ fit.matrix @ step == pytest.approx(curvature, rel=1e-5)
    assert fit.radius**2 == pytest.approx(scipy.stats.chi2.ppf(0.9, 3))
    assert fit.theta.dtype == fit.matrix.dtype == np.float64
    expected = scipy.special.softmax(mdp.features @ fit.theta, axis=-1)
    np.testing.assert_allclose(fit.model(mdp.rewards).kernel.probabilities, expected)


@pytest.mark.parametrize(("steps", "seed"), [(2_000, 0), *((15, seed) for seed in range(8))])
def test_fit_mixture_agrees_with_scipy(steps, seed):
    mdp = small("mixture", seed)
    (log,) = walks(mdp, steps, 1, seed)
    phi, taken = logged_rows(mdp, log)
    valid = [
        scipy.optimize.LinearConstraint(mdp.features.reshape(-1, 3), 0),
        scipy.optimize.LinearConstraint([1] * 3, 1, 1),
    ]
    best = scipy.optimize.minimize(
        lambda x: ((phi @ x - taken) ** 2).sum() / steps, mdp.theta, jac="3-point", constraints=valid, tol=1e-14
    )
    fit = fit_mixture(*log, mdp.features, mdp.successors)
    np.testing.assert_allclose(fit.theta, best.x, atol=1e-5)
    np.testing.assert_allclose(fit.matrix, np.einsum("tud,tue->de", phi, phi))
    np.testing.assert_allclose(fit.model(mdp.rewards).kernel.probabilities, mdp.features @ best.x, atol=1e-5)


def test_the_mnl_ellipsoid_covers_at_its_level():
    mdp = small("mnl")
    logs = walks(mdp, 1_000, 600)
    for level in (0.5, 0.95):
        hits = sum(fit_mnl(*log, mdp.features, mdp.successors, level=level).contains(mdp.theta) for log in logs)
        assert scipy.stats.binomtest(hits, len(logs), level).pvalue > 0.001


@pytest.mark.parametrize("steps", [5, 3_000])
def test_the_mixture_ellipsoid_covers_at_any_length_and_shuts_out_others(steps):
    mdp = small("mixture")
    fits = [fit_mixture(*log, mdp.features, mdp.successors) for log in walks(mdp, steps, 300)]
    assert np.mean([fit.contains(mdp.theta) for fit in fits]) >= 0.95
    assert np.mean([fit.contains(mdp.theta[::-1]) for fit in fits]) == (steps == 5)


COIN = {
    "features": np.broadcast_to(np.eye(2), (2, 1, 2, 2)),
    "states": [0, 0],
    "actions": [0, 0],
    "next_states": [0, 1],
}


def test_the_mixture_ellipsoid_covers_when_the_log_stops_at_its_worst_moment():
    tosses = np.arange(1, 5_001)
    heads = np.random.default_rng(0).integers(2, size=(500, len(tosses))).cumsum(axis=1)
    stops = ((2 * heads - tosses) ** 2 / tosses - np.log1p(tosses)).argmax(axis=1)
    logs = [[row[stop], stop + 1 - row[stop]] for row, stop in zip(heads, stops, strict=True)]
    coverage = np.mean([fit_mixture(**COIN, counts=log, level=0.5).contains([0.5, 0.5]) for log in logs])
    assert 0.5 <= coverage < 1
    assert fit_mixture(**COIN, counts=[60, 39], level=0.5).radius ** 2 == pytest.approx(np.log(10 * 2) + 2)


@pytest.mark.parametrize("counts", [[3, 1], [10**9, 1], [10**12, 3 * 10**11]])
def test_both_fits_give_a_coin_its_frequencies(counts):
    odds = np.log(counts[0] / counts[1])
    np.testing.assert_allclose(fit_mnl(**COIN, counts=counts).theta, [odds / 2, -odds / 2], rtol=1e-5)
    np.testing.assert_allclose(fit_mixture(**COIN, counts=counts).theta, np.divide(counts, sum(counts)), atol=1e-7)


def test_a_likelihood_with_no_maximum_and_a_fit_cut_short_are_errors():
    with pytest.raises(ValueError, match="no maximum.*regularization"):
        fit_mnl(**COIN, counts=[5, 0])
    half = scipy.optimize.brentq(lambda x: x - 5 * scipy.special.expit(-2 * x), 0, 5)
    np.testing.assert_allclose(fit_mnl(**COIN, counts=[5, 0], regularization=1).theta, [half, -half])
    with pytest.raises(RuntimeError, match="did not converge"):
        fit_mnl(**COIN, counts=[500, 1], max_iterations=2)


@pytest.mark.parametrize("model_class", FITS)
def test_the_scale_and_repetition_of_features_do_not_change_the_fitted_kernel(model_class):
    mdp, fit = small(model_class), FITS[model_class]
    (log,) = walks(mdp, 500, 1)
    plain = fit(*log, mdp.features, mdp.successors)
    features = np.concatenate([mdp.features * [1e5, 1, 1e-4], mdp.features[..., 1:2], 0 * mdp.features[..., :1]], -1)
    odd = fit(*log, features, mdp.successors)
    np.testing.assert_allclose(odd.theta * [1e5, 2, 1e-4, 2, 1], [*plain.theta, plain.theta[1], 0], atol=1e-6)
    assert odd.radius == pytest.approx(plain.radius)
    assert odd.contains(odd.theta + [0, 100, 0, -100, 100]) and not odd.contains(odd.theta + [0, 100, 0, 0, 0])


@pytest.mark.parametrize("model_class", FITS)
def test_a_fit_with_masked_and_unvisited_pairs_gives_the_frequencies(model_class):
    true = fa.TabularMDP(np.full((2, 2, 2), 0.5), np.ones((2, 2)), allowed=missing_action().allowed)
    mdp = getattr(fa, f"to_{model_class}")(true)
    log = [0, 0, 0, 0, 1, 1, 1], [0] * 7, [0, 1, 1, 1, 0, 0, 1]
    model = FITS[model_class](*log, mdp.features, mdp.successors, allowed=mdp.allowed).model(mdp.rewards, start=1)
    np.testing.assert_allclose(model.kernel.dense(), [[[0.25, 0.75], [0.5, 0.5]], [[2 / 3, 1 / 3], [0, 0]]], atol=1e-7)
    assert model.model_class == model_class and model.start[1] == 1


@pytest.mark.parametrize("fit", FITS.values())
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"successors": [[[0, -1]], [[0, 1]]]}, r"Row 1 .* to state 1, but successors\[0, 0\] does not list"),
        ({"features": np.ones((2, 2, 2, 1)), "allowed": [[1, 0]] * 2, "actions": [0, 1]}, r"Row 1 .*allowed\[0, 1\]"),
        ({"states": [0, -1]}, r"states\[1\] is -1"),
        ({"next_states": [0.5, 1]}, r"next_states\[0\] is 0.5"),
        ({"actions": [0]}, "actions has shape .* T = 2"),
        ({"counts": [0, 0]}, "at least one transition"),
        ({"level": 95}, "level must lie in"),
        ({"features": np.ones((2, 1, 2, 2001))}, "past the limit of 2,000"),
    ],
)
def test_a_bad_log_is_refused(fit, change, message):
    with pytest.raises(ValueError, match=message):
        fit(**COIN | change)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[[0.5], [0.5]], [[1], [1]]], "valid kernel for no θ"),
        ([[[2, 0], [-1, 0]], [[1, 1], [0, -1]]], "valid kernel for no θ"),
        ([[[2, 1], [-1, -1]], [[2, -1], [-1, 1]]], "valid kernel for no θ"),
        ([[[1], [0]], [[1], [0]]], r"Row 1 .*features\[0, 0\] is 0"),
    ],
)
def test_mixture_features_that_cannot_explain_the_log_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        fit_mixture(**COIN | {"features": np.array(rows)[:, None]})


RUN = {"steps": 300, "seeds": 4, "width": 4, "progress": False}
LEARNERS = {"linear": fa.learners.LSCVIUCB(), "mixture": fa.learners.UCLKC(), "mnl": fa.learners.UCMNLK()}


@pytest.mark.parametrize("model_class", LEARNERS)
def test_exact_features_reproduce_the_plain_run(model_class):
    mdp = getattr(fa.instances, f"decoy_{model_class}")()
    result = fa.run([mdp, approximate(fa.to_tabular(mdp), mdp)], LEARNERS[model_class], **RUN).isel(learner=0)
    np.testing.assert_allclose(result.gap_regret[1], result.gap_regret[0], rtol=0, atol=1e-9)
    assert result.gap_regret[1].max() > 0
    assert result.told.values[1] == result.told.values[0].replace("features", "approximate features")


def test_regret_is_measured_on_the_true_model():
    # The true chain is a cycle whatever the action, and one action pays; the features say that state 0 is never left.
    rewards = np.array([[0, 1], [0, 2], [0, 6]])
    true = fa.TabularMDP(np.eye(3)[[[1, 1], [2, 2], [0, 0]]], rewards)
    wrong = fa.LinearMDP(np.ones((3, 2, 1)), [[1, 0, 0]], -rewards, start=2)
    statistics = {"state": lambda run: run.state}
    result = fa.run(approximate(true, wrong), LEARNERS["linear"], record=[1, 2, 3, 300], statistics=statistics, **RUN)
    assert result.gain.item() == pytest.approx(3)
    np.testing.assert_array_equal(result.state[0, 0], [[1, 2, 0, 0]] * 4)
    # Whatever is played, the two regrets differ by the sum of (gain - the best reward) along the cycle.
    np.testing.assert_allclose((result.regret - result.gap_regret)[0, 0], [[2, 3, 0, 0]] * 4, atol=1e-9)
    assert json.loads(result.parameters.item())["span"] == pytest.approx(3)


def test_only_learners_of_the_feature_model_s_class_get_its_features_and_norm():
    true = small("mixture")
    coarse = aggregate(true, [0, 0, 0, 1, 1, 1])
    logistic = fa.MNLMDP(true.features, [3, 0, 4], true.rewards, true.successors)
    mdp = approximate(approximate(true, coarse), logistic)
    np.testing.assert_array_equal(fa.prepare(mdp, LEARNERS["linear"], steps=10)[0].view.features, coarse.features)
    assert fa.prepare(mdp, LEARNERS["mnl"], steps=10)[1].theta_norm == pytest.approx(2 * 5)  # UCMNLK doubles it
    for learner in LEARNERS["mixture"], fa.learners.UCRL2():
        (seen, resolved), (plain, expected) = (fa.prepare(model, learner, steps=10) for model in (mdp, true))
        np.testing.assert_equal(vars(seen.view), vars(plain.view))
        np.testing.assert_equal(resolved.parameters(), expected.parameters())


def test_features_that_do_not_fit_the_true_model_are_refused():
    true = missing_action()
    with pytest.raises(TypeError, match="linear, mixture or MNL model, not TabularMDP"):
        approximate(true, true)
    with pytest.raises(ValueError, match=r"\(6, 2\), but true_mdp has \(2, 2\)"):
        approximate(true, small("linear"))
    with pytest.raises(ValueError, match=r"allowed\[1, 1\] is True"):
        approximate(true, fa.LinearMDP(np.ones((2, 2, 1)), [[1, 0]], true.rewards))
    short = fa.MNLMDP(np.ones((2, 2, 1, 1)), [0], true.rewards, np.ones((2, 2, 1)), allowed=true.allowed)
    with pytest.raises(ValueError, match=r"successors\[0, 0\] misses state 0.* 0.5"):
        approximate(true, short)
