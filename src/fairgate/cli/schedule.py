"""`fairgate schedule`."""

from typing import Annotated

import typer

from fairgate.cli.common import ProjectOption, out
from fairgate.flows import schedule as scheduling
from fairgate.project import Project


def schedule(
    project: ProjectOption = None,
    work_pool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Leave the runs to this Prefect work pool's workers, and exit.")
    ] = None,
) -> None:
    """Run the deployments in flows/ on their schedules, until stopped.

    Uses the Prefect server in PREFECT_API_URL, and starts one on loopback if that is not set.
    """
    scheduling.schedule(Project.open(project), work_pool, out.print)
