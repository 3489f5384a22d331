"""Works out how a model's answers become the label's values. Where that cannot be known, it refuses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError, unknown_name
from fairgate.records.interface import Cell, Interface, OutputOptions
from fairgate.registry.interface.gated_model import GatedModel
from fairgate.values import is_number, value_key


def with_outputs(
    interface: Interface,
    model: GatedModel,
    inputs: pd.DataFrame,
    reading: OutputOptions,
    label: "pd.Series[Any]",
    positive: str | None,
) -> Interface:
    """The interface, with how the model's answers on `inputs` are to be read."""
    threshold, output = reading.threshold, reading.output
    if interface.trained_here and reading != OutputOptions():
        raise InputError("A model from `fairgate run` answers with classes, at cut-offs of its own.")
    if interface.trained_here:
        return interface
    table, classes = model.outputs(inputs), tables.encode_labels(label, positive)[1]
    values = sorted(filter(None, set(tables.in_one_spelling(label))), key=_as_encoded)
    named = _named(reading.classes, [*values, *classes])
    # Naming the usual order is no other model, and no new start for one that has failed.
    interface = interface.model_copy(update={"codes": () if tuple(named) == classes else tuple(named)})
    own = [value_key(each) for each in getattr(model.raw, "classes_", ())]
    if threshold is not None and not np.isfinite(threshold):
        raise InputError("The threshold must be a finite number.")
    if output is None and table.shape[1] > 1:
        if threshold is None and len(named) == table.shape[1]:
            return interface.model_copy(update={"labels": as_labels(named)})
        output = _positive_output(table, own, named[-1] if named else classes[-1], threshold)
    if output is not None and output not in table:
        raise unknown_name("output", output, table.columns, "the model's answer")
    answers = table[output or table.columns[0]]
    gives_scores = answers.dtype.kind == "f" and bool((answers % 1 > 0).any())
    if threshold is None and gives_scores:
        raise InputError("The model gives scores, not classes. Say with --threshold from which score on it means yes.")
    if threshold is not None and gives_scores and answers.between(0, 1).all() and not 0 <= threshold <= 1:
        raise InputError(f"The model's scores lie between 0 and 1, so a threshold of {threshold:g} parts nobody.")
    if threshold is None:
        labels = named or _decoded(own or sorted({*map(value_key, answers.unique())}), bool(own), values, classes)
    elif 0 < threshold < 1 and hasattr(model.raw, "predict_proba") and not gives_scores and table.shape[1] == 1:
        raise InputError(
            "The model answers with classes, so --threshold would not reach its probabilities. Leave it out, or log "
            'the model with pyfunc_predict_fn="predict_proba".'
        )
    elif len(labels := named or classes) != 2:
        raise InputError(f"A threshold parts two classes, not {len(labels)}. Set `positive` under [data].")
    return interface.model_copy(update={"output": output, "threshold": threshold, "labels": as_labels(labels)})


def with_amounts(interface: Interface, model: GatedModel, inputs: pd.DataFrame, reading: OutputOptions) -> Interface:
    """As `with_outputs`, for a regression."""
    if reading.threshold is not None or reading.classes or interface.trained_here or hasattr(model.raw, "classes_"):
        raise InputError("The policy's task is regression, so it takes no classifier, threshold or classes.")
    table = model.outputs(inputs)
    if reading.output is None and table.shape[1] > 1:
        raise InputError(f"The model gives {table.shape[1]} outputs for each row. Choose one with --output.")
    if reading.output is not None and reading.output not in table:
        raise unknown_name("output", reading.output, table.columns, "the model's answer")
    return interface.model_copy(update={"is_regression": True, "output": reading.output})


def as_labels(classes: Sequence[str]) -> tuple[Cell, ...]:
    """In the type that a file of them would be read as."""
    if set(classes) == {"true", "false"}:
        return tuple(name == "true" for name in classes)
    whole = all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in classes)
    return tuple(map(int, classes)) if whole else tuple(classes)


def _as_encoded(value: str) -> tuple[float, str]:
    return (float(value), "") if is_number(value) and "," not in value else (0, value)


def _named(given: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    by_key = {value_key(name): name for name in known}
    if absent := [name for name in given if value_key(name) not in by_key]:
        raise InputError(f"--classes names {absent[0]!r}, which is none of the label's values.")
    if len(set(map(value_key, given))) < len(given):
        raise InputError("--classes names a value twice.")
    return [by_key[value_key(name)] for name in given]


def _positive_output(table: pd.DataFrame, own: Sequence[str], positive: str, threshold: float | None) -> str:
    """scikit-learn gives a column for each of its classes, in their order."""
    if threshold is not None and len(own) == table.shape[1] and value_key(positive) in own:
        return str(table.columns[own.index(value_key(positive))])
    raise InputError(
        f"The model gives {table.shape[1]} outputs for each row. Choose one with --output, or, for the likeliest "
        "class, name the label's value for each with --classes."
    )


def _decoded(answers: Sequence[str], are_all: bool, values: Sequence[str], classes: Sequence[str]) -> Sequence[str]:
    """The label for each of the model's codes. Empty if it answers in the label's own values."""
    known = {*map(value_key, (*values, *classes))}
    are_flags = set(answers) <= {"0", "1"} and len(classes) == 2
    is_one_against_rest = are_flags and len(values) > 2 and value_key(classes[1]) not in answers
    if set(answers) <= known and not is_one_against_rest:
        return ()
    # Codes are given in sorted order, or with 1 for the positive class. Where both say the same, it is known.
    is_binary = len(values) > 2 and (are_all or not set(answers) <= known)
    if are_flags and (is_binary or [*map(value_key, values)] == [*map(value_key, classes)]):
        return classes
    if not set(answers) <= set(map(str, range(max(len(values), 2)))):
        raise InputError("The model's answers are none of the label's values. Check `label` in fairgate.toml.")
    example = ",".join(values) if len(values) <= len(classes) else ",".join(classes)
    raise InputError(
        "The model answers with codes, and does not record which of the label's values each stands for. Name them, "
        f"from code 0 up, with --classes, as your training code numbered them. LabelEncoder's order is {example}."
    )
