"""Whether a less discriminatory model was there to be had."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.gate.wording import full_title, metric_title
from fairgate.pages import Banner, Block, Cell, Figure, Gallery, Section, Table, Text, Value, charts
from fairgate.records.alternatives import MATERIAL, Alternative, Alternatives

_SAME = 0.0005
_MOST_COMPARED = 3


def report_of(card: Card) -> Alternatives | None:
    return card.evaluation.training.alternatives if card.evaluation.training else None


def alternatives_section(card: Card) -> Section:
    title = "Was there a fairer alternative?"
    if (report := report_of(card)) is None:
        return Section(title, [Text("The evidence holds no comparison of alternatives.")])
    return Section(title, [verdict(card, report), Text(method(report)), comparison(report), *signals(report)])


def finding(report: Alternatives) -> str:
    incumbent, chosen = report.alternatives[0], _chosen(report)
    if len(report.alternatives) == 1:
        return "No alternative was measured."
    if not any(each.materially_fairer for each in report.alternatives):
        return "No alternative that was tried is materially fairer than the incumbent."
    if chosen is incumbent or not chosen.materially_fairer:
        return "A materially fairer alternative was found, and was not chosen."
    return "A materially fairer alternative was found, and was chosen."


def why_chosen(card: Card, report: Alternatives) -> list[str]:
    incumbent, chosen = report.alternatives[0], _chosen(report)
    fairest = max((e for e in report.alternatives if e.materially_fairer), key=_ratio, default=chosen)
    aim = "the lowest cost" if report.objective == "cost" else f"the best {metric_title(report.objective)}"
    lines = [
        f"The search chose {'the incumbent' if chosen is incumbent else chosen.name}, as the best balance of {aim} and "
        f"the chance of meeting the policy, which it put at {chosen.pass_probability:.0%}. "
        f"The gate's verdict on it is {card.evaluation.decision.verdict}."
    ]
    if chosen is not incumbent:
        lines.append(f"Against the incumbent, {_trade(report, incumbent, chosen)}.")
    if _ratio(fairest) >= _ratio(chosen) + MATERIAL:
        lines.append(
            f"The highest ratio is that of {fairest.name}: against the chosen model, "
            f"{_trade(report, chosen, fairest)}, and its chance of passing is {fairest.pass_probability:.0%}."
        )
    return lines


def verdict(card: Card, report: Alternatives) -> Banner:
    is_passed_over = any(e.materially_fairer for e in report.alternatives) and not _chosen(report).materially_fairer
    return Banner("inconclusive" if is_passed_over else "neutral", finding(report), why_chosen(card, report))


def operating_point(report: Alternatives) -> str:
    point = report.operating_point
    if point.selection_rate is not None:
        return f"Every model flags {100 * point.selection_rate:g}% of people."
    if point.threshold is not None:
        return f"Every model flags scores of {point.threshold:g} or more."
    if costs := point.costs:
        return f"A false positive costs {costs.false_positive:g}, and a false negative {costs.false_negative:g}."
    return (
        "No operating point was fixed, so each model has a cut-off of its own, and part of a difference may come from "
        "flagging more or fewer people."
    )


def method(report: Alternatives) -> str:
    return (
        f"{operating_point(report)} The incumbent is {report.alternatives[0].name} with no mitigation. The figures are "
        "from the training rows, each decided by a fit that had not seen it, so they differ a little from the gate's. "
        f"“Materially fairer” means a lowest impact ratio that is at least {MATERIAL:g} above the incumbent's and "
        "beyond its interval, in a model that keeps at least half of the incumbent's gain over guessing."
    )


def comparison(report: Alternatives) -> Table:
    rows: list[list[Cell]] = [
        [
            Value(f"{number}. {each.name}", ", ".join(roles(each))),
            phrases.estimate(each.disparate_impact, phrases.decimal),
            phrases.estimate(each.selection_rate),
            phrases.estimate(each.accuracy),
            phrases.estimate(each.auroc, phrases.decimal),
            phrases.estimate(each.cost, phrases.decimal),
        ]
        for number, each in enumerate(report.alternatives, 1)
    ]
    unit = "as the operating point gives it" if report.operating_point.costs else "counting 1 for each error"
    note = (
        "An impact ratio is one group's share of favourable decisions over another's. The lowest is shown, turned so "
        f"that it is at most 1. Cost is for each decision, {unit}."
    )
    columns = ["Model", "Lowest impact ratio", "Flagged", "Accuracy", "AUROC", "Cost"]
    return Table("The incumbent and its alternatives", columns, rows, True, note, (30, 14, 14, 14, 14, 14))


def roles(each: Alternative) -> list[str]:
    marks = {"incumbent": each.incumbent, "✓ chosen": each.chosen, "materially fairer": each.materially_fairer}
    return [name for name, has in (marks | {"on the frontier": each.on_frontier}).items() if has]


def frontier(report: Alternatives) -> Gallery:
    series: dict[str, list[charts.Point]] = {"On the frontier": [], "Other": [], "Incumbent": [], "Chosen": []}
    for number, each in sorted(enumerate(report.alternatives, 1), key=lambda pair: _ratio(pair[1])):
        point = charts.Point(_ratio(each), _objective(report, each), name=str(number))
        marks = {"On the frontier": each.on_frontier, "Incumbent": each.incumbent, "Chosen": each.chosen}
        for role in [role for role, has in marks.items() if has] or ["Other"]:
            series[role].append(point)
    title = phrases.words(report.objective)
    caption = f"{title} against the lowest impact ratio, numbered as in the table. The shading starts at 0.8."
    chart = charts.plot(
        series,
        x_title="Lowest impact ratio",
        y_title=title,
        description=caption,
        joined=["On the frontier"],
        x_limits=(0.8, None),
    )
    return Gallery([Figure(chart, caption)])


def by_group(report: Alternatives) -> list[Table]:
    """For the chosen model, and the fairest of the others."""
    others = sorted(report.alternatives[1:], key=lambda each: (not each.chosen, not each.on_frontier, -_ratio(each)))
    shown = [report.alternatives[0], *others[:_MOST_COMPARED]]
    ratios = [{(r.attribute, r.group, r.reference): r for r in each.impact_ratios} for each in shown]
    rows: list[list[Cell]] = [
        [
            f"{pair[0]}: {pair[1]} against {pair[2]}",
            *(phrases.estimate(of.get(pair), phrases.decimal, pair in of) for of in ratios),
        ]
        for pair in ratios[0]
    ]
    moves: dict[str, list[Cell]] = {}
    for each in shown[1:]:
        for move in each.moves:
            moves.setdefault(full_title(move.attribute, move.group), []).append(
                f"{100 * move.gain:g}% gain, {100 * move.lose:g}% lose"
            )
    note = "The shares of each group who would gain, or lose, the favourable decision if it replaced the incumbent."
    names = [each.name for each in shown]
    return [
        Table("Impact ratios", ["Groups", *names], rows, figures=True),
        Table(
            "Who gains and who loses",
            ["Group", *names[1:]],
            [[name, *cells] for name, cells in moves.items()],
            True,
            note,
        ),
    ]


def signals(report: Alternatives) -> list[Block]:
    rows = [
        [
            full_title(each.attribute, each.group),
            *(f"{auroc:.2f}" for auroc in (each.incumbent, each.chosen, each.change)),
        ]
        for each in report.signals
    ]
    note = (
        "How well a score alone tells the group from everyone else: 0.5 is no better than guessing, and 1 is perfect. "
        "A high figure in the last column means that the gap was narrowed through inputs that stand in for the group."
    )
    columns = ["Group", "Incumbent's score", "Chosen model's score", "The change between them"]
    return [Table("How far the scores follow the groups", columns, rows, True, note)]


def _chosen(report: Alternatives) -> Alternative:
    return next(each for each in report.alternatives if each.chosen)


def _ratio(each: Alternative) -> float:
    return each.disparate_impact.value or 0


def _objective(report: Alternatives, each: Alternative) -> float:
    return getattr(each, report.objective).value or 0


def _trade(report: Alternatives, old: Alternative, new: Alternative) -> str:
    before, after = (_objective(report, each) for each in (old, new))
    change = "is the same" if abs(after - before) < _SAME else f"goes from {before:.3f} to {after:.3f}"
    return (
        f"the lowest impact ratio goes from {_ratio(old):.2f} to {_ratio(new):.2f} "
        f"while {report.objective.replace('_', ' ')} {change}"
    )
