"""Write a file so that it appears whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path, draft: Path) -> Iterator[BinaryIO]:
    """A stream to `draft`, which becomes `path` unless writing fails. Both must lie on one file system."""
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def saving(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """`replacing`, for a file of the user's. A link to it and its permissions stay."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with replacing(target, draft) as stream:
            if target.is_file():
                shutil.copymode(target, draft)
            yield stream
    except OSError as error:
        if error.filename == str(draft):  # a name that would mean nothing to the user
            error.filename = os.fspath(path)
        raise
