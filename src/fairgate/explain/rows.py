"""Why the model decided as it did for chosen people. This is for the user's eyes: nothing here is logged or stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.explain.inputs import explained_classes, inputs_of, unit_of
from fairgate.explain.shapley import exact_shap, sampled_shap
from fairgate.metrics.arrays import Integers
from fairgate.models.model import Model
from fairgate.tables import as_text, find_column
from fairgate.values import value_key

MOST_ROWS = 100
_REFERENCE_ROWS = 1000
_FEWEST_REFERENCE_ROWS = 10
_PREDICTIONS = 300_000


@dataclass(frozen=True)
class Contribution:
    feature: str
    value: str | None
    shap: float


@dataclass(frozen=True)
class RowExplanation:
    """`base` and the contributions add up to `margin`."""

    row: int  # counted from 1
    decision: str
    explained_class: str  # the positive class; with more than two classes, the one decided
    probability: float
    unit: str
    base: float
    margin: float
    exact: bool
    contributions: tuple[Contribution, ...]  # largest first


def choose_rows(
    frame: pd.DataFrame, numbers: Sequence[int] = (), conditions: Mapping[str, str] | None = None
) -> Integers:
    """Positions of the rows that have one of the numbers, if any are given, and the value given for each column."""
    if beyond := [number for number in numbers if not 1 <= number <= len(frame)]:
        raise InputError(f"There is no row {beyond[0]}: rows are counted from 1 to {len(frame)}.")
    chosen = np.isin(np.arange(len(frame)) + 1, numbers) if numbers else np.ones(len(frame), dtype=bool)
    for name, wanted in (conditions or {}).items():
        places, values = pd.factorize(frame[find_column(frame.columns, name)])
        chosen &= np.array([value_key(value) == value_key(wanted) for value in [*values, None]])[places]
    if not chosen.any():
        raise InputError("No row meets the conditions.")
    return np.flatnonzero(chosen)


def explain_rows(
    model: Model, frame: pd.DataFrame, background: pd.DataFrame, positions: Integers | None = None
) -> list[RowExplanation]:
    """Explain the rows of `frame` at `positions`, or all of them, against the people in `background`."""
    positions = np.arange(len(frame)) if positions is None else np.asarray(positions)
    if not 0 < len(positions) <= MOST_ROWS:
        raise InputError(f"Choose 1 to {MOST_ROWS} rows, with --row or --where; {len(positions):,} are chosen.")
    if len(background) < _FEWEST_REFERENCE_ROWS:
        raise InputError(f"The background needs at least {_FEWEST_REFERENCE_ROWS} rows to compare a person with.")
    chosen = inputs_of(frame.iloc[positions], model)
    others = inputs_of(background.sample(min(len(background), _REFERENCE_ROWS), random_state=0), model)
    inputs = pd.concat([chosen, others.set_axis(chosen.columns, axis=1)], ignore_index=True)
    rows, reference = np.split(np.arange(len(inputs)), [len(chosen)])
    shap = exact_shap(model, inputs, rows, reference) or sampled_shap(model, inputs, rows, reference, _PREDICTIONS, 0)

    decisions, chances = model.predict_codes(chosen), model.predict_proba(chosen)
    texts = chosen.apply(as_text).to_numpy(dtype=object)
    texts = np.where(pd.isna(texts), np.array(None), texts)
    classes, explanations = explained_classes(model), []
    for row, decision in enumerate(decisions):
        output = decision if len(classes) > 1 else 0
        values = shap.values[row, :, output]
        explanations.append(
            RowExplanation(
                row=int(positions[row]) + 1,
                decision=model.classes[decision],
                explained_class=classes[output],
                probability=float(chances[row, model.classes.index(classes[output])]),
                unit=unit_of(model),
                base=float(shap.base[output]),
                margin=float(shap.margins[row, output]),
                exact=shap.exact,
                contributions=tuple(
                    Contribution(chosen.columns[at], texts[row, at], float(values[at]))
                    for at in np.argsort(-np.abs(values), kind="stable")
                ),
            )
        )
    return explanations
