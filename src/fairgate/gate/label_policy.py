"""The policy's `[underdiagnosis]` table: recorded labels miss cases, and these columns reveal them."""

from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from fairgate.schema import Record, Value


class Proxy(Record):
    """A sign of the condition other than its diagnosis. With no test given, the column holds 0/1 or true/false."""

    column: str
    at_least: float | None = None
    at_most: float | None = None
    values: tuple[Value, ...] = ()
    set: str | None = None  # proxies of one set are left out together in the study

    @model_validator(mode="after")
    def _has_one_kind_of_test(self) -> Self:
        if self.values and (self.at_least is not None or self.at_most is not None):
            raise ValueError("give either values or limits, not both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most")
        return self


Proxies = tuple[
    Annotated[Proxy, BeforeValidator(lambda item: {"column": item} if isinstance(item, str) else item)], ...
]


class LabelPolicy(Record):
    proxies: Proxies = ()
