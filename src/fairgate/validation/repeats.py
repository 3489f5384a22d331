"""People who are in a table twice would land on both sides of the split, and count as fresh evidence."""

import re

import pandas as pd

from fairgate.errors import InputError
from fairgate.project import Project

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


def refuse_repeats(project: Project, frame: pd.DataFrame) -> None:
    if project.subject:
        return
    copied = frame.duplicated()
    if copied.mean() > _MOST_REPEATS and tells_rows_apart(frame):
        raise InputError(
            f"{copied.sum():,} of {len(frame):,} rows are exact copies of other rows. Remove them or, if people do "
            "repeat, name the column that identifies them as the subject."
        )
    if name := likely_subject(frame):
        raise InputError(
            f"{name!r} repeats, so some people seem to have several rows, which would each count as a person. "
            "Name it as `subject` under [data] in fairgate.toml."
        )
