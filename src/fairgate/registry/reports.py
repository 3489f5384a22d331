"""A decision for CI systems, with small groups concealed as on a card."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fairgate import pages
from fairgate.gate import Check, wording
from fairgate.records.evaluation import Dossier
from fairgate.records.sharing import share

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def junit(dossier: Dossier) -> str:
    """A test case for each check. One that is inconclusive and blocks is a failure, since CI passes skipped tests."""
    evaluation = share(dossier.evaluation)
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
    indent(root)
    return _NOT_IN_XML.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')


def summary(dossier: Dossier) -> str:
    evaluation = share(dossier.evaluation)
    decision = evaluation.decision
    rows = [_row(check) for check in wording.worst_checks(decision)]
    steps = [*dossier.obstacles, *wording.next_steps(decision)]
    blocks: list[pages.Block] = [
        pages.Text(wording.verdict_sentence(decision)),
        pages.Table(
            "The worst case under each rule", ("Status", "Rule", "Worst case", "Value (interval)", "Allowed"), rows
        ),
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
            footer=f"Ledger head {dossier.ledger_entries}:{dossier.ledger_head}",
        )
    )


def _row(check: Check) -> list[pages.Cell]:
    status = pages.Status(check.status, check.status)
    return [status, wording.check_title(check), wording.compared(check), wording.figure(check), wording.allowed(check)]
