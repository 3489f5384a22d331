"""Bags in a table: one row an instance, and a column that says which bag it belongs to."""

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Integers
from fairgate.tables.cleaning.series import as_text
from fairgate.tables.columns import find_column


def bag_codes(frame: pd.DataFrame, identifier: str) -> Integers:
    """Each row's bag, numbered in order of appearance."""
    codes, _ = pd.factorize(as_text(frame[find_column(frame.columns, identifier)]))
    if missing := int((codes < 0).sum()):
        raise InputError(f"The bag identifier {identifier!r} is missing in {missing:,} row(s).")
    return codes


def members(codes: Integers) -> list[Integers]:
    """The rows of each bag."""
    return list(np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())[:-1])
