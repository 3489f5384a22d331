"""Which rows are of one person."""

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Integers
from fairgate.tables.cleaning.series import first_of_each, subject_names
from fairgate.tables.columns import find_column


def people_in(frame: pd.DataFrame, subject: str | None) -> Integers:
    """Each row's person. A row with no subject is a person of its own."""
    if not subject:
        return np.arange(len(frame))
    codes, people = pd.factorize(subject_names(frame[find_column(frame.columns, subject)]))
    return np.where(codes >= 0, codes, len(people) + (codes < 0).cumsum() - 1)


def one_row_each(frame: pd.DataFrame, subject: str | None) -> Integers:
    """The position of each person's first row."""
    if not subject:
        return np.arange(len(frame))
    return np.flatnonzero(first_of_each(frame[find_column(frame.columns, subject)]))
