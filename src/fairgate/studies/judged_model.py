"""Any version that the gate has judged, promoted or not, as a function from raw rows to labels."""

from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Evaluation
from fairgate.registry import Registry
from fairgate.studies.recode import Predict


def decisions_of(project: ProjectFiles, evaluation: Evaluation) -> Predict:
    """The model's files are checked against the ledger first. Its scores are cut where the gate cut them."""
    return Registry(project).predictor(evaluation.version).predict
