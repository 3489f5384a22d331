"""The metrics that a rule can name: what each is made of, what it needs, and which values it can take."""

from dataclasses import dataclass
from math import inf
from typing import Literal

Kind = Literal["group", "difference", "ratio", "standardized", "average", "largest", "cumulative", "overall"]
Scope = Literal["pair", "group", "attribute", "overall"]
Input = Literal["labels", "predictions", "scores", "probabilities"]

_SCOPES: dict[Kind, Scope] = {"group": "group", "cumulative": "attribute", "overall": "overall"}
_RANGES: dict[Kind, tuple[float, float]] = {
    "group": (0, 1),
    "difference": (-1, 1),
    "ratio": (0, inf),
    "standardized": (-inf, inf),
    "average": (-1, 1),
    "largest": (0, 1),
    "cumulative": (0, inf),
    "overall": (0, inf),
}


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    kind: Kind  # how `parts` combine
    parts: tuple[str, ...]  # figures of a single group
    needs: tuple[Input, ...]
    ideal: float | None  # None where no value makes one model better than another
    range: tuple[float, float]

    @property
    def rate(self) -> str:
        """The figure behind a metric that has only one."""
        (part,) = self.parts
        return part

    @property
    def scope(self) -> Scope:
        return _SCOPES.get(self.kind, "pair")

    @property
    def parity(self) -> float:
        """The value of a comparison between groups that are alike."""
        return 1.0 if self.kind == "ratio" else 0.0


_LABELS: tuple[Input, ...] = ("labels",)
_PREDICTIONS: tuple[Input, ...] = ("predictions",)
_BOTH: tuple[Input, ...] = ("labels", "predictions")
_SCORES: tuple[Input, ...] = ("labels", "scores")
_PROBABILITIES: tuple[Input, ...] = ("labels", "scores", "probabilities")
_ODDS = ("sensitivity", "false_positive_rate")
PARITY_LOSS_PARTS = ("sensitivity", "specificity", "positive_predictive_value")


def _single(
    name: str, needs: tuple[Input, ...], ideal: float | None, title: str = "", span: tuple[float, float] = (0, 1)
) -> Metric:
    return Metric(name, title or name.replace("_", " "), "group", (name,), needs, ideal, span)


def _between(name: str, kind: Kind, parts: tuple[str, ...], needs: tuple[Input, ...], title: str = "") -> Metric:
    ideal = None if needs == _LABELS else float(kind == "ratio")
    return Metric(name, title or name.replace("_", " "), kind, parts, needs, ideal, _RANGES[kind])


METRICS = {
    metric.name: metric
    for metric in (
        _single("rows", (), None, span=(0, inf)),
        _single("prevalence", _LABELS, None),
        _single("selection_rate", _PREDICTIONS, None),
        _single("favourable_rate", (), None),
        _single("sensitivity", _BOTH, 1),
        _single("specificity", _BOTH, 1),
        _single("false_positive_rate", _BOTH, 0),
        _single("false_negative_rate", _BOTH, 0),
        _single("positive_predictive_value", _BOTH, 1),
        _single("negative_predictive_value", _BOTH, 1),
        _single("accuracy", _BOTH, 1),
        _single("balanced_accuracy", _BOTH, 1),
        _single("group_benefit", _BOTH, 1, span=(0, inf)),
        _single("scoring_rate", ("scores",), None),
        _single("auroc", _SCORES, 1, "AUROC"),
        _single("aucpr", _SCORES, 1, "AUCPR"),
        _single("brier_score", _PROBABILITIES, 0, "Brier score"),
        _single("calibration_gap", _PROBABILITIES, 0, span=(-1, 1)),
        _single("calibration_error", _PROBABILITIES, 0),
        _between("disparate_impact", "ratio", ("favourable_rate",), ()),
        _between("statistical_parity_difference", "difference", ("favourable_rate",), ()),
        _between("equal_opportunity_difference", "difference", ("sensitivity",), _BOTH),
        _between("false_positive_rate_difference", "difference", ("false_positive_rate",), _BOTH),
        _between("false_positive_rate_ratio", "ratio", ("false_positive_rate",), _BOTH),
        _between("false_negative_rate_ratio", "ratio", ("false_negative_rate",), _BOTH),
        _between("equalized_odds_difference", "largest", _ODDS, _BOTH),
        _between("average_odds_difference", "average", _ODDS, _BOTH),
        _between("predictive_parity_difference", "difference", ("positive_predictive_value",), _BOTH),
        _between("balanced_accuracy_difference", "difference", ("balanced_accuracy",), _BOTH),
        _between("group_benefit_ratio", "ratio", ("group_benefit",), _BOTH),
        _between("scoring_rate_ratio", "ratio", ("scoring_rate",), ("scores",)),
        _between("auroc_difference", "difference", ("auroc",), _SCORES, "AUROC difference"),
        _between("label_disparate_impact", "ratio", ("favourable_label_rate",), _LABELS),
        _between("mean_difference", "difference", ("favourable_label_rate",), _LABELS),
        _between("standardized_mean_difference", "standardized", ("favourable_label_rate",), _LABELS),
        _between("cumulative_parity_loss", "cumulative", PARITY_LOSS_PARTS, _BOTH),
        _between("theil_index", "overall", ("theil_index",), _BOTH, "Theil index"),
    )
}
