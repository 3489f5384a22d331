"""MLflow's registry and a model's files, with plain errors and none of MLflow's noise."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from threading import Lock
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version
from sqlalchemy import create_engine
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from fairgate.errors import FairgateError, InputError, RefusedError, UnavailableError
from fairgate.proxies import keep_loopback_from_proxies
from fairgate.quiet import quiet_libraries
from fairgate.records.evaluation import Evaluation
from fairgate.registry.locations import sqlite_file, without_password
from fairgate.registry.packaging.digests import is_left_by_loading, require_gated_files
from fairgate.registry.tracking.artifacts import ArtifactRoot

_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # MLflow gives the second for a missing alias
# Left to itself, MLflow draws progress bars, prints links on standard output, and waits minutes for a dead server.
_DEFAULTS = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_connecting = Lock()  # MLflow lists its plugins on first use, and another thread would find the list half made
_COPY_PREFIX = "fairgate-model-copy-"
REFUSAL = "fairgate refuses this. "


def create_store(uri: str) -> None:
    """Make a SQLite store whole or not at all. MLflow's migrations are far quicker in memory than on a disk."""
    file = sqlite_file(uri)
    if file is None or file.exists():
        return
    from mlflow.store.db.utils import _initialize_tables

    file.parent.mkdir(parents=True, exist_ok=True)
    with (
        closing(sqlite3.connect(":memory:")) as memory,
        TemporaryDirectory(dir=file.parent) as folder,
        quiet_libraries(),
    ):
        _initialize_tables(create_engine("sqlite://", creator=lambda: memory))
        draft = Path(folder, file.name)
        with closing(sqlite3.connect(draft)) as disk:
            memory.backup(disk)
        with suppress(FileExistsError):  # another process came first
            os.link(draft, file)


class ModelFiles:
    """A model's files in a folder that nobody else can write. It lasts as long as this object."""

    def __init__(self) -> None:
        self.folder = Path(mkdtemp(prefix=_COPY_PREFIX))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    @staticmethod
    def holds(file: object) -> bool:
        """Whether a file is in any such folder."""
        return isinstance(file, str) and f"{os.sep}{_COPY_PREFIX}" in file


class Tracking:
    def __init__(self, tracking_uri: str, registry_uri: str) -> None:
        self.tracking_uri = tracking_uri
        self.registry_uri = registry_uri
        self.root = ArtifactRoot.beside(registry_uri)
        self._client: Any = None
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        keep_loopback_from_proxies()

    @contextmanager
    def calling(self) -> Iterator[Any]:
        """An `MlflowClient`."""
        try:
            with quiet_libraries():
                if self._client is None:
                    with _connecting:
                        self._client = mlflow.MlflowClient(self.tracking_uri, self.registry_uri)
                        self._client._get_registry_client()
                yield self._client
        except (MlflowException, SQLAlchemyError, OSError) as error:
            raise self._explained(error) from None

    def aliased(self, model: str, alias: str) -> str | None:
        with self.calling() as client, ignoring(*_ABSENT):
            return str(client.get_model_version_by_alias(model, alias).version)
        return None

    def in_production(self, model: str) -> str | None:
        with self.calling() as client, ignoring(*_ABSENT):
            return next((str(each.version) for each in client.get_latest_versions(model, ["Production"])), None)
        return None

    def point(self, model: str, alias: str, version: str) -> None:
        with self.calling() as client:
            client.set_registered_model_alias(model, alias, version)

    def take_down(self, model: str, alias: str) -> None:
        if self.aliased(model, alias):
            with self.calling() as client:
                client.delete_registered_model_alias(model, alias)
        while staged := self.in_production(model):
            with self.calling() as client:
                client.transition_model_version_stage(model, staged, "Archived")

    def stage(self, model: str, version: str) -> None:
        with self.calling() as client:
            client.transition_model_version_stage(model, version, "Production", archive_existing_versions=True)

    def resolve(self, model_uri: str) -> tuple[str | None, str | None, str]:
        """The registered model and version that a URI names, if it names one, and where its files are."""
        if not model_uri.startswith("models:"):
            return None, None, model_uri
        with self.calling() as client:
            named = get_model_name_and_version(client, model_uri)
            if len(named) == 1:
                return None, None, client.get_logged_model(named[0]).artifact_location
            model, version = named[0], str(int(named[1]))
            return model, version, client.get_model_version_download_uri(model, version)

    def location(self, model: str, version: str) -> str | None:
        with self.calling() as client, ignoring(*_ABSENT):
            return str(client.get_model_version_download_uri(model, version))
        return None

    def storage(self, location: str) -> str:
        """Where the files at `location` really are. MLflow would look for a run's model in its default store."""
        if not location.startswith("runs:/"):
            return location
        run_id, _, path = location.removeprefix("runs:/").strip("/").partition("/")
        with self.calling() as client:
            run = client.get_run(run_id).info
            of_run = client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'")
            if logged := next((model for model in of_run if model.name == path), None):
                return str(client.get_logged_model(logged.model_id).artifact_location)
        return f"{run.artifact_uri}/{path}".rstrip("/")

    def copy(self, location: str) -> ModelFiles:
        copy, location = ModelFiles(), self.storage(location)
        with self.calling():
            found = mlflow.artifacts.download_artifacts(
                location, dst_path=str(copy.folder), tracking_uri=self.tracking_uri, registry_uri=self.registry_uri
            )
        copy.folder = Path(found)
        for path in list(copy.folder.rglob("*")):
            if path.is_file() and is_left_by_loading(path.relative_to(copy.folder)):
                path.unlink()
        return copy

    def verified_copy(self, evaluation: Evaluation) -> ModelFiles:
        subject = f"version {evaluation.version} of {evaluation.model}"
        location = self.location(evaluation.model, evaluation.version)
        if location is None:
            raise RefusedError(f"MLflow no longer holds {subject}.")
        copy = self.copy(location)
        try:
            require_gated_files(copy.folder, evaluation)
        except RefusedError as refusal:
            raise RefusedError(f"{refusal} They were read from {without_password(self.registry_uri)}.") from None
        return copy

    def _explained(self, error: Exception) -> FairgateError:
        message = str(getattr(error, "message", error))
        if REFUSAL in message:
            return RefusedError(f"The registry refused. {message.partition(REFUSAL)[2]}")
        cause = without_password(message.partition("\n")[0])[:400]
        if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
            cause = f"{cause.rstrip('.')}. If it is in another MLflow, set MLFLOW_TRACKING_URI."
        is_down = isinstance(error, OperationalError | ConnectionError) or message.startswith("API request to")
        return (UnavailableError if is_down else InputError)(
            f"MLflow at {without_password(self.tracking_uri)} says: {cause}"
        )


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise
