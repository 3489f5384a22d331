"""Changes only the protected attribute, and sees how any model's decisions move."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Integers
from fairgate.pages import Figure, charts
from fairgate.policy import Attribute
from fairgate.project import ProjectFiles
from fairgate.records.study import StudyReport, StudyTable
from fairgate.studies.reports import Study, data_caveats, groups_shown, table
from fairgate.tables import encode_labels, find_column, group_frame, people_in
from fairgate.tasks import task_of
from fairgate.values import value_key

Predict = Callable[[pd.DataFrame], Any]
_MOST_GROUPS = 20


@dataclass(frozen=True)
class Shift:
    """What happened to one group's decisions when its people were recorded as another group."""

    attribute: str
    group: str
    recoded_as: str
    changed: float
    flagged: tuple[float, float]  # before and after
    sensitivity: tuple[float, float]


def study_recoding(project: ProjectFiles, frame: pd.DataFrame, predict: Predict, attribute: str | None = None) -> Study:
    """`predict` takes raw rows and gives labels. With no attribute named, each of the policy's is recoded."""
    policy = project.policy
    attributes = [policy.attribute(attribute)] if attribute else policy.attributes
    shifts = [shift for one in attributes for shift in recode(project, frame, predict, one)]
    if not shifts:
        raise InputError(f"Recoding needs two groups of at least {policy.card.min_group_size} people.")
    present = sum(group_frame(frame, attributes).nunique())
    caveats = [
        "A model that ignores the attribute can still be unfair, through features that stand in for it. One that reads "
        "it, as per-group cut-offs do, is not unfair for that reason alone. The gate judges the outcomes.",
        *data_caveats(project, present - len({(shift.attribute, shift.group) for shift in shifts})),
    ]
    if note := task_of(project.config, policy).evaluation_set(frame).note:
        caveats.append(note)
    title = f"Recoding {', '.join(one.name for one in attributes)}"
    findings = tuple(recoding_finding(shifts, one.name) for one in attributes)
    report = StudyReport(title=title, findings=findings, tables=(recoding_table(shifts),), caveats=tuple(caveats))
    caption = "Share of each group's decisions that change when it is recoded."
    bars = [(f"{shift.group} as {shift.recoded_as}", shift.changed) for shift in shifts]
    return Study("recode", report, [Figure(charts.bars(bars, description=caption), caption)])


def recode(project: ProjectFiles, frame: pd.DataFrame, predict: Predict, attribute: Attribute) -> Iterator[Shift]:
    config, fewest = project.config, project.policy.card.min_group_size
    cases = task_of(config, project.policy).evaluation_set(frame)
    label, column = (find_column(frame.columns, name) for name in (config.data.label, attribute.name))
    classes = encode_labels(frame[label], config.data.positive)[1]
    truth = _codes(cases.rows[cases.label], classes) if cases.label else np.full(len(cases.rows), -1)
    inputs, people = cases.inputs, people_in(cases.rows, project.subject)
    groups = groups_shown(group_frame(cases.rows, [attribute])[attribute.name], people, fewest)
    if len(groups) > _MOST_GROUPS:
        raise InputError(f"{attribute.name!r} has {len(groups)} groups; recoding takes at most {_MOST_GROUPS}.")

    def decisions(rows: pd.DataFrame) -> Integers:
        return _codes(pd.Series(np.asarray(predict(rows)).reshape(len(rows))), classes)[cases.positions]

    def sensitivity(decided: Integers, among: Flags) -> float:
        """With more than two classes, the mean over those with enough people."""
        codes = [1] if len(classes) == 2 else range(len(classes))
        parts = {code: among & (truth == code) for code in codes}
        rates = [(decided[part] == code).mean() for code, part in parts.items() if len(set(people[part])) >= fewest]
        return float(np.mean(rates)) if rates else math.nan

    before = decisions(inputs)
    for target, its_rows in groups.items():
        values = cases.rows[column][its_rows].sort_values()
        typical = values.iloc[len(values) // 2] if attribute.bins else values.mode().iloc[0]
        after = decisions(inputs.assign(**{column: pd.Series(typical, inputs.index, inputs[column].dtype)}))
        for group, among in groups.items():
            if group != target:
                flagged = [float(one[among].mean()) if len(classes) == 2 else math.nan for one in (before, after)]
                changed = float((before != after)[among].mean())
                found = (sensitivity(before, among), sensitivity(after, among))
                yield Shift(attribute.name, group, target, changed, (flagged[0], flagged[1]), found)


def recoding_table(shifts: Sequence[Shift]) -> StudyTable:
    columns = ("Decisions changed", "Flagged before", "Flagged after", "Sensitivity before", "Sensitivity after")
    rows = (
        (f"{shift.attribute} = {shift.group}", shift.recoded_as, shift.changed, *shift.flagged, *shift.sensitivity)
        for shift in sorted(shifts, key=lambda shift: (shift.attribute, shift.group))
    )
    return table("Recoding the group, with all else fixed", ("Group", "Recoded as", *columns), rows)


def recoding_finding(shifts: Sequence[Shift], attribute: str) -> str:
    most = max((one for one in shifts if one.attribute == attribute), key=lambda one: one.changed, default=None)
    if most is None:
        return f"{attribute} was not recoded: it does not have two groups that are large enough."
    if not most.changed:
        return f"Recoding {attribute} changes no decision."
    before, after = most.sensitivity
    moved = "" if math.isnan(before) else f", and its sensitivity goes from {before:.2f} to {after:.2f}"
    return (
        f"Recoding {attribute} matters most for {most.group}: recorded as {most.recoded_as}, {most.changed:.1%} of "
        f"its decisions change{moved}."
    )


def _codes(labels: "pd.Series[Any]", classes: Sequence[str]) -> Integers:
    """Each label's place among the classes. With two, anything but the positive one is negative."""
    places, values = pd.factorize(labels)
    known = {value_key(name): code for code, name in enumerate(classes)}
    return np.array([*(known.get(value_key(value), 0 if len(classes) == 2 else -1) for value in values), -1])[places]
