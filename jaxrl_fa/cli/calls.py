"""Read `name(key=value, ...)` from the command line or an experiment's file. Nothing in it is evaluated."""

import ast
import contextlib
import dataclasses
import difflib
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxrl_fa.cli.mistakes import one_line

_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}


class UnknownName(ValueError):
    def __init__(self, word: str, message: str) -> None:
        super().__init__(message)
        self.word = word


@dataclasses.dataclass(frozen=True)
class Entry:
    """An instance or a learner. A flag gives only its text; a file can give the rest."""

    text: str
    name: str | None = None
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    folder: Path = Path()  # where a relative path starts
    place: str = ""  # the file and the key
    hints: Mapping[str, str] = dataclasses.field(default_factory=dict)  # for names that may prove unknown

    def path(self, text: str) -> Path:
        return self.folder / Path(text).expanduser()

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not (self.place and (line := one_line(error))):
                raise
            hint = self.hints.get(error.word, "") if isinstance(error, UnknownName) else ""
            raise ValueError(f"{self.place}: {line} {hint}") from None


def distinct(entries: Iterable[Entry]) -> dict[str, Entry]:
    """By name, or else by text."""
    return {entry.name or entry.text: entry for entry in entries}


def build(kind: str, text: str, makers: Mapping[str, Callable[..., Any]], /, *leading: Any, **keywords: Any) -> Any:
    name, bracket, rest = text.partition("(")
    by_key = {_key(known): maker for known, maker in makers.items()}
    if _key(name) not in by_key:
        raise UnknownName(name, f"There is no {kind} {name.strip()!r}; {suggestion(name, makers)}")
    maker = by_key[_key(name)]
    try:
        call = ast.parse("f" + (bracket + rest or "()"), mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise SyntaxError
        positional, named = [_value(node) for node in call.args], [(str(k.arg), _value(k.value)) for k in call.keywords]
    except (SyntaxError, ValueError):
        raise ValueError(f"Cannot read the {kind} {text!r}; write it as {maker.__name__}(key=value, ...).") from None
    signature = inspect.signature(maker)
    takes = list(signature.parameters)[len(leading) :]
    listed = f"takes {', '.join(takes) or 'no arguments'}."
    for key, value in named:
        if key in keywords:
            raise ValueError(f"{text}: {key} is given twice; keep one.")
        keywords[key] = value
    for key in keywords:
        if key not in takes:
            guess = f"did you mean {near}? It" if (near := nearest(key, takes)) else "it"
            raise UnknownName(key, f"{maker.__name__} has no parameter {key!r}; {guess} {listed}")
    try:
        signature.bind(*leading, *positional, **keywords)
    except TypeError as error:
        raise ValueError(f"{text}: {error}; write each as key=value. It {listed}") from None
    return maker(*leading, *positional, **keywords)


def suggestion(word: str, choices: Collection[str]) -> str:
    near = nearest(word, choices)
    return f"did you mean {near}?" if near and len(choices) > 1 else f"choose from {', '.join(choices)}."


def nearest(word: str, choices: Collection[str]) -> str | None:
    by_key = {_key(choice): choice for choice in choices}
    return next(map(by_key.get, difflib.get_close_matches(_key(word), by_key, 1)), None)


def literal(text: str) -> Any:
    """A flag's number or list."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        return text


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.replace("+", "plus"))).lower()


def _value(node: ast.expr) -> Any:
    """A literal; a bare word is a string, so that no quotes need escaping from the shell."""
    if isinstance(node, ast.List):
        return list(map(_value, node.elts))
    return _WORDS.get(node.id.lower(), node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
