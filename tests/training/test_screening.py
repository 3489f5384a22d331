import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairgate import tables
from fairgate.errors import InputError
from fairgate.policy.model import Policy
from fairgate.project.config import Config
from fairgate.training.screening import screen


def screened(frame, label="y", groups=("sex",), features=None, **data):
    config = Config(name="m", data={"label": label, **data})
    policy = Policy(attribute=[{"name": name} for name in groups])
    features = features or [name for name in frame if name not in (label, *groups, data.get("subject"))]
    return screen(frame, features, config, policy)


def people(rows=2000, seed=0, prevalence=0.2):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < prevalence).astype(int)
    return pd.DataFrame({"y": y, "sex": random.choice(["F", "M"], rows), "honest": y * 1.8 + random.normal(size=rows)})


LEAKS = {
    "a copy": lambda y, noise: y,
    "a reversed copy": lambda y, noise: 1 - y,
    "words": lambda y, noise: np.where(y, "ward-secret", "home"),
    "a noisy copy": lambda y, noise: y + noise / 5,
    "a band in the middle": lambda y, noise: np.where(y, 0, np.sign(noise) * 9) + noise,
    "a number present for cases": lambda y, noise: np.where(y, noise, np.nan),
    "a number present for most cases": lambda y, noise: np.where(y & (noise > -0.5), noise, np.nan),
    "a unique note present for cases": lambda y, noise: np.where(y, [f"secret {n}" for n in noise], None),
    "a date present for cases": lambda y, noise: pd.to_datetime(np.where(y, noise * 900, np.nan), unit="D"),
    "a lab value with the odd <5": lambda y, noise: ["<5", *(y * 9 + noise).astype(str)[1:]],
    "a record of most cases": lambda y, noise: y & (noise > -0.5),
}


@pytest.mark.parametrize("rows", [400, 10_000])
@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_stops_training_unless_it_is_accepted(kind, rows):
    frame = people(rows, prevalence=0.25)
    frame["after"] = LEAKS[kind](frame.y.to_numpy(), np.random.default_rng(1).normal(size=rows))
    with pytest.raises(InputError, match=r"(?s)'after'.*accept_leaks") as stop:
        screened(frame)
    assert "honest" not in str(stop.value)
    assert "secret" not in str(stop.value)
    assert [leak.feature for leak in screened(frame, accept_leaks=["After"]).accepted_leaks] == ["after"]


def test_accepting_one_leak_does_not_accept_another():
    frame = people().assign(first=lambda rows: rows.y, second=lambda rows: rows.y)
    with pytest.raises(InputError, match="'second'"):
        screened(frame, accept_leaks=["first"])
    with pytest.raises(InputError, match="Did you mean 'first'"):
        screened(frame, accept_leaks=["frist"])


def test_a_leak_of_a_rare_label_is_found():
    with pytest.raises(InputError, match="'payout'"):
        screened(people(40_000, prevalence=0.001).assign(payout=lambda rows: rows.y * (9 + rows.honest)))


def test_a_column_that_gives_away_one_of_three_classes_is_a_leak():
    frame = people().assign(y=np.arange(2000) % 3)
    with pytest.raises(InputError, match="class '2'"):
        screened(frame.assign(flag=frame.y == 2))


def test_ruling_a_rare_outcome_out_is_no_leak():
    frame = people().assign(at_risk=lambda rows: (rows.y == 1) | (rows.index % 3 == 0))
    assert screened(frame).accepted_leaks == ()


def test_what_is_constant_for_a_subject_is_no_leak():
    frame = people(300).assign(person=range(300), street=[f"street {n}" for n in range(300)])
    visits = pd.concat([frame] * 10, ignore_index=True)
    assert screened(visits, subject="person").accepted_leaks == ()
    with pytest.raises(InputError, match="'street'"):
        screened(visits.drop(columns="person"))


@pytest.mark.parametrize("rows", [30, 100, 1000])
def test_noise_and_strong_honest_features_raise_no_alarm(rows):
    named = 0
    for seed in range(10):
        noise = pd.DataFrame(np.random.default_rng([1, seed]).normal(size=(rows, 20))).add_prefix("x")
        frame = people(rows, seed, prevalence=0.4).join(noise)
        named += len(screened(frame.assign(id=[f"p{n}" for n in range(rows)], empty=np.nan, constant=1)).proxies)
    assert named <= 2


def test_proxies_are_named_strongest_first_with_their_auroc():
    frame = people(20_000)
    male, random = frame.sex == "M", np.random.default_rng(2)
    frame["height"] = male + random.normal(size=len(frame))
    frame["psa"] = np.where(male, random.normal(size=len(frame)), np.nan)
    psa, height = screened(frame, features=["honest", "height", "psa", "sex"]).proxies
    assert (psa.feature, psa.target, psa.strength) == ("psa", "sex", 1)
    assert height.strength == pytest.approx(roc_auc_score(male, frame.height), abs=0.01)


def test_a_small_group_is_not_named():
    frame = people()
    frame.loc[:9, "sex"] = "rare"
    assert screened(frame.assign(marker=frame.sex == "rare")).proxies == ()


def test_nhanes_passes_with_its_features_and_stops_on_what_defines_the_label(real_data):
    frame = tables.read(real_data / "nhanes_diabetes.csv.gz")
    features = ["age", *frame.loc[:, "education":"phq9"]]
    found = screened(frame, "diabetes_true", ["race"], [*features, "diagnosed", "hba1c"], accept_leaks=list(frame))
    assert [leak.feature for leak in found.accepted_leaks] == ["diagnosed", "hba1c"]
    assert "education" in [proxy.feature for proxy in found.proxies]


@pytest.mark.parametrize(
    ("file", "label", "positive", "group", "proxy"),
    [
        ("adult", "income", ">50K", "sex", "relationship"),
        ("alzheimer_csf", "Class", "Impaired", "male", "FSH_Follicle_Stimulation_Hormon"),
        ("diabetes130", "readmitted", "<30", "gender", None),
    ],
)
def test_public_data_is_not_stopped(real_data, file, label, positive, group, proxy):
    found = screened(tables.read(real_data / f"{file}.csv.gz"), label, [group], positive=positive)
    assert next((one.feature for one in found.proxies), None) == proxy
