"""What every flow runs inside: a Prefect API, quiet libraries, and Dask's workers where there are any."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, TypeVar

from fairgate.errors import FairgateError
from fairgate.flows.cluster import lent_workers
from fairgate.flows.temporary_server import TemporaryServer, temporary_server
from fairgate.project import Project
from fairgate.proxies import keep_loopback_from_proxies
from fairgate.quiet import quiet_libraries

Result = TypeVar("Result")
Progress = Callable[[str], None]


class StepError(Exception):
    """Stands in for an unexpected error inside a flow: Prefect stores messages, and a library's may quote a row."""

    def __init__(self, summary: str, original: Exception | None = None) -> None:
        super().__init__(summary)
        self.original = original


def step(name: str, work: Callable[[], Result]) -> Result:
    """Run `work` as a Prefect task. It takes no arguments and stores no result, so Prefect sees no data."""
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    results: list[Result] = []

    def guarded() -> None:
        try:
            results.append(work())
        except FairgateError as error:
            raise error from None
        except Exception as error:
            raise StepError(f"{type(error).__name__} in the step '{name}'", error) from None

    task(name=name, cache_policy=NO_CACHE, persist_result=False)(guarded)()
    return results[0]


@contextmanager
def orchestration(project: Project, preload: Sequence[str] = (), *, schedules: bool = False) -> Iterator[None]:
    """Flows called in here report to `PREFECT_API_URL` or, without it, to a temporary server.

    The modules in `preload` are imported while that server starts.
    """
    keep_loopback_from_proxies()
    with ExitStack() as stack:
        stack.enter_context(quiet_libraries())
        server = None
        if not os.environ.get("PREFECT_API_URL"):
            server = stack.enter_context(temporary_server(project.state / "prefect", schedules=schedules))
        for module in ("prefect.flow_engine", "prefect.task_engine", *preload):
            import_module(module)
        stack.enter_context(_reporting_to(server) if server else _team_server())
        if not schedules:  # each scheduled run connects for itself
            stack.enter_context(lent_workers())
        try:
            yield
        except StepError as error:
            raise error.original or error from None


@contextmanager
def _team_server() -> Iterator[None]:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if problem := client.api_healthcheck():
            raise FairgateError(
                f"The Prefect server in PREFECT_API_URL does not answer ({type(problem).__name__}). "
                "Start it, or unset PREFECT_API_URL to run without one."
            )
    yield


@contextmanager
def _reporting_to(server: TemporaryServer) -> Iterator[None]:
    from prefect import settings
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    updates: dict[Any, Any] = {
        settings.PREFECT_API_URL: server.api_url,
        settings.PREFECT_API_AUTH_STRING: server.credentials,
        settings.PREFECT_HOME: server.home,
    }
    with settings.temporary_settings(updates):
        try:
            yield
        finally:  # send what is queued while the server is still there
            EventsWorker.drain_all()
            APILogWorker.drain_all()
