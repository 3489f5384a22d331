"""Made-up rows by which a model is known again: under other libraries, or saved anew under another name."""

from operator import ne
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.records.interface import Probe, ProbeColumn
from fairgate.registry.interface.gated_model import (
    FIRST_PROBE,
    WHOLE_PROBE,
    GatedModel,
    agreement,
    as_text,
    column_key,
    last_scores,
)
from fairgate.registry.packaging.folders import installed_versions

_MOST_VALUES = 64
_MOST_MEANS = 32
_MADE_UP_TEXT = tuple(f"made-up {number}" for number in range(16))
_NUDGE = 0.05  # of the rarer decision
_FEWEST_OF_A_DECISION = 16  # two models that say no to every made-up row need not be alike


def make_probe(model: GatedModel, people: pd.DataFrame, fewest: int) -> Probe | None:
    """`people` has the model's inputs, a row for each person. None if the model cannot answer made-up rows."""
    columns = [_column(name, people[name], fewest) for name in people.columns]
    plain = [column.model_dump() for column in columns]
    try:
        first, rest = (model.probe_answers(plain, part) for part in (FIRST_PROBE, WHOLE_PROBE))
    except InputError:
        return None
    decided = [] if model.interface["is_regression"] else [*first.decisions.tolist(), *rest.decisions.tolist()]
    codes, classes = pd.factorize(pd.Series(decided, dtype=object).map(as_text))
    scores = last_scores(first)
    return Probe(
        columns=tuple(columns),
        classes=tuple(classes),
        decisions="".join(chr(ord("0") + code) for code in codes),
        scores=() if scores is None or not np.isfinite(scores).all() else tuple(float(f"{s:.7g}") for s in scores),
        packages=installed_versions("scikit-learn xgboost xgboost-cpu lightgbm catboost torch numpy pandas"),
    )


def _column(name: Any, column: "pd.Series[Any]", fewest: int) -> ProbeColumn:
    gaps, present = bool(column.isna().sum() >= fewest), column.dropna()
    is_time = pd.api.types.is_datetime64_any_dtype(column)
    is_number = pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
    if is_number:
        present = present[np.isfinite(present.astype(float))]
    elif not is_time and not present.map(pd.api.types.is_scalar).all():
        present = present[:0]
    counts = present.value_counts(sort=True)
    common = counts[counts >= fewest][:_MOST_VALUES]
    if is_time and len(present):
        days = _means(present.dt.tz_localize(None).to_numpy("datetime64[D]").astype(float), fewest)
        return ProbeColumn(name=name, values=tuple(str(np.datetime64(int(day), "D")) for day in days), gaps=gaps)
    if is_number and len(present) and (len(counts) > _MOST_MEANS or not len(common)):
        means = _means(present.to_numpy(float), fewest)
        decimals = 0 if (present % 1 == 0).all() else max(1, 4 - int(np.log10(np.ptp(means) or 1)))
        values = tuple(round(mean, max(decimals, 1)) for mean in means)
        return ProbeColumn(name=name, values=values, decimals=decimals, gaps=gaps)
    shared = [value if isinstance(value, bool | int | float) else str(value) for value in common.index.tolist()]
    return ProbeColumn(
        name=name, values=tuple(sorted(shared, key=str)) or ((0.0,) if is_number else _MADE_UP_TEXT), gaps=gaps
    )


def _means(numbers: Any, fewest: int) -> list[float]:
    """Of equal parts of the sorted numbers, each of at least `fewest` people."""
    if len(numbers) < fewest:
        return [0.0, 1.0]
    return [float(part.mean()) for part in np.array_split(np.sort(numbers), min(len(numbers) // fewest, _MOST_MEANS))]


class Likeness(NamedTuple):
    same_answers: bool = False
    decides_alike: bool = False  # whatever its scores; or with the same scores, at a cut-off that was only nudged
    same_scores: bool = False


def likeness(model: GatedModel, own: Probe, other: Probe) -> Likeness:
    """Of the model to the one that answered the other probe."""
    theirs = {column_key(column.name): column for column in other.columns}
    if theirs.keys().isdisjoint(column_key(column.name) for column in own.columns):
        return Likeness()
    columns = [theirs.get(column_key(c.name), c).model_copy(update={"name": c.name}).model_dump() for c in own.columns]
    recorded = other.model_dump()

    minority = len(other.decisions) - max(map(other.decisions.count, set(other.decisions)), default=0)
    try:
        first = model.probe_answers(columns, FIRST_PROBE)
        same_decisions, same_scores = agreement(recorded, first, FIRST_PROBE)
        is_kin = same_scores and bool(own.scores) and len(set(other.scores)) > 1
        if not (own.classes and other.classes):  # a regression's decisions are its scores
            return Likeness(*[is_kin and own.classes == other.classes] * 3)
        if not (same_decisions or is_kin):
            return Likeness()
        answers = [*first.decisions.tolist(), *model.probe_answers(columns, WHOLE_PROBE).decisions.tolist()]
    except InputError:
        return Likeness()
    theirs_decided = (other.classes[ord(letter) - ord("0")] for letter in other.decisions)
    changed = sum(map(ne, map(as_text, answers), theirs_decided))
    same_decisions = not changed and (minority >= _FEWEST_OF_A_DECISION or is_kin)
    return Likeness(same_decisions and same_scores, same_decisions or (is_kin and changed < _NUDGE * minority), is_kin)
