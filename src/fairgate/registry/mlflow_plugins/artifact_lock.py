"""Makes a server refuse writes to a gated version's files."""

import inspect
import posixpath
from collections.abc import Callable
from functools import wraps
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_registered_artifact_repositories

from fairgate.errors import RefusedError
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.mlflow_plugins.stores import refusing
from fairgate.registry.tracking.artifacts import ArtifactRoot, plain

# Each way that a repository can change files, and the argument, if any, that names a file under `artifact_path`.
_WRITES = {
    "log_artifact": "local_file",
    "log_artifact_from_stream": "artifact_file_name",
    "log_artifact_from_async_stream": "artifact_file_name",
    "create_multipart_upload": "local_file",
    "complete_multipart_upload": "local_file",
    "create_presigned_upload_url": None,
    "log_artifacts": None,
    "delete_artifacts": None,
    "upload_archived_trace_data_bytes": None,
}


def seal_artifacts(ledger: Ledger, root: ArtifactRoot) -> None:
    """Guards the repositories and not the routes: every route, known or not, ends in one of them."""
    repositories = get_registered_artifact_repositories()
    for scheme, build in repositories.items():
        repositories[scheme] = _sealing(build, ledger, root)


def _sealing(build: Callable[..., Any], ledger: Ledger, root: ArtifactRoot) -> Callable[..., Any]:
    def guard(write: Callable[..., Any], base: str, file_argument: str | None) -> Callable[..., Any]:
        @wraps(write)
        def guarded(*arguments: Any, **options: Any) -> Any:
            given = inspect.signature(write).bind(*arguments, **options).arguments
            name = posixpath.basename(str(given[file_argument])) if file_argument else ""
            path = posixpath.normpath(posixpath.join("/", given.get("artifact_path") or "", name))
            with refusing():
                _require_unsealed(ledger, root, f"{plain(base)}{path}".rstrip("/"), is_folder=not file_argument)
            return write(*arguments, **options)

        return guarded

    def build_sealed(*arguments: Any, **options: Any) -> Any:
        repository = build(*arguments, **options)
        for method, file_argument in _WRITES.items():
            if hasattr(repository, method):
                setattr(repository, method, guard(getattr(repository, method), repository.artifact_uri, file_argument))
        return repository

    return build_sealed


def _require_unsealed(ledger: Ledger, root: ArtifactRoot, target: str, *, is_folder: bool) -> None:
    for name in {root.sealed_name(target), ArtifactRoot("").sealed_name(target)}:
        parts = name.split("/")
        enclosing = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
        if ledger.has_subject("seal", enclosing, starting=f"{name.rstrip('/')}/" if is_folder else None):
            raise RefusedError("These files belong to a version that was gated. Register a new version instead.")
