"""Copies are told from different people whose rows happen to be equal. All rows here are synthetic but the last's."""

from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from fairgate import example, validation
from fairgate.errors import InputError
from fairgate.policy import Attribute, Policy
from fairgate.project import Config, ProjectFiles
from fairgate.records.prose import CardProse


def originals(rows, label="y", group="sex", inputs=(), **data):
    config = Config(name="m", data={"label": label, **data})
    return validation.originals(
        ProjectFiles(None, config, Policy(attribute=[Attribute(name=group)]), CardProse()), rows, inputs
    )


def people(count, seed=0, decimals=4):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, count)
    columns = {"x": (2 * y + random.normal(size=count)).round(decimals), "job": random.choice(["a", "b"], count)}
    return pd.DataFrame(columns | {"sex": random.choice(["F", "M"], count, p=[0.3, 0.7]), "y": y})


def coarse(count, seed=0):
    rows = people(count, seed)
    return rows.assign(x=rows.x.round().astype(int), job=np.random.default_rng(seed).poisson(1.5, count))


STAMPS = {
    "none": lambda rows: rows,
    "row number": lambda rows: rows.reset_index(),
    "uuid and day": lambda rows: rows.assign(
        key=[str(UUID(int=n * 7919)) for n in rows.index],
        day=pd.Timestamp("2030-01-01") + pd.to_timedelta(rows.index // 77, "D"),
    ),
    "time as text": lambda rows: rows.assign(at=[f"{n % 28 + 1}/03/2030 10:{n % 60:02}" for n in rows.index]),
    "batch": lambda rows: rows.assign(batch=rows.index // 200),
    "random key": lambda rows: rows.assign(shuffle=np.random.default_rng(0).random(len(rows))),
}
COPYING = {
    "stacked": lambda rows: pd.concat([rows] * 40),
    "doubled": lambda rows: pd.concat([rows] * 2),
    "resampled": lambda rows: rows.sample(4000, replace=True, random_state=0),
    "one group": lambda rows: pd.concat([*[rows[rows.sex == "F"]] * 20, people(9000, 1).query("sex == 'M'")]),
}


@pytest.mark.parametrize("stamp", STAMPS)
@pytest.mark.parametrize("copying", COPYING)
def test_copies_are_refused_whatever_they_carry(copying, stamp):
    with pytest.raises(InputError, match="are copies"):
        originals(STAMPS[stamp](COPYING[copying](people(200)).reset_index(drop=True)))


def test_copies_under_new_subjects_are_refused_and_under_their_own_are_not():
    rows = pd.concat([people(200).assign(person=range(200))] * 10, ignore_index=True)
    assert originals(rows, subject="person")[0].all()
    with pytest.raises(InputError, match="1,800 of 2,000 rows"):
        originals(rows.assign(person=rows.index), subject="person")


def test_columns_that_the_model_does_not_read_hide_no_copies():
    rows = pd.concat([people(200)] * 10, ignore_index=True)
    rows[["site", "clerk"]] = np.random.default_rng(0).integers(0, 30, (2000, 2))
    with pytest.raises(InputError, match="are copies"):
        originals(rows, inputs=["x"])


def test_a_stacked_table_of_few_values_is_refused():
    with pytest.raises(InputError, match="are copies"):
        originals(pd.concat([coarse(200)] * 40, ignore_index=True))


def test_a_few_copies_count_once():
    rows = people(6000, decimals=9)
    kept, notes = originals(pd.concat([rows, rows.head(30)], ignore_index=True).reset_index())
    assert (kept.sum(), kept[:6000].all(), notes) == (6000, True, ["30 rows were left out as copies of other rows."])


@pytest.mark.parametrize("count", [100, 2000, 12_000, 100_000])
def test_rows_that_are_equal_by_chance_are_all_kept(count):
    for seed in range(5):
        inactive = people(count, seed).assign(x=lambda rows: rows.x.where(rows.index % 3 > 0, 0))
        for rows in (*(people(count, seed, decimals) for decimals in (0, 2, 4)), coarse(count, seed), inactive):
            assert originals(rows.reset_index(), inputs=["x"])[0].all()


def test_people_who_repeat_under_an_identifier_need_it_as_their_subject():
    rows = example.cohort(1000).reset_index()
    for subject in (None, "index"):
        with pytest.raises(InputError, match="'patient_id' repeats"):
            originals(rows, "diagnosis", subject=subject)
    assert originals(rows, "diagnosis", subject="patient_id")[0].all()


@pytest.mark.parametrize(
    ("file", "label", "group"),
    [
        ("compas", "two_year_recid", "race"),
        ("law_school", "PF", "race"),
        ("taiwan_credit", "default", "sex"),
        ("adult", "income", "sex"),
    ],
)
def test_no_choice_of_a_public_tables_columns_is_taken_for_copies(real_data, file, label, group):
    rows, random = pd.read_csv(real_data / f"{file}.csv.gz"), np.random.default_rng(1)
    others = rows.columns.drop([label, group])
    for _ in range(12):
        chosen = random.choice(others, random.integers(1, len(others) + 1), replace=False).tolist()
        assert originals(rows[[*chosen, label, group]], label, group)[0].mean() > 0.995
