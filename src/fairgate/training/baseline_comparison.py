"""The plain model and the mitigated one, side by side on the same held-out rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self
from uuid import uuid4

import numpy as np
import pandas as pd

from fairgate.gate import Decision, Evidence, decide
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.models.model import Model
from fairgate.records.training import BeforeAndAfter, GroupChange
from fairgate.tables import Columns, count, encode_labels, find_column
from fairgate.training.task import EvaluationSet, Task, Trained
from fairgate.values import value_key

_NOTICEABLE = 0.01
_STANDARD_ERRORS = 1.645


class Answers(NamedTuple):
    codes: Integers  # places among the model's classes
    scores: Floats | None  # of the positive one, where there are two

    @classmethod
    def of(cls, model: Model, inputs: pd.DataFrame) -> Self:
        return cls(model.predict_codes(inputs), model.predict_proba(inputs)[:, 1] if len(model.classes) == 2 else None)

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(np.concatenate([part.codes for part in parts]), np.concatenate(scores) if scores else None)

    def at(self, positions: Integers) -> "Answers":
        return Answers(self.codes[positions], None if self.scores is None else self.scores[positions])


def compare(trained: Trained, frame: pd.DataFrame, task: Task, answers: Sequence[Answers] = ()) -> BeforeAndAfter:
    """`answers` stand in for the plain and the chosen model's own, where those were trained on `frame`."""
    cases, classes = task.evaluation_set(frame), trained.model.classes
    plain, chosen = answers or [Answers.of(model, cases.inputs) for model in (trained.baseline, trained.model)]
    before, after = plain.codes[cases.positions], chosen.codes[cases.positions]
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
        baseline=decide(evidence_of(classes, plain, cases, task), task.policy),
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
    return decide(evidence_of(model.classes, Answers.of(model, cases.inputs), cases, task), task.policy)


def evidence_of(
    classes: Sequence[str], answers: Answers, cases: EvaluationSet, task: Task, with_subjects: bool = True
) -> Evidence:
    """`answers` has one for each of the cases' inputs."""
    data, (codes, scores) = task.config.data, answers.at(cases.positions)
    prediction, score = uuid4().hex, uuid4().hex
    answered = {prediction: pd.Categorical.from_codes(codes, pd.Index(classes))} | (
        {} if scores is None else {score: scores}
    )
    columns = Columns(
        label=cases.label,
        prediction=prediction,
        score=None if scores is None else score,
        weight=data.weight and find_column(cases.rows.columns, data.weight),
        subject=find_column(cases.rows.columns, data.subject) if data.subject and with_subjects else None,
    )
    rows = pd.concat([cases.rows, pd.DataFrame(answered, index=cases.rows.index)], axis=1)
    positive = classes[1] if len(classes) == 2 else None
    return count(rows, columns, task.policy.attributes, positive=positive, classes=classes, strata=task.policy.strata)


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
