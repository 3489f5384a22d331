"""Training in the underdiagnosis mode: the positive-unlabelled model, beside supervised ones."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fairgate.errors import InputError, unknown_name
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.models.model import Model
from fairgate.models.positive_unlabeled.classifier import PositiveUnlabeledClassifier
from fairgate.models.preprocessing import Encoder
from fairgate.policy import Attribute
from fairgate.project.study_settings import UnderdiagnosisSettings
from fairgate.records.screening import Screening
from fairgate.records.training import Candidate, TrainingReport
from fairgate.tables import group_frame
from fairgate.training.dataset import TrainingRows
from fairgate.training.proxy_labels import validated
from fairgate.training.screening import screen
from fairgate.training.task import Task, Trained, TrainingContext
from fairgate.values import name_key, value_key

POSITIVE_UNLABELLED = "positive-unlabelled"
WITH_CUTOFFS = "supervised, same cut-offs"
PLAIN = "supervised, cut-off 0.5"
_MITIGATIONS = {
    POSITIVE_UNLABELLED: "pseudo-labels and benefit cut-offs",
    WITH_CUTOFFS: "benefit cut-offs",
    PLAIN: "none",
}


@dataclass(frozen=True)
class FittedCandidate:
    model: Model
    scores: Floats  # out of fold, on the rows that it was fitted on
    decisions: Integers


@dataclass(frozen=True)
class DiagnosisRows:
    """Training rows whose label is the recorded diagnosis."""

    rows: TrainingRows
    attribute: str
    proxy: Integers
    settings: UnderdiagnosisSettings
    group_cutoffs: bool

    @classmethod
    def of(
        cls, frame: pd.DataFrame, task: Task, settings: UnderdiagnosisSettings, all_groups: pd.DataFrame | None = None
    ) -> Self:
        config, policy, proxies = task.config, task.policy, settings.proxies or ()
        if not settings.prevalence and not proxies:
            raise InputError("[underdiagnosis] needs `prevalence` by group, or `proxies`, or both.")
        rows = TrainingRows.of(frame, task, all_groups)
        if len(rows.classes) != 2:
            raise InputError(f"With [underdiagnosis], {config.data.label!r} must have two classes. Set `positive`.")
        attribute = policy.attribute(settings.attribute)
        everyone = group_frame(frame if all_groups is None else all_groups, [attribute])[attribute.name]
        known = [*everyone.dropna().unique(), *attribute.expected, *attribute.bin_names()]
        for group in settings.prevalence:
            if value_key(group) not in map(value_key, known):
                raise unknown_name("group", group, sorted(set(known)), f"{attribute.name!r}, for `prevalence`")
        allowed = policy.protected_attributes_at_decision == "allow"
        return cls(_reading(rows, attribute), attribute.name, validated(frame, proxies)[rows.kept], settings, allowed)

    def contenders(self, chosen: Flags, seed: int) -> dict[str, FittedCandidate]:
        """The three models, fitted on the chosen rows."""
        rows, settings = self.rows, self.settings
        subjects = None if rows.subjects is None else rows.subjects[chosen]
        weight = None if rows.weight is None else rows.weight[chosen]
        encoder = Encoder().fit(rows.features[chosen], kinds=rows.kinds, subjects=subjects)
        X, groups = encoder.transform(rows.features[chosen]), rows.groups.loc[chosen, [self.attribute]]
        fitted = {}
        for name in (POSITIVE_UNLABELLED, WITH_CUTOFFS):
            estimator = PositiveUnlabeledClassifier(
                dict(settings.prevalence),
                negative_quantile=settings.negative_quantile,
                pseudo_label_weight=settings.pseudo_label_weight,
                pseudo_labels=name == POSITIVE_UNLABELLED,
                group_cutoffs=self.group_cutoffs,
                encode=False,
                random_state=seed,
            )
            answers = estimator.fit_out_of_fold(X, rows.y[chosen], groups, weight, self.proxy[chosen], subjects)
            fitted[name] = FittedCandidate(rows.model(encoder, estimator), *answers)
        plain, scores = copy(fitted[WITH_CUTOFFS].model.estimator), fitted[WITH_CUTOFFS].scores
        plain.group_cutoffs, plain.cutoffs_ = False, np.array([0.5])
        return fitted | {PLAIN: FittedCandidate(rows.model(encoder, plain), scores, (scores >= 0.5).astype(int))}


def train_underdiagnosis(
    frame: pd.DataFrame, task: Task, settings: UnderdiagnosisSettings, context: TrainingContext
) -> Trained:
    records = DiagnosisRows.of(frame, task, settings, context.all_groups)
    rows, policy, progress = records.rows, task.policy, context.progress
    progress("Screening features")
    screening = _screen(frame, list(rows.features.columns), task)
    progress("Fitting the positive-unlabelled model, and supervised ones to compare")
    contenders = context.checkpoint(
        "Fitting", lambda: records.contenders(np.ones(len(rows.y), dtype=bool), context.seed)
    )
    model = contenders[POSITIVE_UNLABELLED].model
    truth = np.where(rows.y == 0, records.proxy, -1)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in model.estimator.label_counts_.items())
    notes = [f"Training rows with no recorded diagnosis: {counts}."]
    if (truth == 1).sum() >= policy.card.min_group_size:
        found = (contenders[name].decisions[truth == 1] for name in (POSITIVE_UNLABELLED, WITH_CUTOFFS))
        notes.append(pseudo_label_finding(*found))
    if not records.group_cutoffs:
        notes.append("The policy forbids protected attributes at decision time, so one cut-off serves every group.")
    report = TrainingReport(
        chosen=POSITIVE_UNLABELLED,
        baseline=PLAIN,
        objective="group benefit equality",
        candidates=tuple(_candidate(name, one.decisions, truth, rows.weight) for name, one in contenders.items()),
        features=model.features,
        protected_inputs=model.protected_inputs,
        cutoffs=model.estimator.cutoffs(),
        screening=screening,
        notes=tuple(notes),
    )
    return Trained(model, contenders[PLAIN].model, report)


def pseudo_label_finding(with_them: Integers, without: Integers) -> str:
    """Whether pseudo-labels helped, from two models' decisions on the same unrecorded cases."""
    change = with_them.astype(float) - without
    gain, margin = change.mean(), 1.96 * change.std() / math.sqrt(len(change))
    verdict = "helped" if gain > margin else "did harm" if gain < -margin else "did not measurably help"
    return (
        f"The pseudo-labels {verdict}: out of fold, sensitivity among unrecorded cases was {with_them.mean():.3f} with "
        f"them and {without.mean():.3f} for the supervised model with the same cut-offs "
        f"(difference {gain:+.3f}, 95% interval {gain - margin:+.3f} to {gain + margin:+.3f})."
    )


def _reading(rows: TrainingRows, attribute: Attribute) -> TrainingRows:
    """Rows whose models ask for no protected attribute but this one, and any that are features."""
    read = {name_key(name) for name in (attribute.name, *rows.features.columns)}
    attributes = [text for text in rows.attributes if name_key(Attribute.model_validate_json(text).name) in read]
    known = rows.known_groups and {attribute.name: rows.known_groups[attribute.name]}
    return replace(rows, attributes=attributes, known_groups=known)


def _screen(frame: pd.DataFrame, features: list[str], task: Task) -> Screening:
    """Against both labels: a copy of a proxy under another name gives away the one that the gate uses."""
    config, policy = task.config, task.policy
    recorded, cases = screen(frame, features, config, policy), task.evaluation_set(frame)
    if cases.label is None or cases.rows[cases.label].nunique() < 2:
        return recorded
    leaks = screen(cases.rows, features, config, policy).accepted_leaks
    return recorded.model_copy(update={"accepted_leaks": (*recorded.accepted_leaks, *leaks)})


def _candidate(name: str, decisions: Integers, truth: Integers, weight: Floats | None) -> Candidate:
    named = Candidate(name=name, learner="xgboost", mitigation=_MITIGATIONS[name])
    if not (truth == 0).any() or not (truth == 1).any():
        return named

    def accuracy(among: Flags) -> float:
        return float(np.average((decisions == truth)[among], weights=None if weight is None else weight[among]))

    balanced = (accuracy(truth == 0) + accuracy(truth == 1)) / 2
    return named.model_copy(update={"balanced_accuracy": balanced, "accuracy": accuracy(truth >= 0)})
