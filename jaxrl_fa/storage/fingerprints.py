"""Digests of models and of users' code, which are the same in any process and under any version of JAX.

Users' functions are read as bytecode, with all that they reach. A notebook cell has no file, and a file may have been
edited since it was imported.
"""

import dis
import functools
import hashlib
import importlib
import inspect
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl_fa.models import MDP

# Their versions are recorded, and decide nothing. This library's code has a digest of its own.
_ANY_VERSION = {"jaxrl_fa", "jax", "jaxlib", "jaxtyping", "ml_dtypes", "numpy", "scipy", *sys.stdlib_module_names}
_DECIDE_NO_RUN = {"cli", "features", "instances", "plot", "profiling", "stats", "theory", "tuning"}
_READS_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME"}
_CODE_FIELDS = ("co_code", "co_consts", "co_names", "co_varnames", "co_argcount", "co_kwonlyargcount")


def digest(*values: object) -> str:
    """Of values whose `repr` says all about them."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _sources(root: Path, skipped: Collection[str] = ()) -> str:
    files = sorted(path.relative_to(root).parts for path in root.rglob("[!.]*.py"))
    return digest([root.joinpath(*file).read_text("latin-1") for file in files if file[0] not in skipped])


# At import, since the files can change under a running process.
LIBRARY = _sources(Path(__file__).parents[1], _DECIDE_NO_RUN)


def fingerprint(value: object) -> dict[str, str]:
    """A digest of the value under the name "", and one of each class, function and global that it reaches."""
    reader = _Reader()
    return {"": reader.read(value)} | reader.parts


class _Reader:
    def __init__(self) -> None:
        self.parts: dict[str, str] = {}
        self._met: dict[int, tuple[str, object]] = {}  # holds the object, so that no other takes its id
        self._open: list[int] = []

    def read(self, value: Any) -> str:
        if type(value) in (type(None), bool, int, float, complex, str, bytes):
            return digest(value)
        if id(value) in self._met:
            return self._met[id(value)][0]
        if id(value) in self._open:
            return digest("cycle", self._open[::-1].index(id(value)))
        if _is_own(value):
            name = self._reserve(value.__name__ if isinstance(value, type) else value.__qualname__)
            self._met[id(value)] = name, value
            self.parts[name] = self._class(value) if isinstance(value, type) else self._function(value)
            return name
        self._open.append(id(value))
        text = digest(self._contents(value))
        self._open.pop()
        return text

    def _reserve(self, name: str) -> str:
        while name in self.parts:
            name += "'"
        self.parts[name] = ""
        return name

    def _contents(self, value: Any) -> Any:
        if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        if isinstance(value, np.ndarray | np.generic | jax.Array) and value.dtype != object:
            array = np.asarray(value, order="C")
            return array.dtype.str, array.shape, hashlib.sha256(array.reshape(-1).view(np.uint8).data).hexdigest()
        if type(value) in (tuple, list):
            return type(value).__name__, list(map(self.read, value))
        if isinstance(value, set | frozenset):
            return "set", sorted(map(self.read, value))
        if type(value) in (dict, types.MappingProxyType):
            return "dict", list(map(self.read, value.items()))
        if isinstance(value, MDP):
            # The kernel follows from the other arrays, and each machine rounds it in its own way.
            return self.read([type(value), vars(value) | {"kernel": None}])
        if isinstance(value, types.CodeType):
            return self.read([getattr(value, name) for name in _CODE_FIELDS])
        if isinstance(value, types.ModuleType):
            return self._module(value, [name for name in vars(value) if not name.startswith("__")])
        return self._object(value)

    def _object(self, value: Any) -> Any:
        if type(value).__name__ == "PjitFunction":  # of `jax.jit`; on a worker it has lost its `__wrapped__`
            value = value.__getstate__()["fun"]
            if not _is_library_function(value):
                return self.read(value)
        if isinstance(value, types.MethodType):
            return self.read([value.__func__, value.__self__])
        if isinstance(value, property | functools.cached_property):
            return self.read(value.fget if isinstance(value, property) else value.func)
        if isinstance(value, type):
            return _edition(_package(value)), value.__name__
        if _is_library_function(value):
            # Through such as `jax.vmap` and `staticmethod`, to what the user wrote or to the library's own function.
            value = inspect.unwrap(value, stop=lambda inner: not _is_library_function(inner))
            if not _is_library_function(value):
                return self.read(value)
            held = _closure(value) if "<locals>" in getattr(value, "__qualname__", "") else []
            return _edition(_package(value)), value.__name__, self.read([held, getattr(value, "__self__", None)])
        try:
            rebuilt = value.__reduce_ex__(4)
        except Exception:  # each kind of lock, file or connection refuses in its own way
            return self.read(type(value))
        return self.read([list(part) if isinstance(part, Iterator) else part for part in rebuilt])

    def _class(self, kind: type) -> str:
        # Python and pickle keep notes of their own in a class, under such names.
        own = {
            name: value
            for name, value in sorted(vars(kind).items())
            if not name.startswith(("__", "_abc_")) or inspect.isfunction(getattr(value, "__func__", value))
        }
        own.pop("__annotate_func__", None)
        return self.read([kind.__bases__, own])

    def _function(self, function: Any) -> str:
        steps = list(_instructions(function.__code__))
        words = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        names = {step.argval for step in steps if step.opname in _READS_GLOBAL} & function.__globals__.keys()
        read = {name: function.__globals__[name] for name in sorted(names)} | _imported(function, steps)
        reached = []
        for name, value in read.items():
            text = self._module(value, words) if isinstance(value, types.ModuleType) else self.read(value)
            if not (callable(value) or isinstance(value, types.ModuleType)):
                text = self._note(name, text)
            reached.append((name, text))
        own = [function.__code__, function.__defaults__, function.__kwdefaults__, _closure(function), vars(function)]
        return digest(self.read(own), reached)

    def _note(self, name: str, text: str) -> str:
        """Make a global a part of its own, so that a change in it can be named."""
        if self.parts.get(name) != text:
            name = self._reserve(name)
            self.parts[name] = text
        return name

    def _module(self, module: types.ModuleType, words: Collection[str], within: tuple[object, ...] = ()) -> str:
        """The members of a module that these words name."""
        if _goes_by_name(module) or module in within:
            return digest(_edition(_package(module)), module.__name__)
        members = {word: vars(module)[word] for word in words if word in vars(module)}
        return digest(
            [
                (word, self._module(x, words, (*within, module)) if inspect.ismodule(x) else self.read(x))
                for word, x in members.items()
            ]
        )


def _package(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        home = value.__name__
    elif isinstance(value, types.FunctionType):
        home = value.__globals__.get("__name__", "")  # a decorator copies `__module__` from what it wraps
    else:
        home = getattr(value, "__module__", None) or ""
    return home.partition(".")[0]


@functools.cache
def _edition(package: str) -> str | None:
    """What stands for all of an installed package's code. None for the user's own, which is read piece by piece."""
    if package in _ANY_VERSION:
        return package
    file = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    installed = file.name == "__init__.py" and {"site-packages", "dist-packages"} & {*file.parts}
    return _sources(file.parent) if installed else None


def _goes_by_name(value: Any) -> bool:
    return _edition(_package(value)) is not None


def _is_own(value: Any) -> bool:
    return isinstance(value, type | types.FunctionType) and not _goes_by_name(value)


def _is_library_function(value: Any) -> bool:
    if _is_own(value) or isinstance(value, type | types.MethodType | functools.partial):
        return False
    named = _goes_by_name(type(value)) and (hasattr(value, "__name__") or hasattr(value, "__wrapped__"))
    return named and (callable(value) or inspect.isroutine(value))


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _closure(function: Any) -> list[Any]:
    # Two cells are equal if both are empty, and an empty one raises when it is read.
    cells = getattr(function, "__closure__", None) or ()
    return [None if cell == types.CellType() else cell.cell_contents for cell in cells]


def _imported(function: Any, steps: list[dis.Instruction]) -> dict[str, types.ModuleType]:
    """The modules that a function imports in its body."""
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    modules = {}
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            try:
                module = importlib.__import__(step.argval, function.__globals__, {}, names.argval, level.argval)
            except ImportError:  # in a branch that is not taken
                continue
            modules[f"import {module.__name__}"] = module
    return modules
