"""`fa.load`: the result in a folder, whole or partial."""

import os
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_fa.experiments.results import NOT_RUN, Runs, Table
from jaxrl_fa.storage.folders import Folder, read_dataset, read_record

KEYS = "final keys"  # the variable of call.nc that names each entry; no statistic or parameter can have this name


class PartialResultWarning(UserWarning):
    """`fa.load` gave the result of a call that has not finished."""


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """The result of the latest `fa.run` with `out=path`, or the one in a netCDF file. Nothing is unpickled.

    If that call has not finished, this warns. The runs that it lacks then have NaN curves and the status "not run",
    and the attribute `missing_runs` counts them.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a folder or a file, not {type(path).__name__}.")
    folder = Folder(path)
    for file in (folder.path, folder.result):
        if file.is_file():
            return read_result(file)
    if not folder.call.is_file():
        raise FileNotFoundError(f"{folder.path} holds no run; pass the folder that fa.run got as out.")
    call = read_dataset(folder.call)
    del call.attrs["call"]
    table = Table(call.drop_vars(KEYS))
    fill(table, folder, call[KEYS].values)
    result = table.dataset().assign(compile_seconds=("learner", np.full(call.sizes["learner"], np.nan)))
    if missing := int((~table.filled).sum()):
        warnings.warn(
            f"The result in {folder.path} is partial: {missing:,} of {table.filled.size:,} runs are not finished, and "
            f"have the status {NOT_RUN!r}. Repeat its fa.run to finish them.",
            PartialResultWarning,
            stacklevel=2,
        )
        result.attrs["missing_runs"] = missing
    return result


def read_result(file: Path) -> xr.Dataset:
    result = read_dataset(file)
    if not {"learner", "seed"} <= set(result.variables):
        raise ValueError(f"{file} holds no result of fa.run.")
    return result


def stored_work(folder: Folder) -> dict[str, dict[int, float]]:
    """For each entry's key, the share that is done of each seed number's run. One under way counts as half."""
    work: dict[str, dict[int, float]] = defaultdict(dict)
    for files, share in ((folder.checkpoints, 0.5), (folder.chunks, 1.0)):
        headers: list[dict[str, Any]] = []
        for path in files.glob("*.npz"):
            read_record(path, headers.append)  # which wants none, so no array is read
        for header in headers:
            for entry, number in zip(header["entries"], header["seeds"], strict=True):
                work[header["keys"][entry]][number] = share
    return work


class Places:
    """Where stored runs, which go by their entry's key and their seed number, belong in a result."""

    def __init__(self, keys: np.ndarray, numbers: np.ndarray) -> None:
        self._cells = defaultdict(list)  # two learners can be the same but for their names
        for cell, key in np.ndenumerate(keys):
            self._cells[key].append(cell)
        self._seeds = {number: position for position, number in enumerate(numbers.tolist())}

    def of(self, header: dict[str, Any]) -> np.ndarray:
        """A row for each place: the run's position in its file, and those of its learner, instance and seed."""
        rows = [
            (lane, *cell, self._seeds[number])
            for lane, (entry, number) in enumerate(zip(header["entries"], header["seeds"], strict=True))
            if number in self._seeds
            for cell in self._cells.get(header["keys"][entry], ())
        ]
        return np.array(rows, int).reshape(-1, 4)


def fill(table: Table, folder: Folder, keys: np.ndarray) -> None:
    """Add the stored runs of the entries `keys`, which is [learner, instance]. A damaged chunk is passed over."""
    places = Places(keys, table.outline.seed.values)
    for path in sorted(folder.chunks.glob("*.npz")):
        if record := read_record(path, lambda header: len(places.of(header))):
            header, rows = record.header, places.of(record.header)
            rows = rows[~table.filled[tuple(rows[:, 1:].T)]]
            variables = {name: x[rows[:, 0]] for name, x in zip(header["variables"], record.arrays, strict=True)}
            table.add(rows[:, 1:], Runs(variables, header["seconds_each"], header["origin"]))
