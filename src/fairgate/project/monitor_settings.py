"""`[monitor]` in fairgate.toml: where the prediction logs are."""

from fairgate.schema import Record


class MonitorSettings(Record):
    logs: str = "logs"
    time: str = "time"
    window: str = "1d"
    prediction: str = "prediction"
