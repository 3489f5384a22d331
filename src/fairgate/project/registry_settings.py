"""`[registry]` in fairgate.toml: where models and decisions are kept."""

from fairgate.schema import Record


class RegistrySettings(Record):
    alias: str = "champion"
