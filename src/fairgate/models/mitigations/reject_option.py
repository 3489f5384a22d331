"""Reject option classification (Kamiran, Karim and Zhang, 2012)."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import PostProcessor
from fairgate.models.sensitive_features import Groups

if TYPE_CHECKING:
    from fairgate.models.thresholds.objective import SearchObjective

_GRID = np.linspace(-1, 1, 7)
_ROUNDS = 4
_PRIOR_ROWS = 30


class RejectOption(PostProcessor):
    """Within `margin` of `threshold`, where the learner is unsure, the group decides. Either is searched if None.

    There, a group that gets fewer positive decisions than people do overall gets a positive one, and the others a
    negative one. That favours the deprived whichever class is the favourable one. A missing group gets the threshold.
    """

    def __init__(self, estimator: Any = None, threshold: float | None = None, margin: float | None = None) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.margin = margin

    @property
    def reads_groups(self) -> bool:
        return True

    @property
    def tuned_values(self) -> int:
        return (self.threshold is None) + (self.margin is None)

    def cutoffs(self) -> dict[str, float]:
        titles = [[f"{attribute} = {name}" for name in names] for attribute, names in self.levels_.items()]
        cells = [", ".join(known[code] for known, code in zip(titles, cell, strict=True)) for cell in self.cells_]
        return dict(zip([*cells, "pooled"], self.cutoffs_.tolist(), strict=True))

    def _tune(
        self, scores: Floats, X: Floats, y: Integers, groups: Groups, search_objective: "SearchObjective"
    ) -> None:
        if not (0 <= (self.threshold or 0) <= 1 and 0 <= (self.margin or 0) <= 0.5):
            raise InputError("Reject option needs a threshold between 0 and 1, and a margin between 0 and 0.5.")
        # Among three or more groups the gap may lie on one side only, and moving the other would open a new one.
        bounds = [(-1, 1), (-1, 0), (0, 1)] if len(groups.cells) > 2 and self.margin is None else [(-1, 1)]
        found = [self._best_band(scores[:, 1], groups, search_objective, sides) for sides in bounds]
        self.cutoffs_ = max(found, key=lambda band: band[0])[1]

    def _best_band(
        self, score: Floats, groups: Groups, search_objective: "SearchObjective", sides: tuple[int, int]
    ) -> tuple[float, Floats]:
        """The best merit and its cut-offs, from a grid and then finer ones round the best point.

        The axes are the threshold's quantile and the margin's share of the room there is, to suit any scale of score.
        """
        ordered, best = np.sort(score), (0.5, 0.5)
        tried: dict[tuple[float, float], tuple[float, Floats]] = {}
        for reach in 0.48 / 3.0 ** np.arange(_ROUNDS):
            quantiles = np.clip(best[0] + reach * _GRID, 0, 1).tolist() if self.threshold is None else [0.5]
            widths = np.clip(best[1] + reach * _GRID, 0, 1).tolist() if self.margin is None else [0.5]
            for quantile in quantiles:
                threshold = ordered[int(quantile * (len(score) - 1))] if self.threshold is None else self.threshold
                moves = _sides(score > threshold, groups).clip(*sides)
                for width in widths:
                    margin = width**2 * min(threshold, 1 - threshold) if self.margin is None else self.margin
                    cutoffs = threshold + margin * moves
                    if (rate := search_objective.point.selection_rate) is not None:
                        cutoffs = (cutoffs + search_objective.cut(score - cutoffs[groups.cell], rate)).clip(0, 1)
                    tried[quantile, width] = (
                        float(search_objective.utility((score > cutoffs[groups.cell]).astype(int))),
                        cutoffs,
                    )
            best = max(tried, key=lambda point: tried[point][0])
        return tried[best]

    def _margins(self, scores: Floats, X: Floats, groups: Groups | None) -> Floats:
        assert groups is not None
        bars = np.column_stack([1 - self.cutoffs_, self.cutoffs_])[groups.cell]
        return super()._margins(scores, X, groups) - super()._margins(bars, X, groups)


def _sides(positive: Any, groups: Groups) -> Floats:
    """For each cell, 1 if it gets more positive decisions than its share and -1 if fewer; last, 0 for no group.

    The paper has two groups. Of more, one that is under half as far out as the farthest on its side is left alone.
    """
    sizes, positives = (np.bincount(groups.cell + 1, part, len(groups.cells) + 1)[1:] for part in (None, positive))
    # The prior rows keep a tiny cell's chance rate from setting the scale.
    gaps = (positives - sizes * positives.sum() / max(sizes.sum(), 1)) / (sizes + _PRIOR_ROWS)
    return np.append((gaps > gaps.max(initial=0) / 2).astype(float) - (gaps < gaps.min(initial=0) / 2), 0.0)
