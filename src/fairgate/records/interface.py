"""How a version is asked for its decisions. `registry/gated_model.py` reads these as plain JSON."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from fairgate.schema import Record
from fairgate.values import value_key

Cell = str | bool | int | float


class Input(Record):
    name: str | int
    kind: Literal["as_is", "number", "boolean", "datetime", "text", "category"] = "as_is"
    dtype: str | None = None
    categories: tuple[Cell, ...] = ()  # those that the model is known to have been trained on
    none_is_missing: bool = False  # and not NaN: scikit-learn's encoders tell the two apart
    padded: bool = False  # some values have leading zeros
    required: bool = True
    is_feature: bool = True


class ProbeColumn(Record):
    """What made-up values are drawn from. Each of `values` is shared by many people, or is a mean of many."""

    name: str | int
    values: tuple[Cell, ...]
    decimals: int | None = None  # of numbers drawn between the values; None to draw the values themselves
    gaps: bool = False


class Probe(Record):
    """A model's answers on made-up rows."""

    columns: tuple[ProbeColumn, ...]
    classes: tuple[str, ...]
    decisions: str  # a character for each row: "0" is the first class. A regression has only scores
    scores: tuple[float, ...] = ()  # for the first rows
    packages: dict[str, str] = Field(default_factory=dict)


class Interface(Record):
    format: Literal[1] = 1
    inputs: tuple[Input, ...] = ()
    tensor: str | None = None  # the type of the array that the model takes in place of a frame
    trained_here: bool = False
    is_regression: bool = False
    output: str | None = None
    threshold: float | None = None
    labels: tuple[Cell, ...] = ()  # for the model's codes 0, 1 and so on, or for scores below and from the threshold
    codes: tuple[str, ...] = ()  # those labels, where the submitter named them in an order of their own
    probe: Probe | None = None


@dataclass(frozen=True)
class OutputOptions:
    """What the submitter says of a model's answers."""

    threshold: float | None = None
    output: str | None = None
    classes: tuple[str, ...] = ()  # the label's values, in the order of the model's codes

    def or_as_in(self, earlier: Interface) -> "OutputOptions":
        """What is not said stays as it was when the version was judged."""
        threshold = earlier.threshold if self.threshold is None else self.threshold
        return OutputOptions(threshold, self.output or earlier.output, self.classes or earlier.codes)

    def agrees_with(self, earlier: Interface) -> bool:
        said = self.or_as_in(earlier)
        classes = not self.classes or [*map(value_key, self.classes)] == [*map(value_key, earlier.labels)]
        return (said.threshold, said.output) == (earlier.threshold, earlier.output) and classes
