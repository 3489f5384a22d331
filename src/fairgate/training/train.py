"""From training rows to the chosen model, its plain baseline, and the report of the search."""

from collections.abc import Sequence
from functools import partial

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
from fairgate.training.cross_validation import Fold
from fairgate.training.dataset import TrainingRows
from fairgate.training.screening import screen
from fairgate.training.search import PLAIN, CandidateFit, Search
from fairgate.training.task import Task, Trained, TrainingContext
from fairgate.workers import one_thread_each

_LIKELY = 0.5


def train(frame: pd.DataFrame, task: Task, context: TrainingContext) -> Trained:
    """Choose the best model among those likely to pass on the held-out rows."""
    config, policy, progress = task.config, task.policy, context.progress
    rows = TrainingRows.of(frame, task, context.all_groups)
    progress("Screening features")
    screening = screen(frame, list(rows.features.columns), config, policy) if context.screens else Screening()
    # A learner's remarks are of no use to the user: what it learned is measured either way.
    with one_thread_each(), quiet_libraries():
        search = Search(rows, config.search, policy, context)
        tuned = search.tune_learners()
        search_objective = SearchObjective(
            rows.y,
            search.groups,
            policy,
            [one.scores for one in tuned],
            classes=rows.classes,
            held_out_rows=context.held_out_rows,
            objective=config.search.objective,
            attempt=context.attempt,
            cross_fitted=context.cross_fitted,
            weight=rows.weight,
            subjects=rows.subjects,
        )
        candidates = search.try_all(tuned, search_objective)
        chosen = search.leader
        baseline = _baseline(chosen, candidates)
        progress(f"Fitting {chosen.name}")
        model, plain = context.checkpoint(
            f"Fitting {chosen.name}", partial(_fit, [chosen, baseline], search.whole, rows, policy)
        )
    report = TrainingReport(
        chosen=chosen.name,
        baseline=baseline.name,
        objective=config.search.objective,
        candidates=tuple(_candidate(candidate, candidates) for candidate in candidates),
        features=model.features,
        protected_inputs=model.protected_inputs,
        cutoffs=model.estimator.cutoffs(),
        screening=screening,
        notes=(*_notes(chosen, model, len(frame) - len(rows.y)), *search_objective.notes),
    )
    return Trained(model, plain, report)


def _baseline(chosen: CandidateFit, candidates: Sequence[CandidateFit]) -> CandidateFit:
    """The chosen learner without mitigation, or the best plain one if the mitigation is its own learner."""
    plain = [candidate for candidate in candidates if candidate.mitigation == PLAIN]
    return max(plain, key=lambda one: (one.learner == chosen.learner, one.assessment and one.assessment.objective))


def _fit(candidates: Sequence[CandidateFit], whole: Fold, rows: TrainingRows, policy: Policy) -> list[Model]:
    """Trials that differ only in their cut-offs share one fit."""
    rules = [candidate.rule for candidate in candidates if candidate.rule]
    unfitted = {id(rule.estimator): rule.estimator for rule in rules}
    fitted = dict(zip(unfitted, parallel_fit(partial(Fold.fit, whole), list(unfitted.values())), strict=True))
    for candidate, rule in zip(candidates, rules, strict=True):
        rule.estimator_ = fitted[id(rule.estimator)]
        if policy.support_vectors == "forbid" and holds_rows(rule.estimator_, whole.X):
            raise InputError(
                f"The learner {candidate.learner!r} keeps training rows in the model. Choose another, "
                'or have the policy say support_vectors = "allow".'
            )
        if "." in candidate.learner:
            storage.from_bytes(storage.to_bytes(rule))  # a model that cannot be loaded must not reach the registry
    return [rows.model(whole.encoder, rule) for rule in rules]


def _candidate(candidate: CandidateFit, candidates: Sequence[CandidateFit]) -> Candidate:
    named = Candidate(
        name=candidate.name,
        learner=candidate.learner,
        mitigation=candidate.mitigation,
        parameters=dict(candidate.parameters),
        dropped=candidate.dropped,
    )
    if (own := candidate.assessment) is None:
        return named
    rivals = [other.assessment for other in candidates if other.assessment and not other.dropped]
    beaten = any(rival.objective > own.objective and rival.log_chance >= own.log_chance for rival in rivals)
    figures = {key: getattr(own, key) for key in ("balanced_accuracy", "accuracy", "pass_probability", "worst")}
    return named.model_copy(update={**figures, "on_frontier": not (beaten or candidate.dropped)})


def _notes(chosen: CandidateFit, model: Model, left_out: int) -> list[str]:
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
    if unused := [name for name in model.features if name not in model.encoder.sources]:
        notes.append(f"Not used, being empty or having no value that several people share: {', '.join(unused)}.")
    if left_out:
        notes.append(f"{left_out:,} training rows have no label or no weight, and were left out.")
    return notes
