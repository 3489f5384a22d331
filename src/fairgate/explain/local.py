"""LIME weights for many cases at once. The models share each case's neighbours, so a change is not sampling noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from lime.lime_base import LimeBase
from scipy.special import softmax

from fairgate.explain.inputs import as_read, mixed_rows, value_codes
from fairgate.explain.permutation import CELLS_AT_ONCE
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.model import Model


def neighbours_needed(columns: int) -> int:
    return max(600, 8 * columns)


def lime_weights(
    models: Sequence[Model], inputs: pd.DataFrame, cases: Integers, classes: Integers, seed: int
) -> Floats:
    """(models, cases, columns): how much being in the case's own quartile or category raises the given class.

    As in LIME's tabular explainer, but a neighbour's values are drawn from the real rows, so text and gaps need no
    stand-ins.
    """
    random, width = np.random.default_rng(seed), inputs.shape[1]
    size, bins = neighbours_needed(width), _bins(as_read(models[-1], inputs))
    surrogate = LimeBase(lambda distance: np.exp(-(distance**2) / (2 * 0.75**2 * width)), random_state=seed)
    weights = np.zeros((len(models), len(cases), width))
    for batch in np.array_split(np.arange(len(cases)), min(len(cases), 1 + len(cases) * size * width // CELLS_AT_ONCE)):
        donors = random.integers(len(inputs), size=(len(batch), size, width))
        donors[:, 0] = cases[batch, None]
        alike = (bins[donors, np.arange(width)] == bins[cases[batch], None]).astype(float)
        neighbours = mixed_rows(inputs, donors.reshape(-1, width))
        for at, model in enumerate(models):
            chances = softmax(model.margins(neighbours), axis=1).reshape(len(batch), size, -1)
            for case, data, chance in zip(batch, alike, chances, strict=True):
                distances = np.sqrt(width - data.sum(axis=1))
                found = surrogate.explain_instance_with_data(data, chance, distances, classes[case], width, "none")[1]
                for column, weight in found:
                    weights[at, case, column] = weight
    return weights


def _bins(values: pd.DataFrame) -> Integers:
    """Quartiles of each number that has more than four values, and otherwise the value. Missing is a bin."""
    numbers = [name for name in values.select_dtypes("number").columns if values[name].nunique() > 4]
    binned = values.copy()
    binned[numbers] = np.ceil(4 * values[numbers].rank(pct=True))
    return value_codes(binned)
