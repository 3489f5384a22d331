"""The one artifact that is gated and served: preprocessing, estimator and cut-offs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models import storage
from fairgate.models.feature_values import as_numbers
from fairgate.models.learners.adapter import Adapter
from fairgate.models.mitigation import Mitigation
from fairgate.models.preprocessing import columns_named
from fairgate.models.raw_columns import is_raw
from fairgate.models.sensitive_features import as_text_frame, only_known, refuse_unseen
from fairgate.policy.attribute import Attribute
from fairgate.tables.cleaning.series import groups_of
from fairgate.values import name_key

_BLOCK = 200_000


class Model(BaseEstimator):  # type: ignore[misc]
    """Takes raw frames, and answers in the user's own labels. Binary classes are in the order (negative, positive)."""

    def __init__(
        self,
        encoder: Any,
        estimator: Any,
        classes: Sequence[str],
        labels: Sequence[Any],
        attributes: Sequence[str] = (),
        known_groups: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.encoder = encoder
        self.estimator = estimator
        self.classes = classes
        self.labels = labels  # each class as the data wrote it
        self.attributes = attributes  # the policy's, as JSON: their bins and merges are part of the decision
        self.known_groups = known_groups  # any other group is an error; with None, it counts as missing

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.encoder.kinds_)

    @property
    def protected_inputs(self) -> tuple[str, ...]:
        """The protected attributes that a prediction reads."""
        features = set(map(name_key, self.features))
        return tuple(one.name for one in self._attributes() if self._reads_groups or name_key(one.name) in features)

    @property
    def infers_groups(self) -> bool:
        return getattr(self.estimator, "by", None) == "features"

    @property
    def learner(self) -> Any:
        """The innermost fitted estimator that gives probabilities."""
        inner = self.estimator
        while isinstance(inner, Mitigation | Adapter) and hasattr(getattr(inner, "estimator_", None), "predict_proba"):
            inner = inner.estimator_
        return inner

    def predict(self, frame: Any) -> Any:
        return np.array(self.labels)[self.predict_codes(frame)]

    def predict_codes(self, frame: Any) -> Integers:
        """Each row's place in `classes`."""
        return self._ask("predict", frame).astype(int)

    def predict_proba(self, frame: Any) -> Floats:
        return self._ask("predict_proba", frame).reshape(-1, len(self.classes))

    def margins(self, frame: Any) -> Floats:
        """Log scores with the cut-offs applied, a column for each class: the largest is the decision."""
        return self._ask("margins", frame).reshape(-1, len(self.classes))

    def encode(self, frame: Any) -> Floats:
        rows = self.encoder.transform(as_frame(frame))
        return np.asarray(rows, dtype=None if is_raw(rows) else float)

    def groups(self, frame: Any) -> pd.DataFrame:
        rows, attributes = as_frame(frame), {each.name: each for each in self._attributes()}
        groups = {
            name: groups_of(column, attributes[name], _measured) for name, column in columns_named(rows, attributes)
        }
        return pd.DataFrame(groups, index=rows.index, dtype=object)

    def save(self, folder: Path | str) -> Path:
        return storage.save(self, folder)

    @staticmethod
    def load(folder: Path | str, *, runs_code: bool = False) -> "Model":
        model = storage.load(folder, runs_code=runs_code)
        if not isinstance(model, Model):
            raise InputError(f"{folder} does not hold a saved fairgate model.")
        return model

    @property
    def _reads_groups(self) -> bool:
        return bool(getattr(self.estimator, "reads_groups", False))

    def _attributes(self) -> list[Attribute]:
        return [Attribute.model_validate_json(text) for text in self.attributes]

    def _ask(self, method: str, frame: Any) -> NDArray[Any]:
        rows = as_frame(frame)
        blocks = (rows.iloc[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
        answers = [getattr(self.estimator, method)(self.encode(block), **self._told(block)) for block in blocks]
        return np.concatenate(answers) if answers else np.empty(0)

    def _told(self, frame: Any) -> dict[str, pd.DataFrame]:
        """The groups, for an estimator that reads them. One that it has no rule for is treated as missing."""
        if not self._reads_groups:
            return {}
        groups = as_text_frame(self.groups(frame))
        if self.known_groups is not None:
            refuse_unseen(groups, self.known_groups)
        return {"sensitive_features": only_known(groups, self.estimator.levels_)}


def as_frame(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if isinstance(frame, np.ndarray):
        raise InputError("The model finds its features by name: give it a table with named columns.")
    return frame.to_pandas() if hasattr(frame, "to_pandas") else pd.DataFrame([frame] if _is_row(frame) else frame)


def _measured(column: "pd.Series[Any]", _: str) -> Floats:
    return column.to_numpy() if column.dtype == np.float32 else as_numbers(column, "number")


def _is_row(request: Any) -> bool:
    return isinstance(request, Mapping) and all(map(pd.api.types.is_scalar, request.values()))
