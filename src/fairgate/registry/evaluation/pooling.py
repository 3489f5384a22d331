"""New rows together with those that a version was judged on before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import pandas as pd

from fairgate import gate
from fairgate.errors import InputError
from fairgate.gate import Check, Decision, Evidence, looks
from fairgate.gate.checks.batches import unlike_rows_check
from fairgate.gate.checks.label_coverage import label_coverage_checks
from fairgate.gate.decision import BLANK_INPUT, LABEL_COVERAGE, NEAR_PERFECT, Look
from fairgate.gate.group_metrics import measure
from fairgate.policy import Attribute, Policy
from fairgate.records.evaluation import Evaluation
from fairgate.records.looks import Pooling
from fairgate.registry.evaluation import judged_rows
from fairgate.registry.evaluation.judged_rows import BATCH, LABELLED_LATER, SOURCE, Source
from fairgate.registry.evaluation.scored_dataset import CHAMPION, Incumbent, ScoredDataset, too_good
from fairgate.registry.governance.policy_changes import judges_alike
from fairgate.registry.governance.track_record import TrackRecord, current_evaluation
from fairgate.registry.ledger.chain import Entry
from fairgate.registry.ledger.payloads import Seal
from fairgate.registry.ledger.store import Ledger


@dataclass(frozen=True)
class PooledDataset(ScoredDataset):
    """Its table is as `judged_rows` keeps it."""

    earlier: Entry | None = None  # the evaluation that it adds to
    last_look: Look = looks.FIRST
    added: int = 0

    @classmethod
    def adding(
        cls, new: ScoredDataset, incumbent: Incumbent | None, ledger: Ledger, version: str, source: Source = "file"
    ) -> Self:
        project, label = new.project, new.cases.label and new.project.config.data.label
        rows, cases = new.beside(incumbent).to_keep(source), replace(new.cases, label=label)
        pooled = cls(project, new.data, cases, rows, new.classes, new.threshold, new.flaws, added=len(rows))
        entry = current_evaluation(ledger, project.config.name, version)
        if entry is None or TrackRecord(ledger, entry).set_aside(entry):
            return replace(pooled, last_look=_with_least_left(looks.FIRST, ledger, project.config.name, version))
        evaluation = entry.read(Evaluation)
        earlier = _earlier_rows(pooled, ledger, entry)
        if (incumbent and incumbent.champion.version) != (evaluation.champion and evaluation.champion.version):
            earlier = earlier.drop(columns=CHAMPION, errors="ignore")
        table, added = judged_rows.merged(earlier, rows, label)
        if CHAMPION in table and table[CHAMPION].isna().all():
            table = table.drop(columns=CHAMPION)
        look = evaluation.pooling.look if evaluation.pooling else looks.after_single_look(evaluation.decision)
        last_look = _with_least_left(look, ledger, entry.model, version)
        gathered = {"cross_fitting": evaluation.cross_fitting, "earlier": entry, "last_look": last_look}
        pooled = replace(pooled, table=table, added=added, **gathered)  # type: ignore[arg-type]
        pooled._refuse_doubtful_rows(evaluation, rows)
        return pooled

    @property
    def changes_nothing(self) -> bool:
        return not self.added and not self._has_new_policy

    @property
    def attributes(self) -> Sequence[Attribute]:
        return _as_kept(self.project.policy.attributes)

    @property
    def strata(self) -> Sequence[Attribute]:
        return _as_kept(self.project.policy.strata)

    def to_keep(self, source: Source = "file") -> pd.DataFrame:
        return self.table

    def require_current(self, ledger: Ledger, version: str) -> None:
        if self.earlier and current_evaluation(ledger, self.earlier.model, version) != self.earlier:
            raise InputError(f"Version {version} was judged again while these rows were being added. Add them again.")

    def judge(self, evidence: Evidence, attempt: int, incumbent: Incumbent | None) -> tuple[Decision, Pooling]:
        before = self.earlier and self.earlier.read(Evaluation)
        last = self.last_look.model_copy(update={"has_passed": False}) if self._has_new_policy else self.last_look
        attempt = max(attempt, before.decision.attempt if before else 1)
        look, decision = looks.next_look(
            last, partial(self.decide, evidence, attempt, incumbent), is_due=self._has_new_policy
        )
        return decision, Pooling(earlier=before.data_digests if before else (), added=self.added, look=look)

    def decide(
        self, evidence: Evidence, attempt: int = 1, incumbent: Incumbent | None = None, share: float = 1
    ) -> Decision:
        """One group may have more labels than another where rows came with none, or were labelled on purpose."""
        decision = super().decide(evidence, attempt, incumbent, share)
        decision = decision.with_checks([*decision.checks, *self._unlike_rows])
        if all(check.metric != LABEL_COVERAGE for check in decision.open_checks) or self._came_unevenly():
            return decision
        others = [check for check in decision.checks if check.metric != LABEL_COVERAGE]
        return decision.with_checks([*others, *label_coverage_checks(measure(evidence, self.project.policy), True)])

    @property
    def _has_new_policy(self) -> bool:
        return bool(self.earlier and not judges_alike(self.earlier.read(Evaluation).policy, self.project.policy))

    def _came_unevenly(self) -> bool:
        label = str(self.cases.label)
        as_they_came = self.table.assign(**{label: self.table[label].mask(self.table[LABELLED_LATER])})
        parts = (rows for _, rows in as_they_came.groupby(SOURCE, observed=True) if rows[label].notna().any())
        return any(
            check.holds_back for rows in parts for check in self._part(rows).checks if check.metric == LABEL_COVERAGE
        )

    @cached_property
    def _unlike_rows(self) -> list[Check]:
        """The first batch against all that came after it, and the last against all before."""
        batch = self.table[BATCH]
        sides = ((self.table[batch < cut], self.table[batch >= cut]) for cut in {1, batch.max()} if batch.max())
        found = (unlike_rows_check(*(measure(*self._loosely(rows)) for rows in pair)) for pair in sides)
        return list(filter(None, found))[:1]

    def _part(self, rows: pd.DataFrame) -> Decision:
        return gate.decide(*self._loosely(rows))

    def _loosely(self, rows: pd.DataFrame) -> tuple[Evidence, Policy]:
        """With a policy that any part of the rows can be judged by, whichever groups it has."""
        attributes = tuple(Attribute(name=each.name, probabilities=each.probabilities) for each in self.attributes)
        terms = self.project.policy.model_dump(include={"task", "accept_near_perfect", "max_missing_label_effect"})
        policy = Policy(attributes=attributes, **terms)
        known = self.earlier.read(Evaluation).decision.classes if self.earlier else self.classes
        return replace(self, table=rows, classes=known).count(), policy

    def _refuse_doubtful_rows(self, earlier: Evaluation, new: pd.DataFrame) -> None:
        """Mixed with sound rows, they would no longer show."""
        held = (check for check in earlier.decision.open_checks if check.metric in (NEAR_PERFECT, BLANK_INPUT))
        if any(check.metric == BLANK_INPUT or not self.project.policy.accept_near_perfect for check in held):
            raise InputError(
                f"The rows that version {earlier.version} was judged on are in doubt, so none can be added to them. "
                "Gate it on the new rows without --add."
            )
        doubts: list[Check] = [check for check in self.flaws if check.status == "inconclusive"]
        if self.added and self.cases.label and new[self.cases.label].notna().any():
            alone = self._part(new)
            doubts += [*too_good(alone, self.project.policy), *(c for c in alone.checks if c.id == NEAR_PERFECT)]
        if doubts:
            raise InputError(f"These rows were not added. {doubts[0].reason}")


def _as_kept(columns: Sequence[Attribute]) -> list[Attribute]:
    """The rows hold their groups, and no longer the numbers behind them."""
    return [each.model_copy(update={"bins": (), "missing": ()}) for each in columns]


def _earlier_rows(new: PooledDataset, ledger: Ledger, entry: Entry) -> pd.DataFrame:
    evaluation, seal = entry.read(Evaluation), ledger.entry(entry.number - 1)
    again = f"Gate version {entry.version} on its earlier rows again, without --add, and then add to them."
    if not (file := judged_rows.kept_at(new.project, entry.version, seal.read(Seal).trial if seal else "")).exists():
        raise InputError(
            f"This folder does not hold the rows that version {entry.version} was judged on, so repeats could not be "
            f"told from new ones. Copy .fairgate/judged/ from where it was judged. Or: {again}"
        )
    if _grouping(evaluation.policy) != _grouping(new.project.policy):
        raise InputError(
            f"The groups, the strata or the label have been redefined since version {entry.version} was judged. {again}"
        )
    return pd.read_parquet(file)


def _grouping(policy: Policy) -> object:
    groups = [
        (each.name, each.bins, each.missing, each.probabilities, [(m.groups, m.into) for m in each.merge])
        for each in (*policy.attributes, *policy.strata)
    ]
    return groups, policy.task, policy.data, policy.underdiagnosis


def _with_least_left(look: Look, ledger: Ledger, model: str, version: str) -> Look:
    """Starting again does not give back what earlier looks have spent."""
    poolings = (entry.read(Evaluation).pooling for entry in ledger.find("evaluation", model=model, version=version))
    return look.model_copy(update={"left": min([look.left, *(each.look.left for each in poolings if each)])})
