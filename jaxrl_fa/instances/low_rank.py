"""Applied linear MDPs, each of low rank for its own reason, such as latent blocks, anchors or smoothness."""

import numpy as np
from scipy.special import betaln, gammaln, softmax

from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.instances.grids import HEADINGS, cell_names
from jaxrl_fa.instances.sampling import generator, simplex
from jaxrl_fa.models import LinearMDP
from jaxrl_fa.models.checks import within_limit

_RECRUITMENT_CONCENTRATION = 60.0
# [treatment, condition, marker]: the chances that a marker next shows health, infection or inflammation.
_PROGNOSES = np.array(
    [
        [[0.85, 0.1, 0.05], [0.05, 0.8, 0.15], [0.05, 0.1, 0.85]],
        [[0.85, 0.05, 0.1], [0.65, 0.2, 0.15], [0.05, 0.05, 0.9]],
        [[0.75, 0.2, 0.05], [0.02, 0.93, 0.05], [0.65, 0.15, 0.2]],
        [[0.88, 0.08, 0.04], [0.1, 0.75, 0.15], [0.1, 0.1, 0.8]],
    ]
)


def block_lock(depth: int = 5, observations: int = 10, keys: int = 3, advance: float = 0.5, seed: int = 0) -> LinearMDP:
    """A block MDP over a combination lock. It punishes greedy play, since wrong keys pay a little at once.

    The state is `stage * observations + observation`, and each stage draws its observations from a random
    distribution. One key of each stage is right: with probability `advance` it leads to the next stage, and from the
    last to the first. In the last stage it pays 1, so the best gain is 1 / `depth`. A wrong key pays a quarter of that
    gain and leads to the first stage. There is a feature for each stage and key, and the rewards are linear in them.
    """
    depth, observations = whole_number("depth", depth, 2), whole_number("observations", observations)
    keys, advance = whole_number("keys", keys, 2), real_number("advance", advance, 0, 1, "(]")
    within_limit("The features", depth * observations, keys, depth * keys)
    rng, stages = generator(seed), np.eye(depth)
    right = np.arange(keys) == rng.integers(keys, size=(depth, 1))
    onward = (1 - advance) * stages + advance * np.roll(stages, 1, axis=1)
    latent = np.where(right[..., None], onward[:, None], stages[0]).reshape(-1, depth)
    paid = np.where(right, stages[-1, :, None], 0.25 / depth)
    features = np.eye(depth * keys).reshape(depth, keys, -1).repeat(observations, axis=0)
    return LinearMDP(features, _emitted(rng, latent, observations), paid.repeat(observations, axis=0))


def recommender(topics: int = 6, items: int = 8, sway: float = 0.05, drift: float = 0.01, seed: int = 0) -> LinearMDP:
    """A user's interest slowly follows what is recommended. It punishes greedy play, which only feeds the habit.

    The state is the item in use, `topic * items + item`, and the action is a topic. With probability `sway` the
    interest moves to that topic; then with probability `drift` it falls back to topic 0; then it draws an item from
    its topic's random distribution. An item of topic 0 is worth 0.4 and the other topics rise evenly to 1, in random
    order; each item then loses up to a fifth at random. A step pays the item's worth, or half of it if the
    recommendation is off its topic. The features are the distribution of the interest before it drifts.
    """
    topics, items = whole_number("topics", topics, 2), whole_number("items", items)
    sway, drift = real_number("sway", sway, 0, 1, "(]"), real_number("drift", drift, 0, 1)
    within_limit("The features", topics * items, topics, topics)
    rng, pure = generator(seed), np.eye(topics)
    own = pure.repeat(items, axis=0)
    worth = np.linspace(0.4, 1, topics)
    rng.shuffle(worth[1:])
    rewards = (own @ worth * rng.uniform(0.8, 1, len(own)))[:, None] * (1 + own) / 2
    mu = _emitted(rng, (1 - drift) * pure + drift * pure[0], items)
    return LinearMDP((1 - sway) * own[:, None] + sway * pure, mu, rewards)


def fishery(states: int = 40, quotas: int = 4, anchors: int = 8, growth: float = 0.8) -> LinearMDP:
    """An anchor-state model of harvesting: what is caught pays now, and what is left breeds.

    The stock x takes `states` evenly spaced values from 0 to 1. The action u is one of `quotas` from 0 to 1; it pays
    u x and leaves (1 - u / 4) x. The features interpolate that between `anchors` evenly spaced stocks. After anchor y
    the stock is beta-binomial with concentration 60 and mean 0.02 + 0.96 (y + `growth` y² (1 - y)), so a thin stock
    recovers slowly. The fishery starts empty.
    """
    states, quotas = whole_number("states", states, 2), whole_number("quotas", quotas, 2)
    anchors, growth = whole_number("anchors", anchors, 2, states), real_number("growth", growth, 0, 1, "[]")
    within_limit("The features", states, quotas, anchors)
    stock, effort, anchor = np.linspace(0, 1, states)[:, None], np.linspace(0, 1, quotas), np.linspace(0, 1, anchors)
    left = stock * (1 - effort / 4)
    features = np.maximum(1 - (anchors - 1) * np.abs(left[..., None] - anchor), 0)
    mean = 0.02 + 0.96 * (anchor + growth * anchor**2 * (1 - anchor))[:, None]
    fish, room = np.arange(states), np.arange(states)[::-1]
    weights = betaln(fish + _RECRUITMENT_CONCENTRATION * mean, room + _RECRUITMENT_CONCENTRATION * (1 - mean))
    return LinearMDP(features, softmax(weights - gammaln(fish + 1) - gammaln(room + 1), axis=1), stock * effort)


def ring_diffusion(states: int = 36, thrusts: int = 5, harmonics: int = 5, current: float = 0.5) -> LinearMDP:
    """Holding a position on a circle against a current. The features are Fourier modes, so they and μ are signed.

    The state is one of `states` evenly spaced angles x. The action u is one of `thrusts` from -1 to 1, and pays
    0.4 (1 + cos x) + 0.2 (1 - u²). The next angle y has a probability in proportion to cos((y - z - `current`) / 2)
    to the power 2 `harmonics`, where z = x + 0.8 u. The features are 1, cos k z and sin k z for k up to `harmonics`.
    """
    states, thrusts = whole_number("states", states, 3), whole_number("thrusts", thrusts, 2)
    harmonics = whole_number("harmonics", harmonics, most=(states - 1) // 2)
    current = real_number("current", current, -2, 2, "[]")
    within_limit("Checking the signed features", states, thrusts, states)
    angle, thrust, mode = 2 * np.pi * np.arange(states) / states, np.linspace(-1, 1, thrusts), np.arange(harmonics) + 1

    def modes(angles: np.ndarray, amplitudes: np.ndarray | float) -> np.ndarray:
        waves = amplitudes * np.exp(1j * angles[..., None] * mode)
        return np.concatenate([np.ones((*angles.shape, 1)), waves.real, waves.imag], axis=-1)

    # The Fourier coefficients of a power of the cosine are binomial.
    mu = modes(angle - current, 2 * np.cumprod((harmonics + 1 - mode) / (harmonics + mode))).T / states
    rewards = 0.4 * (1 + np.cos(angle))[:, None] + 0.2 * (1 - thrust**2)
    return LinearMDP(modes(angle[:, None] + 0.8 * thrust, 1.0), mu, rewards)


def clinic(markers: int = 8, side_effect: float = 0.15) -> LinearMDP:
    """Treating a patient whose condition shows only in part. It punishes greedy play, which never prescribes.

    Each of the `markers` shows health, infection or inflammation, and the state counts the last two kinds, in
    lexicographic order. The patient has each condition with the probability of its share. The action is to wait, or
    to give an antibiotic, a steroid or a tonic. Condition and action set the chances from which each marker is drawn
    anew. A step pays the healthy share, less `side_effect` for a drug. The features are the shares, for each action.
    """
    markers, side_effect = whole_number("markers", markers), real_number("side_effect", side_effect)
    actions, conditions, _ = _PROGNOSES.shape
    within_limit("The features", (markers + 1) * (markers + 2) // 2, actions, actions * conditions)
    infected, ill = np.triu_indices(markers + 1)
    counts = np.stack([markers - ill, infected, ill - infected], axis=1)
    weights = np.log(_PROGNOSES).reshape(-1, conditions) @ counts.T - gammaln(counts + 1).sum(axis=1)
    features = np.kron(np.eye(actions), counts[:, None] / markers)
    rewards = counts[:, :1] / markers - side_effect * (np.arange(actions) > 0)
    names = ["wait", "antibiotic", "steroid", "tonic"]
    return LinearMDP(features, softmax(weights, axis=1), rewards, action_names=names)


def taxi(rows: int = 6, columns: int = 7, uses: int = 14, fuel: float = 0.02, seed: int = 3) -> LinearMDP:
    """A taxi picks up in its own zone or a neighbouring one, and the land use there sets where the passenger goes.

    The zones are a grid, whose edge stops a move. Each of the `uses` has a random centre. The features are the pickup
    zone's shares of the uses, in proportion to exp(-2 distance to the centre). Each use also has a random attraction,
    and its passengers go to a zone with a probability in proportion to exp(-2 distance to that). A step pays the pickup
    zone's fare, drawn evenly from 0 to 1 for each use and mixed by the shares. Every action but "hold" costs `fuel`.
    """
    rows, columns = whole_number("rows", rows), whole_number("columns", columns)
    uses, fuel = whole_number("uses", uses), real_number("fuel", fuel)
    within_limit("The features", rows * columns, len(HEADINGS), uses)
    rng, last = generator(seed), np.array([rows - 1, columns - 1])
    zones = np.stack(np.divmod(np.arange(rows * columns), columns), axis=1)
    pickups = (zones[:, None] + list(HEADINGS.values())).clip(0, last)
    centres, attractions = rng.uniform(0, last, (2, uses, 2))
    features = softmax(-2 * np.linalg.norm(pickups[:, :, None] - centres, axis=-1), axis=-1)
    mu = softmax(-2 * np.linalg.norm(attractions[:, None] - zones, axis=-1), axis=1)
    rewards = features @ rng.random(uses) - fuel * (np.arange(len(HEADINGS)) > 0)
    return LinearMDP(features, mu, rewards, state_names=cell_names(*zones.T), action_names=list(HEADINGS))


def _emitted(rng: np.random.Generator, latent: np.ndarray, size: int) -> np.ndarray:
    """μ [d, S], from each feature's distribution over blocks of `size` states."""
    return (latent[..., None] * simplex(rng, 2.0, latent.shape[1], size)).reshape(len(latent), -1)
