"""What counts as the same source data."""

import pandas as pd
import pytest

from fairgate import tables
from fairgate.registry.evaluation.data_fingerprint import DataFingerprint
from tests.registry.world import cohort

PEOPLE = cohort(3000, seed=1).assign(weight=lambda rows: rows.signal * 7, score=lambda rows: rows.skewed**2)


def is_same(first, second):
    return any(map(DataFingerprint(second).resembles, DataFingerprint(first).sketches()))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows[rows.columns[::-1]].rename(columns=str.upper),
        lambda rows: rows.assign(age=rows.age.where(rows.index != 7)),
        lambda rows: rows.assign(sex=rows.sex.str.lower()),
        lambda rows: rows.assign(row_number=range(len(rows))),
        lambda rows: rows.drop(columns="skewed"),
        lambda rows: rows.sample(frac=0.3, random_state=0),
        lambda rows: pd.concat([rows, rows.assign(signal=rows.signal + 1, skewed=0.0)]),
    ],
    ids=["reordered", "columns", "one cell", "respelt", "column added", "column dropped", "a sample", "grown"],
)
def test_the_same_people_are_recognised(change):
    assert is_same(PEOPLE, change(PEOPLE))


def test_saving_again_changes_nothing(tmp_path):
    PEOPLE.to_csv(tmp_path / "a.csv", index=False, float_format="%.12g", sep=";")
    PEOPLE.to_parquet(tmp_path / "a.parquet")
    assert is_same(tables.read(tmp_path / "a.csv"), tables.read(tmp_path / "a.parquet"))


@pytest.mark.parametrize("rows", [20, 300, 5000])
def test_other_people_are_other_data(rows):
    assert is_same(cohort(rows, seed=0), cohort(rows, seed=0))
    assert not any(is_same(cohort(rows, seed=0), cohort(rows, seed)) for seed in range(1, 30))


def test_a_sketch_is_the_same_size_for_three_people_as_for_thousands():
    few, many = (DataFingerprint(rows).sketches()[0].digits for rows in (PEOPLE.head(3), PEOPLE))
    assert len(few) == len(many) == 512
    assert max(map(few.count, set(few))) < 60  # no mark for an empty bucket
