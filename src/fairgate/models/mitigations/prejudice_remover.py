"""The prejudice remover (Kamishima and others, 2012)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import Mitigation
from fairgate.models.sensitive_features import Groups

_TINY = 1e-12


class PrejudiceRemover(Mitigation):
    """Logistic regression that also pays `eta` times the mutual information of its predictions and each attribute.

    The paper gives each group weights of its own, which is `per_group`. By default the weights are shared, so that a
    prediction does not read the group.
    """

    variants = ({"eta": 5.0}, {"eta": 50.0}, {"eta": 25.0, "per_group": True})

    def __init__(self, eta: float = 5.0, l2: float = 1.0, per_group: bool = False) -> None:
        self.eta = eta
        self.l2 = l2
        self.per_group = per_group

    @property
    def reads_groups(self) -> bool:
        return self.per_group

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        if not (self.eta >= 0 and self.l2 > 0):
            raise InputError(f"eta must be 0 or more and l2 above 0, not {self.eta} and {self.l2}.")
        weight = np.ones(len(y)) if weight is None else weight / weight.mean()
        design = np.column_stack([X, np.ones(len(y))])
        # The shared weights come last, where a missing group's code of -1 finds them.
        self.weights_ = self._solve([design], y, groups.codes, weight, np.zeros((1, design.shape[1])))
        if self.per_group and len(groups.cells):
            members = [np.flatnonzero(groups.cell == cell) for cell in range(len(groups.cells))]
            rows, start = np.concatenate(members), np.repeat(self.weights_, len(members), axis=0)
            own = self._solve([design[part] for part in members], y[rows], groups.codes[rows], weight[rows], start)
            self.weights_ = np.vstack([own, self.weights_])

    def _solve(self, blocks: list[Floats], y: Integers, codes: Integers, weight: Floats, start: Floats) -> Floats:
        """One weight vector for each block of rows."""
        edges = np.cumsum([len(block) for block in blocks])[:-1]

        def objective(flat: Floats) -> tuple[float, Floats]:
            vectors = flat.reshape(start.shape)
            odds = np.concatenate([block @ vector for block, vector in zip(blocks, vectors, strict=True)])
            chance = expit(odds)
            loss = weight @ (np.logaddexp(0, odds) - y * odds) + self.l2 * (flat @ flat) / 2
            slope = chance - y
            for attribute in codes.T:
                information, pull = _prejudice(chance, attribute, weight)
                loss += self.eta * information
                slope += self.eta * pull * chance * (1 - chance)
            parts = np.split(weight * slope, edges)
            gradient = np.concatenate([part @ block for part, block in zip(parts, blocks, strict=True)])
            return loss / len(y), (gradient + self.l2 * flat) / len(y)

        found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 200})
        return np.asarray(found.x).reshape(start.shape)

    def _scores(self, X: Floats, groups: Groups | None) -> Floats:
        vectors = self.weights_[-1:] if groups is None else self.weights_[groups.cell]
        chance = expit((X * vectors[:, :-1]).sum(axis=1) + vectors[:, -1])
        return np.column_stack([1 - chance, chance])


def _prejudice(chance: Floats, attribute: Integers, weight: Floats) -> tuple[float, Floats]:
    """The prejudice index over the rows whose group is known, and its derivative by each row's weighted chance."""
    sizes, sums = (np.bincount(attribute + 1, part)[1:] for part in (weight, weight * chance))
    rates = np.clip(sums / np.maximum(sizes, _TINY), _TINY, 1 - _TINY)
    overall = np.clip(sums.sum() / max(sizes.sum(), _TINY), _TINY, 1 - _TINY)
    information = sums @ np.log(rates / overall) + (sizes - sums) @ np.log((1 - rates) / (1 - overall))
    return float(information), np.append(logit(rates) - logit(overall), 0)[attribute]
