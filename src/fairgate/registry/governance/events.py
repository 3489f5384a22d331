"""Enters what the monitor, the studies and the search for alternatives found."""

from typing import TYPE_CHECKING

from fairgate.records.alternatives import IssuedReport
from fairgate.records.evaluation import Acknowledgement
from fairgate.records.looks import Settlement
from fairgate.records.monitoring import Alert, AlertTrend, MonitoringSummary
from fairgate.records.study import StudyReport
from fairgate.registry.governance.queries import judged_version
from fairgate.registry.ledger.chain import Kind
from fairgate.registry.ledger.keys import Key
from fairgate.registry.locations import open_ledger

if TYPE_CHECKING:
    from fairgate.project import ProjectFiles

Finding = Alert | AlertTrend | Acknowledgement | MonitoringSummary | Settlement | StudyReport | IssuedReport


def record_events(project: "ProjectFiles", version: str | int | None, *records: Finding) -> list[Finding]:
    """Enter records about a version, or with None about every version. Returns those that were not there already."""
    ledger, model = open_ledger(project), project.config.name
    about = "" if version is None else judged_version(ledger, model, version)
    entered = []
    with ledger.writing(Key.open()) as writer:
        for record in records:
            kind, subject = _filing(record)
            last = ledger.last(kind, model=model, version=about, subject=subject)
            if last is None or last.content != record.model_dump_json():
                writer.append(kind, model, about, record, subject)
                entered.append(record)
    return entered


def _filing(record: Finding) -> tuple[Kind, str]:
    if isinstance(record, Alert):
        return "alert", record.id
    if isinstance(record, AlertTrend):
        return "trend", record.alert
    if isinstance(record, Acknowledgement):
        return "acknowledgement", record.alert
    if isinstance(record, IssuedReport):
        return "alternatives", str(record.evaluation)
    if isinstance(record, Settlement):
        return "settlement", f"{record.attribute}: {record.group}"
    return ("study", record.title) if isinstance(record, StudyReport) else ("monitoring", "")
