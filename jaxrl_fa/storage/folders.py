"""The files of an experiment. Each appears whole or not at all, and reading one never unpickles anything.

result.nc             the latest call's result, once it has finished
earlier/1.nc, ...     the results of earlier calls
work/call.nc          the latest call: a result without its runs
work/entries/*.json   what each fingerprint stands for
work/chunks/*.npz     finished runs
work/checkpoints/     runs under way
"""

import contextlib
import io
import itertools
import json
import os
import threading
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import filelock
import numpy as np
import xarray as xr

from jaxrl_fa.atomic import replacing

FORMAT_VERSION = 1
_TIMES = ["compile_seconds", "compute_seconds"]


class Record(NamedTuple):
    """A chunk or a checkpoint."""

    header: dict[str, Any]
    arrays: Sequence[np.ndarray]


class Folder:
    def __init__(self, out: Any) -> None:
        if not isinstance(out, str | os.PathLike):
            raise TypeError(f"out must be the name of a folder, not {type(out).__name__}.")
        if out == "":
            raise ValueError("out is empty; pass the name of a folder.")
        self.path = Path(out).expanduser().absolute()
        self.result, self.work = self.path / "result.nc", self.path / "work"
        self.call = self.work / "call.nc"
        self.entries, self.chunks, self.checkpoints = (self.work / x for x in ("entries", "chunks", "checkpoints"))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system holds the lock, and frees it when the process ends in any way."""
        if self.path.is_file():
            raise ValueError(f"out is {str(self.path)!r}, which is a file; pass a folder.")
        with contextlib.ExitStack() as stack:
            with self._explained():
                self.work.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(self.work / "lock", timeout=0))
            except filelock.Timeout:
                raise ValueError(
                    f"Another run is writing to {self.path}; wait for it to end, or pass another out. "
                    "fa.load shows what it has so far."
                ) from None
            yield

    def describe(self, call: xr.Dataset, name: str) -> None:
        """Make this the latest call. `name` tells it from others, whose result it must not overwrite."""
        try:
            same = read_dataset(self.call).attrs.get("call") == name
        except (FileNotFoundError, ValueError):
            same = False
        if self.result.exists() and not same:
            self._set_result_aside()
        self.write_dataset(self.call, call.assign_attrs(call=name))

    def write_result(self, result: xr.Dataset) -> None:
        """A result that is there is of the same call. If it differs, someone has edited it, and it is kept."""
        if self.result.exists():
            try:
                stored, new = (x.drop_vars(_TIMES, errors="ignore") for x in (read_dataset(self.result), result))
                same = stored.identical(new)
            except ValueError:
                same = False
            if not same:
                self._set_result_aside()
        self.write_dataset(self.result, result)

    def _set_result_aside(self) -> None:
        names = (self.path / "earlier" / f"{number}.nc" for number in itertools.count(1))
        target = next(name for name in names if not name.exists())
        with self._explained():
            target.parent.mkdir(exist_ok=True)
            self.result.rename(target)

    def write_dataset(self, path: Path, dataset: xr.Dataset) -> None:
        # In memory first: HDF5 does not recover from a full disk.
        image = io.BytesIO()
        # `to_netcdf` would take its lock from any Dask scheduler that this process has a client of.
        with xr.backends.H5NetCDFStore.open(image, mode="w", lock=threading.Lock()) as store:
            dataset.assign_attrs(format_version=FORMAT_VERSION).dump_to_store(store)
        with self._replacing(path) as stream:
            stream.write(image.getbuffer())

    def write_json(self, path: Path, content: dict[str, Any]) -> None:
        with self._replacing(path) as stream:
            stream.write(_encoded(content))

    def write_record(self, path: Path, record: Record) -> None:
        with self._replacing(path) as stream:
            np.savez(stream, np.frombuffer(_encoded(record.header), np.uint8), *record.arrays)

    @contextlib.contextmanager
    def _replacing(self, path: Path) -> Iterator[BinaryIO]:
        draft = self.work / "draft.part"  # one name, so a killed process leaves nothing for long
        with self._explained():
            path.parent.mkdir(exist_ok=True)
            with replacing(path, draft) as stream:
                yield stream

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write to {self.path}: {error.strerror}. What is stored there is intact; "
                "mend that, and repeat the call to go on.",
            ) from None


def read_dataset(path: Path) -> xr.Dataset:
    with path.open("rb") as stream:
        try:
            dataset = xr.load_dataset(stream, engine="h5netcdf")
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged or is no netCDF-4 file ({error}); repeat its fa.run.") from None
    _check_version(path, dataset.attrs.pop("format_version", FORMAT_VERSION))
    return dataset.drop_encoding()


def read_json(path: Path) -> dict[str, Any] | None:
    """None if the file is damaged."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        return None
    _check_version(path, content["format_version"])
    return content


def read_record(path: Path, wanted: Any) -> Record | None:
    """None if the file is damaged, which the archive's checksums show, or if its header is not `wanted`."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = (np.lib.format.read_array(io.BytesIO(archive.read(name))) for name in archive.namelist())
            header = json.loads(next(arrays).tobytes())
            usable = header["format_version"] <= FORMAT_VERSION and wanted(header)
            return Record(header, list(arrays)) if usable else None
    # zipfile raises RuntimeError for a flag that it cannot follow, and OSError for a place outside the file.
    except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError, OSError, StopIteration):
        return None


def _encoded(content: dict[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION} | content).encode()


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this jaxrl_fa reads up to {FORMAT_VERSION}; upgrade jaxrl_fa."
        )
