"""A kernel support vector classifier that keeps no training rows, and does not stall on a large table."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.kernel_approximation import PolynomialCountSketch, RBFSampler
from sklearn.svm import SVC, LinearSVC

from fairgate.metrics.arrays import Floats

EXACT_ROWS = 5_000  # the exact solver's time grows faster than the square of the rows
MOST_ROWS = 30_000
_BLOCK = 20_000
_SKETCHES = {"rbf": RBFSampler, "poly": partial(PolynomialCountSketch, degree=3)}


class KernelSVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An RBF kernel through random Fourier features, or a cubic one, `"poly"`, through a tensor sketch.

    While `relative`, `gamma` is in units of one over the features' total variance.
    With `exact`, a small table gets the true kernel, and the model then holds its support vectors.
    """

    def __init__(
        self,
        C: float = 1.0,
        gamma: float = 0.25,
        components: int = 256,
        exact: bool = False,
        random_state: int = 0,
        kernel: str = "rbf",
        relative: bool = True,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.components = components
        self.exact = exact
        self.random_state = random_state
        self.kernel = kernel
        self.relative = relative

    def fit(self, X: Floats, y: Any, sample_weight: Floats | None = None) -> Self:
        if self.kernel not in _SKETCHES:
            raise ValueError(f"kernel must be 'rbf' or 'poly', not {self.kernel!r}.")
        gamma = self.gamma / ((self.relative and float(X.var(axis=0).sum())) or 1.0)
        if self.exact and len(X) <= EXACT_ROWS:
            self.features_ = None
            self.machine_ = SVC(C=self.C, kernel=self.kernel, gamma=gamma).fit(X, y, sample_weight=sample_weight)
        else:
            rows = self._sample(np.asarray(y))
            self.features_ = _SKETCHES[self.kernel](
                gamma=gamma, n_components=self.components, random_state=self.random_state
            )
            self.machine_ = LinearSVC(C=self.C, dual=False, tol=1e-3, random_state=self.random_state).fit(
                self.features_.fit_transform(X[rows]),
                np.asarray(y)[rows],
                sample_weight=None if sample_weight is None else sample_weight[rows],
            )
        self.classes_ = self.machine_.classes_
        return self

    def decision_function(self, X: Floats) -> Floats:
        return np.concatenate([self.machine_.decision_function(block) for block in self._blocks(X)])

    def predict(self, X: Floats) -> Any:
        return np.concatenate([self.machine_.predict(block) for block in self._blocks(X)])

    def _sample(self, y: Any) -> Any:
        """At most about MOST_ROWS rows, with every class among them."""
        drawn = np.random.default_rng(self.random_state).permutation(len(y))[:MOST_ROWS]
        return np.union1d(drawn, np.unique(y, return_index=True)[1])

    def _blocks(self, X: Floats) -> Any:
        for start in range(0, len(X), _BLOCK):
            block = X[start : start + _BLOCK]
            yield block if self.features_ is None else self.features_.transform(block)
