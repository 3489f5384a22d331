"""The search across learners and mitigations. Everything in it is judged on out-of-fold predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models import mitigations
from fairgate.models.learners import catalogue
from fairgate.models.mitigation import Mitigation, PostProcessor
from fairgate.models.mitigations.cutoffs import Cutoffs
from fairgate.models.mitigations.fair_boosting import FairBoosting, blended
from fairgate.models.sensitive_features import Groups
from fairgate.models.thresholds.objective import SearchObjective
from fairgate.policy import Policy
from fairgate.project.search_settings import SearchSettings
from fairgate.training.alternatives.variants import features_to_drop, simpler_settings
from fairgate.training.candidates import (
    DROP_FEATURES,
    LUCK,
    OTHER_SETTINGS,
    OWN,
    PLAIN,
    CandidateFit,
    chosen_mitigations,
    variants_of,
)
from fairgate.training.cross_validation import CrossValidation
from fairgate.training.dataset import TrainingRows
from fairgate.training.own_estimator import load_estimator
from fairgate.training.racing import Tuned, race
from fairgate.training.task import TrainingContext

_EARLY_FOLDS = 2
_ROWS_TO_JUDGE_EARLY = 100  # of the rarest class
_SHARES, _SHOWN_SHARES = np.arange(1, 51) / 50, (0.25, 0.5, 0.75, 1.0)  # of fair boosting in a blend
_OFF_RATE = 0.025  # of a fixed selection rate
_SURE = 0.9  # of passing, so that the quick preset need not go on


class Search:
    def __init__(self, rows: TrainingRows, settings: SearchSettings, policy: Policy, context: TrainingContext) -> None:
        self.settings, self.policy, self.seed, self._context = settings, policy, context.seed, context
        if settings.operating_point.is_set and len(rows.classes) > 2:
            raise InputError("selection_rate, threshold and costs need a label with two classes. Set `positive`.")
        self.own = context.estimator or (load_estimator(Path(), settings.estimator) if settings.estimator else None)
        self.methods = chosen_mitigations(settings, policy)
        self.variants = {
            name: variants_of(name, settings, policy) for name in self.methods if name in mitigations.names()
        }
        learners = {self.own.name: OWN} if self.own else {name: name for name in catalogue.chosen_learners(settings)}
        self.grids = {name: catalogue.settings_to_try(key, settings) for name, key in learners.items()}
        for name, grid in self.grids.items():
            self._build(name, grid[0])  # a misspelt name stops the run before any fit
        self.validation = CrossValidation.of(rows, settings.folds, self.seed, is_raw=self.own is not None)
        self.rows = self.validation.scored
        self.groups = Groups.learn(self.rows.groups)
        self.drops = settings.drop_hopeless or (
            settings.drop_hopeless is None and settings.preset == "full" and not self.own
        )
        self.candidates: list[CandidateFit] = []

    def tune_learners(self) -> list[Tuned]:
        tuned = []
        for name, grid in self.grids.items():
            self._context.progress(f"Tuning {name}")
            work = partial(race, name, grid, partial(self._build, name), self.validation.folds, self.rows.y)
            tuned.append(self._context.checkpoint(f"Tuning {name}", work))
        return tuned

    def try_all(self, tuned: Sequence[Tuned], objective: SearchObjective) -> list[CandidateFit]:
        """Cheap candidates come first, on the best learners first, so that costly ones have a mark to beat."""
        self.objective = objective
        self.candidates = [self._plain(one) for one in tuned]
        best_first = sorted(tuned, key=lambda one: -self._ceiling(one))
        for name in sorted(self.methods, key=lambda name: not _is_post_processor(name)):
            self._context.progress(f"Trying {name}")
            for title, work in self._trials(name, best_first):
                self.candidates += (
                    work() if _is_post_processor(name) else self._context.checkpoint(f"Trying {title}", work)
                )
        return self.candidates

    @property
    def leader(self) -> CandidateFit:
        return max(self.candidates, key=lambda candidate: candidate.utility)

    def _build(self, name: str, settings: Mapping[str, Any]) -> Any:
        if self.own:
            return self.own.build(self.seed, settings, self.settings.balancing)
        keep_rows = self.policy.support_vectors == "allow"
        return catalogue.build(name, self.seed, settings, imbalance=self.settings.balancing, keep_rows=keep_rows)

    def _plain(self, base: Tuned) -> CandidateFit:
        plain = CandidateFit(base.name, base.name, PLAIN, base.settings)
        return self._tune(plain, Cutoffs(base.estimator, by="nobody"), base.scores, rules=False)

    def _plain_of(self, base: Tuned) -> CandidateFit:
        return next(one for one in self.candidates if one.name == base.name)

    def _trials(self, name: str, bases: Sequence[Tuned]) -> Iterator[tuple[str, Callable[[], list[CandidateFit]]]]:
        if name == DROP_FEATURES:
            yield name, partial(self._without_features, bases[0])
            return
        if name == OTHER_SETTINGS:
            yield name, partial(self._with_other_settings, bases[0])
            return
        method, variants = mitigations.find(name), self.variants[name]
        takes = method().get_params()
        for base in bases if "estimator" in takes else [None]:
            shared = {"estimator": base.estimator if base else None, "random_state": self.seed}
            for variant in variants:
                mitigation = method(**{key: shared[key] for key in shared if key in takes} | variant)
                title = (f"{base.name} + {name}" if base else name) + (_in_words(variant) if len(variants) > 1 else "")
                parameters = {**(base.settings if base else {}), **variant}
                candidate = CandidateFit(title, base.name if base else name, name, parameters)
                if reason := self._bar(mitigation, base):
                    self.candidates.append(replace(candidate, dropped=reason))
                else:
                    yield title, partial(self._try, candidate, mitigation, base)

    def _bar(self, mitigation: Mitigation, base: Tuned | None) -> str | None:
        permitted, point = self.policy.protected_attributes_at_decision, self.settings.operating_point
        by = getattr(mitigation, "by", None)
        if mitigation.binary_only and len(self.rows.classes) > 2:
            return "It is for binary labels only."
        if mitigation.reads_groups and permitted != "allow":
            return "It needs the protected attribute at decision time, which the policy forbids."
        if by == "features" and permitted == "forbid":
            return "It infers the protected attribute at decision time, which the policy forbids."
        if isinstance(mitigation, PostProcessor):
            is_bound = point.threshold is not None or (point.is_fixed and by == "nobody")
            return "It moves the cut-off, which the operating point fixes." if is_bound else mitigation.bar()
        if self.own and not base:
            return "It is a model of its own, and would replace the team's estimator."
        if reason := mitigation.bar():
            return reason
        leader, is_default = self.leader, self.settings.preset == "quick" and self.settings.mitigations is None
        is_settled = leader.assessment and leader.assessment.pass_probability > _SURE
        if isinstance(mitigation, FairBoosting) and is_default and is_settled and not self.own:
            return f"Not needed: {leader.name} is likely to pass."
        if self.drops and base and self._ceiling(base) < leader.utility:
            return f"Even if it were sure to pass, it would not beat {leader.name}."
        return None

    def _try(self, candidate: CandidateFit, mitigation: Mitigation, base: Tuned | None) -> list[CandidateFit]:
        if isinstance(mitigation, PostProcessor) and base:
            return [self._tune(candidate, mitigation, base.scores)]
        if isinstance(mitigation, FairBoosting) and base:
            return self._blends(candidate, mitigation, base)
        return [self._refit(candidate, mitigation, self.validation)]

    def _refit(self, candidate: CandidateFit, estimator: Any, validation: CrossValidation) -> CandidateFit:
        scores = np.zeros((len(self.rows.y), len(self.rows.classes)))
        early = _EARLY_FOLDS if self.drops and len(validation.folds) > _EARLY_FOLDS else 0
        seen = validation.fill(scores, estimator, slice(early))
        if hopeless := self._given_up(candidate, scores, seen):
            return hopeless
        validation.fill(scores, estimator, slice(early, None))
        return self._tune(candidate, Cutoffs(estimator, by="nobody"), scores, validation=validation)

    def _blends(self, candidate: CandidateFit, boosting: FairBoosting, base: Tuned) -> list[CandidateFit]:
        """One more fit a fold gives every blend of it with the plain model, and so the whole frontier."""
        plain = self._plain_of(base)
        assert plain.decisions is not None
        rate = float(np.clip(self.objective.rate(plain.decisions), 0.001, 0.999))
        rules = Policy(attributes=self.policy.attributes, rules=self.policy.rules).model_dump_json()
        boosting.set_params(selection_rate=rate, policy=rules, positive_is_favourable=self.objective.is_favourable)
        fair = np.zeros_like(base.scores)
        self.validation.fill(fair, clone(boosting).set_params(share=1.0))

        def utility(share: float) -> float:
            return self.objective.utility(self.objective.decided(blended(base.scores, fair, share), rate))

        # Utility is noisy from one share to the next, and its neighbours steady it.
        steadied = np.convolve(np.pad([*map(utility, _SHARES)], 2, "edge"), [1, 2, 3, 2, 1], "valid")
        shares = [boosting.share] if "share" in candidate.parameters else {*_SHOWN_SHARES, _SHARES[steadied.argmax()]}
        return [
            self._tune(
                replace(
                    candidate, name=f"{candidate.name} {share:.0%}", parameters={**candidate.parameters, "share": share}
                ),
                Cutoffs(clone(boosting).set_params(share=share), by="nobody"),
                blended(base.scores, fair, share),
            )
            for share in sorted(map(float, shares))
        ]

    def _without_features(self, base: Tuned) -> list[CandidateFit]:
        skipped = CandidateFit(f"{base.name} + {DROP_FEATURES}", base.name, DROP_FEATURES, base.settings)
        if len(self.rows.classes) > 2:
            return [replace(skipped, dropped="It is for binary labels only.")]
        plain = self._plain_of(base)
        assert plain.rule is not None
        named = self.settings.grid.get(DROP_FEATURES, {})
        return [
            self._refit(
                replace(skipped, name=f"{base.name} without {', '.join(names)}", without=names),
                base.estimator,
                replace(self.validation, without=names),
            )
            for names in features_to_drop(plain.rule, self.validation, self.policy, named, self.seed)
        ] or [replace(skipped, dropped="No feature that could be dropped widens a gap.")]

    def _with_other_settings(self, base: Tuned) -> list[CandidateFit]:
        skipped = CandidateFit(f"{base.name} + {OTHER_SETTINGS}", base.name, OTHER_SETTINGS, base.settings)
        grid = self.settings.grid.get(OTHER_SETTINGS)
        changes = catalogue.combinations_of(grid) if grid else simpler_settings(base.estimator)
        return [
            self._refit(
                replace(skipped, name=base.name + _in_words(change), parameters={**base.settings, **change}),
                self._build(base.name, {**base.settings, **change}),
                self.validation,
            )
            for change in changes
        ] or [
            replace(skipped, dropped="No simpler setting is known for it. Give some under search.grid.other_settings.")
        ]

    def _ceiling(self, base: Tuned) -> float:
        """The best objective that a learner has shown. Utility never exceeds the objective."""
        own = (one.assessment for one in self.candidates if one.learner == base.name and not one.dropped)
        return max(assessment.objective for assessment in own if assessment) + LUCK

    def _tune(
        self,
        candidate: CandidateFit,
        rule: PostProcessor,
        scores: Floats,
        *,
        rules: bool = True,
        validation: CrossValidation | None = None,
        part: tuple[Integers, SearchObjective] | None = None,
    ) -> CandidateFit:
        whole, (rows, objective) = (validation or self.validation).whole, part or (slice(None), self.objective)
        aim = objective if rules else objective.without_rules()
        decisions = rule.tune(scores[rows], whole.held_X[rows], self.rows.y[rows], whole.held_groups.iloc[rows], aim)
        assessment = objective.assess(decisions, rule.tuned_values)
        tuned = replace(candidate, rule=rule, assessment=assessment, decisions=decisions, scores=scores[rows])
        wanted = objective.point.selection_rate
        if rules and wanted and abs(objective.rate(decisions) - wanted) > _OFF_RATE * wanted + 1 / len(decisions):
            return replace(tuned, dropped="Too many of its scores are tied for it to meet the selection rate.")
        return tuned

    def _given_up(self, candidate: CandidateFit, scores: Floats, seen: Integers) -> CandidateFit | None:
        """The trial as it stands, if on the rows `seen` it is behind the leader by more than chance."""
        if np.bincount(self.rows.y[seen], minlength=len(self.rows.classes)).min() < _ROWS_TO_JUDGE_EARLY:
            return None
        try:
            objective, leader = self.objective.on(seen), self.leader
        except InputError:  # a tiny group that the policy names is not among these rows
            return None
        so_far = self._tune(candidate, Cutoffs(by="nobody"), scores, part=(seen, objective))
        assert so_far.decisions is not None and leader.decisions is not None
        theirs = leader.decisions[seen]
        if so_far.utility + objective.doubt(so_far.decisions, theirs) >= objective.utility(theirs):
            return None
        return replace(so_far, dropped=f"Given up after {_EARLY_FOLDS} folds, well behind {leader.name}.")


def _is_post_processor(name: str) -> bool:
    return name in mitigations.names() and issubclass(mitigations.find(name), PostProcessor)


def _in_words(settings: Mapping[str, Any]) -> str:
    return f" ({', '.join(f'{key}={value}' for key, value in settings.items())})"
