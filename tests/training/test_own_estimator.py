import json
import subprocess
import sys
import textwrap
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairgate
from fairgate import models
from fairgate.errors import InputError
from fairgate.policy import Policy
from fairgate.project import Config
from fairgate.tasks import task_of
from fairgate.training.own_estimator import load_estimator
from fairgate.training.task import TrainingContext
from tests.conftest import require_module

FOUR_FIFTHS = [{"metric": "disparate_impact", "min": 0.8, "max": 1.25}]
LIGHTGBM = """
import helpers
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

def make():
    columns = ColumnTransformer([
        ("numbers", FunctionTransformer(lambda rows: helpers.halved(rows)), ["income", "debt", "postcode"]),
        ("text", OneHotEncoder(categories=[["own", "rent"]], handle_unknown="ignore", sparse_output=False), ["home"]),
    ])
    return make_pipeline(columns, LGBMClassifier(n_estimators=50, num_leaves=8, monotone_constraints=[1, -1, 0, 0, 0]))
"""


def applicants(rows, seed=0):
    """Synthetic. The postcode goes with the group, and says a little about repayment."""
    random = np.random.default_rng(seed)
    is_b = random.random(rows) < 0.4
    income, debt, postcode = random.normal(size=(3, rows)) + np.outer([-0.2, 0, -2], is_b)
    home = random.choice(["own", "rent", None], rows, p=[0.5, 0.45, 0.05])
    repaid = random.random(rows) < expit(-1 + 1.5 * income - debt + 0.4 * postcode + 0.5 * (home == "own"))
    columns = {"income": income, "debt": np.where(random.random(rows) < 0.05, np.nan, debt), "postcode": postcode}
    return pd.DataFrame(columns | {"home": home, "group": np.where(is_b, "b", "a"), "repaid": repaid * 1})


def train(frame, search, estimator=None, data=None, **policy):
    config = Config.parse({"name": "m", "data": {"label": "repaid"} | (data or {}), "search": search}, "settings")
    terms = {"attribute": [{"name": "group", "reference": "a"}], "rule": FOUR_FIFTHS} | policy
    task = task_of(config, Policy.parse(terms, "policy"))
    return task.train(frame, TrainingContext(0, len(frame), estimator=estimator))


def project_with(folder, source):
    (folder / "ours.py").write_text(textwrap.dedent(source))
    (folder / "helpers.py").write_text("def halved(rows):\n    return rows / 2\n")
    return folder


def own(folder, source):
    return load_estimator(project_with(folder, source), "ours.py:make")


def ratio(model, rows):
    rates = pd.Series(model.predict(rows)).groupby(rows["group"]).mean()
    return rates["b"] / rates["a"]


ROWS, NEW = applicants(5000), applicants(20_000, 1)
SEARCH = {"estimator": "ours.py:make", "selection_rate": 0.3, "folds": 3}


@pytest.fixture(scope="module")
def estimator(tmp_path_factory):
    require_module("lightgbm")
    return own(tmp_path_factory.mktemp("project"), LIGHTGBM)


def test_the_search_makes_the_teams_pipeline_fair_at_the_same_selection_rate(estimator):
    trained = train(ROWS, SEARCH, estimator)
    assert ratio(trained.baseline, NEW) < 0.65 and 0.8 < ratio(trained.model, NEW) < 1.25
    assert not trained.model.protected_inputs and not trained.model.infers_groups
    for model in (trained.baseline, trained.model):
        assert model.predict(NEW).mean() == pytest.approx(0.3, abs=0.025)
    report = trained.report.alternatives
    assert all(abs(each.selection_rate.value - 0.3) < 0.008 for each in report.alternatives)
    assert ("postcode",) in [each.without for each in report.alternatives]
    assert report.alternatives[0].incumbent and not report.alternatives[0].materially_fairer
    (chosen,) = (each for each in report.alternatives if each.chosen)
    moves = {move.group: move.gain - move.lose for move in chosen.moves}
    assert chosen.materially_fairer and moves["b"] > 0.03 > -0.01 > moves["a"]


@pytest.mark.parametrize(
    "mitigation",
    ["fair_boosting", "drop_features", "other_settings", "reweighing", "disparate_impact_remover", "reject_option"],
)
def test_monotone_constraints_hold_under_each_mitigation(estimator, mitigation, monkeypatch):
    monkeypatch.setattr("fairgate.training.candidates.LUCK", -9)  # so that the mitigation is chosen
    trained = train(ROWS, SEARCH | {"mitigations": [mitigation]}, estimator, protected_attributes_at_decision="allow")
    assert trained.report.chosen != trained.report.baseline
    few = NEW.head(300)
    for name, sign in (("income", 1), ("debt", -1)):
        margins = [trained.model.margins(few.assign(**{name: value})) @ [-1, 1] for value in np.linspace(-3, 3, 25)]
        steps = sign * np.diff(margins, axis=0)
        assert steps.min() >= -1e-9 and steps.max() > 0


def test_cut_offs_that_would_undo_the_constraints_are_dropped(estimator):
    trained = train(ROWS, SEARCH | {"mitigations": ["cutoffs"]}, estimator, protected_attributes_at_decision="infer")
    assert "monotone" in trained.report.candidates[1].dropped


def test_the_saved_model_carries_the_projects_code_and_loads_only_on_trust(estimator, tmp_path):
    model = train(ROWS, SEARCH | {"mitigations": ["fair_boosting"]}, estimator).model
    model.save(tmp_path)
    with pytest.raises(InputError, match="runs their code"):
        models.Model.load(tmp_path)
    (tmp_path / "helpers.py").write_text("raise SystemExit('code from outside the model was run')")
    NEW.head(200).to_csv(tmp_path / "rows.csv", index=False)
    script = (
        "import pandas, fairgate.models\n"
        "print(*fairgate.models.Model.load('.', runs_code=True).predict(pandas.read_csv('rows.csv')))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == list(map(str, model.predict(NEW.head(200)))), done.stderr
    assert b"GapLoss" not in model.estimator.estimator_.fair_.__getstate__()["pickled"]


@pytest.mark.parametrize(
    "made",
    [
        "from lightgbm import LGBMClassifier as C; return C(n_estimators=20)",
        "from xgboost import XGBClassifier as C; return C(n_estimators=20, max_depth=3, enable_categorical=True)",
        "from sklearn.ensemble import HistGradientBoostingClassifier as C; return C(max_iter=20)",
        "from sklearn.svm import LinearSVC; return make_pipeline(numbers, SimpleImputer(), LinearSVC())",
        "import imblearn.pipeline as p, imblearn.over_sampling as o, sklearn.naive_bayes as n; "
        "return p.make_pipeline(numbers, SimpleImputer(), o.SMOTE(), n.GaussianNB())",
    ],
)
def test_other_kinds_of_estimator_take_raw_columns(tmp_path, made):
    require_module("lightgbm")
    source = f"""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    numbers = make_column_transformer(("passthrough", ["income", "debt", "postcode"]))
    def make():
        {made}
    """
    model = train(ROWS.head(2000), SEARCH, own(tmp_path, source), protected_attributes_at_decision="infer").model
    assert (model.predict(NEW) == NEW["repaid"]).mean() > 0.72
    assert np.array_equal(model.predict(NEW.head(50).astype(str)), model.predict(NEW.head(50)))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def build(): pass", "ours.py:make.*build"),
        ("def make(): pass", "ours.py:make, which returned None"),
        ("def make():\n    return 1 / 0", "ours.py:make, which raised ZeroDivisionError at line 2 of ours.py"),
        ("import absent_package", "ours.py:make, which raised ModuleNotFoundError"),
        ("def make(:", "ours.py:make, which raised SyntaxError"),
        ("def make(rows): pass", "ours.py:make, which raised TypeError"),
        ("from sklearn.svm import SVC\ndef make(): return SVC", "the class SVC"),
        ("from sklearn.svm import SVR\ndef make(): return SVR()", "SVR, which is no classifier"),
        (
            "from sklearn import frozen, linear_model as m\n"
            "def make(): return frozen.FrozenEstimator(m.LogisticRegression().fit([[0], [1]], [0, 1]))",
            "stays fitted",
        ),
        ("def f():\n    import helpers\ndef make(): pass", "f imports the project's code inside itself"),
    ],
)
def test_a_faulty_function_is_named(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        own(tmp_path, source)
    assert "ours" not in sys.modules


@pytest.mark.parametrize("name", ["absent.py:make", "../ours.py:make", "ours:make", "ours.py"])
def test_the_function_must_be_in_a_file_of_the_project(tmp_path, name):
    (project_with(tmp_path, "def make(): pass") / "inner").mkdir()
    with pytest.raises(InputError, match=name):
        load_estimator(tmp_path / "inner", name)


def test_a_fault_in_fitting_quotes_no_value(tmp_path):
    estimator = own(tmp_path, "from sklearn.linear_model import LogisticRegression as C\ndef make(): return C()")
    with pytest.raises(InputError, match=r"ours\.py:make cannot be fitted \(ValueError") as raised:
        train(ROWS.assign(home="Rose Cottage"), SEARCH, estimator)
    assert "Rose" not in str(raised.value)


def test_a_bare_booster_keeps_no_rare_category(tmp_path):
    require_module("lightgbm")
    estimator = own(tmp_path, "from lightgbm import LGBMClassifier as C\ndef make(): return C(n_estimators=5)")
    rows = ROWS.head(600).assign(home=lambda rows: rows["home"].mask(rows.index < 3, "Rose Cottage"))
    saved = ZipFile(train(rows, SEARCH | {"mitigations": []}, estimator).model.save(tmp_path / "m") / "model.skops")
    content = b"".join(map(saved.read, saved.namelist()))
    assert b"rent" in content and b"Rose" not in content


def test_an_estimator_that_keeps_rows_is_refused(tmp_path):
    source = """
    from sklearn import compose, impute, linear_model, pipeline
    def make():
        filled = compose.make_column_transformer((impute.KNNImputer(), ["income", "debt"]))
        return pipeline.make_pipeline(filled, linear_model.LogisticRegression())
    """
    with pytest.raises(InputError, match="keeps training rows"):
        train(ROWS.head(600), SEARCH | {"mitigations": []}, own(tmp_path, source))


@pytest.mark.parametrize("name", ["fairlearn.reductions.GridSearch", "fairlearn.preprocessing.CorrelationRemover"])
def test_fairlearns_estimators_are_candidates(estimator, name):
    require_module("fairlearn")
    search = SEARCH | {"mitigations": [name, "aif360.sklearn.preprocessing.Reweighing"]}
    if name.endswith("GridSearch"):
        search["grid"] = {"grid_search": {"grid_size": [7]}}
    found = train(ROWS.head(2500), search, estimator, protected_attributes_at_decision="allow").report.alternatives
    plain, theirs, reweighed = (each.disparate_impact.value for each in found.alternatives)
    assert theirs > plain + 0.1 and reweighed > plain


def test_one_that_cannot_be_served_is_refused_with_the_reason():
    with pytest.raises(InputError, match="ExponentiatedGradient cannot be served: it draws its decisions at random"):
        train(ROWS, {"learners": ["xgboost", "fairlearn.reductions.ExponentiatedGradient"]})


@pytest.mark.slow
def test_a_failed_model_is_taken_to_a_signed_report(command, tmp_path):
    require_module("lightgbm")
    rows, root = applicants(14_000), tmp_path / "project"
    rows["applied"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(rows)) // 20, "D")
    rows.to_csv(data := tmp_path / "loans.csv", index=False)
    assert "'applied' is a date" in command("init", root, "--data", data, "--label", "repaid", "--group", "group").out
    project, settings = fairgate.Project.open(project_with(root, LIGHTGBM)), root / "fairgate.toml"
    theirs = load_estimator(root, "ours.py:make").build(0, {}, "cutoff").estimator
    failed = project.gate(theirs.fit(ROWS.iloc[:, :4], ROWS["repaid"]), NEW)
    explained = failed.evaluation().explanations
    assert failed.verdict == "fail" and explained.gap_splits.gaps[0].shares[0].feature == "postcode"
    assert {(each.group, each.effects[0].feature) for each in explained.attributions} >= {("b", "income")}
    assert "estimator" in command("alternatives", "--project", root).err

    text = settings.read_text().replace("# estimator", "estimator").replace("# selection_rate", "selection_rate")
    settings.write_text(text.replace('# time = "applied_on"', 'time = "applied"'))
    result = json.loads(command("run", "--json", "--project", root).out)
    assert result["rows"] == 4200 and "The latest rows by applied were held out." in result["notes"]
    for _ in range(2):
        report = json.loads(command("alternatives", "--json", "--project", root).out)
    incumbent, *others = report["alternatives"]
    assert (
        incumbent["incumbent"]
        and max(each["disparate_impact"] for each in others) > incumbent["disparate_impact"] + 0.2
    )
    assert all(abs(each["selection_rate"] - 0.2) < 0.006 and 0.5 < each["auroc"] < 1 for each in others)
    assert [entry.kind for entry in project.history().entries].count("alternatives") == 1 and project.verify()
    assert report["finding"] in project.result().card.read_text()
    assert "lightgbm==" in "".join(path.read_text() for path in root.rglob("model/requirements.txt"))
    assert project.gate(result["version"], data).decision.rows == 4200  # and never the earlier rows
