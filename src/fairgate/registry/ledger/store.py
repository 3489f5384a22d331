"""The append-only ledger, in SQLite or PostgreSQL. Every look-up uses an index, and checks what it returns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    Connection,
    Engine,
    NullPool,
    Select,
    bindparam,
    create_engine,
    func,
    insert,
    make_url,
    select,
    union_all,
)
from sqlalchemy.exc import DBAPIError, OperationalError

from fairgate.errors import InputError, MissingExtraError, RefusedError, UnavailableError
from fairgate.files import write_whole
from fairgate.registry.ledger.chain import FORMAT, Entry, Head, Kind, Statement, sha256, timestamp
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.migrations import ENTRIES, migrate, schema_version
from fairgate.schema import Record

_LOCK_ID = int.from_bytes(b"fairgate")
_LOCK_SECONDS = 600
_ALL = 2**31 - 1
_HEAD_ON_A_CARD = re.compile(rb'"ledger_entries":\s*(\d+),\s*"ledger_head":\s*"([0-9a-f]{64})"')
_ALTERED = "The ledger was altered, so nothing in it is trusted. {} `fairgate verify` lists every fault."


@lru_cache(maxsize=32)
def _file_engine(uri: str) -> Engine:
    return create_engine(uri, poolclass=NullPool, connect_args={"timeout": 60})


@cache  # one that was dropped would leave its connections open
def _server_engine(uri: str) -> Engine:
    try:
        return create_engine(uri, pool_pre_ping=True, connect_args={"connect_timeout": 10})
    except ImportError:
        raise MissingExtraError("postgres", "A ledger in PostgreSQL") from None


class Ledger:
    def __init__(self, uri: str, witness: Path | None = None, cards: Path | None = None) -> None:
        """`witness` is a file, outside the database, that remembers the last head written from here."""
        self.cards = cards
        self.concealed: dict[int, str] = {}  # in a bundle: what stands in for an entry's content, by its number
        self.uri = uri
        self.witness = witness
        self._file = Path(make_url(uri).database or "") if uri.startswith("sqlite") else None
        self._exists = False
        self._before: int | None = None

    def __str__(self) -> str:
        return str(self._file or make_url(self.uri).set(query={}))  # the password is masked

    def before(self, number: int) -> Self:
        """The ledger as it stood when entry `number` was written."""
        earlier = copy(self)
        earlier._before = number
        return earlier

    def exists(self) -> bool:
        if not self._exists and (self._file is None or self._file.exists()):
            with self._connection() as connection:
                self._exists = schema_version(connection) > 0
        return self._exists

    def head(self) -> Head:
        last = self._checked((), {}, most=1)
        return last[0].head if last else Head()

    def entry(self, number: int) -> Entry | None:
        return next(iter(self._checked((), {"number": number})), None)

    def find(self, kind: Kind, **equal: str) -> list[Entry]:
        """Oldest first. `equal` names a model, a version or a subject."""
        return self._checked((kind,), equal)[::-1]

    def last(self, *kinds: Kind, **equal: str) -> Entry | None:
        return next(iter(self.newest(1, *kinds, **equal)), None)

    def newest(self, most: int, *kinds: Kind, **equal: str) -> list[Entry]:
        """Newest first."""
        return self._checked(kinds, equal, most)

    def has_subject(self, kind: Kind, among: list[str], starting: str | None = None) -> bool:
        wanted: Any = ENTRIES.c.subject.in_(among)
        if starting is not None:
            wanted |= ENTRIES.c.subject.startswith(starting, autoescape=True)
        return bool(self._rows(select(ENTRIES.c.number).where(ENTRIES.c.kind == kind, wanted).limit(1)))

    def models(self) -> list[str]:
        return sorted(
            name for (name,) in self._rows(select(ENTRIES.c.model).where(ENTRIES.c.kind == "policy").distinct())
        )

    def written_since(self, number: int) -> list[tuple[int, str, str]]:
        """The number, kind and model of each later entry, unchecked."""
        return self._rows(select(ENTRIES.c.number, ENTRIES.c.kind, ENTRIES.c.model).where(ENTRIES.c.number > number))

    def scan(self) -> Iterator[Entry]:
        """Every entry in order, unchecked, without holding them all."""
        query = select(ENTRIES).order_by(ENTRIES.c.number).limit(2000)
        rows = self._rows(query)
        while rows:
            yield from map(Entry._make, rows)
            rows = self._rows(query.where(ENTRIES.c.number > rows[-1].number))

    def tail_fault(self, head: Head, recorder: str) -> str | None:
        held = self._rows(select(ENTRIES.c.hash).where(ENTRIES.c.number == head.entries))
        if head.entries == 0 or (held and held[0].hash == head.hash):
            return None
        if held:
            return f"The ledger was rewritten: its entry {head.entries} is not the one that {recorder} records."
        return f"The ledger's tail was cut off: {recorder} records entry {head.entries}, which it no longer holds."

    def witness_fault(self) -> str | None:
        if self.witness is None or not self.witness.exists():
            return None
        try:
            head = Head.parse(self.witness.read_text())
        except ValueError:
            return f"{self.witness} does not hold a head."
        return self.tail_fault(head, str(self.witness))

    def check_tail(self) -> None:
        # Formats never fall, so the last entry says whether any holds a rule that this version does not know.
        last = self._rows(select(ENTRIES.c.format).order_by(ENTRIES.c.number.desc()).limit(1))
        if last and last[0].format > FORMAT:
            raise RefusedError(f"The ledger has entries of format {last[0].format}, from a newer fairgate. Upgrade.")
        if fault := self.witness_fault():
            raise RefusedError(_ALTERED.format(fault))
        if self.witness and not self.witness.exists():  # as in a fresh clone
            self.check_cards()

    def heads_on_cards(self) -> dict[str, Head]:
        cards = sorted(self.cards.rglob("*.json")) if self.cards else []
        found = ((card, _HEAD_ON_A_CARD.search(card.read_bytes())) for card in cards)
        return {str(card): Head(int(match[1]), match[2].decode()) for card, match in found if match}

    def check_cards(self) -> None:
        """Another ledger would number its versions from 1 again, write over their cards, and know of no failure."""
        for card, head in self.heads_on_cards().items():
            if self.tail_fault(head, card):
                raise InputError(
                    f"{card} comes from a ledger that is not here: {self} lacks its entry {head.entries}. Set "
                    "FAIRGATE_LEDGER and MLFLOW_TRACKING_URI to the team's, or copy .fairgate/ from where the cards "
                    f"were written. To start a new history instead, move the cards out of {self.cards}."
                )

    @contextmanager
    def locked(self) -> Iterator[Connection]:
        """One writer at a time, across machines. The lock goes with the process or connection that holds it."""
        with ExitStack() as stack:
            if self._file:
                from filelock import FileLock

                try:
                    stack.enter_context(FileLock(f"{self._file}.lock", timeout=_LOCK_SECONDS))
                except OSError as error:
                    raise InputError(f"Cannot lock the ledger {self}: {error}") from None
            connection = stack.enter_context(self._connection())
            if not self._file:
                connection.detach()  # so that closing it ends the session, and frees the lock
                connection.exec_driver_sql(f"SET lock_timeout = '{_LOCK_SECONDS}s'")
                connection.exec_driver_sql("SET synchronous_commit = on")
                connection.execute(select(func.pg_advisory_lock(_LOCK_ID)))
                connection.commit()
            migrate(connection)
            yield connection

    @contextmanager
    def writing(self, key: Key) -> Iterator["Writer"]:
        """What is appended lands together when the block ends, or at `Writer.commit`."""
        if not self.exists():  # before an empty one is made
            self.check_tail()
        with self.locked() as connection:
            self.check_tail()
            writer = Writer(self, connection, key)
            yield writer
            writer.commit()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with (_file_engine if self._file else _server_engine)(self.uri).connect() as connection:
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            kind = UnavailableError if isinstance(error, OperationalError) else InputError
            raise kind(f"Cannot use the ledger at {self}: {cause}. Once it is back, run this again.") from None

    def _rows(self, query: Select[Any]) -> list[Any]:
        if not self.exists():
            return []
        if self._before is not None:
            query = query.where(ENTRIES.c.number < self._before)
        with self._connection() as connection:
            return list(connection.execute(query))

    def _checked(self, kinds: tuple[Kind, ...], equal: Mapping[str, object], most: int = _ALL) -> list[Entry]:
        if not self.exists():
            return []
        with self._connection() as connection:
            values = {**equal, "most": most, "before": self._before or _ALL}
            rows: Sequence[Any] = connection.execute(_look_up(kinds, tuple(equal)), values).all()
        entries = []
        for *fields, named_by_next in rows:
            entry = Entry._make(fields)
            if fault := entry.fault(may_withhold=entry.number in self.concealed):
                raise RefusedError(_ALTERED.format(fault))
            if named_by_next not in (None, entry.hash):
                raise RefusedError(_ALTERED.format(f"Entry {entry.number} is not the one that the next entry follows."))
            entries.append(entry._replace(content=self.concealed.get(entry.number, entry.content)))
        return entries


@cache
def _look_up(kinds: tuple[Kind, ...], columns: tuple[str, ...]) -> Select[Any]:
    """Newest first, each with the hash that the next entry names. The index answers for each kind without sorting."""
    equal = [ENTRIES.c.number < bindparam("before"), *(ENTRIES.c[name] == bindparam(name) for name in columns)]
    each = [
        select(ENTRIES).where(*equal, *of_kind).order_by(ENTRIES.c.number.desc()).limit(bindparam("most")).subquery()
        for of_kind in [[ENTRIES.c.kind == kind] for kind in kinds] or [[]]
    ]
    found = union_all(*map(select, each)).subquery() if len(each) > 1 else each[0]
    link = select(ENTRIES.c.previous).where(ENTRIES.c.number == found.c.number + 1).scalar_subquery()
    return select(found, link).order_by(found.c.number.desc()).limit(bindparam("most"))


class Writer:
    """Appends while the lock is held. Look-ups see an entry once it is committed."""

    def __init__(self, ledger: Ledger, connection: Connection, key: Key) -> None:
        self.ledger = ledger
        self.key = key
        self._connection = connection
        self._head = ledger.head()
        self._time = last.time if (last := ledger.entry(self._head.entries)) else ""
        self._waiting: list[Entry] = []

    def append(self, kind: Kind, model: str, version: str, content: Record, subject: str = "") -> Entry:
        return self._chain(self._next(kind, model, version, subject, content.model_dump_json()).signed(self.key))

    def enter(self, statement: Statement, subject: str = "") -> None:
        """Its signature does not cover its place, so a receipt under the writer's key follows it."""
        draft = self._next(statement.kind, statement.model, statement.version, subject, statement.content)
        entry = self._chain(draft.signed_as(statement))
        self.append("receipt", entry.model, entry.version, Record(), subject=statement.receipt)

    def _next(self, kind: Kind, model: str, version: str, subject: str, content: str) -> Entry:
        self._time = max(self._time, timestamp(self._now()))
        place = FORMAT, self._head.entries + 1, self._head.hash, self._time
        return Entry(*place, kind, model, version, subject, key="", digest=sha256(content), content=content)

    def _chain(self, entry: Entry) -> Entry:
        self._waiting.append(entry)
        self._head = entry.head
        return entry

    def commit(self) -> None:
        if not self._waiting:
            return
        self._connection.execute(insert(ENTRIES), [entry._asdict() for entry in self._waiting])
        self._connection.commit()
        self._waiting.clear()
        if self.ledger.witness:
            write_whole(self.ledger.witness, f"{self._head}\n")

    def _now(self) -> datetime:
        if self._connection.dialect.name == "sqlite":
            return datetime.now(UTC)
        shared_clock: datetime = self._connection.execute(select(func.clock_timestamp())).scalar_one()
        return shared_clock
