"""Applied MNL models: people who choose or compete, and physical systems whose moves have Gibbs weights."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.instances.grids import HEADINGS, cell_names
from jaxrl_fa.instances.sampling import generator
from jaxrl_fa.models import MNLMDP, checks

# Keeps every probability far from underflow, which would cut states off.
_MOST_UTILITY = 10.0
_MOST_PERKS = 20
_MOST_SPINS = 12


def loyalty_ladder(tiers: int = 30, appeal: ArrayLike = (0.1, 1.6, -0.5, 0.7), cost: float = 0.08) -> MNLMDP:
    """A customer climbs a ladder of tiers, or slips, or leaves. It punishes greedy play, which never pays for a perk.

    The action is a set of perks, with perk k as bit k, and u is the sum of their `appeal`. Staying has utility 0,
    climbing u - 1, slipping -u / 2, and leaving -3 - u; a new customer then starts at tier 0. Tier 0 can only stay or
    climb, tier 1 cannot leave, and the top cannot climb. A step pays tier / (`tiers` - 1), less `cost` for each perk.
    θ is (-1, 0, -3) followed by `appeal`.
    """
    tiers, cost, effects = whole_number("tiers", tiers, 2), real_number("cost", cost), _utilities("appeal", appeal, {})
    perks = whole_number("The length of appeal", len(effects), most=_MOST_PERKS)
    shape = tiers, 2**perks, 4, 3 + perks
    checks.within_limit("The features", *shape)
    offers, tier = _bits(perks), np.arange(tiers)
    features = np.zeros(shape)
    features[:, :, 1:, :3], features[..., 3:] = np.eye(3), offers[:, None] * np.array([[0], [1], [-0.5], [-1]])
    moves = np.stack([tier, np.where(tier < tiers - 1, tier + 1, -1), tier - 1, np.where(tier > 1, 0, -1)], axis=1)
    rewards = tier[:, None] / (tiers - 1) - cost * offers.sum(axis=1)
    return MNLMDP(features, [-1, 0, -3, *effects], rewards, np.broadcast_to(moves[:, None], shape[:3]))


def assortment(
    prices: ArrayLike = (1.0, 0.99, 0.98, 0.97, 0.96, 0.85),
    appeal: ArrayLike = (0.2, 0.4, 0.3, 0.5, 0.3, 4.5),
    shown: int = 2,
    habit: float = 0.5,
    satiation: float = 1.0,
) -> MNLMDP:
    """A shop shows a few products to a returning customer. Greedy play often misses the cheap favourite.

    With n products, the state is `last * (n + 1) + previous`: the two latest purchases, where n means none. The action
    is a set of `shown` products, in lexicographic order. The customer buys one of them, or nothing at utility 0.
    A product's utility is its `appeal`, plus `habit` if it was the last purchase, less `satiation` if it was both of
    the two. A step pays the price of the last purchase. θ is `appeal`, `habit` and `satiation`.
    """
    sizes: checks.Sizes = {}
    takings = np.append(checks.finite("prices", checks.shaped("prices", prices, "K", sizes)), 0.0)
    theta = [*_utilities("appeal", appeal, sizes)]
    theta += [real_number("habit", habit, 0, _MOST_UTILITY), real_number("satiation", satiation, 0, _MOST_UTILITY)]
    products = len(takings) - 1
    shown, states = whole_number("shown", shown, most=products), len(takings) ** 2
    checks.within_limit("The features", states, products)  # first, so that the sets are quick to count
    shape = states, math.comb(products, shown), shown + 1, len(theta)
    checks.within_limit("The features", *shape)
    sets = list(itertools.combinations(range(products), shown))
    choice = np.array([(products, *chosen) for chosen in sets])
    last, previous = np.divmod(np.arange(states)[:, None, None], products + 1)
    again = (choice == last) & (choice < products)
    features = np.zeros(shape)
    features[..., :products] = choice[..., None] == np.arange(products)
    features[..., -2], features[..., -1] = again, -1.0 * (again & (choice == previous))
    rewards, names = np.tile(takings[last[:, 0]], len(sets)), [f"show {', '.join(map(str, one))}" for one in sets]
    return MNLMDP(features, theta, rewards, choice * (products + 1) + last, action_names=names)


def hill_climb(rows: int = 7, columns: int = 8, terrains: int = 5, slope: float = 4.0, seed: int = 0) -> MNLMDP:
    """A rover climbs a hill on a torus, over terrains of unknown grip. It punishes greedy play, which only coasts.

    A step pays the height, (2 - cos(2π row / `rows`) - cos(2π column / `columns`)) / 4. The rover holds its place or
    moves to one of four neighbours. Each move loses `slope` times its rise as utility, and gains its inner product
    with the wind. The last action coasts; each other costs 0.1 and adds the grip of the cell's terrain to its own move.
    Terrains are dealt to the cells at random, their grips fall evenly from 3.5 to 0.5, and the wind has length 0.7 and
    a random direction. θ is the grips, `slope` and the wind.
    """
    rows, columns = whole_number("rows", rows, 3), whole_number("columns", columns, 3)
    terrains = whole_number("terrains", terrains, most=rows * columns)
    slope = real_number("slope", slope, 0, _MOST_UTILITY)
    shape = rows * columns, len(HEADINGS) + 1, len(HEADINGS), terrains + 3
    checks.within_limit("The features", *shape)
    rng, moves = generator(seed), np.array(list(HEADINGS.values()))
    row, column = np.divmod(np.arange(rows * columns), columns)
    height = (2 - np.cos(2 * np.pi * row / rows) - np.cos(2 * np.pi * column / columns))[:, None] / 4
    reached = (row[:, None] + moves[:, 0]) % rows * columns + (column[:, None] + moves[:, 1]) % columns
    features = np.zeros(shape)
    features[np.arange(len(row)), :-1, :, rng.permutation(len(row)) % terrains] = np.eye(len(moves))
    features[..., -3], features[..., -2:] = (height - height[reached, 0])[:, None], moves
    bearing = rng.uniform(0, 2 * np.pi)
    theta = [*np.linspace(3.5, 0.5, terrains), slope, 0.7 * np.cos(bearing), 0.7 * np.sin(bearing)]
    rewards, successors = height - np.append(np.full(len(moves), 0.1), 0), np.broadcast_to(reached[:, None], shape[:3])
    names = [*HEADINGS, "coast"]
    return MNLMDP(features, theta, rewards, successors, state_names=cell_names(row, column), action_names=names)


def spin_glass(spins: int = 5, coupling: float = 0.5, seed: int = 0) -> MNLMDP:
    """Steering a Gibbs sampler: choose which two spins of an Ising model to redraw, so that most of them point up.

    Spin i of a state is +1 if bit i is set and -1 if not, and a step pays the share that are +1. The action is a pair
    i < j, in lexicographic order, which is redrawn given the others from the law ∝ exp(Σ h_i x_i + Σ J_ij x_i x_j).
    θ is the fields h and the couplings J, drawn evenly from -`coupling` to `coupling`.
    """
    spins = whole_number("spins", spins, 3, _MOST_SPINS)
    coupling = real_number("coupling", coupling, 0, 1, "[]")
    first, second = np.triu_indices(spins, 1)
    up = _bits(spins)
    sign = 2.0 * up - 1
    statistics = np.hstack([sign, sign[:, first] * sign[:, second]])
    flips = np.stack([2**first, 2**second], axis=1) @ _bits(2).T
    successors = np.arange(len(up))[:, None, None] ^ flips
    theta = generator(seed).uniform(-coupling, coupling, statistics.shape[1])
    rewards = np.tile(up.mean(axis=1, keepdims=True), len(first))
    names = [f"spins {i} and {j}" for i, j in zip(first, second, strict=True)]
    return MNLMDP(statistics[successors], theta, rewards, successors, action_names=names)


def tiebreak(
    points: int = 7,
    edge: ArrayLike = (-0.3, 0.1, 0.7, -0.6, 0.4),
    momentum: ArrayLike = (0.0, 0.5, 1.5, -1.0, -1.5),
    effort: float = 0.01,
) -> MNLMDP:
    """A race to `points`, with a choice of tactic for each point. It punishes greedy play, which never makes an effort.

    The state is `won * points + lost`, and two more follow: a victory, which pays 1, and a defeat. Both lead to a new
    race. Tactic k wins the point with log odds `edge[k]` + `momentum[k]` (won - lost) / `points`, and every tactic but
    the first costs `effort`. θ is `edge` and `momentum`.
    """
    sizes: checks.Sizes = {}
    theta = np.append(_utilities("edge", edge, sizes), _utilities("momentum", momentum, sizes))
    points, effort, tactics = whole_number("points", points), real_number("effort", effort), len(theta) // 2
    victory = points**2
    shape = victory + 2, tactics, 2, len(theta)
    checks.within_limit("The features", *shape)
    score = np.arange(victory)
    won, lost = np.divmod(score, points)
    after = np.where(lost < points - 1, score + 1, victory + 1), np.where(won < points - 1, score + points, victory)
    successors = np.vstack([np.stack(after, axis=1), [[0, -1]] * 2])
    features, rewards = np.zeros(shape), np.zeros(shape[:2])
    features[:victory, :, 1, :tactics] = np.eye(tactics)
    features[:victory, :, 1, tactics:] = np.eye(tactics) * ((won - lost) / points)[:, None, None]
    rewards[:victory, 1:], rewards[victory] = -effort, 1.0
    return MNLMDP(features, theta, rewards, np.broadcast_to(successors[:, None], shape[:3]))


def patrol(
    game: ArrayLike = (0.0, 1.2, -0.5, 0.3, 2.0, 0.6, -1.0, 0.9), inertia: float = -0.5, fear: float = 1.5
) -> MNLMDP:
    """A ranger hunts a poacher who responds by a logit choice, on a ring of n sites.

    The state is `ranger * n + poacher`, and pays 1 if they are at one site. Action k moves the ranger k - 2 sites on,
    at a cost of 0.05 a site. At the same time the poacher stays or moves to a neighbour. A site's utility is its
    `game`, plus `inertia` if the poacher is there, less `fear` if the ranger is. θ is `game`, `inertia` and `fear`.
    """
    theta = [*_utilities("game", game, {})]
    sites = whole_number("The length of game", len(theta), 3)
    theta += [real_number("inertia", inertia, -2, _MOST_UTILITY), real_number("fear", fear, 0, _MOST_UTILITY)]
    strides, steps = np.arange(-2, 3), np.array([0, -1, 1])
    shape = sites**2, len(strides), len(steps), len(theta)
    checks.within_limit("The features", *shape)
    ranger, poacher = np.divmod(np.arange(sites**2)[:, None, None], sites)
    choice, features = (poacher + steps) % sites, np.zeros(shape)
    features[..., :sites] = choice[..., None] == np.arange(sites)
    features[..., -2], features[..., -1] = steps == 0, -1.0 * (choice == ranger)
    rewards = (ranger == poacher)[:, 0] - 0.05 * np.abs(strides)
    return MNLMDP(features, theta, rewards, (ranger + strides[:, None]) % sites * sites + choice)


def _bits(count: int) -> np.ndarray:
    """Row n holds the binary digits of n, lowest first."""
    return np.arange(2**count)[:, None] >> np.arange(count) & 1


def _utilities(name: str, values: ArrayLike, sizes: checks.Sizes) -> np.ndarray:
    array = checks.finite(name, checks.shaped(name, values, "K", sizes))
    largest = np.abs(array).argmax()
    real_number(f"{name}[{largest}]", array[largest], -_MOST_UTILITY, _MOST_UTILITY, "[]")
    return array
