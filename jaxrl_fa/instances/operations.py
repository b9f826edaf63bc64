"""Applied linear mixtures: the rules of a system are known, and θ holds the chances of its events."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.instances.outcomes import frequencies, from_scenarios
from jaxrl_fa.instances.sampling import generator
from jaxrl_fa.models import MDP, LinearMixtureMDP, checks


def queue(capacity: int = 23, arrival: float = 0.3, service: ArrayLike = (0.15, 0.25, 0.7, 0.4)) -> LinearMixtureMDP:
    """Admission and service control of a queue. It punishes greedy play, which never hires a dearer server.

    The state is the length. The action `2 * server + admit` picks a server and shuts or opens the door. In a step a
    job arrives with probability `arrival`, or one leaves with probability `service[server]`, or nothing happens.
    An open door earns 0.3 while there is room, server k costs 0.02 k, and the queue costs 0.7 length / `capacity`.
    θ is (1, `arrival`, `service`): the kernel is affine in the rates, and the features are signed.
    """
    capacity, arrival = whole_number("capacity", capacity), real_number("arrival", arrival, 0, 1, "()")
    rates = _chances("service", service, "K", {})
    if arrival + rates.max() > 1:
        raise ValueError(f"arrival and the fastest service add up to {arrival + rates.max():g}; keep that within 1.")
    shape = capacity + 1, 2 * len(rates), 3, 2 + len(rates)
    checks.within_limit("The features", *shape)
    length, (server, admit) = np.arange(capacity + 1)[:, None], np.divmod(np.arange(shape[1]), 2)
    enters, leaves, rate = admit * (length < capacity), length > 0, np.eye(shape[-1])
    features = np.zeros(shape)
    features[:, :, 1], features[:, :, 2] = enters[..., None] * rate[1], leaves[..., None] * rate[2 + server]
    features[:, :, 0] = rate[0] - features.sum(axis=2)
    successors = np.where(features.any(axis=-1), length[..., None] + [0, 1, -1], -1)
    rewards = 0.3 * enters - 0.02 * server - 0.7 * length / capacity
    names = [f"server {k}, door {door}" for k in range(len(rates)) for door in ("shut", "open")]
    return LinearMixtureMDP(features, [1, arrival, *rates], rewards, successors, action_names=names)


def maintenance(
    levels: int = 30, wear: ArrayLike = ((90, 8, 1.8, 0.2), (80, 14, 5.5, 0.5), (30, 35, 29, 6)), repair: int = 3
) -> MDP:
    """A machine wears faster when it runs faster. It punishes greedy play, which tends to keep to full speed.

    The state is the wear, and the last of the `levels` is a breakdown. Each row of `wear` is a speed, and weighs the
    chances of 0, 1, 2, ... more levels and, last, of a breakdown; θ is those chances. The speeds fall evenly from 1
    for the last row, by 0.3 / rows each. A step pays the speed times 1 - wear / (`levels` - 1). The last action pays
    nothing and takes off `repair` levels.
    """
    levels, repair = whole_number("levels", levels, 2), whole_number("repair", repair)
    chances = _positive_frequencies("wear", wear, 3)
    speeds, events = chances.shape
    checks.within_limit("The features", levels, speeds + 1, events, chances.size)
    level = np.arange(levels)[:, None, None]
    changes = np.vstack([np.tile([*range(events - 1), levels], (speeds, 1)), np.full(events, -min(repair, levels))])
    output = np.append(1 - 0.3 * np.arange(speeds)[::-1] / speeds, 0.0)
    return from_scenarios(
        "mixture",
        (level + changes).clip(0, levels - 1),
        chances.ravel(),
        np.linspace(1, 0, levels)[:, None] * output,
        # A repair has the same outcome in every event of the first speed, so it says nothing about θ.
        scenarios=np.arange((speeds + 1) * events).reshape(-1, events) % chances.size,
        action_names=[*(f"speed {speed}" for speed in range(speeds)), "repair"],
    )


def status_updates(max_age: int = 7, delivery: ArrayLike = ((0.55, 0.9, 0.2), (0.3, 0.1, 0.7))) -> MDP:
    """Age-of-information scheduling: two sensors share a radio, and each step one of them sends on one channel.

    The state is the age of the last update from each, up to `max_age`; below that the two ages differ. The action
    `sensor * channels + channel` arrives with probability `delivery[sensor][channel]` and sets that age to 0. A step
    pays 1 less the mean age over `max_age`. θ is each action's chance of delivery and of loss.
    """
    cap = whole_number("max_age", max_age)
    chances = _chances("delivery", delivery, "NK", {"N": 2})
    checks.within_limit("The features", (cap + 1) ** 2, chances.size, 2, 2 * chances.size)
    occurs = ~np.eye(cap + 1, dtype=bool)
    occurs[cap, cap] = True
    ages, state_at = np.argwhere(occurs), occurs.cumsum().reshape(occurs.shape) - 1
    first, second = np.minimum(ages + 1, cap).T
    lost = state_at[first, second]
    targets = np.array([[state_at[0, second], lost], [state_at[first, 0], lost]]).transpose(2, 0, 1)
    return from_scenarios(
        "mixture",
        targets.repeat(chances.shape[1], axis=1),
        np.stack([chances, 1 - chances], axis=-1).ravel(),
        np.tile(1 - ages.mean(axis=1, keepdims=True) / cap, chances.size),
        scenarios=np.arange(2 * chances.size).reshape(-1, 2),
        state_names=[f"ages {one} and {other}" for one, other in ages],
        action_names=[f"sensor {sensor}, channel {channel}" for sensor, channel in np.ndindex(chances.shape)],
    )


def reservoir(
    capacity: int = 9, max_release: int = 4, inflow: ArrayLike = ((1, 1, 2, 16), (36, 2, 1, 1), (36, 2, 1, 1))
) -> MDP:
    """A hydroelectric dam through the seasons. Every policy is periodic, and the rain does not depend on the action.

    The state is `season * (capacity + 1) + level`. The action releases up to `max_release` units of the water held,
    and pays level / `capacity`, for the head, times the square root of release / `max_release`. Then k units flow in
    with a probability in proportion to `inflow[season][k]`, any excess spills, and the next season begins.
    θ is those probabilities.
    """
    capacity = whole_number("capacity", capacity)
    max_release = whole_number("max_release", max_release, most=capacity)
    chances = _positive_frequencies("inflow", inflow, 2)
    seasons, amounts = chances.shape
    checks.within_limit("The features", seasons * (capacity + 1), max_release + 1, amounts, chances.size)
    season, level = np.divmod(np.arange(seasons * (capacity + 1))[:, None], capacity + 1)
    release, rain = np.arange(max_release + 1), np.arange(amounts)
    filled = (np.maximum(level - release, 0)[..., None] + rain).clip(max=capacity)
    return from_scenarios(
        "mixture",
        ((season + 1) % seasons * (capacity + 1))[..., None] + filled,
        chances.ravel(),
        level / capacity * np.sqrt(release / max_release),
        scenarios=season[..., None] * amounts + rain,
        allowed=release <= level,
        state_names=[f"season {when}, level {held}" for when, held in np.ndindex(seasons, capacity + 1)],
        action_names=[f"release {units}" for units in release],
    )


def snakes_and_ladders(
    squares: int = 60,
    jumps: int = 10,
    dice: ArrayLike = ((1, 1, 1, 1), (14, 2, 2, 2), (1, 2, 14, 3), (1, 1, 3, 15)),
    fee: float = 0.005,
    seed: int = 0,
) -> MDP:
    """The board game, with a choice of loaded dice. It punishes greedy play, which keeps to the free die.

    Each row of `dice` weighs the chances of moving 1, 2, ... squares; θ is those chances. Every die but the first
    costs `fee`. A move stops at the last square, which pays 1 and leads to the first. `jumps` of the even squares
    between them each carry a player who lands there to a random odd square. The states are the other squares, in order.
    """
    squares, chances = whole_number("squares", squares, 3), _positive_frequencies("dice", dice, 2)
    jumps, fee = whole_number("jumps", jumps, 0, (squares - 2) // 2), real_number("fee", fee)
    count, faces = chances.shape
    checks.within_limit("The features", squares, count, faces, chances.size)
    rng, leads_to = generator(seed), np.arange(squares)
    feet = rng.choice(leads_to[2:-1:2], jumps, replace=False)
    leads_to[feet] = rng.choice(leads_to[1:-1:2], jumps)
    resting, state_at = np.unique(leads_to, return_inverse=True)
    targets = state_at[(resting[:, None] + np.arange(faces) + 1).clip(max=squares - 1)]
    targets[-1] = 0
    return from_scenarios(
        "mixture",
        targets[:, None].repeat(count, axis=1),
        chances.ravel(),
        (resting == squares - 1)[:, None] - fee * (np.arange(count) > 0),
        scenarios=np.arange(chances.size).reshape(chances.shape),
        state_names=[f"square {square}" for square in resting],
    )


def cache(slots: int = 2, strides: ArrayLike = (6, 2, 1, 8, 1, 2)) -> MDP:
    """Which page to evict, when a program walks through its pages in strides of unknown frequency.

    There are as many pages as `strides`, and the next request is k pages on, cyclically, with a probability in
    proportion to `strides[k]`; θ is those probabilities. The state is `held * pages + request`, where `held` numbers
    the sets of `slots` pages in lexicographic order. A hit pays 1. Action 0 keeps the set; after a miss, action k
    puts the requested page in place of the set's k-th.
    """
    (chances,) = _positive_frequencies("strides", checks.shaped("strides", strides, "K", {})[None], 2)
    pages = len(chances)
    slots = whole_number("slots", slots, most=pages - 1)
    checks.within_limit("The features", pages, pages, pages)  # first, so that the sets are quick to count
    checks.within_limit("The features", math.comb(pages, slots) * pages, slots + 1, pages, pages)
    sets = {frozenset(held): number for number, held in enumerate(itertools.combinations(range(pages), slots))}
    states = list(itertools.product(sets, range(pages)))
    hit = np.array([[page in held] for held, page in states])
    kept = [
        [sets[held], *(sets[held if page in held else held - {out} | {page}] for out in sorted(held))]
        for held, page in states
    ]
    requests = (np.arange(len(states))[:, None, None] + np.arange(pages)) % pages
    return from_scenarios(
        "mixture",
        np.array(kept)[..., None] * pages + requests,
        chances,
        np.tile(1.0 * hit, slots + 1),
        allowed=~hit | (np.arange(slots + 1) == 0),
    )


def _chances(name: str, values: ArrayLike, axes: str, sizes: checks.Sizes) -> np.ndarray:
    array = checks.finite(name, checks.shaped(name, values, axes, sizes))
    index = np.unravel_index(np.abs(array - 0.5).argmax(), array.shape)
    real_number(checks.place(name, index), array[index], 0, 1, "()")
    return array


def _positive_frequencies(name: str, weights: ArrayLike, least_events: int) -> np.ndarray:
    """Rows of probabilities in which every event can happen, so that all states reach each other."""
    chances = frequencies(name, weights, "MK", {})
    if chances.shape[1] < least_events or not chances.all():
        raise ValueError(f"Each row of {name} needs at least {least_events} weights, all of them positive.")
    return chances
