"""A connection, and the places beyond the local disk that it has been shown."""

from threading import Lock
from typing import Any
from uuid import uuid4

from fairgate.tables.io.engine import Connection
from fairgate.tables.io.files import s3
from fairgate.tables.io.parts import Part

_registering = Lock()


class Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._stores: dict[str, Any] = {}
        self._copies: dict[bytes, str] = {}

    def address(self, part: Part) -> str:
        """Where DuckDB finds a part. Rewritten files stay in memory, so that no row reaches a temporary folder."""
        if part.content is None:
            if part.file.remote:
                self._register("s3", s3())
            return part.file.address
        if part.content not in self._copies:
            from fsspec.implementations.memory import MemoryFileSystem

            self._register("memory", MemoryFileSystem())
            self._copies[part.content] = f"memory:///fairgate-{uuid4().hex}"
            self._stores["memory"].pipe_file(self._copies[part.content], part.content)
        return self._copies[part.content]

    def _register(self, name: str, store: Any) -> None:
        with _registering:  # the database may be shared with other threads
            if name not in self._stores and not self.connection.filesystem_is_registered(name):
                self.connection.register_filesystem(store)
            self._stores[name] = store

    def close(self) -> None:
        self.connection.close()
        while self._copies:
            self._stores["memory"].rm_file(self._copies.popitem()[1])
