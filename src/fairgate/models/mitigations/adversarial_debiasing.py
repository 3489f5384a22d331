"""Adversarial debiasing (Zhang, Lemoine and Mitchell, 2018), in NumPy."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import expit

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import Mitigation
from fairgate.models.sensitive_features import Groups

_KEEP = 0.8  # of the hidden units, in each training step
_ADVERSARY_PACE = 5  # an adversary that lags behind teaches the classifier to swap its bias, not to lose it
_ROWS_AT_ONCE = 8192


class AdversarialDebiasing(Mitigation):
    """A network with one hidden layer, trained so that an adversary cannot tell the groups from its scores.

    For `"equalized_odds"` the adversary also sees the label; for `"demographic_parity"` it does not. Results depend on
    the start, so the search sweeps `restart`, and judges each on rows that it was not trained on.
    """

    variants = tuple(
        {"constraint": constraint, "adversary_weight": weight, "restart": restart}
        for constraint, weight in (("equalized_odds", 5.0), ("demographic_parity", 1.0))
        for restart in range(3)
    )

    def __init__(
        self,
        constraint: str = "equalized_odds",
        adversary_weight: float = 1.0,
        hidden_units: int = 32,
        epochs: int = 50,
        max_steps: int = 1200,
        batch_size: int = 256,
        learning_rate: float = 0.01,
        restart: int = 0,
        random_state: int = 0,
    ) -> None:
        self.constraint = constraint
        self.adversary_weight = adversary_weight
        self.hidden_units = hidden_units
        self.epochs = epochs
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.restart = restart
        self.random_state = random_state

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        if self.constraint not in ("equalized_odds", "demographic_parity"):
            raise InputError(f"constraint must be 'equalized_odds' or 'demographic_parity', not {self.constraint!r}.")
        sizes = (self.hidden_units, self.epochs, self.max_steps, self.batch_size, self.learning_rate)
        if not (min(sizes) > 0 and self.adversary_weight >= 0):
            raise InputError("Adversarial debiasing needs sizes and a learning rate above 0, and no negative weight.")
        random = np.random.default_rng([self.random_state, self.restart])
        weight = np.ones(len(y)) if weight is None else weight / weight.mean()
        network = _Network(X.shape[1], self.hidden_units, random)
        adversary = _Adversary(groups, sees_label=self.constraint == "equalized_odds")
        ours, theirs = _Adam(network.parameters), _Adam(adversary.parameters)
        steps = min(self.max_steps, self.epochs * -(-len(y) // self.batch_size))
        for step, rows in enumerate(islice(_batches(len(y), self.batch_size, random), steps)):
            rate, share = self.learning_rate * (1 - step / steps), weight[rows] / len(rows)
            odds = network.forward(X[rows], random.random((len(rows), self.hidden_units), np.float32) < _KEEP)
            own_gradient, slope = adversary.gradients(odds, y[rows], rows, share)
            learning, revealing = network.backward((expit(odds) - y[rows]) * share), network.backward(slope)
            # Equation 1 of the paper: never step the way that helps the adversary, and step against it.
            helping = (learning @ revealing) / (revealing @ revealing + np.finfo(float).tiny)
            ours.step(learning - (helping + self.adversary_weight) * revealing, rate)
            theirs.step(own_gradient, _ADVERSARY_PACE * rate)
        self.layers_ = [layer.copy() for layer in network.layers]

    def _scores(self, X: Floats, groups: Groups | None) -> Floats:
        first, first_bias, second, second_bias = self.layers_
        blocks = np.split(X, range(_ROWS_AT_ONCE, len(X), _ROWS_AT_ONCE))
        chance = expit(np.concatenate([np.maximum(x @ first + first_bias, 0) @ second for x in blocks]) + second_bias)
        return np.column_stack([1 - chance, chance])


def _batches(rows: int, size: int, random: np.random.Generator) -> Iterator[Integers]:
    while True:
        yield from np.array_split(random.permutation(rows), -(-rows // size))


class _Network:
    def __init__(self, inputs: int, hidden: int, random: np.random.Generator) -> None:
        self.parameters: Floats = np.zeros((inputs + 2) * hidden + 1)
        first, *rest = np.split(self.parameters, np.cumsum([inputs * hidden, hidden, hidden]))
        self.layers = [first.reshape(inputs, hidden), *rest]  # views of the parameters
        for layer, fan in ((self.layers[0], inputs + hidden), (self.layers[2], hidden + 1)):
            layer[:] = random.uniform(-1, 1, layer.shape) * np.sqrt(6 / fan)

    def forward(self, X: Floats, kept: np.typing.NDArray[np.bool_]) -> Floats:
        first, first_bias, second, second_bias = self.layers
        inner = X @ first + first_bias
        self._X, self._open = X, ((inner > 0) & kept) / _KEEP
        self._hidden = inner * self._open
        return np.asarray(self._hidden @ second + second_bias)

    def backward(self, slope: Floats) -> Floats:
        """The gradient by the parameters, given a loss's derivative by each log-odds of the last `forward`."""
        second = self.layers[2]
        first = (self._X.T * slope) @ self._open * second
        return np.concatenate([first.ravel(), slope @ self._open * second, slope @ self._hidden, [slope.sum()]])


class _Adversary:
    """A softmax over each attribute's groups, from s = sigmoid((1 + |c|) log-odds), s y and s (1 - y)."""

    def __init__(self, groups: Groups, sees_label: bool) -> None:
        widths = [len(names) for names in groups.levels.values()]
        owner = np.repeat(np.arange(len(widths)), widths)
        self._truth, self._known = groups.indicators(), (groups.codes >= 0)[:, owner]
        self._rivals = (owner[:, None] == owner).astype(float)
        self._sees_label = sees_label
        self.parameters: Floats = np.append(np.zeros(5 * len(owner)), 1.0)  # the weights, then c
        self._weights = self.parameters[:-1].reshape(5, len(owner))
        self._weights[-1] = np.log((self._truth.sum(axis=0) + 1) / (len(self._truth) + 1))

    def gradients(self, odds: Floats, y: Integers, rows: Integers, share: Floats) -> tuple[Floats, Floats]:
        """Of its loss: by its own parameters, and by the classifier's log-odds."""
        c = self.parameters[-1]
        s = expit((1 + abs(c)) * odds)
        positive, negative = y * self._sees_label, (1 - y) * self._sees_label
        # The label is an input too, or the adversary would use the score as a stand-in for it.
        inputs = np.column_stack([s, s * positive, s * negative, positive, np.ones(len(y))])
        guess = np.exp(inputs @ self._weights)
        error = (guess / (guess @ self._rivals) - self._truth[rows]) * self._known[rows] * share[:, None]
        by_input = self._weights[:3] @ error.T
        slope = (by_input[0] + by_input[1] * positive + by_input[2] * negative) * s * (1 - s)
        return np.append(inputs.T @ error, np.sign(c) * (slope @ odds)), slope * (1 + abs(c))


class _Adam:
    def __init__(self, parameters: Floats) -> None:
        self._parameters, self._steps = parameters, 0
        self._mean, self._square = np.zeros((2, len(parameters)))

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient**2 - self._square)
        spread = np.sqrt(self._square / (1 - 0.999**self._steps)) + 1e-8
        self._parameters -= rate / (1 - 0.9**self._steps) * self._mean / spread
