"""Alerts and studies as they may be shared."""

import hashlib

from fairgate.privacy.disclosure import Disclosure
from fairgate.privacy.evaluations import share_remark
from fairgate.privacy.redaction import Redactor
from fairgate.records.monitoring import Alert
from fairgate.records.study import StudyReport, StudyTable


def share_alert(alert: Alert, disclosure: Disclosure) -> Alert:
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


def share_study(study: StudyReport, redactor: Redactor) -> StudyReport:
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
