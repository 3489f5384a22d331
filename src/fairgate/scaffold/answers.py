"""What a user tells `init`, and the settings that follow from it once the data has been seen."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

import pandas as pd

from fairgate import tables
from fairgate.errors import unknown_name
from fairgate.models.feature_values import kinds_of
from fairgate.policy import Policy
from fairgate.policy.attribute import Attribute, sounds_protected
from fairgate.tables.cleaning.labels import MAX_CLASSES

_MOST_NUMERIC_GROUPS, _FEWEST_AMOUNTS = 12, 20
_FEWEST_ROWS_TO_SPOT_IDENTIFIERS = 100
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)


class Domain(StrEnum):
    CLINICAL = "clinical"
    CREDIT = "credit"
    HIRING = "hiring"


@dataclass(frozen=True)
class InitOptions:
    name: str
    label: str
    groups: Sequence[str]
    positive: str | None = None
    favourable: str | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    subject: str | None = None
    drop: Sequence[str] = ()
    domain: Domain | None = None
    synthetic: bool = False
    gate_only: bool = False  # the models are trained elsewhere, and the data is all held out
    task: str | None = None  # by default, the label says
    probabilities: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    attribute_table: Path | None = None
    id: str | None = None

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    def with_task(self, frame: pd.DataFrame) -> Self:
        """A label is an amount if it has more values than classes could, or many and no model is trained here."""
        label = frame[self.label]
        is_number = pd.api.types.is_numeric_dtype(label) and self.positive is None
        many = _FEWEST_AMOUNTS if self.gate_only or (is_number and (label % 1 > 0).any()) else MAX_CLASSES
        return replace(
            self, task=self.task or ("regression" if is_number and label.nunique() > many else "classification")
        )

    def spelt_as_in(self, frame: pd.DataFrame) -> Self:
        def column(name: str) -> str:
            return tables.find_column(frame.columns, name)

        groups = list(dict.fromkeys(map(column, self.groups)))
        references = {column(name): value for name, value in self.references.items()}
        for name in references.keys() - set(groups):
            raise unknown_name("--group", name, groups)
        return replace(
            self,
            label=column(self.label),
            groups=groups,
            references=references,
            probabilities={
                column(name): {group: column(each) for group, each in columns.items()}
                for name, columns in self.probabilities.items()
            },
            id=self.id and column(self.id),
            subject=self.subject and column(self.subject),
            drop=list(dict.fromkeys(map(column, self.drop))),
        )

    def features(self, frame: pd.DataFrame) -> list[str]:
        return [
            name
            for name in frame.columns
            if name not in {self.label, self.subject, self.id, *self.groups, *self.drop, *self._probability_columns}
        ]

    @property
    def _probability_columns(self) -> list[str]:
        return [name for columns in self.probabilities.values() for name in columns.values()]

    def identifiers(self, frame: pd.DataFrame) -> list[str]:
        """Features in which no text or whole number occurs twice."""
        if len(frame) < _FEWEST_ROWS_TO_SPOT_IDENTIFIERS:
            return []
        candidates = frame[self.features(frame)].select_dtypes(exclude=["float", "datetime"])
        return [name for name in candidates.columns if candidates[name].is_unique and _could_identify(candidates[name])]

    def dates(self, frame: pd.DataFrame) -> list[str]:
        """Features that say when something happened. A model that learns those is wrong about every later day."""
        kinds = kinds_of(frame[self.features(frame)])
        return [name for name, kind in kinds.items() if kind == "date" and not _BIRTH.search(name)]

    def unchecked(self, frame: pd.DataFrame) -> list[str]:
        """Features that are named like a protected attribute."""
        return list(filter(sounds_protected, self.features(frame)))

    def attributes(self, frame: pd.DataFrame) -> list[Attribute]:
        drafts = [_first_draft(frame, name, self.references.get(name)) for name in self.groups]
        drafts = [
            each.model_copy(update={"probabilities": dict(self.probabilities.get(each.name, {}))}) for each in drafts
        ]
        groups = tables.group_frame(frame, drafts)
        smallest = Policy().card.min_group_size  # the policy goes into git, so it names no rare group
        counts = {name: groups[name].value_counts() for name in self.groups}
        return [
            draft.model_copy(update={"expected": tuple(sorted(count.index[count >= smallest]))})
            for draft, count in zip(drafts, counts.values(), strict=True)
        ]


def _could_identify(column: pd.Series) -> bool:
    """An amount, such as an income, can be unique by chance; a serial number is in order, or too dense for that."""
    if not pd.api.types.is_numeric_dtype(column):
        return True
    ties_by_chance = len(column) ** 2 / (4 * float(column.quantile(0.75) - column.quantile(0.25)))
    return column.is_monotonic_increasing or ties_by_chance > 10


def _first_draft(frame: pd.DataFrame, name: str, reference: str | None) -> Attribute:
    codes = tables.codes_among(frame, Attribute(name=name)) if _first_bins(frame[name]) else []
    bins = _first_bins(frame[name][~frame[name].isin(codes)])
    return Attribute(name=name, reference=reference, bins=bins, missing=tuple(f"{code:z.0f}" for code in codes))


def _first_bins(column: pd.Series) -> tuple[float, ...]:
    """Round cut points near the thirds, for an attribute such as age."""
    if not pd.api.types.is_numeric_dtype(column) or column.nunique() <= _MOST_NUMERIC_GROUPS:
        return ()
    finite = column[column.abs() < math.inf]
    low, high = (float(finite.quantile(share)) for share in (1 / 3, 2 / 3))
    digits = -math.floor(math.log10(high - low)) if high > low else 0
    return tuple(sorted({round(low, digits), round(high, digits)}))
