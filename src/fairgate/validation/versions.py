"""Reads the project's data, and says exactly which version was read."""

import hashlib
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.files import digest
from fairgate.project import ProjectFiles
from fairgate.records.data import DataVersion
from fairgate.tables.cleaning.frames import Rows
from fairgate.tables.io.files import reading, s3
from fairgate.validation.alignment import refuse_misaligned_groups

DATA_FOLDER = "data"
POINTER_FILE = "data.dvc"


def track(root: Path) -> None:
    """Put `root`/data under DVC, as `dvc add data` does."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo(str(root)) as repo:
            repo.add(str(root / DATA_FOLDER))
    except DvcException as error:
        raise InputError(f"DVC cannot track {root / DATA_FOLDER}: {error}") from None


def load(project: ProjectFiles) -> tuple[pd.DataFrame, DataVersion]:
    settings = project.config.data
    if settings.path is None:
        raise InputError("fairgate.toml names no data: set `path` under [data].")
    with _local_copy(project, settings.path) as path:
        if not path.exists():
            raise InputError(f"The data file {path} does not exist. If it is kept in DVC, run: dvc pull")
        sha256 = digest(path)
        dvc_hash = _recorded_hash(project.root, path) if path == project.root / settings.path else None
        rows, version = read_version(project, path, sha256)
    return rows.frame, version.model_copy(update={"dvc_hash": dvc_hash, "revision": settings.revision})


def read_version(project: ProjectFiles, path: Path, sha256: str, needs_labels: bool = True) -> tuple[Rows, DataVersion]:
    """The rows of a file or folder that had this digest just now, and still has once they are read."""
    rows = read_rows(project, path, needs_labels)
    if digest(path) != sha256:
        raise InputError(f"{path.name} changed while it was being read. Run again once it is complete.")
    return rows, _version(project, rows, path.name, sha256)


def read_held_out(project: ProjectFiles, data: Any, needs_labels: bool = True) -> tuple[Rows, DataVersion]:
    """From a file or a frame. A frame's digest is of its names and its values, in order."""
    if isinstance(data, str | os.PathLike):
        return read_version(project, Path(data), digest(Path(data)), needs_labels)
    rows = read_rows(project, data, needs_labels)
    refuse_misaligned_groups(project, rows.frame)
    content = repr(list(rows.frame)).encode() + pd.util.hash_pandas_object(rows.frame, index=False).to_numpy().tobytes()
    return rows, _version(project, rows, "a data frame", hashlib.sha256(content).hexdigest())


def read_rows(project: ProjectFiles, source: Any, needs_labels: bool = True) -> Rows:
    """With their groups, wherever those are kept."""
    data, attributes = project.config.data, project.policy.attributes
    groups = [] if data.attributes else [each.name for each in attributes if not each.probabilities]
    rows = tables.read_with_notes(
        source, text=project.text_columns, groups=groups, required=[data.label] * needs_labels + groups
    )
    return tables.with_groups(rows, attributes, data.attributes and project.place(data.attributes), data.id)


def _version(project: ProjectFiles, rows: Rows, name: str, sha256: str) -> DataVersion:
    data = project.config.data
    if data.attributes:  # the same file with other groups is other data
        rows = rows._replace(
            notes=(*rows.notes, f"The groups were joined from {PurePosixPath(data.attributes).name}, by {data.id}.")
        )
        groups = rows.frame[[tables.find_column(rows.frame.columns, each) for each in project.policy.group_columns]]
        sha256 = hashlib.sha256(sha256.encode() + tables.row_hashes(groups).tobytes()).hexdigest()
    return DataVersion(name=name, sha256=sha256, rows=len(rows.frame), synthetic=data.synthetic, notes=rows.notes)


@contextmanager
def _local_copy(project: ProjectFiles, path: str) -> Iterator[Path]:
    revision = project.config.data.revision
    if revision is None and not path.startswith("s3://"):
        yield project.root / path
        return
    with TemporaryDirectory(dir=project.state) as folder:
        copy = Path(folder) / PurePosixPath(path).name
        if revision is None:
            _download(path, copy)
        else:
            _fetch_revision(project.root, path, revision, copy)
        yield copy


def _download(url: str, copy: Path) -> None:
    with reading(url):
        s3().get(url.rstrip("/"), str(copy), recursive=True)


def _fetch_revision(root: Path, path: str, revision: str, copy: Path) -> None:
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    try:
        # Projects work without git, so their DVC configuration turns it off; a revision needs it.
        files = DVCFileSystem(str(root), rev=revision, config={"core": {"no_scm": False}})
        files.get(path, str(copy), recursive=True)
    except (DvcException, OSError) as error:
        raise InputError(f"Cannot get {path} at revision {revision!r} from DVC: {error}") from None


def _recorded_hash(root: Path, path: Path) -> str:
    """The hash in data.dvc, once DVC agrees that the files still have it."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    record = f"cd {shlex.quote(str(root))} && dvc add {DATA_FOLDER}"
    if not path.resolve().is_relative_to((root / DATA_FOLDER).resolve()):
        raise InputError(f"{path} is not versioned. Move it into {DATA_FOLDER}/, change `path`, and run: {record}")
    try:
        with Repo(str(root)) as repo:
            (output,) = repo.stage.load_one(str(root / POINTER_FILE)).outs
            # Repo.status() would also object to an empty cache, as in every fresh clone.
            changed, recorded = output.workspace_status(), output.hash_info.value
    except DvcException as error:
        raise InputError(f"DVC cannot read {POINTER_FILE} ({error}). To record the data, run: {record}") from None
    if changed:
        raise InputError(
            f"The files in {DATA_FOLDER}/ differ from the version in {POINTER_FILE}.\n"
            f"To record them as they are now, run: {record}\n"
            f"To discard the change instead, run: dvc checkout --force {POINTER_FILE}"
        )
    return str(recorded)
