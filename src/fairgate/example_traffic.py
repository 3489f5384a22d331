"""Months of synthetic traffic for the example project, with a drift. No row describes a real person.

Part-way through, the clinic changes to a form of its word list on which women score higher. Their disease is hidden
again, and the model that passed the gate starts to miss it.
"""

import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd

import fairgate
from fairgate import example, registry
from fairgate.files import write_whole
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries

DAYS = 180
DAYS_OF_DRIFT = 70
ROWS_A_DAY = 400
DAYS_TO_A_DIAGNOSIS = 21
_EASIER_BY = 10  # words, about one standard deviation


def write_traffic(project: ProjectFiles, seed: int = 1) -> None:
    """Logs that end yesterday, scored by the live version, and the diagnoses that have come in by now."""
    version = registry.read_version(project, "live").evaluation.version
    rows = example.cohort(DAYS * ROWS_A_DAY, seed).sample(frac=1, random_state=seed, ignore_index=True)
    age_in_days = DAYS - np.arange(len(rows)) // ROWS_A_DAY
    drifted = (age_in_days <= DAYS_OF_DRIFT) & (rows["sex"] == "female")
    rows["word_list_recall"] = (rows["word_list_recall"] + _EASIER_BY * drifted).clip(upper=75)

    model = fairgate.load(project=project)
    logs = rows.drop(columns=["patient_id", "visit_date", "diagnosis"])
    logs = logs.assign(prediction=model.predict(logs), score=model.get_raw_model().predict_proba(logs)[:, 1].round(4))
    today = pd.Timestamp(datetime.now(UTC).date())
    logs = logs.assign(
        time=today - pd.to_timedelta(age_in_days, "D"), prediction_id=rows.index + 1, model_version=version
    )
    outcomes = logs[["prediction_id"]].assign(diagnosis=rows["diagnosis"])[age_in_days > DAYS_TO_A_DIAGNOSIS]
    for folder, table in (("logs", logs), ("outcomes", outcomes)):
        for month, part in table.groupby(table.index // (30 * ROWS_A_DAY) + 1):
            write_whole(project.root / folder / f"synthetic-month-{month}.parquet", part.to_parquet(index=False))


if __name__ == "__main__":
    with quiet_libraries():
        write_traffic(ProjectFiles.open(sys.argv[1] if len(sys.argv) > 1 else None))
    print(f"Wrote {DAYS} days of synthetic traffic. Women's word-list scores drift for the last {DAYS_OF_DRIFT}.")
