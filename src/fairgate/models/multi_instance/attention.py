"""Attention-based multiple-instance learning: one label for a bag of instances."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairgate.errors import InputError

_FURTHEST = 1e4  # standard deviations; keeps a wild value from overflowing


class AttentionMILClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies bags, each an (instances, features) array. Needs the `mil` extra.

    Each instance is encoded, and a tanh layer gives it one attention score a class. After a softmax over the bag,
    each class's weighted sum of instances feeds a small head of its own. Training samples the classes evenly, and
    stops when the loss on `validation_share` of the bags has not fallen for `patience` epochs. The result is the
    mean of several `networks`, each validated on other bags.
    """

    def __init__(
        self,
        *,
        width: int = 32,
        networks: int = 4,
        learning_rate: float = 0.004,
        weight_decay: float = 2.0,
        max_epochs: int = 150,
        patience: int = 15,
        validation_share: float = 0.15,
        random_state: int | None = 0,
    ) -> None:
        self.width = width
        self.networks = networks
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_share = validation_share
        self.random_state = random_state

    def fit(self, bags: Iterable[ArrayLike], y: ArrayLike) -> Self:
        from fairgate.models.multi_instance.network import Recipe, learn

        if min(self.width, self.networks, self.max_epochs, self.patience) < 1:
            raise InputError("width, networks, max_epochs and patience must each be at least 1.")
        if not 0 <= self.validation_share <= 0.5:
            raise InputError(f"validation_share must be from 0 to 0.5, not {self.validation_share}.")
        arrays, labels = _checked(bags), np.asarray(y)
        if labels.shape != (len(arrays),) or pd.isna(labels).any():
            raise InputError(f"Each of the {len(arrays)} bags needs exactly one label, and none may be missing.")
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The bags must hold at least two classes.")
        self.n_features_in_ = arrays[0].shape[1]
        sizes = [len(bag) for bag in arrays]
        self.mean_ = np.average([bag.mean(axis=0, dtype=float) for bag in arrays], axis=0, weights=sizes)
        variance = np.average([np.square(bag - self.mean_).mean(axis=0) for bag in arrays], axis=0, weights=sizes)
        self.scale_ = np.where(variance > np.square(1e-9 * self.mean_), np.sqrt(variance), 1)
        scaled, random = self._scaled(arrays), np.random.default_rng(self.random_state)
        recipe = Recipe(self.width, self.learning_rate, self.weight_decay, self.max_epochs, self.patience)
        self.networks_ = [learn(scaled, codes, part, recipe, random) for part in self._validating(codes, random)]
        return self

    def predict(self, bags: Iterable[ArrayLike]) -> NDArray[Any]:
        best = self.predict_proba(bags).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, bags: Iterable[ArrayLike]) -> NDArray[np.float64]:
        return np.array([probabilities for probabilities, _ in self._infer(bags)]).reshape(-1, len(self.classes_))

    def attention(self, bags: Iterable[ArrayLike]) -> list[NDArray[np.float32]]:
        """For each bag, an (instances, classes) array whose columns sum to 1: where the model looked."""
        return [weights for _, weights in self._infer(bags)]

    def _validating(self, codes: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.bool_]:
        """For each network, the bags that it validates on: of each class, the next in one shuffled order."""
        parts = np.zeros((self.networks, len(codes)), dtype=bool)
        for code in np.unique(codes):
            members = random.permutation(np.flatnonzero(codes == code))
            count = round(self.validation_share * len(members))
            for network, part in enumerate(parts):
                part[np.roll(members, -network * count)[:count]] = True
        return parts

    def _infer(self, bags: Iterable[ArrayLike]) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float32]]]:
        from fairgate.models.multi_instance.network import infer

        check_is_fitted(self)
        return infer(self.networks_, self._scaled(_checked(bags, self.n_features_in_)))

    def _scaled(self, bags: list[NDArray[Any]]) -> list[NDArray[np.float32]]:
        return [((bag - self.mean_) / self.scale_).clip(-_FURTHEST, _FURTHEST).astype(np.float32) for bag in bags]


def _checked(bags: Iterable[ArrayLike], features: int | None = None) -> list[NDArray[Any]]:
    arrays = []
    for number, bag in enumerate(bags, 1):
        array = np.asarray(bag)
        if array.ndim != 2 or not array.size:
            raise InputError(f"Bag {number} has the shape {array.shape}; it must be (instances, features), not empty.")
        features = features or array.shape[1]
        if array.shape[1] != features:
            raise InputError(f"Bag {number} has {array.shape[1]} features, where {features} were expected.")
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise InputError(f"Bag {number} holds a value that is missing, infinite or not a number.")
        arrays.append(array)
    return arrays
