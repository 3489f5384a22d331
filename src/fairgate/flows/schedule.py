"""The deployments in a project's flows/ folder, on a Prefect server that keeps their schedules."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from fairgate.errors import InputError
from fairgate.flows.engine import orchestration
from fairgate.monitoring.ingest.windows import Window
from fairgate.project import ProjectFiles
from fairgate.schema import Record

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

FOLDER = "flows"
_POLL_SECONDS = 5


class Deployment(Record):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    flow: Literal["monitor", "run"]
    cron: str | None = None
    timezone: str = "UTC"
    every: str | None = None

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either `cron` or `every`")
        if self.every and Window.parse(self.every).calendar:
            raise ValueError("months and years differ in length, so they need `cron`")
        return self

    @property
    def when(self) -> str:
        return f"every {self.every}" if self.every else f"at '{self.cron}', {self.timezone}"


class Deployments(Record):
    format: Literal[1] = 1
    deployments: tuple[Deployment, ...] = Field((), alias="deployment")


def read_deployments(project: ProjectFiles) -> list[Deployment]:
    files = sorted((project.root / FOLDER).glob("*.toml"))
    found = [deployment for file in files for deployment in Deployments.from_toml(file).deployments]
    if not found:
        raise InputError(f"There is no [[deployment]] in any TOML file of {project.root / FOLDER}.")
    if len({deployment.name for deployment in found}) < len(found):
        raise InputError(f"Two deployments in {project.root / FOLDER} have the same name.")
    return found


def schedule(project: ProjectFiles, work_pool: str | None, announce: Callable[[str], None]) -> None:
    """Run the deployments here until stopped or, given a `work_pool`, leave them to its workers and return."""
    deployments = read_deployments(project)
    if work_pool and not os.environ.get("PREFECT_API_URL"):
        raise InputError("A work pool belongs to a running Prefect server. Set PREFECT_API_URL to its address.")
    prepared = [_for_prefect(deployment, project, work_pool) for deployment in deployments]
    with orchestration(project, schedules=True):
        from prefect import serve
        from prefect.settings import PREFECT_API_URL

        for deployment in prepared if work_pool else ():
            _hand_over(deployment)
        for entry in deployments:
            announce(f"{entry.name}: `fairgate {entry.flow}` {entry.when}")
        if work_pool:
            announce(f"The workers of {work_pool!r} will run these.")
        else:
            announce(f"Serving from {PREFECT_API_URL.value().rpartition('@')[2]}. Stop with Ctrl-C.")
            # Each run says in a line what it found. Prefect's own lines still go to its server.
            os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
            serve(*prepared, print_starting_message=False, query_seconds=_POLL_SECONDS)


def _for_prefect(deployment: Deployment, project: ProjectFiles, work_pool: str | None) -> "RunnerDeployment":
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.deployments.runner import RunnerDeployment
    from prefect.schedules import Cron, Interval
    from prefect.types.entrypoint import EntrypointType

    from fairgate.flows import deployed

    try:
        return RunnerDeployment.from_flow(
            deployed.monitor if deployment.flow == "monitor" else deployed.run,
            name=f"{project.config.name}-{deployment.name}",
            schedule=Interval(timedelta(seconds=Window.parse(deployment.every).seconds))
            if deployment.every
            else Cron(deployment.cron or "", timezone=deployment.timezone),
            parameters={"project_dir": str(project.root)},
            # Runs that fall due during another would only pile up behind it.
            concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
            work_pool_name=work_pool,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError:
        raise InputError(
            f"The deployment {deployment.name!r} cannot run {deployment.when}: check its cron line and its time zone."
        ) from None


def _hand_over(deployment: "RunnerDeployment") -> None:
    from prefect.deployments.runner import DeploymentApplyError
    from prefect.exceptions import ObjectNotFound

    try:
        deployment.apply()
    except (DeploymentApplyError, ObjectNotFound):
        raise InputError(
            f"The server in PREFECT_API_URL did not take {deployment.name!r}. "
            f"Does it have a work pool {deployment.work_pool_name!r}?"
        ) from None
