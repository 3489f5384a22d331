"""One folder of artifacts has two names: its path when embedded, and `mlflow-artifacts:/` behind a server."""

import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from fairgate.registry.locations import sqlite_file

PROXIED = "mlflow-artifacts:/"
_IN_A_PROJECT = "/.fairgate/artifacts/"
_PROXY_ROUTE = "/api/2.0/mlflow-artifacts/artifacts/"


def plain(location: str) -> str:
    """One spelling for each place: a path, `mlflow-artifacts:/PATH` or `s3://BUCKET/PATH`."""
    parts = urlsplit(location)
    if not parts.scheme:
        return posixpath.normpath(location)
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/"))
    if parts.scheme == "file":
        return path
    if parts.scheme == "mlflow-artifacts":
        return PROXIED + path[1:]
    if parts.scheme in ("http", "https") and _PROXY_ROUTE in path:
        return PROXIED + path.partition(_PROXY_ROUTE)[2]
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}".removesuffix("/")


@dataclass(frozen=True)
class ArtifactRoot:
    place: str  # empty where this process does not know it

    @classmethod
    def beside(cls, store_uri: str) -> Self:
        file = sqlite_file(store_uri)
        return cls(str(file.with_name("artifacts")) if file else "")

    def proxied(self, location: str) -> str:
        """The name that a server gives to `location`, if it is under this root."""
        root, inside = plain(self.place) + "/", plain(location) + "/"
        if root.endswith(_IN_A_PROJECT) and _IN_A_PROJECT in inside:  # MLflow keeps the path from before a move
            inside = root + inside.rpartition(_IN_A_PROJECT)[2]
        return PROXIED + inside.removeprefix(root).rstrip("/") if self.place and inside.startswith(root) else location

    def direct(self, location: str) -> str:
        name = self.proxied(location)
        if not self.place or not name.startswith("mlflow-artifacts:"):
            return location
        return Path(self.place, plain(name).removeprefix(PROXIED)).as_uri()

    def sealed_name(self, location: str) -> str:
        """What a seal is looked up by. In lower case, since some file systems ignore case."""
        return plain(self.proxied(location)).casefold()
