"""The search across learners and mitigations. Everything in it is judged on out-of-fold predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fairgate.gate import Policy
from fairgate.models import learners, mitigations
from fairgate.models.arrays import Codes, Floats
from fairgate.models.folds import Fold, assign_folds, side_by_side
from fairgate.models.goal import Assessment, Goal
from fairgate.models.grid import Tuned, race
from fairgate.models.groups import Groups
from fairgate.models.mitigation import Mitigation, PostProcessor
from fairgate.models.mitigations.cutoffs import Cutoffs
from fairgate.models.rows import TrainingRows
from fairgate.project.search_settings import SearchSettings

PLAIN = "none"
_QUICK_MITIGATIONS = ("cutoffs", "reweighing")
_LUCK = 0.002  # how far a mitigated model's objective may come out above its plain learner's


@dataclass(frozen=True)
class Trial:
    """One learner with one mitigation: tried, or else dropped for a reason."""

    name: str
    learner: str
    mitigation: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    rule: PostProcessor | None = None  # tuned; its `estimator` has yet to be fitted on all the rows
    assessment: Assessment | None = None
    dropped: str | None = None

    @property
    def merit(self) -> float:
        return -np.inf if self.assessment is None else self.assessment.merit


class Search:
    def __init__(
        self, rows: TrainingRows, settings: SearchSettings, policy: Policy, seed: int, progress: Callable[[str], None]
    ) -> None:
        self.rows, self.settings, self.policy, self.seed, self.progress = rows, settings, policy, seed, progress
        self.grids = {name: learners.settings_to_try(name, settings) for name in learners.chosen_learners(settings)}
        self.methods = {name: mitigations.find(name) for name in _chosen_mitigations(settings)}
        for name, grid in self.grids.items():
            self._build(name, grid[0])  # a misspelt name stops the run before any fit
        self.groups = Groups.learn(rows.groups)
        fold = assign_folds(rows.y, self.groups.cell, rows.subjects, settings.folds, seed)
        held = [np.flatnonzero(fold == number) for number in np.unique(fold)]
        self.whole, *self.folds = [Fold.of(rows, part) for part in (np.arange(0), *held)]
        self.trials: list[Trial] = []

    def tune_learners(self) -> list[Tuned]:
        tuned = []
        for name, grid in self.grids.items():
            self.progress(f"Tuning {name}")
            tuned.append(race(name, grid, partial(self._build, name), self.folds, self.rows.y))
        return tuned

    def try_all(self, tuned: Sequence[Tuned], goal: Goal) -> list[Trial]:
        """Cheap candidates come first, on the best learners first, so that costly ones have a mark to beat."""
        plain = {one.name: self._plain(one, goal) for one in tuned}
        self.trials = list(plain.values())
        ceiling = {name: trial.assessment.objective + _LUCK for name, trial in plain.items() if trial.assessment}
        best_first = sorted(tuned, key=lambda one: -ceiling[one.name])
        for name, method in sorted(self.methods.items(), key=lambda item: not issubclass(item[1], PostProcessor)):
            self.progress(f"Trying {name}")
            for base in best_first if "estimator" in method().get_params() else [None]:
                for trial, mitigation in self._variants(name, method, base):
                    reason = self._obstacle(mitigation) or self._behind(ceiling[base.name] if base else np.inf)
                    if reason:
                        self.trials.append(trial(dropped=reason))
                    elif isinstance(mitigation, PostProcessor) and base:
                        self.trials.append(trial(rule=mitigation, assessment=self._tune(mitigation, base.scores, goal)))
                    else:
                        self.trials.append(self._refit(trial, mitigation, best_first[0], ceiling, goal))
        return self.trials

    def _build(self, name: str, settings: Mapping[str, Any]) -> Any:
        keep_rows = self.policy.support_vectors == "allow"
        return learners.build(name, self.seed, settings, imbalance=self.settings.imbalance, keep_rows=keep_rows)

    def _plain(self, base: Tuned, goal: Goal) -> Trial:
        rule = Cutoffs(base.estimator, by="nobody")
        decisions = rule.tune(base.scores, self.whole.X, self.rows.y, self.whole.groups, goal.without_rules())
        return Trial(base.name, base.name, PLAIN, base.settings, rule, goal.assess(decisions, rule.tuned_values))

    def _variants(
        self, name: str, method: type[Mitigation], base: Tuned | None
    ) -> Iterator[tuple[Callable[..., Trial], Mitigation]]:
        variants = method.variants_under(self.policy)
        for variant in variants:
            shared = {"estimator": base.estimator if base else None, "random_state": self.seed}
            mitigation = method(**{key: shared[key] for key in shared if key in method().get_params()} | dict(variant))
            title = f"{base.name} + {name}" if base else name
            if len(variants) > 1:
                title += f" ({', '.join(f'{key}={value}' for key, value in variant.items())})"
            parameters = {**(base.settings if base else {}), **variant}
            yield partial(Trial, title, base.name if base else name, name, parameters), mitigation

    def _obstacle(self, mitigation: Mitigation) -> str | None:
        if mitigation.binary_only and len(self.rows.classes) > 2:
            return "It is for binary labels only."
        if mitigation.reads_groups and self.policy.protected_attributes_at_decision == "forbid":
            return "It needs the protected attribute at decision time, which the policy forbids."
        return None

    def _behind(self, ceiling: float) -> str | None:
        """Merit never exceeds the objective, so a candidate whose objective cannot reach the best merit is out."""
        drop = self.settings.preset == "full" if self.settings.drop_hopeless is None else self.settings.drop_hopeless
        leader = max(self.trials, key=lambda trial: trial.merit)
        if drop and ceiling < leader.merit:
            return f"Even if it were sure to pass, it would not beat {leader.name}."
        return None

    def _tune(self, rule: PostProcessor, scores: Floats, goal: Goal) -> Assessment:
        return goal.assess(rule.tune(scores, self.whole.X, self.rows.y, self.whole.groups, goal), rule.tuned_values)

    def _refit(
        self, trial: Callable[..., Trial], mitigation: Mitigation, best: Tuned, ceiling: Mapping[str, float], goal: Goal
    ) -> Trial:
        """A mitigation that changes training: two folds, and the rest if those leave it any hope."""
        scores = np.zeros_like(best.scores)
        first, rest = self.folds[:2], self.folds[2:]
        seen = _fill(scores, mitigation, first)
        if reason := self._behind(ceiling[best.name] + goal.greatest_gain(scores[seen], best.scores[seen], seen)):
            return trial(dropped=f"Given up after two folds. {reason}")
        _fill(scores, mitigation, rest)
        rule = Cutoffs(mitigation, by="nobody")
        return trial(rule=rule, assessment=self._tune(rule, scores, goal))


def _chosen_mitigations(settings: SearchSettings) -> Sequence[str]:
    if settings.mitigations is not None:
        return settings.mitigations
    return mitigations.names() if settings.preset == "full" else _QUICK_MITIGATIONS


def _fill(scores: Floats, mitigation: Mitigation, folds: Sequence[Fold]) -> Codes:
    for fold, answer in zip(folds, side_by_side(partial(Fold.scores, estimator=mitigation), folds), strict=True):
        scores[fold.held] = answer
    return np.concatenate([np.arange(0), *(fold.held for fold in folds)])
