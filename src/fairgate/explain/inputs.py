"""What a model reads and what it answers, in the terms that both SHAP and LIME use."""

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.model import Model
from fairgate.tables import find_column


def inputs_of(frame: pd.DataFrame, *models: Model) -> pd.DataFrame:
    """The columns that can change a decision: features, and any protected attribute that cut-offs or repairs read."""
    wanted = (name for model in models for name in (*model.features, *model.protected_inputs))
    return frame[list(dict.fromkeys(find_column(list(frame.columns), name) for name in wanted))].reset_index(drop=True)


def as_read(model: Model, inputs: pd.DataFrame) -> pd.DataFrame:
    """`inputs` as numbers and categories. A protected attribute that is not also a feature is its group."""
    groups = model.groups(inputs) if model.protected_inputs else pd.DataFrame()
    columns = {
        find_column(list(inputs.columns), str(name)): column
        for source in (groups[list(model.protected_inputs)], model.encoder.parse(inputs))
        for name, column in source.items()
    }
    return pd.DataFrame(columns).reindex(columns=inputs.columns)


def mixed_rows(inputs: pd.DataFrame, donors: Integers) -> pd.DataFrame:
    """Made-up rows, with each value taken from the row of `inputs` that `donors` names."""
    return pd.DataFrame({name: inputs[name].array.take(donors[:, at]) for at, name in enumerate(inputs)}, copy=False)


def value_codes(frame: pd.DataFrame) -> Integers:
    return np.column_stack([pd.factorize(column)[0] for _, column in frame.items()])


def contrasts(scores: Floats) -> Floats:
    """From log scores on the last axis to the positive class's log-odds, or to each class's lead over the mean."""
    if scores.shape[-1] == 2:
        return scores[..., 1:] - scores[..., :1]
    return scores if scores.shape[-1] == 1 else scores - scores.mean(axis=-1, keepdims=True)


def explained_classes(model: Model) -> tuple[str, ...]:
    return tuple(model.classes[1:] if len(model.classes) == 2 else model.classes)


def unit_of(model: Model) -> str:
    return "log-odds" if len(model.classes) == 2 else "log-odds against the average class"
