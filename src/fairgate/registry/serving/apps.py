"""The MLflow applications: the guarded tracking server, and the scoring server for a verified model."""

import os
import secrets
from collections.abc import Sequence
from configparser import ConfigParser
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self

from fairgate.errors import InputError, MissingExtraError
from fairgate.project import ProjectFiles
from fairgate.proxies import keep_loopback_from_proxies
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import (
    GuardedUri,
    chosen_ledger,
    database_uri,
    ledger_beside,
    own_store,
    sqlite_file,
    without_password,
)
from fairgate.registry.tracking.artifacts import PROXIED, ArtifactRoot


@dataclass(frozen=True)
class Backend:
    store: GuardedUri
    artifacts: str

    @classmethod
    def choose(cls, project: ProjectFiles | None, store: str | None, ledger: str | None, artifacts: str | None) -> Self:
        """What is not given comes from the project, or lies beside the store."""
        database = own_store(project) if project and store is None else database_uri(str(store))
        artifacts = artifacts or ArtifactRoot.beside(database).place
        if not artifacts:
            raise InputError("Say with --artifacts where models' files go: a folder, or s3://BUCKET/PATH.")
        if artifacts.startswith("s3://") and find_spec("boto3") is None:
            raise MissingExtraError("s3", "Keeping artifacts in S3")
        ledger = database_uri(ledger) if ledger else chosen_ledger(project) or ledger_beside(database)
        guarded = GuardedUri(database, ledger, *([project.config.registry.alias] if project else []))
        return cls(guarded, artifacts if "://" in artifacts else str(Path(artifacts).resolve()))


def application(backend: Backend, *, authenticate: bool, allowed_hosts: Sequence[str] = ()) -> Any:
    """The ASGI application. MLflow's server reads its settings from the environment, so a process can hold one."""
    ledger = Ledger(backend.store.ledger)
    with ledger.locked():  # makes its tables, or fails before anything is served
        pass
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    keep_loopback_from_proxies()
    if allowed_hosts:
        os.environ["MLFLOW_SERVER_ALLOWED_HOSTS"] = ",".join([*allowed_hosts, "localhost:*", "127.0.0.1:*"])
    os.environ.update(
        FAIRGATE_LEDGER=backend.store.ledger,
        MLFLOW_ENABLE_WORKSPACES="false",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        _MLFLOW_SERVER_FILE_STORE=str(backend.store),
        _MLFLOW_SERVER_REGISTRY_STORE=str(backend.store),
        _MLFLOW_SERVER_ARTIFACT_ROOT=PROXIED,
        _MLFLOW_SERVER_ARTIFACT_DESTINATION=backend.artifacts,
        _MLFLOW_SERVER_SERVE_ARTIFACTS="true",
        _MLFLOW_SGI_NAME="uvicorn",
    )
    from mlflow.exceptions import MlflowException
    from mlflow.server import fastapi_app, handlers
    from sqlalchemy.exc import SQLAlchemyError

    from fairgate.registry.mlflow_plugins.artifact_lock import seal_artifacts

    seal_artifacts(ledger, ArtifactRoot(backend.artifacts))
    try:
        handlers.initialize_backend_stores()
        app = _authenticating(backend.store.database) if authenticate else fastapi_app.create_fastapi_app()
    except (MlflowException, SQLAlchemyError) as error:
        cause = without_password(str(error).partition("\n")[0])
        raise InputError(f"MLflow's server cannot start: {cause}") from None
    return _without_assistant(app)


def scoring_application(model_uri: str | None, project: ProjectFiles) -> Any:
    from mlflow.pyfunc import scoring_server

    from fairgate.registry.serving.loading import load

    return scoring_server.init(load(model_uri, project))


def is_user(name: str, password: str) -> bool:
    """Of the server in this process."""
    from mlflow.server.auth import store

    return bool(store.authenticate_user(name, password))


def _authenticating(database: str) -> Any:
    os.environ.setdefault("MLFLOW_FLASK_SERVER_SECRET_KEY", secrets.token_hex(32))
    file = sqlite_file(database)
    settings = ConfigParser()
    settings["mlflow"] = {
        "database_uri": (database_uri(file.with_name("users.db")) if file else database).replace("%", "%%"),
        "admin_username": "admin",
        "default_permission": "READ",
        "auth_cache_ttl_seconds": "60",  # with one process, a changed password still takes effect at once
    }
    with NamedTemporaryFile("w") as config:  # only its owner can read it
        settings.write(config)
        config.flush()
        os.environ.setdefault("MLFLOW_AUTH_CONFIG_PATH", config.name)
        from mlflow.server.auth import create_app

        return create_app()


def _without_assistant(app: Any) -> Any:
    """MLflow's assistant runs commands on the server's machine, where nothing guards the files."""
    from starlette.responses import Response

    async def filtered(scope: Any, receive: Any, send: Any) -> None:
        is_assistant = scope.get("path", "").startswith("/ajax-api/3.0/mlflow/assistant")
        await (Response(status_code=404) if is_assistant else app)(scope, receive, send)

    return filtered
