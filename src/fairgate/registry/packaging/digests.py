"""The digests of a model's folder."""

import hashlib
import json
import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from fairgate.errors import RefusedError
from fairgate.files import digest
from fairgate.records.evaluation import Evaluation
from fairgate.registry.ledger.chain import sha256

# MLflow writes these beside a model. They differ each time that the same model is saved.
_PACKAGING = ("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "metadata", "code")
_EXAMPLES = ("input_example.json", "serving_input_example.json")
_SKOPS_IDS = re.compile(rb'"__id__": \d+|"file": "[^"]*"')


def is_left_by_loading(relative: Path) -> bool:
    """No digest covers these, so a copy is cleared of them before it is loaded."""
    return "__pycache__" in relative.parts or relative == Path("registered_model_meta")


def _file_digests(folder: Path) -> dict[str, str]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {file.as_posix(): digest(folder / file) for file in files if not is_left_by_loading(file)}


def folder_digest(folder: Path) -> str:
    """Of every file's name and content."""
    return sha256(json.dumps(_file_digests(folder), sort_keys=True))


def substance_digest(folder: Path) -> str:
    """Of the model without its packaging, so that saving it again does not clear its record."""
    files = _file_digests(folder)
    substance = [
        _skops_digest(folder / name) if name.endswith(".skops") and is_zipfile(folder / name) else hashed
        for name, hashed in files.items()
        if name.partition("/")[0] not in _PACKAGING + _EXAMPLES
    ]
    return sha256(json.dumps(sorted(substance or files.values())))


def _skops_digest(path: Path) -> str:
    """skops names an archive's parts by where they happened to be in memory."""
    with ZipFile(path) as archive:
        parts = {_SKOPS_IDS.sub(b"", archive.read(name)) for name in archive.namelist()}
    return sha256(json.dumps(sorted(hashlib.sha256(part).hexdigest() for part in parts)))


def require_gated_files(folder: Path, evaluation: Evaluation) -> None:
    if folder_digest(folder) != evaluation.model_digest:
        raise RefusedError(
            f"The files of version {evaluation.version} of {evaluation.model} are not those that were gated: "
            "their digest differs. Restore them, or roll back."
        )
