"""The monitor's state: results that can be worked out again, and alerts that wait to be sent or acted on."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from fairgate.errors import FairgateError, InputError
from fairgate.records.monitoring import Alert
from fairgate.workers import parallel_map

Item = TypeVar("Item")
Duty = Literal["send", "act"]

FORMAT = 1
_ITEMS_A_COMMIT = 64
_THREADS = 3
_TABLES = """
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS duties (
    id TEXT, duty TEXT, model TEXT, version TEXT, alert TEXT, done INTEGER DEFAULT 0, PRIMARY KEY (id, duty)
);
"""


def _attempt(work: Callable[[Item], Any], item: Item) -> Any:
    try:
        return work(item)
    except InputError as error:
        return error


class Store:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self._database = database
        self._used: set[str] = set()
        self._waiting: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        self._used.add(key)
        found = self._database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()
        return json.loads(found[0]) if found else None

    def put_later(self, results: dict[str, Any]) -> None:
        """With the next `put`, since a commit costs more than a small result does."""
        self._waiting |= results

    def put(self, results: dict[str, Any]) -> None:
        results, self._waiting = self._waiting | results, {}
        self._used.update(results)
        with self._database:
            rows = [(key, json.dumps(value, separators=(",", ":"))) for key, value in results.items()]
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)

    def results(self, work: Callable[[Item], Any], items: Sequence[Item], keys: Sequence[str]) -> list[Any]:
        """`work` on each item whose key is not stored. An InputError stands in for its result, and is not stored."""
        found = {key: self.get(key) for key in keys}
        wanting = [(key, item) for key, item in zip(keys, items, strict=True) if found[key] is None]
        for start in range(0, len(wanting), _ITEMS_A_COMMIT):
            batch = dict(wanting[start : start + _ITEMS_A_COMMIT])
            results = parallel_map(partial(_attempt, work), batch.values(), threads=min(len(batch), _THREADS))
            found.update(zip(batch, results, strict=True))
            self.put({key: found[key] for key in batch if not isinstance(found[key], InputError)})
        return [found[key] for key in keys]

    def forget_unused(self) -> None:
        self.put({})
        stored = self._database.execute("SELECT key FROM results").fetchall()
        with self._database:
            self._database.executemany(
                "DELETE FROM results WHERE key = ?", [k for k in stored if k[0] not in self._used]
            )

    def queue(self, duties: Sequence[Duty], model: str, version: str, alert: Alert) -> None:
        with self._database:
            rows = [(alert.id, duty, model, version, alert.model_dump_json()) for duty in duties]
            self._database.executemany("INSERT OR IGNORE INTO duties VALUES (?, ?, ?, ?, ?, 0)", rows)

    def queued(self, duty: Duty, model: str, *, done_too: bool = False) -> list[tuple[str, Alert]]:
        """Each alert with its model's version, oldest first."""
        rows = self._database.execute(
            "SELECT version, alert FROM duties WHERE duty = ? AND model = ? AND done <= ? ORDER BY rowid",
            [duty, model, done_too],
        )
        return [(version, Alert.model_validate_json(alert)) for version, alert in rows.fetchall()]

    def finish(self, duty: Duty, alert: Alert) -> None:
        with self._database:
            self._database.execute("UPDATE duties SET done = 1 WHERE id = ? AND duty = ?", [alert.id, duty])


@contextmanager
def open_store(folder: Path, *, lasting: bool = True) -> Iterator[Store]:
    """The caller keeps other runs out of `folder`."""
    path = folder / "state.db"
    with closing(sqlite3.connect(path if lasting else ":memory:")) as database:
        try:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found not in (0, FORMAT):
                raise FairgateError(f"{path} has format {found}, and this version of fairgate reads format {FORMAT}.")
            database.executescript(f"{_TABLES} PRAGMA user_version = {FORMAT};")
        except sqlite3.DatabaseError as error:
            raise FairgateError(f"{path} is damaged ({error}). Delete it, and the logs are read afresh.") from None
        yield Store(database, folder)
