"""The report on a version's alternatives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairgate import cards, pages
from fairgate.cards.card import card_of
from fairgate.cards.formats.forms import ALTERNATIVES
from fairgate.cards.sections.alternatives import finding, operating_point, report_of, why_chosen
from fairgate.errors import InputError
from fairgate.gate.decision import Estimate
from fairgate.project import ProjectFiles
from fairgate.records.alternatives import Alternative, IssuedReport
from fairgate.registry.governance.events import record_events
from fairgate.registry.governance.queries import read_version


@dataclass(frozen=True, repr=False)
class AlternativesReport:
    """In a notebook it shows as its page."""

    model: str
    version: str
    finding: str
    reasons: list[str]  # for the choice
    operating_point: str
    alternatives: tuple[Alternative, ...]  # the incumbent first
    dropped: dict[str, str]  # the candidates that were not measured in full, each with the reason
    page: Path

    def to_dict(self) -> dict[str, Any]:
        """Each figure is a plain number, with its bounds under `intervals`."""

        def flat(each: Alternative) -> dict[str, Any]:
            figures = {name: value for name, value in each if isinstance(value, Estimate)}
            intervals = {name: [value.low, value.high] for name, value in figures.items()}
            return (
                each.model_dump(mode="json") | {name: e.value for name, e in figures.items()} | {"intervals": intervals}
            )

        return vars(self) | {"alternatives": list(map(flat, self.alternatives)), "page": str(self.page)}

    def __repr__(self) -> str:
        return f"<AlternativesReport: {self.finding}>"

    def _repr_html_(self) -> str:
        return pages.framed(self.page.read_text(encoding="utf-8"), "Alternatives", 900)


def issue_report(files: ProjectFiles, version: str | None) -> AlternativesReport:
    card = card_of(read_version(files, version), min_group_size=files.policy.card.min_group_size)
    number, training = card.evaluation.version, card.evaluation.training
    if not (training and (report := report_of(card))):
        raise InputError(
            f"Version {number} has no alternatives on record: `fairgate run` finds them, for a label with two classes. "
            'To search from your own model, set estimator = "FILE.py:FUNCTION" under [search] in fairgate.toml.'
        )
    record_events(files, number, IssuedReport(evaluation=card.entry, figures=report.digest(), finding=finding(report)))
    return AlternativesReport(
        card.evaluation.model,
        number,
        finding(report),
        why_chosen(card, report),
        operating_point(report),
        report.alternatives,
        {each.name: each.dropped for each in training.candidates if each.dropped},
        cards.publish(files, number).with_name(ALTERNATIVES),
    )
