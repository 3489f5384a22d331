"""What the chosen model relies on: its inputs, their proxies, its cut-offs and its explanations."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.sections.candidates import method
from fairgate.cards.sections.summary import INFERRED
from fairgate.cards.vocabulary import Vocabulary
from fairgate.gate.wording import full_title
from fairgate.pages import (
    Block,
    Bullets,
    Cell,
    Facts,
    Figure,
    Gallery,
    Heading,
    Section,
    Table,
    Text,
    Value,
    charts,
)
from fairgate.policy.attribute import sounds_protected
from fairgate.records.explanations import ERRORS, Attribution, CorrectedCases, Explanations

_MOST_FEATURES = 10
_MOST_SHARES = 6
_MOST_ROWS = 60
_SIGNIFICANT = 0.05
_MOST_PLOTS = 4


def inputs_section(card: Card) -> Section:
    explanations = card.evaluation.explanations
    explained = _explanations(explanations) if explanations else [Text("The evidence holds no explanations.")]
    return Section("What does it rely on?", [*inputs(card), Heading("Which inputs matter most?"), *explained])


def gaps_section(card: Card) -> Section:
    return Section("Why do the groups differ?", why_they_differ(card))


def why_they_differ(card: Card) -> list[Block]:
    splits = card.evaluation.explanations and card.evaluation.explanations.gap_splits
    if not (splits and splits.gaps):
        return [
            Text("The evidence holds no split of a gap among the inputs. That needs two classes, and large groups.")
        ]
    worth = {each.feature: each.share for each in splits.accuracy}
    lead = (
        "Each gap is split among the inputs, in percentage points. An input with a large part in a gap and a small "
        "part in accuracy is the first to question. The split describes the model, and not causes in the world."
    )
    blocks: list[Block] = [Text(lead)]
    for split in sorted(splits.gaps, key=lambda split: -abs(split.gap))[:_MOST_PLOTS]:
        shown, rest = split.shares[:_MOST_SHARES], split.shares[_MOST_SHARES:]
        parts = [(each.feature, [each]) for each in shown] + [(phrases.plural(len(rest), "other"), list(rest))] * bool(
            rest
        )
        rows: list[list[Cell]] = [
            [
                name,
                phrases.points(sum(each.share for each in shares)),
                phrases.points(sum(worth[each.feature] for each in shares)) if worth else phrases.WITHHELD,
            ]
            for name, shares in parts
        ]
        title = f"{phrases.title(split.metric)}, {split.attribute}: {split.group} against {split.reference}"
        columns = ["Input", "Part in the gap", "Part in balanced accuracy"]
        blocks.append(Table(title, columns, rows, True, f"The whole gap is {phrases.points(split.gap)} points."))
    return blocks


def inputs(card: Card) -> list[Block]:
    evaluation = card.evaluation
    rule = "allows" if evaluation.policy.protected_attributes_at_decision == "allow" else "forbids"
    permission = f"The policy {rule} reading a protected attribute to make a decision."
    if evaluation.policy.protected_attributes_at_decision == "infer":
        permission += " It allows cut-offs that follow an estimate of one."
    if (training := evaluation.training) is None:
        judged: list[tuple[str, Cell]] = [("Output", evaluation.output)] if evaluation.output else []
        judged += [] if evaluation.threshold is None else [("Cut-off", f"{evaluation.threshold:g}")]
        return [Text(f"{phrases.ELSEWHERE.format('its inputs or their proxies')} {permission}"), Facts(judged)]
    protected = phrases.listed(training.protected_inputs) or "None of the policy's attributes"
    if others := [
        name for name in training.features if sounds_protected(name) and name not in training.protected_inputs
    ]:
        protected += f". It does read {phrases.listed(others)}, which may be protected too, and which no rule covers"
    facts: list[tuple[str, Cell]] = [
        ("Method", method(training)),
        ("Inputs", phrases.listed(training.features, 80)),
        ("Protected inputs", f"{protected}. {permission}"),
    ]
    screening = training.screening
    if not screening.proxies:
        facts.append(("Proxies", "No single input was found to predict a protected attribute that can be shown."))
    columns = ["Input", "Predicts", "Strength"]
    strength = "Strength is the AUROC of the input alone: 0.5 is no better than guessing, and 1 is perfect."
    proxies, leaks = (
        [[a.feature, a.target + (f": {a.value}" if a.value else ""), f"{a.strength:.2f}"] for a in found[:_MOST_ROWS]]
        for found in (screening.proxies, screening.accepted_leaks)
    )
    cutoffs = [[title, phrases.decimal(cutoff)] for title, cutoff in training.cutoffs.items()]
    binary = len(evaluation.decision.classes) == 2
    use = f"A score at or above the cut-off is {Vocabulary.of(card).predicted}."
    use = use if binary else "Each class's score is multiplied by this."
    if evaluation.infers_groups:
        use = f"{INFERRED} “Pooled” is the cut-off for a person of average likelihoods."
    elif any(title.startswith("pooled") for title in training.cutoffs):
        use += " “Pooled” is for people whose group has none of its own."
    return [
        Facts(facts),
        Table("Cut-offs", ["Applies to", "Cut-off" if binary else "Factor"], cutoffs[:_MOST_ROWS], note=use),
        Table("Inputs that stand in for a protected attribute", columns, proxies, note=strength),
        Table("Inputs that may give the answer away, kept by the team", columns, leaks, note=strength),
    ]


def _explanations(explanations: Explanations) -> list[Block]:
    figures = []
    for whole in (item for item in explanations.attributions if item.attribute is None):
        effects = [(effect.feature, effect.mean_absolute) for effect in whole.effects[:_MOST_FEATURES]]
        kind = f"Mean {whole.unit}" if whole.is_attention else f"Mean size of SHAP value, in {whole.unit}"
        caption = f"{kind}, towards “{whole.explained_class}”. A longer bar means more influence on the result."
        figures.append(Figure(charts.bars(effects, description=f"{kind}, led by {_leading(whole)}"), caption))
    rows = [
        [
            "Everyone" if a.attribute is None else full_title(a.attribute, a.group),
            a.explained_class,
            _leading(a),
        ]
        for a in explanations.attributions[:_MOST_ROWS]
    ]
    table = Table("The most influential inputs", ["Group", "Towards", "Inputs, with their mean influence"], rows)
    corrected = _corrected(explanations.corrected) if explanations.corrected else []
    return [Gallery(figures[:_MOST_PLOTS]), table, *corrected, Bullets(explanations.notes)]


def _leading(attribution: Attribution) -> str:
    return phrases.listed([f"{effect.feature} ({effect.mean_absolute:.2g})" for effect in attribution.effects[:4]])


def _corrected(corrected: CorrectedCases) -> list[Block]:
    clear = [shift for shift in corrected.shifts if shift.adjusted_p is not None and shift.adjusted_p < _SIGNIFICANT]
    clear.sort(key=lambda shift: -abs(shift.after - shift.before))
    rows: list[list[Cell]] = [
        [
            Value(s.feature, f"{s.attribute}: {s.group}, {s.cases} {ERRORS[s.error]}"),
            phrases.decimal(s.before),
            phrases.decimal(s.after),
        ]
        for s in clear[:_MOST_FEATURES]
    ]
    note = "Mean LIME weight towards the right answer. These are the largest changes that chance does not explain."
    distances = [
        Text(
            f"On the {ERRORS[item.error]} that mitigation put right, the distance between the explanations of the "
            f"{item.attribute} groups went from {item.distance_before:.2f} to {item.distance_after:.2f} (0 is alike)."
        )
        for item in corrected.convergence
        if item.distance_before is not None and item.distance_after is not None
    ]
    table = Table("How the reasons changed where it put things right", ["Input", "Before", "After"], rows, True, note)
    return [table, *distances, *([Text(corrected.caveat, "aside")] if corrected.caveat else [])]
