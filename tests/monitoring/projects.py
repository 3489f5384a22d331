"""A live model without the cost of a whole flow, and synthetic traffic for it."""

from datetime import UTC

import numpy as np
import pandas as pd

from fairgate import example, monitoring
from fairgate.project import ProjectFiles
from fairgate.tasks import task_of
from fairgate.training.task import TrainingContext
from tests.monitoring.logs import START

DAYS, ROWS_A_DAY = 12, 1000
NOW = (START + pd.Timedelta(days=DAYS)).to_pydatetime().replace(tzinfo=UTC)


def judge(root, trained=None, rows=None):
    """Train unless given a model, and judge it on the held-out rows or on the first so many."""
    from fairgate import registry, validation

    project = ProjectFiles.open(root)
    source, data = validation.load(project)
    training, held_out = validation.split(project, source, 0)
    trained = trained or task_of(project.config, project.policy).train(
        training, TrainingContext(seed=0, held_out_rows=len(held_out))
    )
    store = registry.Registry(project)
    version = store.register(trained.model, training)
    store.evaluate(version, held_out[:rows], source=source, data=data, training=trained.report)
    return store, trained


def promote(root, trained=None):
    store, trained = judge(root, trained)
    store.promote()
    return trained


def traffic(model):
    rows = example.cohort(DAYS * ROWS_A_DAY, seed=5).sample(frac=1, random_state=0, ignore_index=True)
    return rows.assign(
        time=START + pd.to_timedelta(np.arange(len(rows)) // ROWS_A_DAY, "D"),
        prediction=model.predict(rows),
        score=model.predict_proba(rows)[:, 1],
        prediction_id="r" + rows.index.astype(str),
        model_version=1,
    ).drop(columns=["patient_id", "visit_date"])


def overruled(rows, share=0.7, from_day=4):
    """Something downstream of the model turns down a share of the women."""
    chosen = np.random.default_rng(0).random(len(rows)) < share
    chosen &= (rows["sex"] == "female") & (rows["time"] >= START + pd.Timedelta(days=from_day))
    return rows.assign(prediction=rows["prediction"].mask(chosen, "other"))


def write(root, rows, days=range(DAYS), labels=False):
    """A file for each three days that `days` starts."""
    folder = root / ("outcomes" if labels else "logs")
    folder.mkdir(exist_ok=True)
    kept = rows[["prediction_id", "diagnosis"]] if labels else rows.drop(columns="diagnosis")
    for first in (number for number in days if number % 3 == 0):
        kept[first * ROWS_A_DAY : (first + 3) * ROWS_A_DAY].to_parquet(folder / f"{first:02}.parquet", index=False)


def watch(root, **options):
    return monitoring.watch(ProjectFiles.open(root), **{"now": NOW, **options})


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
