"""Read the models, learners and seeds of an experiment."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from jaxrl_fa.arguments import real_number, whole_number
from jaxrl_fa.engine.preparation import prepare_cases

MAX_SEED = 2**32 - 1
MAX_SEEDS = 10_000_000


def prepare_named(place: str, *arguments: Any) -> tuple[Any, ...]:
    """`prepare_cases`, with `place` at the start of its errors."""
    try:
        return prepare_cases(*arguments)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def by_name[Item](argument: str, given: Any, check: Callable[[str, object], Item]) -> dict[str, Item]:
    """Items by name. Unnamed ones go by their repr, numbered where that is shared."""
    if isinstance(given, Mapping):
        items = [check(f"{argument}[{name!r}]", item) for name, item in given.items()]
        names = list(map(str, given))
        if len(set(names)) < len(names):
            raise ValueError(f"Two keys of {argument} read the same as text; rename one.")
    else:
        several = isinstance(given, Iterable) and not isinstance(given, str)
        items = [check(f"{argument}[{i}]", x) for i, x in enumerate(given)] if several else [check(argument, given)]
        names = [repr(item).removesuffix("()") for item in items]
        counts = Counter(names)
        names = [name if counts[name] == 1 else f"{name} {index}" for index, name in enumerate(names)]
    if not items:
        raise ValueError(f"{argument} is empty; pass at least one.")
    return dict(zip(names, items, strict=True))


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def listed[Item](name: str, given: Any, read: Callable[[str, Any], Item], most: int, least: int = 1) -> list[Item]:
    """Distinct numbers, each checked by `read`, in the order given."""
    if not is_list(given) or getattr(given, "ndim", 1) > 1:
        raise TypeError(f"{name} must be a list of numbers, not {given!r}.")
    items = list(itertools.islice(np.asarray(given).tolist() if hasattr(given, "__array__") else given, most + 1))
    if len(items) < least:
        raise ValueError(f"{name} must list at least {'one value' if least == 1 else f'{least} values'}.")
    if len(items) > most:
        raise ValueError(f"{name} must list fewer values; the limit is {most:,}.")
    values = [read(f"{name}[{index}]", item) for index, item in enumerate(items)]
    value, times = Counter(values).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{name} lists {value} more than once; list each value only once.")
    return values


def as_written(name: str, value: Any, ends: str = "()") -> float:
    """A number, which is finite unless `ends` is "[]". An integer stays one: code may count or index with it."""
    number = real_number(name, value, -math.inf, math.inf, ends)
    return int(value) if isinstance(value, int | np.integer) else number


def seed_number(name: str, value: Any) -> int:
    return whole_number(name, value, 0, MAX_SEED)


def seed_numbers(seeds: Any) -> np.ndarray:
    if is_list(seeds):
        return np.array(listed("seeds", seeds, seed_number, MAX_SEEDS), np.uint32)
    return np.arange(whole_number("seeds", seeds, most=MAX_SEEDS), dtype=np.uint32)
