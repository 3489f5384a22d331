"""Signs a decision into the ledger."""

import secrets
import shutil
import subprocess
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

import fairgate
from fairgate import validation
from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Evaluation
from fairgate.registry.evaluation import judged_rows
from fairgate.registry.evaluation.data_fingerprint import DataFingerprint, next_attempt
from fairgate.registry.evaluation.pooling import PooledDataset
from fairgate.registry.evaluation.scored_dataset import Incumbent, ScoredDataset
from fairgate.registry.evaluation.submission import Submission
from fairgate.registry.governance.policy_changes import adopt
from fairgate.registry.governance.stand_ins import outline
from fairgate.registry.ledger.payloads import Attempt, Seal
from fairgate.registry.ledger.store import Ledger, Writer
from fairgate.registry.packaging.folders import installed_versions
from fairgate.schema import Record


def unseen_rows(project: ProjectFiles, ledger: Ledger, substance: str, rows: pd.DataFrame) -> Flags:
    """A model trained here is never judged on the people that it was trained on."""
    unseen = np.ones(len(rows), dtype=bool)
    for entry in ledger.find("evaluation", subject=substance):
        seal = ledger.entry(entry.number - 1)
        if not (trained_on := seal.read(Seal).trained_on if seal else ()):
            continue
        # A clone does not remember the split, but draws the same one from the same data.
        for redraw in (False, True):
            data, is_crossed = (evaluation := entry.read(Evaluation)).data, evaluation.cross_fitting is not None
            split = data.sha256 if is_crossed else data.split or data.seed or 0
            is_drawn = redraw and isinstance(split, int)
            unseen[unseen] = validation.untrained_rows(project, rows[unseen], split, redraw=is_drawn)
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
    repeated = ledger.last("attempt", subject=seal.trial)
    continues = version if isinstance(scored, PooledDataset) and scored.earlier else None
    attempt = next_attempt(ledger, name, source, scored.data.sha256, besides=continues)
    attempt = repeated.read(Attempt).number if repeated else attempt
    if isinstance(scored, PooledDataset):
        scored.require_current(ledger, version)
        if before := scored.earlier and scored.earlier.read(Evaluation):
            reports = {"training": before.training, "explanations": before.explanations}
    else:
        scored = scored.beside(incumbent)
    decision, pooling = scored.judge(evidence := scored.count(), attempt, incumbent)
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
        cross_fitting=scored.cross_fitting,
        pooling=pooling,
        salt=secrets.token_hex(16),
        **reports,
    )
    judged_rows.keep(judged_rows.kept_at(project, version, seal.trial), scored.to_keep())
    if not repeated:
        blocked, sketches = decision.verdict != "pass", source.sketches()
        counted = Attempt(
            number=decision.attempt, blocked=blocked, data=scored.data.sha256, sketches=sketches, rows=source.rows
        )
        writer.append("attempt", name, version, counted, subject=seal.trial)
    if not ledger.last("probe", model=name, version=version):
        writer.append("probe", name, version, *submission.identity(ledger, name))
    if decision.verdict == "fail":  # so that failed models are found without reading every evaluation
        writer.append("failure", name, version, Record())
    writer.append("seal", name, version, seal.model_copy(update={"outline": outline(evaluation)}), subject=location)
    entry = writer.append("evaluation", name, version, evaluation, subject=submission.substance)
    if evidence.can_be_stored:
        stored = evidence.anonymous(policy.card.min_group_size).to_record()
        writer.append("evidence", name, version, stored, subject=str(entry.number))
    return evaluation


def _code_revision(project: ProjectFiles) -> str | None:
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout.strip() or None
