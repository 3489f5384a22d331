"""What a reader of the decision must know besides its checks. Notes reach cards, so none holds a group's figure."""

from collections.abc import Iterator

from fairgate.gate.checks.probabilities import is_tested
from fairgate.gate.evidence import MISSING, Evidence
from fairgate.gate.group_index import MAX_REPORTED_INTERSECTION
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.gate.wording import ESTIMATED


def notes(evidence: Evidence, measured: GroupMetrics, attempt: int, has_champion: bool) -> Iterator[str]:
    yield from evidence.notes
    yield from _on_inputs(evidence, measured)
    yield from _on_groups(measured)
    yield from on_probabilities(measured)
    if attempt > 1:
        yield f"This is attempt {attempt} on this data, judged at {100 * (1 - measured.alpha):.6g}% confidence."
    if not has_champion and any(rule.max_behind_champion is not None for rule in measured.policy.rules):
        yield "There is no champion, so the limits on falling behind one do not apply."


def _on_inputs(evidence: Evidence, measured: GroupMetrics) -> Iterator[str]:
    if "predictions" not in measured.inputs:
        yield "There are no predictions: disparate impact is taken on the labels, and no model is judged."
    if "labels" not in measured.inputs:
        yield "There are no labels: only the metrics that need none are measured, and accuracy is unknown."
    for name, codes in (("label", evidence.label), ("prediction", evidence.prediction)):
        if f"{name}s" in measured.inputs and (missing := int(evidence.rows[codes == MISSING].sum())):
            count = f"{missing:,} rows have" if missing >= measured.policy.card.min_group_size else "A few rows have"
            yield f"{count} no {name}. They count in their groups' sizes, and in every figure that needs none."
    if measured.amounts and "labels" in measured.inputs and measured.amounts.is_swamped():
        yield "A few extreme values hold nearly all the error. If they stand for unknown, empty them and judge again."
    if "scores" in measured.inputs and "probabilities" not in measured.inputs:
        yield "Some scores lie outside 0 to 1, so the Brier score and calibration are left out."
    if measured.class_ is not None and measured.policy.favourable is not None:
        yield "With more than two classes, disparate impact is taken on each class, not only on the favourable one."


def on_probabilities(measured: GroupMetrics) -> Iterator[str]:
    for each in (each for each in measured.estimated if len(each.partition.columns) == 1 and each.is_estimated.any()):
        rows = each.evidence.rows
        share = rows[each.is_estimated].sum() / rows.sum()
        whom = "everyone" if share > 0.995 else "a few people" if share < 0.005 else f"about {share:.0%} of people"
        tested = (
            "It was tested on those whose group is known." if is_tested(measured, each) else "It could not be tested."
        )
        yield f"For {whom}, {each.partition.name} {ESTIMATED} {tested}"


def _on_groups(measured: GroupMetrics) -> Iterator[str]:
    group_index, policy = measured.group_index, measured.policy
    gated = {
        column
        for rule in policy.rules
        for names in rule.column_sets(group_index.attributes)
        for column in group_index.partition(names).columns
    }
    for name in group_index.attributes:
        settings = policy.settings_for(name)
        for merge in settings.merge:
            yield f"In {name}, the policy counts {', '.join(merge.groups)} as {merge.into}. Reason: {merge.reason}"
        for entry in settings.exclude:
            if group_index.partition([name]).find(entry.group) is None:
                yield f"In {name}, the policy excludes {entry.group}, but these rows hold no such group."
            else:
                yield f"In {name}, the policy excludes {entry.group} from the checks. Reason: {entry.reason}"
        for entry in settings.provisional:
            effect = "it can fail, but being too few does not block"
            yield f"In {name}, {entry.group} is provisional: {effect}. Reason: {entry.reason}"
        if name not in gated:
            yield f"No rule gates {name}: it is only reported."
    for name in group_index.unreported:
        yield f"{name} has more than {MAX_REPORTED_INTERSECTION} groups, so it is reported only if a rule names it."
