"""The parts of the API that need no `Project` object."""

import os
from pathlib import Path
from typing import Any

from fairgate.api.results import Verification
from fairgate.project import ProjectFiles
from fairgate.quiet import import_libraries
from fairgate.registry.ledger.chain import Head


def load(model_uri: str | None = None, *, project: "os.PathLike[str] | str | None" = None) -> Any:
    """An MLflow pyfunc model that answers with the decisions that were judged.

    Args:
        model_uri: `models:/NAME@ALIAS` or `models:/NAME/VERSION`. By default, the project's live version.
        project: A `Project` or its folder. By default, the one that holds the working directory.

    Raises:
        RefusedError: Its decision does not hold, its files were changed (which is found before anything is
            deserialised), or it answers otherwise under the libraries installed here.

    >>> fairgate.load(project="clinic").predict(held_out).shape == (len(held_out),)
    True
    """
    files = ProjectFiles.open(project)
    import_libraries("mlflow")
    from fairgate.registry.serving import loading

    return loading.load(model_uri, files)


def verify_bundle(path: Path | str, head: str | None = None, signer: str | None = None) -> Verification:
    """Check an evidence bundle, with no project and no network. Anyone can make one, so say where it should be from.

    Args:
        head: The ledger's head as a card that you trust gives it.
        signer: The public key that must have signed it.

    >>> fairgate.verify_bundle(project.export(1)).facts["verdict"]
    'pass'
    """
    from fairgate.registry.governance.bundles import inspect_bundle

    found = inspect_bundle(Path(path), Head.parse(head) if head else None, signer)
    if not (found.manifest and found.version_record):
        return Verification(found.faults, {})
    manifest, verdict = found.manifest, found.version_record.evaluation.decision.verdict
    about = {"model": manifest.model, "version": manifest.version, "head": str(manifest.head), "verdict": verdict}
    more = {"live": found.version_record.live, "signer": manifest.key, "concealed_entries": found.concealed}
    return Verification(found.faults, about | more)
