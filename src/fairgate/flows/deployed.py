"""The flows that a deployment can name. Prefect imports this module in each run's own process."""

from prefect import flow

from fairgate.flows import monitor as monitoring
from fairgate.flows import run as running
from fairgate.flows.engine import step
from fairgate.quiet import quiet_libraries


@flow(name="fairgate-scheduled-monitor", persist_result=False)
def monitor(project_dir: str) -> None:
    with quiet_libraries():
        step("Monitoring", lambda: monitoring.monitor(project_dir))


@flow(name="fairgate-scheduled-run", persist_result=False)
def run(project_dir: str) -> None:
    step("Training and gating", lambda: running.run(project_dir))
