"""The underdiagnosis study: how many cases go unrecorded, and how well and how evenly each model finds them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.explain import explain_model
from fairgate.metrics.arrays import Flags
from fairgate.models import Model
from fairgate.models.feature_values import as_numbers
from fairgate.models.folds import assign_folds
from fairgate.pages import Figure, charts
from fairgate.policy.sections import LabelPolicy
from fairgate.project import ProjectFiles
from fairgate.records.study import StudyReport, StudyTable
from fairgate.studies import case_finding, plausibility
from fairgate.studies.case_finding import OutOfFold
from fairgate.studies.recode import recode, recoding_finding, recoding_table
from fairgate.studies.reports import Study, data_caveats, groups_shown, table
from fairgate.tables import find_column, one_row_each
from fairgate.tasks import task_of
from fairgate.tasks.positive_unlabeled import PositiveUnlabeled
from fairgate.training.positive_unlabeled import (
    PLAIN,
    POSITIVE_UNLABELLED,
    WITH_CUTOFFS,
    DiagnosisRows,
    pseudo_label_finding,
)
from fairgate.training.proxy_labels import validated
from fairgate.values import name_key, value_key

_FOLDS = 3
_TOP_FEATURES = 8


def study_underdiagnosis(
    project: ProjectFiles, frame: pd.DataFrame, seed: int, progress: Callable[[str], None] = lambda step: None
) -> Study:
    """Cross-validated on `frame`. Give it the training rows: trying settings must not be a way to see held-out ones."""
    config, policy = project.config, project.policy
    if not isinstance(task := task_of(config, policy), PositiveUnlabeled):
        raise InputError("This study needs an [underdiagnosis] table in fairgate.toml.")
    # A study has no verdict to protect, so it measures against the proxies that training uses.
    labels = LabelPolicy(proxies=task.settings.proxies or ())
    project = replace(project, policy=policy.model_copy(update={"underdiagnosis": labels}))
    if project.subject:
        frame = frame.iloc[one_row_each(frame, project.subject)]
    records = DiagnosisRows.of(frame, task_of(config, project.policy), task.settings)
    trial = _Experiment(project, frame[records.rows.kept].reset_index(drop=True), records)
    trial.cross_validate(seed, progress)
    trial.prevalence()
    trial.accuracy()
    progress("Recoding the group, and explaining the model")
    trial.recoding()
    trial.likeness(seed)
    caveats = [
        f"Figures are unweighted, from {_FOLDS}-fold cross-validation on the training rows, with one row a person.",
        "Expected prevalences and proxies are assumptions. A proxy that is itself recorded unevenly passes that on.",
        "A model that flags almost nobody has a low parity loss. Read it beside the sensitivity.",
        *data_caveats(project, records.rows.groups[records.attribute].nunique() - len(trial.groups)),
    ]
    report = StudyReport(
        title=f"Underdiagnosis by {records.attribute}",
        findings=tuple(trial.findings),
        tables=tuple(trial.tables),
        caveats=tuple(caveats),
    )
    return Study("underdiagnosis", report, trial.figures, trial.details)


@dataclass
class _Experiment:
    """Each step adds its part of the report."""

    project: ProjectFiles
    frame: pd.DataFrame
    records: DiagnosisRows
    findings: list[str] = field(default_factory=list)
    tables: list[StudyTable] = field(default_factory=list)
    details: list[StudyTable] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    answers: dict[str, OutOfFold] = field(default_factory=dict)
    models: list[Model] = field(default_factory=list)  # the positive-unlabelled model of each fold

    def __post_init__(self) -> None:
        rows, self.fewest = self.records.rows, self.project.policy.card.min_group_size
        self.attribute = self.project.policy.attribute(self.records.attribute)
        self.recorded: Flags = rows.y == 1
        groups = groups_shown(rows.groups[self.attribute.name], np.arange(len(rows.y)), self.fewest)
        self.groups = {name: among for name, among in groups.items() if (among & ~self.recorded).sum() >= self.fewest}
        if not self.groups:
            raise InputError(
                f"No group of {self.attribute.name!r} has {self.fewest} people with no recorded diagnosis."
            )

    def cross_validate(self, seed: int, progress: Callable[[str], None]) -> None:
        rows = self.records.rows
        self.folds = assign_folds(rows.y, pd.factorize(rows.groups[self.attribute.name])[0], None, _FOLDS, seed)
        for fold in range(_FOLDS):
            progress(f"Fitting the models: fold {fold + 1} of {_FOLDS}")
            held, contenders = self.folds == fold, self.records.contenders(self.folds != fold, seed)
            self.models.append(contenders[POSITIVE_UNLABELLED].model)
            for name, contender in contenders.items():
                own = self.answers.setdefault(name, OutOfFold(np.zeros(len(held)), np.zeros(len(held), dtype=bool)))
                own.scores[held] = contender.model.predict_proba(self.frame[held])[:, 1]
                own.flagged[held] = contender.model.predict_codes(self.frame[held])

    def prevalence(self) -> None:
        given = {value_key(name): share for name, share in self.records.settings.prevalence.items()}
        proxy, flagged = self.records.proxy, self.answers[POSITIVE_UNLABELLED].flagged
        rows = []
        missed: dict[str, float] = {}
        for name, among in self.groups.items():
            recorded, tested = self.recorded[among].mean(), among & ~self.recorded & (proxy >= 0)
            by_proxy = recorded + (1 - recorded) * proxy[tested].mean() if tested.sum() >= self.fewest else math.nan
            expected = given.get(value_key(name), math.nan)
            total = by_proxy if math.isnan(expected) else expected
            share = 1 - recorded / total if total > 0 else math.nan
            missed |= {name: share} if share >= 0 else {}
            rows.append(
                (name, int(among.sum()), recorded, expected, by_proxy, share, (self.recorded | flagged)[among].mean())
            )
        columns = ("Recorded", "Expected", "Recorded or validated", "Share of cases unrecorded", "Recorded or flagged")
        self.tables.append(table("Prevalence", ("Group", "People", *columns), rows))
        shares = ", ".join(f"{share:.0%} in {name}" for name, share in sorted(missed.items(), key=lambda one: -one[1]))
        self.findings.append(f"Share of cases with no recorded diagnosis: {shares or 'none in the groups shown'}.")
        caption = "Share of each group's cases that have no recorded diagnosis."
        self.figures.append(Figure(charts.bars(list(missed.items()), description=caption), caption))

    def accuracy(self) -> None:
        case, covered = self.records.proxy == 1, ~self.recorded & (self.records.proxy >= 0)
        groups = {name: among & covered for name, among in self.groups.items()}
        groups = {name: among for name, among in groups.items() if case_finding.large_enough(case, among, self.fewest)}
        if not groups:
            self.findings.append(
                f"No group has {self.fewest} proxy-validated cases and as many others, so sensitivity, precision and "
                "parity cannot be measured, and nothing shows whether the pseudo-labels help."
            )
            return
        everyone = np.logical_or.reduce(list(groups.values()))
        found = {name: answers.flagged[everyone & case] for name, answers in self.answers.items()}
        self.findings.append(
            f"The positive-unlabelled model finds {found[POSITIVE_UNLABELLED].mean():.1%} of the unrecorded cases. "
            f"A supervised model finds {found[PLAIN].mean():.1%} at a cut-off of 0.5."
        )
        self.findings.append(pseudo_label_finding(found[POSITIVE_UNLABELLED], found[WITH_CUTOFFS]))
        if few := [name for name in self.groups if name not in groups]:
            self.findings.append(f"Too few proxy-validated people to measure error rates: {', '.join(few)}.")
        self.tables.append(case_finding.performance(case, self.answers, groups, self.fewest))
        if len(groups) > 1:
            declared = name_key(self.attribute.merged(self.attribute.reference or ""))
            reference = max(groups, key=lambda name: (name_key(name) == declared, groups[name].sum()))
            metrics = self.records.settings.parity_metrics
            self.tables.append(case_finding.parity_loss(case, self.answers, groups, reference, metrics, self.fewest))
        proxies = task_of(self.project.config, self.project.policy).trusted_proxies
        if len(sets := dict.fromkeys(proxy.set or proxy.column for proxy in proxies)) > 1:
            others = {name: tuple(proxy for proxy in proxies if (proxy.set or proxy.column) != name) for name in sets}
            by_others = {name: validated(self.frame, rest) for name, rest in others.items()}
            labels = {name: (label == 1, everyone & (label >= 0)) for name, label in by_others.items()}
            self.tables.append(case_finding.without_each_set(labels, self.answers, self.fewest))

    def recoding(self) -> None:
        def out_of_fold(rows: pd.DataFrame) -> "pd.Series[str]":
            parts = ((model, rows[self.folds == fold]) for fold, model in enumerate(self.models))
            return pd.concat(pd.Series(model.predict(part), part.index) for model, part in parts).sort_index()

        if shifts := list(recode(self.project, self.frame, out_of_fold, self.attribute)):
            self.findings.append(recoding_finding(shifts, self.attribute.name))
            self.details.append(recoding_table(shifts))

    def likeness(self, seed: int) -> None:
        flagged = self.answers[POSITIVE_UNLABELLED].flagged
        standings = {
            plausibility.RECORDED: self.recorded,
            plausibility.FLAGGED: ~self.recorded & flagged,
            plausibility.NOT_FLAGGED: ~self.recorded & ~flagged,
        }
        if name := self.records.settings.marker:
            values = as_numbers(self.frame[find_column(self.frame.columns, name)], "number")
            self.tables.append(plausibility.marker(name, values, standings, self.groups, self.fewest))
        model, project = self.models[0], self.project
        explained = explain_model(
            model, self.frame[self.folds == 0], task_of(project.config, project.policy), seed=seed
        )
        by_group = [one for one in explained.attributions if one.attribute == self.attribute.name]
        if not by_group:
            return
        ranked = (effect.feature for effect in explained.attributions[0].effects)
        top = [feature for feature in ranked if feature in model.encoder.sources][:_TOP_FEATURES]
        shown, finding = plausibility.directions(by_group, top)
        self.details.append(shown)
        self.findings.append(finding)
        if len(top) > 2:
            figure, loadings = plausibility.factors(self.frame[top], standings, self.groups, self.fewest)
            self.figures.append(figure)
            self.details.append(loadings)
