"""Random models of any size, with rewards uniform on [0, 1]. Greedy play does well on most of them."""

from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.instances.sampling import generator, ring_successors, simplex, unit_vectors
from jaxrl_fa.models import MNLMDP, LinearMDP, LinearMixtureMDP
from jaxrl_fa.models.checks import within_limit


def random_linear(states: int = 20, actions: int = 4, dim: int = 8, seed: int = 0) -> LinearMDP:
    """A linear MDP whose pairs are random mixtures of d random distributions over the states."""
    states, actions, _, dim = check_sizes(states, actions, 1, dim)
    rng = generator(seed)
    features, mu = simplex(rng, 0.3, states, actions, dim), simplex(rng, 0.3, dim, states)
    return LinearMDP(features, mu, rng.random((states, actions)))


def random_mixture(
    states: int = 20, actions: int = 4, successors: int | None = None, dim: int = 8, seed: int = 0
) -> LinearMixtureMDP:
    """A random mixture of d random kernels that share each pair's successors (by default 4)."""
    states, actions, successors, dim = check_sizes(states, actions, successors, dim)
    rng = generator(seed)
    lists = ring_successors(rng, states, actions, successors, states)
    features = simplex(rng, 0.3, states, actions, dim, successors).swapaxes(2, 3)
    return LinearMixtureMDP(features, simplex(rng, 0.5, dim), rng.random((states, actions)), lists)


def random_mnl(
    states: int = 20,
    actions: int = 4,
    successors: int | None = None,
    dim: int = 8,
    theta_norm: float = 4.0,
    seed: int = 0,
) -> MNLMDP:
    """An MNL model with random successors (by default 4), random unit features and a random parameter."""
    states, actions, successors, dim = check_sizes(states, actions, successors, dim)
    rng = generator(seed)
    lists = ring_successors(rng, states, actions, successors, states)
    features = unit_vectors(rng, states, actions, successors, dim)
    theta = real_number("theta_norm", theta_norm) * unit_vectors(rng, dim)
    return MNLMDP(features, theta, rng.random((states, actions)), lists)


def check_sizes(states: int, actions: int, successors: int | None, dim: int) -> tuple[int, int, int, int]:
    states = whole_number("states", states)
    successors = whole_number("successors", min(4, states) if successors is None else successors, most=states)
    sizes = states, whole_number("actions", actions), successors, whole_number("dim", dim)
    within_limit("The features", *sizes)
    return sizes
