"""The one record that every form of a card is drawn from. Nothing in it describes a small group."""

import hashlib
from datetime import UTC, date, datetime
from typing import Literal

from pydantic import Field

from fairgate.gate.disclosure import Disclosure
from fairgate.gate.redaction import Redactor
from fairgate.records.evaluation import Dossier, Waiver
from fairgate.records.monitoring import Alert
from fairgate.records.sharing import SharedEvaluation, disclosure_of, share, share_remark, share_waiver
from fairgate.records.study import StudyReport, StudyTable

NOTICE = "This document presents evidence. It does not certify compliance with any law or standard."

Standing = Literal[
    "live", "live_in_breach", "live_on_waiver", "live_without_clearance", "cleared", "held", "blocked", "retired"
]


class Card(Dossier):
    """A model version's evidence and history, with small groups concealed."""

    format: Literal[1] = 1
    notice: str = NOTICE
    as_of: date = Field(description="The day on which the standing was true.")
    standing: Standing
    missing_fields: tuple[str, ...] = Field(description="The fields of card.toml that have no answer.")
    evaluation: SharedEvaluation

    @property
    def title(self) -> str:
        return self.evaluation.prose.title or self.evaluation.model

    @property
    def lasting_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.lasts]

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.lasting_alerts if alert.id not in self.acknowledged]

    @property
    def valid_waivers(self) -> list[Waiver]:
        return [waiver for waiver in self.waivers if waiver.expires >= self.as_of]

    @property
    def waived_until(self) -> date | None:
        """The last day on which every waived check is still covered. None if that day has passed."""
        ends: dict[str, date] = {}
        for waiver in sorted(self.waivers, key=lambda waiver: waiver.expires):
            ends |= dict.fromkeys(waiver.checks, waiver.expires)
        return min(ends.values()) if ends and min(ends.values()) >= self.as_of else None


def card_of(dossier: Dossier, today: date | None = None, min_group_size: int = 1) -> Card:
    disclosure = disclosure_of(dossier.evaluation, min_group_size)
    redactor, prose = disclosure.redactor, dossier.evaluation.prose
    alerts = {alert.id: _alert(alert, disclosure) for alert in dossier.alerts}
    concealed = {
        "evaluation": share(dossier.evaluation, disclosure),
        "evaluations": tuple(share_remark(past, "reason", disclosure) for past in dossier.evaluations),
        "approvals": tuple(share_remark(approval, "comment", disclosure) for approval in dossier.approvals),
        "waivers": tuple(share_waiver(waiver, dossier.evaluation, disclosure) for waiver in dossier.waivers),
        "moves": tuple(share_remark(move, "reason", disclosure) for move in dossier.moves),
        "alerts": tuple(alerts.values()),
        "acknowledged": tuple(alerts[seen].id for seen in dossier.acknowledged if seen in alerts),
        "studies": tuple(_study(study, redactor) for study in dossier.studies),
    }
    return Card(
        **dict(dossier) | concealed,
        as_of=today or datetime.now(UTC).date(),
        standing=_standing(dossier),
        missing_fields=tuple(prose.missing(type(prose).model_fields)),
    )


def _standing(dossier: Dossier) -> Standing:
    passed = dossier.evaluation.decision.verdict == "pass"
    if dossier.live and dossier.obstacles:
        return "live_without_clearance"
    if dossier.live and any(alert.kind == "breach" and alert.lasts for alert in dossier.alerts):
        return "live_in_breach"
    if dossier.live:
        return "live" if passed else "live_on_waiver"
    if any(move.version == dossier.evaluation.version for move in dossier.moves):
        return "retired"
    if dossier.obstacles or not (passed or dossier.waivers):
        return "held" if passed else "blocked"
    return "cleared"


def _alert(alert: Alert, disclosure: Disclosure) -> Alert:
    groups = {"group": alert.group, "reference": alert.reference}
    if not any(name is not None and disclosure.is_small(alert.attribute, name) for name in groups.values()):
        # Drift is measured from the evaluation's own figures, so it could give a rounded one exactly.
        quotes = alert.kind == "drift" or disclosure.redactor.mentions_small(alert.message)
        return share_remark(alert, "message", disclosure) if quotes else alert
    names = {role: disclosure.name(alert.attribute, name) for role, name in groups.items()}
    message = "The details are withheld, as they concern a group with few people or none in the evaluation."
    # An id may be made from the group's name.
    digest = hashlib.sha256(str((alert.window, alert.kind, alert.metric, alert.attribute, names)).encode()).hexdigest()
    return alert.model_copy(update={**names, "message": message, "id": alert.id if names == groups else digest[:12]})


def _study(study: StudyReport, redactor: Redactor) -> StudyReport:
    def sentences(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(redactor.mask(text) if redactor.mentions_small(text) else text for text in texts)

    tables = tuple(_study_table(table, redactor) for table in study.tables if not redactor.mentions_small(table.title))
    return StudyReport(
        title=redactor.rename(study.title),
        findings=sentences(study.findings),
        caveats=sentences(study.caveats),
        tables=tables,
    )


def _study_table(table: StudyTable, redactor: Redactor) -> StudyTable:
    """A row or a column that names a small group keeps its words and loses its figures."""
    small_columns = [redactor.mentions_small(column) for column in table.columns]

    def names_small(row: tuple[object, ...]) -> bool:
        return any(isinstance(cell, str) and redactor.mentions_small(cell) for cell in row)

    rows = []
    for row in sorted(table.rows, key=names_small):  # a row's place would say something of its name or its figures
        small_row = names_small(row)
        rows.append(
            tuple(
                (redactor.mask(cell) if isinstance(cell, str) else None) if small_row or small_column else cell
                for cell, small_column in zip(row, small_columns, strict=True)
            )
        )
    return StudyTable(title=table.title, columns=tuple(map(redactor.rename, table.columns)), rows=tuple(rows))
