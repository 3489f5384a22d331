"""Asks any MLflow classifier for its decisions, and tests what they depend on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import FairgateError, InputError
from fairgate.gate import Check, name_key
from fairgate.project import Project
from fairgate.quiet import quiet_libraries
from fairgate.registry.outputs import one_output
from fairgate.registry.packaging import LOADER
from fairgate.tables import as_text, find_column, recodings, value_key

_PROBED_ROWS = 20_000
_PROBED_VALUES = 12
_REORDERED_ROWS = 2000


@dataclass(frozen=True)
class Answers:
    outputs: Any  # one for each row
    probabilities: Any = None  # a column for each of the model's classes

    def at(self, rows: Any) -> "Answers":
        return Answers(self.outputs[rows], None if self.probabilities is None else self.probabilities[rows])

    def same_as(self, other: "Answers", within: float = 1e-9) -> bool:
        pairs = ((self.outputs, other.outputs), (self.probabilities, other.probabilities))
        # Threads may add floats in any order.
        return all(
            np.allclose(a, b, rtol=within, atol=within, equal_nan=True) if a.dtype.kind == "f" else np.array_equal(a, b)
            for a, b in pairs
            if a is not None
        )


class Predictor:
    """`inner` is the estimator inside the MLflow model: for one trained here, a `fairgate.models.Model`."""

    def __init__(self, model: Any, project: Project, output: str | None = None) -> None:
        self._model, self._project, self._output = model, project, output
        self.inner: Any = None
        with suppress(NotImplementedError):
            self.inner = model.get_raw_model()
        self.is_ours: bool = model.loader_module == LOADER
        classes = getattr(self.inner, "classes" if self.is_ours else "classes_", ())
        self.classes = tuple(map(str, classes))

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.ask(self.inputs(frame)).outputs

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that the model asks for, in its types. Never the label."""
        label = self._project.config.data.label
        offered = frame[[name for name in frame.columns if name_key(name) != name_key(label)]]
        schema = self._model.metadata.get_input_schema()
        if self.is_ours:
            return offered
        named = schema is not None and schema.has_input_names() and not schema.is_tensor_spec()
        names = schema.input_names() if named else list(getattr(self.inner, "feature_names_in_", ()))
        if name_key(label) in map(name_key, names):
            raise InputError(f"The model takes the label {label!r} as an input, so it cannot be judged against it.")
        if named:
            held = set(map(name_key, offered.columns))
            specs = [spec for spec in schema.inputs if spec.required or name_key(spec.name) in held]
            return pd.DataFrame({spec.name: _typed(_column(offered, spec.name), spec) for spec in specs})
        names = names or list(self._project.config.data.features) or self._unnamed_inputs(offered)
        return pd.DataFrame({name: _column(offered, name) for name in names})

    def ask(self, inputs: pd.DataFrame) -> Answers:
        try:
            with quiet_libraries():
                schema = self._model.metadata.get_input_schema()
                is_tensor = schema is not None and schema.is_tensor_spec() and len(schema.inputs) == 1
                given = inputs.to_numpy(schema.inputs[0].type) if is_tensor else inputs.copy()
                outputs = self._model.predict(given)
                has_scores = self.classes and hasattr(self.inner, "predict_proba")
                probabilities = np.asarray(self.inner.predict_proba(given)) if has_scores else None
        except FairgateError:
            raise
        except Exception as error:  # its message may quote people's rows
            raise InputError(
                f"The model could not predict from the columns {', '.join(map(str, inputs.columns))} "
                f"({type(error).__name__}). Log it with a signature, or list its inputs as `features` in fairgate.toml."
            ) from None
        outputs = one_output(outputs, self._output)
        if len(outputs) != len(inputs):
            raise InputError(f"The model gave {len(outputs):,} answers for {len(inputs):,} rows.")
        return Answers(outputs, probabilities)

    def scores(self, answers: Answers) -> Any:
        """The probability of the positive class, where the model gives one."""
        if answers.probabilities is None or len(self.classes) != 2:
            return None
        positive, keys = self._project.config.data.positive, list(map(value_key, self.classes))
        is_first = positive is not None and value_key(positive) == keys[0]
        return answers.probabilities[:, 0 if is_first else 1]

    def flaws(self, frame: pd.DataFrame, answers: Answers) -> Iterator[Check]:
        """What the policy forbids and no count can show, each as a failed check."""
        policy, inputs = self._project.policy, self.inputs(frame)
        if not self.ask(inputs).same_as(answers):
            yield _flaw("repeatable_decisions", "The model gives other answers when it is asked again.")
            return
        if not self._project.config.bags and self._depends_on_batch(inputs, answers):
            yield _flaw(
                "repeatable_decisions", "A row's answer changes with the order of the rows, or with the others."
            )
        if policy.support_vectors == "forbid" and not self.is_ours and _keeps_support_vectors(self.inner):
            yield _flaw("support_vectors", "The model keeps people's rows as support vectors; the policy forbids it.")
        if policy.protected_attributes_at_decision == "forbid":
            for column, called in self._protected_columns(frame, inputs).items():
                if self._reads(frame[column], inputs, answers):
                    reason = f"The model's answers change when {called} alone is changed; the policy forbids it."
                    yield _flaw("protected_attributes_at_decision", reason, column)

    def _depends_on_batch(self, inputs: pd.DataFrame, answers: Answers) -> bool:
        """As a quota does, or dice with a fixed seed: what is served would then not be what was judged."""
        rows = np.arange(len(inputs))[::-2][:_REORDERED_ROWS]
        again = self.ask(inputs.iloc[rows].reset_index(drop=True))
        return not again.same_as(answers.at(rows), within=1e-4)  # the size of a batch moves 32-bit sums

    def _protected_columns(self, frame: pd.DataFrame, inputs: pd.DataFrame) -> dict[str, str]:
        """The attributes' own columns and their recodings, each with what a message calls it."""
        asked_for = set(map(name_key, inputs.columns))
        others = [column for column in frame.columns if name_key(column) in asked_for]
        own = [find_column(frame.columns, attribute.name) for attribute in self._project.policy.attributes]
        recoded = {
            column: f"{column}, a recoding of {name},"
            for name in own
            for column in recodings(frame, name, others, self._project.subject)
        }
        return recoded | {name: name for name in own}

    def _reads(self, attribute: "pd.Series[Any]", inputs: pd.DataFrame, answers: Answers) -> bool:
        name = str(attribute.name)
        if given := [column for column in inputs.columns if name_key(column) == name_key(name)]:
            return any(self._depends_on(column, inputs, answers) for column in given)
        if self._model.metadata.get_input_schema() is not None:
            return False
        # Not asked for, but a caller may send it, and a model with no signature then receives it.
        try:
            return self._depends_on(name, inputs.assign(**{name: attribute}), answers)
        except InputError:
            return False

    def _depends_on(self, column: str, inputs: pd.DataFrame, answers: Answers) -> bool:
        shuffled = inputs[column].sample(frac=1, random_state=0).set_axis(inputs.index)
        if not self.ask(inputs.assign(**{column: shuffled})).same_as(answers):
            return True
        # Shuffling seldom gives a row a rare value.
        few = inputs.head(_PROBED_ROWS)
        usual = answers if len(few) == len(inputs) else self.ask(few)
        values = inputs[column].dropna().drop_duplicates().sort_values()
        places = np.unique(np.linspace(0, len(values) - 1, min(len(values), _PROBED_VALUES)).astype(int))
        changed = (few.assign(**{column: values.iloc[[place] * len(few)].set_axis(few.index)}) for place in places)
        return any(not self.ask(rows).same_as(usual) for rows in changed)

    def _unnamed_inputs(self, offered: pd.DataFrame) -> list[str]:
        data = self._project.config.data
        unwanted = {name_key(name) for name in (data.subject, data.weight, *data.drop) if name}
        names = [name for name in offered.columns if name_key(name) not in unwanted]
        protected = {name_key(attribute.name) for attribute in self._project.policy.attributes}
        fewer = [name for name in names if name_key(name) not in protected]
        return fewer if getattr(self.inner, "n_features_in_", None) == len(fewer) else names


def _column(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    return frame[find_column(frame.columns, name)]


def _typed(column: "pd.Series[Any]", spec: Any) -> "pd.Series[Any]":
    """A file does not say whether 3 is a whole number, a float or text; a signature does."""
    kind = getattr(spec.type, "name", "")
    is_whole = pd.api.types.is_integer_dtype(column)
    if kind in ("double", "float") and pd.api.types.is_numeric_dtype(column):
        return column.astype(spec.type.to_numpy())
    if kind == "integer" and is_whole:
        return column.astype("int32")
    if kind == "string":
        text = as_text(column) if pd.api.types.is_float_dtype(column) else column.astype("str")  # a gap makes 7 a float
        return text.astype(object).where(column.notna(), None)
    return column


def _keeps_support_vectors(estimator: Any) -> bool:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return hasattr(last, "support_vectors_")


def _flaw(metric: str, reason: str, column: str | None = None) -> Check:
    return Check(
        id=f"{metric}:{column}" if column else metric, metric=metric, scope="overall", status="fail", reason=reason
    )
