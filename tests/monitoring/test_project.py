"""The monitor in a project: its state, its alerts and what they set off, against a real ledger and MLflow."""

import json
import logging
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import fairgate
from fairgate import monitoring, registry
from fairgate.monitoring.alerting import webhook
from fairgate.monitoring.ingest import aggregate
from fairgate.project import ProjectFiles
from fairgate.registry.governance import eligibility
from fairgate.workers import using_workers
from tests.monitoring.logs import day, kinds
from tests.monitoring.projects import NOW, edit, judge, overruled, promote, watch, write

pytestmark = pytest.mark.slow
BREACH = [("breach", "disparate_impact")]


def findings(found):
    """All but the ids, which stay as they were first given."""
    content = found.to_dict()
    alerts = [{key: value for key, value in alert.items() if key != "id"} for alert in content["alerts"]]
    return alerts, content["checks"], content["label_coverage"], content["rows"]


def afresh(root, promoted):
    """One run over the same files, in a project that has never been monitored."""
    other = shutil.copytree(promoted[0], root.with_name("afresh"))
    for folder in ("logs", "outcomes"):
        if (root / folder).exists():
            shutil.copytree(root / folder, other / folder)
    return watch(other)


def set_policy(root, order):
    edit(root / "governance/policy.toml", 'on_breach = "alert"', f'on_breach = "{order}"')


def test_late_copied_corrected_and_removed_files_give_what_one_run_gives(root, promoted, traffic, hook):
    rows = overruled(traffic)
    write(root, rows, [0, 6, 9])
    write(root, rows, [0, 3], labels=True)
    rows[:500].assign(prediction="other").drop(columns="diagnosis").to_csv(root / "logs/resent.csv", index=False)
    assert {"no_data", "duplicates", "disparate_impact"} <= {alert.metric for alert in watch(root).alerts}

    write(root, rows.assign(diagnosis="other"), [6], labels=True)
    write(root, traffic, [3])
    watch(root)

    write(root, rows, [3])
    write(root, rows, [6], labels=True)
    shutil.copy(root / "logs/09.parquet", root / "logs/again.parquet")
    (root / "logs/resent.csv").unlink()
    found = watch(root)
    sent = [message["alert"] for message in hook.received]
    assert [alert["metric"] for alert in sent].count("disparate_impact") == 1
    assert {alert.id for alert in found.alerts} <= {alert["id"] for alert in sent}
    withdrawn = {each.alert.metric for each in monitoring.alerts(ProjectFiles.open(root)) if each.alert.withdrawn}
    assert {"no_data", "duplicates"} <= withdrawn
    assert found.summary.rows == len(rows)
    assert findings(found) == findings(afresh(root, promoted))


def test_clearing_out_old_logs_neither_withdraws_an_alert_nor_repeats_it(root, traffic, hook):
    write(root, overruled(traffic, from_day=0))
    traffic[:9].drop(columns="diagnosis").to_csv(root / "logs/resent.csv", index=False)
    assert len(watch(root).alerts) == 2
    for name in ("00.parquet", "03.parquet", "resent.csv"):
        (root / "logs" / name).unlink()
    assert kinds(watch(root)) == BREACH
    assert len(hook.received) == 2
    assert [each.alert.withdrawn for each in monitoring.alerts(ProjectFiles.open(root))] == [False, False]


def test_only_new_files_are_counted_by_the_workers_and_no_value_is_kept(root, traffic):
    counted = []

    def workers(work, items):
        counted.extend(item.log.name for item in items if isinstance(item, aggregate.Job))
        return [work(item) for item in items]

    rows = traffic.assign(referral=traffic["referral"].mask(traffic.index == 7, "a private remark"))
    with using_workers(workers):
        write(root, rows, range(9))
        watch(root)
        write(root, rows, [9])
        write(root, rows, [3], labels=True)
        assert watch(root).alerts == []
        entries = registry.read_version(ProjectFiles.open(root)).ledger_entries
        watch(root)
    assert counted == ["00.parquet", "03.parquet", "06.parquet", "03.parquet", "09.parquet"]
    assert registry.read_version(ProjectFiles.open(root)).ledger_entries == entries
    state = b"".join(path.read_bytes() for path in (root / ".fairgate/monitor").rglob("*") if path.is_file())
    assert b"female" in state
    assert not any(value in state for value in (b"private remark", b"neurologist", b"0.47,"))


KILLED = """import os, sys
from fairgate import monitoring, registry
from fairgate.project import ProjectFiles
registry.record_events = lambda *_: os._exit(9)
monitoring.watch(ProjectFiles.open(sys.argv[1]))"""


def test_a_killed_run_and_overlapping_runs_send_each_alert_once(root, promoted, traffic, hook):
    write(root, overruled(traffic))
    assert subprocess.run([sys.executable, "-c", KILLED, root], check=False).returncode == 9
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: watch(root), range(3)))
    assert [message["alert"]["metric"] for message in hook.received].count("disparate_impact") == 1
    assert [alert.id for alert in registry.read_version(ProjectFiles.open(root)).alerts if alert.kind == "breach"] == [
        runs[0].alerts[0].id
    ]
    expected = afresh(root, promoted)
    assert all(findings(run) == findings(expected) for run in runs)


def test_an_alert_stays_queued_until_delivered_and_the_url_stays_secret(root, traffic, hook, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    write(root, overruled(traffic))
    hook.answers += [500, 429, None]
    failed = watch(root)
    assert (failed.undelivered, hook.answers, hook.received) == (1, [], [])
    assert any("ReadTimeout" in note for note in failed.notes)

    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 60)
    hook.answers += [503]
    assert [watch(root).undelivered for _ in range(2)] == [0, 0]
    (message,) = hook.received
    assert "broke its limit" in message["text"]
    written = [
        path.read_bytes() for folder in (".fairgate/monitor", "monitoring") for path in (root / folder).glob("*.*")
    ]
    assert not any(b"hush-hush" in text for text in [*written, caplog.text.encode(), str(failed.notes).encode()])


def test_a_group_name_stays_text_and_figures_reach_prometheus_and_mlflow(root, traffic, hook):
    name = '<!channel> "x" \\ & y'
    write(root, traffic.assign(sex=traffic["sex"].mask(traffic.index % 50 == 0, name)))
    found = watch(root)
    assert (kinds(found), found.alerts[0].group) == ([("feed_fault", "new_group")], name)
    assert "&lt;!channel&gt;" in hook.received[0]["text"]
    assert "<!channel>" not in found.page.read_text()

    families = text_string_to_metric_families(found.page.with_suffix(".prom").read_text())
    samples = {family.name: family.samples for family in families}
    assert samples["fairgate_last_success_timestamp_seconds"][0].value == NOW.timestamp()
    assert name in {sample.labels["group"] for sample in samples["fairgate_label_coverage_ratio"]}
    values = {sample.value for sample in samples["fairgate_check"] if sample.labels["figure"] == "value"}
    assert values == {check.value for check in found.checks} - {None}

    governed = registry.Registry(ProjectFiles.open(root))
    with governed.tracking.calling() as client:
        (run,) = client.search_runs([governed.runs.experiment(client)], "attributes.run_name LIKE '% monitor'")
    assert values <= set(run.data.metrics.values())


def test_acknowledging_an_alert(root, traffic, command):
    write(root, overruled(traffic))
    outcome = command("monitor", "--project", root, "--json")
    alerts = json.loads(outcome.out)["alerts"]
    assert (outcome.code, [alert["metric"] for alert in alerts]) == (3, ["disparate_impact", "no_data"])
    assert command("alerts", "--project", root, "--acknowledge", "nothing").code == 2
    outcome = command("alerts", "--project", root, "--acknowledge", alerts[0]["id"], "--comment", "Looking.", "--json")
    assert [alert["metric"] for alert in json.loads(outcome.out)["alerts"]] == ["no_data"]
    assert "No alert wants an answer" in command("alerts", "--project", root, "--acknowledge", "all").out
    assert command("monitor", "--project", root).code == 0
    assert set(registry.read_version(ProjectFiles.open(root)).acknowledged) == {alert["id"] for alert in alerts}


def test_a_drift_inside_the_limits_is_not_a_breach(root, traffic):
    rows = traffic.loc[np.tile(traffic.index, 8)].sort_values("time", ignore_index=True)
    (root / "logs").mkdir()
    rows = rows.assign(prediction_id=rows.index)
    # The gate passed with little room, so only a move towards the other limit can be told from chance.
    checks = registry.read_version(ProjectFiles.open(root)).evaluation.decision.checks
    promoted = next(check for check in checks if check.metric == "false_positive_rate_difference")
    favoured = promoted.group if promoted.value < 0 else promoted.reference
    flipped = (rows["sex"] == favoured) & (rows["diagnosis"] == "other") & (rows.index % 14 == 0)
    rows.assign(prediction=rows["prediction"].mask(flipped, "Alzheimer's")).to_parquet(root / "logs/all.parquet")
    found = watch(root)
    assert ("drift", "false_positive_rate_difference") in kinds(found)
    assert {alert.kind for alert in found.alerts} == {"drift"}


def test_faults_that_would_stop_an_audit_are_alerts(root, traffic):
    assert kinds(watch(root)) == [("feed_fault", "no_data")]
    write(root, traffic.assign(prediction=traffic["prediction"].mask(traffic.index == 5, "ERROR")))
    (root / "logs/cut-short.parquet").write_bytes(b"PAR1 and no more")
    found = watch(root)
    assert kinds(found) == [("feed_fault", "unknown_value"), ("feed_fault", "unreadable_file")]
    later = watch(root, now=NOW + timedelta(days=2))
    assert {alert.metric: alert.window for alert in later.alerts}["no_data"] == day(12)
    assert found.alerts[1] in later.alerts


def test_the_policy_at_promotion_counts_and_not_the_file(root, traffic):
    edit(root / "governance/policy.toml", "min = 0.8", "min = 0.1")
    write(root, overruled(traffic))
    assert kinds(watch(root)) == BREACH


def test_a_breach_orders_one_rollback(root, promoted, traffic, hook):
    set_policy(root, "rollback")
    promote(root, promoted[1])
    write(root, overruled(traffic).assign(model_version=2))
    assert "rolled back to version 1" in watch(root).notes[-1]
    after = watch(root)
    assert (after.version, after.alerts, len(hook.received)) == ("1", [], 1)
    assert [move.kind for move in registry.read_version(ProjectFiles.open(root), "live").moves][-2:] == [
        "promotion",
        "rollback",
    ]


def test_a_rollback_that_cannot_be_done_is_an_alert(root, traffic, hook):
    set_policy(root, "rollback")
    write(root, overruled(traffic))
    registry.Registry(ProjectFiles.open(root)).promote("1")
    for _ in range(2):
        assert kinds(watch(root)) == [*BREACH, ("governance", "failed_order")]
    assert len(hook.received) == 2


def test_a_breach_orders_one_retraining_run(root, traffic, command):
    set_policy(root, "retrain")
    registry.Registry(ProjectFiles.open(root)).promote("1")
    write(root, overruled(traffic))
    assert "the model was retrained. Version 2 is" in command("monitor", "--project", root).out
    assert "retrained" not in command("monitor", "--project", root).out


def test_a_moved_alias_and_another_version_in_the_logs(root, traffic):
    today = datetime.now(UTC)
    rows = traffic.assign(time=traffic["time"] + (today.date() - NOW.date()) + timedelta(days=5))
    write(root, rows.assign(model_version=np.where(rows.index % 10, 1, 7)))
    with closing(sqlite3.connect(root / ".fairgate/mlflow.db")) as database, database:
        database.execute("DELETE FROM registered_model_aliases")
    found = watch(root, now=today)
    assert kinds(found) == [("governance", "live_version"), ("governance", "logged_version")]
    assert found.summary.rows == 0.9 * len(rows)


def test_an_expired_waiver(root, promoted, traffic, monkeypatch):

    store, _ = judge(root, promoted[1], rows=400)
    checks = [check.id for check in registry.read_version(store.project).evaluation.decision.open_checks]
    expiry = eligibility.today() + timedelta(days=3)
    fairgate.Project(store.project.root).waive("2", checks=checks, reason="More rows are coming.", expires=expiry)
    store.promote("2")
    write(root, traffic.assign(model_version=2))
    assert watch(root).alerts == []
    monkeypatch.setattr(eligibility, "today", lambda: expiry + timedelta(days=1))
    assert kinds(watch(root)) == [("governance", "expired_waiver")]


def test_the_examples_traffic_ends_in_a_drift_its_alerts_and_the_page(root, command):
    from fairgate import example_traffic

    example_traffic.write_traffic(ProjectFiles.open(root))
    outcome = command("monitor", "--project", root, "--json")
    found = json.loads(outcome.out)
    began = (datetime.now(UTC) - timedelta(days=example_traffic.DAYS_OF_DRIFT)).date().isoformat()
    assert outcome.code == 3
    assert min(alert["window"] for alert in found["alerts"]) >= began
    assert {alert["group"] for alert in found["alerts"] if alert["kind"] == "breach"} == {"female"}
    assert "word_list_recall" in [alert["columns"][0] for alert in found["alerts"] if alert["kind"] == "data_drift"]
    assert "estimated from scores" in Path(found["page"]).read_text()
