"""Fairlearn's and AIF360's estimators by name: the mitigation that serves each, or why none can."""

from fairgate.errors import InputError, unknown_name

LIBRARIES = ("fairlearn", "aif360")
_SERVED = {
    "GridSearch": "grid_search",
    "GridSearchReduction": "grid_search",
    "CorrelationRemover": "correlation_remover",
    "Reweighing": "reweighing",
    "ReweighingMeta": "reweighing",
    "DisparateImpactRemover": "disparate_impact_remover",
    "PrejudiceRemover": "prejudice_remover",
    "AdversarialDebiasing": "adversarial_debiasing",
    "AdversarialFairnessClassifier": "adversarial_debiasing",
    "RejectOptionClassification": "reject_option",
    "RejectOptionClassifier": "reject_option",
    "RejectOptionClassifierCV": "reject_option",
}
_RANDOM = "it draws its decisions at random, so one person could be accepted today and refused tomorrow. Try {}"
_REFUSED = {
    "ExponentiatedGradient": _RANDOM.format("fairlearn.reductions.GridSearch, or fair_boosting"),
    "ExponentiatedGradientReduction": _RANDOM.format("fairlearn.reductions.GridSearch, or fair_boosting"),
    "GerryFairClassifier": _RANDOM.format("fair_boosting, with rules on intersections"),
    "ThresholdOptimizer": _RANDOM.format("cutoffs"),
    "EqOddsPostprocessing": _RANDOM.format("cutoffs"),
    "CalibratedEqOddsPostprocessing": _RANDOM.format("cutoffs"),
    "CalibratedEqualizedOdds": _RANDOM.format("cutoffs"),
    "OptimPreproc": _RANDOM.format("reweighing"),
    "DeterministicReranking": "it ranks a whole list, so a person's decision would depend on who else is in it",
    "FairAdapt": "it runs R, and needs the training rows for each prediction",
}


def is_foreign(name: str) -> bool:
    return name.partition(".")[0] in LIBRARIES


def mitigation_for(path: str) -> str:
    name = path.rpartition(".")[2]
    if name in _REFUSED:
        raise InputError(f"{path} cannot be served: {_REFUSED[name]}.")
    if name not in _SERVED:
        raise unknown_name("estimator", name, _SERVED, "those of Fairlearn and AIF360 that fairgate can serve")
    return _SERVED[name]
