"""People who are in a table twice would land on both sides of the split, and count as fresh evidence."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.gate.wording import listed
from fairgate.metrics.arrays import Flags
from fairgate.project import Project
from fairgate.validation.copies import find_copies

_MOST_REPEATS = 0.01
_TELLS_APART = 0.5  # distinct values for each distinct row
_FEWEST_PEOPLE = 25
_PERSON = "patient|subject|person|participant|customer|applicant|candidate|employee|student|member|borrower|user"
_NAMES_A_PERSON = re.compile(rf"({_PERSON})[\W_]?(id|nbr|no|num|number|key)|mrn|ptid", re.IGNORECASE)


def likely_subject(frame: pd.DataFrame) -> str | None:
    """A column that is named like a person's identifier, and whose values repeat."""
    for name in filter(_NAMES_A_PERSON.fullmatch, frame.columns):
        people = frame[name].dropna()
        if people.nunique() >= _FEWEST_PEOPLE and people.duplicated().mean() > _MOST_REPEATS:
            return name
    return None


def tells_rows_apart(frame: pd.DataFrame) -> bool:
    """In a narrow table different people have equal rows; not so where some column tells people apart."""
    return bool(frame.nunique().max() > _TELLS_APART * (~frame.duplicated()).sum() > _FEWEST_PEOPLE)


def originals(project: Project, frame: pd.DataFrame, inputs: Sequence[str] = ()) -> tuple[Flags, list[str]]:
    """Marks the rows to keep, so that each of a few copies counts once, with a note. Many copies are refused.

    `inputs` are the columns that the model reads.
    """
    subject = project.subject and tables.find_column(frame.columns, project.subject)
    if (name := likely_subject(frame)) and not (subject and frame[subject].dropna().duplicated().any()):
        raise InputError(
            f"{name!r} repeats, so some people seem to have several rows, which would each count as a person. "
            "Name it as `subject` under [data] in fairgate.toml."
        )
    attributes = project.policy.attributes
    groups = [pd.factorize(column)[0] + 1 for _, column in tables.group_frame(frame, attributes).items()]
    names = [project.config.data.label, *(attribute.name for attribute in attributes)]
    roles, people = [tables.find_column(frame.columns, name) for name in names], tables.people_in(frame, subject)
    copies = find_copies(frame.drop(columns=subject) if subject else frame, groups, people, roles, inputs)
    if not (count := int(copies.rows.sum())):
        return ~copies.rows, []
    shares = (np.bincount(group, copies.rows) / np.bincount(group).clip(min=1 / _MOST_REPEATS) for group in groups)
    if max(share.max() for share in shares) > _MOST_REPEATS:
        but = f", apart from {listed(map(repr, copies.ignored))}" if copies.ignored else ""
        raise InputError(
            f"{count:,} of {len(frame):,} rows are exact copies of other rows{but}: far more than chance explains. "
            "Remove them or, if people do repeat, name the column that identifies them as the subject."
        )
    if project.config.bags:  # a bag is judged whole
        return np.ones(len(frame), dtype=bool), []
    return ~copies.rows, [f"{count:,} rows were left out as copies of other rows."]
