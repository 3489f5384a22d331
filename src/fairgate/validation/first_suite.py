"""Draws a first expectation suite from the data.

The suite goes into git, so it holds no rare value and no extreme one: its limits are round numbers, well clear of the
data, that catch a broken feed or a change of units and not ordinary growth.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

_MOST_CATEGORIES = 30
_MISSING_SLACK = 0.1
_OUTLIER_SLACK = 0.02


def first_suite(frame: pd.DataFrame, label: str, columns: Sequence[str], min_group_size: int) -> dict[str, Any]:
    expectations = [
        _expect("table_row_count_to_be_between", min_value=max(1, len(frame) // 2)),
        _expect("column_values_to_not_be_null", column=label, mostly=_present_share(frame[label], slack=0)),
    ]
    for name in dict.fromkeys(columns):
        expectations.extend(_column_expectations(frame[name], min_group_size))
    return {"name": "data", "expectations": expectations}


def _expect(kind: str, **arguments: object) -> dict[str, Any]:
    return {"type": f"expect_{kind}", "kwargs": arguments}


def _share_below(share: float, slack: float) -> float:
    return max(0.0, math.floor((share - slack) * 100) / 100)


def _present_share(column: "pd.Series[Any]", slack: float) -> float:
    share = float(column.notna().mean())
    return _share_below(share, min(slack, share / 2))


def _column_expectations(column: "pd.Series[Any]", min_group_size: int) -> Iterator[dict[str, Any]]:
    # A range check passes on an empty column, so each column has this one too. It also fails if the column is gone.
    yield _expect("column_values_to_not_be_null", column=column.name, mostly=_present_share(column, _MISSING_SLACK))
    values = column.dropna()
    if len(values) < 2 * min_group_size or pd.api.types.is_bool_dtype(values):
        return
    if pd.api.types.is_numeric_dtype(values):
        low, high = (float(values.quantile(share)) for share in (0.01, 0.99))
        if not (math.isfinite(4 * (abs(low) + abs(high))) and high > low):
            return
        unit = 10.0 ** math.floor(math.log10(high - low))
        floor = 0.0 if values.min() >= 0 else float(f"{math.floor((2 * low - high) / unit) * unit:.12g}")
        ceiling = float(f"{math.ceil((2 * high - low) / unit) * unit:.12g}")
        mostly = _share_below(float(values.between(floor, ceiling).mean()), _OUTLIER_SLACK)
        yield _expect(
            "column_values_to_be_between", column=column.name, min_value=floor, max_value=ceiling, mostly=mostly
        )
    elif pd.api.types.is_string_dtype(values):
        counts = values.value_counts()
        common = counts[counts >= min_group_size]
        if 0 < len(common) <= _MOST_CATEGORIES and common.sum() > len(values) / 2:
            mostly = _share_below(common.sum() / len(values), _OUTLIER_SLACK)
            yield _expect(
                "column_values_to_be_in_set", column=column.name, value_set=sorted(common.index), mostly=mostly
            )
