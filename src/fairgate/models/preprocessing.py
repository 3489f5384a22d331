"""Raw frames to the dense matrix that every learner takes: imputed, scaled and one-hot."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.feature_values import Kind, as_keys, as_numbers, kinds_of
from fairgate.tables.columns import find_column

FEWEST_PEOPLE = 10  # a category that fewer people share could point to one of them, so the model does not keep it
MOST_CATEGORIES = 32
_FEWEST_ROWS = 5
_FARTHEST = 50.0  # standard deviations
_FARTHEST_DATE = 2.0  # dates only grow, and a trend in them must not run on for ever


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Numbers and dates get the median where missing, a flag for that, and unit variance. Text is one-hot.

    A rare or unseen category sets none of its feature's columns. Extra columns in a request are ignored.
    """

    def fit(
        self,
        frame: pd.DataFrame,
        y: Any = None,
        *,
        kinds: dict[str, Kind] | None = None,
        subjects: Integers | None = None,
    ) -> Self:
        self.kinds_ = kinds or kinds_of(frame)
        self.categories_: dict[str, list[str]] = {}
        self.scales_: dict[str, tuple[float, float, float]] = {}
        self.flagged_: list[str] = []
        for name, column in columns_named(frame, self.kinds_):
            if self.kinds_[name] == "category":
                self.categories_[name] = _common_categories(column, subjects)
                continue
            numbers = as_numbers(column, self.kinds_[name])
            present = numbers[~np.isnan(numbers)]
            if len(present) < _FEWEST_ROWS:
                self.categories_[name] = []
                continue
            self.scales_[name] = (float(np.median(present)), float(present.mean()), float(present.std()) or 1.0)
            if len(numbers) - len(present) >= _FEWEST_ROWS:
                self.flagged_.append(name)
        if not self.sources:
            raise InputError(
                f"No feature can be learned from: each is empty, or has no value that {FEWEST_PEOPLE} people share."
            )
        return self

    @property
    def sources(self) -> list[str]:
        """For each encoded column, the feature that it came from."""
        return [name for name in self.kinds_ for _ in range(self._width(name))]

    def transform(self, frame: pd.DataFrame) -> Floats:
        matrix = np.zeros((len(frame), len(self.sources)), dtype=np.float32)
        start = 0
        for name, column in columns_named(frame, filter(self._width, self.kinds_)):
            if name in self.scales_:
                numbers = as_numbers(column, self.kinds_[name])
                median, mean, spread = self.scales_[name]
                farthest = _FARTHEST_DATE if self.kinds_[name] == "date" else _FARTHEST
                matrix[:, start] = ((np.nan_to_num(numbers, nan=median) - mean) / spread).clip(-farthest, farthest)
                if name in self.flagged_:
                    matrix[:, start + 1] = np.isnan(numbers)
            else:
                place = self._places(name, column)
                rows = np.flatnonzero(place >= 0)
                matrix[rows, start + place[rows]] = 1
            start += self._width(name)
        return matrix

    def parse(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The features as the model reads them: floats (days, for dates), or text with None for a rare category."""
        columns = {
            name: as_numbers(column, self.kinds_[name])
            if name in self.scales_
            else np.array([*self.categories_[name], None], dtype=object)[self._places(name, column)]
            for name, column in columns_named(frame, self.kinds_)
        }
        return pd.DataFrame(columns, index=frame.index)

    def _width(self, name: str) -> int:
        return 1 + (name in self.flagged_) if name in self.scales_ else len(self.categories_[name])

    def _places(self, name: str, column: pd.Series) -> Integers:
        codes, keys = as_keys(column)
        known = {key: place for place, key in enumerate(self.categories_[name])}
        return np.array([known.get(key, -1) for key in keys])[codes]


def columns_named(frame: pd.DataFrame, names: Iterable[str]) -> Iterator[tuple[str, pd.Series]]:
    by_text = {str(name): name for name in frame.columns}
    if len(by_text) < frame.shape[1]:
        raise InputError("Two columns have the same name.")
    for name in names:
        yield name, frame[by_text[name if name in by_text else find_column(list(by_text), name)]]


def _common_categories(column: pd.Series, subjects: Integers | None) -> list[str]:
    codes, keys = as_keys(column)
    if subjects is not None:
        codes = pd.unique(subjects.astype(np.int64) * len(keys) + codes) % len(keys)
    people = np.bincount(codes, minlength=len(keys))
    common = sorted((-people[at], keys[at]) for at in np.flatnonzero(people >= FEWEST_PEOPLE))
    return sorted(key for _, key in common[:MOST_CATEGORIES])
