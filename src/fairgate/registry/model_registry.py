"""One project's models: registering, judging and promoting them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairgate import validation
from fairgate.errors import InputError, RefusedError
from fairgate.gate.decision import Decision, Look
from fairgate.project import ProjectFiles
from fairgate.records.data import DataVersion
from fairgate.records.evaluation import Evaluation
from fairgate.records.explanations import Explanations
from fairgate.records.interface import OutputOptions
from fairgate.records.training import BeforeAndAfter, TrainingReport
from fairgate.registry.governance.eligibility import latest_eligibility
from fairgate.registry.governance.policy_changes import adopt
from fairgate.registry.governance.promotion import Promoter
from fairgate.registry.governance.queries import gated_as, judged_version, read_eligibility
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.moves import last_move_of
from fairgate.registry.ledger.payloads import Copied, Seal
from fairgate.registry.locations import mlflow_uris, open_ledger
from fairgate.registry.packaging.digests import folder_digest, substance_digest
from fairgate.registry.tracking.client import ModelFiles, Tracking
from fairgate.registry.tracking.runs import Runs

if TYPE_CHECKING:
    import pandas as pd

    from fairgate.models import Model
    from fairgate.registry.evaluation.predictor import Predictor
    from fairgate.registry.evaluation.submission import Submission
    from fairgate.registry.interface.inputs import RawRows
    from fairgate.training.cross_fitting import CrossFitted


class Registry:
    def __init__(self, project: ProjectFiles) -> None:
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
        self.ledger.check_tail()
        self.ledger.check_cards()
        with self.ledger.writing(self.key) as writer:
            adopt(writer, self.project)
        with self.tracking.calling() as client:
            client.search_registered_models(max_results=1)  # asking for a model not yet made is a 403 under passwords

    def next_attempt(self, source: "pd.DataFrame") -> int:
        from fairgate.registry.evaluation.data_fingerprint import DataFingerprint, next_attempt

        return next_attempt(self.ledger, self.project.config.name, DataFingerprint(source))

    def register(self, model: "Model", rows: "pd.DataFrame") -> str:
        """Save a model as the next version. Its probe is made up from `rows`, which are like those it will get."""
        from fairgate.registry.evaluation.submission import Submission
        from fairgate.registry.interface.inputs import RawRows
        from fairgate.registry.packaging.folders import write_model

        write_model(model, (saved := ModelFiles()).folder)
        submission = Submission.of(self.project, saved, RawRows.of(rows), OutputOptions(), is_version=False)
        return self.runs.register(submission.copy.folder)

    def evaluate(
        self,
        model: str | int | Path,
        rows: "pd.DataFrame | RawRows",
        *,
        data: DataVersion,
        source: "pd.DataFrame | None" = None,
        training: TrainingReport | None = None,
        before_and_after: BeforeAndAfter | None = None,
        explanations: Explanations | None = None,
        threshold: float | None = None,
        output: str | None = None,
        classes: Sequence[str] = (),
        cross_fitted: "CrossFitted | None" = None,
        add: bool = False,
        explains: bool = False,
    ) -> Evaluation:
        """Judge the saved files of a version, or of any model URI, on `rows`, which are drawn from `source`.

        A model is copied in as a new version, unless it is one already whose files give the gated decisions.
        """
        from fairgate.registry.evaluation.champions import incumbent_of
        from fairgate.registry.evaluation.data_fingerprint import DataFingerprint
        from fairgate.registry.evaluation.evaluate import record_evaluation
        from fairgate.registry.evaluation.explaining import explain_scored
        from fairgate.registry.evaluation.pooling import PooledDataset
        from fairgate.registry.evaluation.scored_dataset import ScoredDataset
        from fairgate.registry.evaluation.submission import Submission
        from fairgate.registry.interface.inputs import RawRows

        name, key = self.project.config.name, self.key
        model = gated_as(self.ledger, name, str(model)) if add and str(model).isdigit() else model
        self.ledger.check_tail()
        uri = f"models:/{name}/{model}" if str(model).isdigit() else str(model)
        found_under, given, location = self.tracking.resolve(uri)
        copy, sample = self.tracking.copy(location), rows if isinstance(rows, RawRows) else RawRows.of(rows)
        if found_under != name and (given := self._version_holding(copy)):
            _, _, location = self.tracking.resolve(f"models:/{name}/{given}")
        self._refuse_other_files(given, folder_digest(copy.folder))
        reading = OutputOptions(threshold, output, tuple(classes))
        submission = self._as_judged(given, copy, reading) if add else None
        submission = submission or Submission.of(self.project, copy, sample, reading, is_version=given is not None)
        sketched = DataFingerprint(sample.clean if source is None else source)
        if not training:
            sample, data = self._fit_to_judge(submission, sample, data)
        scored = ScoredDataset.of(self.project, submission.predictor, sample, data)
        if cross_fitted:
            scored = scored.cross_fitted(cross_fitted.chosen, cross_fitted.record(submission.predictor.predict))
        version, model_digest = given, folder_digest(submission.copy.folder)
        if not submission.is_version or version is None:
            scored.decide(scored.count())  # bad input must leave no version behind
            self.prepare()
            version, model_digest = self._copy_in(submission)
            _, _, location = self.tracking.resolve(f"models:/{name}/{version}")
        if explains and not (add or submission.predictor.is_ours):
            explanations = explain_scored(scored, submission.predictor, sample)
        incumbent = incumbent_of(scored, version, sample, self.ledger, self.tracking)
        if add:
            scored = PooledDataset.adding(scored, incumbent, self.ledger, version)
            if scored.changes_nothing:
                return latest_eligibility(self.ledger, name, version).evaluation
            incumbent = incumbent and incumbent_of(scored, version, None, self.ledger, self.tracking)
        place = version, model_digest, self.tracking.root.sealed_name(self.tracking.storage(location))
        reports = {"training": training, "before_and_after": before_and_after, "explanations": explanations}
        trained_on = sketched if cross_fitted or not training else sketched.without(DataFingerprint(sample.clean))
        seal = Seal(
            trial=scored.digest, trained_on=(*trained_on.sketches(), *trained_on.rough_sketches()) if training else ()
        )
        with self.ledger.writing(key) as writer:
            self._refuse_other_files(version, model_digest)
            evaluation = record_evaluation(writer, submission, scored, incumbent, sketched, place, seal, **reports)
            if given not in (None, version):
                writer.append("copy", name, given or "", Copied(version=version))
        return self._logged(evaluation)

    def add_logs(self, version: str, sample: "RawRows", data: DataVersion) -> tuple[Decision, Look]:
        """Pool a shadow's logged answers with its evidence. Only a look that was due, or a failure, is entered."""
        from fairgate.registry.evaluation.champions import incumbent_of
        from fairgate.registry.evaluation.data_fingerprint import DataFingerprint
        from fairgate.registry.evaluation.evaluate import record_evaluation
        from fairgate.registry.evaluation.pooling import PooledDataset
        from fairgate.registry.evaluation.scored_dataset import ScoredDataset
        from fairgate.registry.evaluation.submission import Submission

        current = latest_eligibility(self.ledger, self.project.config.name, version)
        submission = Submission(self.tracking.verified_copy(current.evaluation), self.predictor(version), True)
        if submission.predictor.columns_read(sample):
            sample, data = self._fit_to_judge(submission, sample, data)
        logged = ScoredDataset.of_logs(self.project, submission.predictor, sample, data)
        incumbent = incumbent_of(logged, version, None, self.ledger, self.tracking)
        pooled = PooledDataset.adding(logged, incumbent, self.ledger, version, "logs")
        decision, pooling = pooled.judge(pooled.count(), 1, incumbent)
        if pooled.changes_nothing:
            return current.decision, pooling.look
        if pooling.look.progress >= 1 or decision.verdict == "fail":
            place, source = (
                (version, current.evaluation.model_digest, current.seal.subject),
                DataFingerprint(sample.clean),
            )
            with self.ledger.writing(self.key) as writer:
                entered = record_evaluation(
                    writer, submission, pooled, incumbent, source, place, Seal(trial=pooled.digest)
                )
            decision = self._logged(entered).decision
        return decision, pooling.look

    def _logged(self, evaluation: Evaluation) -> Evaluation:
        """With any earlier failure, so that MLflow never shows a pass that does not count."""
        decision = read_eligibility(self.ledger, evaluation.model, evaluation.version).decision
        self.runs.log(evaluation := evaluation.model_copy(update={"decision": decision}))
        return evaluation

    def evaluate_on(self, model: Any, data: Any, **reading: Any) -> Evaluation:
        """`model` is a version, a URI or a fitted estimator, and `data` a file or a frame."""
        from fairgate.registry.interface.inputs import RawRows
        from fairgate.registry.packaging.estimators import save_estimator

        rows, version = validation.read_held_out(self.project, data, needs_labels=not reading.get("add"))
        sample = RawRows(rows.frame, rows.as_written(), rows.is_typed).with_column(self.project.config.data.label)
        if not isinstance(model, str | Integral | os.PathLike):
            save_estimator(model, (saved := ModelFiles()).folder, gives_scores=reading.get("threshold") is not None)
            model = saved.folder
        return self.evaluate(model, sample, data=version, explains=True, **reading)

    def predictor(self, version: str | int | None = None) -> "Predictor":
        """A judged version, or "live", for study. Its files are checked, but it may be one that was blocked."""
        from fairgate.registry.evaluation.predictor import Predictor
        from fairgate.registry.serving.loading import load_version

        name = self.project.config.name
        evaluation = latest_eligibility(self.ledger, name, judged_version(self.ledger, name, version)).evaluation
        return Predictor(load_version(self.ledger, evaluation, self.tracking.verified_copy(evaluation)))

    def attach_card(self, version: str, card: Mapping[str, str], others: Mapping[str, bytes] | None = None) -> None:
        """Put the card's files, and others such as plots, in the version's run. The model's own stay as they are."""
        self.runs.attach(version, {**{f"card/{name}": text for name, text in card.items()}, **(others or {})})

    def promote(self, version: str | int | None = None) -> str:
        """Make a version live, by default the one judged last. Raises `RefusedError` with what stands in the way."""
        name = self.project.config.name
        number = (
            judged_version(self.ledger, name, None) if version is None else gated_as(self.ledger, name, str(version))
        )
        if version is None and last_move_of(self.ledger, name, number) == "withdrawal":
            raise RefusedError(f"Version {number} was withdrawn. To put it back, name it: `fairgate promote {number}`.")
        with self.ledger.writing(self.key) as writer:
            return Promoter(self.project, writer, self.tracking).promote(number)

    def rollback(self, reason: str | None = None, *, leaving: str | None = None) -> str:
        """Return to the last version whose decision still holds. With `leaving`, only if that version is live."""
        leaving = leaving and judged_version(self.ledger, self.project.config.name, leaving)
        with self.ledger.writing(self.key) as writer:
            return Promoter(self.project, writer, self.tracking).rollback(reason, leaving)

    def withdraw(self, reason: str) -> str:
        """Take the live version down, with nothing in its place."""
        with self.ledger.writing(self.key) as writer:
            return Promoter(self.project, writer, self.tracking).withdraw(reason)

    def _as_judged(self, version: str | None, copy: ModelFiles, reading: OutputOptions) -> "Submission | None":
        """Rows that are added may lack the labels or the groups from which its interface was worked out."""
        from fairgate.registry.evaluation.submission import Submission

        judged = version and self.ledger.last("evaluation", model=self.project.config.name, version=version)
        if not judged or judged.format == 1 or not reading.agrees_with((saved := self.predictor(version)).interface):
            return None
        return Submission(copy, saved, True)

    def _fit_to_judge(
        self, submission: "Submission", sample: "RawRows", data: DataVersion
    ) -> "tuple[RawRows, DataVersion]":
        """Without copies, and without the people that the model was trained on here."""
        from fairgate.registry.evaluation.evaluate import unseen_rows

        read = [sample.find(each.name) for each in submission.predictor.interface.inputs]
        kept, notes = validation.originals(self.project, sample.clean, list(filter(None, read)))
        unseen = unseen_rows(self.project, self.ledger, submission.substance, sample.clean)
        if trained := int((~unseen).sum()):
            notes.append(
                f"{trained:,} of the {len(unseen):,} rows were left out: they are on the training side of the split."
            )
        if not notes:
            return sample, data
        return sample.take(kept & unseen), data.model_copy(update={"notes": (*data.notes, *notes)})

    def _version_holding(self, copy: ModelFiles) -> str | None:
        """A judged version can be named by any of its URIs."""
        from fairgate.registry.packaging.folders import original_in

        files = folder_digest(copy.folder)
        for entry in reversed(self.ledger.find("evaluation", subject=substance_digest(original_in(copy.folder)))):
            if entry.model == self.project.config.name and (earlier := entry.read(Evaluation)).model_digest == files:
                with suppress(RefusedError):
                    self.tracking.verified_copy(earlier)
                    return entry.version
        return None

    def _copy_in(self, submission: "Submission") -> tuple[str, str]:
        """The version and its digest. The same files, asked in the same way, are copied in once."""
        name = self.project.config.name
        judged = {e.version: e for e in self.ledger.find("evaluation", subject=submission.substance) if e.model == name}
        for entry in reversed(judged.values()):
            evaluation = entry.read(Evaluation)
            if evaluation.format > 1 and evaluation.threshold == submission.predictor.interface.threshold:
                with suppress(RefusedError):
                    if submission.is_held_in(self.tracking.verified_copy(evaluation)):
                        return entry.version, evaluation.model_digest
        return self.runs.register(submission.copy.folder), folder_digest(submission.copy.folder)

    def _refuse_other_files(self, version: str | None, model_digest: str) -> None:
        """Otherwise gating overwritten files would make them live without a promotion."""
        earlier = version and self.ledger.last("evaluation", model=self.project.config.name, version=version)
        if earlier and earlier.read(Evaluation).model_digest != model_digest:
            raise InputError(
                f"The ledger already holds a decision on other files as version {version} of {earlier.model}. "
                "They were overwritten, or this MLflow is not the ledger's. Register the model as a new version."
            )
