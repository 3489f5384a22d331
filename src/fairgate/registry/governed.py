"""One project's models: registering, judging and promoting them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from fairgate import validation
from fairgate.errors import InputError, RefusedError
from fairgate.files import digest
from fairgate.project import Project
from fairgate.records.data import DataVersion
from fairgate.records.evaluation import Evaluation
from fairgate.records.explanations import Explanations
from fairgate.records.training import BeforeAndAfter, TrainingReport
from fairgate.registry.contents import Seal
from fairgate.registry.keys import Key
from fairgate.registry.locations import mlflow_uris, open_ledger
from fairgate.registry.policies import adopt
from fairgate.registry.promotion import Mover
from fairgate.registry.reading import judged_version
from fairgate.registry.runs import Runs
from fairgate.registry.standing import latest_standing
from fairgate.registry.tracking import Copy, Tracking

if TYPE_CHECKING:
    import pandas as pd

    from fairgate.models import Model
    from fairgate.registry.judging import Trial
    from fairgate.registry.predicting import Predictor


class Fetched(NamedTuple):
    name: str | None  # where the model is registered
    version: str | None
    location: str
    copy: Copy


class Registry:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.ledger = open_ledger(project)
        self.tracking_uri, self.registry_uri = mlflow_uris(project)
        self.tracking = Tracking(self.tracking_uri, self.registry_uri)
        self.runs = Runs(self.tracking, self.ledger, project.config.name)

    @cached_property
    def key(self) -> Key:
        return Key.open()

    def prepare(self) -> None:
        """Find out before any training whether the key, the ledger, the policy and MLflow will do."""
        with self.ledger.writing(self.key) as writer:
            adopt(writer, self.project)
        with self.tracking.calling() as client:
            client.search_registered_models(max_results=1)  # asking for a model not yet made is a 403 under passwords

    def next_attempt(self, source: "pd.DataFrame") -> int:
        from fairgate.registry.attempts import Source, next_attempt

        return next_attempt(self.ledger, Source(source))

    def register(self, model: "Model") -> str:
        """Save a model as the next version. Its parameters and candidates are logged when it is judged."""
        from fairgate.registry.packaging import write_model

        with TemporaryDirectory() as folder:
            write_model(model, Path(folder))
            return self.runs.register(Path(folder))

    def evaluate(
        self,
        model: str | int,
        rows: "pd.DataFrame",
        *,
        data: DataVersion,
        source: "pd.DataFrame | None" = None,
        training: TrainingReport | None = None,
        before_and_after: BeforeAndAfter | None = None,
        explanations: Explanations | None = None,
        threshold: float | None = None,
        output: str | None = None,
        fetched: Fetched | None = None,
    ) -> Evaluation:
        """Judge the saved files of a version, or of any model URI, on `rows`, which are drawn from `source`.

        A model that is not yet a version of the project's model is copied in as one.
        """
        from fairgate.registry.attempts import Source
        from fairgate.registry.judging import enter, try_out, unseen_rows

        name, key = self.project.config.name, self.key
        found_under, version, location, copy = fetched or self._fetch(model)
        sketched = Source(rows if source is None else source)
        if not training:
            validation.refuse_repeats(self.project, rows)
            rows, data = unseen_rows(self.project, self.ledger, copy, rows, data)
        trial = try_out(self.project, copy, rows, data, threshold, output)
        if found_under != name or version is None:
            trial.decide()  # bad input must leave no version behind
            self.prepare()
            version = self._copy_in(trial, copy)
            _, _, location = self.tracking.resolve(f"models:/{name}/{version}")
        sealed = self.tracking.root.sealed_name(self.tracking.storage(location))
        reports = {"training": training, "before_and_after": before_and_after, "explanations": explanations}
        seal = Seal(trial=trial.digest, trained_on=sketched.without(Source(rows)).sketches() if training else ())
        with self.ledger.writing(key) as writer:
            self._refuse_other_files(version, trial)
            evaluation = enter(writer, trial, sketched, version, sealed, seal, **reports)
        self.runs.log(evaluation)
        return evaluation

    def evaluate_file(
        self, model: str | int, file: Path, *, threshold: float | None = None, output: str | None = None
    ) -> Evaluation:
        from fairgate.registry.packaging import text_inputs

        sha256, fetched = digest(file), self._fetch(model)
        rows, data = validation.read_version(self.project, file, sha256, text_inputs(fetched.copy.folder))
        return self.evaluate(model, rows, data=data, threshold=threshold, output=output, fetched=fetched)

    def predictor(self, version: str | int | None = None) -> "Predictor":
        """A judged version, or "live", for study. Its files are checked, but it may be one that was blocked."""
        from fairgate.registry.loading import load_copy
        from fairgate.registry.predicting import Predictor

        name = self.project.config.name
        evaluation = latest_standing(self.ledger, name, judged_version(self.ledger, name, version)).evaluation
        return Predictor(load_copy(self.tracking.verified_copy(evaluation)), self.project, evaluation.output)

    def attach(self, version: str, files: Mapping[str, str | bytes]) -> None:
        """Put files, such as plots and the card, in the version's run. The model's own files stay as they are."""
        self.runs.attach(version, files)

    def promote(self, version: str | int | None = None) -> str:
        """Make a version live, by default the one judged last. Raises `RefusedError` with what stands in the way."""
        number = judged_version(self.ledger, self.project.config.name, None) if version is None else str(version)
        with self.ledger.writing(self.key) as writer:
            return Mover(self.project, writer, self.tracking).promote(number.removeprefix("v"))

    def rollback(self, reason: str | None = None, *, leaving: str | None = None) -> str:
        """Return to the last version whose decision still holds. With `leaving`, only if that version is live."""
        leaving = leaving and judged_version(self.ledger, self.project.config.name, leaving)
        with self.ledger.writing(self.key) as writer:
            return Mover(self.project, writer, self.tracking).rollback(reason, leaving)

    def _fetch(self, model: str | int) -> Fetched:
        uri = f"models:/{self.project.config.name}/{model}" if str(model).isdigit() else str(model)
        name, version, location = self.tracking.resolve(uri)
        return Fetched(name, version, location, self.tracking.copy(location))

    def _copy_in(self, trial: "Trial", copy: Copy) -> str:
        name = self.project.config.name
        for entry in reversed(self.ledger.find("evaluation", subject=trial.substance)):
            if entry.model == name and (earlier := entry.read(Evaluation)).model_digest == trial.model_digest:
                with suppress(RefusedError):
                    self.tracking.verified_copy(earlier)
                    return entry.version
        return self.runs.register(copy.folder)

    def _refuse_other_files(self, version: str, trial: "Trial") -> None:
        """Otherwise gating overwritten files would make them live without a promotion."""
        earlier = self.ledger.last("evaluation", model=self.project.config.name, version=version)
        if earlier and earlier.read(Evaluation).model_digest != trial.model_digest:
            raise InputError(
                f"The ledger already holds a decision on other files as version {version} of {earlier.model}. "
                "They were overwritten, or this MLflow is not the ledger's. Register the model as a new version."
            )
