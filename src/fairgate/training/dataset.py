"""The labelled training rows, split into the parts that the search uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.models.feature_values import Kind, as_numbers, kinds_of
from fairgate.models.model import Model
from fairgate.tables import encode_labels, find_column, group_frame, people_in, pin_groups
from fairgate.training.features import feature_columns
from fairgate.training.task import Task
from fairgate.values import value_key

MOST_CLASSES = 50


@dataclass(frozen=True)
class TrainingRows:
    features: pd.DataFrame
    kept: Flags  # which rows of the frame these are
    y: Integers
    groups: pd.DataFrame
    subjects: Integers | None
    weight: Floats | None  # with a mean of one
    classes: tuple[str, ...]
    labels: list[Any]
    attributes: list[str]
    known_groups: dict[str, list[str]] | None
    time: Floats | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, task: Task, all_groups: pd.DataFrame | None = None) -> "TrainingRows":
        """Rows with no label, or no weight, are left out. Of `all_groups`, only the names of its groups are read."""
        config, policy = task.config, task.policy
        if not policy.attributes:
            raise InputError("The policy declares no protected attribute. Add an [[attribute]] to it.")
        names, data = list(frame.columns), config.data
        label = frame[find_column(names, data.label)]
        y, classes = encode_labels(label, data.positive)
        weight = weights_in(frame, data.weight) if data.weight else None
        kept = (y >= 0) if weight is None else (y >= 0) & (weight > 0)
        attributes = pin_groups(frame if all_groups is None else all_groups, policy.attributes)
        attributes = pin_groups(frame, attributes)
        y, groups = y[kept], group_frame(frame, attributes)
        subjects = people_in(frame, data.subject)[kept] if data.subject else None
        _check_classes(y, classes, subjects, data.label)
        known = {one.name: sorted({*map(one.merged, one.expected), *one.bin_names()}) for one in attributes}
        return cls(
            features=frame.loc[kept, feature_columns(frame, task)].reset_index(drop=True),
            kept=kept,
            y=y,
            groups=groups[kept].reset_index(drop=True),
            subjects=subjects,
            weight=None if weight is None else weight[kept] / weight[kept].mean(),
            classes=tuple(classes),
            labels=_as_written(label[kept], y, classes),
            attributes=[one.model_dump_json() for one in attributes],
            known_groups=known if config.search.unseen_group == "error" else None,
            time=times_in(frame, data.time)[kept] if data.time else None,
        )

    def take(self, positions: Integers) -> "TrainingRows":
        kept = np.zeros_like(self.kept)
        kept[np.flatnonzero(self.kept)[positions]] = True
        frames = {name: getattr(self, name).iloc[positions].reset_index(drop=True) for name in ("features", "groups")}
        arrays = {name: getattr(self, name) for name in ("y", "subjects", "weight", "time")}
        return replace(self, kept=kept, **frames, **{name: a[positions] for name, a in arrays.items() if a is not None})

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return kinds_of(self.features)

    def model(self, encoder: Any, estimator: Any) -> Model:
        return Model(encoder, estimator, self.classes, self.labels, self.attributes, self.known_groups)


def times_in(frame: pd.DataFrame, name: str) -> Floats:
    """Dates, or numbers that rise with time, such as years."""
    column = frame[find_column(frame.columns, name)]
    if (kind := kinds_of(column.to_frame())[str(column.name)]) not in ("date", "number"):
        raise InputError(f"data.time names {name!r}, which must hold numbers, or dates such as 2024-01-31.")
    times = as_numbers(column, kind)
    if missing := int(np.isnan(times).sum()):
        raise InputError(f"data.time names {name!r}, which is empty in {missing:,} rows. Fill it in, or remove them.")
    return times


def weights_in(frame: pd.DataFrame, name: str) -> Floats:
    column = frame[find_column(frame.columns, name)]
    weight = np.nan_to_num(as_numbers(column, "number"))
    if (weight < 0).any():
        raise InputError(f"The weight column {column.name!r} holds negative numbers.")
    return weight


def _check_classes(y: Integers, classes: Sequence[str], subjects: Integers | None, label: str) -> None:
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The label {label!r} has {len(classes)} values; at most {MOST_CLASSES} classes are supported."
        )
    if len(np.unique(y)) < 2:
        raise InputError(f"The label {label!r} has one class only in the training rows, so there is nothing to learn.")
    for code, name in enumerate(classes):
        people = (y == code).sum() if subjects is None else len(np.unique(subjects[y == code]))
        if people < 2:
            raise InputError(
                f"The class {name!r} of {label!r} has {people} people in the training rows. "
                "Cross-validation needs at least 2: add rows, or merge the class into another."
            )


def _as_written(label: pd.Series, y: Integers, classes: Sequence[str]) -> list[Any]:
    """Each class's commonest spelling, in the column's own type. A class made of several values keeps its name."""
    labels = []
    for code in range(len(classes)):
        values = label[y == code].value_counts().loc[lambda counts: counts > 0].index.tolist()
        if len({value_key(value) for value in values}) > 1 or not isinstance(values[0], str | int | float):
            return list(classes)
        labels.append(values[0])
    return labels
