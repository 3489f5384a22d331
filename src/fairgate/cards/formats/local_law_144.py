"""The tables of a bias audit under NYC Local Law 144: rates, and ratios to the category with the highest rate."""

from collections.abc import Callable, Sequence

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.formats.model_card import page_about
from fairgate.cards.phrases import Group
from fairgate.cards.sections.summary import verdict, warnings
from fairgate.gate.decision import Estimate, GroupResult
from fairgate.pages import Banner, Block, Cell, Missing, Page, Section, Table, Text, Value, plain
from fairgate.privacy.public_records import SharedDecision

_MAY_BE_LEFT_OUT = 0.02


def local_law_144(card: Card) -> Page:
    decision = card.evaluation.decision
    caution = [
        "The law requires an independent auditor, and its own categories of sex and of race or ethnicity. These "
        "tables are material for that auditor, by the attributes that the policy declares.",
        card.notice,
    ]
    outcome = "the table's class" if decision.positive is None else f"“{decision.favourable or decision.positive}”"
    basis = (
        f"Counted on {phrases.evaluation_data(card)}, without weights. To be selected is to be predicted {outcome}. "
        "An impact ratio is a category's rate divided by the highest rate in its table. The card's disparate impact is "
        "the same kind of ratio, but against the policy's reference or between each pair, with any weights, and judged "
        "by its interval."
    )
    if decision.positive is not None and decision.favourable is None:
        basis += " The policy does not say that people want that outcome. If they do not, set `favourable` in it."
    sections = [
        Section(phrases.for_class(f"By {attribute}", class_), _tables(groups, decision, card.evaluation.format))
        for (attribute, class_), groups in phrases.by_table(phrases.all_groups(decision)).items()
    ]
    first: list[Block] = [Banner("neutral", "This is not a bias audit", caution), verdict(card), *warnings(card)]
    return page_about(card, "NYC Local Law 144 tables", [*first, Text(basis)], sections)


def _tables(groups: Sequence[Group], decision: SharedDecision, format_: int) -> list[Block]:
    flipped = not decision.positive_is_favourable

    def selected(group: GroupResult) -> int:
        return group.rows - group.selected if flipped else group.selected

    def selection_rate(group: Group) -> float | None:
        if isinstance(group, GroupResult):
            return selected(group) / group.rows
        rate = group.metrics.get("selection_rate", Estimate()).value
        return 1 - rate if flipped and rate is not None else rate

    def scoring_rate(group: Group) -> float | None:
        """Format 1 took it on the positive side, whichever was wanted."""
        return None if flipped and format_ == 1 else group.metrics.get("scoring_rate", Estimate()).value

    known = [group for group in groups if group.group is not None]
    rows = _rows(known, selection_rate, decision)
    for row, group in zip(rows, known, strict=True):
        if len(row) > 3:
            row.insert(2, f"{selected(group):,}" if isinstance(group, GroupResult) else phrases.WITHHELD)
    columns = ["Category", "Assessed", "Selected", "Selection rate", "Impact ratio"]
    blocks: list[Block] = [Table("Selection rates", columns, rows, figures=True)]
    if any(scoring_rate(group) is not None for group in known):
        columns = ["Category", "Assessed", "Scoring rate", "Impact ratio"]
        note = f"The share who score {'below' if flipped else 'above'} the median of the whole sample."
        note += f" A low score leans to “{decision.favourable}”, the outcome that people want." * flipped
        blocks.append(Table("Scoring rates", columns, _rows(known, scoring_rate, decision), figures=True, note=note))
    unknown = next((group for group in groups if group.group is None), None)
    count = "0" if unknown is None else plain(phrases.size(unknown)).lower()
    if unknown is not None and phrases.is_small(unknown):
        count = f"fewer than {decision.min_group_size}"
    blocks.append(Text(f"Assessed, but in no category because it is unknown: {count}."))
    if any(not isinstance(group, GroupResult) for group in known):
        text = (
            "Some figures are withheld or rounded for privacy, and ratios are to the highest exact rate. If another "
            "category's rate is higher, the true ratios are lower: the auditor needs the exact counts."
        )
        blocks.append(Text(text, "aside"))
    return blocks


def _rows(
    groups: Sequence[Group], rate_of: Callable[[Group], float | None], decision: SharedDecision
) -> list[list[Cell]]:
    def left_out(group: Group) -> bool:
        """The policy can exclude any group from the gate, but the law lets only one under 2% go."""
        rows = group.rows if isinstance(group, GroupResult) else group.about_rows or 0
        return group.excluded is not None and rows < _MAY_BE_LEFT_OUT * decision.rows

    # A ratio of rounded rates could be far enough out to mislead.
    highest = max((rate_of(g) or 0 for g in groups if isinstance(g, GroupResult) and not left_out(g)), default=0)
    rows: list[list[Cell]] = []
    for group in groups:
        name = Value(phrases.group_name(group), f"Under 2%, and left out: {group.excluded}" if left_out(group) else "")
        rate, exact = rate_of(group), isinstance(group, GroupResult)
        if phrases.is_small(group):
            rows.append([name, Missing(f"Fewer than {decision.min_group_size} people: figures withheld")])
        elif rate is None:
            rows.append([name, phrases.size(group), phrases.WITHHELD])
        else:
            ratio = Estimate(value=rate / highest if highest and exact else None)
            shown = phrases.estimate(ratio, phrases.decimal, exact)
            share = phrases.estimate(Estimate(value=rate), exact=exact)
            rows.append([name, phrases.size(group), share, Missing("Left out") if left_out(group) else shown])
    return rows
