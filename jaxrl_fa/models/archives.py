"""The .npz format: one array for each argument of the model's class, plus `model_class` and `format_version`."""

import math
import warnings
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_fa.arguments import one_of, whole_number
from jaxrl_fa.atomic import saving
from jaxrl_fa.models.base import MDP, Options
from jaxrl_fa.models.classes import MNLMDP, LinearMDP, LinearMixtureMDP, TabularMDP

FORMAT_VERSION = 1
# Each class with its required and its optional arrays.
CLASSES: dict[str, tuple[type[MDP], tuple[str, ...], tuple[str, ...]]] = {
    "tabular": (TabularMDP, ("transitions", "rewards"), ("successors",)),
    "linear": (LinearMDP, ("features", "mu", "rewards"), ()),
    "mixture": (LinearMixtureMDP, ("features", "theta", "rewards"), ("successors",)),
    "mnl": (MNLMDP, ("features", "theta", "rewards"), ("successors",)),
}
_DESCRIPTION = ("format_version", "model_class")


def write(mdp: MDP, path: Path) -> None:
    _, required, optional = CLASSES[mdp.model_class]
    values = {name: getattr(mdp, name) for name in (*required, *optional, *Options.__annotations__)}
    values.update(format_version=FORMAT_VERSION, model_class=mdp.model_class)
    arrays: dict[str, Any] = {name: np.asarray(value) for name, value in values.items() if value is not None}
    with saving(path) as stream:
        np.savez_compressed(stream, **arrays)


def read(path: Path, model_class: str | None, max_bytes: int) -> tuple[type[MDP], dict[str, Any]]:
    """The class of the file's model, and the arguments to build it with."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _contents(archive, model_class, max_bytes)
    # zipfile raises RuntimeError for a password or an unknown compression.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"the file is damaged or is not a .npz file ({error}); write it again with fa.save_mdp or np.savez."
        ) from None


def _contents(archive: zipfile.ZipFile, model_class: str | None, max_bytes: int) -> tuple[type[MDP], dict[str, Any]]:
    present = [member.removesuffix(".npy") for member in archive.namelist() if member.endswith(".npy")]
    stated = _arrays(archive, [name for name in _DESCRIPTION if name in present], max_bytes)
    version = whole_number("format_version", stated.get("format_version", FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise ValueError(
            f"the file has format version {version}, and this jaxrl_fa reads up to {FORMAT_VERSION}; upgrade jaxrl_fa."
        )
    kind = stated.get("model_class") or model_class or _implied_class(present)
    one_of("model_class", kind, CLASSES)
    if model_class not in (None, kind):
        raise ValueError(f"model_class is {model_class!r}, but the file says {kind!r}; leave model_class out.")
    build, required, optional = CLASSES[kind]
    if missing := [name for name in required if name not in present]:
        raise ValueError(f"the file has no array {missing[0]!r}; a {kind} model needs {', '.join(required)}.")
    known = (*required, *optional, *Options.__annotations__)
    if unread := [name for name in present if name not in (*known, *_DESCRIPTION)]:
        message = f"{archive.filename}: ignoring {', '.join(unread)}; a {kind} model has {', '.join(known)}."
        warnings.warn(message, stacklevel=4)
    return build, _arrays(archive, [name for name in known if name in present], max_bytes)


def _implied_class(present: Collection[str]) -> str:
    if "transitions" in present:
        return "tabular"
    if "mu" in present:
        return "linear"
    if "theta" in present:
        raise ValueError(
            'features and theta fit two classes; pass model_class="mixture" or model_class="mnl", '
            "or save that word in the file as model_class."
        )
    raise ValueError(
        f"the file holds {', '.join(present) or 'no arrays'}; name the arrays as the class's arguments, "
        "as in np.savez(path, transitions=..., rewards=...)."
    )


def _arrays(archive: zipfile.ZipFile, names: list[str], max_bytes: int) -> dict[str, Any]:
    """The named arrays, read only after their headers have passed. Those with no axes become Python values."""
    size = sum(_loaded_bytes(archive, name) for name in names)
    if size > max_bytes:
        raise ValueError(
            f"the arrays unpack to {size:,} bytes, past the limit of {max_bytes:,}; "
            "raise max_bytes if there is memory for them."
        )
    arrays = {}
    for name in names:
        with archive.open(f"{name}.npy") as stream:
            try:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            except ValueError as error:
                raise zipfile.BadZipFile(f"{name}: {error}") from None
        if array.dtype.kind == "S":
            array = np.char.decode(array, "utf-8")
        arrays[name] = array.item() if array.ndim == 0 else array
    return arrays


def _loaded_bytes(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(f"{name}.npy") as stream:
        try:
            short = np.lib.format.read_magic(stream) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0
            shape, _, dtype = read_header(stream)
        except ValueError as error:
            raise zipfile.BadZipFile(f"{name}: {error}") from None
    if dtype.hasobject:
        raise ValueError(
            f"{name} holds pickled Python objects, which are never loaded; save an array of numbers, "
            "or np.array(names, dtype=str) for names, and leave out what is None."
        )
    # The model turns narrower numbers into float64.
    return abs(math.prod(shape)) * max(dtype.itemsize, 8)
