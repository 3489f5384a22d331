"""What each rule measures, for a reader who is not a statistician."""

from fairgate.gate.decision import BRACKET, CALIBRATION, Check, Decision
from fairgate.metrics.catalogue import METRICS

_OTHERS = {
    "unknown_share": "Rows with no recorded group could hide a disparity, so their share is limited.",
    "missing_prediction_share": "Rows with no prediction could hide a disparity, so their share is limited.",
    "label_coverage": "How far labels that are missing unevenly could move a group's error rates.",
    "expected_group": "The policy requires this group to be in the data.",
    CALIBRATION: "Whether the probabilities match the groups, among the people whose group is known.",
    BRACKET: "Whether the true gap lies between the two estimates, as far as the people whose group is known show.",
}


def meaning(check: Check, decision: Decision) -> str:
    if check.against_champion:
        return "How much further from the ideal this version is than the one that was live."
    if check.metric not in METRICS:
        return _OTHERS.get(check.metric, "")
    favourable = "the class" if decision.positive is None else f"“{decision.favourable or decision.positive}”"
    favourable = (decision.favourable or "") if decision.is_regression else favourable
    guard = " This is a guard: it can fail a model, but too few rows never hold one back." * check.guard
    chance = {"balanced_accuracy": " Guessing scores 0.5.", "r_squared": " A constant scores 0."}.get(check.metric, "")
    within = (
        f" People are compared only with others of the same {check.within}, and the results pooled. The crude figure "
        "ignores that."
    ) * bool(check.within)
    return METRICS[check.metric].meaning.format(favourable=favourable) + chance + within + guard
