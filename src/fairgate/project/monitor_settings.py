"""`[monitor]` in fairgate.toml: where the prediction logs are, and what their columns are called."""

from typing import Self

from pydantic import Field, model_validator

from fairgate.schema import Record


class MonitorSettings(Record):
    logs: str = "logs"
    time: str = "time"
    window: str = "1d"
    prediction: str = "prediction"
    score: str | None = None
    id: str | None = None
    version: str | None = None  # the column that says which version answered
    labels: str | None = None  # files of outcomes, joined to the logs by `id`
    attributes: str | None = None  # the table of the logged people's groups, if it is not that of [data]
    label_delay_days: float = Field(30, ge=0)  # after which a row should have its label
    grace_days: float = Field(1, ge=0)  # how long after a window ends its logs may arrive
    output: str = "monitoring"

    @model_validator(mode="after")
    def _labels_can_be_joined(self) -> Self:
        if self.labels and not self.id:
            raise ValueError("`labels` needs `id`, the column that joins them to the logs")
        return self
