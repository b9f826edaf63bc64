"""Read `-l`: a built-in learner or one from the user's file, with a list for each number to sweep."""

import functools
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxrl_fa.cli.calls import Entry, build, distinct
from jaxrl_fa.experiments.sweeps import Sweep, sweep
from jaxrl_fa.learners import BUILT_IN, Learner

LEARNERS = {kind.__name__: kind for kind in BUILT_IN}
_IN_FILE = re.compile(r"(?P<path>.+?\.py)(:\s*(?P<call>\w*\s*(\(.*)?))?", re.DOTALL)


def read_learners(given: Sequence[str | Entry]) -> dict[str, Learner | Sweep]:
    """By name. A sweep's points add their own values, so its name leaves out the lists unless it is then taken."""
    entries = distinct(Entry(one) if isinstance(one, str) else one for one in given)
    named: dict[str, Learner | Sweep] = {}
    for text, entry in entries.items():
        with entry.named_in_errors():
            kinds, call = _kinds_and_call(entry)
            learner = build("learner", call, {name: _sweeping(kind) for name, kind in kinds.items()}, **entry.keywords)
        short = repr(learner).removesuffix("()") if isinstance(learner, Sweep) else call
        named[text if entry.name or short in named or short in entries else short] = learner
    return named


def _kinds_and_call(entry: Entry) -> tuple[dict[str, type[Learner]], str]:
    own = _IN_FILE.fullmatch(entry.text.strip())
    if not own:
        return LEARNERS, entry.text
    kinds = _defined_in(entry.path(own["path"]).resolve())
    if not own["call"]:
        raise ValueError(f"{entry.text} must name a learner in the file, as in {own['path']}:{next(iter(kinds))}.")
    return kinds, own["call"]


def _sweeping(kind: type[Learner]) -> Callable[..., Learner | Sweep]:
    @functools.wraps(kind, updated=())
    def make(**given: Any) -> Learner | Sweep:
        optional = {name for name, p in inspect.signature(kind).parameters.items() if p.default is not p.empty}
        lists = {name: value for name, value in given.items() if isinstance(value, list) and name in optional}
        plain = kind(**{name: value for name, value in given.items() if name not in lists})
        grid = {name: lists.pop(name) for name in list(lists) if name in plain.numbers()}
        return sweep(plain.replace(**lists), **grid) if grid else plain.replace(**lists)

    return make


@functools.cache
def _defined_in(path: Path) -> dict[str, type[Learner]]:
    """Run the file as a module, and return its learners. Its folder does not join the import path."""
    # The name can shadow no module, and is registered because dataclasses look their module up.
    spec = importlib.util.spec_from_file_location(f"<{path}>", path)
    if not (path.is_file() and spec and spec.loader):
        raise ValueError(f"There is no file {path}; write a learner as FILE.py:Learner(key=value, ...).")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = inspect.getmembers(module, inspect.isclass)
    kinds = {name: kind for name, kind in classes if issubclass(kind, Learner) and kind.act is not Learner.act}
    if not kinds:
        raise ValueError(f"{path} holds no learner; define a subclass of fa.learners.Learner with an act method.")
    return kinds
