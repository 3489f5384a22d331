"""`[underdiagnosis]`, `[bags]` and `[composition]` in fairgate.toml."""

from pydantic import Field

from fairgate.schema import Record


class UnderdiagnosisSettings(Record):
    prevalence: dict[str, float] = Field(default_factory=dict)
    proxies: tuple[str, ...] = ()


class BagSettings(Record):
    id: str


class CompositionSettings(Record):
    attribute: str | None = None
