"""Which of the policy's `[guards]` apply. A guard fails a model that is shown to break it, and is otherwise silent."""

from collections.abc import Iterator
from dataclasses import replace

from fairgate.gate.findings import Findings
from fairgate.gate.groups import EVERYONE
from fairgate.gate.policy import guard_rules
from fairgate.gate.trials import Trial, trials
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE

# While under a fifth of people get the unwanted outcome, the four-fifths rule on the wanted one can hardly fail.
RARE_SHARE = 0.2


def guard_trials(findings: Findings, has_fair_champion: bool) -> Iterator[Trial]:
    policy, layout = findings.policy, findings.layout
    for rule in guard_rules(policy, layout.attributes, findings.measures.positive_is_favourable):
        if findings.lacks(METRICS[rule.metric]) or (METRICS[rule.metric].is_ratio and not _is_rare(findings)):
            continue
        if rule.attributes:
            reported = tuple(columns for columns in rule.column_sets(()) if layout.reports(columns))
            if not reported:
                continue
            rule = rule.model_copy(update={"attributes": reported})
        for trial in trials(policy, layout, has_fair_champion, [rule]):
            yield replace(trial, guard=True, members=trial.members_within(trial.partition.gated))


def _is_rare(findings: Findings) -> bool:
    """Whether few people have the unwanted outcome, or few are given it."""
    measures = findings.measures
    shares = (measures.rate(each).value[EVERYONE] for each in (PREVALENCE, SELECTION_RATE))
    rarest = min(1 - share if measures.positive_is_favourable else share for share in shares)
    return findings.class_ is None and bool(rarest <= RARE_SHARE)
