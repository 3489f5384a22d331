"""Works out which columns a model reads, and in what types. Where that cannot be known, it refuses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairgate.errors import MIN_GROUP_SIZE, InputError, unknown_name
from fairgate.policy import Attribute
from fairgate.records.interface import Input, Interface
from fairgate.registry.interface import training_types
from fairgate.registry.interface.gated_model import PANDAS_MISSING, GatedModel, column_key
from fairgate.values import tidy

_TRIAL_ROWS = 1000
_PADDED = r"\s*[+-]?0\d+\s*"
_DATE = r"\d{4}-\d\d-\d\d([ T].*)?"
_BY_SIGNATURE: dict[str, dict[str, Any]] = {
    "boolean": {"kind": "boolean"},
    "integer": {"kind": "number", "dtype": "int32"},
    "long": {"kind": "number", "dtype": "int64"},
    "float": {"kind": "number", "dtype": "float32"},
    "double": {"kind": "number", "dtype": "float64"},
    "string": {"kind": "text"},
    "datetime": {"kind": "datetime", "dtype": "datetime64[ns]"},
}
_ADVICE = "Log the model with a signature, which gives its columns and their types."


@dataclass(frozen=True)
class RawRows:
    """The same rows twice: cleaned, as labels and groups are read, and as written, as a model's text is."""

    clean: pd.DataFrame
    written: pd.DataFrame
    is_typed: bool  # unlike a CSV file, in which 7 and "7" look the same

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return cls(frame, frame, True)

    def take(self, rows: Any) -> "RawRows":
        clean, written = (frame.iloc[rows].reset_index(drop=True) for frame in (self.clean, self.written))
        return RawRows(clean, written, self.is_typed)

    def without(self, columns: Sequence[str]) -> "RawRows":
        return RawRows(self.clean.drop(columns=columns), self.written.drop(columns=columns), self.is_typed)

    def with_column(self, name: str) -> "RawRows":
        """An empty one, if there is none of that name."""
        if self.find(name):
            return self
        return RawRows(self.clean.assign(**{name: None}), self.written.assign(**{name: None}), self.is_typed)

    def find(self, name: str | int) -> str | None:
        if name in self.clean.columns:
            return str(name)
        return next((own for own in self.clean.columns if column_key(own) == column_key(tidy(str(name)))), None)

    def require(self, name: str | int) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"{unknown_name('column', str(name), self.clean.columns)} The model reads it.")
        return found

    def request(self, interface: Interface) -> pd.DataFrame:
        """The rows as a caller would send them."""
        if not interface.inputs:
            return self.clean
        wanted = [each for each in interface.inputs if each.required or self.find(each.name)]
        is_parsed = {each.name: interface.trained_here or each.kind == "number" for each in wanted}
        columns = {
            name: (self.clean if parsed else self.written)[self.require(name)] for name, parsed in is_parsed.items()
        }
        return pd.DataFrame(columns, copy=False)


def ask_through(model: Any, interface: Interface) -> GatedModel:
    gated = GatedModel(model, interface.model_dump(mode="json"))
    gated.request_error = InputError
    return gated


def inputs_of(
    model: Any, sample: RawRows, features: Sequence[str], others: Sequence[str], attributes: Sequence[Attribute]
) -> Interface:
    """For a model from elsewhere. One that names no columns gets `features`, or else those that it is seen to read.

    `others` are columns with another role, such as the subject.
    """
    unwanted = {sample.find(name) for name in others}
    unlisted = [name for name in sample.clean.columns if name not in unwanted]
    protected = [found for attribute in attributes for name in attribute.columns if (found := sample.find(name))]
    return _InputInference(model, sample).interface(features, unlisted, protected)


def own_inputs(model: Any) -> Interface:
    """For a model from `fairgate run`, which reads its columns in any type."""
    inner = model.get_raw_model()
    used, features = {*inner.encoder.sources, *inner.protected_inputs}, inner.encoder.kinds_
    inputs = (
        Input(name=name, required=name in used or name not in features, is_feature=name in features)
        for name in dict.fromkeys((*inner.features, *inner.protected_inputs))
    )
    return Interface(inputs=tuple(inputs), trained_here=True)


def declared_inputs(model: Any) -> Interface:
    """What a model says of itself, with no rows to try it on."""
    schema, tensor = model.metadata.get_input_schema(), _tensor_type(model)
    specs = {spec.name: spec for spec in schema or ()}
    inputs = (
        Input(name=name, required=getattr(specs.get(name), "required", True), **_signed(specs.get(name)))
        for name in named_inputs(model)
    )
    return Interface(inputs=tuple(inputs), tensor=tensor)


def _signed(spec: Any) -> dict[str, Any]:
    return _BY_SIGNATURE.get(getattr(getattr(spec, "type", None), "name", ""), {})


def _tensor_type(model: Any) -> str | None:
    schema = model.metadata.get_input_schema()
    is_tensor = schema is not None and schema.is_tensor_spec() and len(schema.inputs) == 1
    return str(schema.inputs[0].type) if is_tensor else None


def named_inputs(model: Any) -> list[str | int]:
    """By its signature or its training, in the order of its training. Empty if it names none."""
    schema, trained = (
        model.metadata.get_input_schema(),
        training_types.feature_names(ask_through(model, Interface()).raw),
    )
    if schema is None or not schema.has_input_names() or _tensor_type(model):
        return list(trained)
    signed = {column_key(name): name for name in schema.input_names()}
    in_order = [signed[column_key(name)] for name in trained if column_key(name) in signed]
    return list(in_order if len(in_order) == len(signed) == len(trained) else schema.input_names())


class _InputInference:
    def __init__(self, model: Any, sample: RawRows) -> None:
        self._model, self._sample = model, sample
        self._schema = model.metadata.get_input_schema()
        self._raw, inner = ask_through(model, Interface()).raw, training_types.innermost(model)
        self._categories = {column_key(name): values for name, values in training_types.categories(inner).items()}
        self._tensor = _tensor_type(model)
        self._rows = np.unique(np.linspace(0, len(sample.clean) - 1, _TRIAL_ROWS).astype(int))
        self._error: InputError | None = None

    def interface(self, listed: Sequence[str], unlisted: Sequence[str], protected: Sequence[str]) -> Interface:
        names = named_inputs(self._model)
        specs = {spec.name: spec for spec in self._schema or ()}
        optional = [name for name in names if not getattr(specs.get(name), "required", True)]
        given = [name for name in names if name not in optional or self._sample.find(name)]
        given = given or list(listed) or self._by_position(unlisted, protected)
        inputs, doubts = self._settled([self._input(name, specs.get(name)) for name in given], specs)
        inputs = [each.model_copy(update={"required": each.name not in optional}) for each in inputs]
        for place in doubts:
            inputs = self._without_doubt(inputs, place)
        if not names and self._raw is None and not self._tensor:
            inputs = self._those_read(inputs, is_listed=bool(listed), others=protected)
        self._check_categories(inputs)
        return Interface(inputs=tuple(inputs), tensor=self._tensor)

    def _by_position(self, unlisted: Sequence[str], protected: Sequence[str]) -> list[str | int]:
        """A model that was trained on an array cannot say which column is which."""
        count = self._schema.inputs[0].shape[-1] if self._tensor else training_types.feature_count(self._raw)
        features = [name for name in unlisted if name not in protected]
        if count is None and self._raw is None:
            return list(unlisted)
        if count and all(self._sample.find(place) for place in range(count)):
            return list(range(count))
        if count == len(features) == 1:
            return list(features)
        raise _unknown_order()

    def _input(self, name: str | int, spec: Any) -> Input:
        column = self._sample.require(name)
        clean, written = self._sample.clean[column], self._sample.written[column]
        known = self._categories.get(column_key(name), [])
        present = [value for value in known if not pd.isna(value)]
        plain = all(isinstance(value, str | bool | int | float) for value in present)
        facts: dict[str, Any] = {"categories": tuple(present) if plain else (), "none_is_missing": None in known}
        if signed := _signed(spec):
            facts |= signed
        elif any(isinstance(value, str) for value in present):
            facts["kind"] = "text"
        else:
            facts |= _kind_of(written if self._sample.is_typed else clean)
        if facts["kind"] == "text":
            facts["padded"] = bool(_values(written).str.fullmatch(_PADDED).any())
        return Input(name=name, **facts)

    def _settled(self, inputs: list[Input], specs: dict[Any, Any]) -> tuple[list[Input], list[int]]:
        """The first reading that the model accepts, and the places of the numbers that could as well be text."""
        unsigned = [place for place, each in enumerate(inputs) if each.name not in specs and not each.categories]
        doubts = [place for place in unsigned if inputs[place].kind == "number" and self._doubtful_rows(inputs[place])]
        as_text = [_as_text(each) if place in doubts else each for place, each in enumerate(inputs)]
        self._rows = np.union1d(self._rows, [row for each in inputs for row in self._text_among_numbers(each)]).astype(
            int
        )
        for start in (inputs, as_text) if doubts else (inputs,):
            for reading in self._readings(start, unsigned):
                if self._outputs(reading) is not None:
                    return reading, doubts if start is inputs else []
        if mixed := next((each.name for each in inputs if self._text_among_numbers(each)), None):
            raise InputError(f"Column {mixed!r} holds numbers, and also text that the model cannot read.")
        gaps = [repr(each.name) for each in inputs if self._written(each).hasnans]
        advice = f"Some values of {', '.join(gaps[:5])} are missing, which it may not take. Or else: " * bool(gaps)
        raise InputError(f"{self._error} {advice}{_ADVICE}")

    def _readings(self, inputs: list[Input], unsigned: Sequence[int]) -> Iterator[list[Input]]:
        def as_date(each: Input) -> Input:
            is_date = each.kind == "text" and _values(self._written(each)).str.fullmatch(_DATE).all()
            return Input(name=each.name, kind="datetime", dtype="datetime64[ns]") if is_date else each

        def as_category(each: Input) -> Input:
            if each.kind != "text" and not each.categories:
                return each
            common = self._written(each).value_counts().loc[lambda rows: rows >= MIN_GROUP_SIZE]
            return each.model_copy(
                update={"kind": "category", "categories": each.categories or (*sorted(common.index),)}
            )

        dated = [as_date(each) if place in unsigned else each for place, each in enumerate(inputs)]
        yield inputs
        yield from [dated] * (dated != inputs)
        yield [as_category(each) if each.categories else each for each in dated]
        yield list(map(as_category, dated))

    def _text_among_numbers(self, each: Input) -> list[int]:
        """The first row, if there is one."""
        column = self._sample.clean[self._sample.require(each.name)]
        if pd.api.types.is_numeric_dtype(column) or pd.to_numeric(column.head(99), errors="coerce").count() < 50:
            return []
        return np.flatnonzero(pd.to_numeric(column, errors="coerce").isna() & column.notna())[:1].tolist()  # type: ignore[no-any-return]

    def _doubtful_rows(self, each: Input) -> list[int]:
        """Where a file's text is not what pandas would have read as a number, such as 02134 or a question mark."""
        if self._sample.is_typed:
            return []
        written, clean = self._written(each), self._sample.clean[self._sample.require(each.name)]
        marked = clean.isna() & written.notna() & ~written.isin(PANDAS_MISSING)
        return np.flatnonzero(marked | written.str.fullmatch(_PADDED).fillna(False))[:_TRIAL_ROWS].tolist()  # type: ignore[no-any-return]

    def _without_doubt(self, inputs: list[Input], place: int) -> list[Input]:
        rows = np.union1d(self._rows, self._doubtful_rows(inputs[place]))
        other = [*inputs[:place], _as_text(inputs[place]), *inputs[place + 1 :]]
        as_number, as_text = self._outputs(inputs, rows), self._outputs(other, rows)
        if as_number is not None and as_text is not None and not _same(as_number, as_text):
            raise InputError(
                f"Column {inputs[place].name!r} could be numbers or text, and the model answers otherwise for each. "
                f"{_ADVICE} Or give the rows as Parquet."
            )
        return other if as_number is None else inputs

    def _those_read(self, inputs: list[Input], is_listed: bool, others: Sequence[str]) -> list[Input]:
        """Of a model that says nothing of itself, and is only seen to answer."""
        usual = self._outputs(inputs)
        if not _same(usual, self._outputs(inputs)):  # it rolls dice, and will fail for that
            return inputs
        if is_listed:  # it may read more, such as a protected attribute, whenever a caller sends that too
            listed = {self._sample.find(each.name) for each in inputs}
            extras = ([*inputs, self._input(name, None)] for name in others if name not in listed)
            read = [more[-1] for more in extras if (now := self._outputs(more)) is not None and not _same(usual, now)]
            return inputs + read
        turned = (self._outputs(order) for order in (inputs[::-1], [*inputs[1:], inputs[0]]))
        if any(outputs is not None and not _same(usual, outputs) for outputs in turned):
            raise _unknown_order()
        for each in list(inputs):
            fewer = [other for other in inputs if other is not each]
            if fewer and (outputs := self._outputs(fewer)) is not None and _same(usual, outputs):
                inputs = fewer
        return inputs

    def _check_categories(self, inputs: list[Input]) -> None:
        coded = [each for each in inputs if each.kind == "category"]
        interface = Interface(inputs=tuple(coded))
        typed = ask_through(self._model, interface).inputs(self._sample.request(interface))
        for each in coded:
            if typed[each.name].count() < self._written(each).count() / 2:
                raise InputError(f"Most values of {each.name!r} are none of the categories that the model knows.")
        guessed = [each.name for each in coded if column_key(each.name) not in self._categories]
        turned = [
            each.model_copy(update={"categories": each.categories[::-1]}) if each.name in guessed else each
            for each in inputs
        ]
        if guessed and not _same(self._outputs(inputs), self._outputs(turned)):
            raise InputError(
                f"The model reads {guessed[0]!r} by the codes of its categories, and does not record which is which. "
                "Save it with its encoder, in a pipeline, or train it under XGBoost 3.1 or later."
            )

    def _written(self, each: Input) -> "pd.Series[Any]":
        return self._sample.written[self._sample.require(each.name)]

    def _outputs(self, inputs: Sequence[Input], rows: Any = None) -> pd.DataFrame | None:
        """None if the model cannot take these inputs."""
        interface = Interface(inputs=tuple(inputs), tensor=self._tensor)
        gated = ask_through(self._model, interface)
        try:
            request = self._sample.request(interface).iloc[self._rows if rows is None else rows]
            return gated.outputs(gated.inputs(request))
        except InputError as error:
            self._error = self._error or error
            return None


def _kind_of(column: "pd.Series[Any]") -> dict[str, Any]:
    if pd.api.types.is_datetime64_any_dtype(column):
        return {"kind": "datetime", "dtype": str(column.dtype)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _kind_of(pd.Series(column.cat.categories))
    found = pd.api.types.infer_dtype(column)
    if found == "boolean" or (found == "string" and set(_values(column)) == {"true", "false"}):
        return {"kind": "boolean"}
    if pd.api.types.is_numeric_dtype(column) or found == "decimal":
        return {"kind": "number"}
    return {"kind": "text" if found in ("string", "empty") else "as_is"}


def _values(column: "pd.Series[Any]") -> "pd.Series[str]":
    return pd.Series(column.dropna().unique()).astype(str)


def _as_text(each: Input) -> Input:
    return Input(name=each.name, kind="text", padded=True)


def _same(one: pd.DataFrame | None, other: pd.DataFrame | None) -> bool:
    if one is None or other is None or one.shape != other.shape:
        return False
    first, second = one.to_numpy(), other.to_numpy()
    return bool(np.allclose(first, second, equal_nan=True) if first.dtype.kind == "f" else (first == second).all())


def _unknown_order() -> InputError:
    return InputError(
        "The model takes its columns by position, and does not record which is which. "
        "List them, in the order of its training, as `features` under [data] in fairgate.toml."
    )
