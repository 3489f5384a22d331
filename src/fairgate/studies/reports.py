"""A study's results, and the page that shows them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairgate import pages
from fairgate.files import write_whole
from fairgate.metrics.arrays import Flags, Integers
from fairgate.project import ProjectFiles
from fairgate.records.study import StudyReport, StudyTable

FOLDER = "studies"
Cell = str | int | float | None


@dataclass(frozen=True)
class Study:
    name: str  # of its files
    report: StudyReport  # what the ledger keeps and the card shows
    figures: Sequence[pages.Figure] = ()
    details: Sequence[StudyTable] = ()  # tables too long for a card

    def to_dict(self) -> dict[str, object]:
        details = [table.model_dump(mode="json") for table in self.details]
        return self.report.model_dump(mode="json") | {"details": details}


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> StudyTable:
    """Fractions are rounded to three significant digits, and NaN becomes None."""
    return StudyTable(title=title, columns=tuple(columns), rows=tuple(tuple(map(_rounded, row)) for row in rows))


def groups_shown(membership: "pd.Series[str]", people: Integers, fewest: int) -> dict[str, Flags]:
    """The rows of each group that has at least `fewest` people."""
    sizes = pd.Series(people).groupby(membership.to_numpy()).nunique()
    return {str(name): (membership == name).to_numpy() for name in sizes.index[sizes >= fewest]}


def data_caveats(project: ProjectFiles, hidden_groups: int) -> list[str]:
    caveats = ["The data is synthetic, in whole or in part."] if project.config.data.synthetic else []
    if hidden_groups:
        fewest = project.policy.card.min_group_size
        caveats.append(f"{hidden_groups} group(s) are not shown, because a figure would rest on under {fewest} people.")
    return caveats


def write_page(project: ProjectFiles, study: Study) -> Path:
    """As HTML, whose path is returned, and as Markdown."""
    report = study.report
    sections: dict[str, Sequence[pages.Block]] = {
        "Plots": [pages.Gallery(study.figures)] if study.figures else [],
        "Results": [_drawn(one) for one in report.tables],
        "Limits of this study": [pages.Bullets(report.caveats)] if report.caveats else [],
        "Details": [_drawn(one) for one in study.details],
    }
    page = pages.Page(
        kind="Study",
        title=report.title,
        subtitle=project.config.name,
        opening=[pages.Text(report.findings[0], "lead"), *map(pages.Text, report.findings[1:])],
        sections=[pages.Section(title, blocks) for title, blocks in sections.items() if blocks],
    )
    write_whole(project.root / FOLDER / f"{study.name}.md", pages.to_markdown(page))
    return write_whole(project.root / FOLDER / f"{study.name}.html", pages.to_html(page))


def _rounded(cell: Cell) -> Cell:
    if isinstance(cell, float):
        return float(f"{cell:.3g}") if math.isfinite(cell) else None
    return cell


def _drawn(one: StudyTable) -> pages.Table:
    return pages.Table.of_figures(one.title, one.columns, one.rows)
