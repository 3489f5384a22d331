"""Columns that only say again what another says, as sex_F does of sex."""

from collections.abc import Iterable

import pandas as pd

from fairgate.tables.frames import in_one_spelling
from fairgate.tables.groups import MAX_GROUPS
from fairgate.tables.names import find_column

_CONFIRMATIONS = 10


def recodings(frame: pd.DataFrame, attribute: str, columns: Iterable[str], subject: str | None = None) -> list[str]:
    """Those of `columns` that vary, and whose value follows from the attribute's in every row that has both."""
    if subject:  # one person's rows agree on much, whatever the attribute
        people = frame[find_column(frame.columns, subject)]
        frame = frame[people.isna() | ~people.duplicated()]
    itself = find_column(frame.columns, attribute)
    groups, names = pd.factorize(in_one_spelling(frame[itself]))
    if len(names) > MAX_GROUPS:
        return []

    def follows(column: str) -> bool:
        values = pd.factorize(frame[column])[0]
        both = pd.DataFrame({"group": groups, "value": values})[(groups >= 0) & (values >= 0)]
        if not both.groupby("group")["value"].nunique().eq(1).all():
            return False
        # A group's first row would fit any value, so only the others confirm anything.
        confirmed = both.loc[both["group"].duplicated(), "value"].value_counts()
        return bool((confirmed >= _CONFIRMATIONS).sum() >= 2)

    return [column for column in columns if column != itself and follows(column)]
