"""Whom the model serves worst, in plain words with counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.phrases import Group
from fairgate.cards.vocabulary import Vocabulary
from fairgate.gate.decision import Estimate, GroupResult
from fairgate.metrics.catalogue import METRICS
from fairgate.pages import Block, Text


@dataclass(frozen=True)
class _Measure:
    metric: str
    verb: str
    higher_is_better: bool


_NOTICEABLE = 0.02
_WIDEST = 0.5  # of an interval: a rate on a handful of cases singles out no group
_FOUND = _Measure("sensitivity", "finds", True)
_WRONGLY_FLAGGED = _Measure("false_positive_rate", "wrongly flags", False)
_BEHIND = {
    **dict.fromkeys(("equal_opportunity_difference", "false_negative_rate_ratio"), _FOUND),
    **dict.fromkeys(("false_positive_rate_difference", "false_positive_rate_ratio"), _WRONGLY_FLAGGED),
}


def worst_served(card: Card) -> list[Block]:
    decision = card.evaluation.decision
    if decision.is_regression:
        return _by_amounts(card)
    # Where being flagged is the bad outcome, the harm is a wrong flag; otherwise it is a missed case.
    flag_is_good = decision.positive_is_favourable
    measures = [_FOUND, _WRONGLY_FLAGGED] if flag_is_good else [_WRONGLY_FLAGGED, _FOUND]
    groups = phrases.all_groups(decision)
    single = [group for group in groups if len(group.columns) == 1]
    measures = [measure for measure in measures if _extremes(single, measure)]
    measures = measures or [_Measure("selection_rate", "selects", flag_is_good)]

    blocks: list[Block] = []
    if pair := _extremes(single, measures[0]):
        blocks.append(Text(_sentence(card, measures[0], pair), "lead"))
        blocks.append(Text(_certainty(card, measures[0], pair), "aside"))
        blocks += [Text(_sentence(card, other, _extremes(single, other))) for other in measures[1:]]
        crossed = _extremes([group for group in groups if len(group.columns) > 1], measures[0])
        if crossed and _badness(crossed[0], measures[0]) >= _badness(pair[0], measures[0]) + _NOTICEABLE:
            blocks.append(Text(f"An intersection fares worse still. {_sentence(card, measures[0], crossed[:1])}"))
            blocks.append(Text(_certainty(card, measures[0], crossed[:1]), "aside"))
    else:
        blocks.append(Text("No group has enough people for its results to be shown.", "lead"))
    if unseen := {(group.attribute, group.group) for group in decision.concealed if not group.metrics}:
        subject = phrases.plural(len(unseen), "group or intersection", "groups or intersections")
        blocks.append(Text(f"The figures of {subject} are withheld for privacy, and may be worse than these."))
    return blocks


def side_by_side(card: Card, metric: str, pair: Sequence[Group]) -> str | None:
    """The two groups' own figures behind a check, the worse first, where those can be told in a sentence."""
    if card.evaluation.decision.is_regression:
        is_told = all(_figure(group, "mean_absolute_error") for group in pair) and METRICS[metric].needs[0] == "labels"
        return " ".join(_told(card, group) for group in pair) if is_told else None
    measure = _BEHIND.get(metric)
    if measure is None or any(_rate(group, measure).value is None for group in pair):
        return None
    return _sentence(card, measure, sorted(pair, key=lambda group: -_badness(group, measure)))


def _figure(group: Group, metric: str) -> float:
    return group.metrics.get(metric, Estimate()).value or 0


def _told(card: Card, group: Group) -> str:
    predicted, residual, error = (
        _figure(group, name) for name in ("mean_prediction", "mean_residual", "mean_absolute_error")
    )
    return (
        f"For {phrases.people_of(card, group)} it predicts {phrases.amount(predicted)} on average, which is "
        f"{phrases.amount(abs(residual))} too {'little' if residual > 0 else 'much'}, and its typical error is "
        f"{phrases.amount(error)}."
    )


def _by_amounts(card: Card) -> list[Block]:
    single = [group for group in phrases.all_groups(card.evaluation.decision) if len(group.columns) == 1]
    if not (
        groups := sorted(
            (g for g in single if _figure(g, "mean_absolute_error")), key=lambda g: _figure(g, "mean_absolute_error")
        )
    ):
        return [Text("No group has enough labelled people for its results to be shown.", "lead")]
    worst, best = groups[-1], next(group for group in groups if group.attribute == groups[-1].attribute)
    return [Text(_told(card, worst), "lead"), *[Text(_told(card, best))] * (best is not worst)]


def _rate(group: Group, measure: _Measure) -> Estimate:
    return group.metrics.get(measure.metric, Estimate())


def _badness(group: Group, measure: _Measure) -> float:
    return (_rate(group, measure).value or 0) * (-1 if measure.higher_is_better else 1)


def _extremes(groups: Sequence[Group], measure: _Measure) -> list[Group]:
    """The worst-served group, then the best-served of the same attribute if there is another."""
    measured = [
        group
        for group in groups
        if (rate := _rate(group, measure)).value is not None and (rate.high or 0) - (rate.low or 0) <= _WIDEST
    ]
    tables = [sorted(table, key=lambda g: -_badness(g, measure)) for table in phrases.by_table(measured).values()]

    def concern(table: list[Group]) -> float:
        # Classes differ in difficulty for everyone, so among them it is the gap that counts.
        return _badness(table[0], measure) - (0 if table[0].class_ is None else _badness(table[-1], measure))

    worst = max(tables, key=concern, default=[])
    return worst[:1] + worst[1:][-1:]


def _in_hundred(group: Group, measure: _Measure) -> str:
    return f"{'' if isinstance(group, GroupResult) else 'about '}{100 * (_rate(group, measure).value or 0):.0f}"


def _sentence(card: Card, measure: _Measure, groups: Sequence[Group]) -> str:
    worst = groups[0]
    opening = f"Of 100 {phrases.people_of(card, worst)}{_condition(card, measure, worst.class_)}"
    others = "".join(f"; of 100 {phrases.people_of(card, best)}, {_in_hundred(best, measure)}" for best in groups[1:])
    if (words := Vocabulary.of(card)).is_clinical:
        return f"{opening} it {measure.verb} {_in_hundred(worst, measure)}{others}."
    how = {_FOUND: "rightly ", _WRONGLY_FLAGGED: "wrongly "}.get(measure, "")
    return f"{opening.rstrip(',')}, {_in_hundred(worst, measure)} are {how}{words.predicted}{others}."


def _condition(card: Card, measure: _Measure, class_: str | None) -> str:
    evaluation = card.evaluation
    outcome = None if class_ else evaluation.prose.outcome
    value = f"“{class_ or evaluation.decision.positive}”"
    if measure == _FOUND:
        return f" {outcome}" if outcome else f" whose {evaluation.label} is {value},"
    if measure == _WRONGLY_FLAGGED:
        if outcome and outcome.startswith("with "):
            return f" without {outcome.removeprefix('with ')}"
        return f" whose {evaluation.label} is not {value},"
    return f", for {value},"


def _certainty(card: Card, measure: _Measure, groups: Sequence[Group]) -> str:
    parts, weighted = [], False
    for group in groups:
        rate, who = _rate(group, measure), phrases.people_of(card, group)
        if isinstance(group, GroupResult) and group.is_probable:
            who = f"estimates for {who}"
        elif isinstance(group, GroupResult):
            bases = {_FOUND: (group.tp, group.tp + group.fn), _WRONGLY_FLAGGED: (group.fp, group.fp + group.tn)}
            hits, total = bases.get(measure, (group.selected, group.rows))
            weighted |= not math.isclose(hits, total * (rate.value or 0), abs_tol=1e-6)
            who = f"{hits:,} of {total:,} {who if group.rows == group.people else f'rows for {who}'}"
        else:
            who = f"rounded figures for {who}"
        if rate.low is not None and rate.high is not None:
            who += f" (likely range {100 * rate.low:.0f} to {100 * rate.high:.0f} in 100)"
        parts.append(who)
    return f"That rests on {' and '.join(parts)}." + " The rates are weighted; the counts are not." * weighted
