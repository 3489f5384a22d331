"""A version's whole story, from the ledger alone."""

from typing import TYPE_CHECKING

from fairgate.errors import InputError
from fairgate.records.evaluation import Acknowledgement, Dossier, Move
from fairgate.records.monitoring import Alert, MonitoringSummary
from fairgate.records.study import StudyReport
from fairgate.registry.contents import Step
from fairgate.registry.entries import Entry
from fairgate.registry.ledger import Ledger
from fairgate.registry.locations import open_ledger
from fairgate.registry.standing import latest_standing, live_move, standing_now

if TYPE_CHECKING:
    from fairgate.project import Project


def judged_version(ledger: Ledger, model: str, version: str | int | None) -> str:
    """`version` is a number, "live", or None for the one judged last."""
    if version == "live":
        entry, lack = live_move(ledger, model), f"No version of {model} has been promoted."
    elif version is None:
        entry, lack = ledger.last("evaluation", model=model), f"No version of {model} has been judged."
    else:
        entry = ledger.last("evaluation", model=model, version=str(version).removeprefix("v"))
        lack = f"Version {version} of {model} has not been judged."
    if entry is None:
        raise InputError(f"{lack} `fairgate run` and `fairgate gate` judge models; `fairgate history` lists them.")
    return entry.version


def moves(ledger: Ledger, model: str) -> list[Entry]:
    entries = ledger.find("promotion", model=model) + ledger.find("rollback", model=model)
    return sorted(entries, key=lambda entry: entry.number)


def dossier(project: "Project", version: str | int | None = None) -> Dossier:
    ledger, model = open_ledger(project), project.config.name
    return read_dossier(ledger, model, judged_version(ledger, model, version))


def dossiers(project: "Project") -> list[Dossier]:
    """For each model in the ledger, its live version, or else the one judged last."""
    ledger = open_ledger(project)
    shown = (live_move(ledger, model) or ledger.last("evaluation", model=model) for model in ledger.models())
    return [read_dossier(ledger, entry.model, entry.version) for entry in shown if entry]


def read_dossier(ledger: Ledger, model: str, version: str) -> Dossier:
    ledger.check_tail()
    head = ledger.head()
    ledger = ledger.before(head.entries + 1)  # so that the head vouches for all that is read
    latest, standing = latest_standing(ledger, model, version), standing_now(ledger, model, version)
    signer, live = latest.rules.policy.approval.signer, live_move(ledger, model)
    monitoring = ledger.last("monitoring", model=model, version=version)
    acknowledgements = ledger.find("acknowledgement", model=model, version=version)
    studies = [entry for each in ("", version) for entry in ledger.find("study", model=model, version=each)]
    reports = [entry.read(StudyReport) for entry in sorted(studies, key=lambda entry: entry.number)]
    alerts = [entry.read(Alert) for entry in ledger.find("alert", model=model, version=version)]
    return Dossier(
        evaluation=latest.evaluation.model_copy(update={"prose": latest.prose}),
        live=live is not None and live.version == version,
        obstacles=standing.obstacles,
        approvals=standing.approvals,
        waivers=standing.waivers,
        moves=tuple(
            Move(
                kind="rollback" if entry.kind == "rollback" else "promotion",
                version=entry.version,
                time=entry.when,
                signer=signer(entry.key),
                reason=entry.read(Step).reason,
            )
            for entry in moves(ledger, model)
        ),
        monitoring=monitoring.read(MonitoringSummary) if monitoring else None,
        alerts=tuple({alert.id: alert for alert in alerts}.values()),
        acknowledged=tuple(dict.fromkeys(entry.read(Acknowledgement).alert for entry in acknowledgements)),
        studies=tuple({report.title: report for report in reports}.values()),
        ledger_entries=head.entries,
        ledger_head=head.hash,
    )
