"""The full grid on NHANES, beside a plain GridSearchCV and AIF360 script, each in a process of its own.

The script has the same learners, grids and folds, on two cores. It leaves out adversarial debiasing (AIF360's needs
TensorFlow), the prejudice remover, the per-group cut-offs and the screening, and it repairs the rows once instead of in
each fold. So it does less work than fairgate, and the ratio is an upper bound.
"""

import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.debiasing_data import NHANES, nhanes
from benchmarks.harness import real_data, report, run_process
from fairgate.models.learners import catalogue
from fairgate.tasks import task_of
from fairgate.training.task import TrainingContext

_QUICK_ROWS = 2_000


def with_fairgate(path: Path, rows: int) -> None:
    task = nhanes(path, "full")
    training, held_out = task.split(0)
    trained = task_of(task.config, task.policy).train(
        training[:rows], TrainingContext(seed=0, held_out_rows=len(held_out))
    )
    print(trained.report.chosen)


def with_a_script(path: Path, rows: int) -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    from aif360.algorithms.preprocessing import DisparateImpactRemover
    from aif360.datasets import BinaryLabelDataset
    from aif360.sklearn.postprocessing import RejectOptionClassifierCV
    from aif360.sklearn.preprocessing import Reweighing
    from sklearn.impute import SimpleImputer
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GridSearchCV, cross_val_predict
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    task = nhanes(path, "full")
    training = task.split(0)[0][:rows]
    X, y = training[list(task.config.data.features)].set_index(training["race"]), task.labels(training)
    _, weights = Reweighing("race").fit_transform(X, y)
    table = X.fillna(X.median()).reset_index(drop=True).assign(race=pd.factorize(X.index)[0], y=y)
    dataset = BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["race"])
    repaired = [
        DisparateImpactRemover(level, "race").fit_transform(dataset).features[:, :-1] for level in (1, 0.7, 0.4)
    ]

    tried = []
    for name, grid in catalogue.GRIDS["full"].items():
        steps = [("impute", SimpleImputer(strategy="median", add_indicator=True)), ("scale", StandardScaler())]
        prefix = "learn__estimator__" if name == "svc" else "learn__"
        settings = {prefix + setting: list(values) for setting, values in grid.items()}
        pipeline = Pipeline([*steps, ("learn", catalogue.build(name, 0))])
        best = GridSearchCV(pipeline, settings, scoring="roc_auc", cv=5, n_jobs=2).fit(X, y).best_estimator_
        for features, params in [(X, {}), (X, {"learn__sample_weight": weights}), *((one, {}) for one in repaired)]:
            scores = cross_val_predict(best, features, y, cv=5, n_jobs=2, method="predict_proba", params=params)
            tried.append((roc_auc_score(y, scores[:, 1]), name, scores))
        by_side = pd.DataFrame(tried[-5][2], index=pd.Index(np.where(X.index == "NH White", 1, 0), name="white"))
        search = RejectOptionClassifierCV("white", scoring="equal_opportunity", step=0.1, cv=5, n_jobs=2)
        search.fit(by_side, pd.Series(y, by_side.index))
    print(max(tried, key=lambda one: one[0])[1])


def main(quick: bool = False) -> None:
    if not (path := real_data(NHANES)):
        return
    rows = _QUICK_ROWS if quick else sys.maxsize
    ours, script = (
        run_process([sys.executable, "-m", "benchmarks.grid_search", side, path, rows])
        for side in ("fairgate", "script")
    )
    report(f"Full grid on NHANES, choosing {ours.output.strip()}", ours.seconds, "s", at_most=300)
    report("  peak memory", ours.megabytes, "MB", at_most=3000)
    report("  a plain GridSearchCV and AIF360 script", script.seconds, "s")
    report("  fairgate over the script", ours.seconds / script.seconds, "x", at_most=None if quick else 0.5)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [side, path, rows]:
            {"fairgate": with_fairgate, "script": with_a_script}[side](Path(path), int(rows))
        case _:
            main()
