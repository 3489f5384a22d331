"""Whether a less discriminatory model was there to be had."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.gate.wording import full_title, metric_title
from fairgate.pages import Banner, Block, Cell, Facts, Figure, Gallery, Section, Table, Text, Value, charts
from fairgate.records.alternatives import MATERIAL, Alternative, Alternatives

_SAME = 0.0005
_MOST_COMPARED = 3
_METHODS = {
    "fair_boosting": "Trained again with a penalty on the policy's gaps. The percentage is that model's part in the "
    "score, and the rest is the incumbent's.",
    "reweighing": "Trained again with weights that make the outcome equally common in every group.",
    "drop_features": "Trained again without the inputs that widen a gap most for what they add to accuracy.",
    "other_settings": "Trained again as a simpler model, with the setting that is named.",
    "cutoffs": "The same scores, with the cut-off placed for the policy: by group, where the policy allows that.",
    "reject_option": "The same scores. Where the model is unsure, the group decides.",
}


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
    aim = "cost" if report.objective == "cost" else metric_title(report.objective)
    lines = [
        f"The search chose {'the incumbent' if chosen is incumbent else chosen.name}. Of the models that are accurate "
        f"enough, it best weighs {aim} against the chance of meeting the policy."
    ]
    if chosen is not incumbent:
        lines.append(f"Against the incumbent on the training rows, {_trade(report, incumbent, chosen)}.")
    if _ratio(fairest) >= _ratio(chosen) + MATERIAL:
        lines.append(
            f"The fairest that is accurate enough is {fairest.name}: against the chosen model, "
            f"{_trade(report, chosen, fairest)}, and its forecast chance of passing "
            f"from {chosen.pass_probability:.0%} to {fairest.pass_probability:.0%}."
        )
    return [*lines, _at_the_gate(card)]


def verdict(card: Card, report: Alternatives) -> Banner:
    is_passed_over = any(e.materially_fairer for e in report.alternatives) and not _chosen(report).materially_fairer
    return Banner("inconclusive" if is_passed_over else "neutral", finding(report), why_chosen(card, report))


def operating_point(report: Alternatives) -> str:
    point = report.operating_point
    if point.selection_rate is not None:
        return f"Every model predicts a positive for {100 * point.selection_rate:g}% of people."
    if point.threshold is not None:
        return f"Every model predicts a positive for scores of {point.threshold:g} or more."
    if costs := point.costs:
        return f"A false positive costs {costs.false_positive:g}, and a false negative {costs.false_negative:g}."
    return (
        "No operating point was fixed, so each model has a cut-off of its own, and part of a difference may come from "
        "predicting it for more or fewer people."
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
            Value(f"{number}. {short_name(report, each)}", ", ".join(roles(each))),
            phrases.estimate(each.disparate_impact, phrases.decimal),
            phrases.estimate(each.selection_rate),
            phrases.estimate(each.accuracy),
            phrases.estimate(each.balanced_accuracy),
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
    columns = ["Model", "Lowest impact ratio", "Predicted positive", "Accuracy", "Balanced accuracy", "AUROC", "Cost"]
    return Table("The incumbent and its alternatives", columns, rows, True, note, (22, 13, 13, 13, 13, 13, 13))


def short_name(report: Alternatives, each: Alternative, most: int = 2) -> str:
    """By what it changes in the incumbent."""
    if each.without:
        return f"Without {phrases.listed(each.without, most)}"
    change = each.name.removeprefix(report.alternatives[0].name).removeprefix(" + ").strip()
    return "The incumbent" if each.incumbent else phrases.words(change) if change[0] != "(" else f"With {change[1:-1]}"


def methods(report: Alternatives) -> Facts:
    tried = dict.fromkeys(each.mitigation for each in report.alternatives)
    return Facts([(phrases.words(name), _METHODS[name]) for name in tried if name in _METHODS])


def roles(each: Alternative) -> list[str]:
    marks = {"incumbent": each.incumbent, "✓ chosen": each.chosen, "materially fairer": each.materially_fairer}
    return [
        name
        for name, has in (marks | {"on the frontier": each.on_frontier, "too inaccurate": not each.is_useful}).items()
        if has
    ]


def frontier(report: Alternatives) -> Gallery:
    series: dict[str, list[charts.Point]] = {"On the frontier": [], "Other": [], "Incumbent": [], "Chosen": []}
    for number, each in sorted(enumerate(report.alternatives, 1), key=lambda pair: _ratio(pair[1])):
        point = charts.Point(_ratio(each), _objective(report, each), name=str(number))
        marks = {"On the frontier": each.on_frontier, "Incumbent": each.incumbent, "Chosen": each.chosen}
        for role in [role for role, has in marks.items() if has] or ["Other"]:
            series[role].append(point)
    title = phrases.words(report.objective)
    caption = f"{title} against the lowest impact ratio, numbered as in the table."
    caption += " A plus marks several models at one place. The shading starts at 0.8."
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
    names = [f"{report.alternatives.index(each) + 1}. {short_name(report, each, most=1)}" for each in shown]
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


def _at_the_gate(card: Card) -> str:
    """The figures that count: the search picks what did best on its own rows, which flatters it."""
    evaluation, sentence = (
        card.evaluation,
        f"The gate's verdict on the chosen model is {card.evaluation.decision.verdict}.",
    )
    if not (evaluation.before_and_after and evaluation.training):
        return sentence
    before, after = (
        {
            (c.attribute, c.group, c.reference): c.value
            for c in (*side.comparisons, *side.checks)
            if c.metric == "disparate_impact" and c.value and not c.within
        }
        for side in (evaluation.before_and_after.baseline, evaluation.decision)
    )
    report = evaluation.training.alternatives
    shown = {(r.attribute, r.group, r.reference) for r in (report.alternatives[0].impact_ratios if report else ())}
    if not (pairs := shown & before.keys() & after.keys()):
        return sentence
    old, new = (min(min(side[pair], 1 / side[pair]) for pair in pairs) for side in (before, after))
    return f"{sentence} On the {evaluation.kind_of_rows}, its lowest ratio is {new:.2f}, and the incumbent's {old:.2f}."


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
