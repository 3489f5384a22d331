"""What else was tried, and how the chosen model was made."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.gate.wording import metric_title
from fairgate.pages import (
    Block,
    Bullets,
    Cell,
    Figure,
    Gallery,
    Missing,
    Section,
    Table,
    Text,
    Value,
    charts,
)
from fairgate.policy.model import Policy
from fairgate.records.training import Candidate, TrainingReport

_LEARNERS = {"xgboost": "XGBoost", "svc": "A support vector classifier"}
_MOST_PLOTS = 4


def tried_section(card: Card) -> Section:
    return Section("What else was tried?", tried(card))


def method(training: TrainingReport) -> str:
    chosen = next((candidate for candidate in training.candidates if candidate.name == training.chosen), None)
    if chosen is None:
        return training.chosen
    mitigation = "no mitigation" if chosen.mitigation == "none" else f"the mitigation “{chosen.mitigation}”"
    own = f"The team's own estimator, {chosen.learner}," * (".py:" in chosen.learner)
    return (
        f"{own or _LEARNERS.get(chosen.learner) or phrases.words(chosen.learner)} with {mitigation.replace('_', ' ')}"
    )


def tried(card: Card) -> list[Block]:
    training = card.evaluation.training
    if training is None:
        return [Text(phrases.ELSEWHERE.format("other candidates"))]
    aim = "lowest cost" if training.objective == "cost" else f"best {metric_title(training.objective)}"
    summary = (
        f"The search measured {phrases.plural(len(training.candidates), 'candidate')} on the training rows, each row "
        f"predicted by a fit that had not seen it. The aim was the {aim} among those "
        "likely to pass. No row is judged by a model that it helped to choose."
    )
    columns = ["Candidate", "Balanced accuracy", "Accuracy", "Forecast chance of passing"]
    rows = [_candidate(number, each, training) for number, each in enumerate(_ranked(training), 1)]
    note = "A candidate is on the frontier if no other is both more accurate and as likely to pass."
    table = Table("Candidates", columns, rows, figures=True, note=note)
    guide = "These are forecasts from the training rows, so they differ from the gate's figures above."
    return [
        Text(summary),
        Gallery(_trade_offs(training, card.evaluation.policy), guide),
        table,
        Bullets(training.notes),
    ]


def _ranked(training: TrainingReport) -> list[Candidate]:
    return sorted(training.candidates, key=lambda c: (c.name != training.chosen, -(c.balanced_accuracy or 0)))


def _candidate(number: int, candidate: Candidate, training: TrainingReport) -> list[Cell]:
    roles = {training.baseline: "the plain model", training.chosen: "✓ chosen"}
    remarks = (roles.get(candidate.name), "on the frontier" if candidate.on_frontier else None)
    name = Value(f"{number}. {candidate.name}", ", ".join(filter(None, remarks)))
    if candidate.balanced_accuracy is None:
        return [name, Missing(candidate.dropped or "Not measured")]
    accuracy, chance = candidate.accuracy, candidate.pass_probability
    return [
        name,
        phrases.percent(candidate.balanced_accuracy),
        phrases.NOT_RECORDED if accuracy is None else phrases.percent(accuracy),
        phrases.NOT_RECORDED if chance is None else phrases.whole_percent(chance),
    ]


def _trade_offs(training: TrainingReport, policy: Policy) -> list[Figure]:
    """Accuracy against each rule's worst value, and against the chance of passing them all."""
    measured = [candidate for candidate in _ranked(training) if candidate.balanced_accuracy is not None]
    axes: list[tuple[str, charts.Limits, list[float | None]]] = [
        (
            f"{phrases.title(rule.metric)}, worst group",
            (rule.min, rule.max),
            [c.worst.get(rule.metric) for c in measured],
        )
        for rule in {rule.metric: rule for rule in policy.rules if rule.limits}.values()
    ][: _MOST_PLOTS - 1]
    axes.append(("Forecast chance of passing", (None, None), [candidate.pass_probability for candidate in measured]))
    figures = []
    for title, limits, values in axes:
        series: dict[str, list[charts.Point]] = {"Other candidates": [], "Plain model": [], "Chosen": []}
        for number, (candidate, value) in enumerate(zip(measured, values, strict=True), 1):
            role = {training.baseline: "Plain model", training.chosen: "Chosen"}.get(candidate.name, "Other candidates")
            series[role] += (
                [] if value is None else [charts.Point(value, candidate.balanced_accuracy or 0, name=str(number))]
            )
        if any(series.values()):
            caption = f"Balanced accuracy against {title[0].lower()}{title[1:]}, numbered as in the table."
            chart = charts.plot(
                series,
                x_title=title,
                y_title="Balanced accuracy",
                x_limits=limits,
                description=caption,
                x_range=(0, 1) if limits == (None, None) else None,
            )
            figures.append(Figure(chart, caption + " The shaded range is allowed." * (limits != (None, None))))
    return figures
