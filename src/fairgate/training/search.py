"""The search across learners and mitigations. Everything in it is judged on out-of-fold predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models import mitigations
from fairgate.models.folds import assign_folds, parallel_fit
from fairgate.models.learners import catalogue
from fairgate.models.mitigation import Mitigation, PostProcessor
from fairgate.models.mitigations.cutoffs import Cutoffs
from fairgate.models.sensitive_features import Groups
from fairgate.models.thresholds.objective import Assessment, SearchObjective
from fairgate.policy import Policy
from fairgate.project.search_settings import SearchSettings
from fairgate.training.cross_validation import Fold
from fairgate.training.dataset import TrainingRows
from fairgate.training.racing import Tuned, race
from fairgate.training.task import TrainingContext

PLAIN = "none"
_QUICK_MITIGATIONS = ("cutoffs", "reweighing")
_LUCK = 0.002  # how much of a mitigation's gain over its plain learner may be chance
_EARLY_FOLDS = 2
_ROWS_TO_JUDGE_EARLY = 100  # of the rarest class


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
    dropped: str | None = None

    @property
    def utility(self) -> float:
        if self.assessment is None or self.dropped:
            return -np.inf
        return self.assessment.utility - _LUCK * (self.mitigation != PLAIN)


class Search:
    def __init__(self, rows: TrainingRows, settings: SearchSettings, policy: Policy, context: TrainingContext) -> None:
        self.rows, self.settings, self.policy, self.seed = rows, settings, policy, context.seed
        self.progress, self._checkpoint = context.progress, context.checkpoint
        self.grids = {name: catalogue.settings_to_try(name, settings) for name in catalogue.chosen_learners(settings)}
        self.methods = {name: mitigations.find(name) for name in _chosen_mitigations(settings)}
        for name, grid in self.grids.items():
            self._build(name, grid[0])  # a misspelt name stops the run before any fit
        self.groups = Groups.learn(rows.groups)
        fold = assign_folds(rows.y, self.groups.cell, rows.subjects, settings.folds, self.seed)
        held = [np.flatnonzero(fold == number) for number in np.unique(fold)]
        self.whole = Fold.of(rows, np.arange(0), rows.kinds)
        used = {name: self.whole.encoder.kinds_[name] for name in self.whole.encoder.sources}
        self.folds = [Fold.of(rows, part, used) for part in held]
        self.drops = settings.preset == "full" if settings.drop_hopeless is None else settings.drop_hopeless
        self.candidates: list[CandidateFit] = []

    def tune_learners(self) -> list[Tuned]:
        tuned = []
        for name, grid in self.grids.items():
            self.progress(f"Tuning {name}")
            work = partial(race, name, grid, partial(self._build, name), self.folds, self.rows.y)
            tuned.append(self._checkpoint(f"Tuning {name}", work))
        return tuned

    def try_all(self, tuned: Sequence[Tuned], search_objective: SearchObjective) -> list[CandidateFit]:
        """Cheap candidates come first, on the best learners first, so that costly ones have a mark to beat."""
        self.candidates = [self._plain(one, search_objective) for one in tuned]
        best_first = sorted(tuned, key=lambda one: -self._ceiling(one))
        for name, method in sorted(self.methods.items(), key=lambda item: not issubclass(item[1], PostProcessor)):
            self.progress(f"Trying {name}")
            bases: Sequence[Tuned | None] = best_first if "estimator" in method().get_params() else [None]
            for base in bases:
                for candidate, mitigation in self._variants(name, method, base):
                    work = partial(self._try, candidate, mitigation, base, search_objective)
                    is_quick = isinstance(mitigation, PostProcessor)
                    self.candidates.append(work() if is_quick else self._checkpoint(f"Trying {candidate.name}", work))
        return self.candidates

    @property
    def leader(self) -> CandidateFit:
        return max(self.candidates, key=lambda candidate: candidate.utility)

    def _build(self, name: str, settings: Mapping[str, Any]) -> Any:
        keep_rows = self.policy.support_vectors == "allow"
        return catalogue.build(name, self.seed, settings, imbalance=self.settings.imbalance, keep_rows=keep_rows)

    def _plain(self, base: Tuned, search_objective: SearchObjective) -> CandidateFit:
        rule = Cutoffs(base.estimator, by="nobody")
        decisions = rule.tune(
            base.scores, self.whole.X, self.rows.y, self.whole.groups, search_objective.without_rules()
        )
        assessment = search_objective.assess(decisions, rule.tuned_values)
        return CandidateFit(base.name, base.name, PLAIN, base.settings, rule, assessment, decisions)

    def _variants(
        self, name: str, method: type[Mitigation], base: Tuned | None
    ) -> Iterator[tuple[CandidateFit, Mitigation]]:
        variants = method.variants_under(self.policy)
        for variant in variants:
            shared = {"estimator": base.estimator if base else None, "random_state": self.seed}
            mitigation = method(**{key: shared[key] for key in shared if key in method().get_params()} | dict(variant))
            title = f"{base.name} + {name}" if base else name
            if len(variants) > 1:
                title += f" ({', '.join(f'{key}={value}' for key, value in variant.items())})"
            parameters = {**(base.settings if base else {}), **variant}
            yield CandidateFit(title, base.name if base else name, name, parameters), mitigation

    def _try(
        self, candidate: CandidateFit, mitigation: Mitigation, base: Tuned | None, search_objective: SearchObjective
    ) -> CandidateFit:
        if mitigation.binary_only and len(self.rows.classes) > 2:
            return replace(candidate, dropped="It is for binary labels only.")
        if mitigation.reads_groups and self.policy.protected_attributes_at_decision != "allow":
            return replace(
                candidate, dropped="It needs the protected attribute at decision time, which the policy forbids."
            )
        if isinstance(mitigation, PostProcessor) and base:
            return self._tune(candidate, mitigation, base.scores, search_objective)
        if self.drops and base and self._ceiling(base) < self.leader.utility:
            return replace(candidate, dropped=f"Even if it were sure to pass, it would not beat {self.leader.name}.")
        scores = np.zeros((len(self.rows.y), len(self.rows.classes)))
        early = _EARLY_FOLDS if self.drops and len(self.folds) > _EARLY_FOLDS else 0
        seen = _fill(scores, mitigation, self.folds[:early])
        if hopeless := self._given_up(candidate, scores, search_objective, seen):
            return hopeless
        _fill(scores, mitigation, self.folds[early:])
        return self._tune(candidate, Cutoffs(mitigation, by="nobody"), scores, search_objective)

    def _ceiling(self, base: Tuned) -> float:
        """The best objective that a learner has shown. Merit never exceeds the objective."""
        own = (
            candidate.assessment
            for candidate in self.candidates
            if candidate.learner == base.name and not candidate.dropped
        )
        return max(assessment.objective for assessment in own if assessment) + _LUCK

    def _tune(
        self,
        candidate: CandidateFit,
        rule: PostProcessor,
        scores: Floats,
        search_objective: SearchObjective,
        rows: Any = slice(None),
    ) -> CandidateFit:
        decisions = rule.tune(
            scores[rows], self.whole.X[rows], self.rows.y[rows], self.whole.groups.iloc[rows], search_objective
        )
        return replace(
            candidate, rule=rule, assessment=search_objective.assess(decisions, rule.tuned_values), decisions=decisions
        )

    def _given_up(
        self, candidate: CandidateFit, scores: Floats, search_objective: SearchObjective, seen: Integers
    ) -> CandidateFit | None:
        """The trial as it stands, if on the rows `seen` it is behind the leader by more than chance."""
        if np.bincount(self.rows.y[seen], minlength=len(self.rows.classes)).min() < _ROWS_TO_JUDGE_EARLY:
            return None
        try:
            search_objective, leader = search_objective.on(seen), self.leader
        except InputError:  # a tiny group that the policy names is not among these rows
            return None
        so_far = self._tune(candidate, Cutoffs(by="nobody"), scores, search_objective, seen)
        assert so_far.decisions is not None and leader.decisions is not None
        if so_far.utility + search_objective.doubt(
            so_far.decisions, leader.decisions[seen]
        ) >= search_objective.utility(leader.decisions[seen]):
            return None
        return replace(so_far, dropped=f"Given up after {_EARLY_FOLDS} folds, well behind {leader.name}.")


def _chosen_mitigations(settings: SearchSettings) -> Sequence[str]:
    if settings.mitigations is not None:
        return settings.mitigations
    return mitigations.names() if settings.preset == "full" else _QUICK_MITIGATIONS


def _fill(scores: Floats, mitigation: Mitigation, folds: Sequence[Fold]) -> Integers:
    for fold, answer in zip(folds, parallel_fit(partial(Fold.scores, estimator=mitigation), folds), strict=True):
        scores[fold.held] = answer
    return np.concatenate([np.arange(0), *(fold.held for fold in folds)])
