"""The one record that every form of a card is drawn from. Nothing in it describes a small group."""

from datetime import UTC, date, datetime
from typing import Literal

from pydantic import Field

from fairgate.privacy.evaluations import SharedEvaluation, disclosure_of, share, share_remark, share_waiver
from fairgate.privacy.findings import share_alert, share_study
from fairgate.records.evaluation import VersionRecord, Waiver
from fairgate.records.monitoring import Alert

NOTICE = "This document presents evidence. It does not certify compliance with any law or standard."

LifecycleState = Literal[
    "live",
    "live_in_breach",
    "live_on_waiver",
    "live_without_clearance",
    "cleared",
    "held",
    "blocked",
    "retired",
    "as_judged",
]


class Card(VersionRecord):
    """A model version's evidence and history, with small groups concealed."""

    format: Literal[1] = 1
    notice: str = NOTICE
    as_of: date = Field(description="The day on which the standing was true.")
    standing: LifecycleState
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


def card_of(version_record: VersionRecord, today: date | None = None, min_group_size: int = 1) -> Card:
    disclosure = disclosure_of(version_record.evaluation, min_group_size)
    redactor, prose = disclosure.redactor, version_record.evaluation.prose
    alerts = {alert.id: share_alert(alert, disclosure) for alert in version_record.alerts}
    concealed = {
        "evaluation": share(version_record.evaluation, disclosure),
        "evaluations": tuple(share_remark(past, "reason", disclosure) for past in version_record.evaluations),
        "approvals": tuple(share_remark(approval, "comment", disclosure) for approval in version_record.approvals),
        "waivers": tuple(
            share_waiver(waiver, version_record.evaluation, disclosure) for waiver in version_record.waivers
        ),
        "rejections": tuple(share_remark(each, "reason", disclosure) for each in version_record.rejections),
        "moves": tuple(share_remark(move, "reason", disclosure) for move in version_record.moves),
        "alerts": tuple(alerts.values()),
        "acknowledged": tuple(alerts[seen].id for seen in version_record.acknowledged if seen in alerts),
        "studies": tuple(share_study(study, redactor) for study in version_record.studies),
    }
    return Card(
        **dict(version_record) | concealed,
        as_of=today or datetime.now(UTC).date(),
        standing=_standing(version_record),
        missing_fields=tuple(prose.missing(type(prose).model_fields)),
    )


def as_judged(version_record: VersionRecord) -> Card:
    """With nothing that could stop being true, for a copy that is never written again."""
    kept = version_record.model_dump(include={"entry", "ledger_entries", "ledger_head"})
    bare = VersionRecord(evaluation=version_record.evaluation, live=False, **kept)
    return card_of(bare).model_copy(update={"standing": "as_judged"})


def _standing(version_record: VersionRecord) -> LifecycleState:
    passed = version_record.evaluation.decision.verdict == "pass"
    if version_record.live and version_record.obstacles:
        return "live_without_clearance"
    is_shown_unfair = any(each.verdict == "fail" for each in version_record.settlements)
    if version_record.live and (is_shown_unfair or any(a.kind == "breach" and a.lasts for a in version_record.alerts)):
        return "live_in_breach"
    if version_record.live:
        return "live" if passed and not version_record.waivers else "live_on_waiver"
    if any(move.version == version_record.evaluation.version for move in version_record.moves):
        return "retired"
    if version_record.obstacles or not (passed or version_record.waivers):
        return "held" if passed else "blocked"
    return "cleared"
