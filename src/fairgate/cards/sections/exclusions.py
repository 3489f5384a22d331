"""Who the verdict does not cover, and whose figures the card does not show."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.phrases import Group
from fairgate.cards.sections.reason import thin_groups
from fairgate.pages import (
    Block,
    Bullets,
    Cell,
    Facts,
    Section,
    Text,
    plain,
)


def left_out_section(card: Card) -> Section:
    decision = card.evaluation.decision
    tables = {attribute: groups for (attribute, _), groups in phrases.by_table(phrases.all_groups(decision)).items()}
    single = [group for groups in tables.values() for group in groups if len(group.columns) == 1]

    def rows_of(group: Group) -> str:
        if phrases.is_small(group):
            return f"fewer than {decision.min_group_size} people"
        return f"rows: {plain(phrases.size(group)).lower()}"

    unknown = [f"{g.attribute} ({rows_of(g)})" for g in single if g.group is None]
    excluded = [f"{g.attribute}: {g.group} ({rows_of(g)})" for g in single if g.excluded]
    small = sum(phrases.is_small(group) for groups in tables.values() for group in groups)
    rounded = len({(group.attribute, group.group) for group in decision.concealed}) - small
    facts: list[tuple[str, Cell]] = [
        ("Attributes examined", f"{phrases.listed(list(dict.fromkeys(g.attribute for g in single)))}, and no others"),
        ("Evidence too thin", phrases.listed(thin_groups(card), 60) or "For no group"),
        ("Group unknown", phrases.listed(unknown) or "No rows"),
        ("Excluded by the policy", phrases.listed(excluded, 60) or "No group"),
        (
            "Too small to show",
            phrases.plural(small, "group or intersection", "groups or intersections") if small else "No group",
        ),
    ]
    blocks: list[Block] = [Facts(facts), Bullets(decision.notes)]
    if decision.concealed or not decision.exact_totals:
        rule = (
            f"A group of fewer than {decision.min_group_size} people is shown without its figures, and without its "
            "name unless the policy names it. The gate judged the exact counts."
        )
        also = [phrases.plural(rounded, "larger group")] * bool(rounded) + ["the totals"] * (not decision.exact_totals)
        guard = f" So that subtraction cannot reveal them, the figures of {' and '.join(also)} are rounded or withheld."
        blocks.append(Text(rule + guard * bool(also), "aside"))
    return Section("Who was left out?", blocks)
