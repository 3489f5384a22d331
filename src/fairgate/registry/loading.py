"""Loads a model only after its decision and its files have been checked."""

from pathlib import Path
from typing import Any

import mlflow.pyfunc

from fairgate.errors import InputError, RefusedError
from fairgate.project import Project
from fairgate.quiet import quiet_libraries
from fairgate.records.evaluation import Evaluation
from fairgate.registry.locations import mlflow_uris, open_ledger
from fairgate.registry.outputs import GatedModel
from fairgate.registry.standing import chosen_versions, standing_now
from fairgate.registry.tracking import Copy, Tracking


def load(model_uri: str | None = None, *, project: Project | Path | str | None = None) -> Any:
    """The MLflow pyfunc model at `models:/NAME@ALIAS` or `models:/NAME/VERSION`; by default, the project's live one.

    A model that was judged at a cut-off, or on one of its outputs, answers with those decisions.
    Raises `RefusedError`, before anything is deserialised, if its decision does not hold or its files were changed.
    """
    evaluation, copy = verified(model_uri, project if isinstance(project, Project) else Project.open(project))
    model = load_copy(copy)
    return model if evaluation.threshold is None and evaluation.output is None else GatedModel(model, evaluation)


def verified(model_uri: str | None, project: Project) -> tuple[Evaluation, Copy]:
    """The digest is taken of a private copy, and that copy is what gets loaded: the store cannot change in between."""
    alias = project.config.registry.alias
    model_uri = model_uri or f"models:/{project.config.name}@{alias}"
    ledger, tracking = open_ledger(project), Tracking(*mlflow_uris(project))
    ledger.check_tail()
    name = model_uri.removeprefix("models:/").rpartition("@")[0] or model_uri.removeprefix("models:/").partition("/")[0]
    chosen = chosen_versions(ledger, name)
    model, version, _ = tracking.resolve(model_uri)
    if model is None or version is None:
        raise InputError(f"Only a registered version has a decision. Give models:/NAME@{alias}, not {model_uri}.")
    standing = standing_now(ledger, model, version).require()
    means_live = model_uri.lower().endswith(
        (f"@{alias.lower()}", f"@{standing.evaluation.alias.lower()}", "/production")
    )
    # Read before and after, since a promotion may finish while MLflow is asked.
    if means_live and version not in chosen | chosen_versions(ledger, model):
        raise RefusedError(f"{model_uri} was moved to version {version} outside fairgate. Run `fairgate verify`.")
    return standing.evaluation, tracking.verified_copy(standing.evaluation)


def load_copy(copy: Copy) -> Any:
    with quiet_libraries():
        model = mlflow.pyfunc.load_model(str(copy.folder), suppress_warnings=True)
    model.fairgate_copy = copy  # a model may read its files at any time, so they last as long as it does
    return model
