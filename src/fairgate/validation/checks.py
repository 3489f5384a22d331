"""The checks that data must pass before anything is trained on it. Messages give counts and names, never values."""

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.project import ProjectFiles
from fairgate.records.data import ExpectationResult
from fairgate.tables.cleaning.codes import refuse_codes
from fairgate.values import value_key

SUITES_FOLDER = "expectations"


def validate(project: ProjectFiles, frame: pd.DataFrame) -> tuple[ExpectationResult, ...]:
    from fairgate.validation.expectations import run_suites

    check_roles(project, frame)
    results = (*run_suites(project.root / SUITES_FOLDER, frame), *_groups_present(project, frame))
    if failures := [_describe(result, frame) for result in results if not result.passed]:
        raise InputError(
            f"The data failed {len(failures)} of {len(results)} checks, so nothing was trained:\n"
            + "".join(f"  - {failure}\n" for failure in failures)
            + f"Correct the data or, if the change is intended, the suite in {SUITES_FOLDER}/ or the policy."
        )
    return results


def check_roles(project: ProjectFiles, frame: pd.DataFrame) -> None:
    """Every column that the settings name is there, and can do its job."""
    data = project.config.data
    attributes = [attribute.name for attribute in project.policy.attributes]
    strata = [stratum.name for stratum in project.policy.strata]
    for name in filter(
        None, (data.label, project.subject, data.weight, data.time, *attributes, *strata, *data.features, *data.drop)
    ):
        tables.find_column(frame.columns, name)
    label = frame[tables.find_column(frame.columns, data.label)]
    if label.name in {tables.find_column(frame.columns, name) for name in attributes}:
        raise InputError(f"{data.label!r} cannot be both the label and a protected attribute.")
    if project.subject and tables.find_column(frame.columns, project.subject) == label.name:
        raise InputError(f"{data.label!r} cannot be both the label and the subject.")
    if project.policy.is_regression:
        if not pd.api.types.is_numeric_dtype(label) or label.nunique() < 2:
            raise InputError(f"In a regression the label {data.label!r} must hold numbers, and they must differ.")
    elif label.nunique() < 2 or _classes_present(label, data.positive) < 2:
        raise InputError(f"The label {data.label!r} has only one class. A classifier needs rows of at least two.")
    for attribute in project.policy.attributes:
        refuse_codes(attribute, tables.codes_among(frame, attribute) if attribute.bins else ())


def _classes_present(label: pd.Series, positive: str | None) -> int:
    codes, _ = tables.encode_labels(label, positive)
    return len(np.unique(codes[codes >= 0]))


def _groups_present(project: ProjectFiles, frame: pd.DataFrame) -> list[ExpectationResult]:
    groups = tables.group_frame(frame, project.policy.attributes)
    results = []
    for attribute in project.policy.attributes:
        present = {value_key(group) for group in groups[attribute.name].dropna().unique()}
        for group in dict.fromkeys(filter(None, (attribute.reference, *attribute.expected))):
            results.append(
                ExpectationResult(
                    suite="policy",
                    expectation=f"expect the group {group!r} to be present",
                    column=attribute.name,
                    passed=value_key(attribute.merged(group)) in present,
                )
            )
    return results


def _describe(result: ExpectationResult, frame: pd.DataFrame) -> str:
    place = f"column {result.column!r}" if result.column else "the table"
    if result.suite != "policy" and result.column and result.column not in frame:
        return f"{place} is missing ({result.suite})"
    count = f": {result.unexpected_rows:,} of {len(frame):,} rows do not" if result.unexpected_rows else ""
    return f"{place}, {result.expectation}{count} ({result.suite})"
