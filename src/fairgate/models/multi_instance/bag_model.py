"""The model that the bags mode saves."""

from typing import Any

import numpy as np

from fairgate.metrics.arrays import Floats, Integers, log_scores
from fairgate.models.model import Model, as_frame
from fairgate.models.multi_instance.bags import bag_codes, members


class BagModel(Model):
    """Takes one row an instance, and gives each row its bag's answer. A bag's rows must come in one request."""

    identifier_: str

    @property
    def features(self) -> tuple[str, ...]:
        return (self.identifier_, *super().features)

    def bags(self, frame: Any) -> tuple[Integers, list[Floats]]:
        """Each row's bag, and each bag's encoded instances."""
        codes, X = bag_codes(as_frame(frame).rename(columns=str), self.identifier_), self.encode(frame)
        return codes, [X[places] for places in members(codes)]

    def margins(self, frame: Any) -> Floats:
        return log_scores(self.predict_proba(frame))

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
