"""`[registry]` in fairgate.toml: where models and decisions are kept."""

from urllib.parse import parse_qs, urlsplit

from pydantic import Field, field_validator

from fairgate.schema import Record

DEFAULT_ALIAS = "champion"


class RegistrySettings(Record):
    alias: str = Field(DEFAULT_ALIAS, pattern=r"^[A-Za-z0-9_-]{1,255}$")
    ledger: str | None = None  # a PostgreSQL URI, or the path of a SQLite file

    @field_validator("alias")
    @classmethod
    def _not_reserved(cls, alias: str) -> str:
        if alias.lower() == "latest" or (alias[0] in "vV" and alias[1:].isdigit()):
            raise ValueError(f"MLflow reserves the alias {alias!r}")
        return alias

    @field_validator("ledger")
    @classmethod
    def _no_password(cls, ledger: str | None) -> str | None:
        parts = urlsplit(ledger or "")
        if parts.password or "password" in parse_qs(parts.query):
            raise ValueError("this file is committed, so give the password in PGPASSWORD or FAIRGATE_LEDGER")
        return ledger
