"""Evidence bundles: one model's part of the ledger and its card, in a signed archive that is checked offline."""

import hashlib
import io
import json
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import insert

from fairgate.errors import InputError, RefusedError
from fairgate.records.evaluation import VersionRecord
from fairgate.registry.governance.queries import record_of
from fairgate.registry.governance.stand_ins import FINDINGS, MAY_STAND_IN, stand_in_faults, stand_ins
from fairgate.registry.governance.verify import rule_faults
from fairgate.registry.ledger.chain import Entry, Head, chain_faults
from fairgate.registry.ledger.keys import Key, is_signed
from fairgate.registry.ledger.migrations import ENTRIES
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import database_uri
from fairgate.schema import Record

_MANIFEST, _SIGNATURE, _LEDGER, _CONCEALED = "manifest.json", "manifest.sig", "ledger.jsonl", "concealed.json"
_OF_OTHER_MODELS = ("policy", "consent", "promotion", "rollback", "withdrawal")
_LARGEST_GIGABYTES = 2


class Manifest(Record):
    format: Literal[1, 2]
    model: str
    version: str
    ledger_entries: int
    ledger_head: str
    files: dict[str, str]  # name to SHA-256
    key: str

    @property
    def head(self) -> Head:
        return Head(self.ledger_entries, self.ledger_head)


@dataclass(frozen=True)
class Inspection:
    faults: list[str]
    manifest: Manifest | None = None
    version_record: VersionRecord | None = None
    concealed: int = 0  # entries


def export(
    ledger: Ledger, version_record: VersionRecord, card: Mapping[str, str], key: Key, *, exact: bool = False
) -> bytes:
    """Every entry is listed, so that none can be left out. Other models' entries go without their content."""
    model = version_record.evaluation.model
    entries = list(ledger.before(version_record.ledger_entries + 1).scan())
    if fault := next(chain_faults(entries), None):
        raise RefusedError(f"The ledger was altered, so it is no evidence. {fault}")
    needed = _needed(entries, model) | _related(entries, model)
    concealed = {} if exact else stand_ins([entry for entry in entries if entry.number in needed])
    shown = (entry if entry.number in needed - concealed.keys() else entry._replace(content="") for entry in entries)
    files = {f"card/{name}": text.encode() for name, text in card.items()}
    files[_CONCEALED] = json.dumps(concealed).encode()
    files[_LEDGER] = "".join(f"{json.dumps(entry._asdict())}\n" for entry in shown).encode()
    manifest = Manifest(
        format=2,
        model=model,
        version=version_record.evaluation.version,
        ledger_entries=version_record.ledger_entries,
        ledger_head=version_record.ledger_head,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        key=key.public,
    )
    files |= {_MANIFEST: manifest.model_dump_json(indent=1).encode(), _SIGNATURE: key.sign(_signed(manifest)).encode()}
    bundle = io.BytesIO()
    with ZipFile(bundle, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return bundle.getvalue()


def inspect_bundle(path: Path, head: Head | None = None, signer: str | None = None) -> Inspection:
    """`head` and `signer` come from outside the bundle. Without one, a whole bundle could be a forgery."""
    try:
        files = _unpack(path)
        manifest = Manifest.model_validate_json(files.pop(_MANIFEST))
        signature = files.pop(_SIGNATURE).decode()
        entries = list(map(TypeAdapter(Entry).validate_json, files[_LEDGER].splitlines()))
        concealed = TypeAdapter(dict[int, str]).validate_json(files.get(_CONCEALED, b"{}"))
    except (KeyError, ValidationError, UnicodeDecodeError, zlib.error, BadZipFile):
        return Inspection(["The bundle is damaged: its manifest, its signature or its ledger cannot be read."])
    faults = [*_file_faults(manifest, signature, files), *_chain_faults(manifest, entries, concealed, head)]
    if signer not in (None, manifest.key):
        faults.append(f"The bundle was signed by {manifest.key}, not by the key that you gave.")
    if faults:
        return Inspection(faults, manifest)
    with TemporaryDirectory() as folder:
        ledger = Ledger(database_uri(Path(folder, "ledger.db")))
        with ledger.locked() as connection:
            connection.execute(insert(ENTRIES), [e._asdict() for e in entries if e.content or concealed.get(e.number)])
            connection.commit()
        ledger.concealed = concealed
        faults = [*stand_in_faults(entries, concealed), *rule_faults(ledger, manifest.model)]
        return Inspection(faults, manifest, record_of(ledger, manifest.model, manifest.version), len(concealed))


def _signed(manifest: Manifest) -> str:
    return f"fairgate bundle {manifest.digest()}"


def _needed(entries: list[Entry], model: str) -> set[int]:
    """The model's entries, and evaluations of the same files under other names, which limit its waivers."""
    same = {entry.subject for entry in entries if (entry.kind, entry.model) == ("evaluation", model)}
    return {e.number for e in entries if e.model == model or (e.kind == "evaluation" and e.subject in same)}


def _related(entries: list[Entry], model: str) -> set[int]:
    """What the rules need of other models that share files or decisions with this one."""
    linking = [entry for entry in entries if entry.kind in ("evaluation", "probe", "set_aside")]
    versions = {(entry.model, entry.version) for entry in linking if entry.model == model}
    while True:
        subjects = {entry.subject for entry in linking if (entry.model, entry.version) in versions}
        if (wider := {(entry.model, entry.version) for entry in linking if entry.subject in subjects}) == versions:
            break
        versions = wider
    models = {name for name, _ in versions}
    return {
        entry.number
        for entry in entries
        if (entry.kind in _OF_OTHER_MODELS and entry.model in models)
        or (entry.kind in ("evaluation", "probe", "set_aside", "seal") and (entry.model, entry.version) in versions)
    }


def _unpack(path: Path) -> dict[str, bytes]:
    try:
        archive = ZipFile(path)
    except (OSError, BadZipFile) as error:
        raise InputError(f"Cannot open the bundle {path}: {getattr(error, 'strerror', None) or error}.") from None
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > _LARGEST_GIGABYTES * 2**30:
            raise InputError(f"{path} unpacks to more than {_LARGEST_GIGABYTES} GB, the limit for a bundle.")
        files = {member.filename: archive.read(member) for member in members}
    if len(files) < len(members):
        raise BadZipFile("a name occurs twice, and another program might show the other file")
    return files


def _file_faults(manifest: Manifest, signature: str, files: Mapping[str, bytes]) -> Iterator[str]:
    if not is_signed(manifest.key, _signed(manifest), signature):
        yield "The manifest was edited: its signature does not hold."
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    for name in sorted(digests.keys() | manifest.files.keys()):
        if digests.get(name) != manifest.files.get(name):
            yield f"{name} was edited, added or removed since the bundle was signed."


def _chain_faults(
    manifest: Manifest, entries: list[Entry], concealed: Mapping[int, str], head: Head | None
) -> Iterator[str]:
    yield from chain_faults(entries, may_withhold=True)
    if not entries or entries[-1].head != manifest.head:
        yield f"The ledger's tail was cut off: the manifest records entry {manifest.ledger_entries}."
    if head and head not in (entry.head for entry in entries):
        yield f"The bundle lacks the head that you gave, entry {head.entries}: it is older, or another ledger's."
    needed = _needed(entries, manifest.model)
    needed -= {
        e.number
        for e in entries
        if e.kind in (MAY_STAND_IN if concealed.get(e.number) else FINDINGS) and e.number in concealed
    }
    if stray := [entry.number for entry in entries if entry.content and entry.number in concealed]:
        yield f"Entry {stray[0]} has its content, and something else stands in for it."
    if withheld := [entry.number for entry in entries if entry.number in needed and not entry.content]:
        yield f"The content of entry {withheld[0]}, which concerns {manifest.model}, was left out."
