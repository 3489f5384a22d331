"""The monitor's run in a project. It needs no Prefect server unless the policy orders retraining."""

from pathlib import Path

from fairgate import monitoring
from fairgate.flows.cluster import lent_workers
from fairgate.project import Project


def monitor(project_dir: Path | str | None = None) -> "monitoring.Monitoring":
    project = Project.open(project_dir)

    def retrain() -> str:
        from fairgate.flows.run import run

        dossier = run(project.root).dossier
        return f"Version {dossier.evaluation.version} is {'live' if dossier.live else 'not promoted'}."

    with lent_workers(project):
        found = monitoring.watch(project, retrain)
    if found.version:
        from fairgate import cards

        cards.publish(project, found.version)  # the card shows the alerts, and any rollback
    return found
