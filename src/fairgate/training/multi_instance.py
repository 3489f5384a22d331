"""Training in the bags mode."""

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Integers
from fairgate.models.multi_instance.attention import AttentionMILClassifier
from fairgate.models.multi_instance.bag_model import BagModel
from fairgate.models.multi_instance.bags import bag_codes, members
from fairgate.models.preprocessing import Encoder
from fairgate.project.study_settings import BagSettings
from fairgate.records.training import Candidate, TrainingReport
from fairgate.tables import find_column
from fairgate.training.dataset import TrainingRows
from fairgate.training.screening import screen
from fairgate.training.task import Task, Trained, TrainingContext

ATTENTION = "attention"


def fit_attention(
    features: pd.DataFrame, codes: Integers, labels: Integers, settings: BagSettings, seed: int
) -> tuple[Encoder, AttentionMILClassifier]:
    """`codes` gives each row's bag, from 0, and `labels` each bag's class."""
    encoder = Encoder().fit(features, subjects=codes)
    X = encoder.transform(features)
    estimator = AttentionMILClassifier(**settings.model_dump(exclude={"id"}), random_state=seed)
    return encoder, estimator.fit([X[places] for places in members(codes)], labels)


def train_bags(frame: pd.DataFrame, task: Task, settings: BagSettings, context: TrainingContext) -> Trained:
    config, policy, progress = task.config, task.policy, context.progress
    one_each = frame.iloc[task.first_rows(frame)]
    rows, identifier = TrainingRows.of(frame, task), find_column(frame.columns, settings.id)
    progress("Screening features")
    screening = screen(one_each, list(rows.features.columns), config, policy)
    codes = bag_codes(frame[rows.kept], identifier)
    labels = rows.y[np.unique(codes, return_index=True)[1]]
    progress(f"Fitting the attention model on {len(labels):,} bags")
    encoder, estimator = context.checkpoint(
        "Fitting the networks", lambda: fit_attention(rows.features, codes, labels, settings, context.seed)
    )
    model = BagModel(encoder, estimator, rows.classes, rows.labels, rows.attributes)
    model.identifier_ = identifier
    notes = [f"Trained on {len(labels):,} bags. No mitigation is searched for bags, so the model is its own baseline."]
    if config.data.weight:
        notes.append("The weights count in the gate, and not in training.")
    report = TrainingReport(
        chosen=ATTENTION,
        baseline=ATTENTION,
        objective="balanced cross-entropy",
        candidates=(
            Candidate(
                name=ATTENTION, learner=ATTENTION, mitigation="none", parameters=settings.model_dump(exclude={"id"})
            ),
        ),
        features=tuple(rows.features.columns),
        protected_inputs=model.protected_inputs,
        screening=screening,
        notes=tuple(notes),
    )
    return Trained(model, model, report)
