"""The few figures of a decision that a person reads first, as text for a terminal or a notebook."""

from collections.abc import Sequence

from fairgate.gate import Check, Decision, wording
from fairgate.gate.decision import Estimate, GroupResult
from fairgate.privacy.public_records import ConcealedGroup, SharedDecision
from fairgate.records.slices import Slice, SliceSearch

Group = GroupResult | ConcealedGroup
GROUP_METRICS = (
    *("prevalence", "selection_rate", "sensitivity", "specificity"),
    *("mean_prediction", "mean_residual", "mean_absolute_error", "root_mean_squared_error"),
)
SLICE_COLUMNS = ("Slice", "True class", "Rows", "Wrong", "Wrong elsewhere", "Corrected p")


def outcomes(decision: Decision) -> str:
    """Which outcome the figures are about: disparate impact on a harm is not that on its opposite."""
    if decision.is_regression:
        side = f" A {decision.favourable} prediction is the favourable one." * bool(decision.favourable)
        return f"A residual is the label less the prediction: above 0, the model predicts too little.{side}"
    if decision.positive is None:
        return f"Each of {len(decision.classes)} classes is compared with the rest."
    if decision.favourable is None:
        return f"Disparate impact is on the positive class, {decision.positive}: the wanted outcome was not given."
    return f"Positive class: {decision.positive}. Disparate impact is on the favourable outcome: {decision.favourable}."


def status(check: Check) -> str:
    return "not blocking" if check.is_excused else check.status


def group_table(decision: Decision) -> tuple[list[str], list[list[str]]]:
    """The titles, and a row for each group of each single attribute."""
    concealed = decision.concealed if isinstance(decision, SharedDecision) else ()
    every: list[Group] = [*decision.groups, *concealed]
    groups = [group for group in every if len(group.columns) == 1]
    metrics = [name for name in GROUP_METRICS if any(_value(group, name) is not None for group in groups)]
    titles = ["Group", "Rows", *(wording.capitalized(wording.metric_title(name)) for name in metrics)]
    return titles, [[_title(group), _rows(group), *(_rate(group, name) for name in metrics)] for group in groups]


def _rows(group: Group) -> str:
    if isinstance(group, GroupResult):
        return f"{'about ' * group.is_probable}{group.rows:,}"
    return f"about {group.about_rows:,}" if group.about_rows else "few"


def _rate(group: Group, metric: str) -> str:
    value = _value(group, metric)
    if isinstance(group, GroupResult):
        return wording.figure(Estimate(value=value))
    return "withheld" if value is None else f"about {value:,.2f}"


def _value(group: Group, metric: str) -> float | None:
    return group.metrics[metric].value if metric in group.metrics else None


def _title(group: Group) -> str:
    remarks = [f"class {group.class_}"] * (group.class_ is not None) + ["excluded"] * bool(group.excluded)
    return wording.full_title(group.attribute, group.group) + (f" ({', '.join(remarks)})" if remarks else "")


def slice_sentence(search: SliceSearch) -> str:
    if not search.found:
        return f"None of {search.tested:,} slices is served surely worse than the rest."
    return f"Served surely worse than the rest, of {search.tested:,} slices. This does not change the verdict."


def slice_row(found: Slice) -> Sequence[str]:
    rates = (f"{found.error_rate:.1%}", f"{found.error_rate_elsewhere:.1%}")
    return (" and ".join(found.conditions), found.class_, f"{found.rows:,}", *rates, f"{found.p_value:.1g}")
