"""Any version that the gate has judged, promoted or not, as a function from raw rows to labels."""

from typing import Any

import numpy as np
import pandas as pd

from fairgate.project import Project
from fairgate.records.evaluation import Evaluation
from fairgate.registry import Registry
from fairgate.studies.recode import Predict


def decisions_of(project: Project, evaluation: Evaluation, output: str | None) -> Predict:
    """The model's files are checked against the ledger first. Its scores are cut where the gate cut them."""
    predictor = Registry(project).predictor(evaluation.version, output)

    def predict(rows: pd.DataFrame) -> Any:
        answers = predictor.predict(rows)
        if evaluation.threshold is None:
            return answers
        return np.where(answers >= evaluation.threshold, str(evaluation.decision.positive), "")

    return predict
