import inspect
import itertools
import math

import numpy as np
import pytest
import scipy.stats

import jaxrl_fa as fa
from jaxrl_fa.instances import (
    assortment,
    block_lock,
    cache,
    clinic,
    fishery,
    hill_climb,
    loyalty_ladder,
    maintenance,
    patrol,
    queue,
    recommender,
    reservoir,
    ring_diffusion,
    snakes_and_ladders,
    spin_glass,
    status_updates,
    taxi,
    tiebreak,
)
from jaxrl_fa.planning.structure import is_communicating

CLASSES = {
    **dict.fromkeys([block_lock, recommender, fishery, ring_diffusion, clinic, taxi], "linear"),
    **dict.fromkeys([queue, maintenance, status_updates, reservoir, snakes_and_ladders, cache], "mixture"),
    **dict.fromkeys([loyalty_ladder, hill_climb, assortment, spin_glass, tiebreak, patrol], "mnl"),
}


def assert_follows(mdp, rule):
    """`rule(state, action)` gives the reward and a list of (next state, weight)."""
    table = mdp.kernel.dense()
    for state, action in np.argwhere(mdp.allowed).tolist():
        reward, outcomes = rule(state, action)
        row = np.bincount(*zip(*outcomes, strict=True), minlength=mdp.states)
        np.testing.assert_allclose(table[state, action], row / row.sum(), atol=1e-12)
        assert mdp.rewards[state, action] == pytest.approx(reward)


def with_parameter(mdp, theta):
    return type(mdp)(mdp.features, theta, mdp.rewards, mdp.successors, allowed=mdp.allowed)


def uninformed_parameter(mdp):
    """The shortest θ that gives a kernel."""
    if mdp.model_class == "mnl":
        return np.zeros_like(mdp.theta)
    sums = mdp.features.sum(axis=2)[mdp.allowed]
    return np.linalg.lstsq(sums, np.ones(len(sums)))[0]


def plan(mdp, theta=None):
    """Even play among the best actions under θ, or before any data. Least squares with no data sees only rewards."""
    q = mdp.rewards
    if mdp.model_class != "linear":
        believed = with_parameter(mdp, uninformed_parameter(mdp) if theta is None else theta)
        q = q + 0.999 * believed.kernel.expect(fa.solve(believed, fa.Discounted(0.999)).value)
    q = np.where(mdp.allowed, q, -np.inf)
    best = q >= q.max(axis=1, keepdims=True) - 1e-7
    return best / best.sum(axis=1, keepdims=True)


def gain_of(mdp, policy):
    return fa.stationary_distribution(mdp, policy) @ (policy * mdp.rewards).sum(axis=1)


@pytest.mark.parametrize("build", CLASSES)
def test_a_default_has_few_features_and_needs_learning(build):
    mdp = build()
    assert mdp.model_class == CLASSES[build]
    assert is_communicating(mdp)
    assert 24 <= mdp.states <= 100
    assert 5 <= mdp.features.shape[-1] <= min(16, mdp.allowed.sum() / 10)
    assert mdp.model_class == "linear" or mdp.successors.shape[-1] <= 6
    uniform = mdp.allowed / mdp.allowed.sum(axis=1, keepdims=True)
    assert gain_of(mdp, uniform) < 0.92 * fa.solve(mdp).gain
    assert gain_of(mdp, plan(mdp)) < (0.96 if build is taxi else 0.92) * fa.solve(mdp).gain


@pytest.mark.parametrize("build", [queue, maintenance, loyalty_ladder, hill_climb, assortment])
def test_greedy_play_confirms_a_poor_plan(build):
    """Set right what the plan's own steps reveal, and plan again, until it reveals no more."""
    mdp = build()
    revealing = mdp.features.any(axis=2)
    known = np.zeros(len(mdp.theta), bool)
    while True:
        policy = plan(mdp, np.where(known, mdp.theta, uninformed_parameter(mdp)))
        played = fa.stationary_distribution(mdp, policy)[:, None] * policy > 0
        certain = (mdp.successors >= 0).sum(axis=-1) == 1
        seen = revealing[played & ~certain].any(axis=0)
        if not (seen & ~known).any():
            break
        known |= seen
    assert not known.all()
    assert gain_of(mdp, policy) < fa.solve(mdp).gain - 0.08


@pytest.mark.parametrize("build", [clinic, snakes_and_ladders, tiebreak])
def test_greedy_play_keeps_to_the_free_action(build):
    """It is best before any data, and the truth about the others is in features that it lacks."""
    mdp = build()
    policy = plan(mdp)
    choice = np.ptp(mdp.rewards, axis=1) > 0
    assert policy[choice, 0].all() and not policy[choice, 1:].any()
    own, others = (part.reshape(-1, part.shape[-1]).any(axis=0) for part in np.split(mdp.features, [1], axis=1))
    assert not (own & others).any()
    assert gain_of(mdp, policy) < fa.solve(mdp).gain / 2


@pytest.mark.parametrize(("build", "block"), [(block_lock, 10), (recommender, 8)])
def test_myopic_play_never_leaves_the_first_block(build, block):
    mdp = build()
    policy = plan(mdp)
    assert fa.stationary_distribution(mdp, policy)[:block].sum() == pytest.approx(1)
    assert gain_of(mdp, policy) < fa.solve(mdp).gain / 2


@pytest.mark.parametrize(("depth", "advance"), [(2, 1), (5, 0.5), (7, 0.2)])
def test_block_lock_has_its_gain_and_span(depth, advance):
    analysis = fa.analyze(block_lock(depth, 3, 4, advance, seed=depth))
    assert (analysis.gain, analysis.span) == pytest.approx((1 / depth, (depth - 1) / depth / advance))


def test_block_lock_hides_one_key_for_each_stage():
    mdp = block_lock(3, 4, 2, advance=0.3)
    table = mdp.kernel.dense().reshape(3, 4, 2, 3, 4)
    np.testing.assert_allclose(table, table[:, :1].repeat(4, axis=1))
    for stage, right in enumerate([[0.7, 0.3, 0], [0, 0.7, 0.3], [0.3, 0, 0.7]]):
        np.testing.assert_allclose(sorted(table[stage, 0].sum(axis=-1).tolist()), [right, [1, 0, 0]])
    weights = np.linalg.lstsq(mdp.features.reshape(24, 6), mdp.rewards.ravel())[0]
    np.testing.assert_allclose(mdp.features @ weights, mdp.rewards, atol=1e-12)


def test_recommender_holds_a_topic_as_a_two_state_chain_does():
    mdp, sway, drift = recommender(4, 3, sway=0.2, drift=0.1), 0.2, 0.1
    shares = fa.stationary_distribution(mdp, np.full(12, 2)).reshape(4, 3).sum(axis=1)
    held = sway * (1 - drift) / (sway * (1 - drift) + drift)
    assert shares == pytest.approx([1 - held, 0, held, 0])
    assert mdp.rewards[4] / mdp.rewards[4, 1] == pytest.approx([0.5, 1, 0.5, 0.5])


def test_fishery_interpolates_beta_binomials():
    anchors = np.linspace(0, 1, 4)
    mean = 0.02 + 0.96 * (anchors + 0.5 * anchors**2 * (1 - anchors))
    bred = scipy.stats.betabinom.pmf(np.arange(9)[:, None], 8, 60 * mean, 60 * (1 - mean))

    def rule(state, action):
        stock, effort = state / 8, action / 2
        return stock * effort, list(enumerate(np.interp(stock * (1 - effort / 4), anchors, row) for row in bred))

    assert_follows(fishery(9, 3, 4, growth=0.5), rule)


@pytest.mark.parametrize(("states", "harmonics"), [(7, 3), (12, 2)])
def test_ring_diffusion_is_a_power_of_the_cosine(states, harmonics):
    angles = 2 * np.pi * np.arange(states) / states

    def rule(state, action):
        weights = np.cos((angles - angles[state] - 0.8 * (action - 1) - 0.3) / 2) ** (2 * harmonics)
        return 0.4 * (1 + np.cos(angles[state])) + 0.2 * (action == 1), list(enumerate(weights))

    assert_follows(ring_diffusion(states, 3, harmonics, current=0.3), rule)


@pytest.mark.parametrize(("server", "service"), [(0, 0.2), (1, 0.6)])
def test_an_open_queue_has_the_geometric_law(server, service):
    mdp = queue(6, arrival=0.4, service=[0.2, 0.6])
    law = (0.4 / service) ** np.arange(7)
    law /= law.sum()
    policy = np.full(7, mdp.action_names.index(f"server {server}, door open"))
    assert fa.stationary_distribution(mdp, policy) == pytest.approx(law)
    expected = 0.3 * (1 - law[-1]) - 0.02 * server - 0.7 * law @ np.arange(7) / 6
    assert fa.evaluate(mdp, policy).gain == pytest.approx(expected)
    assert mdp.kernel.dense()[3, 2 * server] == pytest.approx([0, 0, service, 1 - service, 0, 0, 0])


def test_maintenance_follows_its_rules():
    wear = [[6, 2, 1, 1], [1, 2, 3, 4]]

    def rule(level, action):
        if action == 2:
            return 0, [(max(level - 2, 0), 1)]
        worn = [level, min(level + 1, 5), min(level + 2, 5), 5]
        return (0.85, 1)[action] * (1 - level / 5), list(zip(worn, wear[action], strict=True))

    assert_follows(maintenance(6, wear, repair=2), rule)


def test_status_updates_follow_their_rules():
    delivery = [[0.2, 0.9], [0.6, 0.3]]
    ages = [pair for pair in itertools.product(range(4), repeat=2) if pair[0] != pair[1] or pair[0] == 3]

    def rule(state, action):
        sensor, channel = divmod(action, 2)
        older = tuple(min(age + 1, 3) for age in ages[state])
        fresh, chance = (older[0], 0) if sensor else (0, older[1]), delivery[sensor][channel]
        return 1 - sum(ages[state]) / 6, [(ages.index(fresh), chance), (ages.index(older), 1 - chance)]

    assert_follows(status_updates(3, delivery), rule)


def test_reservoir_follows_its_rules():
    inflow = [[1, 2, 7], [5, 4, 1]]

    def rule(state, release):
        season, level = divmod(state, 5)
        levels = [5 * (1 - season) + min(level - release + rain, 4) for rain in range(3)]
        return level / 4 * math.sqrt(release / 2), list(zip(levels, inflow[season], strict=True))

    mdp = reservoir(4, 2, inflow)
    assert_follows(mdp, rule)
    assert mdp.allowed.sum(axis=1).tolist() == [1, 2, 3, 3, 3] * 2


def test_loyalty_ladder_follows_its_rules():
    def rule(tier, offer):
        pull, perks = (0, 0.5, -2, -1.5)[offer], offer.bit_count()
        moves = [(tier, 0, True), (tier + 1, pull - 1, tier < 4), (tier - 1, -pull / 2, tier), (0, -3 - pull, tier > 1)]
        return tier / 4 - 0.1 * perks, [(to, math.exp(utility)) for to, utility, exists in moves if exists]

    assert_follows(loyalty_ladder(5, [0.5, -2], cost=0.1), rule)


def test_assortment_follows_its_rules():
    prices, appeal = [3, 2, 1, 0], [-1, 0.5, 2]

    def rule(state, action):
        last, previous = divmod(state, 4)
        shown = [(0, 1), (0, 2), (1, 2)][action]
        utilities = {3: 0} | {k: appeal[k] + 0.3 * (k == last) - 0.7 * (k == last == previous) for k in shown}
        return prices[last], [(4 * bought + last, math.exp(utility)) for bought, utility in utilities.items()]

    assert_follows(assortment(prices[:3], appeal, 2, habit=0.3, satiation=0.7), rule)


def test_hill_climb_follows_its_rules():
    mdp = hill_climb(3, 4, terrains=2, slope=2)
    terrain, wind = mdp.features[:, 0, 0, :2].argmax(axis=1), mdp.theta[-2:]
    assert (np.bincount(terrain).tolist(), np.hypot(*wind)) == ([6, 6], pytest.approx(0.7))

    def height(state):
        return (2 - math.cos(2 * math.pi * (state // 4) / 3) - math.cos(2 * math.pi * (state % 4) / 4)) / 4

    def rule(state, action):
        outcomes = []
        for move, (down, across) in enumerate([(0, 0), (-1, 0), (0, 1), (1, 0), (0, -1)]):
            to = (state // 4 + down) % 3 * 4 + (state + across) % 4
            grip = (3.5, 0.5)[terrain[state]] * (move == action)
            outcomes.append((to, math.exp(grip - 2 * (height(to) - height(state)) + wind @ (down, across))))
        return height(state) - 0.1 * (mdp.action_names[action] != "coast"), outcomes

    assert_follows(mdp, rule)


def test_spin_glass_is_a_gibbs_sampler():
    mdp, pairs = spin_glass(4, coupling=1), list(itertools.combinations(range(4), 2))

    def weight(state):
        x = [1 if state >> spin & 1 else -1 for spin in range(4)]
        return math.exp(mdp.theta @ [*x, *(x[i] * x[j] for i, j in pairs)])

    def rule(state, action):
        redrawn = sum(2**spin for spin in pairs[action])
        return state.bit_count() / 4, [(to, weight(to)) for to in range(16) if to | redrawn == state | redrawn]

    assert_follows(mdp, rule)
    gibbs = np.array([weight(state) for state in range(16)])
    assert fa.stationary_distribution(mdp, np.full((16, 6), 1 / 6)) == pytest.approx(gibbs / gibbs.sum())


def test_clinic_mixes_multinomials():
    mdp, counts = clinic(3, side_effect=0.2), [(3 - i - j, i, j) for i in range(4) for j in range(4 - i)]
    # With one marker the state is the condition.
    prognoses = clinic(1).kernel.dense()[[0, 2, 1]][..., [0, 2, 1]]
    assert prognoses[1, 1] == pytest.approx([0.65, 0.2, 0.15])

    def rule(state, action):
        drawn = [scipy.stats.multinomial.pmf(counts, 3, chances) for chances in prognoses[:, action]]
        return counts[state][0] / 3 - 0.2 * (action > 0), list(enumerate(np.dot(counts[state], drawn)))

    assert_follows(mdp, rule)


def test_a_taxi_ride_depends_on_the_pickup_zone_alone():
    mdp = taxi(3, 4, uses=5, fuel=0.3)

    def rule(state, action):
        down, across = [(0, 0), (-1, 0), (0, 1), (1, 0), (0, -1)][action]
        pickup = np.clip(state // 4 + down, 0, 2) * 4 + np.clip(state % 4 + across, 0, 3)
        return mdp.rewards[pickup, 0] - 0.3 * (action > 0), list(enumerate(mdp.kernel.dense()[pickup, 0]))

    assert_follows(mdp, rule)
    assert np.linalg.matrix_rank(mdp.kernel.dense()[:, 0]) == 5


def test_snakes_and_ladders_follows_its_rules():
    dice = [[1, 2, 3], [5, 1, 1]]
    mdp = snakes_and_ladders(5, 1, dice, fee=0.1)
    assert list(mdp.state_names) == ["square 0", "square 1", "square 3", "square 4"]
    carried = 1 if mdp.kernel.dense()[1, 0, 1] else 2
    landings = [[1, carried, 2], [carried, 2, 3], [3, 3, 3], [0, 0, 0]]
    assert_follows(mdp, lambda at, die: ((at == 3) - 0.1 * die, list(zip(landings[at], dice[die], strict=True))))


def test_cache_follows_its_rules():
    strides, sets = [4, 3, 2, 1], list(itertools.combinations(range(4), 2))

    def rule(state, action):
        held, page = sets[state // 4], state % 4
        kept = tuple(sorted([held[2 - action], page])) if action else held
        return int(page in held), [(4 * sets.index(kept) + (page + k) % 4, strides[k]) for k in range(4)]

    mdp = cache(2, strides)
    assert_follows(mdp, rule)
    assert np.array_equal(mdp.allowed.sum(axis=1), 3 - 2 * mdp.rewards[:, 0])


def test_tiebreak_follows_its_rules():
    def rule(state, tactic):
        if state >= 9:
            return int(state == 9), [(0, 1)]
        won, lost = divmod(state, 3)
        odds = math.exp((0.2, -1)[tactic] + (0.6, 3)[tactic] * (won - lost) / 3)
        return -0.1 * tactic, [(9 if won == 2 else state + 3, odds), (10 if lost == 2 else state + 1, 1)]

    assert_follows(tiebreak(3, [0.2, -1], [0.6, 3], effort=0.1), rule)


def test_patrol_follows_its_rules():
    game = [0, 1, -1, 0.5]

    def rule(state, action):
        ranger, poacher = divmod(state, 4)
        sites = [(poacher + step) % 4 for step in (-1, 0, 1)]
        weights = [math.exp(game[to] + 0.3 * (to == poacher) - 2 * (to == ranger)) for to in sites]
        reached = [(ranger + action - 2) % 4 * 4 + to for to in sites]
        return (ranger == poacher) - 0.05 * abs(action - 2), list(zip(reached, weights, strict=True))

    assert_follows(patrol(game, inertia=0.3, fear=2), rule)


@pytest.mark.parametrize(
    ("build", "least", "larger"),
    [
        (block_lock, (2, 1, 2, 1), (20, 10)),
        (recommender, (2, 1, 1, 0), (12, 20)),
        (fishery, (2, 2, 2, 0), (300, 2, 30, 1)),
        (ring_diffusion, (3, 2, 1, 0), (201, 2, 100)),
        (queue, (1, 0.5, [0.5]), (2000,)),
        (maintenance, (2, [[1, 1, 1]], 9), (2000,)),
        (status_updates, (1, [[0.5], [0.5]]), (40,)),
        (reservoir, (1, 1, [[1, 1]]), (500,)),
        (loyalty_ladder, (2, [10], 0), (1000,)),
        (hill_climb, (3, 3, 9, 0), (30, 30)),
        (assortment, ([1], [-10], 1), (np.ones(9), np.zeros(9), 4)),
        (spin_glass, (3, 0), (8,)),
        (clinic, (1, 0), (30,)),
        (taxi, (1, 1, 1, 0), (15, 15)),
        (snakes_and_ladders, (3, 0, [[1, 1]]), (1001, 499)),
        (cache, (1, [1, 1]), (3, np.ones(9))),
        (tiebreak, (1, [0], [0], 0), (30,)),
        (patrol, ([0, 0, 0],), (np.zeros(30),)),
    ],
)
def test_the_smallest_and_a_larger_model_communicate(build, least, larger):
    assert is_communicating(build(*least))
    assert is_communicating(build(*larger))


@pytest.mark.parametrize("build", [block_lock, recommender, hill_climb, spin_glass, taxi, snakes_and_ladders])
def test_the_seed_sets_the_model(build):
    first, again, other = (build(seed=seed).kernel.dense() for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("build", CLASSES)
def test_every_argument_is_checked(build):
    for argument, value in itertools.product(inspect.signature(build).parameters, ["many", math.nan, math.inf, -3]):
        with pytest.raises((TypeError, ValueError), match=argument):
            build(**{argument: value})


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        (fishery, {"states": 5}, "anchors must be a whole number from 2 to 5"),
        (ring_diffusion, {"states": 10}, "harmonics must be a whole number from 1 to 4"),
        (queue, {"arrival": 0.5}, "add up to 1.2"),
        (queue, {"service": [0.2, 0]}, r"service\[1\] must lie in \(0, 1\)"),
        (maintenance, {"wear": [[1, 1]]}, "at least 3 weights"),
        (reservoir, {"inflow": [[1, 0]]}, "all of them positive"),
        (status_updates, {"delivery": [[0.5], [1]]}, r"delivery\[1, 0\] must lie in"),
        (status_updates, {"delivery": [[0.5]] * 3}, "N = 2"),
        (loyalty_ladder, {"appeal": [1, -50]}, r"appeal\[1\] must lie in \[-10, 10\]"),
        (loyalty_ladder, {"appeal": np.zeros(2000)}, "The length of appeal"),
        (assortment, {"prices": [1, 2]}, r"appeal has shape \(6,\).*K = 2"),
        (assortment, {"prices": np.ones(500), "appeal": np.ones(500), "shown": 250}, "past the limit"),
        (spin_glass, {"spins": 10**10}, "spins must be a whole number from 3 to 12"),
        (snakes_and_ladders, {"squares": 10}, "jumps must be a whole number from 0 to 4"),
        (cache, {"slots": 6}, "slots must be a whole number from 1 to 5"),
        (cache, {"slots": 250, "strides": np.ones(500)}, "past the limit"),
        (tiebreak, {"edge": [0, 1]}, r"momentum has shape \(5,\).*K = 2"),
        (patrol, {"game": [0, 1]}, "The length of game"),
        (patrol, {"game": np.zeros(5000)}, "past the limit"),
        *[
            (build, {next(iter(inspect.signature(build).parameters)): 10**10}, "past the limit")
            for build in CLASSES
            if build not in (assortment, spin_glass, cache, patrol)
        ],
    ],
)
def test_a_mistake_is_named(build, arguments, message):
    with pytest.raises(ValueError, match=message):
        build(**arguments)
