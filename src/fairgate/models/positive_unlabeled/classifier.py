"""Finding cases among people whose record holds no diagnosis, when some groups are recorded less often."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.utils.validation import check_is_fitted

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.models.folds import assign_folds, parallel_fit
from fairgate.models.mitigation import Mitigation
from fairgate.models.positive_unlabeled import steps as steps
from fairgate.models.preprocessing import Encoder
from fairgate.models.sensitive_features import UNKNOWN, Groups
from fairgate.values import value_key

_FOLDS = 5
_FEWEST_RECORDED = 10


class PositiveUnlabeledClassifier(Mitigation):
    """Scores and flags people with no recorded diagnosis, so that each group gets its expected number of cases.

    1. A GLM finds reliable negatives: unlabelled rows below the `negative_quantile` of the recorded cases.
    2. A random forest gives pseudo-labels within each group, up to the group's expected prevalence.
    3. XGBoost learns from labels and pseudo-labels.
    4. Out-of-fold scores set one cut-off a group, for group benefit equality.

    `prevalence` is each group's share of cases, recorded or not. `pseudo_label_weight` is how far a pseudo-label
    counts; the rest of an unlabelled row's target is its chance of being a case under the GLM. `pseudo_labels=False`
    skips steps 1 and 2, which leaves a supervised model with the same cut-offs. With `group_cutoffs=False` one cut-off
    serves everyone, and predicting needs no groups. `encode=False` is for rows that are already scaled numbers.
    """

    def __init__(
        self,
        prevalence: Mapping[Any, float] | None = None,
        *,
        negative_quantile: float = 0.1,
        pseudo_label_weight: float = 0.25,
        pseudo_labels: bool = True,
        group_cutoffs: bool = True,
        encode: bool = True,
        random_state: int = 0,
    ) -> None:
        self.prevalence = prevalence
        self.negative_quantile = negative_quantile
        self.pseudo_label_weight = pseudo_label_weight
        self.pseudo_labels = pseudo_labels
        self.group_cutoffs = group_cutoffs
        self.encode = encode
        self.random_state = random_state

    @property
    def reads_groups(self) -> bool:
        return self.group_cutoffs

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any,
        sample_weight: Any = None,
        proxy: Any = None,
        subjects: Any = None,
    ) -> Self:
        """`y` is 1 for a recorded diagnosis. `proxy` is 1 where a proxy validates a case, 0 where it does not, and
        missing or -1 where it is unknown; only its rate in each group is used. A subject's rows share a fold."""
        self.fit_out_of_fold(X, y, sensitive_features, sample_weight, proxy, subjects)
        return self

    def fit_out_of_fold(
        self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any, proxy: Any, subjects: Any
    ) -> tuple[Floats, Integers]:
        """Fit, and return each row's out-of-fold score and decision."""
        if not (0 <= self.negative_quantile < 1 and 0 <= self.pseudo_label_weight <= 1):
            raise InputError("negative_quantile must be from 0 to below 1, and pseudo_label_weight from 0 to 1.")
        recorded = _column(y, len(X), "The recorded label") == 1
        if not np.isin(np.asarray(y), (-1, 0, 1)).all() or not _FEWEST_RECORDED <= recorded.sum() < len(X):
            raise InputError(f"The recorded label must be 1 in at least {_FEWEST_RECORDED} rows, and 0 in the rest.")
        self.encoder_ = Encoder().fit(pd.DataFrame(X)) if self.encode else None
        X, codes, groups = self._begin(self._numbers(X), y, sensitive_features)
        if len(groups.levels) != 1:
            raise InputError("sensitive_features must be one attribute: prevalences are by its groups.")
        weight = np.ones(len(X)) if sample_weight is None else _column(sample_weight, len(X), "sample_weight")
        if not (weight > 0).all():
            raise InputError("Each sample_weight must be above zero.")
        validated = np.full(len(X), np.nan) if proxy is None else _column(proxy, len(X), "proxy")
        expected, self.shares_ = self._hidden_shares(groups, recorded, validated, weight)

        target, trust, offset = recorded.astype(float), weight, 0.0
        if self.pseudo_labels:
            target, trust = self._targets(X, recorded, groups.cell, weight, expected)
            # A missing diagnosis is itself evidence: it scales the odds by the share of cases that go unrecorded.
            hidden = (weight * expected[groups.cell])[~recorded].sum()
            offset = float(np.log(hidden / (hidden + weight[recorded].sum())))
        people = None if subjects is None else pd.factorize(np.asarray(subjects), use_na_sentinel=False)[0]
        fold = assign_folds(codes, groups.cell, people, _FOLDS, self.random_state)
        task = steps.FinalModel(X, target, trust, offset, self.random_state)
        *by_fold, self.estimator_ = parallel_fit(task.fit, [fold != number for number in range(_FOLDS + 1)])
        scores = np.empty((len(X), 2))
        for number, model in enumerate(by_fold):
            scores[fold == number] = model.predict_proba(X[fold == number])
        self._set_cutoffs(scores[~recorded, 1], groups.cell[~recorded], weight[~recorded])
        return scores[:, 1], self._decide(scores, X, groups if self.reads_groups else None)

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """The score never depends on the group; only the cut-off does."""
        check_is_fitted(self)
        return self._scores(self._numbers(X), None)

    def cutoffs(self) -> dict[str, float]:
        """A score at or above its group's cut-off is flagged."""
        *own, pooled = self.cutoffs_.tolist()
        if not self.group_cutoffs:
            return {"all rows": pooled}
        ((attribute, names),) = self.levels_.items()
        return {f"{attribute} = {name}": cutoff for name, cutoff in zip(names, own, strict=True)} | {"pooled": pooled}

    def _numbers(self, X: Any) -> Any:
        if self.encoder_ is None:
            return X
        frame, known = pd.DataFrame(X), len(self.encoder_.kinds_)
        if not hasattr(X, "columns") and frame.shape[1] != known:  # with no names, an extra column shifts the rest
            raise InputError(f"X has {frame.shape[1]} columns, and the model was fitted on {known}.")
        return self.encoder_.transform(frame)

    def _request(self, X: Any, sensitive_features: Any) -> tuple[Floats, Groups | None]:
        check_is_fitted(self)
        return super()._request(self._numbers(X), sensitive_features)

    def _margins(self, scores: Floats, X: Floats, groups: Groups | None) -> Floats:
        cutoff = self.cutoffs_[UNKNOWN if groups is None else groups.cell]
        margin = logit(scores[:, 1].clip(1e-6, 1 - 1e-6)) - logit(np.clip(cutoff, 1e-7, 1 - 1e-7))
        return np.column_stack([np.zeros(len(scores)), margin])

    def _decide(self, scores: Floats, X: Floats, groups: Groups | None) -> Integers:
        decisions: Integers = (scores[:, 1] >= self.cutoffs_[UNKNOWN if groups is None else groups.cell]).astype(int)
        return decisions

    def _hidden_shares(
        self, groups: Groups, recorded: Flags, validated: Floats, weight: Floats
    ) -> tuple[Floats, Floats]:
        """The share of cases among each group's unlabelled rows, and last among all: for pseudo-labels, and for
        cut-offs. The first prefers the expected prevalence, and the second the proxies."""
        given = {value_key(name): share for name, share in (self.prevalence or {}).items()}
        if not all(0 < share < 1 for share in given.values()):
            raise InputError("Each prevalence must be a share between 0 and 1, such as 0.13.")
        (names,) = groups.levels.values()
        shares, sizes = np.zeros((len(names), 2)), np.zeros(len(names))
        for code, name in enumerate(names):
            group = groups.cell == code
            sizes[code], tested = weight[group & ~recorded].sum(), group & ~recorded & (validated >= 0)
            if not sizes[code]:
                continue
            estimates = []
            if value_key(name) in given:
                missing = given[value_key(name)] * weight[group].sum() - weight[group & recorded].sum()
                estimates.append(max(missing / sizes[code], 0))
            if tested.any():
                estimates.append(np.average(validated[tested] == 1, weights=weight[tested]))
            if not estimates:
                raise InputError(f"The group {name[:40]!r} has neither an expected prevalence nor a proxy's result.")
            shares[code] = estimates[0], estimates[-1]
        if not (sizes @ shares > 0).all():
            raise InputError(
                "No group has more cases, expected or validated, than are recorded: there are none to find."
            )
        expected, validating = np.vstack([shares, sizes @ shares / sizes.sum()]).T
        return expected, validating.copy()

    def _targets(
        self, X: Floats, recorded: Flags, cell: Integers, weight: Floats, shares: Floats
    ) -> tuple[Floats, Floats]:
        """Steps 1 and 2: each row's target from 0 to 1, and its weight."""
        log_odds = steps.linear_log_odds(X, recorded, weight)
        reliable = steps.reliable_negatives(log_odds, recorded, self.negative_quantile)
        gaps = steps.forest_gaps(X, recorded, reliable, weight, self.random_state)
        labels, chances = np.ones(len(X), dtype=int), np.ones(len(X))
        for code in np.unique(cell[~recorded]):
            group, unlabelled = cell == code, (cell == code) & ~recorded
            labels[group] = steps.pseudo_labels(
                gaps[group], log_odds[group], recorded[group], reliable[group], weight[group], shares[code]
            )
            chances[unlabelled] = steps.hidden_chances(log_odds[unlabelled], weight[unlabelled], shares[code])
        decided, part = labels != steps.UNDECIDED, self.pseudo_label_weight
        self.label_counts_ = {
            "reliable negatives": int(reliable.sum()),
            "pseudo-positives": int(((labels == 1) & ~recorded).sum()),
            "pseudo-negatives": int(((labels == 0) & ~reliable).sum()),
            "undecided": int((~decided).sum()),
        }
        return np.where(decided, part * labels + (1 - part) * chances, chances), weight * np.where(decided, 1, 1 - part)

    def _set_cutoffs(self, scores: Floats, cell: Integers, weight: Floats) -> None:
        """One for each group, and last the pooled one, which serves rows whose group is missing."""
        self.cutoffs_ = np.full(len(self.shares_), steps.benefit_cutoff(scores, weight, self.shares_[UNKNOWN]))
        for code in np.unique(cell[cell != UNKNOWN]).tolist() if self.group_cutoffs else ():
            self.cutoffs_[code] = steps.benefit_cutoff(scores[cell == code], weight[cell == code], self.shares_[code])


def _column(values: Any, rows: int, name: str) -> Floats:
    try:
        numbers = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be one column of numbers, or of true and false.") from None
    if len(numbers) != rows:
        raise InputError(f"{name} has {len(numbers):,} rows, and X has {rows:,}.")
    return numbers
