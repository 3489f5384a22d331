"""Learners, mitigations, the search among them, and the model that it saves."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.models.attention import AttentionMILClassifier as AttentionMILClassifier
    from fairgate.models.comparison import compare as compare
    from fairgate.models.features import feature_columns as feature_columns
    from fairgate.models.learners import make_learner as make_learner
    from fairgate.models.model import Model as Model
    from fairgate.models.model import Trained as Trained
    from fairgate.models.positive_unlabeled import PositiveUnlabeledClassifier as PositiveUnlabeledClassifier
    from fairgate.models.training import train as train

_HOMES = {
    "AttentionMILClassifier": "attention",
    "Model": "model",
    "PositiveUnlabeledClassifier": "positive_unlabeled",
    "Trained": "model",
    "compare": "comparison",
    "feature_columns": "features",
    "make_learner": "learners",
    "train": "training",
}
__getattr__ = lazy_names(__name__, _HOMES)
