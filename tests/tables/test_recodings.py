import numpy as np
import pandas as pd

from fairgate import tables


def test_copies_and_dummies_are_found_and_mere_correlates_are_not():
    random = np.random.default_rng(0)
    race = pd.Series(random.choice(["a", "b", "c"], 300))
    frame = pd.DataFrame(
        {
            "race": race.where(race.index % 7 > 0, race.str.upper()).where(race.index > 3),
            "is_a": race == "a",
            "code": race.map({"a": 3.0, "b": 1.0, "c": 2.0}).where(race.index % 9 > 0),
            "only_in_a": (race == "a") & (race.index % 2 == 0),
            "constant": 1,
            "noise": random.normal(size=300),
        }
    )
    assert tables.recodings(frame, "Race", frame.columns) == ["is_a", "code"]


def test_agreement_by_chance_or_within_one_person_is_no_recoding():
    lone = pd.DataFrame({"age": [30] * 50 + [40] * 50 + [99], "flag": [0] * 100 + [1]})
    assert tables.recodings(lone, "age", ["flag"]) == []
    visits = pd.DataFrame({"id": range(40), "age": range(30, 70), "smoker": [0, 1] * 20}).loc[np.repeat(range(40), 5)]
    assert tables.recodings(visits, "age", ["smoker"], subject="id") == []
