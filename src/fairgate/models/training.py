"""From training rows to the chosen model, its plain baseline, and the report of the search."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
from threadpoolctl import threadpool_limits

from fairgate.errors import InputError
from fairgate.gate import Policy
from fairgate.models import storage
from fairgate.models.bags_training import train_bags
from fairgate.models.folds import Fold, side_by_side
from fairgate.models.goal import Goal
from fairgate.models.kept_rows import holds_rows
from fairgate.models.model import Model, Trained
from fairgate.models.positive_unlabeled_training import train_underdiagnosis
from fairgate.models.rows import TrainingRows
from fairgate.models.screening import screen
from fairgate.models.search import PLAIN, Search, Trial
from fairgate.project.config import Config
from fairgate.records.training import Candidate, TrainingReport

_LIKELY = 0.5


def train(
    frame: pd.DataFrame,
    config: Config,
    policy: Policy,
    *,
    seed: int,
    held_out_rows: int,
    attempt: int = 1,
    progress: Callable[[str], None] = lambda step: None,
    all_groups: pd.DataFrame | None = None,
) -> Trained:
    """Choose the best model among those likely to pass on `held_out_rows` rows. No held-out row is seen.

    `all_groups` names groups that exist but may be absent here: the model takes them without an error.
    """
    if config.bags:
        return train_bags(frame, config, policy, seed=seed, progress=progress)
    if config.underdiagnosis:
        return train_underdiagnosis(frame, config, policy, seed=seed, progress=progress, all_groups=all_groups)
    rows = TrainingRows.of(frame, config, policy, all_groups)
    progress("Screening features")
    screening = screen(frame, list(rows.features.columns), config, policy)
    with threadpool_limits(1), warnings.catch_warnings():
        # A learner's remarks are of no use to the user: what it learned is measured either way.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("ignore", UserWarning)
        search = Search(rows, config.search, policy, seed, progress)
        tuned = search.tune_learners()
        goal = Goal.of(rows, policy, [one.scores for one in tuned], config.search.objective, held_out_rows, attempt)
        trials = search.try_all(tuned, goal)
        chosen = search.leader
        baseline = _baseline(chosen, trials)
        progress(f"Fitting {chosen.name}")
        model, plain = _fit([chosen, baseline], search.whole, rows, policy)
    report = TrainingReport(
        chosen=chosen.name,
        baseline=baseline.name,
        objective=config.search.objective,
        candidates=tuple(_candidate(trial, trials) for trial in trials),
        features=model.features,
        protected_inputs=model.protected_inputs,
        cutoffs=model.estimator.cutoffs(),
        screening=screening,
        notes=(*_notes(chosen, model, len(frame) - len(rows.y)), *goal.notes),
    )
    return Trained(model, plain, report)


def _baseline(chosen: Trial, trials: Sequence[Trial]) -> Trial:
    """The chosen learner without mitigation, or the best plain one if the mitigation is its own learner."""
    plain = [trial for trial in trials if trial.mitigation == PLAIN]
    return max(plain, key=lambda one: (one.learner == chosen.learner, one.assessment and one.assessment.objective))


def _fit(trials: Sequence[Trial], whole: Fold, rows: TrainingRows, policy: Policy) -> list[Model]:
    """Trials that differ only in their cut-offs share one fit."""
    rules = [trial.rule for trial in trials if trial.rule]
    unfitted = {id(rule.estimator): rule.estimator for rule in rules}
    fitted = dict(zip(unfitted, side_by_side(partial(Fold.fit, whole), list(unfitted.values())), strict=True))
    for trial, rule in zip(trials, rules, strict=True):
        rule.estimator_ = fitted[id(rule.estimator)]
        if policy.support_vectors == "forbid" and holds_rows(rule.estimator_, whole.X):
            raise InputError(
                f"The learner {trial.learner!r} keeps training rows in the model. Choose another, "
                'or have the policy say support_vectors = "allow".'
            )
        if "." in trial.learner:
            storage.from_bytes(storage.to_bytes(rule))  # a model that cannot be loaded must not reach the registry
    return [rows.model(whole.encoder, rule) for rule in rules]


def _candidate(trial: Trial, trials: Sequence[Trial]) -> Candidate:
    named = Candidate(
        name=trial.name,
        learner=trial.learner,
        mitigation=trial.mitigation,
        parameters=dict(trial.parameters),
        dropped=trial.dropped,
    )
    if (own := trial.assessment) is None:
        return named
    rivals = [other.assessment for other in trials if other.assessment and not other.dropped]
    beaten = any(rival.objective > own.objective and rival.log_chance >= own.log_chance for rival in rivals)
    figures = {key: getattr(own, key) for key in ("balanced_accuracy", "accuracy", "pass_probability", "worst")}
    return named.model_copy(update={**figures, "on_frontier": not (beaten or trial.dropped)})


def _notes(chosen: Trial, model: Model, left_out: int) -> list[str]:
    notes = []
    if chosen.assessment and chosen.assessment.pass_probability < _LIKELY:
        notes.append(
            "No useful candidate was likely to pass on the held-out rows. "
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
