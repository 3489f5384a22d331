"""The flows that a deployment can name. Prefect imports this module in each run's own process."""

from collections.abc import Callable
from datetime import UTC, datetime

from prefect import flow

import fairgate
from fairgate.errors import FairgateError
from fairgate.flows.engine import StepError, step
from fairgate.monitoring.output.phrases import headline
from fairgate.quiet import quiet_libraries


@flow(name="fairgate-scheduled-monitor", persist_result=False)
def monitor(project_dir: str) -> None:
    _tell("monitor", lambda: headline(fairgate.Project.open(project_dir).monitor()))


@flow(name="fairgate-scheduled-run", persist_result=False)
def run(project_dir: str) -> None:
    _tell("run", lambda: fairgate.Project.open(project_dir).run().headline)


def _tell(command: str, work: Callable[[], str]) -> None:
    def say(outcome: object) -> None:
        print(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {command}: {outcome}", flush=True)

    try:
        with quiet_libraries():
            say(step(command, work).value)
    except (FairgateError, StepError) as error:
        say(f"Error: {error}")
        raise
