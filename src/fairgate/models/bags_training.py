"""Training in the bags mode."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.gate import Policy
from fairgate.metrics.arrays import Integers
from fairgate.models.attention import AttentionMILClassifier
from fairgate.models.bag_model import BagModel
from fairgate.models.bags import bag_codes, first_rows, members
from fairgate.models.encoding import Encoder
from fairgate.models.model import Trained
from fairgate.models.rows import TrainingRows
from fairgate.models.screening import screen
from fairgate.project.config import Config
from fairgate.project.study_settings import BagSettings
from fairgate.records.training import Candidate, TrainingReport
from fairgate.tables import find_column

ATTENTION = "attention"


def fit_attention(
    features: pd.DataFrame, codes: Integers, labels: Integers, settings: BagSettings, seed: int
) -> tuple[Encoder, AttentionMILClassifier]:
    """`codes` gives each row's bag, from 0, and `labels` each bag's class."""
    encoder = Encoder().fit(features, subjects=codes)
    X = encoder.transform(features)
    estimator = AttentionMILClassifier(**settings.model_dump(exclude={"id"}), random_state=seed)
    return encoder, estimator.fit([X[places] for places in members(codes)], labels)


def train_bags(
    frame: pd.DataFrame, config: Config, policy: Policy, *, seed: int, progress: Callable[[str], None]
) -> Trained:
    assert config.bags is not None
    if config.underdiagnosis:
        raise InputError("fairgate.toml has both [bags] and [underdiagnosis]. A project can use only one.")
    one_each = frame.iloc[first_rows(frame, config, policy)]
    rows, identifier = TrainingRows.of(frame, config, policy), find_column(frame.columns, config.bags.id)
    progress("Screening features")
    screening = screen(one_each, list(rows.features.columns), config, policy)
    codes = bag_codes(frame[rows.kept], identifier)
    labels = rows.y[np.unique(codes, return_index=True)[1]]
    progress(f"Fitting the attention model on {len(labels):,} bags")
    fitted = fit_attention(rows.features, codes, labels, config.bags, seed)
    model = BagModel(*fitted, rows.classes, rows.labels, rows.attributes)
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
                name=ATTENTION, learner=ATTENTION, mitigation="none", parameters=config.bags.model_dump(exclude={"id"})
            ),
        ),
        features=tuple(rows.features.columns),
        protected_inputs=model.protected_inputs,
        screening=screening,
        notes=tuple(notes),
    )
    return Trained(model, model, report)
