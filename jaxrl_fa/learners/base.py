"""The interface between a learner and the engine."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_fa import draws
from jaxrl_fa.arguments import one_of, real_number, whole_number
from jaxrl_fa.estimation.rewards import RewardData, optimistic
from jaxrl_fa.learners.bounds import Bounds
from jaxrl_fa.learners.view import View
from jaxrl_fa.models import AverageReward

Number = Any  # a float for the user, None until `resolve` fills it in, an array under `jit`


class Moment(NamedTuple):
    """Where a run stands."""

    step: Array  # t, the step to play, from 1
    state: Array  # s_t
    active: Array  # false while this run waits for others in its batch; the engine then ignores it
    stream: Array  # the learner's own random key

    @property
    def key(self) -> Array:
        """A random key that depends on the run and the step alone."""
        return jax.random.fold_in(self.stream, self.step)

    def uniform(self, *shape: int, use: int = 0) -> Array:
        """Numbers in [0, 1) that depend on the run, the step and `use` alone, at far less cost than with `key`.

        Draws of one step are independent only if their `use`, from 0 to 14, differs. 15 draws a `Sampler`'s rewards.
        """
        return draws.uniform(self.stream, self.step, _indices(shape, use))

    def normal(self, *shape: int, use: int = 1) -> Array:
        """Standard normal numbers; see `uniform`."""
        return draws.normal(self.stream, self.step, _indices(shape, use))


def _indices(shape: tuple[int, ...], use: int) -> Array:
    if isinstance(use, int) and not 0 <= use <= 15:
        raise ValueError(f"use is {use}, which would repeat another draw; take one from 0 to 14.")
    return (use << 28) + jnp.arange(math.prod(shape)).reshape(shape)


class Outcome(NamedTuple):
    """What a step brought."""

    action: Array
    reward: Array  # in the view's units, and noisy if the rewards are unknown
    next_state: Array  # where the action led, also at the end of an episode: a reset is no transition


class Costs(NamedTuple):
    """Rough figures that set how a batch is laid out and how long a run waits. They change at most rounding."""

    step_floats: float = 0  # how many numbers of the memory a step reads
    plan: float = 1000  # the time of a plan, in steps
    refresh: float = 100
    block: int = 32  # steps between checks on the batch; a run that pauses loses the rest of them
    group: int = 32  # runs that plan together on a CPU; their tables should stay in the cache
    alone: bool = False  # on a CPU, where XLA compiles loops whole, a run is fastest in a chunk of its own
    fused: bool = False  # on an accelerator, write out a step's small arrays, and bet on no `when` being taken


class Card(NamedTuple):
    """A learner's entry in `jaxrl-fa list` and in the manual."""

    told: str  # the bounds that it reads, beyond its view
    regret: str
    paper: str
    departures: str
    paper_departures: str = "none"  # those that `variant="paper"` keeps
    unadapted_departures: str | None = None  # those with `adaptive=False`, if they are fewer


def number(default: float | None, low: float = 0.0, high: float = math.inf, ends: str = "[)") -> Number:
    """A numeric parameter that must lie between `low` and `high`; `ends` are the interval's brackets."""
    return dataclasses.field(default=default, metadata={"interval": (low, high, ends)})


def size() -> Any:
    """A whole number that sets a shape, so that each value compiles anew. It is `None` until `resolve` fills it in."""
    return dataclasses.field(default=None, metadata={"size": True})


@jax.tree_util.register_static
class _Size(int):
    """JAX compiles for its value, and everything else sees an int."""


def option(*choices: Any) -> Any:
    """A parameter that selects a structure. The first choice is the default."""
    return dataclasses.field(default=choices[0], metadata={"choices": choices})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Learner:
    """A learning algorithm, written for one run as pure methods over a pytree of its own, its memory.

    A subclass is a frozen dataclass and a pytree. Fields whose default is a bool or a string are static; the others
    are leaves, so changing them compiles nothing.
    """

    model_class: ClassVar[str | None] = None  # which view it gets: "tabular", "linear", "mixture", "mnl" or none
    settings: ClassVar[tuple[type, ...]] = (AverageReward,)
    reads_rewards: ClassVar[bool] = True  # false if it reads no `view.rewards`; unknown ones then need no estimate
    plans_for_rewards: ClassVar[bool] = True  # unknown rewards set off a plan whenever a pair's visits have doubled
    card: ClassVar[Card | None] = None

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, repr=False)(cls)
        fields = _fields(cls)
        static = [field.name for field in fields if isinstance(field.default, bool | str)]
        leaves = [field.name for field in fields if field.name not in static]

        def flatten(learner: Learner) -> tuple[list[Any], tuple[Any, ...]]:
            return [getattr(learner, name) for name in leaves], tuple(getattr(learner, name) for name in static)

        def unflatten(options: tuple[Any, ...], numbers: Any) -> Learner:
            # JAX rebuilds pytrees around placeholders, which must not be checked.
            learner = object.__new__(cls)
            vars(learner).update(zip(static + leaves, (*options, *numbers), strict=True))
            return learner

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    def __post_init__(self) -> None:
        for field in _fields(self):
            value, name = getattr(self, field.name), f"{field.name} of {type(self).__name__}"
            if "choices" in field.metadata:
                one_of(name, value, field.metadata["choices"])
            elif "size" in field.metadata and value is not None:
                object.__setattr__(self, field.name, _Size(whole_number(name, value)))
            elif "interval" in field.metadata and value is not field.default and not isinstance(value, jax.core.Tracer):
                scalar = value.item() if getattr(value, "shape", None) == () else value
                object.__setattr__(self, field.name, real_number(name, scalar, *field.metadata["interval"]))

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.changes().items())
        return f"{type(self).__name__}({', '.join(given)})"

    def replace(self, **changes: Any) -> Self:
        """A copy with other parameters."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def with_defaults(self, **defaults: Any) -> Self:
        """A copy in which the named parameters take these values if they are `None`."""
        return self.replace(**{name: value for name, value in defaults.items() if getattr(self, name) is None})

    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in _fields(self)}

    def numbers(self) -> list[str]:
        """The names of the numeric parameters."""
        declared = [field.name for field in _fields(self) if {"interval", "size"} & field.metadata.keys()]
        return [name for name, value in self.parameters().items() if name in declared or type(value) in (int, float)]

    def changes(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in _fields(self))
        return {field.name: value for field, value in values if repr(value) != repr(field.default)}

    def resolve(self, view: View, bounds: Bounds) -> Self:
        """On the host, before a run: fill in the parameters that depend on the instance or on T."""
        return self

    def start(self, view: View, now: Moment) -> Any:
        """The memory before the first step; `now.step` is 0."""
        return ()

    def act(self, view: View, memory: Any, now: Moment) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define act.")

    def observe(self, view: View, memory: Any, now: Moment, outcome: Outcome) -> Any:
        """The memory after a step. It must stay as it is unless `now.active`: give the update weight 0."""
        return memory

    def hold(self, view: View, memory: Any, steps: int) -> Any:
        """On an accelerator: the memory in a form that can keep back the updates of so many steps. Until `release`,
        only `act`, `observe`, `wants_plan` and `wants_refresh` are called."""
        return memory

    def release(self, view: View, memory: Any) -> Any:
        """The memory in its usual form, with those updates applied."""
        return memory

    def wants_plan(self, view: View, memory: Any, now: Moment) -> Array:
        """Whether to call `plan` before this step. Asked before every step, so it must be cheap."""
        return jnp.bool_(False)

    def plan(self, view: View, memory: Any, now: Moment) -> tuple[Any, Array]:
        """The memory with a new plan, and whether its iteration settled."""
        return memory, jnp.bool_(True)

    def wants_refresh(self, view: View, memory: Any, now: Moment) -> Array:
        """Whether to call `refresh`: upkeep that is too costly for every step, and is not counted as a plan."""
        return jnp.bool_(False)

    def refresh(self, view: View, memory: Any, now: Moment) -> Any:
        return memory

    def believed_rewards(self, view: View, data: RewardData, now: Moment) -> Array:
        """[S, A]: what `view.rewards` holds from this plan to the next, if the rewards are unknown."""
        return optimistic(view.reward_model, data, now.step.astype(float), 1.0)

    def costs(self, view: View) -> Costs:
        return Costs()

    def estimate(self, view: View, memory: Any) -> Array | None:
        """The estimate of the model's θ, μ or P, in the user's units."""
        return None


def _fields(learner: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(learner)
