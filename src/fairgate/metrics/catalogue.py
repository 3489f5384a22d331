"""The metrics that a rule can name. One entry gives a metric its interval, exact value, power and sequential test."""

from dataclasses import replace
from math import inf
from operator import sub

from fairgate.metrics.metric import DIFFERENCE, RATIO, Contrast, Metric, between, single
from fairgate.metrics.outcomes import FN, FP, JUDGED, TN, TP
from fairgate.metrics.statistics import (
    PREVALENCE,
    SELECTION_RATE,
    Amount,
    Complement,
    Favourable,
    Input,
    Mean,
    Proportion,
    Quotient,
    Special,
)

FAVOURABLE_RATE = Favourable("the share who are predicted {favourable}")
FAVOURABLE_LABEL_RATE = Favourable("the share who are recorded as {favourable}", PREVALENCE)
SENSITIVITY = Proportion("the share of true cases that the model finds", (TP,), (TP, FN))
FALSE_POSITIVE_RATE = Proportion("the share of non-cases that the model wrongly flags", (FP,), (FP, TN))
_MISSES = Complement("the share of true cases that the model misses", SENSITIVITY)
_SPECIFICITY = Complement("the share of non-cases that the model rightly clears", FALSE_POSITIVE_RATE)
_PRECISION = Proportion("the share of flags that are right", (TP,), (TP, FP))
_CLEARANCE = Proportion("the share of unflagged rows that are truly not cases", (TN,), (TN, FN))
_BALANCED = Mean(
    "the mean of the shares of cases and of non-cases that the model gets right", SENSITIVITY, _SPECIFICITY
)
_ODDS = Mean("the mean of the shares of cases and of non-cases that it flags", SENSITIVITY, FALSE_POSITIVE_RATE)
_BENEFIT = Quotient(
    "the number of flags for each true case",
    Proportion("", (TP, FP), (TP, FP, FN)),
    Proportion("", (TP, FN), (TP, FP, FN)),
)

ROWS = Special("the number of rows", ())
THEIL = Special("how unevenly the model's errors favour and burden individual people", ("labels", "predictions"))
SCORING_RATE = Special("the share who score on the favourable side of the median", ("scores",))
AUROC = Special("the chance that a case scores higher than a non-case", ("labels", "scores"))
AUCPR = Special("the share of flags that are right, averaged over all cut-offs", AUROC.needs)
BRIER_SCORE = Special("the mean squared error of the scores", (*AUROC.needs, "probabilities"))
CALIBRATION_GAP = Special("the gap between the mean score and the share of cases", BRIER_SCORE.needs)
CALIBRATION_ERROR = Special(
    "the mean gap between scores and the share of cases among rows that score alike", BRIER_SCORE.needs
)

_STANDARDIZED = Contrast(
    lambda one, other: (one - other) / ((one * (1 - one) + other * (1 - other)) / 2) ** 0.5,
    (-inf, inf),
    "For one group minus the other, in standard deviations: {}.",
)
_LARGEST_GAP = Contrast(sub, (0, 1), "The larger of two gaps between groups: in {}, and in {}.", max)
_TOTAL_GAP = Contrast(sub, (0, inf), "The groups' distances from the reference, added up over several rates.", sum)

_PREDICTED: tuple[Input, ...] = ("predictions",)
_LABELLED: tuple[Input, ...] = ("labels", "predictions")
PREDICTION = Amount("the mean prediction", _PREDICTED, is_signed=True)
LABEL = Amount("the mean of the true values", _LABELLED, is_signed=True)
RESIDUAL = Amount("the mean of the true value less the prediction", _LABELLED, is_signed=True)
ABSOLUTE_ERROR = Amount("the mean size of an error", _LABELLED)
SQUARED_ERROR = Amount("the root of the mean squared error", _LABELLED, is_root=True)
PREDICTION_SPREAD = Amount("the standard deviation of all predictions", _PREDICTED, is_root=True, is_pooled=True)
RESIDUAL_SPREAD = Amount("the standard deviation of all residuals", _LABELLED, is_root=True, is_pooled=True)
LABEL_VARIANCE = Amount("the variance of all true values", _LABELLED, is_pooled=True)
GAIN = Amount(
    "the share of a constant's squared error that the model avoids", _LABELLED, is_signed=True, is_pooled=True
)
DISTRIBUTION = Special("the share who are predicted less than it", _PREDICTED)
_FAVOURABLE_SIDE = Favourable("the share whose prediction is on the {favourable} side of the policy's quantile")
_ANY = (-inf, inf)
_IN_DEVIATIONS = Contrast(sub, _ANY, "For one group minus the other, in standard deviations: {}. At 0 they are alike.")
_AT_ANY_CUT_OFF = Contrast(sub, (0, 1), "The largest gap between two groups, at any cut-off, in {}.", max)


def _for_regression(*metrics: Metric) -> list[Metric]:
    return [replace(metric, tasks=("regression",)) for metric in metrics]


METRICS = {
    metric.name: metric
    for metric in (
        replace(single("rows", ROWS, None, span=(0, inf)), tasks=("classification", "regression")),
        single("prevalence", PREVALENCE, None),
        single("selection_rate", SELECTION_RATE, None),
        single("favourable_rate", FAVOURABLE_RATE, None),
        single("sensitivity", SENSITIVITY, 1),
        single("specificity", _SPECIFICITY, 1),
        single("false_positive_rate", FALSE_POSITIVE_RATE, 0),
        single("false_negative_rate", _MISSES, 0),
        single("positive_predictive_value", _PRECISION, 1),
        single("negative_predictive_value", _CLEARANCE, 1),
        single("accuracy", Proportion("the share of predictions that are right", (TP, TN), JUDGED), 1),
        single("balanced_accuracy", _BALANCED, 1),
        single("group_benefit", _BENEFIT, 1, span=(0, inf)),
        single("scoring_rate", SCORING_RATE, None),
        single("auroc", AUROC, 1, "AUROC"),
        single("aucpr", AUCPR, 1, "AUCPR"),
        single("brier_score", BRIER_SCORE, 0, "Brier score"),
        single("calibration_gap", CALIBRATION_GAP, 0, span=(-1, 1)),
        single("calibration_error", CALIBRATION_ERROR, 0),
        between("disparate_impact", RATIO, FAVOURABLE_RATE),
        between("statistical_parity_difference", DIFFERENCE, FAVOURABLE_RATE),
        between("equal_opportunity_difference", DIFFERENCE, SENSITIVITY),
        between("false_positive_rate_difference", DIFFERENCE, FALSE_POSITIVE_RATE),
        between("false_positive_rate_ratio", RATIO, FALSE_POSITIVE_RATE),
        between("false_negative_rate_ratio", RATIO, _MISSES),
        between("equalized_odds_difference", _LARGEST_GAP, SENSITIVITY, FALSE_POSITIVE_RATE),
        between("average_odds_difference", DIFFERENCE, _ODDS),
        between("predictive_parity_difference", DIFFERENCE, _PRECISION),
        between("balanced_accuracy_difference", DIFFERENCE, _BALANCED),
        between("group_benefit_ratio", RATIO, _BENEFIT),
        between("scoring_rate_ratio", RATIO, SCORING_RATE),
        between("auroc_difference", DIFFERENCE, AUROC, title="AUROC difference"),
        between("label_disparate_impact", RATIO, FAVOURABLE_LABEL_RATE),
        between("mean_difference", DIFFERENCE, FAVOURABLE_LABEL_RATE),
        between("standardized_mean_difference", _STANDARDIZED, FAVOURABLE_LABEL_RATE),
        between("cumulative_parity_loss", _TOTAL_GAP, SENSITIVITY, _SPECIFICITY, _PRECISION),
        replace(single("theil_index", THEIL, 0, "Theil index", (0, inf)), scope="overall"),
        *_for_regression(
            single("mean_prediction", PREDICTION, None, span=_ANY),
            single("mean_label", LABEL, None, span=_ANY),
            single("mean_residual", RESIDUAL, 0, span=_ANY),
            single("mean_absolute_error", ABSOLUTE_ERROR, 0, span=(0, inf)),
            single("root_mean_squared_error", SQUARED_ERROR, 0, span=(0, inf)),
            replace(single("prediction_standard_deviation", PREDICTION_SPREAD, None, span=(0, inf)), scope="overall"),
            replace(single("residual_standard_deviation", RESIDUAL_SPREAD, 0, span=(0, inf)), scope="overall"),
            replace(single("r_squared", GAIN, 1, "R squared", (-inf, 1)), scope="overall", unit=LABEL_VARIANCE),
            between("mean_prediction_difference", replace(DIFFERENCE, range=_ANY), PREDICTION),
            between("mean_residual_difference", replace(DIFFERENCE, range=_ANY), RESIDUAL),
            between("mean_prediction_ratio", RATIO, PREDICTION),
            replace(between("standardized_prediction_difference", _IN_DEVIATIONS, PREDICTION), unit=PREDICTION_SPREAD),
            replace(between("standardized_residual_difference", _IN_DEVIATIONS, RESIDUAL), unit=RESIDUAL_SPREAD),
            between("mean_absolute_error_ratio", RATIO, ABSOLUTE_ERROR),
            between("root_mean_squared_error_ratio", RATIO, SQUARED_ERROR),
            between("quantile_disparate_impact", RATIO, _FAVOURABLE_SIDE, title="disparate impact at a quantile"),
            between("largest_parity_gap", _AT_ANY_CUT_OFF, DISTRIBUTION),
        ),
    )
}
PARITY_LOSS_PARTS = ("sensitivity", "specificity", "positive_predictive_value")
