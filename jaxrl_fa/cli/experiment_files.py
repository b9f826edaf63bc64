"""Read an experiment's TOML file. Its options are the flags', and its tables become entries like those of the flags."""

import re
import tomllib
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

from jaxrl_fa.arguments import whole_number
from jaxrl_fa.cli.calls import Entry, suggestion

MAX_BYTES = 1_000_000
_SECTIONS = ("instances", "learners")
_FORMS = {bool: "true or false", float: "a number", str: "text in quotes", Path: "a path in quotes"}


class Described(NamedTuple):
    """The entries of a file, by their names or else their texts."""

    instances: Mapping[str, Entry] = types.MappingProxyType({})
    learners: Mapping[str, Entry] = types.MappingProxyType({})


def read_experiment(path: Path, kinds: Mapping[str, Any]) -> tuple[Described, dict[str, Any]]:
    """The file's entries and options. `kinds` has each option's type."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} has more than {MAX_BYTES:,} bytes; put large models in files of their own.")
    try:
        document = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
        options = {key: _option(key, value, kinds, path) for key, value in document.items() if key not in _SECTIONS}
        return Described(*(_entries(key, document.get(key), kinds, path) for key in _SECTIONS)), options
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1]
        raise ValueError(
            f"{path} is not valid TOML: {error} in {line[:80]!r}. Write each key once, text in 'plain quotes', and "
            "true or false in lower case."
        ) from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def _option(key: str, value: Any, kinds: Mapping[str, Any], path: Path) -> Any:
    if key not in kinds:
        # The nearest key means the opposite.
        remedy = "write known_rewards = false." if key.lower().startswith("unknown") else None
        raise ValueError(f"There is no key {key!r}; {remedy or suggestion(key, [*_SECTIONS, *kinds])}")
    kind, *_ = get_args(kinds[key]) or [kinds[key]]
    if kind is int:
        return whole_number(key, value, 0)
    if kind is Any:
        return counts(key, value)
    if key == "reward_noise" and type(value) in (int, float):
        return str(value)
    if type(value) not in {float: (int, float), Path: (str,)}.get(kind, (kind,)):
        raise TypeError(f"{key} must be {_FORMS[kind]}, not {value!r}.")
    if kind is Path and not value.strip():
        raise ValueError(f"{key} is empty; give a path, or leave the key out.")
    return path.parent / Path(value).expanduser() if kind is Path else value


def counts(name: str, value: Any) -> int | list[int]:
    if isinstance(value, list):
        return [whole_number(f"{name}[{index}]", item, 0) for index, item in enumerate(value)]
    return whole_number(name, value)


def _entries(section: str, given: Any, kinds: Mapping[str, Any], path: Path) -> dict[str, Entry]:
    if given is None:
        return {}
    if not given:
        raise ValueError(f"{section} is empty; give at least one.")
    if isinstance(given, dict):
        return {name: _named(section, name, value, kinds, path) for name, value in given.items()}
    entries = {}
    for index, text in enumerate(given if isinstance(given, list) else [given]):
        if not isinstance(text, str):
            raise TypeError(f"{section}[{index}] must be text in quotes; give parameters in a table [{section}.NAME].")
        entries[text] = Entry(text, folder=path.parent, place=f"{path}: {section}[{index}]")
    return entries


def _named(section: str, name: str, given: Any, kinds: Mapping[str, Any], path: Path) -> Entry:
    key = f"{section}.{name}"
    if not isinstance(given, dict) and name in [*kinds, *_SECTIONS]:
        raise ValueError(f"{key} lies in the table [{section}]; move {name} above the file's first table.")
    keywords = dict(given) if isinstance(given, dict) else {"use": given}
    hints = {} if "use" in keywords else {name: 'To keep this name, add use = "..." with what it stands for.'}
    text = keywords.pop("use", name)
    if not isinstance(text, str):
        raise TypeError(f"{key}{'.use' * isinstance(given, dict)} must be text in quotes, not {text!r}.")
    for parameter, value in keywords.items():
        if isinstance(value, dict):
            raise ValueError(
                f'{key}.{parameter} is a table; quote a name with a dot: [{section}."{name}.{parameter}"].'
            )
    # TOML puts an option at the end of a file into the last table.
    hints |= {word: f"If it is the run's, move {word} above the file's first table." for word in [*kinds, *_SECTIONS]}
    return Entry(text, name, keywords, path.parent, f"{path}: {key}", hints)
