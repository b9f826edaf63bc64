"""Read a model: a file, or a built-in instance with a list for each argument to vary."""

import functools
import inspect
import itertools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

from jaxrl_fa import instances
from jaxrl_fa.cli.calls import Entry, build, distinct
from jaxrl_fa.models import MDP
from jaxrl_fa.models.files import load_mdp

INSTANCES = {name: getattr(instances, name) for name in instances.__all__}
MAX_GRID = 10_000
_SCALARS = {int, float, bool, str, type(None)}


def read_models(entries: Sequence[Entry], read: str) -> dict[str, MDP]:
    """By name. `read` holds keywords of `fa.load_mdp` for every file."""
    named: dict[str, MDP] = {}
    for entry in distinct(entries).values():
        with entry.named_in_errors():
            if path := file_of(entry):
                points = {"": build("options", f"load_mdp({read})", {"load_mdp": load_mdp}, path, **entry.keywords)}
            else:
                makers = {name: _on_a_grid(maker) for name, maker in INSTANCES.items()}
                points = build("instance", entry.text, makers, **entry.keywords)
            for point, mdp in points.items():
                name = _name(entry, point)
                if name in named:
                    raise ValueError(f"Two instances would be named {name!r}; rename or drop one.")
                named[name] = mdp
    return named


def file_of(entry: Entry) -> Path | None:
    text = entry.text
    is_call = re.fullmatch(r"\s*\w+\s*\(.*\)\s*", text)
    return entry.path(text) if not is_call and (Path(text).suffix[1:].isalpha() or Path(text).name != text) else None


def _name(entry: Entry, point: str) -> str:
    """A point's name leaves out the grid, so that it stays the same when the grid grows."""
    if not point:
        return entry.name or entry.text
    return f"{entry.name}, {point}" if entry.name else f"{entry.text.partition('(')[0].strip()}({point})"


def grid_of(maker: Callable[..., MDP], given: dict[str, Any]) -> dict[str, list[Any]]:
    """The lists that stand where the instance takes one value."""
    kinds = {name: get_args(p.annotation) or [p.annotation] for name, p in inspect.signature(maker).parameters.items()}
    return {name: value for name, value in given.items() if isinstance(value, list) and {*kinds[name]} <= _SCALARS}


def _on_a_grid(maker: Callable[..., MDP]) -> Callable[..., dict[str, MDP]]:
    @functools.wraps(maker)
    def make(*positional: Any, **named: Any) -> dict[str, MDP]:
        given = inspect.signature(maker).bind(*positional, **named).arguments
        grid = grid_of(maker, given)
        if not grid:
            return {"": maker(**given)}
        if not 1 <= (count := math.prod(map(len, grid.values()))) <= MAX_GRID:
            raise ValueError(f"The grid over {', '.join(grid)} has {count:,} points; give from 1 to {MAX_GRID:,}.")
        points = (given | dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values()))
        return {", ".join(f"{name}={value}" for name, value in point.items()): maker(**point) for point in points}

    return make
