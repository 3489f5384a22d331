"""The decision: a pure function of the evidence and the policy."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fairgate.gate.champion import ChampionFigures
from fairgate.gate.checks import Examination
from fairgate.gate.conflicts import conflicts
from fairgate.gate.data_checks import data_checks
from fairgate.gate.decision import Check, Decision, verdict_of
from fairgate.gate.evidence import Evidence
from fairgate.gate.findings import favourable_class, measure
from fairgate.gate.guards import guard_trials
from fairgate.gate.label_coverage import label_coverage_checks
from fairgate.gate.notes import notes
from fairgate.gate.policy import Policy
from fairgate.gate.results import comparisons, group_results, overall
from fairgate.gate.trials import trials
from fairgate.gate.wording import describe_conflict


def decide(
    evidence: Evidence,
    policy: Policy,
    *,
    attempt: int = 1,
    champion: Decision | None = None,
    champion_meets_policy: bool | None = None,
) -> Decision:
    """Judge the evidence. `attempt` counts the tries on this data, and `champion` is the live model's decision.

    The champion is taken to meet the policy if that decision is a pass, unless `champion_meets_policy` says.
    """
    by_class = measure(evidence, policy, attempt)
    first = by_class[0]
    planned = list(trials(policy, first.layout, champion is not None))
    if champion_meets_policy is None:
        champion_meets_policy = champion is not None and champion.verdict == "pass"
    guards = list(guard_trials(first, champion_meets_policy))
    checks: list[Check] = []
    for findings in by_class:
        figures = None if champion is None else ChampionFigures(champion, findings, evidence.classes)
        for family in (planned, guards):  # apart, so that the guards cost the rules none of their power
            tests = len(by_class) * sum(trial.tests for trial in family)
            checks += (check for trial in family for check in Examination(trial, findings, figures, tests).checks())
    checks += [*data_checks(first), *label_coverage_checks(by_class)]
    found = tuple(conflict for findings in by_class for conflict in conflicts(findings, planned))
    return Decision(
        verdict=verdict_of(checks),
        rows=int(evidence.rows.sum()),
        confidence=1 - first.alpha,
        attempt=attempt,
        classes=evidence.classes,
        positive=evidence.classes[1] if len(by_class) == 1 else None,
        favourable=policy.favourable and favourable_class(evidence, policy),
        has_labels="labels" in first.inputs,
        has_predictions="predictions" in first.inputs,
        overall=overall(by_class),
        groups=tuple(result for findings in by_class for result in group_results(findings)),
        comparisons=tuple(comparison for findings in by_class for comparison in comparisons(findings)),
        checks=tuple(_with_distinct_ids(checks)),
        conflicts=found,
        notes=(*notes(evidence, first, attempt, champion is not None), *map(describe_conflict, found)),
    )


def _with_distinct_ids(checks: Iterable[Check]) -> Iterator[Check]:
    """Two rules can meet on one pair, and a waiver of one check must not cover the other."""
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.id] += 1
        yield check if seen[check.id] == 1 else check.model_copy(update={"id": f"{check.id}::{seen[check.id]}"})
