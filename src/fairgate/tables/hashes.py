"""Hashes of cells and rows that do not depend on how a table was saved."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def cell_hashes(column: "pd.Series[Any]") -> Hashes:
    """The same for 1 and 1.0, and for the last digits that saving a file again may round."""
    codes, values = pd.factorize(column)
    if pd.api.types.is_numeric_dtype(values):
        with np.errstate(over="ignore"):
            hashes = pd.util.hash_array(np.asarray(values, dtype=np.float64).astype(np.float32) + np.float32(0))
    else:
        hashes = pd.util.hash_array(values.astype(str).str.strip().str.casefold().to_numpy(dtype=object))
    return np.append(hashes, np.uint64(0))[codes]  # a missing value has code -1


def rough_hashes(column: "pd.Series[Any]") -> Hashes:
    """Of fractions, to two figures and at most two decimals: most stay the same when a file is saved rounded."""
    if not pd.api.types.is_float_dtype(column):
        return cell_hashes(column)
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    with np.errstate(all="ignore"):
        step = 10 ** np.maximum(np.floor(np.log10(np.abs(numbers))) - 1, -2)
        is_whole = (np.nan_to_num(numbers) % 1 == 0).all()
        return cell_hashes(pd.Series(numbers if is_whole else np.rint(numbers / step) * step))


def combined(columns: Iterable[Hashes]) -> Hashes:
    rows, *others = columns
    for cells in others:
        rows = pd.util.hash_array(rows) + cells
    return pd.util.hash_array(rows)


def row_hashes(frame: pd.DataFrame) -> Hashes:
    return combined(cell_hashes(column) for _, column in frame.items())
