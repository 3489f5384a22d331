"""Training in the bags mode, and the model that it saves."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.gate import Policy
from fairgate.models.arrays import Codes, Floats
from fairgate.models.attention import AttentionMILClassifier
from fairgate.models.bags import bag_codes, first_rows, members
from fairgate.models.encoding import Encoder
from fairgate.models.model import Model, Trained
from fairgate.models.rows import TrainingRows
from fairgate.models.screening import screen
from fairgate.project.config import Config
from fairgate.project.study_settings import BagSettings
from fairgate.records.training import Candidate, TrainingReport
from fairgate.tables import find_column, read

ATTENTION = "attention"


class BagModel(Model):
    """Takes one row an instance, and gives each row its bag's answer. A bag's rows must come in one request."""

    identifier_: str

    @property
    def features(self) -> tuple[str, ...]:
        return (self.identifier_, *super().features)

    def bags(self, frame: Any) -> tuple[Codes, list[Floats]]:
        """Each row's bag, and each bag's encoded instances."""
        name = self.identifier_
        codes, X = bag_codes(read(frame, columns=[name], text=[name]), name), self.encode(frame)
        return codes, [X[places] for places in members(codes)]

    def margins(self, frame: Any) -> Floats:
        return np.asarray(np.log(self.predict_proba(frame).clip(min=1e-6)))

    def attention(self, frame: Any) -> Floats:
        """Each row's weight for each class. Within a bag, a class's weights sum to 1."""
        codes, bags = self.bags(frame)
        weights = np.empty((len(codes), len(self.classes)))
        for places, own in zip(members(codes), self.estimator.attention(bags), strict=True):
            weights[places] = own
        return weights

    def _ask(self, method: str, frame: Any) -> Any:
        codes, bags = self.bags(frame)
        return getattr(self.estimator, method)(bags)[codes]


def fit_attention(
    features: pd.DataFrame, codes: Codes, labels: Codes, settings: BagSettings, seed: int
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
