"""The plain model and the mitigated one, side by side on the same held-out rows."""

from collections.abc import Iterator, Sequence
from uuid import uuid4

import numpy as np
import pandas as pd

from fairgate.gate import Decision, decide
from fairgate.metrics.arrays import Flags, Integers
from fairgate.models.model import Model
from fairgate.records.training import BeforeAndAfter, GroupChange
from fairgate.tables import Columns, count, encode_labels, find_column
from fairgate.training.task import EvaluationSet, Task, Trained
from fairgate.values import value_key

_NOTICEABLE = 0.01
_STANDARD_ERRORS = 1.645


def compare(trained: Trained, frame: pd.DataFrame, task: Task) -> BeforeAndAfter:
    cases = task.evaluation_set(frame)
    before, after = (model.predict_codes(cases.inputs)[cases.positions] for model in (trained.baseline, trained.model))
    classes = trained.model.classes
    y = true_classes(cases, classes)
    corrected, spoiled = (after == y) & (before != y), (before == y) & (after != y)
    changes = [
        GroupChange(
            attribute=attribute,
            group=group,
            corrected=int(corrected[inside].sum()),
            spoiled=int(spoiled[inside].sum()),
            worse_off=tuple(_fallen(y[inside], (corrected.astype(int) - spoiled)[inside], len(classes))),
        )
        for attribute, group, inside in _members(trained.model.groups(cases.rows))
    ]
    return BeforeAndAfter(
        baseline=decision_on(trained.baseline, cases, task),
        corrected=int(corrected.sum()),
        spoiled=int(spoiled.sum()),
        groups=tuple(changes),
    )


def true_classes(cases: EvaluationSet, classes: Sequence[str]) -> Integers:
    """Each judged row's place in `classes`; -1 where its label is missing, or is none of them."""
    if not cases.label:
        return np.full(len(cases.rows), -1)
    codes, found = encode_labels(cases.rows[cases.label], classes[1] if len(classes) == 2 else None, classes)
    if len(classes) == 2:
        return codes
    place = {value_key(name): at for at, name in enumerate(classes)}
    return np.array([*(place.get(value_key(name), -1) for name in found), -1])[codes]


def decision_on(model: Model, cases: EvaluationSet, task: Task) -> Decision:
    """What the gate would say of `model` on these rows at a first attempt. It is recorded nowhere."""
    data, policy, binary = task.config.data, task.policy, len(model.classes) == 2
    prediction, score = uuid4().hex, uuid4().hex
    answers = {prediction: np.array(model.classes, dtype=object)[model.predict_codes(cases.inputs)[cases.positions]]}
    if binary:
        answers[score] = model.predict_proba(cases.inputs)[cases.positions, 1]
    columns = Columns(
        label=cases.label,
        prediction=prediction,
        score=score if binary else None,
        weight=data.weight and find_column(cases.rows.columns, data.weight),
        subject=data.subject and find_column(cases.rows.columns, data.subject),
    )
    positive = model.classes[1] if binary else None
    rows = pd.concat([cases.rows, pd.DataFrame(answers, index=cases.rows.index)], axis=1)
    evidence = count(rows, columns, policy.attributes, positive=positive, classes=model.classes)
    return decide(evidence, policy)


def _members(groups: pd.DataFrame) -> Iterator[tuple[str, str | None, Flags]]:
    for attribute in groups:
        codes, names = pd.factorize(groups[attribute], sort=True)
        for code in np.unique(codes):
            yield str(attribute), None if code < 0 else str(names[code]), codes == code


def _fallen(y: Integers, change: Integers, classes: int) -> Iterator[str]:
    """The rates that fell by a point or more, and by more than chance would explain in these paired decisions."""
    by_class = [change[y == label] for label in range(classes)]
    rates = {"sensitivity": by_class[1:], "specificity": by_class[:1]} if classes == 2 else {}
    for name, parts in (rates | {"balanced_accuracy": by_class, "accuracy": [change[y >= 0]]}).items():
        if present := [part for part in parts if len(part)]:
            fall = -np.mean([part.mean() for part in present])
            error = np.sqrt(sum((part**2).mean() / len(part) for part in present)) / len(present)
            if fall >= max(_NOTICEABLE, _STANDARD_ERRORS * error):
                yield name
