"""Keep compiled loops true to users' code. JAX assumes that a global, once traced, never changes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxrl_fa.storage.fingerprints import digest, fingerprint

Parts = dict[str, str]

_before_tracing: dict[str, Parts] = {}
_last_seen: Parts = {}


@contextlib.contextmanager
def watched(code: Any) -> Iterator[Parts]:
    """The fingerprint of code that is traced inside this context.

    What the code itself changes meanwhile, by filling a cache or counting its calls, does not count as a change.
    """
    parts = fingerprint(code)
    parts = _before_tracing.get(digest(parts), parts)
    named = {name: text for name, text in parts.items() if name and "<lambda>" not in name}
    if any(_last_seen.get(name, text) != text for name, text in named.items()):
        jax.clear_caches()  # a helper under `jit` or `scan` still holds the old value
    _last_seen.update(named)
    try:
        yield parts
    finally:
        if (after := fingerprint(code)) != parts:
            _before_tracing[digest(after)] = parts


def classes(structure: Any) -> list[Any]:
    """The classes and the static data of a pytree's nodes."""
    return [structure.node_data(), *map(classes, structure.children())]


def constants(jaxpr: Any) -> Iterator[Any]:
    """The arrays that traced code closes over, also inside its loops and calls."""
    for value in getattr(jaxpr, "consts", ()):
        yield value if isinstance(value, jax.Array) else np.asarray(value)
    for equation in jaxpr.eqns:
        for parameter in equation.params.values():
            for inner in parameter if isinstance(parameter, tuple | list) else [parameter]:
                if hasattr(inner, "eqns"):
                    yield from constants(inner)
