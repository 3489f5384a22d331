"""Where the team cuts a model's scores."""

from pydantic import Field

from fairgate.schema import Record


class Costs(Record):
    false_positive: float = Field(gt=0, allow_inf_nan=False)
    false_negative: float = Field(gt=0, allow_inf_nan=False)


class OperatingPoint(Record):
    """At most one is set. With none, each candidate takes the cut-off that suits it best."""

    selection_rate: float | None = None  # the share predicted positive
    threshold: float | None = None
    costs: Costs | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether it leaves the cut-off no freedom."""
        return self.selection_rate is not None or self.threshold is not None

    @property
    def is_set(self) -> bool:
        return self.is_fixed or self.costs is not None
