"""Screening and explanations on NHANES, beside reading the file and SHAP's and LIME's own explainers."""

import numpy as np
import pandas as pd
import shap
from lime.lime_tabular import LimeTabularExplainer

from benchmarks.harness import best_time, real_data, report
from fairgate import explain, models, tables
from fairgate.explain.inputs import contrasts, inputs_of
from fairgate.explain.local import lime_weights, neighbours_needed
from fairgate.explain.shapley import FEWEST_BACKGROUND_ROWS, exact_shap, sampled_shap
from fairgate.policy import Policy
from fairgate.project.config import Config
from fairgate.tasks import task_of
from fairgate.training.screening import screen
from fairgate.training.task import TrainingContext


def main(quick: bool = False) -> None:
    if not (path := real_data("nhanes_diabetes.csv.gz")):
        return
    frame = tables.read(path).sample(frac=0.25 if quick else 1, random_state=0)
    features = ["age", *frame.loc[:, "education":"phq9"]]
    search = {"learners": ["xgboost"], "mitigations": ["cutoffs"]}
    config = Config(name="nhanes", data={"label": "diabetes_true", "features": features}, search=search)
    policy = Policy(attribute=[{"name": "race", "reference": "NH White"}], protected_attributes_at_decision="allow")
    training, held_out = frame[: len(frame) * 7 // 10], frame[len(frame) * 7 // 10 :]

    screening = best_time(lambda: screen(frame, features, config, policy))
    report(f"screening {len(frame):,} rows", screening, "s")
    report("screening, over reading the file", screening / best_time(lambda: tables.read(path)), "x", at_most=2)

    trained = task_of(config, policy).train(
        training, TrainingContext(seed=0, held_out_rows=len(held_out), all_groups=frame)
    )
    explained = explain.explain_model(trained, held_out, task_of(config, policy), seed=0)
    report(
        "SHAP and LIME",
        best_time(lambda: explain.explain_model(trained, held_out, task_of(config, policy), seed=0), 2),
        "s",
    )
    report("plots", best_time(lambda: explain.plots(explained), 2), "s")

    inputs = inputs_of(held_out[:500], trained.baseline)
    _fidelity(trained.baseline, inputs)
    _beside_the_libraries(trained.baseline, inputs.fillna(inputs.median()), 10 if quick else 50)


def _fidelity(model: models.Model, inputs: pd.DataFrame) -> None:
    """XGBoost can be explained both ways, which shows what sampling costs the models that cannot."""
    rows = np.arange(len(inputs))
    exact, sampled = (
        (found.values - found.values.mean(axis=0))[..., 0]
        for found in (exact_shap(model, inputs, rows, rows), sampled_shap(model, inputs, rows, rows, 300_000, 0))
    )
    report("sampled SHAP, correlation with exact", np.corrcoef(exact.ravel(), sampled.ravel())[0, 1], at_least=0.95)
    error = np.abs(np.abs(exact).mean(axis=0) - np.abs(sampled).mean(axis=0)).max()
    report("sampled SHAP, largest error in a feature's mean size (log-odds)", error)


def _beside_the_libraries(model: models.Model, inputs: pd.DataFrame, cases: int) -> None:
    """The same model, rows and sample sizes. SHAP's compilation on first use is not counted."""
    X, rows, width = inputs.to_numpy(float), np.arange(cases), inputs.shape[1]
    background = np.arange(cases, cases + FEWEST_BACKGROUND_ROWS)

    def margins(values):
        return contrasts(model.margins(pd.DataFrame(values, columns=inputs.columns)))[:, 0]

    def chances(values):
        return model.predict_proba(pd.DataFrame(values, columns=inputs.columns))

    permutation = shap.PermutationExplainer(margins, X[background], seed=0)
    theirs = best_time(lambda: permutation(X[rows], max_evals=2 * width + 1, silent=True), 2)
    ours = best_time(lambda: sampled_shap(model, inputs, rows, background, 0, 0), 2)
    report("sampled SHAP, speed over SHAP's permutation explainer", theirs / ours, "x", at_least=2)

    lime, size = LimeTabularExplainer(X, random_state=0, feature_selection="none"), neighbours_needed(width)
    theirs = best_time(lambda: [lime.explain_instance(row, chances, num_samples=size) for row in X[rows]], 1)
    ours = best_time(lambda: lime_weights([model], inputs, rows, np.ones(cases, dtype=int), 0), 2)
    report("LIME, speed over its tabular explainer", theirs / ours, "x", at_least=2)


if __name__ == "__main__":
    main()
