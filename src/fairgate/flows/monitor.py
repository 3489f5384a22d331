"""The monitor's run in a project. It needs no Prefect server unless the policy orders retraining."""

from pathlib import Path

from fairgate import cards, monitoring
from fairgate.flows.cluster import lent_workers
from fairgate.flows.run import run
from fairgate.project import Project


def monitor(project_dir: Path | str | None = None) -> monitoring.Monitoring:
    project = Project.open(project_dir)
    with lent_workers():
        found = monitoring.watch(project, lambda: retrain(project.root))
    if found.version:
        cards.publish(project, found.version)  # the card shows the alerts, and any rollback
    return found


def retrain(project_dir: Path | str) -> str:
    dossier = run(project_dir).dossier
    return f"Version {dossier.evaluation.version} is {'live' if dossier.live else 'not promoted'}."
