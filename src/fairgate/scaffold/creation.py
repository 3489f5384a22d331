"""Builds a project in a scratch folder, and moves it into place only when it is whole."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from fairgate import example, gate, tables
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.gate.power.planning import needs_cross_fitting
from fairgate.gate.wording import listed
from fairgate.policy.attribute import Attribute
from fairgate.policy.model import HELD_OUT, Policy
from fairgate.project import ProjectFiles
from fairgate.project.folder import CONFIG_FILE, POLICY_FILE, PROSE_FILE
from fairgate.records import prose
from fairgate.scaffold import texts
from fairgate.scaffold.answers import Domain, InitOptions
from fairgate.validation.checks import SUITES_FOLDER, check_roles
from fairgate.validation.first_suite import first_suite
from fairgate.validation.repeats import likely_subject, originals
from fairgate.validation.versions import DATA_FOLDER, POINTER_FILE, track

_SUITE_FILE = f"{SUITES_FOLDER}/data.json"
_FIXED_FILES = {
    ".dvc/config": "dvc_config",
    "flows/deployments.toml": "deployments.toml",
    "model_cards/README.md": "cards_readme.md",
}
_EXAMPLE = InitOptions(
    name="synthetic-memory-clinic",
    label="diagnosis",
    positive=example.DISEASE,
    groups=["sex"],
    references={"sex": "male"},
    subject="patient_id",
    drop=["visit_date"],
    domain=Domain.CLINICAL,
    synthetic=True,
)
_EXAMPLE_PROSE = {
    "title": "Alzheimer's triage on a synthetic memory clinic",
    "summary": "Flags visits that should be referred for a full work-up. Trained and judged on synthetic data.",
    "intended_use": "To show how fairgate works, on synthetic data. A flag would lead to a specialist's review.",
    "intended_users": "People trying fairgate.",
    "population": "Synthetic memory-clinic patients aged 55 to 91.",
    "out_of_scope": "Any decision about a real person.",
    "outcome": "with the disease",
    "data_source": "Synthetic: drawn from a seeded simulation by `fairgate init --example`. No row is a real person.",
    "why_these_metrics": "A miss delays care and a false flag costs a work-up. Neither should fall more on one sex.",
    "caveats": "The bias is planted: women score higher on verbal memory at every stage, which masks their disease.",
    "group_names": {"sex": {"female": "women", "male": "men"}},
}


@dataclass(frozen=True)
class Created:
    root: Path
    rows: int
    features: list[str]
    notes: list[str]
    obstacles: list[gate.Obstacle]


def model_name(data: Path) -> str:
    return re.sub(r"[^\w-]+", "-", data.name.partition(".")[0]).strip("-") or "model"


def create_example(root: Path) -> Created:
    with TemporaryDirectory() as scratch:
        return create(root, example.write_cohort(Path(scratch) / "synthetic_cohort.csv"), _EXAMPLE, _EXAMPLE_PROSE)


def create(root: Path, data: Path, answers: InitOptions, card: Mapping[str, object] | None = None) -> Created:
    _refuse_to_overwrite(root, data)
    frame = _read(data, answers)
    answers = answers.spelt_as_in(frame).with_task(frame)
    if (answers.is_regression or answers.probabilities) and not answers.gate_only:
        cause = f"{answers.label!r} holds amounts" if answers.is_regression else "Some groups are probabilities"
        raise InputError(f"{cause}. fairgate judges such models, and does not train them: add --gate-only.")
    _require_favourable(answers, frame)
    subject = None if answers.subject else likely_subject(frame, answers.groups)
    if subject:
        answers = replace(answers, subject=subject, drop=[name for name in answers.drop if name != subject])
    dates = [] if answers.gate_only else answers.dates(frame)
    answers = replace(answers, drop=[*answers.drop, *dates])
    identifiers = answers.identifiers(frame)
    answers = replace(answers, drop=[*answers.drop, *identifiers])
    attributes = answers.attributes(frame)
    features = answers.features(frame)
    people = tables.group_frame(frame, attributes).iloc[tables.one_row_each(frame, answers.subject)]
    sizes = (groups.value_counts().tolist() for _, groups in people.items())
    cross_fitted = not (answers.gate_only or answers.synthetic) and needs_cross_fitting(sizes, HELD_OUT)
    contents = {
        CONFIG_FILE: texts.config_text(answers, f"{DATA_FOLDER}/{data.name}"),
        POLICY_FILE: texts.policy_text(answers, attributes, cross_fitted),
        PROSE_FILE: prose.template({"domain": answers.domain, **(card or {})}),
    } | {path: texts.template(name) for path, name in _FIXED_FILES.items() if not (root / path).exists()}
    if not answers.gate_only:
        suite = first_suite(frame, answers.label, [*answers.groups, *features], Policy().card.min_group_size)
        contents[_SUITE_FILE] = json.dumps(suite, indent=2, ensure_ascii=False) + "\n"

    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        for path, text in contents.items():
            write_whole(draft / path, text)
        project = ProjectFiles.open(draft)
        check_roles(project, frame)
        originals(project, frame)
        obstacles = _obstacles(
            project, frame, 1.0 if answers.gate_only or cross_fitted else project.config.data.held_out
        )
    _install(root, data, contents)

    notes = [f"{name!r} looks like an identifier, so it is under `drop` in {CONFIG_FILE}." for name in identifiers]
    notes += [
        f"{name!r} is a date, so it is under `drop` in {CONFIG_FILE}. To hold out the latest rows, name it as `time`."
        for name in dates
    ]
    if answers.is_regression:
        notes.append(
            f"{answers.label!r} holds amounts, so the task is regression. For classes, give --task classification."
        )
    elif len(classes := tables.encode_labels(frame[answers.label], answers.positive)[1]) > 2:
        notes.append(
            f"{answers.label!r} has {len(classes)} values, so each is judged against the rest. If some are slips or "
            "codes for unknown, empty those cells and start again."
        )
    if cross_fitted:
        notes.append(
            "Some groups are too small to hold rows out, so every row will both train and judge: cross-fitting."
        )
    if subject:
        notes.append(f"{subject!r} seems to name people, who repeat, so it is the `subject` in {CONFIG_FILE}.")
    notes += [
        f"{attribute.name!r} is numeric, so it is compared in bins: {', '.join(attribute.bin_names())}."
        for attribute in attributes
        if attribute.bins
    ]
    notes += [
        f"In {attribute.name!r}, {listed(attribute.missing)} seems to mean unknown, so it is under `missing`."
        for attribute in attributes
        if attribute.missing
    ]
    if not answers.synthetic and (unchecked := answers.unchecked(frame)):
        notes.append(
            f"No rule covers {listed(map(repr, unchecked))}, which a model may read. "
            f"To protect one, make it an [[attribute]] in {POLICY_FILE}."
        )
    return Created(root, len(frame), features, notes, obstacles)


def _read(data: Path, answers: InitOptions) -> pd.DataFrame:
    if answers.attribute_table and not answers.id:
        raise InputError("--attributes needs --id, the column that joins that table to the data.")
    drafts = [
        Attribute.parse({"name": name, "probabilities": answers.probabilities.get(name, {})}, name)
        for name in answers.groups
    ]
    required = [answers.label, *(each.name for each in drafts if not (each.probabilities or answers.attribute_table))]
    rows = tables.read_with_notes(data, text=[*filter(None, (answers.subject, answers.id))], required=required)
    return tables.with_groups(rows, drafts, answers.attribute_table, answers.id).frame


def _require_favourable(answers: InitOptions, frame: pd.DataFrame) -> None:
    """A label such as `default` marks the outcome that nobody wants, and nothing in the data says so."""
    if answers.favourable is None and answers.domain in (Domain.CREDIT, Domain.HIRING) and not answers.is_regression:
        _, classes = tables.encode_labels(frame[answers.label], answers.positive)
        choices = f": {' or '.join(map(repr, classes))}" if len(classes) == 2 else ""
        raise InputError(f"Which value of {answers.label!r} do applicants want? Say with --favourable{choices}.")


def _obstacles(project: ProjectFiles, frame: pd.DataFrame, judged_share: float) -> list[gate.Obstacle]:
    data = project.config.data
    columns = tables.Columns(label=data.label, subject=data.subject)
    if project.policy.is_regression:  # the label stands in for the predictions, of which there are none yet
        columns = replace(columns, score=data.label, regression=True)
    evidence = tables.count(frame, columns, project.policy.attributes, positive=data.positive, unanswered=True)
    return gate.preflight(evidence, project.policy, share=judged_share)


def _refuse_to_overwrite(root: Path, data: Path) -> None:
    if not data.exists():
        raise InputError(f"The data file {data} does not exist.")
    copy = root / DATA_FOLDER / data.name
    taken = [root / name for name in (CONFIG_FILE, POLICY_FILE, PROSE_FILE, _SUITE_FILE, POINTER_FILE)]
    if copy.resolve() != data.resolve():
        taken.append(copy)
        if copy.resolve().is_relative_to(data.resolve()):
            raise InputError(f"{root} is inside the data folder {data}. Name a file, or put the project elsewhere.")
    for path in taken:
        if path.exists():
            raise InputError(f"{path} already exists, and `init` overwrites nothing. Choose another folder.")


def _install(root: Path, data: Path, contents: Mapping[str, str]) -> None:
    copy = root / DATA_FOLDER / data.name
    targets = [copy, root / POINTER_FILE, *(root / path for path in contents)]
    # The outermost file or folder that each target adds: removing those undoes everything.
    added = {
        next((place for place in [*target.parents[::-1], target] if not place.exists()), None) for target in targets
    }
    try:
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if data.is_dir() else shutil.copyfile)(data, copy)
        for path, text in contents.items():
            write_whole(root / path, text)
        track(root.resolve())
        with (root / ".gitignore").open("a", encoding="utf-8") as ignored:
            ignored.write(("\n" if ignored.tell() else "") + texts.template("gitignore"))
    except BaseException as error:
        for place in filter(None, added):
            if place.is_dir():
                shutil.rmtree(place)
            elif place.exists():
                place.unlink()
        if isinstance(error, OSError):
            raise InputError(f"Cannot write the project in {root}: {error}") from None
        raise
