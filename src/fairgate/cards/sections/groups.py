"""Results by group and intersection, and calibration."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.phrases import Group
from fairgate.cards.sections import amounts
from fairgate.cards.sections.amounts import AMOUNTS
from fairgate.cards.sections.worst_group import worst_served
from fairgate.cards.vocabulary import Vocabulary
from fairgate.gate.decision import GroupResult
from fairgate.gate.wording import full_title
from fairgate.pages import (
    Block,
    Cell,
    Figure,
    Gallery,
    Heading,
    Missing,
    Section,
    Table,
    Text,
    Value,
    charts,
)
from fairgate.privacy.public_records import SharedDecision

_OVERALL = ("balanced_accuracy", "accuracy", "sensitivity", "false_positive_rate", "positive_predictive_value", "auroc")
_WIDTHS = (18, 13, 12, 14, 14, 14, 15)
_MOST_ROWS = 1200
_MOST_SMALL_ROWS = 8
_MOST_CALIBRATED = 60


def groups_section(card: Card) -> Section:
    spread = amounts.spread if card.evaluation.decision.is_regression else _calibration
    return Section("How well does it serve each group?", [*worst_served(card), *performance(card), *spread(card)])


def _form(metric: str) -> Callable[[float], str]:
    return (
        phrases.amount
        if metric in AMOUNTS
        else phrases.decimal
        if metric in ("auroc", "r_squared")
        else phrases.percent
    )


def _overall(decision: SharedDecision, titles: Mapping[str, str]) -> Table:
    figures = {
        titles.get(metric, phrases.title(metric)): phrases.estimate(found, _form(metric), decision.exact_totals)
        for metric in (*_OVERALL, *AMOUNTS, "r_squared")
        if (found := decision.overall.get(metric)) and found.value is not None
    }
    return Table("Overall", ["Group", *figures], [["Everyone", *figures.values()]] if figures else [], figures=True)


def performance(card: Card) -> list[Block]:
    decision = card.evaluation.decision
    positive = "the table's class" if len(decision.classes) > 2 else f"“{decision.positive}”"
    words = Vocabulary.of(card)
    titles = AMOUNTS if decision.is_regression else words.rates
    terms = (
        f"A case is a row whose {card.evaluation.label} is {positive}. To be {words.predicted} is to be predicted so."
    )
    terms = f"The figures are in the units of {card.evaluation.label}." if decision.is_regression else terms
    blocks: list[Block] = [
        Text(f"Measured on {phrases.evaluation_data(card)}. {terms} Under each figure is its interval."),
        _overall(decision, titles),
    ]
    tables = phrases.by_table(phrases.all_groups(decision))
    for (attribute, class_), groups in tables.items():
        blocks += _table(
            phrases.for_class(f"By {attribute}", class_), groups, decision, titles, _MOST_ROWS // len(tables)
        )
    return [*blocks, Text(amounts.KEY if decision.is_regression else words.key(), "aside")]


def _table(
    caption: str, groups: Sequence[Group], decision: SharedDecision, titles: Mapping[str, str], most: int
) -> list[Block]:
    small = [group for group in groups if phrases.is_small(group)]
    too_few = f"Fewer than {decision.min_group_size} people"
    remarks = []
    if len(small) > _MOST_SMALL_ROWS:
        groups = [group for group in groups if not phrases.is_small(group)]
        remarks.append(f"{too_few}, so no figures: {phrases.listed([phrases.group_name(g) for g in small], 60)}.")
    if len(groups) > most:
        remarks.append(f"The first {most:,} of {len(groups):,} groups are shown. card.json has all.")
    rows: list[list[Cell]] = [
        [phrases.group_name(group), Missing(f"{too_few}: figures withheld")]
        if phrases.is_small(group)
        else _row(group, decision, titles)
        for group in groups[:most]
    ]
    columns = ["Group", "Rows", *["Cases"] * (not decision.is_regression), *titles.values()]
    table = Table(caption, columns, rows, figures=True, widths=_WIDTHS)
    return [table, *(Text(remark if rows else f"{caption}. {remark}", "aside") for remark in remarks)]


def _row(group: Group, decision: SharedDecision, metrics: Iterable[str]) -> list[Cell]:
    name = Value(phrases.group_name(group), "excluded from the checks" if group.excluded else "")
    is_exact = isinstance(group, GroupResult)
    figures = [phrases.estimate(group.metrics.get(metric), _form(metric), is_exact) for metric in metrics]
    size, cases = phrases.size(group), [phrases.WITHHELD if not isinstance(group, GroupResult) else _cases(group)]
    if isinstance(group, GroupResult) and group.people != group.rows and not group.is_probable:
        size = Value(f"{group.rows:,}", phrases.plural(group.people, "person", "people"))
    if not group.metrics:
        return [name, size, Missing("Withheld, as they would reveal a small group's figures")]
    return [name, size, *([] if decision.is_regression else cases), *figures]


def _cases(group: GroupResult) -> Cell:
    if not group.judged:
        return Missing("No labels")
    return Missing("Estimated") if group.is_probable else Value(f"{group.tp + group.fn:,}", f"{group.tp:,} predicted")


def _calibration(card: Card) -> list[Block]:
    groups = [group for group in card.evaluation.decision.groups if group.calibration]
    heading = Heading("Do its scores mean the same for each group?")
    if not groups:
        return [heading, Text("The evidence holds no calibration by group that can be shown.")]
    figures, rows = [], []
    for group in groups[:_MOST_CALIBRATED]:
        bins = [item for item in group.calibration if item.observed.value is not None]
        points = [charts.Point(b.mean_score, b.observed.value or 0, b.observed.low, b.observed.high) for b in bins]
        total = sum(item.rows for item in bins) or 1
        expected = sum(item.rows * point.x for item, point in zip(bins, points, strict=True)) / total
        observed = sum(item.rows * point.y for item, point in zip(bins, points, strict=True)) / total
        name = full_title(group.attribute, group.group)
        summary = f"{name}. The scores expect {expected:.0%} to be cases, and {observed:.0%} are."
        figures.append(Figure(charts.calibration(points, description=summary), name))
        rows.append(
            [name, f"{expected:.0%}", f"{observed:.0%}", phrases.estimate(group.metrics.get("calibration_error"))]
        )
    note = "Of the scores before any cut-off. The error is the mean gap among rows that score alike."
    note += f" These are the first {len(rows)} of {len(groups)} groups." * (len(rows) < len(groups))
    columns = ["Group", "Cases that the scores expect", "Actual cases", "Calibration error"]
    guide = (
        "On the dashed line, a score of 0.3 means that 30 in 100 are cases. Above it the scores understate the "
        "chance, and below it they overstate it."
    )
    return [heading, Table("Calibration", columns, rows, figures=True, note=note), Gallery(figures, guide)]
