"""Lends a Dask cluster's workers to the work that `fairgate.workers.spread` hands out."""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fairgate.errors import InputError, MissingExtraError
from fairgate.workers import using_workers

SCHEDULER_VARIABLE = "FAIRGATE_DASK_SCHEDULER"
_WAIT_SECONDS = 15


def _apply(work: Callable[[Any], Any], item: bytes) -> Any:
    return work(pickle.loads(item))


@contextmanager
def lent_workers() -> Iterator[None]:
    """Does nothing unless FAIRGATE_DASK_SCHEDULER gives a scheduler's address."""
    address = os.environ.get(SCHEDULER_VARIABLE)
    if not address:
        yield
        return
    try:
        import cloudpickle
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise MissingExtraError("dask", SCHEDULER_VARIABLE) from None

    with DaskTaskRunner(address=address, client_kwargs={"timeout": _WAIT_SECONDS}) as runner:
        try:
            client = runner.client
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler with a worker answers at {address} ({SCHEDULER_VARIABLE}).") from None

        def on_workers(work: Callable[[Any], Any], items: list[Any]) -> list[Any]:
            # Sent as a task and not scattered, so that the scheduler can send it again if its worker dies.
            shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
            futures = [client.submit(_apply, shared, cloudpickle.dumps(item), pure=False) for item in items]
            return list(client.gather(futures))

        with using_workers(on_workers):
            yield
