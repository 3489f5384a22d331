"""Columns that only say again what another says, as sex_F does of sex."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairgate.tables.cleaning.groups import MAX_GROUPS
from fairgate.tables.cleaning.series import in_one_spelling
from fairgate.tables.columns import find_column

_CONFIRMATIONS = 10
_SLIPS = 0.01


def recodings(frame: pd.DataFrame, attribute: str, columns: Iterable[str], subject: str | None = None) -> list[str]:
    """Those of `columns` that follow from the attribute, or that it follows from, as an age band does from the age."""
    if subject:  # one person's rows agree on much, whatever the attribute
        people = frame[find_column(frame.columns, subject)]
        frame = frame[people.isna() | ~people.duplicated()]
    itself = find_column(frame.columns, attribute)
    groups = pd.Series(in_one_spelling(frame[itself]), index=frame.index)
    if groups.nunique() > MAX_GROUPS:
        return []

    def is_finer(column: "pd.Series[Any]") -> bool:
        if column.nunique() <= MAX_GROUPS:
            return determines(column, groups)
        if not pd.api.types.is_numeric_dtype(column):
            return False
        # Equal neighbours in a file that is sorted by group say nothing of a row number.
        return not column.is_monotonic_increasing and determines(column.rank(pct=True).mul(MAX_GROUPS).round(), groups)

    return [name for name in columns if name != itself and (determines(groups, frame[name]) or is_finer(frame[name]))]


def determines(source: "pd.Series[Any]", target: "pd.Series[Any]") -> bool:
    """Whether the target varies, and follows from the source but for a few slips."""
    keys, values = pd.factorize(source)[0], pd.factorize(target)[0]
    both = (keys >= 0) & (values >= 0)
    keys, values = keys[both], values[both]
    pairs, rows = np.unique(keys * (values.max(initial=0) + 1) + values, return_counts=True)
    key, value = np.divmod(pairs, values.max(initial=0) + 1)
    order = np.lexsort((-rows, key))
    usual = order[np.unique(key[order], return_index=True)[1]]
    # A key's first row would fit any value, so only the others confirm anything.
    confirmed = np.sort(np.bincount(value[usual], rows[usual] - 1, 2))
    slips = len(keys) - rows[usual].sum()
    return bool(confirmed[-2] >= _CONFIRMATIONS and slips <= _SLIPS * confirmed[:-1].sum())
