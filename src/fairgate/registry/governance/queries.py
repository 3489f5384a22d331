"""A version's whole story, from the ledger alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from fairgate.errors import InputError
from fairgate.records.evaluation import Acknowledgement, Move, PastEvaluation, VersionRecord
from fairgate.records.looks import Settlement
from fairgate.records.monitoring import Alert, MonitoringSummary
from fairgate.records.study import StudyReport
from fairgate.registry.governance.eligibility import (
    Eligibility,
    current_eligibility,
    latest_eligibility,
    shadow_version,
)
from fairgate.registry.ledger.moves import live_move, moves, ordered_by
from fairgate.registry.ledger.payloads import AliasChange, Copied, SetAside
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import open_ledger

if TYPE_CHECKING:
    from fairgate.gate.evidence import Evidence
    from fairgate.project import ProjectFiles


def judged_version(ledger: Ledger, model: str, version: str | int | None) -> str:
    """`version` is a number, "live", or None for the one judged last."""
    if version == "live":
        entry, lack = live_move(ledger, model), f"No version of {model} has been promoted."
    elif version is None:
        entry, lack = ledger.last("evaluation", model=model), f"No version of {model} has been judged."
    else:
        number = str(version).removeprefix("v")
        entry = ledger.last("evaluation", model=model, version=number) or ledger.last(
            "evaluation", model=model, version=gated_as(ledger, model, number)
        )
        lack = f"Version {version} of {model} has not been judged."
    if entry is None:
        raise InputError(f"{lack} `fairgate run` and `fairgate gate` judge models; `fairgate history` lists them.")
    return entry.version


def gated_as(ledger: Ledger, model: str, version: str) -> str:
    """The version itself, unless gating it last gave another: one with the same model and its new cut-off."""
    last = ledger.last("evaluation", "copy", model=model, version=version.removeprefix("v"))
    return last.read(Copied).version if last and last.kind == "copy" else version.removeprefix("v")


def read_version(project: "ProjectFiles", version: str | int | None = None) -> VersionRecord:
    ledger, model = open_ledger(project), project.config.name
    return record_of(ledger, model, judged_version(ledger, model, version))


def read_versions(project: "ProjectFiles") -> list[VersionRecord]:
    """For each model in the ledger, its live version, or else the one judged last."""
    ledger = open_ledger(project)
    shown = (live_move(ledger, model) or ledger.last("evaluation", model=model) for model in ledger.models())
    return [record_of(ledger, entry.model, entry.version) for entry in shown if entry]


def read_eligibility(ledger: Ledger, model: str, version: str) -> Eligibility:
    """Of the version's current evaluation, which for the live version need not be the one that keeps it live."""
    live = live_move(ledger, model)
    return replace(latest_eligibility(ledger, model, version), move=live if live and live.version == version else None)


def record_of(ledger: Ledger, model: str, version: str) -> VersionRecord:
    ledger.check_tail()
    head = ledger.head()
    ledger = ledger.before(head.entries + 1)  # so that the head vouches for all that is read
    eligibility = current_eligibility(ledger, model, version)
    latest = read_eligibility(ledger, model, version)
    latest = eligibility if latest.entry == eligibility.entry and latest.rules == eligibility.rules else latest
    signer, live = latest.rules.policy.approval.signer, live_move(ledger, model)
    monitoring = ledger.last("monitoring", model=model, version=version)
    acknowledgements = ledger.find("acknowledgement", model=model, version=version)
    studies = [entry for each in ("", version) for entry in ledger.find("study", model=model, version=each)]
    reports = [entry.read(StudyReport) for entry in sorted(studies, key=lambda entry: entry.number)]
    alerts = [entry.read(Alert) for entry in ledger.find("alert", model=model, version=version)]
    return VersionRecord(
        evaluation=latest.evaluation.model_copy(update={"prose": latest.prose, "decision": latest.decision}),
        entry=latest.entry.number,
        evaluations=tuple(_past_evaluations(latest)),
        live=live is not None and live.version == version,
        obstacles=eligibility.obstacles,
        approvals=eligibility.approvals,
        waivers=eligibility.waivers,
        rejections=eligibility.rejections,
        moves=tuple(
            Move(
                kind=cast(Any, entry.kind),
                version=entry.version,
                time=entry.when,
                signer=signer(ordered_by(ledger, entry)),
                reason=entry.read(AliasChange).reason,
            )
            for entry in moves(ledger, model)
        ),
        monitoring=monitoring.read(MonitoringSummary) if monitoring else None,
        alerts=tuple({alert.id: alert for alert in alerts}.values()),
        acknowledged=tuple(dict.fromkeys(entry.read(Acknowledgement).alert for entry in acknowledgements)),
        studies=tuple({report.title: report for report in reports}.values()),
        is_shadow=shadow_version(ledger, model) == version,
        settlements=tuple(settlements(ledger, model, version).values()),
        ledger_entries=head.entries,
        ledger_head=head.hash,
    )


def settlements(ledger: Ledger, model: str, version: str) -> dict[tuple[str, str], Settlement]:
    """The last for each provisional group."""
    found = (entry.read(Settlement) for entry in ledger.find("settlement", model=model, version=version))
    return {(each.attribute, each.group): each for each in found}


def _past_evaluations(eligibility: Eligibility) -> Iterator[PastEvaluation]:
    record = eligibility.record
    standing_failures, same = {failure.entry for failure in record.failures}, set(record.same_cut_off)
    for entry, evaluation in record.evaluations.items():
        ruling, verdict = record.set_aside(entry), evaluation.decision.verdict
        effect: Any = "lifted" if verdict == "fail" and entry not in standing_failures else "counts"
        effect = "overruled" if verdict != "fail" and standing_failures else effect
        effect = "set_aside" if ruling else effect if entry in same else "other_cut_off"
        yield PastEvaluation(
            entry=entry.number,
            time=entry.when,
            model=entry.model,
            version=entry.version,
            data=evaluation.data.name,
            threshold=evaluation.threshold,
            verdict=verdict,
            effect=effect,
            signer=eligibility.rules.policy.approval.signer(ruling.key) if ruling else None,
            reason=ruling.read(SetAside).reason if ruling else None,
        )


def stored_evidence(ledger: Ledger, evaluation: int) -> "Evidence | None":
    """That of the evaluation in this entry. Format 1 stored none."""
    from fairgate.gate.evidence import Evidence, StoredEvidence

    entry = ledger.last("evidence", subject=str(evaluation))
    return entry and Evidence.from_record(entry.read(StoredEvidence))
