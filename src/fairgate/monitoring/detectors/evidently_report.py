"""Evidently's measure of how far each column moved, and its report.

It is given codes in the proportions that were counted, never values: its pages print rare values as they are.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from fairgate.files import write_whole
from fairgate.metrics.arrays import Floats
from fairgate.quiet import quiet_libraries

_ROWS = 2000
# Evidently puts column names into a script and into Markdown as they are.
_INERT = str.maketrans({sign: chr(ord(sign) + 0xFEE0) for sign in "<>[]&`\\\"'"})


def distances(
    before: Mapping[str, Floats], now: Mapping[str, Floats], codes: Mapping[str, list[str]], page: Path | None
) -> list[float]:
    """The Jensen-Shannon distance of each column, from its counts by code."""

    def rows(counts: Mapping[str, Floats]) -> pd.DataFrame:
        ends = {column: np.round(n.cumsum() / n.sum() * _ROWS).astype(int) for column, n in counts.items()}
        return pd.DataFrame(
            {name.translate(_INERT): np.repeat(codes[name], np.diff(end, prepend=0)) for name, end in ends.items()},
            dtype=object,
        )

    with quiet_libraries():
        from evidently import DataDefinition, Dataset, Report
        from evidently.metrics import ValueDrift

        columns = [column.translate(_INERT) for column in before]
        definition = DataDefinition(categorical_columns=columns)
        report = Report([ValueDrift(column=column, method="jensenshannon") for column in columns])
        result = report.run(*(Dataset.from_pandas(rows(counts), definition) for counts in (now, before)))
        if page:
            write_whole(page, result.get_html_str(as_iframe=False))
        return [round(float(metric["value"]), 4) for metric in result.dict()["metrics"]]
