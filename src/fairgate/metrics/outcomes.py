"""The nine outcomes that a row can have, for one class against the rest."""

# An outcome is 3 * label + prediction, where each is 0 (negative), 1 (positive) or 2 (missing).
OUTCOMES = 9
TN, FP, NEGATIVE_UNSCORED, FN, TP, POSITIVE_UNSCORED, UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED, BLANK = range(9)
POSITIVE = (TP, FN, POSITIVE_UNSCORED)
NEGATIVE = (TN, FP, NEGATIVE_UNSCORED)
SELECTED = (TP, FP, UNLABELLED_SELECTED)
UNSCORED = (NEGATIVE_UNSCORED, POSITIVE_UNSCORED, BLANK)
JUDGED = (TP, FN, FP, TN)
