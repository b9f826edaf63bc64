"""Read `--scheduler`."""

import contextlib
from collections.abc import Iterator
from typing import Any

_SECONDS_TO_CONNECT = 10


@contextlib.contextmanager
def executor_at(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise ValueError("--scheduler needs Dask; install it with pip install distributed.") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"--scheduler {address!r} cannot be reached: {error}. Pass the address that `dask scheduler` printed."
        ) from None
    with client:
        yield client
