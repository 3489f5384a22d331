"""Judges a saved model on rows, and signs the result into the ledger."""

import hashlib
import secrets
import shutil
import subprocess
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

import fairgate
from fairgate import gate, tables, validation
from fairgate.errors import InputError
from fairgate.gate import Check, Decision
from fairgate.gate.checks.near_perfect import near_perfect_check
from fairgate.gate.evidence import Evidence
from fairgate.metrics.arrays import Flags
from fairgate.project import ProjectFiles
from fairgate.records.data import DataVersion
from fairgate.records.evaluation import Champion, Evaluation
from fairgate.registry.evaluation.data_fingerprint import DataFingerprint, next_attempt
from fairgate.registry.evaluation.predictor import Predictor
from fairgate.registry.evaluation.submission import Submission, offered_to_models
from fairgate.registry.governance.policy_changes import adopt, judging_digest
from fairgate.registry.governance.stand_ins import outline
from fairgate.registry.interface.inputs import RawRows
from fairgate.registry.ledger.payloads import Attempt, Seal
from fairgate.registry.ledger.store import Ledger, Writer
from fairgate.registry.packaging.folders import installed_versions
from fairgate.schema import Record
from fairgate.tasks import task_of
from fairgate.training.task import EvaluationSet

_PREDICTION, _SCORE, _CHAMPION = "fairgate prediction", "fairgate score", "fairgate champion"
# An audit may pass on selection rates alone. A model may not go live on them: a coin would do as well.
_UNLABELLED = Check(
    id="above_chance",
    metric="balanced_accuracy",
    scope="overall",
    status="inconclusive",
    reason="With no labels, nothing shows that the model is better than chance.",
)
_NOT_RESCORED = "The champion could not be scored on these rows, so its figures are from other rows."


@dataclass(frozen=True)
class Incumbent:
    """The live version, beside a challenger."""

    champion: Champion
    meets_policy: bool
    decisions: Any = None  # for the challenger's rows; None where it could not be scored on them


@dataclass(frozen=True)
class ScoredDataset:
    """One model's answers on one set of rows."""

    project: ProjectFiles
    data: DataVersion
    cases: EvaluationSet
    table: pd.DataFrame
    classes: tuple[str, ...]
    threshold: float | None
    flaws: tuple[Check, ...] = ()

    @classmethod
    def of(
        cls, project: ProjectFiles, predictor: Predictor, sample: RawRows, data: DataVersion, only: Flags | None = None
    ) -> Self:
        """With `only`, the other rows go unanswered, and the model is not tested for flaws."""
        cases = task_of(project.config, project.policy).evaluation_set(sample.clean)
        inputs = predictor.inputs(offered_to_models(project, sample))
        # A row with no feature is refused once the model is live, so here too it gets no decision.
        rows = np.flatnonzero(~predictor.model.is_empty(inputs) & (True if only is None else only))
        if not len(rows):
            raise InputError("No row has a value for any of the model's features.")
        given = inputs.iloc[rows].reset_index(drop=True)
        answers = predictor.ask(given)
        if unanswered := int(pd.isna(answers.decisions).sum()):
            raise InputError(f"The model gave no answer for {unanswered:,} of {len(rows):,} rows.")
        columns = {
            _PREDICTION: answers.decisions,
            _SCORE: predictor.positive_scores(answers, project.config.data.positive),
        }
        answered = {
            name: pd.Series(values, index=rows).reindex(cases.positions).to_numpy()
            for name, values in columns.items()
            if values is not None
        }
        flaws = tuple(predictor.flaws(project, sample, given, answers)) if only is None else ()
        if only is None and data.training_rows is None:  # a run's held-out rows are like those it was trained on
            flaws += tuple(predictor.blank_inputs(given))
        classes = predictor.classes if predictor.is_ours else ()
        return cls(project, data, cases, _beside(cases.rows, answered), classes, predictor.interface.threshold, flaws)

    @property
    def decisions(self) -> Any:
        return self.table[_PREDICTION].to_numpy()

    @cached_property
    def digest(self) -> str:
        """The same answers on the same rows under the same rules are the same trial, and get no second chance."""
        rows = pd.util.hash_pandas_object(self.table, index=False).sort_values().to_numpy()
        terms = f"{self.data.sha256} {judging_digest(self.project.policy)} {self.project.config.roles.digest()}"
        return hashlib.sha256(terms.encode() + rows.tobytes()).hexdigest()

    def answered_only(self) -> Self:
        return replace(self, table=self.table[self.table[_PREDICTION].notna()])

    def count(self, incumbent: Incumbent | None = None) -> Evidence:
        policy, settings = self.project.policy, self.project.config.data
        paired = incumbent is not None and incumbent.decisions is not None
        columns = tables.Columns(
            label=self.cases.label,
            prediction=_PREDICTION,
            score=_SCORE if _SCORE in self.table else None,
            weight=settings.weight,
            subject=self.project.subject,
            champion=_CHAMPION if paired else None,
        )
        table = _beside(self.table, {_CHAMPION: incumbent.decisions}) if incumbent and paired else self.table
        positive = settings.positive if self.cases.label or not self.classes else self.classes[-1]
        return tables.count(table, columns, policy.attributes, positive=positive, classes=self.classes, unanswered=True)

    def decide(self, evidence: Evidence, attempt: int = 1, incumbent: Incumbent | None = None) -> Decision:
        policy, paired = self.project.policy, evidence.champion is not None
        beside: dict[str, Any] = {}
        if incumbent:
            beside = {"champion": incumbent.champion.decision, "champion_meets_policy": incumbent.meets_policy}
        decision = gate.decide(evidence, policy, attempt=attempt, **beside)
        checks = [*self.flaws, *filter(None, [None if policy.accept_near_perfect else near_perfect_check(decision)])]
        checks += decision.checks if paired else map(_in_doubt, decision.checks)
        if not decision.has_labels and not any(check.id.startswith(_UNLABELLED.id) for check in decision.open_checks):
            checks.append(_UNLABELLED)
        cut_off = self.threshold is not None and f"Judged at a cut-off of {self.threshold:g}."
        remarks = [*(flaw.reason for flaw in self.flaws), *self.data.notes, self.cases.note, cut_off]
        if incumbent and incumbent.champion.rescored and incumbent.champion.decision.verdict == "fail":
            remarks.append(
                f"The live version, {incumbent.champion.version}, would fail on these rows. Gate it on them too."
            )
        remarks += [_NOT_RESCORED] * bool(incumbent and not paired)
        return decision.with_checks(checks).model_copy(update={"notes": (*filter(None, remarks), *decision.notes)})


def _beside(rows: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    return pd.concat([rows, pd.DataFrame(columns, index=rows.index)], axis=1)


def _in_doubt(check: Check) -> Check:
    """Other rows may have been easier, so a lag behind figures from them fails nothing."""
    if not (check.against_champion and check.status == "fail"):
        return check
    return check.model_copy(update={"status": "inconclusive", "blocking": True, "reason": _NOT_RESCORED})


def unseen_rows(project: ProjectFiles, ledger: Ledger, substance: str, rows: pd.DataFrame) -> Flags:
    """A model trained here is never judged on the people that it was trained on."""
    unseen = np.ones(len(rows), dtype=bool)
    for entry in ledger.find("evaluation", subject=substance):
        seal = ledger.entry(entry.number - 1)
        if not (trained_on := seal.read(Seal).trained_on if seal else ()):
            continue
        # A clone does not remember the split, but draws the same one from the same data.
        for redraw in (False, True):
            seed = entry.read(Evaluation).data.seed or 0
            unseen[unseen] = validation.untrained_rows(project, rows[unseen], seed, redraw=redraw)
            if not unseen.any() or not (overlaps := any(map(DataFingerprint(rows[unseen]).resembles, trained_on))):
                break
        if not unseen.any() or overlaps:
            raise InputError("The model was trained on many of these rows. Judge it on rows that it has not seen.")
    return unseen


def record_evaluation(
    writer: Writer,
    submission: Submission,
    scored: ScoredDataset,
    incumbent: Incumbent | None,
    source: DataFingerprint,
    place: tuple[str, str, str],
    seal: Seal,
    **reports: Any,
) -> Evaluation:
    """Decided under the ledger's lock, so that attempts made side by side are each counted.

    `place` is the version, the digest of its files, and where they are.
    """
    project, ledger, (version, model_digest, location) = scored.project, writer.ledger, place
    name, policy, interface = project.config.name, adopt(writer, project).policy, submission.predictor.interface
    repeated = ledger.last("attempt", subject=scored.digest)
    attempt = repeated.read(Attempt).number if repeated else next_attempt(ledger, source, scored.data.sha256)
    decision = scored.decide(evidence := scored.count(incumbent), attempt, incumbent)
    evaluation = Evaluation(
        time=datetime.now(UTC),
        model=name,
        version=version,
        model_digest=model_digest,
        alias=project.config.registry.alias,
        label=project.config.data.label,
        label_basis=scored.cases.basis,
        data=scored.data,
        policy=policy,
        decision=decision,
        submitter=policy.approval.signer(writer.key.public),
        threshold=interface.threshold,
        output=interface.output,
        codes=interface.codes,
        prose=project.prose,
        code_revision=_code_revision(project),
        packages={"fairgate": fairgate.__version__} | installed_versions(),
        champion=incumbent.champion if incumbent else None,
        salt=secrets.token_hex(16),
        **reports,
    )
    if not repeated:
        blocked = decision.verdict != "pass"
        counted = Attempt(number=attempt, blocked=blocked, data=scored.data.sha256, sketches=source.sketches())
        writer.append("attempt", name, version, counted, subject=scored.digest)
    if not ledger.last("probe", model=name, version=version):
        writer.append("probe", name, version, *submission.identity(ledger, name))
    if decision.verdict == "fail":  # so that failed models are found without reading every evaluation
        writer.append("failure", name, version, Record())
    writer.append("seal", name, version, seal.model_copy(update={"outline": outline(evaluation)}), subject=location)
    entry = writer.append("evaluation", name, version, evaluation, subject=submission.substance)
    stored = evidence.anonymous(policy.card.min_group_size).to_record()
    writer.append("evidence", name, version, stored, subject=str(entry.number))
    return evaluation


def _code_revision(project: ProjectFiles) -> str | None:
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout.strip() or None
