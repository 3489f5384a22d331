"""Protected groups as integer codes that mean the same at training and at prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers

UNKNOWN = -1
Levels = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Groups:
    """Each row's group on each attribute, and its cell: the combination of them all."""

    levels: Levels  # the groups of each attribute, sorted
    codes: Integers  # (rows, attributes), UNKNOWN where the group is missing
    cells: Integers  # (cells, attributes): the complete combinations seen in training
    cell: Integers  # (rows,), UNKNOWN where a group is missing or the combination is new

    @classmethod
    def learn(cls, sensitive_features: Any) -> "Groups":
        frame = as_text_frame(sensitive_features)
        levels = {name: sorted(frame[name].dropna().unique()) for name in frame.columns}
        codes = _encode(frame, levels)
        seen, _ = distinct_rows(codes)
        cells = seen[(seen != UNKNOWN).all(axis=1)]
        return cls(levels, codes, cells, _locate(codes, cells))

    @classmethod
    def apply(cls, sensitive_features: Any, levels: Levels, cells: Integers) -> "Groups":
        frame = as_text_frame(sensitive_features)
        if frame.shape[1] != len(levels):
            raise InputError(f"sensitive_features must hold {len(levels)} attribute(s), as in training.")
        if set(frame) != set(levels):
            frame.columns = pd.Index(list(levels))
        refuse_unseen(frame, levels)
        codes = _encode(frame, levels)
        return cls(levels, codes, cells, _locate(codes, cells))

    def frame(self) -> pd.DataFrame:
        """The groups as `sensitive_features` again."""
        named = enumerate(self.levels.items())
        return pd.DataFrame(
            {name: pd.Categorical.from_codes(self.codes[:, at], pd.Index(of)) for at, (name, of) in named}
        )

    def named(self, cells: Integers) -> tuple[tuple[str | None, ...], ...]:
        names = [[*known, None] for known in self.levels.values()]
        return tuple(tuple(known[code] for known, code in zip(names, codes, strict=True)) for codes in cells)

    def indicators(self) -> Floats:
        """One column for each group of each attribute; a missing group is all zeros."""
        blocks = [self.codes[:, [at]] == np.arange(len(names)) for at, names in enumerate(self.levels.values())]
        return np.hstack(blocks).astype(float)


def as_text_frame(sensitive_features: Any) -> pd.DataFrame:
    if sensitive_features is None:
        raise InputError("This estimator needs sensitive_features: each row's protected group.")
    return pd.DataFrame(sensitive_features).reset_index(drop=True).rename(columns=str).astype("string")


def only_known(sensitive_features: Any, levels: Levels) -> pd.DataFrame:
    """The groups, with those that are not among `levels` made missing."""
    frame = as_text_frame(sensitive_features)
    return frame.where(frame.isin(dict(levels)))


def refuse_unseen(frame: pd.DataFrame, levels: Levels) -> None:
    for name, known in levels.items():
        if unseen := sorted(set(frame[name].dropna().unique()) - set(known)):
            raise InputError(
                f"The model decides by {name!r} and was not trained on the group {unseen[0][:40]!r}. "
                f"It knows: {', '.join(known)}."
            )


def distinct_rows(codes: Integers) -> tuple[Integers, Integers]:
    """The distinct rows of a table of codes, sorted, and the place of each row among them."""
    key = np.zeros(len(codes), dtype=np.int64)
    for column in codes.T:
        key = pd.factorize(key * (column.max(initial=0) + 2) + column + 1, sort=True)[0]
    distinct = np.empty((key.max(initial=-1) + 1, codes.shape[1]), dtype=codes.dtype)
    distinct[key] = codes
    return distinct, key


def _encode(frame: pd.DataFrame, levels: Levels) -> Integers:
    return np.column_stack(
        [pd.Index(list(names), dtype="string").get_indexer(pd.Index(frame[name])) for name, names in levels.items()]
    )


def _locate(codes: Integers, cells: Integers) -> Integers:
    distinct, place = distinct_rows(np.vstack([cells, codes]))
    cell = np.full(len(distinct), UNKNOWN)
    cell[place[: len(cells)]] = np.arange(len(cells))
    return cell[place[len(cells) :]]
