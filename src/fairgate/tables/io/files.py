"""Which files a path, folder, glob or s3:// address stands for, and their bytes."""

import bz2
import glob
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias, cast
from urllib.parse import unquote

from fairgate.errors import FairgateError, InputError, MissingExtraError

# A path, folder, glob or s3:// address, a list of them, or a pandas, Polars or Arrow table.
Source: TypeAlias = Any

_S3 = "s3://"
_COMPRESSIONS = (".gz", ".zst", ".bz2", ".xz", ".zip")
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    name: str  # as the user would write it
    address: str  # absolute, so that a worker finds it too
    sheet: str | None = None
    partition: tuple[tuple[str, str], ...] = ()  # from folders named like sex=F

    @property
    def remote(self) -> bool:
        return self.address.startswith(_S3)

    @property
    def compression(self) -> str | None:
        suffix = PurePosixPath(self.address).suffix.lower()
        return suffix if suffix in _COMPRESSIONS else None

    @property
    def format(self) -> str | None:
        return _FORMATS.get(PurePosixPath(self.address.lower().removesuffix(self.compression or "")).suffix)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        with reading(self.name), ExitStack() as stack:
            yield stack.enter_context(self._decompressed(stack.enter_context(self._stored())))

    def _stored(self) -> IO[bytes]:
        # Mostly only a file's start is read here, and s3fs would fetch 50 MB.
        return s3().open(self.address, block_size=1 << 20) if self.remote else Path(self.address).open("rb")

    def _decompressed(self, stream: IO[bytes]) -> IO[bytes]:
        if self.compression == ".zip":
            archive = zipfile.ZipFile(stream)
            members = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]
            if len(members) != 1:
                raise InputError(f"{self.name} holds {len(members)} files. Unpack it, and give the folder.")
            return archive.open(members[0])
        if self.compression == ".zst":
            import pyarrow

            return cast(IO[bytes], pyarrow.input_stream(stream, compression="zstd"))
        openers: dict[str | None, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
        return openers[self.compression](stream) if self.compression else stream


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns the faults of a disk, an object store or a damaged file into a message."""
    try:
        yield
    except FairgateError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).") from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile):
        raise InputError(f"{name} is damaged, cut short, or not compressed the way its name says.") from None
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(("botocore", "aiobotocore")):
            raise
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None


def s3() -> Any:
    """The object store that the usual AWS_* variables name."""
    return _s3_client(os.getpid(), frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=1)
def _s3_client(_process: int, _settings: frozenset[tuple[str, str]]) -> Any:
    from fairgate.proxies import keep_loopback_from_proxies

    try:
        s3fs = import_module("s3fs")
    except ImportError:
        raise MissingExtraError("s3", "Reading s3:// addresses") from None
    keep_loopback_from_proxies()
    return s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)


def _places(source: Source) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def is_location(source: Source) -> bool:
    return all(isinstance(place, str | os.PathLike | File) for place in _places(source))


def is_remote(source: Source) -> bool:
    return any(place.remote if isinstance(place, File) else str(place).startswith(_S3) for place in _places(source))


def list_files(source: Source) -> tuple[list[File], list[str]]:
    """The files of a source, each once and in order of name within a folder, and notes on those passed over."""
    files: dict[tuple[str, str | None], File] = {}
    notes: list[str] = []
    for place in _places(source):
        for file in [place] if isinstance(place, File) else _expand(os.fspath(place), notes):
            files.setdefault((file.address if file.remote else os.path.realpath(file.address), file.sheet), file)
    if not files:
        raise InputError("Give at least one file.")
    return list(files.values()), notes


def _expand(place: str, notes: list[str]) -> list[File]:
    if not place.strip():  # as an unset shell variable gives; it would mean the whole working folder
        raise InputError("A file's name is empty.")
    if "://" in place and not place.startswith(_S3):
        raise InputError(f"Cannot read {place.partition('://')[0]}:// addresses. Give a path or an s3:// address.")
    book, mark, sheet = place.rpartition("#")
    if mark and File(book, book).format == "excel":
        return [File(file.name, file.address, sheet) for file in _expand(book, notes)]
    with reading(place):
        root, names = _list_s3(place) if place.startswith(_S3) else _list_local(place)
    if names == [root]:
        return [File(place, _address(root))]
    below = {name: name.removeprefix(root) for name in sorted(names)}
    files = [File(name, _address(name), None, _partition(rest)) for name, rest in below.items() if not _is_hidden(rest)]
    chosen = [file for file in files if file.format] or (files if "*" in place else [])
    if not chosen:
        raise InputError(
            f"{place} holds no CSV, Parquet, JSON Lines or Excel file." if names else f"There is no file at {place}."
        )
    if others := sorted({Path(file.name).suffix or "no extension" for file in set(files) - set(chosen)}):
        notes.append(f"Files of other kinds ({', '.join(others)}) were passed over: {len(files) - len(chosen)}.")
    if hidden := [name for name, rest in below.items() if _is_hidden(rest) and File(name, name).format]:
        notes.append(
            f"Tables with a name or a folder that starts with '.', '_' or '~$' were passed over: {len(hidden)}."
        )
    return chosen


def _list_local(place: str) -> tuple[str, list[str]]:
    path = Path(place).expanduser()
    if path.exists() and not path.is_dir() and not path.is_file():
        raise InputError(f"{place} is a pipe or a device, which cannot be read twice. Save the rows to a file.")
    matches = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if path.is_dir() and not any(path.iterdir()):
        raise InputError(f"The folder {place} is empty.")
    names = {name for match in matches for name in (_walk(match) if Path(match).is_dir() else [match])}
    return (str(path) if path.exists() else _before_wildcard(str(path))), list(names)


def _walk(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error  # os.walk would pass over a folder that it cannot open

    for parent, _, names in os.walk(folder, onerror=refuse, followlinks=True):
        yield from (os.path.join(parent, name) for name in names)  # noqa: PTH118 (keeps "./" as the root has it)


def _list_s3(place: str) -> tuple[str, list[str]]:
    store = s3()
    root = _before_wildcard(place) if glob.has_magic(place) else place.rstrip("/")
    matches = store.glob(place, detail=True) if glob.has_magic(place) else {root: {"type": "directory"}}
    names = {
        name for match, info in matches.items() for name in ([match] if info["type"] == "file" else store.find(match))
    }
    return root, [_S3 + name for name in names if not name.endswith("/")]


def _before_wildcard(pattern: str) -> str:
    steps = pattern.split("/")
    return "/".join(steps[: next((place for place, step in enumerate(steps) if glob.has_magic(step)), len(steps))])


def _address(name: str) -> str:
    if name.startswith(_S3):
        return name
    path = Path(name)
    return str(path.parent.resolve() / path.name)  # a link's own name tells the format, and DVC's targets have none


def _is_hidden(path: str) -> bool:
    """Bookkeeping such as .DS_Store, Spark's _SUCCESS and Excel's lock files."""
    return any(step.startswith((".", "_", "~$")) and "=" not in step for step in path.split("/"))


def _partition(path: str) -> tuple[tuple[str, str], ...]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return tuple((unquote(key), "" if value == _NULL_PARTITION else unquote(value)) for key, value in pairs)
