import inspect
import itertools
import math

import numpy as np
import pytest
import scipy.stats

import jaxrl_fa as fa
from jaxrl_fa.instances import deep_sea, forest, garnet, grid_world, inventory, jaksch, jump_riverswim, portfolio
from jaxrl_fa.planning import structure
from jaxrl_fa.planning.oracle import average_reward_oracle

NAMED = [deep_sea, forest, garnet, grid_world, inventory, jaksch, jump_riverswim, portfolio]


def best_total(mdp, steps, gamma=1.0):
    values = np.zeros(mdp.states)
    for _ in range(steps):
        values = np.where(mdp.allowed, mdp.rewards + gamma * mdp.kernel.expect(values), -np.inf).max(axis=1)
    return values


def gain(mdp):
    return average_reward_oracle(mdp).gain


def test_every_default_communicates_and_runs():
    mdps = {build.__name__: build() for build in NAMED}
    assert all(map(structure.is_communicating, mdps.values()))
    result = fa.run(mdps, fa.learners.UCRL2(), steps=200, seeds=2, progress=False)
    assert (result.gap_regret >= 0).all()


@pytest.mark.parametrize(
    ("build", "arguments", "model", "dim"),
    [
        (inventory, {"capacity": 7, "demand": [3, 0, 5, 1], "max_order": 4}, "mixture", 4),
        (inventory, {"capacity": 2, "demand": 6}, "mixture", 7),
        (inventory, {"capacity": 7, "demand": 9, "max_order": 4}, "linear", 8),
        (portfolio, {}, "mixture", 6),
        (portfolio, {"levels": 4, "returns": [-1, 2], "market": [[1, 3], [0, 1], [2, 1]], "switch": 1}, "mixture", 6),
        (forest, {"states": 6}, "mixture", 2),
        (grid_world, {"walls": [(1, 1), (3, 2)]}, "mixture", 3),
    ],
)
def test_one_process_in_every_class(build, arguments, model, dim):
    table, mdp = build(**arguments), build(**arguments, model=model)
    assert (table.model_class, mdp.model_class, mdp.features.shape[-1]) == ("tabular", model, dim)
    np.testing.assert_allclose(mdp.kernel.dense(), table.kernel.dense(), atol=1e-15)
    np.testing.assert_equal((mdp.rewards, mdp.options), (table.rewards, table.options))


@pytest.mark.parametrize(
    ("build", "arguments", "states", "width"),
    [
        (inventory, {"capacity": 19_999, "demand": 5, "max_order": 3}, 20_000, 6),
        (portfolio, {"levels": 10_000, "allocations": 2}, 20_000, 18),
        (forest, {"states": 100_000}, 100_000, 2),
        (deep_sea, {"size": 400}, 80_200, 1),
        (garnet, {"states": 100_000, "actions": 2}, 100_000, 4),
        (grid_world, {"rows": 200, "columns": 200}, 40_000, 3),
        (jaksch, {"states": 50_000, "actions": 5}, 50_000, 2),
    ],
)
def test_large_models_keep_short_lists(build, arguments, states, width):
    assert build(**arguments).successors.shape[::2] == (states, width)


@pytest.mark.parametrize("model", ["tabular", "mixture", "linear"])
def test_inventory_has_putermans_values(model):
    mdp = inventory(model=model)
    assert best_total(mdp, 3) == pytest.approx(np.array([67, 129, 194, 227]) / 16)
    assert best_total(mdp, 400, 0.9) == pytest.approx([17.531810, 21.721254, 25.444156, 27.531810], abs=1e-6)
    assert gain(mdp) == pytest.approx(97 / 44)
    assert mdp.allowed.sum(axis=1).tolist() == [4, 3, 2, 1]


def test_inventory_with_certain_demand_orders_the_economic_quantity():
    mdp = inventory(12, demand=[0, 1], fixed_cost=18, unit_cost=3, holding_cost=1, price=20)
    # A cycle of q periods costs 18 / q + (q + 1) / 2 a period, least at q = sqrt(2 * 18).
    assert gain(mdp) == pytest.approx(20 - 3 - 18 / 6 - 7 / 2)
    assert mdp.action_names[average_reward_oracle(mdp).gaps[0].argmin()] == "order 6"


def test_inventory_parameter_is_the_demand_distribution():
    assert inventory(demand=1500, model="mixture").theta == pytest.approx(scipy.stats.binom.pmf(range(1501), 1500, 0.5))
    assert inventory(demand=[10, 30], model="mixture").theta.tolist() == [0.25, 0.75]


def test_portfolio_moves_as_its_market_does():
    mdp = portfolio(151, 3, returns=[-0.1, 0.2], market=[[1, 3], [1, 1]], switch=0.5)
    wealth, regime = np.tile(np.arange(50.0, 201), 2), np.repeat([0, 1], 151)
    assert mdp.state_names[mdp.start.argmax()] == "wealth 100, regime 0"
    assert mdp.action_names == ("0% stock", "50% stock", "100% stock")
    for state in (50, 57, 151 + 33):
        stake, up = wealth[state] * np.array([0, 0.5, 1]), (0.75, 0.5)[regime[state]]
        mean, square = mdp.kernel.expect(wealth)[state], mdp.kernel.expect(wealth**2)[state]
        assert mean == pytest.approx(wealth[state] + stake * (0.3 * up - 0.1))
        assert square - mean**2 == pytest.approx((0.3 * stake) ** 2 * up * (1 - up) + 0.25)
        assert mdp.kernel.expect(regime != regime[state])[state] == pytest.approx([0.25] * 3)


def test_portfolio_without_returns_is_the_gamblers_ruin():
    # From level 5 of 0 to 15 the goal comes first with chance 1/3, after 5 * 10 / (1/4) steps on average.
    assert gain(portfolio(returns=[0], market=[[1]], shortfall_cost=0.2)) == pytest.approx((1 / 3 - 0.4 / 3) / 201)


@pytest.mark.parametrize("levels", [16, 61])
def test_portfolio_policy_depends_on_wealth_and_regime(levels):
    mdp = portfolio(levels)
    oracle = average_reward_oracle(mdp)
    good, bad = oracle.gaps.argmin(axis=1).reshape(2, levels)[:, 1:-1]
    assert len(set(good)) >= 4
    assert good.mean() > bad.mean() + 1
    for action in range(mdp.actions):
        fixed = np.arange(mdp.actions) == np.where(mdp.allowed[:, action], action, 0)[:, None]
        assert gain(fa.TabularMDP(mdp.transitions, mdp.rewards, mdp.successors, allowed=fixed)) < oracle.gain / 2


@pytest.mark.parametrize("levels", [4, 5, 150, 1001])
def test_portfolio_communicates_at_any_size(levels):
    assert structure.is_communicating(portfolio(levels, 2))


def test_forest_has_its_known_values():
    mdp = forest()
    assert best_total(mdp, 400, 0.9) == pytest.approx([26.244, 29.484, 33.484])
    assert best_total(mdp, 3) == pytest.approx([3.33, 6.93, 10.93])
    assert gain(mdp) == pytest.approx(3.24)
    assert average_reward_oracle(mdp).bias == pytest.approx([0, 3.6, 7.6])


@pytest.mark.parametrize("states", [5, 40])
def test_a_long_forest_is_kept_or_cut_at_once(states):
    assert gain(forest(states, fire=0.2, wait_reward=7)) == pytest.approx(max(7 * 0.8 ** (states - 1), 0.8 / 1.8))


@pytest.mark.parametrize("size", [2, 9])
@pytest.mark.parametrize("windy", [False, True])
def test_deep_sea_values(size, windy):
    mdp = deep_sea(size, windy, seed=size)
    # The diver pays until the wind first blows.
    on_course = (1 - windy / size) ** np.arange(size)
    episode = on_course[-1] - 0.01 / size * on_course.sum()
    assert best_total(mdp, size)[0] == pytest.approx(episode)
    assert gain(mdp) == pytest.approx(episode / size)


def test_one_sequence_of_actions_finds_the_treasure():
    def treasure_routes(mdp):
        routes = []
        for route in itertools.product((0, 1), repeat=6):
            state, total = 0, 0.0
            for action in route:
                state, total = mdp.successors[state, action, 0], total + mdp.rewards[state, action]
            assert state == 0
            routes += [route] * int(total > 0)
        return routes

    assert treasure_routes(deep_sea(6, shuffle=False)) == [(1,) * 6]
    (first,), (second,) = (treasure_routes(deep_sea(6, seed=seed)) for seed in (0, 1))
    assert first != second


def test_garnet_draws_evenly():
    mdp = garnet(5, 4000, 3)
    sets, counts = np.unique(np.sort(mdp.successors).reshape(-1, 3), axis=0, return_counts=True)
    assert len(sets) == math.comb(5, 3)
    assert scipy.stats.chisquare(counts).pvalue > 0.01
    assert scipy.stats.kstest(mdp.transitions[..., 0].ravel(), scipy.stats.beta(1, 2).cdf).pvalue > 0.01
    assert scipy.stats.kstest(mdp.rewards.ravel(), "uniform").pvalue > 0.01


def test_garnet_seed_and_ring():
    np.testing.assert_array_equal(garnet(seed=3).kernel.dense(), garnet(seed=3).kernel.dense())
    assert not np.array_equal(garnet(seed=3).successors, garnet(seed=4).successors)
    assert [structure.is_communicating(garnet(200, 1, 2, ring)) for ring in (False, True)] == [False, True]


def test_jump_riverswim_table():
    mdp = jump_riverswim(4)
    right = [[0.7, 0.29, 0, 0], [0.1, 0.6, 0.29, 0], [0, 0.1, 0.6, 0.29], [0, 0, 0.7, 0.29]]
    np.testing.assert_allclose(mdp.transitions, np.stack([0.99 * np.eye(4)[[0, 0, 1, 2]], right], axis=1) + 0.0025)
    np.testing.assert_array_equal(mdp.rewards, [[0.2, 0], [0, 0], [0, 0], [0, 1]])


def test_riverswim_without_jumps_is_a_birth_and_death_chain():
    weights = np.cumprod([1, 3, 3, 3, 3, 3 / 7])
    assert gain(jump_riverswim(jump=0)) == pytest.approx(weights[-1] / weights.sum())


@pytest.mark.parametrize(
    ("arguments", "cycle"),
    [
        ({"rows": 4, "columns": 7, "slip": 0}, 3 + 6 + 1),
        ({"rows": 1, "columns": 9, "slip": 0.3}, 8 / 0.7 + 1),
        ({"rows": 5, "columns": 3, "slip": 0, "walls": [(1, 0), (1, 1), (3, 1), (3, 2)]}, 10 + 1),
        ({"rows": 1, "columns": 1}, 1),
    ],
)
def test_grid_world_pays_once_a_trip(arguments, cycle):
    assert gain(grid_world(**arguments)) == pytest.approx(1 / cycle)


def test_grid_world_veers_to_the_sides():
    mdp = grid_world(3, 3, "mixture")
    assert mdp.state_names[4] == "row 1, column 1"
    up = mdp.action_names.index("up")
    assert mdp.successors[4, up][mdp.features[4, up].argmax(axis=0)].tolist() == [1, 3, 5]
    assert mdp.kernel.dense()[0, up] == pytest.approx([0.9, 0.1, 0, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(("states", "actions", "longest_path"), [(10, 10, 2), (14, 5, 4), (8, 3, 3), (26, 7, 4)])
def test_jaksch_gain_and_diameter(states, actions, longest_path):
    mdp, delta, gap = jaksch(states, actions, 40, gap=0.05, seed=1), 0.1, 0.05
    assert (mdp.states, mdp.actions) == (states, actions)
    assert gain(mdp) == pytest.approx((delta + gap) / (2 * delta + gap))
    assert structure.diameter(mdp) == pytest.approx(2 / delta + longest_path)


def test_jaksch_hides_one_better_pair():
    def better_pairs(seed):
        crossing = jaksch(steps=10_000, seed=seed).kernel.expect(np.arange(10) % 2)[::2, :4]
        assert np.sort(crossing, axis=None) == pytest.approx([0.2] * 19 + [0.2 + 0.02 / 5])
        return crossing.argmax()

    assert len({better_pairs(seed) for seed in range(8)}) > 4


@pytest.mark.parametrize(
    ("build", "argument"), [(build, name) for build in NAMED for name in inspect.signature(build).parameters]
)
@pytest.mark.parametrize("value", ["many", math.nan, math.inf, -3])
def test_every_argument_is_checked(build, argument, value):
    if (argument, value) == ("small_reward", -3):
        assert build(small_reward=value).rewards[0, 0] == value
        return
    with pytest.raises((TypeError, ValueError), match=argument):
        build(**{argument: value})


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        (inventory, {"demand": [0.5, -0.5]}, r"demand\[1\] is -0.5"),
        (inventory, {"demand": [0, 0]}, "demand has a row of zeros"),
        (inventory, {"max_order": 4}, "max_order must be a whole number from 1 to 3"),
        (inventory, {"demand": 10**12}, "past the limit"),
        (inventory, {"capacity": 1000, "model": "linear"}, "past the limit"),
        (portfolio, {"returns": [-0.1, 0.1]}, r"market has shape \(2, 3\).*K = 2"),
        (portfolio, {"returns": [-25, 5, 30]}, r"returns\[0\] must lie in"),
        (portfolio, {"switch": 0}, r"switch must lie in \(0, 1\]"),
        (grid_world, {"walls": [(0, 5)]}, r"The column of walls\[0\] must be a whole number from 0 to 4"),
        (grid_world, {"walls": [(4, 4)]}, "covers the start or the goal"),
        (grid_world, {"walls": [(0, 1), (1, 0)]}, "cut some cells off"),
        (jaksch, {"states": 11}, "use 10 or 12"),
        (jaksch, {"gap": 0.1, "steps": 100}, "pass one of them"),
        (jaksch, {"states": 1000, "steps": 1}, "The gap that steps sets must lie in"),
        *[(build, {next(iter(inspect.signature(build).parameters)): 10**10}, "past the limit") for build in NAMED],
    ],
)
def test_a_mistake_is_named(build, arguments, message):
    with pytest.raises(ValueError, match=message):
        build(**arguments)
