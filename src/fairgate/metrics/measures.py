"""Every figure of a single group, for many groups at once."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.intervals import Interval, Rate, midpoint, quietly, rate_interval, ratio
from fairgate.metrics.rates import Counts, correlation, rates
from fairgate.metrics.scores import Calibration, calibration_error, calibration_gap

COMPLEMENTS = {"specificity": "false_positive_rate", "false_negative_rate": "sensitivity"}


class Figures(Protocol):
    """Whatever can bound a figure for each group: counts, or an earlier decision."""

    @property
    def odds_correlation(self) -> Floats: ...

    def interval(self, name: str, alpha: float) -> Interval: ...


@dataclass(frozen=True, eq=False)
class Measures:
    rows: Floats
    rates: dict[str, Rate]
    odds_correlation: Floats  # of sensitivity with the false positive rate
    calibration: Calibration | None = None
    positive_is_favourable: bool = True
    outcome: str = "selection_rate"  # what disparate impact is taken on: "prevalence" when there are labels alone
    benefit_correlation: Floats | None = None  # of the shares behind group benefit, if rows are not plain
    _known: dict[tuple[str, float], Interval] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, counts: Counts) -> "Measures":
        rows = counts.rows.sum(axis=1)
        if counts.is_plain:
            return cls(rows, rates(counts), np.zeros(len(rows)))
        odds = correlation(counts, "sensitivity", "false_positive_rate")
        benefit = correlation(counts, "selected_of_involved", "positive_of_involved")
        return cls(rows, rates(counts), odds, benefit_correlation=benefit)

    def interval(self, name: str, alpha: float) -> Interval:
        """A figure that the evidence cannot give is undefined."""
        if (name, alpha) not in self._known:
            self._known[name, alpha] = self._measure(name, alpha)
        return self._known[name, alpha]

    @quietly
    def resized(self, groups: Integers, rows: Floats) -> "Measures":
        """Groups with the rates of `groups`, but with `rows` rows."""
        growth = rows / self.rows[groups]
        grown = {
            name: Rate(value[groups], size[groups] * growth, None if heaviest is None else heaviest[:, groups])
            for name, (value, size, heaviest) in self.rates.items()
        }
        calibration = None
        if self.calibration is not None:
            calibration = Calibration(*(part[groups] for part in self.calibration))
            calibration = calibration._replace(size=calibration.size * growth[:, None])
        odds = self.odds_correlation[groups]
        benefit = None if self.benefit_correlation is None else self.benefit_correlation[groups]
        return Measures(rows, grown, odds, calibration, self.positive_is_favourable, self.outcome, benefit)

    def _measure(self, name: str, alpha: float) -> Interval:
        if name in self.rates:
            return rate_interval(self.rates[name], alpha)
        if name in COMPLEMENTS:
            return self.interval(COMPLEMENTS[name], alpha).complement()
        match name:
            case "rows":  # more can always be collected, so too few is never a failure
                return Interval(self.rows, self.rows, np.full_like(self.rows, np.inf))
            case "favourable_rate" | "favourable_label_rate":
                positive = self.interval(self.outcome if name == "favourable_rate" else "prevalence", alpha)
                return positive if self.positive_is_favourable else positive.complement()
            case "balanced_accuracy":
                sensitivity, specificity = self.interval("sensitivity", alpha), self.interval("specificity", alpha)
                return midpoint(sensitivity, specificity, -self.odds_correlation)
            case "group_benefit":
                selected, positive = (self.interval(f"{part}_of_involved", alpha) for part in ("selected", "positive"))
                return _benefit(selected, positive, self.benefit_correlation)
            case "theil_index":
                return _theil(
                    self.interval("false_positive_share", alpha), self.interval("false_negative_share", alpha)
                )
            case "calibration_gap" if self.calibration is not None:
                return calibration_gap(self.calibration, self.interval("scored_prevalence", alpha))
            case "calibration_error" if self.calibration is not None:
                return calibration_error(self.calibration, alpha)
            case "scoring_rate" | "auroc" | "aucpr" | "brier_score" | "calibration_gap" | "calibration_error":
                return Interval(*np.full((3, len(self.rows)), np.nan))
        raise KeyError(name)


@quietly
def _benefit(selected: Interval, positive: Interval, seen_correlation: Floats | None) -> Interval:
    """Predicted over actual positives. Among rows that are either, a row that is not one must be the other."""
    odds = (1 - selected.value) * (1 - positive.value) / (selected.value * positive.value)
    implied = -np.sqrt(np.fmin(odds, 1))
    return ratio(selected, positive, implied if seen_correlation is None else np.minimum(implied, seen_correlation))


@quietly
def _theil(false_positives: Interval, false_negatives: Interval) -> Interval:
    """The entropy of benefit, which is 2 for a false positive, 0 for a false negative, and else 1."""

    def index(gain: Floats, loss: Floats) -> Floats:
        mean = 1 + gain - loss
        return np.asarray(np.maximum(np.where(gain > 0, np.log(4) * gain / mean, 0) - np.log(mean), 0))

    # The index rises with false negatives. With false positives it rises to one peak, then falls.
    peak = np.clip((np.log(4) - 1) * (1 - false_negatives.high), false_positives.low, false_positives.high)
    low = np.minimum(index(false_positives.low, false_negatives.low), index(false_positives.high, false_negatives.low))
    value = index(false_positives.value, false_negatives.value)
    return Interval(np.where(np.isfinite(value), value, np.nan), low, index(peak, false_negatives.high))
