"""What goes into MLflow's tracking store: runs, figures, files and new versions."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import LoggedModelStatus, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.privacy.evaluations import share
from fairgate.records.evaluation import Evaluation
from fairgate.records.training import TrainingReport
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.tracking.client import Tracking, ignoring
from fairgate.registry.tracking.run_metrics import metric_key, metrics


class Runs:
    """The experiment has the model's name, and one run for each time that a version is judged."""

    def __init__(self, tracking: Tracking, ledger: Ledger, model: str) -> None:
        self._tracking = tracking
        self._ledger = ledger
        self._model = model
        self._by_version: dict[str, str] = {}
        self._judged: set[str] = set()

    def register(self, folder: Path) -> str:
        """Upload a saved model as the next version."""
        with self._tracking.calling() as client:
            run = client.create_run(self.experiment(client), run_name=self._model).info
            try:
                logged = client.create_logged_model(run.experiment_id, name="model", source_run_id=run.run_id)
                client.log_model_artifacts(logged.model_id, str(folder))
                client.finalize_logged_model(logged.model_id, LoggedModelStatus.READY)
                with ignoring("RESOURCE_ALREADY_EXISTS"):
                    client.create_registered_model(self._model)
                version = self._new_version(client, logged)
                registered = json.dumps([{"name": self._model, "version": version}])
                client.set_logged_model_tags(logged.model_id, {MLFLOW_MODEL_VERSIONS: registered})
            except MlflowException:
                client.set_terminated(run.run_id, "FAILED")
                raise
            client.update_run(run.run_id, name=f"{self._model} v{version}")
            client.set_terminated(run.run_id)
        self._by_version[version] = run.run_id
        return version

    def log(self, evaluation: Evaluation) -> None:
        shared = share(evaluation)
        digests = {"model": shared.model_digest, "data": shared.data.sha256, "policy": shared.policy.digest()}
        # For people who browse MLflow. Anyone can write a tag, so nothing reads these back.
        tags = {"fairgate.verdict": shared.decision.verdict} | {f"fairgate.{k}_digest": v for k, v in digests.items()}
        parameters: dict[str, object] = {"label": shared.label, "data": shared.data.name, "seed": shared.data.seed}
        if training := shared.training:
            chosen = [each.parameters for each in training.candidates if each.name == training.chosen]
            parameters.update(*chosen[:1], chosen=training.chosen, objective=training.objective)
            parameters.update({metric_key("cutoff", group): value for group, value in training.cutoffs.items()})
        if shared.version in self._judged:  # a run's parameters cannot change
            del self._by_version[shared.version]
        with self._tracking.calling() as client:
            run = self._run(client, shared.version)
            self._judged.add(shared.version)
            _log(client, run, metrics(shared.decision), parameters)
            for key, value in tags.items():
                client.set_tag(run, key, value)
            client.set_model_version_tag(self._model, shared.version, "fairgate.verdict", shared.decision.verdict)
            if shared.training:
                self._log_candidates(client, run, shared.training)
        self.attach(shared.version, {"decision.json": shared.decision.model_dump_json(indent=1)})

    def log_monitoring(self, version: str, figures: Mapping[str, float], step: int) -> None:
        """All of a version's monitoring goes into one run."""
        tag = "fairgate.monitored_version"
        with self._tracking.calling() as client:
            experiment, name = self.experiment(client), f"{self._model} v{version} monitor"
            runs = client.search_runs([experiment], f"tags.`{tag}` = '{version}'", max_results=1)
            run = (runs[0] if runs else client.create_run(experiment, run_name=name, tags={tag: version})).info.run_id
            _log(client, run, figures, {}, step)
            client.set_terminated(run)

    def attach(self, version: str, files: Mapping[str, str | bytes]) -> None:
        with TemporaryDirectory() as folder, self._tracking.calling() as client:
            for name, content in files.items():
                write_whole(Path(folder, name), content)
            client.log_artifacts(self._run(client, version), folder)

    def _new_version(self, client: Any, logged: Any) -> str:
        """A project that moves to another MLflow keeps its ledger, so numbers that the ledger knows are passed over."""
        while True:
            source, run = logged.artifact_location, logged.source_run_id
            version = str(client.create_model_version(self._model, source, run, model_id=logged.model_id).version)
            if self._ledger.last("evaluation", model=self._model, version=version) is None:
                return version
            with ignoring("PERMISSION_DENIED"):
                client.delete_model_version(self._model, version)

    def _run(self, client: Any, version: str) -> str:
        if version not in self._by_version:
            run = client.create_run(self.experiment(client), run_name=f"{self._model} v{version} gate").info.run_id
            client.set_terminated(run)
            self._by_version[version] = run
        return self._by_version[version]

    def experiment(self, client: Any) -> str:
        if client.get_experiment_by_name(self._model) is None:
            with ignoring("RESOURCE_ALREADY_EXISTS"):
                client.create_experiment(self._model)
        experiment = client.get_experiment_by_name(self._model)
        if experiment.lifecycle_stage != "active":
            raise InputError(f"MLflow's experiment {self._model!r} was deleted. Restore it, or rename the model.")
        return str(experiment.experiment_id)

    def _log_candidates(self, client: Any, parent: str, report: TrainingReport) -> None:
        experiment = self.experiment(client)
        for candidate in report.candidates:
            tags = {"mlflow.parentRunId": parent, "fairgate.chosen": str(candidate.name == report.chosen).lower()}
            tags |= {"fairgate.dropped": candidate.dropped} if candidate.dropped else {}
            run = client.create_run(experiment, run_name=candidate.name, tags=tags).info.run_id
            figures = candidate.model_dump(include={"balanced_accuracy", "accuracy", "pass_probability"})
            figures |= {metric_key("worst", rule): value for rule, value in candidate.worst.items()}
            kind = {"learner": candidate.learner, "mitigation": candidate.mitigation}
            _log(client, run, figures, kind | candidate.parameters)
            client.set_terminated(run)


def _log(
    client: Any, run: str, figures: Mapping[str, float | None], parameters: Mapping[str, object], step: int = 0
) -> None:
    now = int(time.time() * 1000)
    client.log_batch(
        run,
        metrics=[Metric(key, value, now, step) for key, value in figures.items() if value is not None],
        params=[Param(key, str(value)) for key, value in parameters.items() if value is not None],
    )
