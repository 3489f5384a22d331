from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairgate import example, validation
from fairgate.errors import InputError
from fairgate.validation.holdout import choose_held_out

NOBODY = np.empty(0, np.uint64)
units = st.lists(st.integers(0, 200), min_size=1, max_size=300).map(lambda keys: np.array(keys, np.uint64))


def without_subject(project):
    data = project.config.data.model_copy(update={"subject": None})
    return replace(project, config=project.config.model_copy(update={"data": data}))


def visits(frame):
    return set(frame["patient_id"] + frame["visit_date"])


@given(units, st.floats(0.05, 0.95), st.integers(0, 2**32 - 1))
def test_units_stay_whole_and_each_stratum_gives_its_share(keys, share, seed):
    strata = (keys % 5).astype(np.int64)
    held = choose_held_out(keys, strata, share, seed, NOBODY, NOBODY)
    assert not set(keys[held]) & set(keys[~held])
    for stratum in set(strata):
        inside = strata == stratum
        assert abs(len(set(keys[inside & held])) - share * len(set(keys[inside]))) <= 1 + 1e-9


@given(units, units, st.integers(0, 2**32 - 1))
def test_no_unit_changes_sides_when_the_data_grows(old, added, seed):
    before = choose_held_out(old, (old % 3).astype(np.int64), 0.3, seed, NOBODY, NOBODY)
    grown = np.concatenate([added, old])
    after = choose_held_out(grown, (grown % 3).astype(np.int64), 0.3, seed, old[before], old[~before])
    assert (after[len(added) :] == before).all()


def test_the_split_is_stratified_by_label_and_group(project):
    frame = example.cohort(4000)
    training, held_out = validation.split(project, frame, 0)
    assert len(training) + len(held_out) == len(frame)
    assert not set(training["patient_id"]) & set(held_out["patient_id"])
    people = [part.groupby(["sex", "diagnosis"])["patient_id"].nunique() for part in (held_out, frame)]
    assert (people[0] / people[1]).between(0.295, 0.305).all()


def test_rows_keep_their_side_through_growth_shuffling_a_new_column_and_a_new_gap(project):
    project = without_subject(project)
    frame = example.cohort(2000)
    training, held_out = validation.split(project, frame, 0)
    added = example.cohort(900, seed=1).assign(age=np.nan)  # turns the ages into floats
    grown = pd.concat([frame, added]).sample(frac=1, random_state=0, ignore_index=True).assign(site="north")
    later_training, later_held_out = validation.split(project, grown, 0)
    assert visits(held_out) <= visits(later_held_out)
    assert visits(training) <= visits(later_training)
    assert len(later_held_out) == 870


def test_the_seed_draws_the_split_and_row_order_does_not(project, tmp_path):
    frame = example.cohort(1000)
    first = visits(validation.split(project, frame, 0)[1])
    fresh_clone = replace(project, root=tmp_path / "clone")
    assert visits(validation.split(fresh_clone, frame[::-1].reset_index(drop=True), 0)[1]) == first
    assert len(visits(validation.split(project, frame, 1)[1]) & first) < 0.45 * len(first)


def test_equal_rows_of_different_people_land_on_both_sides(project):
    frame = pd.DataFrame({"sex": ["female", "male"] * 200, "diagnosis": [example.DISEASE] * 200 + ["other"] * 200})
    _, held_out = validation.split(without_subject(project), frame, 0)
    assert held_out.value_counts().tolist() == [30] * 4


def test_a_subject_spelt_in_two_ways_stays_on_one_side(project):
    frame = example.cohort(1000)
    frame.loc[::2, "patient_id"] = frame["patient_id"].str.lower()
    training, held_out = (set(part["patient_id"].str.lower()) for part in validation.split(project, frame, 0))
    assert not training & held_out


@pytest.mark.parametrize("settings", [lambda project: project, without_subject])
def test_a_few_training_rows_among_many_new_ones_are_found(project, settings):
    project = settings(project)
    training, held_out = validation.split(project, example.cohort(1000), 0)
    new = example.cohort(2000, seed=1)
    rows = pd.concat([training.head(20), held_out, new], ignore_index=True)
    assert visits(rows[validation.untrained_rows(project, rows, 0)]) == visits(held_out) | visits(new)


def test_a_damaged_memory_is_named(project):
    validation.split(project, example.cohort(500), 0)
    (memory,) = (project.state / "splits").iterdir()
    memory.write_bytes(memory.read_bytes()[:100])
    with pytest.raises(InputError, match="damaged"):
        validation.split(project, example.cohort(500), 0)
