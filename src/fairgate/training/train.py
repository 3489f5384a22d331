"""From training rows to the chosen model, its plain baseline, and the report of the search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from fairgate.errors import InputError
from fairgate.models import storage
from fairgate.models.folds import parallel_fit
from fairgate.models.learners.memorization import holds_rows
from fairgate.models.model import Model
from fairgate.models.thresholds.objective import SearchObjective
from fairgate.policy import Policy
from fairgate.quiet import quiet_libraries
from fairgate.records.screening import Screening
from fairgate.records.training import Candidate, TrainingReport
from fairgate.training.alternatives.comparison import compare_alternatives
from fairgate.training.candidates import FAIR_BOOSTING, PLAIN, CandidateFit
from fairgate.training.cross_validation import CrossValidation, Fold
from fairgate.training.dataset import TrainingRows
from fairgate.training.screening import screen
from fairgate.training.search import Search
from fairgate.training.task import Task, Trained, TrainingContext
from fairgate.workers import one_thread_each

_LIKELY = 0.5
_FAR = 0.25  # between a selection rate and the share of cases


def train(frame: pd.DataFrame, task: Task, context: TrainingContext) -> Trained:
    """Choose the best model among those likely to pass on the held-out rows."""
    config, policy, progress = task.config, task.policy, context.progress
    rows = TrainingRows.of(frame, task, context.all_groups)
    progress("Screening features")
    screening = screen(frame, list(rows.features.columns), config, policy) if context.reports else Screening()
    # A learner's remarks are of no use to the user: what it learned is measured either way.
    with one_thread_each(), quiet_libraries():
        search = Search(rows, config.search, policy, context)
        tuned = search.tune_learners()
        search_objective = SearchObjective(
            search.rows.y,
            search.groups,
            policy,
            [one.scores for one in tuned],
            classes=rows.classes,
            held_out_rows=context.held_out_rows,
            objective=config.search.objective,
            attempt=context.attempt,
            cross_fitted=context.cross_fitted,
            weight=search.rows.weight,
            subjects=search.rows.subjects,
            point=config.search.operating_point,
        )
        candidates = search.try_all(tuned, search_objective)
        chosen = search.leader
        baseline = _baseline(chosen, candidates)
        progress(f"Fitting {chosen.name}")
        model, plain = context.checkpoint(
            f"Fitting {chosen.name}", partial(_fit, [chosen, baseline], search.validation, policy)
        )
    alternatives = None
    if context.reports and len(rows.classes) == 2:
        alternatives = compare_alternatives(candidates, baseline, chosen, frame, search.rows, task)
    report = TrainingReport(
        chosen=chosen.name,
        baseline=baseline.name,
        objective="cost" if config.search.costs else config.search.objective,
        alternatives=alternatives,
        candidates=tuple(_candidate(candidate, candidates) for candidate in candidates),
        features=model.features,
        protected_inputs=model.protected_inputs,
        cutoffs=model.estimator.cutoffs(),
        screening=screening,
        notes=(
            *_notes(chosen, model, len(frame) - len(rows.y), config.search.selection_rate, rows.y.mean()),
            *search_objective.notes,
        ),
    )
    return Trained(model, plain, report)


def _baseline(chosen: CandidateFit, candidates: Sequence[CandidateFit]) -> CandidateFit:
    """The chosen learner without mitigation, or the best plain one if the mitigation is its own learner."""
    plain = [candidate for candidate in candidates if candidate.mitigation == PLAIN]
    return max(plain, key=lambda one: (one.learner == chosen.learner, one.assessment and one.assessment.objective))


def _fit(candidates: Sequence[CandidateFit], validation: CrossValidation, policy: Policy) -> list[Model]:
    """Trials that differ only in their cut-offs share one fit."""
    wholes = {
        one.without: (replace(validation, without=one.without) if one.without else validation).whole
        for one in candidates
    }
    unfitted = {
        (id(one.rule.estimator), one.without): (wholes[one.without], one.rule.estimator)
        for one in candidates
        if one.rule
    }
    fitted = dict(zip(unfitted, parallel_fit(_fit_on, list(unfitted.values())), strict=True))
    models = []
    for candidate in candidates:
        rule = candidate.rule
        assert rule is not None
        rule.estimator_, whole = fitted[id(rule.estimator), candidate.without], wholes[candidate.without]
        if policy.support_vectors == "forbid" and holds_rows(rule.estimator_, whole.X):
            raise InputError(
                f"The learner {candidate.learner!r} keeps training rows in the model. Choose another, "
                'or have the policy say support_vectors = "allow".'
            )
        if "." in candidate.learner:  # a model that cannot be loaded must not reach the registry
            storage.from_bytes(storage.to_bytes(rule), runs_code=True)
        models.append(validation.rows.model(whole.encoder, rule))
    return models


def _fit_on(job: tuple[Fold, Any]) -> Any:
    return job[0].fit(job[1])


def _candidate(candidate: CandidateFit, candidates: Sequence[CandidateFit]) -> Candidate:
    named = Candidate(
        name=candidate.name,
        learner=candidate.learner,
        mitigation=candidate.mitigation,
        parameters=dict(candidate.parameters),
        without=candidate.without,
        dropped=candidate.dropped,
    )
    if (own := candidate.assessment) is None:
        return named
    rivals = [other.assessment for other in candidates if other.assessment and not other.dropped]
    beaten = any(rival.objective > own.objective and rival.log_chance >= own.log_chance for rival in rivals)
    figures = {key: getattr(own, key) for key in ("balanced_accuracy", "accuracy", "pass_probability", "worst")}
    return named.model_copy(update={**figures, "on_frontier": not (beaten or candidate.dropped)})


def _notes(chosen: CandidateFit, model: Model, left_out: int, rate: float | None, prevalence: float) -> list[str]:
    notes = []
    if chosen.assessment and chosen.assessment.pass_probability < _LIKELY:
        notes.append(
            "No useful candidate was likely to pass. "
            "The chosen one is the best balance of accuracy and nearness to the limits."
        )
    if chosen.parameters.get("by") == "features":
        notes.append(
            "The cut-off varies with the permitted features, by how likely they make each group. "
            "No protected attribute is read for it at decision time, but the groups were used to learn it."
        )
    if chosen.mitigation == FAIR_BOOSTING:
        notes.append(
            "The groups were used in training, to shape the score. No protected attribute is read or estimated at "
            "decision time, but the model has learned from features that go with the groups."
        )
    if rate and abs(1 - rate - prevalence) + _FAR < abs(rate - prevalence):
        notes.append(
            f"selection_rate is the share predicted {model.classes[1]!r}: {rate:.0%}, where {prevalence:.0%} of the "
            f"labels are. If it was meant for {model.classes[0]!r}, give {1 - rate:.4g}."
        )
    if unused := [name for name in model.features if name not in model.encoder.sources]:
        notes.append(f"Not used, being empty or having no value that several people share: {', '.join(unused)}.")
    if left_out:
        notes.append(f"{left_out:,} training rows have no label or no weight, and were left out.")
    return notes
