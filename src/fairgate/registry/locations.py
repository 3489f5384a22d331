"""Where a project's MLflow and ledger are: the environment first, then its settings, then `.fairgate/`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import parse_qsl, urlencode

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from fairgate.errors import InputError
from fairgate.project.registry_settings import DEFAULT_ALIAS
from fairgate.registry.ledger.chain import sha256
from fairgate.registry.ledger.store import Ledger

if TYPE_CHECKING:
    from fairgate.project import ProjectFiles

SCHEME = "fairgate:"


def database_uri(place: str | Path, base: Path = Path()) -> str:
    """A SQLite file's absolute URI, or a PostgreSQL URI with the driver that the `postgres` extra installs."""
    place = str(place)
    if place.startswith("sqlite:///") or "://" not in place:
        name = str(make_url(place).database) if place.startswith("sqlite:///") else place
        return make_url("sqlite://").set(database=str((base / name).resolve())).render_as_string()
    try:
        url = make_url(place)
    except (ArgumentError, ValueError):
        raise InputError("A database's URI must look like postgresql://USER@HOST:PORT/DATABASE.") from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(f"The database must be SQLite or PostgreSQL, not {url.get_backend_name()}.")
    return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)


def sqlite_file(uri: str) -> Path | None:
    uri = uri.removeprefix(SCHEME).partition("#")[0]
    return Path(str(make_url(uri).database)) if uri.startswith("sqlite:///") else None


def without_password(uri: str) -> str:
    return re.sub(r"(://[^:/@]*):[^/]*@", r"\1@", re.sub(r"(?<=[?&])password=[^&#]*&?", "", uri))


@dataclass(frozen=True)
class GuardedUri:
    """A database behind the registry plugin, written `fairgate:DATABASE#ledger=...&alias=...`."""

    database: str
    ledger: str
    alias: str = DEFAULT_ALIAS

    @classmethod
    def parse(cls, uri: str) -> Self:
        place, _, fragment = uri.removeprefix(SCHEME).partition("#")
        options = dict(parse_qsl(fragment))
        database = database_uri(place)
        ledger = os.environ.get("FAIRGATE_LEDGER") or options.get("ledger") or ledger_beside(database)
        return cls(database, database_uri(ledger), options.get("alias", DEFAULT_ALIAS))

    def __str__(self) -> str:
        options = {} if self.ledger == ledger_beside(self.database) else {"ledger": without_password(self.ledger)}
        options |= {} if self.alias == DEFAULT_ALIAS else {"alias": self.alias}
        return f"{SCHEME}{self.database}#{urlencode(options)}".removesuffix("#")


def ledger_beside(database: str) -> str:
    file = sqlite_file(database)
    return database_uri(file.with_name("ledger.db")) if file else database


def chosen_ledger(project: "ProjectFiles | None") -> str | None:
    if named := os.environ.get("FAIRGATE_LEDGER"):
        return database_uri(named)
    if project and project.config.registry.ledger:
        return database_uri(project.config.registry.ledger, project.root)
    return None


def own_store(project: "ProjectFiles") -> str:
    return database_uri(project.state / "mlflow.db")


def open_ledger(project: "ProjectFiles") -> Ledger:
    own = ledger_beside(own_store(project))
    uri = chosen_ledger(project) or own
    name = "ledger" if uri == own else f"ledger-{sha256(without_password(uri))[:12]}"
    return Ledger(uri, witness=project.state / f"{name}.head", cards=project.cards)


def mlflow_uris(project: "ProjectFiles") -> tuple[str, str]:
    """The tracking and the registry URI. A database that fairgate opens itself is always behind the plugin."""

    def guarded(uri: str) -> str:
        if not uri.startswith(("sqlite", "postgres")):
            return uri
        return str(GuardedUri(database_uri(uri), open_ledger(project).uri, project.config.registry.alias))

    tracking = os.environ.get("MLFLOW_TRACKING_URI") or own_store(project)
    return guarded(tracking), guarded(os.environ.get("MLFLOW_REGISTRY_URI") or tracking)
