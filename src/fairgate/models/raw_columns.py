"""The rows that a team's own estimator takes: a structured array, with each feature under its name and in its type."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.feature_values import Kind, as_numbers, as_texts, kinds_of
from fairgate.models.preprocessing import Encoder, columns_named
from fairgate.values import value_key

_TYPES = {"number": "float64", "date": "datetime64[s]"}
_DAY = 86_400


class RawEncoder(Encoder):
    """Nothing is imputed, scaled or coded. The features in `without` are not read: each is given a usual value."""

    def __init__(self, without: Sequence[str] = ()) -> None:
        self.without = without

    def fit(
        self,
        frame: pd.DataFrame,
        y: Any = None,
        *,
        kinds: dict[str, Kind] | None = None,
        subjects: Integers | None = None,
    ) -> Self:
        kinds = {name: kind if kind in _TYPES else "category" for name, kind in (kinds or kinds_of(frame)).items()}
        super().fit(frame, kinds=kinds, subjects=subjects)
        self.types_ = {name: _TYPES.get(kind, "object") for name, kind in kinds.items()}
        self.spellings_: dict[str, dict[str, str]] = {name: {} for name in self.categories_}
        for name, column in columns_named(frame, self.categories_):
            for text in pd.Series(as_texts(column, {})).value_counts().index:
                if value_key(text) in self.categories_[name]:
                    self.spellings_[name].setdefault(value_key(text), text)
        self.kinds_ = {name: kind for name, kind in kinds.items() if name not in self.without}
        return self

    @property
    def sources(self) -> list[str]:
        return list(self.kinds_)

    def transform(self, frame: pd.DataFrame) -> NDArray[Any]:
        rows, given = np.empty(len(frame), list(self.types_.items())), dict(columns_named(frame, self.kinds_))
        for name, dtype in self.types_.items():
            if dtype == "object":
                usual = next(iter(self.spellings_[name].values()), np.nan)
                rows[name] = as_texts(given[name], self.spellings_[name]) if name in given else usual
                continue
            median = np.array(self.scales_.get(name, [np.nan])[:1])
            numbers = as_numbers(given[name], self.kinds_[name]) if name in given else median
            rows[name] = numbers if dtype == "float64" else (numbers * _DAY).round().astype(dtype)
        return rows


def is_raw(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.names is not None


def as_table(X: NDArray[Any]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(X[name], dtype=X.dtype[name]) for name in X.dtype.names or ()})


def numbers_in(X: NDArray[Any]) -> Floats:
    """The numeric columns, as a matrix of their own. Those of raw rows may have gaps."""
    if not is_raw(X):
        return X.astype(float)
    return np.column_stack([np.empty((len(X), 0)), *(X[name] for name in _numeric(X))])


def with_numbers(X: NDArray[Any], numbers: Floats) -> NDArray[Any]:
    if not is_raw(X):
        return numbers
    changed = X.copy()
    for name, column in zip(_numeric(X), numbers.T, strict=True):
        changed[name] = column
    return changed


def without_gaps(numbers: Floats) -> Floats:
    return pd.DataFrame(numbers).pipe(lambda table: table.fillna(table.median()).fillna(0)).to_numpy(float)


def _numeric(X: NDArray[Any]) -> list[str]:
    return [name for name in X.dtype.names or () if X.dtype[name].kind == "f"]
