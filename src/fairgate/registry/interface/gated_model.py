"""The one path from a row to a decision. It is copied into every version, so it imports nothing from fairgate.

A version's folder holds the model as it came, in `model/`, and in `interface.json` how to ask it: its inputs and
their types, its cut-off, and made-up rows with the answers that it gave when it was judged.
"""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

INNER, INTERFACE = "model", "interface.json"
FIRST_PROBE, WHOLE_PROBE = range(256), range(256, 4096)
# What pandas reads as missing, and so what a model trained on a CSV file never saw as text.
PANDAS_MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "None"})
_NO_NUMBER = frozenset({"", "?", ".", "na", "n/a", "#n/a", "<na>", "null", "nan", "nat", "none"})
_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_SAME_SCORE = 1e-4  # batches and processors move 32-bit sums


class RequestError(ValueError):
    """The rows cannot be decided. The message holds none of their values."""


class ChangedModelError(RuntimeError):
    """The model no longer answers as it did when it was judged."""


class Predictions(NamedTuple):
    decisions: Any
    scores: Any = None  # one for each row, or a column for each class


def column_key(name: object) -> str:
    """LightGBM writes a space as an underscore."""
    return "_".join(str(name).split()).casefold()


class GatedModel:
    request_error: type[Exception] = RequestError

    def __init__(self, model: Any, interface: Mapping[str, Any]) -> None:
        """`model` is an MLflow pyfunc."""
        self.model, self.interface = model, interface
        self._inputs: Sequence[Mapping[str, Any]] = interface["inputs"]
        self._is_coded = any(each["kind"] == "category" for each in self._inputs)
        try:
            self.raw = model.get_raw_model()
        except NotImplementedError:
            self.raw = None
        is_unnamed = hasattr(self.raw, "n_features_in_") and not hasattr(self.raw, "feature_names_in_")
        is_unsigned = model.metadata.get_input_schema() is None
        self._takes_arrays = is_unnamed and is_unsigned and any(isinstance(each["name"], str) for each in self._inputs)

    @classmethod
    def load(cls, folder: Path | str) -> "GatedModel":
        import mlflow.pyfunc

        interface = json.loads((Path(folder) / INTERFACE).read_bytes())
        return cls(mlflow.pyfunc.load_model(str(Path(folder) / INNER), suppress_warnings=True), interface)

    def get_raw_model(self) -> Any:
        return self.model.get_raw_model()

    @property
    def python_model(self) -> Any:
        return self.model.unwrap_python_model()

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> Any:
        if params:
            raise self.request_error("A gated model takes no parameters: they could change its decisions.")
        rows = self.inputs(data)
        if empty := int(self.is_empty(rows).sum()):
            raise self.request_error(f"No feature has a value in {empty:,} of {len(rows):,} rows. None is decided.")
        return self.answers(rows, with_scores=False).decisions

    def inputs(self, data: Any) -> pd.DataFrame:
        """The model's columns, found by name, in its order and its types."""
        frame = self._as_frame(data)
        if not self._inputs:  # a version from before they were recorded
            return frame
        exact = {str(name): name for name in frame.columns}
        alike = {column_key(name): name for name in frame.columns}
        if len(exact) < frame.shape[1]:
            raise self.request_error("Two columns have the same name.")
        columns = {}
        for each in self._inputs:
            name = exact.get(str(each["name"]), alike.get(column_key(each["name"])))
            if name is not None:
                columns[each["name"]] = self._typed(frame[name], each)
            elif each["required"]:
                raise self.request_error(f"There is no column {each['name']!r}, which the model reads.")
        return pd.DataFrame(columns, index=frame.index, copy=False).reset_index(drop=True)

    def is_empty(self, rows: pd.DataFrame) -> Any:
        """For each of the rows that `inputs` gives, whether it has no feature at all."""
        others = [each["name"] for each in self._inputs if not each["is_feature"]]
        empty = np.ones(len(rows), dtype=bool)
        for name in (name for name in rows.columns if name not in others):
            if not empty.any():
                break
            column = rows[name][empty]
            blank = column.isna()
            if not pd.api.types.is_numeric_dtype(column):
                markers = _NO_NUMBER - {"none"} if self.interface["trained_here"] else {""}
                blank |= column.astype(str).str.strip().str.lower().isin(markers)
            empty[empty] = blank.to_numpy()
        return empty

    def outputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What the model itself says of the rows that `inputs` gives."""
        outputs = self._ask(self._predict, rows)
        if np.ndim(outputs) not in (1, 2) and not isinstance(outputs, dict):
            raise self.request_error("The model does not give one class or score for each row.")
        table = pd.DataFrame(outputs).rename(columns=str)
        if len(table) != len(rows):
            raise self.request_error(f"The model gave {len(table):,} answers for {len(rows):,} rows.")
        return table

    def answers(self, rows: pd.DataFrame, with_scores: bool = True) -> Predictions:
        """For the rows that `inputs` gives."""
        table, output, threshold = self.outputs(rows), self.interface["output"], self.interface["threshold"]
        labels = np.array(self.interface["labels"])
        if output is None and table.shape[1] > 1:
            scores = self._scores(table.to_numpy())
            return Predictions(labels[scores.argmax(axis=1)], scores)
        values = table[table.columns[0] if output is None else output].to_numpy()
        if self.interface["is_regression"]:
            return Predictions(amounts := self._scores(values, "prediction"), amounts)
        if threshold is not None:
            scores = self._scores(values)
            return Predictions(labels[(scores >= threshold).astype(int)], scores)
        if len(labels):
            if not np.isin(values, range(len(labels))).all():
                raise self.request_error(f"The model gave an answer that is none of its {len(labels)} classes.")
            values = labels[values.astype(int)]
        has_scores = with_scores and hasattr(self.raw, "predict_proba")
        return Predictions(values, np.asarray(self._ask(self.raw.predict_proba, rows)) if has_scores else None)

    def probe_answers(self, columns: Sequence[Mapping[str, Any]], numbers: range) -> Predictions:
        return self.answers(self.inputs(made_up_rows(columns, numbers)))

    def check_probe(self) -> None:
        """Another version of a library can read the same files and answer otherwise."""
        if (probe := self.interface["probe"]) is None:
            return
        parts = [FIRST_PROBE] if probe["scores"] else [FIRST_PROBE, WHOLE_PROBE]
        try:
            same = all(all(agreement(probe, self.probe_answers(probe["columns"], part), part)) for part in parts)
        except self.request_error:
            same = False
        if not same:
            versions = ", ".join(f"{name}=={number}" for name, number in probe["packages"].items())
            raise ChangedModelError(
                "The model answers otherwise here than when it was judged, so it is not loaded. "
                f"Install the libraries that it was judged with ({versions}), or save and gate it again under these."
            )

    def _predict(self, given: Any) -> Any:
        if not self._is_coded:
            return self.model.predict(given)
        # MLflow's signatures have no categories, and it hands none to a native XGBoost booster.
        return getattr(self.raw, "inplace_predict", self.model._predict_fn)(given)

    def _ask(self, method: Any, rows: pd.DataFrame) -> Any:
        try:
            tensor = self.interface["tensor"]
            return method(rows.to_numpy(tensor) if tensor or self._takes_arrays else rows.copy())
        except Exception as error:  # a library's message may quote people's rows
            if re.fullmatch(r"fairgate\w*\.errors", type(error).__module__):
                raise self.request_error(str(error)) from None
            names = ", ".join(map(str, rows.columns[:30]))
            raise self.request_error(
                f"The model could not predict from the columns {names} ({type(error).__name__})."
            ) from None

    def _scores(self, values: Any, kind: str = "score") -> Any:
        if values.dtype.kind != "f":
            values = pd.to_numeric(values.ravel(), errors="coerce").astype(float).reshape(values.shape)
        if unusable := int((~np.isfinite(values)).reshape(len(values), -1).any(axis=1).sum()):
            raise self.request_error(
                f"The model gave an infinite {kind}, or none, for {unusable:,} of {len(values):,} rows."
            )
        return values

    def _as_frame(self, data: Any) -> pd.DataFrame:
        if hasattr(data, "to_pandas"):
            data = data.to_pandas()
        elif isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
            data = [data]
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)
        names = [each["name"] for each in self._inputs]
        if not isinstance(frame.columns, pd.RangeIndex) or {*map(str, names)} <= {*map(str, frame.columns)}:
            return frame
        if self.interface["trained_here"] or frame.shape[1] != len(names):
            raise self.request_error("The model finds its features by name: give it a table with named columns.")
        return frame.set_axis(names, axis=1)

    def _typed(self, column: "pd.Series[Any]", wanted: Mapping[str, Any]) -> Any:
        try:
            return _CONVERSIONS[wanted["kind"]](column, wanted)
        except (ValueError, TypeError, OverflowError):
            kind = _KINDS[wanted["kind"]] + (" that is whole, with no gaps" * ("int" in (wanted["dtype"] or "")))
            raise self.request_error(f"Each value of the column {wanted['name']!r} must be {kind}.") from None


def _without_markers(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.astype(object).mask(column.astype(str).str.strip().str.lower().isin(_NO_NUMBER))


def _number(column: "pd.Series[Any]", wanted: Mapping[str, Any]) -> Any:
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_numeric(_without_markers(column))
    if not isinstance(column.dtype, np.dtype):
        column = column.astype(float if column.hasnans else column.dtype.numpy_dtype)  # type: ignore[attr-defined]
    typed = column.astype(wanted["dtype"]) if wanted["dtype"] else column
    if typed.dtype.kind in "iu" and not (typed == column).all():
        raise ValueError
    return typed


def _boolean(column: "pd.Series[Any]", wanted: Mapping[str, Any]) -> Any:
    if column.dtype == bool:
        return column
    present = _without_markers(column)
    truth = present.map(lambda value: _TRUTH.get(as_text(value).strip().lower()), na_action="ignore")
    if (truth.isna() != present.isna()).any():
        raise ValueError
    return truth if truth.hasnans else truth.astype(bool)


def _datetime(column: "pd.Series[Any]", wanted: Mapping[str, Any]) -> Any:
    dtype = pd.api.types.pandas_dtype(wanted["dtype"])
    if not pd.api.types.is_datetime64_any_dtype(column):
        if pd.api.types.is_numeric_dtype(column) and column.notna().any():
            raise ValueError
        text = _without_markers(column)
        column = pd.to_datetime(text, format="ISO8601", utc=bool(text.astype(str).str.contains(r":.*[Z+-]").any()))
    zone = getattr(dtype, "tz", None)
    return (column.dt.tz_localize(zone) if column.dt.tz is None else column.dt.tz_convert(zone)).astype(dtype)


def as_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)  # a gap makes 7 a float


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _text(column: "pd.Series[Any]", wanted: Mapping[str, Any]) -> Any:
    """As written. A value is only changed into the type of a category that the model is known to have."""
    known = {str(category): category for category in wanted["categories"]}
    by_number = {number: each for each in wanted["categories"] if (number := _as_number(each)) is not None}

    def read(value: object) -> object:
        text = as_text(value)
        if text in known:
            return known[text]
        if not text or (known and text in PANDAS_MISSING):
            return np.nan
        number = by_number.get(_as_number(value))  # type: ignore[arg-type]
        if number is not None and not (isinstance(value, str) and isinstance(number, str)):
            return number
        if wanted["padded"] and not known and not isinstance(value, str):
            raise ValueError
        return text

    codes, values = pd.factorize(column)
    texts = np.array([*map(read, values), np.nan], dtype=object)
    if wanted["none_is_missing"]:
        texts[pd.isna(texts)] = None
    return pd.Series(texts[codes], index=column.index, dtype=object)


def _category(column: "pd.Series[Any]", wanted: Mapping[str, Any]) -> Any:
    """With the codes of training. A category that the model never saw is missing."""
    categories = pd.Index(list(wanted["categories"]))
    codes = categories.get_indexer(pd.Index(_text(column, wanted)))
    return pd.Series(pd.Categorical.from_codes(codes, categories), index=column.index)


_CONVERSIONS = {
    "as_is": lambda column, _: column,
    "number": _number,
    "boolean": _boolean,
    "datetime": _datetime,
    "text": _text,
    "category": _category,
}
_KINDS = {
    "number": "a number",
    "boolean": "true or false",
    "datetime": "a date such as 2024-01-31",
    "text": "text, since a number has lost any leading zeros",
    "category": "a category",
}


def made_up_rows(columns: Sequence[Mapping[str, Any]], numbers: range) -> pd.DataFrame:
    """The same rows under any library: each value is drawn by a hash of the row's number and the column's name."""
    made = {}
    for column in columns:
        mixed = np.array(numbers, dtype=np.uint64) + np.uint64(zlib.crc32(column_key(column["name"]).encode()) << 32)
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(multiplier)
        draw, values = (mixed >> np.uint64(40)) / 2**24, column["values"]
        if column["decimals"] is None:
            series = pd.Series(list(values))[(draw * len(values)).astype(int)].reset_index(drop=True)
        else:
            series = pd.Series(
                np.interp(draw * (len(values) - 1), range(len(values)), values).round(column["decimals"])
            )
            series = series.astype("int64") if column["decimals"] == 0 else series
        made[column["name"]] = series.mask((mixed >> np.uint64(20)) % np.uint64(16) == 0) if column["gaps"] else series
    return pd.DataFrame(made)


def last_scores(answers: Predictions) -> Any:
    return answers.scores if answers.scores is None or answers.scores.ndim == 1 else answers.scores[:, -1]


def agreement(probe: Mapping[str, Any], answers: Predictions, numbers: range) -> tuple[bool, bool]:
    """Whether the decisions on those rows are the probe's, and whether the scores are, as far as both have any."""
    recorded = [probe["classes"][ord(letter) - ord("0")] for letter in probe["decisions"][numbers.start : numbers.stop]]
    scores, kept = last_scores(answers), probe["scores"][numbers.start : numbers.stop]
    same_scores = scores is None or not kept or np.allclose(scores, kept, rtol=_SAME_SCORE, atol=_SAME_SCORE / 10)
    if not probe["classes"]:
        return bool(same_scores), bool(same_scores)
    return list(map(as_text, answers.decisions.tolist())) == recorded, bool(same_scores)


def _load_pyfunc(folder: str) -> GatedModel:
    model = GatedModel.load(folder)
    model.check_probe()
    return model
