"""Judges a model that was trained anywhere, and writes its card. It needs no Prefect server."""

from pathlib import Path
from typing import Any

from fairgate import cards, registry
from fairgate.flows.engine import Progress
from fairgate.flows.outcome import Outcome, card_artifacts
from fairgate.project import Project


def gate(project: Project, model_uri: str, data: Path, progress: Progress, **reading: Any) -> Outcome:
    progress("Judging the model")
    store = registry.Registry(project)
    version = store.evaluate_file(model_uri, data, **reading).version
    progress("Writing the card")
    card = cards.publish(project, version)
    dossier = registry.dossier(project, version)
    store.attach(version, card_artifacts(dossier))
    return Outcome.of(store, dossier, card)
