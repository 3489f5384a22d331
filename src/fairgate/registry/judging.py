"""Judges a saved model on rows, and signs the result into the ledger."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pandas as pd

import fairgate
from fairgate import validation
from fairgate.auditing import audit
from fairgate.errors import FairgateError, InputError
from fairgate.gate import Check, Decision
from fairgate.gate.deciding import verdict_of
from fairgate.models import modes
from fairgate.project import Project
from fairgate.records.data import DataVersion
from fairgate.records.evaluation import Champion, Evaluation
from fairgate.registry.attempts import Source, next_attempt
from fairgate.registry.contents import Attempt, Seal
from fairgate.registry.digests import folder_digest, substance_digest
from fairgate.registry.ledger import Ledger, Writer
from fairgate.registry.loading import load_copy
from fairgate.registry.packaging import installed_versions, require_self_contained
from fairgate.registry.policies import adopt, judging_digest
from fairgate.registry.predicting import Predictor
from fairgate.registry.standing import live_move, live_standing
from fairgate.registry.tracking import Copy

_PREDICTION, _SCORE = "fairgate prediction", "fairgate score"
# An audit may pass on selection rates alone. A model may not go live on them: a coin would do as well.
_UNLABELLED = Check(
    id="above_chance",
    metric="balanced_accuracy",
    scope="overall",
    status="inconclusive",
    reason="With no labels, nothing shows that the model is better than chance.",
)


@dataclass(frozen=True)
class Trial:
    """One model's answers on one set of rows."""

    project: Project
    data: DataVersion
    model_digest: str
    substance: str
    cases: modes.Judged
    table: pd.DataFrame
    classes: tuple[str, ...]
    threshold: float | None
    output: str | None
    flaws: tuple[Check, ...]

    @cached_property
    def digest(self) -> str:
        """The same answers on the same rows under the same rules are the same trial, and get no second chance."""
        project, settings = self.project, self.project.config.data
        roles = (self.cases.label, settings.positive, project.subject, settings.weight, self.threshold)
        rows = pd.util.hash_pandas_object(self.table, index=False).sort_values().to_numpy()
        terms = f"{self.data.sha256} {judging_digest(project.policy)} {roles}"
        return hashlib.sha256(terms.encode() + rows.tobytes()).hexdigest()

    def decide(self, attempt: int = 1, champion: Decision | None = None) -> Decision:
        settings = self.project.config.data
        decision = audit(
            self.table,
            label=self.cases.label,
            prediction=_PREDICTION if _PREDICTION in self.table else None,
            score=_SCORE if _SCORE in self.table else None,
            threshold=self.threshold,
            positive=settings.positive if self.cases.label or not self.classes else self.classes[-1],
            classes=self.classes,
            policy=self.project.policy,
            weight=settings.weight,
            subject=self.project.subject,
            attempt=attempt,
            champion=champion,
        ).decision
        cut_off = self.threshold is not None and f"Judged with scores of {self.threshold:g} or more as positive."
        remarks = (*(flaw.reason for flaw in self.flaws), *self.data.notes, self.cases.note, cut_off)
        checks = (*self.flaws, *decision.checks)
        if not decision.has_labels and not any(check.id.startswith(_UNLABELLED.id) for check in decision.open_checks):
            checks += (_UNLABELLED,)
        notes = (*filter(None, remarks), *decision.notes)
        return decision.model_copy(update={"verdict": verdict_of(checks), "checks": checks, "notes": notes})


def try_out(
    project: Project, copy: Copy, rows: pd.DataFrame, data: DataVersion, threshold: float | None, output: str | None
) -> Trial:
    require_self_contained(copy.folder)
    model_digest, substance = folder_digest(copy.folder), substance_digest(copy.folder)
    cases = modes.judged(rows, project.config, project.policy)
    predictor = Predictor(_load(copy), project, output)
    answers = predictor.ask(predictor.inputs(cases.inputs))
    gives_scores = answers.outputs.dtype.kind == "f" and (answers.outputs % 1 > 0).any()
    if threshold is None and gives_scores:
        raise InputError("The model gives scores, not classes. Say with --threshold from which score on it means yes.")
    if threshold is not None and 0 < threshold < 1 and answers.probabilities is not None and not gives_scores:
        raise InputError(
            "The model answers with classes, so --threshold would not reach its probabilities. Leave it out, or log "
            'the model with pyfunc_predict_fn="predict_proba" and name the positive class\'s column with --output.'
        )
    columns = {_PREDICTION: answers.outputs, _SCORE: predictor.scores(answers)}
    if threshold is not None:
        columns = {_SCORE: answers.outputs}
    answered = {name: values[cases.positions] for name, values in columns.items() if values is not None}
    flaws = tuple(predictor.flaws(cases.inputs, answers))
    classes = predictor.classes if predictor.is_ours else ()
    table = cases.rows.assign(**answered)
    return Trial(project, data, model_digest, substance, cases, table, classes, threshold, output, flaws)


def unseen_rows(
    project: Project, ledger: Ledger, copy: Copy, rows: pd.DataFrame, data: DataVersion
) -> tuple[pd.DataFrame, DataVersion]:
    """A model trained here is never judged on the people that it was trained on. A note says how many rows that is."""
    given = len(rows)
    for entry in ledger.find("evaluation", subject=substance_digest(copy.folder)):
        seal = ledger.entry(entry.number - 1)
        if not (trained_on := seal.read(Seal).trained_on if seal else ()):
            continue
        # A clone does not remember the split, but draws the same one from the same data.
        for redraw in (False, True):
            rows = validation.untrained_rows(project, rows, entry.read(Evaluation).data.seed or 0, redraw=redraw)
            if rows.empty or not (overlaps := any(map(Source(rows).resembles, trained_on))):
                break
        if rows.empty or overlaps:
            raise InputError("The model was trained on many of these rows. Judge it on rows that it has not seen.")
    if len(rows) == given:
        return rows, data
    note = f"{given - len(rows):,} of the {given:,} rows were left out: they are on the training side of the split."
    return rows, data.model_copy(update={"notes": (*data.notes, note)})


def enter(
    writer: Writer, trial: Trial, source: Source, version: str, location: str, seal: Seal, **reports: Any
) -> Evaluation:
    """Decided under the ledger's lock, so that attempts made side by side are each counted."""
    project, ledger = trial.project, writer.ledger
    name, policy = project.config.name, adopt(writer, project).policy
    repeated = ledger.last("attempt", subject=trial.digest)
    attempt = repeated.read(Attempt).number if repeated else next_attempt(ledger, source, trial.data.sha256)
    champion = _champion(ledger, name, version)
    decision = trial.decide(attempt, champion.decision if champion else None)
    evaluation = Evaluation(
        time=datetime.now(UTC),
        model=name,
        version=version,
        model_digest=trial.model_digest,
        alias=project.config.registry.alias,
        label=project.config.data.label,
        label_basis=trial.cases.basis,
        data=trial.data,
        policy=policy,
        decision=decision,
        submitter=policy.approval.signer(writer.key.public),
        threshold=trial.threshold,
        output=trial.output,
        prose=project.prose,
        code_revision=_code_revision(project),
        packages={"fairgate": fairgate.__version__} | installed_versions(),
        champion=champion,
        **reports,
    )
    if not repeated:
        blocked = decision.verdict != "pass"
        counted = Attempt(number=attempt, blocked=blocked, data=trial.data.sha256, sketches=source.sketches())
        writer.append("attempt", name, version, counted, subject=trial.digest)
    writer.append("seal", name, version, seal, subject=location)
    writer.append("evaluation", name, version, evaluation, subject=trial.substance)
    return evaluation


def _load(copy: Copy) -> Any:
    try:
        return load_copy(copy)
    except FairgateError:
        raise
    except Exception as error:  # a model from anywhere can fail in any way
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"MLflow cannot load the model here ({type(error).__name__}: {cause}).") from None


def _champion(ledger: Ledger, model: str, challenger: str) -> Champion | None:
    live = live_move(ledger, model)
    if live is None:
        return None
    evaluation = live_standing(ledger, live).evaluation
    if live.version == challenger:
        return evaluation.champion
    return Champion(version=live.version, decision=evaluation.decision, policy=evaluation.policy)


def _code_revision(project: Project) -> str | None:
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout.strip() or None
