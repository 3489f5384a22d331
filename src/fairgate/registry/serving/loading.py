"""Loads a model only after its decision and its files have been checked."""

import json
import sys
from functools import cache
from importlib import import_module
from threading import RLock
from typing import Any

import mlflow.pyfunc

from fairgate import models
from fairgate.errors import FairgateError, InputError, RefusedError
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries
from fairgate.records.evaluation import Evaluation
from fairgate.registry.governance.eligibility import current_eligibility
from fairgate.registry.governance.queries import gated_as
from fairgate.registry.interface.gated_model import INNER, INTERFACE, GatedModel
from fairgate.registry.interface.inputs import ask_through, declared_inputs, own_inputs
from fairgate.registry.interface.outputs import as_labels
from fairgate.registry.ledger.moves import chosen_versions, is_withdrawn, last_move_of
from fairgate.registry.ledger.payloads import ProbeEntry
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import mlflow_uris, open_ledger
from fairgate.registry.packaging.folders import is_trained_here, is_wrapped, original_in
from fairgate.registry.tracking.client import ModelFiles, Tracking

_lasting_modules: set[str] = set()
_importing = RLock()  # loading changes `sys.path` and `sys.modules`


def load(model_uri: str | None, project: ProjectFiles) -> Any:
    evaluation, copy = verified(model_uri, project)
    gated = load_version(open_ledger(project), evaluation, copy)
    model = mlflow.pyfunc.PyFuncModel(mlflow.models.Model.load(copy.folder), gated)
    model.predict = gated.predict  # past MLflow's own check of the signature, whose errors quote the rows
    return model


def verified(model_uri: str | None, project: ProjectFiles) -> tuple[Evaluation, ModelFiles]:
    """The digest is taken of a private copy, and that copy is what gets loaded: the store cannot change in between."""
    alias = project.config.registry.alias
    model_uri = model_uri or f"models:/{project.config.name}@{alias}"
    ledger, tracking = open_ledger(project), Tracking(*mlflow_uris(project))
    ledger.check_tail()
    name = model_uri.removeprefix("models:/").rpartition("@")[0] or model_uri.removeprefix("models:/").partition("/")[0]
    if model_uri.lower().endswith((f"@{alias.lower()}", "/production")) and is_withdrawn(ledger, name):
        raise RefusedError(f"No version of {name} is live: it was withdrawn. `fairgate history` says why.")
    if name == project.config.name and not ledger.last("evaluation", model=name):
        raise RefusedError(f"No version of {name} is live: its ledger holds no decision. Gate and promote one.")
    chosen = chosen_versions(ledger, name)
    if model_uri == f"models:/{project.config.name}@{alias}" and not chosen and not tracking.aliased(name, alias):
        raise RefusedError(f"No version of {name} is live: none has been promoted. `fairgate history` lists them.")
    model, version, _ = tracking.resolve(model_uri)
    if model is None or version is None:
        raise InputError(f"Only a registered version has a decision. Give models:/NAME@{alias}, not {model_uri}.")
    is_judged = ledger.last("evaluation", model=model, version=version)
    eligibility = current_eligibility(
        ledger, model, version if is_judged else gated_as(ledger, model, version)
    ).require()
    if version not in chosen and last_move_of(ledger, model, eligibility.entry.version) == "withdrawal":
        raise RefusedError(f"Version {version} of {model} was withdrawn. `fairgate history` says why.")
    means_live = model_uri.lower().endswith(
        (f"@{alias.lower()}", f"@{eligibility.evaluation.alias.lower()}", "/production")
    )
    # Read before and after, since a promotion may finish while MLflow is asked.
    if means_live and version not in chosen | chosen_versions(ledger, model):
        raise RefusedError(f"{model_uri} was moved to version {version} outside fairgate. Run `fairgate verify`.")
    return eligibility.evaluation, tracking.verified_copy(eligibility.evaluation)


def load_version(ledger: Ledger, evaluation: Evaluation, copy: ModelFiles) -> GatedModel:
    """A judged version's verified files, once they have answered its probe as they did then."""
    gated = load_wrapped(copy) if is_wrapped(copy.folder) else _in_place(ledger, evaluation, load_copy(copy))
    require_same_answers(gated)
    if gated.interface["trained_here"]:  # its own code decides, and explanations need the classes installed here
        saved = original_in(copy.folder) / "model"
        gated.get_raw_model = cache(lambda: models.Model.load(saved, runs_code=True))  # type: ignore[method-assign]
    return gated


def require_same_answers(gated: GatedModel) -> None:
    try:
        with quiet_libraries():
            gated.check_probe()
    except RuntimeError as change:
        raise RefusedError(str(change)) from None


def load_wrapped(copy: ModelFiles) -> GatedModel:
    """With the code that it was saved with."""
    loader = mlflow.models.Model.load(copy.folder).flavors["python_function"]["loader_module"]
    with _importing:
        sys.path.insert(0, code := str(copy.folder / "code"))
        try:
            saved = import_module(loader).GatedModel
        finally:
            sys.path.remove(code)
    gated: GatedModel = saved(load_copy(copy, INNER), json.loads((copy.folder / INTERFACE).read_bytes()))
    gated.request_error = InputError
    return gated


def _in_place(ledger: Ledger, evaluation: Evaluation, model: Any) -> GatedModel:
    """A version that was judged where it was registered, or that format 1 stored: the ledger says how to ask it."""
    entry = ledger.last("probe", model=evaluation.model, version=evaluation.version)
    # Format 1 judged one version at several cut-offs, and a probe is only for the one without.
    probe = entry.read(ProbeEntry).probe if entry and evaluation.format > 1 else None
    if is_trained_here(model):
        return ask_through(model, own_inputs(model).model_copy(update={"probe": probe}))
    labels = () if evaluation.threshold is None else as_labels(evaluation.decision.classes)
    cut_off = {"threshold": evaluation.threshold, "output": evaluation.output, "labels": labels}
    return ask_through(model, declared_inputs(model).model_copy(update=cut_off | {"probe": probe}))


def _forget_models_code() -> None:
    """Or two versions' code under one name would pass for the same. Ours is named for its content."""
    for name in set(sys.modules) - _lasting_modules:
        if ModelFiles.holds(getattr(sys.modules.get(name), "__dict__", {}).get("__file__")) and not name.startswith(
            "fairgate"
        ):
            del sys.modules[name]
        else:
            _lasting_modules.add(name)


def load_copy(copy: ModelFiles, inside: str = "") -> Any:
    """An MLflow model, as it is."""
    try:
        with _importing, quiet_libraries():
            _forget_models_code()
            model = mlflow.pyfunc.load_model(str(copy.folder / inside), suppress_warnings=True)
    except FairgateError:
        raise
    except Exception as error:  # a model from anywhere can fail in any way
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"MLflow cannot load the model here ({type(error).__name__}: {cause}).") from None
    model.fairgate_copy = copy  # a model may read its files at any time, so they last as long as it does
    return model
