"""MLflow's SQL stores under the `fairgate:` scheme. Without the plugin that scheme opens nothing: it fails closed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlflow.entities.model_registry.model_version_stages import STAGE_PRODUCTION, get_canonical_stage
from mlflow.exceptions import MlflowException
from mlflow.prompt.constants import IS_PROMPT_TAG_KEY
from mlflow.protos.databricks_pb2 import PERMISSION_DENIED
from mlflow.store.model_registry.dbmodels.models import SqlModelVersion
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as SqlRegistryStore
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as SqlTrackingStore

from fairgate.errors import FairgateError, RefusedError
from fairgate.project.registry_settings import DEFAULT_ALIAS
from fairgate.records.evaluation import Evaluation
from fairgate.registry.governance.eligibility import current_eligibility
from fairgate.registry.ledger.moves import chosen_versions, is_withdrawn, live_move, unfinished_move
from fairgate.registry.ledger.payloads import AliasChange
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import GuardedUri
from fairgate.registry.tracking.artifacts import ArtifactRoot
from fairgate.registry.tracking.client import REFUSAL, create_store

SERVED_ARTIFACTS = "_MLFLOW_SERVER_ARTIFACT_DESTINATION"


@contextmanager
def refusing() -> Iterator[None]:
    """Any doubt, a ledger that cannot be read among them, becomes MLflow's 403."""
    try:
        yield
    except FairgateError as error:
        raise MlflowException(f"{REFUSAL}{error}", PERMISSION_DENIED) from None


def _reachable(database: str, location: str) -> str:
    """Names artifacts as this process's callers can reach them, so that one store works embedded and served."""
    if served := os.environ.get(SERVED_ARTIFACTS):
        return ArtifactRoot(served).proxied(location)
    return ArtifactRoot.beside(database).direct(location)


class TrackingStore(SqlTrackingStore):  # type: ignore[misc]
    """Under the same scheme, so that a client given only the tracking URI gets the guarded registry too."""

    def __init__(self, uri: str, artifact_root: str | None) -> None:
        guarded = GuardedUri.parse(uri)
        database, self._ledger = guarded.database, Ledger(guarded.ledger)
        create_store(database)
        super().__init__(database, artifact_root or ArtifactRoot.beside(database).place or "mlruns")

    def create_run(self, *arguments: Any, **options: Any) -> Any:
        return self._run(super().create_run(*arguments, **options))

    def get_run(self, run_id: str) -> Any:
        return self._run(super().get_run(run_id))

    def delete_run(self, run_id: str) -> None:
        with self.ManagedSessionMaker() as session:
            versions = [(row.name, str(row.version)) for row in session.query(SqlModelVersion).filter_by(run_id=run_id)]
        with refusing():
            for name, number in (each for each in versions if each[1] in chosen_versions(self._ledger, each[0])):
                raise RefusedError(f"This is the run of version {number} of {name}, which is live.")
        super().delete_run(run_id)

    def create_logged_model(self, *arguments: Any, **options: Any) -> Any:
        return self._model(super().create_logged_model(*arguments, **options))

    def get_logged_model(self, *arguments: Any, **options: Any) -> Any:
        return self._model(super().get_logged_model(*arguments, **options))

    def _run(self, run: Any) -> Any:
        run.info._artifact_uri = _reachable(self.db_uri, run.info.artifact_uri)
        return run

    def _model(self, model: Any) -> Any:
        model.artifact_location = _reachable(self.db_uri, model.artifact_location)
        return model


class GuardedRegistryStore(SqlRegistryStore):  # type: ignore[misc]
    """Lets a protected alias or the Production stage go only where the ledger says, and never lets it vanish."""

    def __init__(self, uri: str) -> None:
        guarded = GuardedUri.parse(uri)
        create_store(guarded.database)
        super().__init__(guarded.database)
        self._ledger = Ledger(guarded.ledger)
        self._alias = guarded.alias

    def get_model_version_download_uri(self, name: str, version: str | int) -> str:
        return _reachable(self.db_uri, super().get_model_version_download_uri(name, version))

    def create_model_version(
        self, name: str, source: str, run_id: str | None = None, tags: Any = None, *rest: Any, **options: Any
    ) -> Any:
        """A copy of a version has not been judged, so it does not get the original's verdict."""
        kept = tags and [tag for tag in tags if not tag.key.startswith("fairgate.")]
        return super().create_model_version(name, source, run_id, kept, *rest, **options)

    def set_registered_model_alias(self, name: str, alias: str, version: str | int) -> None:
        with refusing():
            if self._is_protected(name, alias):
                self._require_chosen(name, version)
        super().set_registered_model_alias(name, alias, version)

    def delete_registered_model_alias(self, name: str, alias: str) -> None:
        with refusing():
            if self._is_protected(name, alias) and not is_withdrawn(self._ledger, name):
                raise RefusedError(f"Deleting @{alias} would take the live version away. Use `fairgate withdraw`.")
        super().delete_registered_model_alias(name, alias)

    def transition_model_version_stage(
        self, name: str, version: str | int, stage: str, archive_existing_versions: bool
    ) -> Any:
        with refusing():
            if get_canonical_stage(stage) == STAGE_PRODUCTION:
                self._require_chosen(name, version)
            else:
                self._require_free_to_leave_production(name, self._number(name, version))
        return super().transition_model_version_stage(name, version, stage, archive_existing_versions)

    def delete_model_version(self, name: str, version: str | int) -> None:
        with refusing():
            number = self._number(name, version)
            if number in chosen_versions(self._ledger, name) | self._aliased(name):
                raise RefusedError(f"Version {number} of {name} is live. Promote another, or roll back, first.")
            self._require_free_to_leave_production(name, number)
        super().delete_model_version(name, version)

    def rename_registered_model(self, name: str, new_name: str) -> Any:
        with refusing():
            self._require_ungoverned(name, "Renaming")
            if self._ledger.last("evaluation", model=new_name):
                raise RefusedError(f"The ledger's decisions on {new_name} are about another model's versions.")
        return super().rename_registered_model(name, new_name)

    def delete_registered_model(self, name: str) -> None:
        with refusing():
            self._require_ungoverned(name, "Deleting")
        super().delete_registered_model(name)

    def set_registered_model_tag(self, name: str, tag: Any) -> None:
        self._require_no_disguise(name, tag)
        super().set_registered_model_tag(name, tag)

    def set_model_version_tag(self, name: str, version: str | int, tag: Any) -> None:
        self._require_no_disguise(name, tag)
        super().set_model_version_tag(name, version, tag)

    def _require_no_disguise(self, name: str, tag: Any) -> None:
        """MLflow's clients take whatever has this tag for a prompt, and no longer find it as a model."""
        with refusing():
            if tag.key == IS_PROMPT_TAG_KEY and self._ledger.last("evaluation", model=name):
                raise RefusedError(f"{name} is a gated model, so it cannot be marked as a prompt.")

    def _number(self, name: str, version: str | int) -> str:
        """As MLflow reads it: "02" is version 2."""
        return str(self.get_model_version(name, version).version)

    def _is_protected(self, name: str, alias: str) -> bool:
        if alias.lower() in (DEFAULT_ALIAS, self._alias.lower()):
            return True
        judged, moved = self._ledger.last("evaluation", model=name), live_move(self._ledger, name)
        recorded = [judged and judged.read(Evaluation).alias, moved and moved.read(AliasChange).alias]
        return alias.lower() in [each.lower() for each in recorded if each]

    def _aliased(self, name: str) -> set[str]:
        aliases = self.get_registered_model(name).aliases
        return {str(version) for alias, version in aliases.items() if self._is_protected(name, alias)}

    def _in_production(self, name: str) -> list[str]:
        """Lowest first. The stage resolves to the last."""
        with self.ManagedSessionMaker() as session:
            staged = self._get_query(session, SqlModelVersion).filter_by(name=name, current_stage=STAGE_PRODUCTION)
            return [str(row.version) for row in staged.order_by(SqlModelVersion.version)]

    def _require_chosen(self, name: str, version: str | int) -> None:
        number = self._number(name, version)
        eligibility = current_eligibility(self._ledger, name, number).require()
        if number not in chosen_versions(self._ledger, name):
            raise RefusedError(f"Every move is recorded in the ledger. Run `fairgate promote {number}`.")
        roots = ArtifactRoot(os.environ.get(SERVED_ARTIFACTS, "")), ArtifactRoot.beside(self.db_uri)
        location = self.get_model_version_download_uri(name, number)
        if not location.startswith("runs:/") and eligibility.seal.subject not in [
            r.sealed_name(location) for r in roots
        ]:
            raise RefusedError(f"The ledger's decision on version {number} of {name} is about other files.")

    def _require_free_to_leave_production(self, name: str, number: str) -> None:
        staged = self._in_production(name)
        if staged[-1:] != [number] or is_withdrawn(self._ledger, name):
            return
        move = unfinished_move(self._ledger, name) or live_move(self._ledger, name)
        if move is None or staged[-2:-1] != [move.version]:
            raise RefusedError(f"Version {number} is what {name}'s Production stage serves. Promote another first.")
        self._require_chosen(name, move.version)

    def _require_ungoverned(self, name: str, doing: str) -> None:
        if self._aliased(name) or self._in_production(name):
            raise RefusedError(f"{doing} {name} would take its live version away.")
        if self._ledger.last("evaluation", model=name):
            raise RefusedError(f"{doing} {name} would free version numbers that the ledger's decisions refer to.")
