"""Every row trains and judges, and none judges a model that it helped to choose."""

import json

import numpy as np
import pandas as pd
import pytest

import fairgate
from benchmarks.cross_fitting import people, task_for
from fairgate.gate.checks.all_limits import all_limits_check
from fairgate.gate.verdict import decide
from fairgate.tasks import task_of
from fairgate.training.baseline_comparison import evidence_of
from fairgate.training.cross_fitting import cross_fit
from fairgate.training.task import TrainingContext

MEMORIZER = {"n_estimators": [10], "min_samples_leaf": [1], "max_samples": [1.0]}


def test_a_learner_that_memorizes_gains_nothing_even_where_people_repeat():
    random = np.random.default_rng(0)
    once = people(400, 2, 0, random).assign(y=random.integers(0, 2, 400), person=range(400))
    rows = pd.concat([once] * 3, ignore_index=True)
    search = {"learners": ["random_forest"], "mitigations": [], "grid": {"random_forest": MEMORIZER}, "folds": 2}
    task = task_for("y", "group", search)
    data = task.config.data.model_copy(update={"subject": "person"})
    crossed = cross_fit(
        rows, task_of(task.config.model_copy(update={"data": data}), task.policy), TrainingContext(0, 1)
    )
    assert (crossed.trained.model.predict_codes(rows) == rows.y).mean() > 0.8
    assert abs((crossed.chosen.codes == rows.y).mean() - 0.5) < 0.08


def test_a_served_model_that_is_not_like_the_folds_is_distrusted():
    rows = people(4000, 2, 0.1, np.random.default_rng(1))
    task = task_for("y", "group", {"learners": ["logistic_regression"], "mitigations": ["cutoffs"], "folds": 3})
    crossed = cross_fit(rows, task, TrainingContext(0, len(rows)))
    model = crossed.trained.model
    decision = decide(evidence_of(model.classes, crossed.chosen, task.evaluation_set(rows), task), task.policy)

    def status(predict):
        return all_limits_check(decision, crossed.record(predict).shifts).status

    assert status(model.predict) == "pass"
    assert status(lambda frame: model.predict(frame.assign(x0=frame.x0 - (frame.group == "g1")))) == "inconclusive"


def test_learners_whose_error_rates_are_unknown_are_not_cross_fitted():
    assert task_for("y", "group").bar_to_cross_fitting() is None
    assert (
        "DecisionTree"
        in task_for("y", "group", {"learners": ["sklearn.tree.DecisionTreeClassifier"]}).bar_to_cross_fitting()
    )


@pytest.mark.slow
def test_a_small_project_is_cross_fitted_from_init_to_promotion(command, tmp_path):
    random, root = np.random.default_rng(2), tmp_path / "project"
    people(2500, 2, 0, random).to_csv(data := tmp_path / "people.csv", index=False)
    assert "cross-fitting" in command("init", root, "--data", data, "--label", "y", "--group", "group").out
    settings = root / "fairgate.toml"
    settings.write_text(
        settings.read_text().replace(
            '# learners = ["logistic_regression", "xgboost"]', 'learners = ["logistic_regression"]'
        )
    )
    found = json.loads(command("run", "--json", "--project", root).out)
    assert (found["judged_on"], found["rows"], found["promoted"]) == ("cross_fitted", 2500, True)
    project = fairgate.Project.open(root)
    assert "Cross-fitted. This model was trained on all the rows" in project.result().card.read_text()
    for trained_on in (data, pd.read_csv(data).round(3)):
        with pytest.raises(fairgate.InputError, match="trained on many of these rows"):
            project.gate(1, trained_on)
    added = project.gate(1, pd.concat([pd.read_csv(data).head(100), people(1000, 2, 0, random)]), add=True)
    assert added.decision.rows == 3500 and project.verify().intact
