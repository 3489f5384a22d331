"""How many rows have their label. Error rates on the labelled rows mean little if labels come unevenly."""

from collections.abc import Iterator

import numpy as np

from fairgate.gate import MISSING
from fairgate.gate.wording import full_title
from fairgate.metrics.arrays import Flags, Floats
from fairgate.monitoring.history import History
from fairgate.monitoring.scene import Scene, Share
from fairgate.monitoring.sequential import Claim, Series, end_of, find_episodes, first_slot, fund, gather
from fairgate.records.monitoring import Alert
from fairgate.schema import Record


class Coverage(Record):
    """The shares of a group's rows that have a label. None where the rows are too few to show."""

    attribute: str
    group: str | None
    all_rows: float | None
    due: float | None  # of the rows that are old enough to have one


def is_due(scene: Scene) -> Flags:
    """The windows whose labels should have arrived."""
    history = scene.history
    return np.asarray((history.numbers[-1] - history.numbers) * history.window.seconds >= scene.label_delay)


def _labelled(history: History, attribute: str) -> dict[str | None, Floats]:
    """Each group's rows by window, predicted class and whether they have a label."""
    classes = len(history.classes) + 1  # the last for no prediction
    code = history.prediction % classes * 2 + (history.label != MISSING)
    by_group = history.by_group(attribute, code, 2 * classes)
    return {group: rows.reshape(len(history), classes, 2) for group, rows in by_group.items()}


def coverage_claims(scene: Scene) -> list[Claim]:
    """That no group has fewer labels than the others, and that within a group they do not follow the decision."""
    history, gap = scene.history, scene.policy.monitor.max_coverage_gap
    due, claims = is_due(scene), []

    def series(rows: Floats) -> Series:
        return Series(rows[..., 1].sum(axis=1) * due, rows.sum(axis=(1, 2)) * due)

    for attribute in history.attributes:
        groups = _labelled(history, attribute)
        everyone = np.sum(list(groups.values()), axis=0)
        for group, rows in groups.items():
            if group is not None and scene.policy.settings_for(attribute).exclusion(group):
                continue
            opens = first_slot(rows.sum(axis=(1, 2)))
            pairs = [("group", rows, everyone - rows)]
            for decided in range(len(history.classes)):
                pairs.append(("decision", rows[:, [decided]], np.delete(rows, [decided, -1], axis=1)))
            for cause, these, others in pairs:
                terms = ((1.0, series(these)), (-1.0, series(others)))
                claims.append(Claim((attribute, cause, group, rows), terms, -gap, opens))
    return fund(claims, scene.budget(Share.LABEL_COVERAGE))


def coverage_alerts(scene: Scene) -> Iterator[Alert]:
    def same_cause(one: tuple[object, ...], other: tuple[object, ...]) -> bool:
        shared = 2 if one[1] == "decision" else 3  # labels that follow the decision mostly do so in every group
        return one[:shared] == other[:shared]

    episodes = find_episodes(coverage_claims(scene))
    for run in gather(episodes, lambda run, episode: same_cause(run[0].claim.about, episode.claim.about)):
        first = run[0]
        attribute, cause, group, rows = first.claim.about
        name = scene.shown(attribute, group, rows[: first.raised + 1].sum())
        whom = full_title(attribute, name)
        fact = f"Rows of {whom} get their labels less often than the others"
        if cause == "decision":
            fact = f"Whether a row of {whom} gets its label depends on the model's decision"
        message = (
            f"{fact}, probably from {scene.history.name(first.since)}. Error rates rest on the labelled rows alone, "
            "so they can look fair when they are not."
        )
        about = {"metric": f"label_coverage_by_{cause}", "attribute": attribute, "group": name}
        yield scene.alert("feed_fault", message, first.since, first.raised, end_of(run), group or "", **about)


def coverage(scene: Scene) -> Iterator[Coverage]:
    def share(rows: Floats) -> float | None:
        return round(float(rows[..., 1].sum() / rows.sum()), 2) if rows.sum() >= scene.fewest else None

    for attribute in scene.history.attributes:
        for group, rows in _labelled(scene.history, attribute).items():
            name = scene.shown(attribute, group, rows.sum())
            yield Coverage(attribute=attribute, group=name, all_rows=share(rows), due=share(rows[is_due(scene)]))
