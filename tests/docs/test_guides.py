"""The README's commands and the guides run as written, on the whole of each public data set."""

import json
from xml.etree import ElementTree

import pytest

from fairgate import registry
from fairgate.project import ProjectFiles
from tests.guides import REPOSITORY, blocks, run_page, run_script

pytestmark = pytest.mark.slow


def test_the_readme_promotes_the_example(tmp_path):
    printed = run_page("README.md", tmp_path)
    assert "version 1 of synthetic-memory-clinic is live" in printed
    assert "The ledger is intact" in printed


def test_a_model_from_elsewhere_is_gated_and_its_alerts_answered(tmp_path, real_data, command):
    pages = ("docs/guides/gate-in-ci.md", "docs/guides/answer-an-alert.md")
    environment = {"ADULT": str(real_data / "adult.csv.gz"), "EXAMPLES": str(REPOSITORY / "examples")}
    printed = run_script("".join(block for page in pages for block in blocks(page, "sh")), tmp_path, environment)
    project = ProjectFiles.open(tmp_path / "income")

    assert "conflict with the labels" in printed
    plain, debiased = (registry.read_version(project, version) for version in ("1", "2"))
    assert [check.id for check in plain.evaluation.decision.checks if check.status == "fail"] == [
        "protected_attributes_at_decision:sex"
    ]
    assert debiased.live and debiased.evaluation.decision.attempt == 2
    assert ElementTree.parse(project.root / "gate.xml").find("testsuite").get("failures") == "0"

    alerts = json.loads(command("alerts", "--all", "--json", "--project", project.root).out)["alerts"]
    assert all(alert["acknowledged"] for alert in alerts)
    assert {(alert["kind"], *alert["columns"]) for alert in alerts} == {("data_drift", "relationship")}
    assert "the policy is broken in 2 of 4 checks" in printed


def test_a_reviewer_excludes_waives_and_approves(tmp_path, real_data):
    printed = run_page("docs/guides/review-and-sign.md", tmp_path, {"DIABETES": str(real_data / "diabetes130.csv.gz")})
    dossier = registry.read_version(ProjectFiles.open(tmp_path / "readmission"), "live")

    assert "Unknown/Invalid (3 rows)" in printed and "The bundle is intact" in printed
    assert dossier.evaluation.decision.verdict == "inconclusive"
    (waiver,), (approval,) = dossier.waivers, dossier.approvals
    assert waiver.signer == approval.signer == "reviewer"
    assert {check.split(":")[2] for check in waiver.checks} <= {"Asian", "Hispanic", "Other"}
