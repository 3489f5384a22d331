"""People who are in a table twice would land on both sides of the split, and count as fresh evidence."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.gate.wording import listed
from fairgate.metrics.arrays import Flags
from fairgate.project import ProjectFiles
from fairgate.tables.columns import NAMED_LIKE_A_KEY
from fairgate.tasks import task_of
from fairgate.validation.copies import find_copies

_MOST_REPEATS = 0.01
_TELLS_APART = 0.5  # distinct values for each distinct row
_FEWEST_PEOPLE = 25
_PERSON = "patient|subject|person|participant|customer|applicant|candidate|employee|student|member|borrower|user"
_NAMES_A_PERSON = re.compile(rf"({_PERSON})[\W_]?(id|nbr|no|num|number|key)|mrn|ptid", re.IGNORECASE)


def likely_subject(frame: pd.DataFrame, attributes: Sequence[str]) -> str | None:
    """A column whose values repeat, and that is named like a person's identifier, or like any and acts as one."""
    for name in frame.columns.drop(list(attributes)):
        is_person = _NAMES_A_PERSON.fullmatch(name)
        if is_person or NAMED_LIKE_A_KEY.search(name):
            people = frame[name].dropna()
            repeats = people.nunique() >= _FEWEST_PEOPLE and people.duplicated().mean() > _MOST_REPEATS
            if repeats and (is_person or any(tables.determines(frame[name], frame[each]) for each in attributes)):
                return name
    return None


def tells_rows_apart(frame: pd.DataFrame) -> bool:
    """In a narrow table different people have equal rows; not so where some column tells people apart."""
    return bool(frame.nunique().max() > _TELLS_APART * (~frame.duplicated()).sum() > _FEWEST_PEOPLE)


def originals(project: ProjectFiles, frame: pd.DataFrame, inputs: Sequence[str] = ()) -> tuple[Flags, list[str]]:
    """Marks the rows to keep, so that each of a few copies counts once, with a note. Many copies are refused.

    `inputs` are the columns that the model reads.
    """
    subject = project.subject and tables.find_column(frame.columns, project.subject)
    attributes = project.policy.attributes
    names = [project.config.data.label, *(attribute.name for attribute in attributes)]
    roles = [tables.find_column(frame.columns, name) for name in names]
    if (name := likely_subject(frame, roles[1:])) and not (subject and frame[subject].dropna().duplicated().any()):
        raise InputError(
            f"{name!r} repeats, so some people seem to have several rows, which would each count as a person. "
            "Name it as `subject` under [data] in fairgate.toml."
        )
    groups = [pd.factorize(column)[0] + 1 for _, column in tables.group_frame(frame, attributes).items()]
    people = tables.people_in(frame, subject)
    copies = find_copies(frame.drop(columns=subject) if subject else frame, groups, people, roles, inputs)
    if not (count := int(copies.rows.sum())):
        return ~copies.rows, []
    shares = (np.bincount(group, copies.rows) / np.bincount(group).clip(min=1 / _MOST_REPEATS) for group in groups)
    if max(share.max() for share in shares) > _MOST_REPEATS:
        but = f", apart from {listed(map(repr, copies.ignored))}" if copies.ignored else ""
        raise InputError(
            f"{count:,} of {len(frame):,} rows are copies of other rows{but}: far more than chance explains. "
            + (
                "Remove them."
                if subject
                else "Remove them or, if people do repeat, name the column that identifies them as the subject."
            )
        )
    if not task_of(project.config, project.policy).rows_stand_alone:
        return np.ones(len(frame), dtype=bool), []
    return ~copies.rows, [f"{count:,} rows were left out as copies of other rows."]
