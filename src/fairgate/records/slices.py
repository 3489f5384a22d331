"""What a search for badly served slices found."""

from pydantic import Field

from fairgate.schema import Record


class Slice(Record):
    """People of one class who meet every condition, and whom the model gets wrong more often than the others."""

    conditions: tuple[str, ...]
    class_: str = Field(alias="class")
    rows: int
    errors: int
    error_rate: float
    error_rate_elsewhere: float
    p_value: float  # already multiplied by the number of slices tested


class SliceSearch(Record):
    tested: int
    found: tuple[Slice, ...]
    skipped: tuple[str, ...] = ()  # columns with no value common enough, such as identifiers
