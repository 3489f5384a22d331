"""Asks a version for its decisions, as it will be asked once live, and tests what they depend on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.gate import Check
from fairgate.gate.decision import BLANK_INPUT, INFERS_GROUPS, KEEPS_ROWS, READS_GROUPS
from fairgate.models.introspection import keeps_neighbours
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries
from fairgate.records.interface import Interface
from fairgate.registry.interface import training_types
from fairgate.registry.interface.gated_model import GatedModel, Predictions, as_text
from fairgate.registry.interface.inputs import RawRows
from fairgate.tables import find_column, recodings
from fairgate.tasks import task_of
from fairgate.values import is_number, value_key

_PROBED_ROWS = 20_000
_PROBED_VALUES = 12
_REORDERED_ROWS = 2000
_SOME_NUMBERS, _FELT = (0, 1, 10, 1000), 0.01


class Predictor:
    """`inner` is the estimator inside the MLflow model: for one trained here, a `fairgate.models.Model`."""

    def __init__(self, model: GatedModel) -> None:
        self.model, self.inner = model, model.raw
        self.interface = Interface.model_validate(model.interface)
        self.is_ours = self.interface.trained_here
        self.classes = tuple(map(str, getattr(self.inner, "classes" if self.is_ours else "classes_", ())))

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.ask(self.inputs(RawRows.of(frame))).decisions

    def inputs(self, sample: RawRows) -> pd.DataFrame:
        return self.model.inputs(sample.request(self.interface))

    def columns_read(self, sample: RawRows) -> tuple[str, ...]:
        """Those that it cannot do without, as the sample names them. Empty if the sample lacks one."""
        found = [sample.find(each.name) for each in self.interface.inputs if each.required]
        return tuple(filter(None, found)) if all(found) else ()

    def ask(self, inputs: pd.DataFrame) -> Predictions:
        with quiet_libraries():
            return self.model.answers(inputs)

    def positive_scores(self, answers: Predictions, positive: str | None) -> Any:
        """Where the model has two classes and gives scores."""
        scores, labels = answers.scores, self.interface.labels or self.classes
        if scores is None or len(labels) != 2 or scores.shape[1:] not in ((), (2,)):
            return None
        is_first = positive is not None and value_key(positive) == value_key(labels[0])
        if scores.ndim == 2:
            return scores[:, 0 if is_first else 1]
        return 1 - scores if is_first else scores

    def flaws(
        self, project: ProjectFiles, sample: RawRows, inputs: pd.DataFrame, answers: Predictions
    ) -> Iterator[Check]:
        """What the policy forbids and no count can show, each as a failed check."""
        policy = project.policy
        if not _same(self.ask(inputs), answers):
            yield _flaw("repeatable_decisions", "The model gives other answers when it is asked again.")
            return
        if task_of(project.config, policy).rows_stand_alone and self._depends_on_batch(inputs, answers):
            yield _flaw(
                "repeatable_decisions", "A row's answer changes with the order of the rows, or with the others."
            )
        if policy.support_vectors == "forbid" and not self.is_ours and self._keeps_rows():
            yield _flaw(
                KEEPS_ROWS, "The model keeps people's rows, as support vectors or neighbours; the policy forbids it."
            )
        if policy.protected_attributes_at_decision == "forbid" and self.is_ours and self.inner.infers_groups:
            yield _flaw(
                INFERS_GROUPS, 'Its cut-off follows each person\'s likely group, which needs "infer" in the policy.'
            )
        if policy.protected_attributes_at_decision != "allow":
            read = {sample.require(name): name for name in inputs.columns}
            for column, called in _protected_columns(project, sample.clean, list(read)).items():
                if column in read and self._depends_on(read[column], inputs, answers):
                    reason = f"The model's answers change when {called} alone is changed; the policy forbids it."
                    yield _flaw(READS_GROUPS, reason, column)

    def blank_inputs(self, inputs: pd.DataFrame) -> Iterator[Check]:
        """Inputs that the model acts on, and that are empty or filled with one value, as after a failed join."""
        few = inputs.head(_REORDERED_ROWS)
        for each in (each for each in self.interface.inputs if each.name in inputs and _is_blank(inputs, each.name)):
            others = each.categories[:_PROBED_VALUES] or (() if each.kind in ("text", "datetime") else _SOME_NUMBERS)
            if not others or any(self._moved_by(few, each.name, value) >= _FELT for value in others):
                reason = (
                    f"The model acts on {each.name}, which is empty or the same in all of these rows, so they do not "
                    "show what it will do in use. Give it the real values."
                )
                yield _flaw(BLANK_INPUT, reason, str(each.name)).model_copy(update={"status": "inconclusive"})

    def unknown_categories(self, sample: RawRows) -> Iterator[Check]:
        """An encoder that ignores what it does not know is blind to a column that is spelt in another way."""
        for each in (each for each in self.interface.inputs if each.categories and sample.find(each.name)):
            rows = sample.written[sample.require(each.name)].value_counts()
            exact, loosely = set(map(as_text, each.categories)), set(map(value_key, each.categories))
            known = np.array([value_key(value) in loosely for value in rows.index], dtype=bool)
            respelt = [isinstance(value, str) and value not in exact and not is_number(value) for value in rows.index]
            respelt_rows = rows[known & respelt].sum() if isinstance(each.categories[0], str) else 0
            if respelt_rows > _FELT * rows.sum() or rows[~known].sum() > rows.sum() / 2:
                reason = (
                    f"Many values of {each.name} are not written as the categories that the model knows, so these "
                    "rows do not show what it will do in use. Write them as in its training."
                )
                yield _flaw(BLANK_INPUT, reason, str(each.name)).model_copy(update={"status": "inconclusive"})

    def _moved_by(self, inputs: pd.DataFrame, column: Any, value: Any) -> float:
        changed = inputs.copy()
        changed[column] = value
        try:
            return float(np.mean(self.ask(self.model.inputs(changed)).decisions != self.ask(inputs).decisions))
        except InputError:
            return 0

    def _keeps_rows(self) -> bool:
        return keeps_neighbours(training_types.innermost(self.model.model))

    def _depends_on_batch(self, inputs: pd.DataFrame, answers: Predictions) -> bool:
        """As a quota does, or dice with a fixed seed: what is served would then not be what was judged."""
        rows = np.arange(len(inputs))[::-2][:_REORDERED_ROWS]
        usual = Predictions(answers.decisions[rows], None if answers.scores is None else answers.scores[rows])
        again = self.ask(inputs.iloc[rows].reset_index(drop=True))
        return not _same(again, usual, within=1e-4)  # the size of a batch moves 32-bit sums

    def _depends_on(self, column: Any, inputs: pd.DataFrame, answers: Predictions) -> bool:
        def with_values(rows: pd.DataFrame, values: "pd.Series[Any]") -> pd.DataFrame:
            changed = rows.copy()
            changed[column] = values.set_axis(rows.index)
            return changed

        if not _same(self.ask(with_values(inputs, inputs[column].sample(frac=1, random_state=0))), answers):
            return True
        # Shuffling seldom gives a row a rare value.
        few = inputs.head(_PROBED_ROWS)
        usual = answers if len(few) == len(inputs) else self.ask(few)
        values = inputs[column].dropna().drop_duplicates().sort_values()
        places = np.unique(np.linspace(0, len(values) - 1, min(len(values), _PROBED_VALUES)).astype(int))
        return any(not _same(self.ask(with_values(few, values.iloc[[place] * len(few)])), usual) for place in places)


def _is_blank(inputs: pd.DataFrame, name: Any) -> bool:
    """A year that is the same for everyone is no gap, and nor is one of a category's flags that nobody has."""
    column = inputs[name]
    if column.head(100).nunique() > 1 or column.nunique() > 1 or len(column) < 100:
        return False
    if not column.count():
        return True
    value, family = column.dropna().iloc[0], str(name).rpartition("_")[0]
    if column.hasnans or not pd.api.types.is_numeric_dtype(column):
        return not column.hasnans and value_key(value) in ("", "unknown", "missing", "none")
    flags = (other for other in inputs.columns if other != name and family and str(other).startswith(f"{family}_"))
    if value == 0 and any(inputs[other].isin([0, 1]).all() and inputs[other].any() for other in flags):
        return False
    return bool(value <= 0 or value % 1 or set(value_key(value)) == {"9"})


def _protected_columns(project: ProjectFiles, frame: pd.DataFrame, read: list[str]) -> dict[str, str]:
    """The attributes' own columns and their recodings, each with what a message calls it."""
    own = [find_column(frame.columns, name) for name in project.policy.group_columns]
    recoded = {
        column: f"{column}, a recoding of {name},"
        for name in own
        if frame[name].notna().any()
        for column in recodings(frame, name, read, project.subject)
    }
    return recoded | {name: name for name in own}


def _same(one: Predictions, other: Predictions, within: float = 1e-9) -> bool:
    """Threads may add floats in any order."""
    if one.scores is not None and not np.allclose(one.scores, other.scores, rtol=within, atol=within, equal_nan=True):
        return False
    return one.decisions is one.scores or bool(pd.Series(one.decisions).equals(pd.Series(other.decisions)))


def _flaw(metric: str, reason: str, column: str | None = None) -> Check:
    return Check(
        id=f"{metric}:{column}" if column else metric, metric=metric, scope="overall", status="fail", reason=reason
    )
