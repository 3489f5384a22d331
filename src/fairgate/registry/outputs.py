"""From what a model returns to the decisions that the gate judged."""

from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError, unknown_name
from fairgate.records.evaluation import Evaluation


class GatedModel:
    """A pyfunc model that was judged on one of its outputs, or at a cut-off, and answers as it was judged."""

    def __init__(self, model: Any, evaluation: Evaluation) -> None:
        self._model, self._evaluation = model, evaluation
        self.metadata = model.metadata

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        return decisions(one_output(self._model.predict(data, params), self._evaluation.output), self._evaluation)


def one_output(outputs: Any, name: str | None) -> Any:
    if np.ndim(outputs) == 0 and not isinstance(outputs, dict):
        raise InputError("The model gives a single answer, not one for each row.")
    if not isinstance(outputs, dict) and np.ndim(outputs) > 2:
        raise InputError("The model gives a table of answers for each row, and not a class or a score.")
    table = pd.DataFrame(outputs).rename(columns=str)
    if name is not None and name not in table:
        raise unknown_name("output", name, table.columns, "the model's answer")
    if name is None and table.shape[1] != 1:
        raise InputError(f"The model gives {table.shape[1]} outputs for each row. Choose one with --output.")
    return table[name or table.columns[0]].to_numpy()


def decisions(answers: Any, evaluation: Evaluation) -> Any:
    """Scores cut where the gate cut them, in the label's values. Classes stay as they are."""
    if evaluation.threshold is None:
        return answers
    scores = answers if answers.dtype.kind == "f" else pd.to_numeric(answers, errors="coerce").astype(float)
    if unusable := int((~np.isfinite(scores)).sum()):
        raise InputError(f"The model gave no usable score for {unusable:,} of {len(scores):,} rows.")
    return _as_labels(evaluation.decision.classes)[(scores >= evaluation.threshold).astype(int)]


def _as_labels(classes: tuple[str, ...]) -> Any:
    if set(classes) == {"true", "false"}:
        return np.array([name == "true" for name in classes])
    whole = all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in classes)
    return np.array([int(name) for name in classes] if whole else classes)
