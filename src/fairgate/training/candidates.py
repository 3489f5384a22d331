"""What the search is to try, and what came of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from fairgate.errors import InputError, unknown_name
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models import mitigations
from fairgate.models.foreign_names import is_foreign, mitigation_for
from fairgate.models.learners import catalogue
from fairgate.models.mitigation import PostProcessor
from fairgate.models.thresholds.objective import Assessment
from fairgate.policy import Policy
from fairgate.project.search_settings import SearchSettings

PLAIN, OWN = "none", "estimator"
FAIR_BOOSTING, DROP_FEATURES, OTHER_SETTINGS = "fair_boosting", "drop_features", "other_settings"
LUCK = 0.002  # how much of a mitigation's gain over its plain learner may be chance
_QUICK = ("cutoffs", "reweighing")
_STUDY = ("reweighing", "disparate_impact_remover", "adversarial_debiasing", "prejudice_remover", "reject_option")
_STUDY_RESTARTS = 100


@dataclass(frozen=True)
class CandidateFit:
    """One learner with one mitigation: tried, or else dropped for a reason."""

    name: str
    learner: str
    mitigation: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    rule: PostProcessor | None = None  # tuned; its `estimator` has yet to be fitted on all the rows
    assessment: Assessment | None = None
    decisions: Integers | None = None
    scores: Floats | None = None
    without: tuple[str, ...] = ()  # features
    dropped: str | None = None

    @property
    def utility(self) -> float:
        if self.assessment is None or self.dropped:
            return -np.inf
        return self.assessment.utility - LUCK * (self.mitigation != PLAIN)


def chosen_mitigations(settings: SearchSettings, policy: Policy) -> list[str]:
    known = [*mitigations.names(), DROP_FEATURES, OTHER_SETTINGS]
    named = [*filter(is_foreign, settings.learners or ())]
    named += _by_preset(settings, policy) if settings.mitigations is None else settings.mitigations
    names = list(dict.fromkeys(mitigation_for(name) if is_foreign(name) else name for name in named))
    for name in names:
        if name not in known:
            raise unknown_name("mitigation", name, known)
        if name in mitigations.names() and (library := mitigations.find(name).library) and not find_spec(library):
            raise InputError(f"The mitigation {name} needs the package {library}. Install it.")
    tunable = [*([OWN] if settings.estimator else catalogue.chosen_learners(settings)), *names]
    for name in settings.grid.keys() - set(tunable):
        raise unknown_name("learner or mitigation", name, tunable, "those being tried, for search.grid to tune")
    return names


def variants_of(name: str, settings: SearchSettings, policy: Policy) -> list[dict[str, Any]]:
    """The settings of a mitigation that are to be tried."""
    method = mitigations.find(name)
    variants = [dict(each) for each in method.variants_under(policy)]
    if name in settings.grid:
        variants = catalogue.combinations_of(settings.grid[name])
    elif name == "adversarial_debiasing" and settings.preset == "alzheimer_study":
        variants = variants[:1]
    restarts = settings.restarts or (settings.preset == "alzheimer_study" and _STUDY_RESTARTS)
    if restarts and "restart" in method().get_params() and "restart" not in settings.grid.get(name, {}):
        kinds = {repr(kind := each | {"restart": 0}): kind for each in variants}
        variants = [kind | {"restart": restart} for kind in kinds.values() for restart in range(restarts)]
    catalogue.with_settings(method(), variants[0], f"the mitigation {name!r}")
    return variants


def _by_preset(settings: SearchSettings, policy: Policy) -> list[str]:
    if settings.preset == "alzheimer_study":
        return list(_STUDY)
    retrained = [FAIR_BOOSTING, DROP_FEATURES, OTHER_SETTINGS]
    if settings.preset == "full":
        return [name for name in mitigations.names() if not mitigations.find(name).library] + retrained
    if settings.estimator:
        return [*_QUICK, *retrained]
    return [*_QUICK, FAIR_BOOSTING] if policy.protected_attributes_at_decision == "forbid" else list(_QUICK)
