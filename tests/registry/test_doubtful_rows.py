"""Held-out files that ordinary mistakes have spoilt. All synthetic."""

import mlflow.xgboost
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression

import fairgate
from fairgate.errors import InputError
from tests.registry.world import cohort

pytestmark = pytest.mark.slow


def open_checks(evaluation):
    return [check.id for check in evaluation.decision.open_checks]


@pytest.mark.parametrize("filler", [np.nan, 0, -999, 1.37])
def test_an_input_that_a_failed_join_left_blank_cannot_pass_a_model(team, tmp_path, filler):
    def people(seed):
        rows = cohort(6000, seed)
        return rows.assign(trade=np.random.default_rng(seed + 50).integers(0, 2, 6000) + 2 * (rows.sex == "F"))

    train = people(0)
    recorded = train.ill * ((train.trade < 2) | (train.age > 70))
    model = xgboost.XGBClassifier(n_estimators=20, max_depth=2).fit(train[["signal", "trade"]], recorded)
    mlflow.xgboost.save_model(model, tmp_path / "m", pip_requirements=[])
    assert "blank_input:trade" in open_checks(team.gate(tmp_path / "m", people(1).assign(trade=filler)))


def test_a_year_or_a_flag_that_is_the_same_for_everyone_is_no_gap(team, tmp_path):
    def people(seed):
        rows, random = cohort(6000, seed), np.random.default_rng(seed + 50)
        place = pd.get_dummies(random.choice(["a", "b", "c"], 6000), prefix="place", dtype=int)
        return rows.join(place).assign(year=random.integers(2020, 2024, 6000))

    train, inputs = people(0), ["signal", "year", "place_a", "place_b", "place_c"]
    mlflow.xgboost.save_model(
        xgboost.XGBClassifier().fit(train[inputs], train.ill), tmp_path / "m", pip_requirements=[]
    )
    assert not open_checks(team.gate(tmp_path / "m", people(1).assign(year=2024, place_c=0)))


@pytest.mark.parametrize("decided", [0, 1])
def test_labels_that_were_filled_in_from_the_decision_cannot_pass_a_model(team, models, decided):
    rows = cohort(6000, seed=2)
    flagged = mlflow.pyfunc.load_model(models.fair[0]).predict(rows[["signal"]])
    (check,) = team.gate(
        models.fair[0], rows.assign(ill=rows.ill.mask(flagged == decided, decided))
    ).decision.open_checks
    assert (check.id, check.value) == ("near_perfect", 1) and "filled in" in check.reason


@pytest.mark.parametrize("name", ["id", "case_no", "loanID"])
def test_people_who_repeat_are_noticed_under_any_identifier_and_clinics_are_not_people(team, models, name):
    people, random = cohort(300, seed=3), np.random.default_rng(0)
    visits = people.loc[people.index.repeat(20)].reset_index(names=name)
    with pytest.raises(InputError, match="subject"):
        team.gate(models.fair[0], visits.assign(signal=visits.signal + random.normal(0, 0.1, 6000)))
    assert not open_checks(team.gate(models.fair[0], cohort(6000, 4).assign(**{name: random.integers(0, 60, 6000)})))


def test_a_recoding_with_a_slip_or_a_finer_column_reveals_the_attribute(team, tmp_path):
    rows = cohort(6000, seed=5)
    flag = ((rows.sex == "F") ^ (rows.index == 0)).astype(int)
    rows = rows.assign(
        flag=flag,
        title=2 * (rows.sex == "F") + rows.age % 2,
        exact=(rows.sex == "F") + rows.age / 91 + rows.signal / 1e4,
    )
    for column in ("flag", "title", "exact"):
        model = LogisticRegression().fit(rows[["skewed", column]], rows.ill)
        mlflow.sklearn.save_model(model, tmp_path / column, pip_requirements=[])
        assert f"protected_attributes_at_decision:{column}" in open_checks(team.gate(tmp_path / column, rows))


def test_text_among_numbers_is_named(team, models):
    rows = cohort(600, seed=6).astype({"signal": object})
    rows.loc[3, "signal"] = "see note"
    with pytest.raises(InputError, match="'signal'"):
        team.gate(models.fair[0], rows)


@pytest.mark.parametrize(
    "respell", [str.title, "{} ".format, {"high": 0, "low": 1}.get], ids=["case", "space", "codes"]
)
def test_categories_that_an_encoder_would_ignore_hold_the_model_back(team, respell):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    rows = cohort(6000, seed=1).assign(band=lambda rows: (rows.sex == "F").map({True: "low", False: "high"}))
    rows.loc[::5, "band"] = "high"
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["band"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(rows[["band", "signal"]], rows.skewed > 1)
    result = team.api.gate(model, rows.assign(band=rows.band.map(respell), ill=rows.ill.astype(bool)))
    assert "blank_input:band" in {check.id for check in result.decision.open_checks}


def test_a_frame_whose_groups_are_on_the_wrong_rows_is_refused(team, models):
    team.configure('path = "held.csv"')
    (rows := cohort(2000, seed=1)).to_csv(team.root / "held.csv", index=False)
    shuffled = rows.sample(frac=1, random_state=0, ignore_index=True)
    with pytest.raises(fairgate.InputError, match="have another 'sex' there"):
        team.api.gate(models.biased, shuffled.assign(sex=rows.sex))
    assert team.api.gate(models.biased, shuffled).verdict == "fail"
