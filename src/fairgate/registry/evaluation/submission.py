"""Turns a model from anywhere into the files of a version, and finds out whether the ledger has met it before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from uuid import uuid4

from fairgate import tables
from fairgate.errors import InputError
from fairgate.metrics.catalogue import METRICS
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries
from fairgate.records.evaluation import Evaluation
from fairgate.records.interface import Interface, OutputOptions
from fairgate.registry.evaluation.predictor import Predictor
from fairgate.registry.evaluation.probes import likeness, make_probe
from fairgate.registry.interface.gated_model import INNER, INTERFACE
from fairgate.registry.interface.inputs import (
    RawRows,
    ask_through,
    declared_inputs,
    inputs_of,
    named_inputs,
    own_inputs,
)
from fairgate.registry.interface.outputs import with_amounts, with_outputs
from fairgate.registry.ledger.payloads import ProbeEntry
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.packaging import folders
from fairgate.registry.packaging.digests import folder_digest, substance_digest
from fairgate.registry.serving.loading import load_copy, load_wrapped, require_same_answers
from fairgate.registry.tracking.client import ModelFiles
from fairgate.tasks import task_of
from fairgate.values import name_key

_RECENT_VERSIONS = 10


@dataclass(frozen=True)
class Submission:
    copy: ModelFiles  # the files that will be served
    predictor: Predictor
    is_version: bool  # whether those files are registered already

    @classmethod
    def of(
        cls, project: ProjectFiles, came: ModelFiles, sample: RawRows, reading: OutputOptions, *, is_version: bool
    ) -> Self:
        """A version of the project's model stays as it is, wherever its files already give the gated decisions."""
        original = folders.original_in(came.folder)
        folders.require_self_contained(original)
        if original != came.folder:
            saved = Predictor(load_wrapped(came))
            if reading.agrees_with(saved.interface) and is_version:
                require_same_answers(saved.model)
                return cls(came, saved, True)
            reading = reading.or_as_in(saved.interface)
        copy = ModelFiles()
        folders.copy_original(original, copy.folder)
        model, offered = load_copy(copy, INNER), offered_to_models(project, sample)
        with quiet_libraries():
            is_ours = folders.is_trained_here(model)
            interface = own_inputs(model) if is_ours else _foreign_inputs(project, model, offered)
            gated = ask_through(model, interface)
            inputs = gated.inputs(offered.request(interface))
            answered = inputs[~gated.is_empty(inputs)]
            label, data = sample.clean[sample.require(project.config.data.label)], project.config.data
            if project.policy.is_regression:
                interface = with_amounts(interface, gated, answered, reading)
            else:
                interface = with_outputs(interface, gated, answered, reading, label, data.positive)
            people = inputs.iloc[tables.one_row_each(sample.clean, project.subject)]
            probe = make_probe(ask_through(model, interface), people, project.policy.card.min_group_size)
        interface = interface.model_copy(update={"probe": probe})
        predictor = Predictor(ask_through(model, interface))
        if is_version and original == came.folder and _needs_nothing(model, interface):
            return cls(came, predictor, True)
        folders.wrap(copy.folder, interface)
        return cls(copy, predictor, False)

    @cached_property
    def substance(self) -> str:
        return substance_digest(folders.original_in(self.copy.folder))

    def is_held_in(self, version: ModelFiles) -> bool:
        """Whether a version has these files, asks them in the same way, and still answers its probe."""
        ours, theirs = self.copy.folder, version.folder
        if not folders.is_wrapped(theirs) or any(
            folder_digest(ours / p) != folder_digest(theirs / p) for p in (INNER, "code")
        ):
            return False
        saved = Interface.model_validate_json((theirs / INTERFACE).read_bytes())
        if saved.model_copy(update={"probe": None}) != self.predictor.interface.model_copy(update={"probe": None}):
            return False
        gated = ask_through(self.predictor.model.model, saved)
        require_same_answers(gated)
        return True

    def identity(self, ledger: Ledger, model: str) -> tuple[ProbeEntry, str]:
        """With the subject that it shares with any version that decides as it does, and has failed or is recent."""
        if (own := self.predictor.interface.probe) is None:
            return ProbeEntry(probe=None), uuid4().hex
        failed = {(entry.model, entry.version) for entry in ledger.find("failure")}
        earlier = [
            entry for name, version in sorted(failed) for entry in ledger.find("probe", model=name, version=version)
        ]
        earlier += ledger.newest(_RECENT_VERSIONS, "probe", model=model)
        alike, kin = [], []
        for entry in {entry.subject: entry for entry in earlier}.values():
            if probe := entry.read(ProbeEntry).probe:
                with quiet_libraries():
                    found = likeness(self.predictor.model, own, probe)
                fails = found.decides_alike and _failed_on_decisions(ledger, entry.subject)
                alike += [(not fails, entry.subject)] * (fails or found.same_answers)
                kin += [entry.subject] * found.same_scores
        return ProbeEntry(probe=own, kin=tuple(kin)), min(alike)[1] if alike else uuid4().hex


def offered_to_models(project: ProjectFiles, sample: RawRows) -> RawRows:
    """Never the label, or a sign of it."""
    hidden = [project.config.data.label, *task_of(project.config, project.policy).hidden_columns]
    return sample.without([tables.find_column(sample.clean.columns, name) for name in hidden])


def _foreign_inputs(project: ProjectFiles, model: Any, sample: RawRows) -> Interface:
    data = project.config.data
    if name_key(data.label) in (name_key(str(name)) for name in (*named_inputs(model), *data.features)):
        raise InputError(f"The model takes the label {data.label!r} as an input, so it cannot be judged against it.")
    others = [name for name in (data.subject, data.weight, data.time, data.id, *data.drop) if name]
    return inputs_of(model, sample, data.features, others, project.policy.attributes)


def _needs_nothing(model: Any, interface: Interface) -> bool:
    """Whether MLflow by itself would give the same decisions, and refuse columns in another order."""
    if interface.trained_here:
        return True
    is_plain = not (interface.is_regression or interface.labels or interface.output or interface.tensor)
    schema, names = model.metadata.get_input_schema(), [each.name for each in interface.inputs]
    if schema is not None:
        return is_plain and schema.input_names() == names and all(each.kind != "category" for each in interface.inputs)
    library = type(ask_through(model, interface).raw).__module__.partition(".")[0]  # LightGBM goes by position
    is_as_read = all(each.kind in ("number", "boolean", "text") for each in interface.inputs)
    return is_plain and is_as_read and library in ("sklearn", "xgboost") and bool(declared_inputs(model).inputs)


def _failed_on_decisions(ledger: Ledger, identity: str) -> bool:
    """Other scores behind the same decisions would not have helped."""
    versions = ledger.find("probe", subject=identity)
    entries = (e for each in versions for e in ledger.find("evaluation", model=each.model, version=each.version))
    checks = (check for entry in entries for check in entry.read(Evaluation).decision.open_checks)
    return any(c.status == "fail" and c.metric in METRICS and "scores" not in METRICS[c.metric].needs for c in checks)
