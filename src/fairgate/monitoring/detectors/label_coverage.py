"""How many rows have their label. Error rates on the labelled rows mean little if labels come unevenly."""

from collections.abc import Iterator

import numpy as np

from fairgate.gate import MISSING
from fairgate.gate.wording import full_title
from fairgate.metrics.arrays import Flags, Floats
from fairgate.monitoring.detectors.context import BudgetShare, DetectorContext
from fairgate.monitoring.detectors.e_process import (
    NullHypothesis,
    Series,
    allocate_alpha,
    end_of,
    find_episodes,
    first_slot,
    gather,
)
from fairgate.monitoring.ingest.window_counts import WindowCounts
from fairgate.privacy.names import public_name
from fairgate.records.monitoring import Alert
from fairgate.schema import Record


class Coverage(Record):
    """The shares of a group's rows that have a label. None where the rows are too few to show."""

    attribute: str
    group: str | None
    all_rows: float | None
    due: float | None  # of the rows that are old enough to have one


def is_due(context: DetectorContext) -> Flags:
    """The windows whose labels should have arrived."""
    history = context.history
    return np.asarray((history.numbers[-1] - history.numbers) * history.window.seconds >= context.label_delay)


def _labelled(history: WindowCounts, attribute: str) -> dict[str | None, Floats]:
    """Each group's rows by window, predicted class and whether they have a label."""
    classes = len(history.evidence.classes) + 1  # the last for no prediction
    code = history.evidence.prediction % classes * 2 + (history.evidence.label != MISSING)
    by_group = history.by_group(attribute, code, 2 * classes)
    return {group: rows.reshape(len(history), classes, 2) for group, rows in by_group.items()}


def coverage_claims(context: DetectorContext) -> list[NullHypothesis]:
    """That no group has fewer labels than the others, and that within a group they do not follow the decision."""
    history, gap = context.history, context.policy.monitor.max_coverage_gap
    due, hypotheses = is_due(context), []

    def series(rows: Floats) -> Series:
        return Series(rows[..., 1].sum(axis=1) * due, rows.sum(axis=(1, 2)) * due)

    for attribute in history.evidence.attributes:
        groups = _labelled(history, attribute)
        everyone = np.sum(list(groups.values()), axis=0)
        for group, rows in groups.items():
            if group is not None and context.policy.settings_for(attribute).exclusion(group):
                continue
            opens = first_slot(rows.sum(axis=(1, 2)))
            pairs = [("group", rows, everyone - rows)]
            for decided in range(len(history.evidence.classes)):
                pairs.append(("decision", rows[:, [decided]], np.delete(rows, [decided, -1], axis=1)))
            for cause, these, others in pairs:
                terms = ((1.0, series(these)), (-1.0, series(others)))
                hypotheses.append(NullHypothesis((attribute, cause, group, rows), terms, -gap, opens))
    return allocate_alpha(hypotheses, context.budget(BudgetShare.LABEL_COVERAGE))


def coverage_alerts(context: DetectorContext) -> Iterator[Alert]:
    def same_cause(one: tuple[object, ...], other: tuple[object, ...]) -> bool:
        shared = 2 if one[1] == "decision" else 3  # labels that follow the decision mostly do so in every group
        return one[:shared] == other[:shared]

    episodes = find_episodes(coverage_claims(context))
    for run in gather(episodes, lambda run, episode: same_cause(run[0].hypothesis.about, episode.hypothesis.about)):
        first = run[0]
        attribute, cause, group, rows = first.hypothesis.about
        name = public_name(context.policy, attribute, group, rows[: first.raised + 1].sum())
        whom = full_title(attribute, name)
        fact = f"Rows of {whom} get their labels less often than the others"
        if cause == "decision":
            fact = f"Whether a row of {whom} gets its label depends on the model's decision"
        message = (
            f"{fact}, probably from {context.history.name(first.since)}. Error rates rest on the labelled rows alone, "
            "so they can look fair when they are not."
        )
        about = {"metric": f"label_coverage_by_{cause}", "attribute": attribute, "group": name}
        yield context.alert("feed_fault", message, first.since, first.raised, end_of(run), group or "", **about)


def coverage(context: DetectorContext) -> Iterator[Coverage]:
    def share(rows: Floats) -> float | None:
        return round(float(rows[..., 1].sum() / rows.sum()), 2) if rows.sum() >= context.fewest else None

    for attribute in context.history.evidence.attributes:
        for group, rows in _labelled(context.history, attribute).items():
            name = public_name(context.policy, attribute, group, rows.sum())
            yield Coverage(attribute=attribute, group=name, all_rows=share(rows), due=share(rows[is_due(context)]))
