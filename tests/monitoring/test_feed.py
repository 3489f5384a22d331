"""Feed faults, times, repeated rows and late labels."""

import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate.errors import InputError
from tests.monitoring.logs import day, falling, kinds, logs, monitor


def fault(metric):
    return [("feed_fault", metric)]


def test_a_new_group_code_is_a_fault_but_a_new_spelling_or_a_rare_group_is_not():
    table = logs(30)
    late = table["day"] >= day(20)
    table.loc[late & (table["sex"] == "F"), "sex"] = " f"
    table.loc[table["id"] == 25_000, "sex"] = "rare"
    assert monitor(table).alerts == []
    table.loc[late & (table["sex"] == "M"), "sex"] = "1"
    (alert,) = monitor(table).alerts
    assert (alert.kind, alert.metric, alert.group, alert.window) == ("feed_fault", "new_group", "1", day(20))


@pytest.mark.parametrize("empty", [None, "NA", " "])
def test_columns_gone_empty_are_one_fault(empty):
    table = logs(30).assign(a="x", b="y", sparse=lambda t: np.where(t["id"] % 3000 == 0, "z", None))
    table.loc[table["day"].between(day(10), day(14)), ["a", "b"]] = empty
    (alert,) = monitor(table).alerts
    assert (alert.metric, alert.columns, alert.since, alert.ended) == ("empty_column", ("a", "b"), day(10), day(15))


def test_a_column_that_later_files_lack_is_a_fault(tmp_path):
    table = logs(4, rows=4000).assign(bmi=25.0)
    for number, (_, rows) in enumerate(table.groupby("day")):
        rows.drop(columns=["bmi"] if number > 1 else []).to_parquet(tmp_path / f"{number}.parquet")
    assert [(alert.columns, alert.window) for alert in monitor(tmp_path).alerts] == [(("bmi",), day(2))]


def test_silence_is_a_fault_unless_it_comes_every_week():
    table = logs(42)
    table = table[table["day"].dt.weekday < 5]
    assert monitor(table).alerts == []
    (alert,) = monitor(table[~table["day"].between(day(22), day(23))]).alerts
    assert (alert.metric, alert.window, alert.ended) == ("no_data", day(22), day(24))


def test_lumpy_traffic_is_not_silence():
    rng, table = np.random.default_rng(0), logs(60, rows=250)
    busy = rng.lognormal(0, 0.8, 60 * 24)
    table["day"] = table["day"][0] + pd.to_timedelta(rng.choice(len(busy), len(table), p=busy / busy.sum()), "h")
    assert table["day"].nunique() < len(busy)
    assert monitor(table, window="1h").alerts == []


@pytest.mark.parametrize(
    "written",
    [
        lambda times: times.dt.strftime("%Y-%m-%d"),
        lambda times: times.dt.strftime(" %Y-%m-%dT23:59:59Z "),
        lambda times: (times - pd.Timedelta("2h")).dt.strftime("%Y-%m-%dT%H:%M:%S-03:00"),
        lambda times: times.dt.tz_localize("UTC").dt.tz_convert("America/Lima"),
        lambda times: times.dt.date,
        lambda times: times.dt.as_unit("ns"),
        lambda times: times.dt.as_unit("s").astype("int64"),
        lambda times: times.dt.as_unit("s").astype("int64").astype(str),
    ],
)
def test_times_as_people_write_them(written):
    table = logs(8, ratio=falling(8, 3, to=0.2))
    assert monitor(table.assign(day=written(table["day"]))).to_dict() == monitor(table).to_dict()


@pytest.mark.parametrize("bad", ["01/02/25", "soon", None])
def test_rows_with_no_usable_time_are_reported(bad):
    table = logs(5).astype({"day": str})
    table.loc[3, "day"] = bad
    found = monitor(table)
    assert (kinds(found), found.summary.rows) == (fault("unreadable_time"), len(table) - 1)


def test_a_copied_file_counts_once(tmp_path):
    for name in ("a.csv", "b.csv", "c.csv.gz"):
        logs(5).to_csv(tmp_path / name, index=False)
    (tmp_path / "rotated.csv").touch()
    found = monitor(tmp_path)
    assert (found.alerts, found.summary.rows) == ([], 5000)


def test_repeated_identifiers_count_once_and_the_later_row_wins(tmp_path):
    table = logs(6)
    wrong = table[table["day"] == day(2)].assign(p=1)
    pd.concat([table[table["day"] < day(2)], wrong]).to_csv(tmp_path / "1.csv", index=False)
    pd.concat([table[table["day"] >= day(2)], table.tail(9)]).to_parquet(tmp_path / "2.parquet")
    found = monitor(tmp_path, id="id")
    assert [(alert.metric, alert.window) for alert in found.alerts] == [("duplicates", day(2)), ("duplicates", day(5))]
    assert (found.summary, found.checks) == (monitor(table).summary, monitor(table).checks)


@pytest.mark.parametrize("blank", [None, "NA", " "])
def test_rows_with_no_identifier_are_no_repeats_and_a_blank_label_overrules_nothing(blank):
    table = logs(3).astype({"id": str})
    table.loc[table.index % 5 == 0, "id"] = blank
    table.loc[2, "id"] = "1"
    outcomes = pd.DataFrame({"id": ["3", "3", blank], "y": ["1", blank, "1"]})
    found = monitor(table.assign(y=table["y"].mask(table.index % 5 == 0)), label="y", id="id", labels=outcomes)
    assert (kinds(found), found.summary.rows) == (fault("duplicates"), len(table) - 1)
    assert {group.all_rows for group in found.coverage} == {0.8}


def test_an_identifier_may_return_in_another_window():
    found = monitor(logs(5).assign(id=lambda t: t["id"] % 1000), id="id")
    assert (found.alerts, found.summary.rows) == ([], 5000)


@pytest.mark.parametrize("identifier", [lambda ids: ids, lambda ids: "Req-" + (ids * 7919 % 100_003).astype(str)])
def test_labels_from_other_files_give_what_labels_in_the_logs_give(tmp_path, identifier):
    table = logs(20, ratio=falling(20, 5)).assign(id=lambda t: identifier(t["id"]))
    (tmp_path / "logs").mkdir()
    for start, rows in table.groupby(table.index // 7000):
        rows.drop(columns="y").to_parquet(tmp_path / "logs" / f"{start}.parquet")
    outcomes = table[["id", "y"]].sample(frac=1, random_state=0)
    outcomes.assign(y=1 - outcomes["y"])[:12_000].to_csv(tmp_path / "first.csv", index=False)
    outcomes.assign(id=outcomes["id"].astype(str).str.upper()).to_csv(tmp_path / "mended.csv", index=False)
    found = monitor(tmp_path / "logs", label="y", id="id", labels=[tmp_path / "first.csv", tmp_path / "mended.csv"])
    assert found.to_dict() == monitor(table, label="y").to_dict()
    assert ("breach", "equal_opportunity_difference") in kinds(found)


def statuses(found):
    return {check.metric: check.status for check in found.checks}


def test_selection_is_checked_at_once_and_error_rates_are_estimated_from_scores():
    rng, table = np.random.default_rng(0), logs(30, rows=2000)
    table["s"] = rng.beta(2, 3, len(table))
    table["y"] = (rng.random(len(table)) < table["s"]).astype(int)
    table["p"] = (table["s"] > np.where(table["sex"] == "F", 0.55, 0.4)).astype(int)
    found = monitor(table.assign(y=None), label="y", score="s")
    assert kinds(found) == [("breach", "disparate_impact")]
    assert statuses(found)["equal_opportunity_difference"] == "awaiting_labels"
    measured = {check.metric: check for check in monitor(table, label="y", score="s").checks}
    for check in found.checks[1:]:
        assert (check.value, measured[check.metric].estimate_from_scores) == (None, None)
        assert check.estimate_from_scores == pytest.approx(measured[check.metric].value, abs=0.015)


def test_a_group_with_fewer_labels_does_not_pass_for_fair():
    table = logs()
    found = monitor(table.assign(y=table["y"].mask((table["sex"] == "F") & (table["id"] % 2 == 0))), label="y")
    assert [(alert.metric, alert.group) for alert in found.alerts] == [("label_coverage_by_group", "F")]
    assert [(group.group, group.due) for group in found.coverage] == [("F", 0.5), ("M", 1)]
    assert statuses(found)["false_positive_rate_difference"] == "uneven_labels"


def test_labels_for_the_selected_alone_do_not_pass_for_fair():
    table = logs()  # both groups then show a sensitivity of 1
    found = monitor(table.assign(y=table["y"].mask(table["p"] == 0)), label="y")
    assert kinds(found) == fault("label_coverage_by_decision")
    assert statuses(found)["equal_opportunity_difference"] == "uneven_labels"


def test_labels_that_are_not_due_raise_nothing_and_labels_that_stop_do():
    table = logs()
    outcomes = table.loc[table["day"] < np.where(table["sex"] == "F", day(35), day(55)), ["id", "y"]]
    options = {"label": "y", "id": "id"}
    assert monitor(table.drop(columns="y"), labels=outcomes, **options).alerts == []
    (alert,) = monitor(table.drop(columns="y"), labels=outcomes[:10_000], **options).alerts
    assert (alert.metric, alert.columns, alert.since) == ("empty_column", ("y",), day(10))


@pytest.mark.parametrize("kind", [str, int])
def test_an_hour_stamp_is_read_as_one_or_refused(kind):
    rows = pd.DataFrame({"t": pd.date_range("2026-03-01", periods=480, freq="h"), "g": ["a", "b"] * 240, "p": 1})

    def watched(form):
        return fairgate.monitor(
            rows.assign(t=rows.t.dt.strftime(form).astype(kind)), time="t", prediction="p", groups=["g"]
        )

    assert (watched("%Y%m%d%H").summary.first_window, watched("%Y%m%d%H").summary.windows) == ("2026-03-01", 20)
    for form in ("%y%m%d%H%M", "%d%m%Y%H", "%m%d%Y%H"):
        with pytest.raises(InputError, match="run together"):
            watched(form)


def test_a_code_in_a_binned_attribute_counts_as_unknown():
    ages = np.where(np.arange(3000) % 50 == 0, 8888, 20 + np.arange(3000) % 60)
    rows = pd.DataFrame({"t": "2026-03-01", "age": ages, "p": np.arange(3000) % 7 % 2})
    found = fairgate.monitor(rows, time="t", prediction="p", groups=["age"], bins={"age": [62]})
    assert "In 'age', 8888 seems to be a code, and counts as unknown." in found.notes
    assert None in [check.group for check in found.checks]
