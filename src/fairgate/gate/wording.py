"""A decision in plain words, written once for the command, the cards and the alerts."""

import math
from collections.abc import Iterable, Iterator, Sequence

from fairgate.gate.decision import (
    ALL_LIMITS,
    BLANK_INPUT,
    BRACKET,
    CALIBRATION,
    EARLIER_FAILURE,
    INFERS_GROUPS,
    KEEPS_ROWS,
    LABEL_COVERAGE,
    NEAR_PERFECT,
    NEXT_LOOK,
    READS_GROUPS,
    UNLIKE_ROWS,
    Bracket,
    Check,
    Comparison,
    Conflict,
    Decision,
    Estimate,
    Strata,
)
from fairgate.metrics.catalogue import METRICS

_OTHER_TITLES = {
    "unknown_share": "share of rows with an unknown group",
    "missing_prediction_share": "share of rows with no prediction",
    "expected_group": "expected group",
    "label_coverage": "possible effect of missing labels",
    "near_perfect": "near-perfect result",
    ALL_LIMITS: "risk on all limits together",
    UNLIKE_ROWS: "likeness of the added rows",
    CALIBRATION: "calibration of the probabilities",
    BRACKET: "assumption behind the bracket",
    NEXT_LOOK: "progress to the next look",
}
_NO_FIGURE = (
    BRACKET,
    CALIBRATION,
    EARLIER_FAILURE,
    BLANK_INPUT,
    INFERS_GROUPS,
    KEEPS_ROWS,
    READS_GROUPS,
    UNLIKE_ROWS,
    "repeatable_decisions",
)
DOUBTS_ON_THE_DATA = (NEAR_PERFECT, BLANK_INPUT, LABEL_COVERAGE, UNLIKE_ROWS, CALIBRATION, BRACKET)
ESTIMATED = (
    "is known only as probabilities, so each interval spans two estimates, of which one tends to understate a gap and "
    "the other to overstate it. The assumption is that the probabilities are calibrated, and that being in a group and "
    "looking likely to be in it go with the outcome in the same direction."
)
STATUS_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}
SETTLEMENTS = {
    "pass": "is shown by the logs to be served fairly",
    "fail": "is shown by the logs not to be served fairly",
    "inconclusive": "is not yet shown to be served fairly",
}
MITIGATE = (
    "Change the model: retrain it with a mitigation, or with better data on the groups that it serves worse. A failed "
    "check cannot be waived."
)
WAIVE = "Or, in a project, have the inconclusive checks waived, with a reason and an end date: `fairgate waive`."
UNKNOWN = "(unknown)"
CHECK_COLUMNS = ("Status", "Rule", "Worst case", "Value (interval)", "Allowed")
_NAMES_SHOWN = 5
_NEARLY_ALL = 0.95


def metric_title(metric: str) -> str:
    """In lower case, but for names and initials."""
    return METRICS[metric].title if metric in METRICS else _OTHER_TITLES.get(metric, metric.replace("_", " "))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def group_title(group: str | None) -> str:
    return UNKNOWN if group is None else group


def full_title(attribute: str | None, group: str | None) -> str:
    """Such as "sex: F"."""
    return f"{attribute}: {group_title(group)}"


def compared(comparison: Comparison) -> str:
    """Whom a figure is about, such as "sex: F against M"."""
    reference = comparison.reference
    if comparison.attribute is None:
        whom = "all rows"
    elif comparison.scope == "attribute":
        whom = comparison.attribute + ("" if reference is None else f": all groups against {reference}")
    else:
        whom = full_title(comparison.attribute, comparison.group) + (
            "" if reference is None else f" against {reference}"
        )
    if comparison.within:
        whom += (
            f", in {comparison.within} {comparison.stratum}" if comparison.stratum else f", within {comparison.within}"
        )
    return whom if comparison.class_ is None else f"{whom}, class {comparison.class_}"


def _figures(estimate: Estimate) -> str:
    """A check that was made fit to share says whether it is exact, rounded or withheld."""
    return "exact" if getattr(estimate, "metric", None) in _NO_FIGURE else getattr(estimate, "figures", "exact")


def figure(estimate: Estimate) -> str:
    """Such as "0.912 (0.850 to 0.981)"."""
    if (figures := _figures(estimate)) == "withheld":
        return figures
    form = "z.3f" if figures == "exact" else "z.2f"
    value, low, high = (None if x is None else f"{x:{form}}" for x in (estimate.value, estimate.low, estimate.high))
    value = value and (value if figures == "exact" else f"about {value}")
    if isinstance(estimate, Comparison) and estimate.metric == "rows" and estimate.value is not None:
        return f"{estimate.value:,.0f}"
    if value is None and isinstance(estimate, Check) and estimate.metric not in METRICS:
        return "-"  # a test that has no figure
    if value is None:
        return "undefined" if low is None else f"at least {low}"
    if low is None or estimate.low == estimate.high:
        return value
    return f"{value} ({low} or more)" if high is None else f"{value} ({low} to {high})"


def allowed(check: Check) -> str:
    """Such as "0.8 to 1.25"."""
    if check.metric == "expected_group":
        return "present"
    if check.min is not None and check.id.startswith("above_chance"):
        return f"above {check.min:g}"
    return limits_in_words(check.min, check.max)


def limits_in_words(least: float | None, most: float | None) -> str:
    if least is None:
        return "" if most is None else f"at most {most:.4g}"
    return f"at least {least:.4g}" if most is None else f"{least:.4g} to {most:.4g}"


def check_title(check: Comparison) -> str:
    title = metric_title(check.metric)
    return f"lag behind the champion in {title}" if isinstance(check, Check) and check.against_champion else title


def subject_of(check: Comparison) -> str:
    """Such as "disparate impact (sex: F against M)"."""
    return f"{check_title(check)} ({compared(check)})"


def check_cells(check: Check) -> tuple[str, ...]:
    """For each of `CHECK_COLUMNS` but the status, which each kind of output shows in its own way."""
    crude = f"; crude {figure(check.strata.crude)}" if check.strata else ""
    return check_title(check), compared(check), figure(check) + crude, allowed(check)


def behind_bracket(bracket: Bracket) -> str:
    weighted, linear = (figure(Estimate(value=value)) for value in (bracket.weighted, bracket.linear))
    return f"From probabilities: {weighted} weighted, {linear} linear."


def behind_strata(strata: Strata) -> str:
    thin = f", {strata.thin:,} of them thin" * bool(strata.thin)
    unmatched = f" {strata.unmatched:.1%} of the smaller group is in strata that lack the other." * bool(
        strata.unmatched
    )
    return f"Crude: {figure(strata.crude)}. Pooled over {strata.compared:,} strata{thin}.{unmatched}"


def describe(check: Check) -> str:
    subject = capitalized(subject_of(check))
    if check.value is not None or check.low is not None:
        subject += f" is {figure(check)}, and must be {allowed(check)}: it"
    aside = ", which does not hold the verdict back" if check.is_excused else ""
    return f"{subject} {STATUS_VERBS[check.status]}{aside}. {check.reason or ''}".rstrip()


def describe_conflict(conflict: Conflict) -> str:
    about = conflict.attribute if conflict.class_ is None else f"{conflict.attribute} (class {conflict.class_})"
    rules = listed(map(metric_title, conflict.metrics))
    opening = f"Base rates differ so much by {about} that a model which is always right would break the policy."
    if conflict.best_accuracy is None:
        return f"{opening} The rules on {rules} conflict: no model can meet them all."
    best = f"an accuracy of {conflict.best_accuracy:.3f}"
    if conflict.best_balanced_accuracy is not None:
        best += f" and a balanced accuracy of {conflict.best_balanced_accuracy:.3f}"
    return f"{opening} The rules on {rules} conflict with the labels, and leave at best {best}."


def worst_checks(decision: Decision) -> list[Check]:
    """The worst group or pair under each rule, for each attribute and class."""
    worst: dict[tuple[object, ...], Check] = {}
    for check in decision.checks:  # each rule's checks come worst first
        key = (
            check.metric,
            check.attribute,
            check.class_,
            check.min,
            check.max,
            check.against_champion,
            check.within,
            not check.stratum,
        )
        if key not in worst or (check.holds_back and not worst[key].holds_back):
            worst[key] = check
    return list(worst.values())


def verdict_sentence(decision: Decision) -> str:
    if decision.verdict == "pass":
        subject = "the model meets" if decision.has_predictions else "the labels meet"
        rules = [check for check in decision.checks if check.metric in METRICS and check.blocking]
        basis = f"at {100 * decision.confidence:.6g}% confidence"
        if any(check.evidence == "point" for check in rules):
            basis = f"on the observed rates where it asks for those, and otherwise {basis}"
        caveat = "" if decision.has_labels else " With no labels, the model's accuracy is unknown."
        if any(check.provisional and check.is_excused for check in decision.checks):
            caveat += " That is not yet shown for every provisional group."
        return f"Pass: {subject} the policy, {basis}.{caveat}"
    deciding = [check for check in decision.open_checks if check.status == decision.verdict]
    share = f"{len(deciding):,} of {len(decision.checks):,} checks"
    topics = listed(f"{check_title(c)}{f' by {c.attribute}' if c.attribute else ''}" for c in deciding)
    if decision.verdict == "fail":
        return f"Fail: the evidence shows that the policy is broken in {share}: {topics}."
    return f"Inconclusive: the evidence can neither pass nor fail {share}: {topics}."


def next_steps(decision: Decision) -> list[str]:
    """What would lead to a pass, the most pressing first."""
    if decision.verdict == "pass":
        return []
    steps = _after_failure(decision) if decision.verdict == "fail" else _to_settle(decision)
    return [*dict.fromkeys(steps), *_on_conflicts(decision)]


def _after_failure(decision: Decision) -> Iterator[str]:
    if any(check.metric == "label_coverage" for check in decision.open_checks):
        yield "Labels are missing unevenly. If that is the cause, have this evaluation set aside: `fairgate set-aside`."
    for check in decision.open_checks:
        if check.status != "fail":
            continue
        if check.metric == "unknown_share":
            yield (
                f"Fill in the missing values of {check.attribute} and have this evaluation set aside "
                "(`fairgate set-aside`), or have max_unknown_share raised in the policy."
            )
        elif check.metric == EARLIER_FAILURE:
            yield f"{check.reason}"
        elif check.metric not in METRICS:
            yield f"{check.reason} Change the model, and judge it again."
        elif not decision.has_predictions:
            yield "Find out why the labels differ between groups before training on them: a model will learn the gap."
        elif check.against_champion:
            yield "Keep the champion, or improve the model where it has fallen behind."
        elif check.attribute is None and decision.is_regression:
            yield "Improve the model as a whole, and confirm that it predicts the label itself, in the label's units."
        elif decision.is_regression:
            yield "Make the model as right for the groups that it serves worse. A failure cannot be waived."
        elif check.attribute is None:
            yield "Improve the model as a whole, and confirm that `positive` and any --classes are the right way round."
        else:
            yield MITIGATE


def _to_settle(decision: Decision) -> Iterator[str]:
    checks = [check for check in decision.open_checks if _figures(check) == "exact" or check.metric not in METRICS]
    if len(checks) < len(decision.open_checks):
        yield "Collect more rows of the groups whose figures are withheld or rounded."
    if not decision.has_labels:
        yield "Add the true labels. If there are none, use a policy whose rules need none, such as disparate impact."
    if not decision.has_predictions:
        yield "Add a model's predictions: labels alone cannot show that a model meets these rules."
    if doubts := [check for check in checks if check.metric in DOUBTS_ON_THE_DATA]:  # more such rows would not help
        checks = doubts
    for attribute in dict.fromkeys(check.attribute for check in checks if check.rows_needed):
        yield _rows_to_collect(
            [check for check in checks if check.rows_needed and check.attribute == attribute], decision
        )
    for check in checks:
        if check.metric == "expected_group":
            yield f"Add rows of {check.group} ({check.attribute}), which the policy expects."
        elif check.metric == "missing_prediction_share":
            yield "Give every row a prediction."
        elif check.reason and not check.rows_needed and decision.has_labels and decision.has_predictions:
            yield f"{capitalized(check_title(check))}: {check.reason[0].lower()}{check.reason[1:]}"
    short_of_rows = {check.attribute for check in checks if check.scope in ("pair", "group") and check.rows_needed}
    short_of_rows |= {check.attribute for check in decision.open_checks if _figures(check) != "exact"}
    if any(_groups_judged(decision, attribute) > 2 for attribute in short_of_rows):  # two must be left to compare
        yield "Or mark a small group as `provisional` in the policy: it can still fail, but being too few won't block."
    if not doubts:
        yield "In a project, `fairgate gate VERSION --data FILE --add` adds rows, and `fairgate shadow` gathers them."
    if all(check.metric != NEAR_PERFECT for check in checks):
        yield WAIVE


def _rows_to_collect(checks: list[Check], decision: Decision) -> str:
    """For one attribute. Rows that would only confirm a failure are not offered as the way to a pass."""
    attribute = checks[0].attribute
    outside = [check for check in checks if _is_outside(check)]
    inside = [check for check in checks if not _is_outside(check)]
    groups = (group for group in decision.groups if group.attribute == attribute)
    labelled = {group.group: group.judged / group.rows for group in groups}
    needed: dict[tuple[str, str], int] = {}
    for check in inside or outside:
        for group, rows in check.rows_needed.items():
            # The gate counts rows like those that it has, of which only some may have a label.
            share = labelled.get(group, 1) if "labels" in METRICS[check.metric].needs else 1
            kind, rows = ("labels", math.ceil(rows * share / 10) * 10) if 0 < share < _NEARLY_ALL else ("rows", rows)
            needed[group, kind] = max(rows, needed.get((group, kind), 0))
    ranked = sorted(needed.items(), key=lambda entry: -entry[1])
    amounts = listed(f"{rows:,} more {kind}" + (f" of {group}" if attribute else "") for (group, kind), rows in ranked)
    purpose = f"the checks by {attribute}" if attribute else "the checks over all rows"
    if inside and outside:
        purpose += " whose values are within the limits"
    elif any(c.attribute == attribute and c.metric in METRICS and not c.rows_needed for c in decision.open_checks):
        purpose = f"some of {purpose}"
    held = "figures" if decision.is_regression else "rates"
    advice = f"Collect about {amounts}: if the {held} hold, that would settle {purpose}."
    if any(kind == "labels" for _, kind in needed):
        advice += " Choose the rows to label at random within each group, whatever their decision."
    if outside:
        names = listed(map(subject_of, outside))
        advice += f" More rows may show a failure where the value is outside the limits: {names}."
    return advice


def _groups_judged(decision: Decision, attribute: str | None) -> int:
    checks = [check for check in decision.checks if check.attribute == attribute]
    return len({name for check in checks for name in (check.group, check.reference) if name is not None})


def _is_outside(check: Check) -> bool:
    return check.metric != "rows" and check.margin < 0


def _on_conflicts(decision: Decision) -> Iterator[str]:
    if decision.conflicts:
        yield (
            f"Base rates differ by {listed(conflict.attribute for conflict in decision.conflicts)}, so the policy's "
            "owners should choose between equal outcomes (disparate impact) and equal error rates, or accept the cost "
            "in accuracy of both."
        )


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _NAMES_SHOWN + 1:
        distinct[_NAMES_SHOWN:] = [f"{len(distinct) - _NAMES_SHOWN} others"]
    return joined(distinct)


def joined(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
