"""What every flow runs inside: a Prefect API, quiet libraries, and Dask's workers where there are any."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import Any, Generic, TypeVar, cast

from fairgate.errors import FairgateError, UnavailableError
from fairgate.flows.cluster import lent_workers
from fairgate.flows.temporary_server import TemporaryServer, temporary_server
from fairgate.project import ProjectFiles
from fairgate.proxies import keep_loopback_from_proxies
from fairgate.quiet import import_libraries, quiet_libraries

Result = TypeVar("Result")
Progress = Callable[[str], None]
RETRY_SECONDS = (2, 10, 30)
_one_at_a_time = RLock()  # a flow uses every core, and Great Expectations and Prefect's workers are the process's


class StepError(Exception):
    """Stands in for an unexpected error inside a flow: Prefect stores messages, and a library's may quote a row."""

    def __init__(self, summary: str, original: Exception | None = None) -> None:
        super().__init__(summary)
        self.original = original


@dataclass(frozen=True)
class Done(Generic[Result]):
    """A step's result. Prefect gets only the state, by which later steps depend on it."""

    value: Result
    state: Any


@contextmanager
def guarded(name: str) -> Iterator[None]:
    try:
        yield
    except (FairgateError, StepError) as error:
        raise error from None
    except Exception as error:
        raise StepError(f"{type(error).__name__} in the step '{name}'", error) from None


def step(name: str, work: Callable[[], Result], *after: Done[Any], retry: bool = False) -> Done[Result]:
    """Run `work` as a Prefect task that takes and stores nothing. With `retry`, it outlasts a short outage."""
    from prefect.cache_policies import NO_CACHE

    results: list[Result] = []
    options: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
    if retry:
        options |= {"retries": len(RETRY_SECONDS), "retry_delay_seconds": list(RETRY_SECONDS)}
        options |= {"retry_condition_fn": lambda _, __, state: isinstance(state.data, UnavailableError)}
    done = _task(name, lambda: results.append(work()), after, options)
    return Done(results[-1], done.state)


@dataclass
class Checkpoints:
    """Steps whose results Prefect keeps in a private folder, so that a run that was killed does not repeat them."""

    folder: Path
    last: Done[Any]

    def __post_init__(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in self.folder.iterdir():
            if not file.read_bytes().endswith(b"}"):  # the run was killed while writing it
                file.unlink()

    def __call__(self, name: str, work: Callable[[], Result]) -> Result:
        key = hashlib.sha256(name.encode()).hexdigest()
        options = {"cache_key_fn": lambda *_: key, "persist_result": True, "result_storage": self.folder}
        self.last = _task(name, work, [self.last], options | {"result_serializer": "pickle"})
        return cast(Result, self.last.value)


def _task(name: str, work: Callable[[], Any], after: Sequence[Done[Any]], options: dict[str, Any]) -> Done[Any]:
    from prefect import task

    def run() -> Any:
        with guarded(name):
            return work()

    state = task(name=name, **options)(run)(wait_for=[each.state for each in after], return_state=True)
    return Done(state.result(), state)


@contextmanager
def orchestration(project: ProjectFiles, preload: Sequence[str] = (), *, schedules: bool = False) -> Iterator[None]:
    """Flows called in here report to the caller's own flow, to `PREFECT_API_URL`, or else to a temporary server.

    The modules in `preload` are imported while that server starts.
    """
    keep_loopback_from_proxies()
    with ExitStack() as stack:
        stack.enter_context(_one_at_a_time)
        stack.enter_context(quiet_libraries())
        server, is_nested = None, _is_inside_a_run()
        if not (is_nested or os.environ.get("PREFECT_API_URL")):
            server = stack.enter_context(temporary_server(project.state / "prefect", schedules=schedules))
        import_libraries("prefect.main", "prefect.flow_engine", "prefect.task_engine", *preload)
        if not is_nested:
            stack.enter_context(_reporting_to(server) if server else _team_server())
        if not schedules:  # each scheduled run connects for itself
            stack.enter_context(lent_workers())
        try:
            yield
        except StepError as error:
            raise error.original or error from None


def _is_inside_a_run() -> bool:
    context = sys.modules.get("prefect.context")
    return bool(context and (context.FlowRunContext.get() or context.TaskRunContext.get()))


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
