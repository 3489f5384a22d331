"""What each rule measures, for a reader who is not a statistician."""

from fairgate.gate.decision import Check, Decision
from fairgate.metrics.catalogue import METRICS

_FIGURES = {
    "rows": "the number of rows",
    "prevalence": "the share of rows that are cases",
    "selection_rate": "the share of rows that the model flags",
    "favourable_rate": "the share who are predicted {favourable}",
    "favourable_label_rate": "the share who are recorded as {favourable}",
    "sensitivity": "the share of true cases that the model finds",
    "specificity": "the share of non-cases that the model rightly clears",
    "false_positive_rate": "the share of non-cases that the model wrongly flags",
    "false_negative_rate": "the share of true cases that the model misses",
    "positive_predictive_value": "the share of flags that are right",
    "negative_predictive_value": "the share of unflagged rows that are truly not cases",
    "accuracy": "the share of predictions that are right",
    "balanced_accuracy": "the mean of the shares of cases and of non-cases that the model gets right",
    "group_benefit": "the number of flags for each true case",
    "auroc": "the chance that a case scores higher than a non-case",
    "aucpr": "the share of flags that are right, averaged over all cut-offs",
    "brier_score": "the mean squared error of the scores",
    "calibration_gap": "the gap between the mean score and the share of cases",
    "calibration_error": "the mean gap between scores and the share of cases among rows that score alike",
    "theil_index": "how unevenly the model's errors favour and burden individual people",
}
_KINDS = {
    "ratio": "For one group divided by the other: {}. At 1 they are alike.",
    "difference": "For one group minus the other: {}. At 0 they are alike.",
    "standardized": "For one group minus the other, in standard deviations: {}.",
    "average": "The mean of two gaps between groups: in {}, and in {}.",
    "largest": "The larger of two gaps between groups: in {}, and in {}.",
}
_OTHERS = {
    "cumulative_parity_loss": "The groups' distances from the reference, added up over several rates.",
    "unknown_share": "Rows with no recorded group could hide a disparity, so their share is limited.",
    "missing_prediction_share": "Rows with no prediction could hide a disparity, so their share is limited.",
    "label_coverage": "How far labels that are missing unevenly could move a group's error rates.",
    "expected_group": "The policy requires this group to be in the data.",
}


def meaning(check: Check, decision: Decision) -> str:
    if check.against_champion:
        return "How much further from the ideal this version is than the one that was live."
    if check.metric in _OTHERS or check.metric not in METRICS:
        return _OTHERS.get(check.metric, "")
    metric = METRICS[check.metric]
    favourable = "the class" if decision.positive is None else f"“{decision.favourable or decision.positive}”"
    parts = [_FIGURES.get(part, part.replace("_", " ")).format(favourable=favourable) for part in metric.parts]
    guard = " This is a guard: it can fail a model, but too few rows never hold one back." * check.guard
    chance = " Guessing scores 0.5." if check.metric == "balanced_accuracy" else ""
    return _KINDS.get(metric.kind, "This is {}.").format(*parts) + chance + guard
