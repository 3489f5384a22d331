import pandas as pd
import pytest

import fairgate
from fairgate.errors import InputError
from tests.monitoring.logs import falling, kinds, logs, monitor

ROWS = logs(days=4, ratio=0.5)


def audit(rows, attributes, **options):
    return fairgate.audit(rows, label="y", prediction="p", groups=["sex"], attributes=attributes, id="id", **options)


@pytest.mark.parametrize("stored", ["frame", "csv", "parquet"])
def test_a_second_table_gives_the_whole_tables_decision(stored, tmp_path):
    apart = ROWS[["sex", "id"]].sample(frac=1, random_state=0).assign(id=lambda rows: rows["id"] * 1.0, y="ignored")
    if stored != "frame":
        getattr(apart, f"to_{stored}")(apart := tmp_path / f"people.{stored}", index=False)
    assert audit(ROWS.drop(columns="sex"), apart).decision == audit(ROWS, None).decision


def test_rows_that_find_no_match_are_unknown(command, tmp_path):
    ROWS.drop(columns="sex").to_csv(tmp_path / "rows.csv", index=False)
    ROWS[["id", "sex"]][ROWS["id"] % 4 > 0].to_csv(tmp_path / "people.csv", index=False)
    joined = ["--attributes", tmp_path / "people.csv", "--id", "id"]
    done = command("audit", tmp_path / "rows.csv", "--prediction", "p", "--group", "sex", *joined)
    assert done.code == 3 and "sex: (unknown)  1,000" in done.out


@pytest.mark.parametrize(
    ("apart", "message"),
    [
        (pd.DataFrame({"id": ["A7", "a7 "], "sex": "F"}), "'id' repeats in the table of attributes: 1 of"),
        (pd.DataFrame({"key": [1], "sex": "F"}), "no column 'id' in the table of attributes"),
        (pd.DataFrame({"id": [1], "gender": "F"}), "no column 'sex' in the table of attributes"),
    ],
)
def test_a_table_that_cannot_be_joined_says_why(apart, message):
    with pytest.raises(InputError, match=message):
        audit(ROWS.drop(columns="sex"), apart)


def test_the_monitor_joins_it_to_every_log(tmp_path):
    rows = logs(days=30, ratio=falling(30, 15))
    for number, (_, part) in enumerate(rows.drop(columns="sex").groupby("day")):
        part.to_parquet(tmp_path / f"{number}.parquet")
    found = monitor(tmp_path, id="id", attributes=rows[["id", "sex"]])
    assert found.alerts == monitor(rows).alerts and kinds(found) == [("breach", "disparate_impact")]
    with pytest.raises(InputError, match="repeats"):
        monitor(tmp_path, id="id", attributes=rows[["id", "sex"]].assign(id=1))
