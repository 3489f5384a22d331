"""One model's answers on one set of rows, and the decision on them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairgate import gate, tables
from fairgate.errors import InputError
from fairgate.gate import Check, Decision
from fairgate.gate.checks.all_limits import all_limits_check
from fairgate.gate.checks.near_perfect import near_perfect_check
from fairgate.gate.decision import NEAR_PERFECT
from fairgate.gate.evidence import Evidence
from fairgate.metrics.arrays import Flags
from fairgate.policy import Attribute, Policy
from fairgate.project import ProjectFiles
from fairgate.records.data import DataVersion
from fairgate.records.evaluation import Champion
from fairgate.records.looks import CrossFitting, Pooling
from fairgate.registry.evaluation.judged_rows import (
    BATCH,
    CONTENT,
    LABELLED_LATER,
    LOGGED,
    ROUGH,
    SOURCE,
    WHOLE,
    Source,
    as_amounts,
    as_categories,
)
from fairgate.registry.evaluation.predictor import Predictor
from fairgate.registry.evaluation.submission import offered_to_models
from fairgate.registry.governance.policy_changes import judging_digest
from fairgate.registry.interface.inputs import RawRows
from fairgate.tables.hashes import cell_hashes, combined, rough_hashes
from fairgate.tasks import task_of
from fairgate.training.task import EvaluationSet
from fairgate.values import name_key, value_key

if TYPE_CHECKING:
    from fairgate.training.baseline_comparison import Answers

PREDICTION, SCORE, CHAMPION = "fairgate prediction", "fairgate score", "fairgate champion"
# An audit may pass on selection rates alone. A model may not go live on them: a coin would do as well.
_UNLABELLED = Check(
    id="above_chance",
    metric="balanced_accuracy",
    scope="overall",
    status="inconclusive",
    reason="With no labels, nothing shows that the model is better than chance.",
)
_MOST_MISLOGGED = 0.01  # a rounded feature can move an answer
_NOT_RESCORED = "The champion could not be scored on these rows, so its figures are from other rows."


@dataclass(frozen=True)
class Incumbent:
    """The live version, beside a challenger."""

    champion: Champion
    meets_policy: bool
    decisions: Any = None  # for the challenger's rows; None in a regression, or where it could not be scored


@dataclass(frozen=True)
class ScoredDataset:
    """One model's answers on one set of rows."""

    project: ProjectFiles
    data: DataVersion
    cases: EvaluationSet
    table: pd.DataFrame
    classes: tuple[str, ...]
    threshold: float | None
    flaws: tuple[Check, ...] = ()
    inputs: tuple[str, ...] = ()  # the columns that the model reads
    cross_fitting: CrossFitting | None = None

    @classmethod
    def of(
        cls, project: ProjectFiles, predictor: Predictor, sample: RawRows, data: DataVersion, only: Flags | None = None
    ) -> Self:
        """With `only`, the other rows go unanswered, and the model is not tested for flaws."""
        cases = task_of(project.config, project.policy).evaluation_set(sample.clean)
        inputs = predictor.inputs(offered_to_models(project, sample))
        # A row with no feature is refused once the model is live, so here too it gets no decision.
        rows = np.flatnonzero(~predictor.model.is_empty(inputs) & (True if only is None else only))
        if not len(rows):
            raise InputError("No row has a value for any of the model's features.")
        given = inputs.iloc[rows].reset_index(drop=True)
        answers = predictor.ask(given)
        if unanswered := int(pd.isna(answers.decisions).sum()):
            raise InputError(f"The model gave no answer for {unanswered:,} of {len(rows):,} rows.")
        columns = {
            PREDICTION: answers.decisions,
            SCORE: predictor.positive_scores(answers, project.config.data.positive),
        }
        answered = {
            name: pd.Series(values, index=rows).reindex(cases.positions).to_numpy()
            for name, values in columns.items()
            if values is not None
        }
        flaws = tuple(predictor.flaws(project, sample, given, answers)) if only is None else ()
        if only is None and data.training_rows is None:  # a run's held-out rows are like those it was trained on
            doubts = (*predictor.blank_inputs(given), *predictor.unknown_categories(sample))
            flaws += tuple({check.id: check for check in doubts}.values())
        classes = predictor.classes if predictor.is_ours else ()
        table, read = _beside(cases.rows, answered), predictor.columns_read(sample)
        return cls(project, data, cases, table, classes, predictor.interface.threshold, flaws, read)

    @classmethod
    def of_logs(cls, project: ProjectFiles, predictor: Predictor, sample: RawRows, data: DataVersion) -> Self:
        """The answers that were logged. Where the features were too, they must be the model's own."""
        settings, cases = project.config.monitor, task_of(project.config, project.policy).evaluation_set(sample.clean)
        logged = {PREDICTION: settings.prediction} | ({SCORE: settings.score} if settings.score else {})
        answered = {role: sample.clean[name].to_numpy()[cases.positions] for role, name in logged.items()}
        classes, read = predictor.classes if predictor.is_ours else (), predictor.columns_read(sample)
        scored = cls(
            project, data, cases, _beside(cases.rows, answered), classes, predictor.interface.threshold, (), read
        )
        features = [str(each.name) for each in predictor.interface.inputs if each.required and each.is_feature]
        if absent := [name for name in features if not sample.find(name)]:
            if len(absent) <= len(features) / 2:
                raise InputError(f"The logs hold most of its features, but not {absent[0]!r}. Log that too.")
            unchecked = "The logs lack the model's features, so their word is taken that the answers are its own."
            scored = replace(scored, data=data.model_copy(update={"notes": (*data.notes, unchecked)}))
        if read:
            asked = cls.of(project, predictor, sample, data, only=np.ones(len(sample.clean), dtype=bool))
            if (share := asked._disagreement(scored)) > _MOST_MISLOGGED:
                raise InputError(
                    f"{share:.0%} of its logged answers are not those that it gives on the logged features."
                )
        return scored

    def _disagreement(self, other: Self) -> float:
        """The share of the rows that both answered, and answered otherwise."""
        ours, theirs = (each.table[PREDICTION] for each in (self, other))
        if self.project.policy.is_regression:
            differs = ~((ours - pd.to_numeric(theirs, errors="coerce")).abs() <= _MOST_MISLOGGED * ours.std())
        else:
            differs = ours.map(value_key, na_action="ignore") != theirs.map(value_key, na_action="ignore")
        return float(differs[ours.notna() & theirs.notna()].mean())

    def cross_fitted(self, answers: "Answers", record: CrossFitting) -> Self:
        """With the folds' answers in place of the model's own, which was trained on these rows."""
        table, is_answered = self.table.copy(), self.table[PREDICTION].notna()
        table[PREDICTION] = pd.Series(np.array(self.classes, dtype=object)[answers.codes], table.index).where(
            is_answered
        )
        if answers.scores is not None:
            table[SCORE] = np.where(is_answered, answers.scores, np.nan)
        return replace(self, table=table, cross_fitting=record)

    @property
    def decisions(self) -> Any:
        return self.table[PREDICTION].to_numpy()

    @cached_property
    def digest(self) -> str:
        """The same answers on the same rows under the same rules are the same trial, and get no second chance."""
        rows = pd.util.hash_pandas_object(self.table, index=False).sort_values().to_numpy()
        terms = f"{self.data.sha256} {judging_digest(self.project.policy)} {self.project.config.roles.digest()}"
        return hashlib.sha256(terms.encode() + rows.tobytes()).hexdigest()

    def answered_only(self) -> Self:
        return replace(self, table=self.table[self.table[PREDICTION].notna()])

    def beside(self, incumbent: Incumbent | None) -> Self:
        has_answered = incumbent is not None and incumbent.decisions is not None
        return (
            replace(self, table=_beside(self.table, {CHAMPION: incumbent.decisions}))
            if incumbent and has_answered
            else self
        )

    def to_keep(self, source: Source = "file") -> pd.DataFrame:
        """See `judged_rows`."""
        config, table, label = self.project.config, self.table, self.cases.label
        groups = tables.group_frame(table, self.project.policy.attributes).astype("category")
        strata = tables.group_frame(table, self.strata).astype("category") if self.strata else pd.DataFrame()
        own = sorted((name for name in self.cases.rows.columns if name != label), key=name_key)
        kept: dict[str, Any] = {str(name): each[name].array for each in (strata, groups) for name in each.columns}
        stored = as_amounts if self.project.policy.is_regression else as_categories
        kept |= {name: stored(table[name]).array for name in (PREDICTION, CHAMPION) if name in table}
        kept |= {config.data.label: stored(table[label]).array} if label else {}
        for name in (name for each in self.project.policy.probable for name in each.probabilities.values()):
            kept[name] = as_amounts(table[tables.find_column(table.columns, name)]).array
        kept |= {SCORE: table[SCORE].to_numpy()} if SCORE in table else {}
        cells = {name: cell_hashes(table[name]) for name in own}
        in_groups = tables.row_hashes(groups)
        kept[CONTENT] = combined([in_groups, *(cells[name] for name in self.inputs)]) if self.inputs else np.uint64(0)
        rough = (rough_hashes(table[name]) for name in self.inputs)
        is_needed = self.inputs and not self.project.subject  # a subject's copies count as that one person
        kept[ROUGH] = combined([in_groups, *rough]) if is_needed else np.uint64(0)
        kept[WHOLE] = combined(cells.values())
        identifier = next(iter(tables.matching_columns(own, config.monitor.id or "")), None)
        logged = identifier and tables.row_hashes(tables.subject_names(table[identifier]).to_frame())
        kept[LOGGED] = np.uint64(0) if identifier is None else combined([in_groups, logged])  # type: ignore[list-item]
        if source == "logs" and identifier is None:
            kept[LOGGED] = combined([in_groups, cells[config.monitor.time], cell_hashes(table[PREDICTION].astype(str))])
        if config.data.weight:
            kept[config.data.weight] = table[tables.find_column(table.columns, config.data.weight)].to_numpy()
        if subject := self.project.subject:
            people = tables.subject_names(table[tables.find_column(table.columns, subject)])
            kept[subject] = np.where(people.isna(), kept[WHOLE], cell_hashes(people)).view(np.int64)
        source = "unlabelled file" if source == "file" and not (label and table[label].notna().any()) else source
        return (
            pd.DataFrame(kept).assign(**{SOURCE: source, BATCH: 0, LABELLED_LATER: False}).astype({SOURCE: "category"})
        )

    @property
    def attributes(self) -> Sequence[Attribute]:
        return self.project.policy.attributes

    @property
    def strata(self) -> Sequence[Attribute]:
        return self.project.policy.strata

    def count(self) -> Evidence:
        settings, paired = self.project.config.data, CHAMPION in self.table
        columns = tables.Columns(
            label=self.cases.label,
            prediction=PREDICTION,
            score=SCORE if SCORE in self.table else None,
            weight=settings.weight,
            subject=self.project.subject,
            champion=CHAMPION if paired else None,
        )
        if self.project.policy.is_regression:
            columns = replace(columns, prediction=None, score=PREDICTION, regression=True)
        positive = settings.positive if self.cases.label or not self.classes else self.classes[-1]
        return tables.count(
            self.table,
            columns,
            self.attributes,
            positive=positive,
            classes=self.classes,
            unanswered=True,
            strata=self.strata,
        )

    def judge(self, evidence: Evidence, attempt: int, incumbent: Incumbent | None) -> tuple[Decision, Pooling | None]:
        return self.decide(evidence, attempt, incumbent), None

    def decide(
        self, evidence: Evidence, attempt: int = 1, incumbent: Incumbent | None = None, share: float = 1
    ) -> Decision:
        policy, paired = self.project.policy, evidence.champion is not None
        paired |= bool(policy.is_regression and incumbent and incumbent.champion.rescored)
        beside: dict[str, Any] = {}
        if incumbent:
            beside = {"champion": incumbent.champion.decision, "champion_meets_policy": incumbent.meets_policy}
        decision = gate.decide(evidence, policy, attempt=attempt, share=share, **beside)
        checks = [*self.flaws, *too_good(decision, policy)]
        checks += decision.checks if paired else map(_in_doubt, decision.checks)
        if crossed := self.cross_fitting:  # rows that were added since have the saved model's own answers
            shifts = {check: shift * crossed.rows / len(self.table) for check, shift in crossed.shifts.items()}
            checks.append(all_limits_check(decision, shifts))
        if not decision.has_labels and not any(check.id.startswith(_UNLABELLED.id) for check in decision.open_checks):
            checks.append(_UNLABELLED.model_copy(update={"metric": policy.above_chance.metric}))
        cut_off = self.threshold is not None and f"Judged at a cut-off of {self.threshold:g}."
        remarks = [*(flaw.reason for flaw in self.flaws), *self.data.notes, self.cases.note, cut_off]
        if incumbent and incumbent.champion.rescored and incumbent.champion.decision.verdict == "fail":
            remarks.append(
                f"The live version, {incumbent.champion.version}, would fail on these rows. Gate it on them too."
            )
        remarks += [_NOT_RESCORED] * bool(incumbent and not paired)
        return decision.with_checks(checks).model_copy(update={"notes": (*filter(None, remarks), *decision.notes)})


def too_good(decision: Decision, policy: Policy) -> list[Check]:
    is_told = any(check.id == NEAR_PERFECT for check in decision.checks)
    return list(filter(None, [None if policy.accept_near_perfect or is_told else near_perfect_check(decision)]))


def _beside(rows: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    return pd.concat([rows, pd.DataFrame(columns, index=rows.index)], axis=1)


def _in_doubt(check: Check) -> Check:
    """Other rows may have been easier, so a lag behind figures from them fails nothing."""
    if not (check.against_champion and check.status == "fail"):
        return check
    return check.model_copy(update={"status": "inconclusive", "blocking": True, "reason": _NOT_RESCORED})
