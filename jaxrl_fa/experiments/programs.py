"""The process's one cache of compiled loops."""

import functools
from collections.abc import Callable, Hashable

# A CPU program holds some 700 of the 65,530 memory maps that Linux allows a process, and XLA crashes when they run out.
MOST_PROGRAMS = 40


@functools.lru_cache(maxsize=MOST_PROGRAMS)
def _kept[Compiled](build: Callable[..., Compiled], *arguments: Hashable) -> Compiled:
    return build(*arguments)


class Cached[Compiled]:
    """Decorates a function that compiles a loop. All such functions share one bound."""

    cache_info = staticmethod(_kept.cache_info)

    def __init__(self, build: Callable[..., Compiled]) -> None:
        self._build = build

    def __call__(self, *arguments: Hashable) -> Compiled:
        return _kept(self._build, *arguments)
