"""What is optimised: the average reward, a discounted sum, or the sum over a finite horizon."""

from dataclasses import dataclass
from typing import Any

import jax

from jaxrl_fa.arguments import real_number, whole_number


@jax.tree_util.register_static
@dataclass(frozen=True)
class AverageReward:
    """The long-run reward per step."""


@dataclass(frozen=True)
class Discounted:
    """The sum of rewards, the t-th of them times `gamma` to the power t - 1."""

    gamma: Any  # a float, or a traced one under `jit`

    def __post_init__(self) -> None:
        if not isinstance(self.gamma, jax.core.Tracer):
            object.__setattr__(self, "gamma", real_number("gamma", self.gamma, 0, 1))


@jax.tree_util.register_static
@dataclass(frozen=True)
class FiniteHorizon:
    """The sum of the first `horizon` rewards."""

    horizon: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "horizon", whole_number("horizon", self.horizon))


def _discounted(_: None, leaves: Any) -> Discounted:
    # JAX rebuilds pytrees around placeholders, which must not be checked.
    setting = object.__new__(Discounted)
    vars(setting)["gamma"] = leaves[0]
    return setting


jax.tree_util.register_pytree_node(Discounted, lambda setting: ([setting.gamma], None), _discounted)

Setting = AverageReward | Discounted | FiniteHorizon


def check_setting(setting: object) -> Setting:
    """The setting, with average reward for `None`."""
    if setting is None:
        return AverageReward()
    if not isinstance(setting, Setting):
        raise TypeError(
            f"setting must be fa.AverageReward(), fa.Discounted(gamma) or fa.FiniteHorizon(horizon), not {setting!r}."
        )
    return setting
