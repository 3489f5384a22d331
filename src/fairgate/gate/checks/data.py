"""Checks on the data itself, which no rule list can switch off: a missing group is a way past the gate."""

from collections.abc import Iterator
from fractions import Fraction

from fairgate.gate.checks.rules import check_id
from fairgate.gate.decision import Check, Verdict
from fairgate.gate.group_index import EVERYONE, Partition
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.metrics.outcomes import UNSCORED
from fairgate.policy.model import as_written


def data_checks(measured: GroupMetrics) -> Iterator[Check]:
    for name in measured.group_index.attributes:
        partition = measured.group_index.partition([name])
        rows = measured.measures.rows
        unknown = Fraction(int(rows[partition.unknown].sum()), int(rows[EVERYONE]))
        yield _share("unknown_share", measured, partition, None, unknown, "fail")
        yield from _absent_groups(measured, partition)
        if "predictions" in measured.inputs:
            for place in partition.gated:
                if unscored := int(measured.counts.rows[place, UNSCORED].sum()):
                    group, share = measured.group_index.groups[place].name, Fraction(unscored, int(rows[place]))
                    yield _share("missing_prediction_share", measured, partition, group, share, "inconclusive")


def _share(
    metric: str, measured: GroupMetrics, partition: Partition, group: str | None, share: Fraction, if_over: Verdict
) -> Check:
    """A share of the rows at hand is counted, not estimated."""
    limit = measured.policy.max_unknown_share
    over = share > as_written(limit)
    return Check(
        id=check_id(metric, partition.name, group),
        metric=metric,
        scope="attribute" if group is None else "group",
        attribute=partition.name,
        group=group,
        value=float(share),
        low=float(share),
        high=float(share),
        max=limit,
        evidence="point",
        status=if_over if over else "pass",
        reason=f"Too many rows have no {'group' if group is None else 'prediction'}." if over else None,
    )


def _absent_groups(measured: GroupMetrics, partition: Partition) -> Iterator[Check]:
    settings = measured.policy.settings_for(partition.name)
    for group in dict.fromkeys(
        map(settings.merged, (*settings.expected, *settings.probable_groups, *(e.group for e in settings.provisional)))
    ):
        if partition.find(group) is None and not settings.exclusion(group):
            yield Check(
                id=check_id("expected_group", partition.name, group),
                metric="expected_group",
                scope="group",
                attribute=partition.name,
                group=group,
                provisional=settings.is_provisional(group),
                status="inconclusive",
                blocking=not settings.is_provisional(group),
                reason="The policy expects this group, and the data has no row of it.",
            )
