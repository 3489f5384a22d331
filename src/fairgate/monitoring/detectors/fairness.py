"""Alerts on the policy's figures: past a limit, or away from their values at promotion."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from fairgate.gate import wording
from fairgate.gate.checks.label_coverage import completions, unevenly_missing
from fairgate.gate.decision import Comparison
from fairgate.metrics.catalogue import METRICS
from fairgate.monitoring.detectors.context import BudgetShare, DetectorContext
from fairgate.monitoring.detectors.e_process import (
    Episode,
    NullHypothesis,
    Series,
    allocate_alpha,
    end_of,
    find_episodes,
    gather,
)
from fairgate.monitoring.detectors.metric_series import GroupSeries, MetricSeries
from fairgate.monitoring.detectors.spans import Spans
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.windows import DAY
from fairgate.privacy.names import public_name
from fairgate.records.monitoring import Alert, AlertKind

UNKNOWN_SHARE = "unknown_share"
UNEVEN_LABELS = "uneven_labels"
_PATIENCE = 30 * DAY  # how long a drift that looks like a breach waits to be shown one


def limit_hypotheses(context: DetectorContext, all_series: Sequence[MetricSeries]) -> list[NullHypothesis]:
    """That every figure is inside its limits."""
    history = context.history
    hypotheses = [hypothesis for series in all_series for hypothesis in series.hypotheses(*series.bound_rule.limits)]
    rows = history.by_window()
    for attribute in history.evidence.attributes:
        if (unknown := history.by_group(attribute).get(None)) is None:
            unknown = np.zeros((len(history), 1))
        hypotheses.append(
            NullHypothesis(attribute, ((-1, Series(unknown[:, 0], rows)),), -context.policy.max_unknown_share)
        )
    return allocate_alpha(hypotheses, context.budget(BudgetShare.BREACH))


def promotion_hypotheses(context: DetectorContext, all_series: Sequence[MetricSeries]) -> list[NullHypothesis]:
    """That every figure is inside the interval which the held-out rows gave it."""
    decision = context.baseline.decision
    known = [each for each in all_series if not each.spans and all(side.promoted.any() for side in each.sides)]
    if not decision or not known:
        return []
    alpha = context.chance(BudgetShare.PROMOTION_SAMPLE) / (2 * max(len(known), len(decision.checks)))
    hypotheses: list[NullHypothesis] = []
    for series in known:
        _, (low,), (high,) = series.measure([side.promoted for side in series.sides], alpha)
        least, most = series.bound_rule.limits.ends
        # A bound beyond the limit is the limit's to guard, and a group that is better served is no news.
        better = series.metric.ideal if series.metric.contrast is None else None
        hypotheses += series.hypotheses(
            low if low > least and better != 0 else None, high if high < most and better != 1 else None
        )
    return allocate_alpha(hypotheses, context.budget(BudgetShare.DRIFT))


def figure_alerts(context: DetectorContext, all_series: Sequence[MetricSeries], store: Store) -> list[Alert]:
    claims = limit_hypotheses(context, all_series)
    past_limits = find_episodes([claim for claim in claims if claim.terms])
    past_limits += _in_spans([claim for claim in claims if not claim.terms], store)
    past_limits.sort(key=lambda episode: episode.raised)
    return alerts_of(context, past_limits, find_episodes(promotion_hypotheses(context, all_series)))


def _in_spans(claims: Sequence[NullHypothesis], store: Store) -> list[Episode]:
    """An episode ends when a span that began after its alert is shown to be inside the limits."""
    if not claims:
        return []
    spans: Spans = claims[0].about[0].spans
    stakes = np.asarray(claims[0].stakes)
    by_check = {
        ((c := claim.about[0].check).bound_rule, c.class_place, c.row, claim.about[1]): claim for claim in claims
    }
    rules = list(dict.fromkeys(key[:2] for key in by_check))
    episodes: list[Episode] = []
    latest: dict[tuple[object, ...], int] = {}
    for look in spans.looks():
        alpha = float(stakes[look.until] * look.share)
        for place, row, stratum, sign in spans.outside(rules, look, alpha, store):
            last = episodes[latest[key]] if (key := (place, row, stratum, sign)) in latest else None
            if last is None or (last.ended is not None and look.since > last.ended):
                series = (claim := by_check[*rules[place], row, sign]).about[0]
                about = replace(series, check=replace(series.check, stratum=stratum)), sign
                latest[key] = len(episodes)
                episodes.append(Episode(replace(claim, about=about), look.since, look.until))
        for at in (at for at in latest.values() if episodes[at].ended is None and episodes[at].raised < look.since):
            gauge = _gauge(episodes[at])
            if (
                gauge.check
                and gauge.bound_rule.limits.hold(spans.figure(gauge.check, look.since, look.until, alpha))[0]
            ):
                episodes[at] = replace(episodes[at], ended=look.until)
    return episodes


def alerts_of(context: DetectorContext, past_limits: Sequence[Episode], drifting: Sequence[Episode]) -> list[Alert]:
    alerts = [_unknown_alert(context, episode) for episode in past_limits if isinstance(episode.hypothesis.about, str)]
    breaches = [_facing(episode) for episode in past_limits if not isinstance(episode.hypothesis.about, str)]
    doubted = [episode for episode in breaches if _rests_on_uneven_labels(episode)]
    breaches = [episode for episode in breaches if not any(episode is other for other in doubted)]
    alerts += [_doubt_alert(context, run) for run in gather(doubted, lambda run, episode: True)]
    drifting = [episode for episode in drifting if not _rests_on_uneven_labels(episode, at_all=True)]
    drifts = [held for episode in drifting for held in _as_drift(context, _facing(episode), breaches)]
    drifts.sort(key=lambda episode: episode.raised)
    alerts += [_alert(context, "breach", run) for run in gather(breaches, _same_event)]
    return alerts + [_alert(context, "drift", run) for run in gather(drifts, _same_event)]


def _gauge(episode: Episode) -> MetricSeries:
    series: MetricSeries = episode.hypothesis.about[0]
    return series


def _facing(episode: Episode) -> Episode:
    """Where there is no reference, the alert is about the group that has become worse off."""
    series, sign = episode.hypothesis.about
    lower_is_better = any((m.parts, m.contrast, m.ideal) == (series.metric.parts, None, 0) for m in METRICS.values())
    if not series.is_reversible or (sign == 1) != lower_is_better:
        return episode
    return replace(
        episode, hypothesis=replace(episode.hypothesis, about=(replace(series, sides=series.sides[::-1]), -sign))
    )


def _rests_on_uneven_labels(episode: Episode, at_all: bool = False) -> bool:
    """Whether labels that are missing unevenly could be all that puts the figure past its limit, then and since."""
    series = _gauge(episode)
    if "labels" not in series.metric.needs:
        return False

    def explains(peers: list[GroupSeries], span: slice) -> bool:
        outcomes = np.array([side.outcomes[span].sum(axis=0) for side in peers])
        if not (shares := unevenly_missing(outcomes)).any():
            return False
        if series.spans:
            return True
        filled = completions(outcomes, shares)
        extremes = [filled[:, peers.index(side)] if series.attribute else filled.sum(axis=1) for side in series.sides]
        value = series.measure([np.array(rows) for rows in zip(*product(*extremes), strict=True)]).value
        least, most = series.bound_rule.limits.ends
        return at_all or not ((value < least).all() or (value > most).all())

    spans = slice(episode.since, episode.raised + 1), slice(episode.since, episode.ended)
    return all(any(explains(peers, span) for peers in series.peers) for span in spans)


def _doubt_alert(context: DetectorContext, run: list[Episode]) -> Alert:
    first, series = run[0], _gauge(run[0])
    message = (
        f"On the rows that have a label, {wording.metric_title(series.metric.name)} has been outside its limit "
        f"since about {context.history.name(first.since)}. Labels are missing so unevenly, by group or by decision, "
        "that this alone could explain it, so it is not called a breach. Label a random sample of the rows."
    )
    return context.alert("feed_fault", message, first.since, first.raised, end_of(run), metric=UNEVEN_LABELS)


def _same_figure(one: MetricSeries, other: MetricSeries) -> bool:
    return (one.metric.name, one.attribute, one.class_) == (other.metric.name, other.attribute, other.class_)


def _same_event(run: list[Episode], episode: Episode) -> bool:
    """One group that moves breaks the limit against many others, and that is one alert."""
    first, series = _gauge(run[0]), _gauge(episode)
    same_reference = series.bound_rule.partition.reference is None and first.sides[-1] is series.sides[-1]
    return _same_figure(first, series) and (first.sides[0] is series.sides[0] or same_reference)


def _as_drift(context: DetectorContext, episode: Episode, breaches: Sequence[Episode]) -> Iterator[Episode]:
    """A drift is told once its estimate is inside the limits or patience runs out, unless a breach comes first."""
    series, history = _gauge(episode), context.history
    waited = (history.numbers - history.numbers[episode.raised]) * history.window.seconds
    slots = np.flatnonzero(waited >= 0)[: np.count_nonzero((waited >= 0) & (waited < _PATIENCE)) + 1]
    so_far = [side.outcomes[episode.since :].cumsum(axis=0)[slots - episode.since] for side in series.sides]
    due = slots[(series.bound_rule.limits.room(series.measure(so_far).value) >= 0) | (waited[slots] >= _PATIENCE)]
    if not len(due) or (episode.ended is not None and due[0] >= episode.ended):
        return
    for breach in breaches:
        overlaps = breach.raised <= due[0] and (breach.ended is None or breach.ended > episode.raised)
        if overlaps and _same_event([breach], episode):
            return
    yield replace(episode, raised=int(due[0]))


def comparison(context: DetectorContext, series: MetricSeries, since: int, until: int) -> Comparison:
    """The figure over these windows, both included, as it may be shown."""
    names = [
        public_name(context.policy, series.attribute, side.name, side.rows[: until + 1].sum()) for side in series.sides
    ]
    [(value, low, high)] = series.over([(since, until + 1)])
    return Comparison(
        metric=series.metric.name,
        scope=series.bound_rule.scope,
        attribute=series.attribute,
        within=series.bound_rule.rule.within,
        stratum=series.check and series.check.stratum,
        group=names[0] if series.bound_rule.scope in ("pair", "group") else None,
        reference=names[-1] if len(names) > 1 else None,
        class_=series.class_,
        value=value,
        low=low,
        high=high,
    )


def _alert(context: DetectorContext, kind: AlertKind, run: list[Episode]) -> Alert:
    first, series = run[0], _gauge(run[0])
    now = comparison(context, series, first.since, first.raised)
    subject = wording.capitalized(wording.subject_of(now))
    start, limits = context.history.name(first.since), wording.limits_in_words(*series.bound_rule.limits)
    figure = (
        "The rows are too few to show a figure"
        if now.low is None
        else f"From then to this alert it was {wording.figure(now)}"
    )
    if kind == "breach":
        message = f"{subject} broke its limit, probably from {start}. {figure}; the policy allows {limits}."
    else:
        promoted = [side.promoted for side in series.sides]
        then = f" of {series.measure(promoted).value[0]:z.3f}" if series.fewest_rows(promoted) >= context.fewest else ""
        message = (
            f"{subject} has drifted from its value at promotion{then}, probably from {start}. {figure}. "
            f"It is not shown to break the limit, {limits}."
        )
    about = now.model_dump(include={"metric", "attribute", "group", "reference", "class_"})
    return context.alert(kind, message, first.since, first.raised, end_of(run), series.sides[0].name or "", **about)


def _unknown_alert(context: DetectorContext, episode: Episode) -> Alert:
    message = (
        f"More than {context.policy.max_unknown_share:.3g} of the rows, which is all that the policy allows, have had "
        f"no value for {episode.hypothesis.about}, probably from {context.history.name(episode.since)}."
    )
    times = episode.since, episode.raised, episode.ended
    return context.alert("breach", message, *times, metric=UNKNOWN_SHARE, attribute=episode.hypothesis.about)
