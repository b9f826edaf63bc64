"""Saving and loading models."""

import codecs
import os
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from jaxrl_fa.arguments import one_of, whole_number
from jaxrl_fa.models import archives, tables
from jaxrl_fa.models.base import MDP, RewardNoise, check_model
from jaxrl_fa.models.classes import TabularMDP

MAX_NPZ_BYTES = 2_000_000_000
MAX_CSV_BYTES = 200_000_000
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


def save_mdp(mdp: MDP, path: str | os.PathLike[str]) -> None:
    """Write a model of any class, with its keywords, to a .npz file. If that fails, an earlier file stays as it was."""
    if check_model("mdp", mdp).model_class not in archives.CLASSES:
        raise TypeError("mdp has approximate features; save its true_mdp and its feature_model apart.")
    file = _as_path(path)
    if file.suffix.lower() != ".npz":
        raise ValueError(f"path is {str(file)!r}, but models are saved only as .npz; end the name with .npz.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"path lies in {str(file.parent)!r}, which is not a folder; create it first.")
    archives.write(mdp, file)


def load_mdp(
    path: str | os.PathLike[str],
    *,
    start: ArrayLike | None = None,
    reward_noise: RewardNoise = None,
    model_class: str | None = None,
    decimal: Literal[".", ","] | None = None,
    exact_names: bool = False,
    encoding: str = "utf-8-sig",
    max_bytes: float | None = None,
) -> MDP:
    """Read a model from a .npz file, or from a CSV file with a row for each transition. Nothing is unpickled.

    Args:
        path: a .npz file, or a .csv, .tsv or .txt file with the columns state, action, next_state, probability, reward.
        start: replaces the file's start. A state's name, its position, or a distribution.
        reward_noise: replaces the file's.
        model_class: "mixture" or "mnl", for a .npz file that holds `features` and `theta` and does not say which.
        decimal: the decimal mark of a CSV file, where its numbers leave that open.
        exact_names: let names in a CSV file that look alike, such as "Aa" and "AA", be different states or actions.
        encoding: of a CSV file.
        max_bytes: the size limit; by default 200 MB for CSV, and 2 GB for the arrays of a .npz file once loaded.
    """
    file = _as_path(path)
    suffix = file.suffix.lower()
    if suffix != ".npz" and suffix not in _TEXT_SUFFIXES:
        raise ValueError(
            f"path is {str(file)!r}; pass a .npz, .csv, .tsv or .txt file. Save a spreadsheet as CSV UTF-8 first."
        )
    one_of("model_class", model_class, (None, *archives.CLASSES) if suffix == ".npz" else (None, "tabular"))
    one_of("decimal", decimal, (None, ".", ","))
    one_of("exact_names", exact_names, (False, True))
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f'encoding is {encoding!r}; pass one that Python knows, such as "cp1252".') from None
    usual_limit = MAX_NPZ_BYTES if suffix == ".npz" else MAX_CSV_BYTES
    limit = usual_limit if max_bytes is None else whole_number("max_bytes", max_bytes)
    try:
        if file.stat().st_size > limit:
            raise ValueError(
                f"the file has {file.stat().st_size:,} bytes, past the limit of {limit:,}; "
                "raise max_bytes if there is memory for it."
            )
        build: type[MDP]
        if suffix == ".npz":
            build, arguments = archives.read(file, model_class, limit)
        else:
            build, arguments = TabularMDP, tables.read(file, encoding, decimal, exact_names)
        if start is not None:
            arguments["start"] = start
        if isinstance(arguments.get("start"), str):
            arguments["start"] = _position(arguments["start"], arguments.get("state_names"))
        if reward_noise is not None:
            arguments["reward_noise"] = reward_noise
        return build(**arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{file}: {error}") from None


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {type(path).__name__}.")
    return Path(path).expanduser()


def _position(start: str, state_names: Any) -> int:
    if state_names is None and start.isdecimal():
        return int(start)
    names = [] if state_names is None else list(map(str, state_names))
    if start not in names:
        choices = f"a name such as {', '.join(map(repr, names[:5]))}" if names else "a number"
        raise ValueError(f"start is {start!r}, which is not a state; pass {choices}.")
    return names.index(start)
