"""A decision for CI systems, with small groups concealed as on a card."""

from xml.etree.ElementTree import Element, SubElement

from fairgate import pages
from fairgate.gate import Check, wording
from fairgate.privacy.evaluations import share
from fairgate.records.evaluation import VersionRecord


def junit(version_record: VersionRecord) -> str:
    """A test case for each check. One that is inconclusive and blocks is a failure, since CI passes skipped tests."""
    evaluation = share(version_record.evaluation)
    checks = evaluation.decision.checks
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"fairgate.{evaluation.model}.v{evaluation.version}", errors="0")
    for check in checks:
        case = SubElement(suite, "testcase", classname=f"{evaluation.model}.{check.metric}", name=check.id)
        if check.holds_back:
            SubElement(case, "failure", type=check.status, message=wording.describe(check))
        elif check.status != "pass":
            SubElement(case, "skipped", message=wording.describe(check))
    for name, path in {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}.items():
        suite.set(name, str(len(suite.findall(path))))
    return pages.to_xml(root)


def summary(version_record: VersionRecord) -> str:
    evaluation = share(version_record.evaluation)
    decision = evaluation.decision
    rows = [_row(check) for check in wording.worst_checks(decision)]
    steps = list(dict.fromkeys([*version_record.obstacles, *wording.next_steps(decision)]))
    blocks: list[pages.Block] = [
        pages.Text(wording.verdict_sentence(decision)),
        pages.Table("The worst case under each rule", wording.CHECK_COLUMNS, rows),
        *([pages.Bullets(steps)] if steps else []),
    ]
    data = f"{'synthetic data, ' if evaluation.data.synthetic else ''}{evaluation.data.name}"
    return pages.to_markdown(
        pages.Page(
            kind="Fairness gate",
            title=f"{evaluation.model}, version {evaluation.version}: {decision.verdict}",
            subtitle=f"Judged on {data}, at attempt {decision.attempt}.",
            opening=blocks,
            sections=[],
            footer=f"Ledger head {version_record.head}",
        )
    )


def _row(check: Check) -> list[pages.Cell]:
    return [pages.Status(check.status, check.status), *wording.check_cells(check)]
