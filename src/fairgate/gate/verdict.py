"""The decision: a pure function of the evidence and the policy."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairgate.gate.bound_rules import bind_rules
from fairgate.gate.checks.champion import ChampionFigures
from fairgate.gate.checks.data import data_checks
from fairgate.gate.checks.guards import bind_guards
from fairgate.gate.checks.label_coverage import label_coverage_checks
from fairgate.gate.checks.near_perfect import copied_labels_checks
from fairgate.gate.checks.probabilities import probability_checks
from fairgate.gate.checks.provisional import with_something_to_show
from fairgate.gate.checks.rules import RuleEvaluator
from fairgate.gate.decision import Check, Decision, verdict_of
from fairgate.gate.evidence import Evidence
from fairgate.gate.group_metrics import favourable_class, measure
from fairgate.gate.notes import notes
from fairgate.gate.power.feasibility import conflicts
from fairgate.gate.reported_figures import comparisons, group_results, overall
from fairgate.gate.wording import describe_conflict
from fairgate.policy.model import Policy


def decide(
    evidence: Evidence,
    policy: Policy | Path | str | None = None,
    *,
    attempt: int = 1,
    share: float = 1,
    champion: Decision | None = None,
    champion_meets_policy: bool | None = None,
) -> Decision:
    """Judge the evidence. `attempt` counts the tries on this data, and `champion` is the live model's decision.

    One of several looks at growing evidence spends only a `share` of the attempt's chance of a false pass.
    The champion is taken to meet the policy if that decision is a pass, unless `champion_meets_policy` says.
    """
    policy = Policy.of(policy)
    by_class = measure(evidence, policy, attempt, share)
    first = by_class[0]
    planned = list(bind_rules(policy, first.group_index, champion is not None))
    if champion_meets_policy is None:
        champion_meets_policy = champion is not None and champion.verdict == "pass"
    guards = list(bind_guards(first, champion_meets_policy))
    checks: list[Check] = []
    on_strata: dict[str, None] = {}
    for measured in by_class:
        figures = None if champion is None else ChampionFigures(champion, measured, evidence.classes)
        for family in (planned, guards):  # apart, so that the guards cost the rules none of their power
            tests = len(by_class) * sum(bound_rule.tests for bound_rule in family)
            for evaluator in (RuleEvaluator(bound_rule, measured, figures, tests) for bound_rule in family):
                checks += evaluator.checks()
                on_strata |= dict.fromkeys(evaluator.notes() if family is planned else ())
    checks = [*with_something_to_show(checks), *data_checks(first), *label_coverage_checks(by_class)]
    checks += [*probability_checks(by_class), *copied_labels_checks(first)]
    found = tuple(conflict for measured in by_class for conflict in conflicts(measured, planned))
    return Decision(
        verdict=verdict_of(checks),
        rows=int(evidence.rows.sum()),
        confidence=1 - first.alpha,
        attempt=attempt,
        task=policy.task,
        classes=evidence.classes,
        positive=evidence.classes[1] if len(evidence.classes) == 2 else None,
        favourable=policy.favourable and favourable_class(evidence, policy),
        has_labels="labels" in first.inputs,
        has_predictions="predictions" in first.inputs,
        overall=overall(by_class),
        groups=tuple(result for measured in by_class for result in group_results(measured)),
        comparisons=tuple(comparison for measured in by_class for comparison in comparisons(measured)),
        checks=tuple(_with_distinct_ids(checks)),
        conflicts=found,
        cut_points=first.amounts.bands[1] if first.amounts else (),
        notes=(*notes(evidence, first, attempt, champion is not None), *on_strata, *map(describe_conflict, found)),
    )


def _with_distinct_ids(checks: Iterable[Check]) -> Iterator[Check]:
    """Two rules can meet on one pair, and a waiver of one check must not cover the other."""
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.id] += 1
        yield check if seen[check.id] == 1 else check.model_copy(update={"id": f"{check.id}::{seen[check.id]}"})
