"""Read `--scheduler`."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

SECONDS_TO_CONNECT = 10


@contextlib.contextmanager
def executor_at(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    if not address.strip():
        raise ValueError("--scheduler is empty; pass the address that `dask scheduler` printed.")
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise ValueError("--scheduler needs Dask; install it with `pip install distributed`.") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs what it also raises
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"--scheduler {address} cannot be reached ({error}); pass the address that `dask scheduler` printed."
        ) from None
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker; start one with `dask worker {address}`.", file=sys.stderr)
        try:
            yield client
        except KilledWorker:
            raise RuntimeError("Workers keep dying on one task; see their logs, and give them more memory.") from None
        except CancelledError:
            raise RuntimeError(f"--scheduler {address} stopped or dropped the work; start it, and run again.") from None
