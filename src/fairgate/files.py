"""Writing a file whole or not at all, and fingerprinting what was read."""

import hashlib
import json
import os
from pathlib import Path
from uuid import uuid4

from fairgate.errors import InputError


def write_whole(path: Path, content: str | bytes) -> Path:
    """A reader, or a crash, finds the old file or the new one and never a part."""
    try:
        _replace(path, content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def kept_out_of_git(folder: Path) -> Path:
    """The folder, made if need be, with a .gitignore that covers all of it."""
    if not (folder / ".gitignore").exists():
        write_whole(folder / ".gitignore", "*\n")
    return folder


def digest(path: Path) -> str:
    """SHA-256 of a file; for a folder, of the names and digests of the files in it."""
    if path.is_dir():
        listing = sorted(
            (file.relative_to(path).as_posix(), digest(file)) for file in path.rglob("*") if file.is_file()
        )
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
