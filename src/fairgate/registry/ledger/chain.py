"""One entry of the ledger, and what makes a run of them an unbroken chain."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar, cast, get_args

from fairgate.errors import InputError, RefusedError
from fairgate.registry.ledger.keys import Key, is_signed
from fairgate.schema import NewerFormatError, Record

FORMAT = 2
Content = TypeVar("Content", bound=Record)
Kind = Literal[
    "policy",
    "proposal",
    "consent",
    "invitation",
    "enrolment",
    "attempt",
    "probe",
    "copy",
    "failure",
    "seal",
    "evaluation",
    "evidence",
    "prose",
    "approval",
    "waiver",
    "rejection",
    "revocation",
    "request",
    "order",
    "notice",
    "receipt",
    "set_aside",
    "shadow",
    "intent",
    "promotion",
    "rollback",
    "withdrawal",
    "alert",
    "trend",
    "acknowledgement",
    "monitoring",
    "settlement",
    "study",
    "alternatives",
]
Signable = Literal["approval", "waiver", "rejection", "revocation", "consent", "set_aside", "order", "acknowledgement"]


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def timestamp(time: datetime) -> str:
    """Of fixed width and in UTC, so that the text sorts as the time does."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")


class Head(NamedTuple):
    """The ledger's last entry at some moment. Kept elsewhere, it shows whether the tail was cut off since."""

    entries: int = 0
    hash: str = "0" * 64

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := re.fullmatch(r"(\d{1,9}):([0-9a-f]{64})", text.strip()):
            return cls(int(match[1]), match[2])
        raise InputError("A ledger's head is written as its number of entries, a colon and 64 hexadecimal digits.")

    def __str__(self) -> str:
        return f"{self.entries}:{self.hash}"


class Statement(Record):
    """An approval or the like that is signed away from the ledger, and entered later by anyone who can write to it.

    It travels as JSON: `model_dump_json()` and `Statement.model_validate_json()`.
    """

    kind: Signable
    model: str
    version: str
    content: str  # as JSON
    key: str = ""
    signature: str = ""

    @property
    def message(self) -> str:
        """The text to sign with Ed25519."""
        return _statement_message(self.kind, self.model, self.version, sha256(self.content))

    @property
    def receipt(self) -> str:
        """What it is known by once entered. A passkey's signature is no use for that: it has two valid forms."""
        return sha256(self.key + self.message)

    def sign(self, key: Key | Path | str | None = None) -> Self:
        """With the private key in this file, or else your own. It needs no project and no ledger."""
        private = Key.open(key)
        return self.model_copy(update={"key": private.public, "signature": private.sign(self.message)})


def _statement_message(*parts: str) -> str:
    return sha256(json.dumps(["fairgate statement", *parts], separators=(",", ":")))


class Entry(NamedTuple):
    """The hash covers the content through its digest, so that a bundle can withhold another model's content."""

    format: int
    number: int
    previous: str
    time: str
    kind: str
    model: str
    version: str  # empty for what concerns every version
    subject: str  # what else entries of this kind are looked up by
    key: str
    digest: str
    hash: str = ""
    signature: str = ""
    content: str = ""

    @property
    def when(self) -> datetime:
        return datetime.fromisoformat(self.time)

    @property
    def head(self) -> Head:
        return Head(self.number, self.hash)

    def read(self, kind: type[Content]) -> Content:
        try:
            return cast(Content, _parsed(kind, self.content))
        except NewerFormatError as error:
            raise RefusedError(f"Entry {self.number} of the ledger {error}") from None
        except ValueError:
            raise RefusedError(f"Entry {self.number} of the ledger is not a {self.kind} that can be read.") from None

    def signed(self, key: Key) -> Self:
        entry = self._replace(key=key.public, digest=sha256(self.content))
        hashed = entry._true_hash()
        return entry._replace(hash=hashed, signature=key.sign(hashed))

    def signed_as(self, statement: Statement) -> Self:
        entry = self._replace(key=statement.key, signature=statement.signature)
        return entry._replace(hash=entry._true_hash())

    def fault(self, *, may_withhold: bool = False) -> str | None:
        if not 1 <= self.format <= FORMAT:
            return f"Entry {self.number} has format {self.format}, which this version of fairgate cannot check."
        content_matches = (may_withhold and not self.content) or sha256(self.content) == self.digest
        if not content_matches or self._true_hash() != self.hash:
            return f"Entry {self.number} was edited or moved: it does not match its hash."
        if not (is_signed(self.key, self.hash, self.signature) or self._is_statement()):
            return f"Entry {self.number} was edited: its signature does not hold."
        return None

    def _is_statement(self) -> bool:
        message = _statement_message(self.kind, self.model, self.version, self.digest)
        return self.kind in get_args(Signable) and is_signed(self.key, message, self.signature)

    def _true_hash(self) -> str:
        return sha256(json.dumps(["fairgate ledger", *self[: self._fields.index("hash")]], separators=(",", ":")))


@lru_cache(maxsize=32)  # the rules read the same few entries many times
def _parsed(kind: type[Record], content: str) -> Record:
    return kind.from_stored(content)


def chain_faults(entries: Iterable[Entry], *, may_withhold: bool = False) -> Iterator[str]:
    last, last_time, last_format = Head(), "", 1
    for entry in entries:
        if fault := entry.fault(may_withhold=may_withhold):
            yield fault
        elif entry.number != last.entries + 1:
            yield f"An entry was removed: entry {entry.number} comes after entry {last.entries}."
        elif entry.previous != last.hash:
            yield f"Entry {entry.number} does not follow entry {last.entries}: one of them was replaced or reordered."
        elif entry.time < last_time:
            yield f"Entry {entry.number} is dated before the one that it follows."
        elif entry.format < last_format:  # the rules of an older format are laxer
            yield f"Entry {entry.number} has an older format than the one that it follows."
        last, last_time, last_format = entry.head, entry.time, entry.format
