"""Alerts on the policy's figures: past a limit, or away from their values at promotion."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from fairgate.gate import wording
from fairgate.gate.decision import Comparison
from fairgate.gate.findings import plain
from fairgate.gate.label_coverage import completions, unevenly_missing
from fairgate.metrics.catalogue import METRICS
from fairgate.monitoring.gauges import Gauge, Side
from fairgate.monitoring.scene import Scene, Share
from fairgate.monitoring.sequential import Claim, Episode, Series, end_of, find_episodes, fund, gather
from fairgate.monitoring.windows import DAY
from fairgate.records.monitoring import Alert, AlertKind

UNKNOWN_SHARE = "unknown_share"
UNEVEN_LABELS = "uneven_labels"
_PATIENCE = 30 * DAY  # how long a drift that looks like a breach waits to be shown one


def limit_claims(scene: Scene, gauges: Sequence[Gauge]) -> list[Claim]:
    """That every figure is inside its limits."""
    history = scene.history
    claims = [claim for gauge in gauges for claim in gauge.claims(*gauge.trial.limits)]
    rows = history.by_window()
    for attribute in history.attributes:
        if (unknown := history.by_group(attribute).get(None)) is None:
            unknown = np.zeros((len(history), 1))
        claims.append(Claim(attribute, ((-1, Series(unknown[:, 0], rows)),), -scene.policy.max_unknown_share))
    return fund(claims, scene.budget(Share.BREACH))


def promotion_claims(scene: Scene, gauges: Sequence[Gauge]) -> list[Claim]:
    """That every figure is inside the interval which the held-out rows gave it."""
    decision = scene.baseline.decision
    known = [gauge for gauge in gauges if all(side.promoted.any() for side in gauge.sides)]
    if not decision or not known:
        return []
    alpha = scene.chance(Share.PROMOTION_SAMPLE) / (2 * max(len(known), len(decision.checks)))
    claims: list[Claim] = []
    for gauge in known:
        _, (low,), (high,) = gauge.measure([side.promoted for side in gauge.sides], alpha)
        least, most = gauge.trial.limits.ends
        # A bound beyond the limit is the limit's to guard, and a group that is better served is no news.
        better = gauge.metric.ideal if gauge.metric.contrast is None else None
        claims += gauge.claims(
            low if low > least and better != 0 else None, high if high < most and better != 1 else None
        )
    return fund(claims, scene.budget(Share.DRIFT))


def figure_alerts(scene: Scene, gauges: Sequence[Gauge]) -> list[Alert]:
    return alerts_of(scene, find_episodes(limit_claims(scene, gauges)), find_episodes(promotion_claims(scene, gauges)))


def alerts_of(scene: Scene, past_limits: Sequence[Episode], drifting: Sequence[Episode]) -> list[Alert]:
    alerts = [_unknown_alert(scene, episode) for episode in past_limits if isinstance(episode.claim.about, str)]
    breaches = [_facing(episode) for episode in past_limits if not isinstance(episode.claim.about, str)]
    doubted = [episode for episode in breaches if _rests_on_uneven_labels(episode)]
    breaches = [episode for episode in breaches if not any(episode is other for other in doubted)]
    alerts += [_doubt_alert(scene, run) for run in gather(doubted, lambda run, episode: True)]
    drifting = [episode for episode in drifting if not _rests_on_uneven_labels(episode, at_all=True)]
    drifts = [held for episode in drifting for held in _as_drift(scene, _facing(episode), breaches)]
    drifts.sort(key=lambda episode: episode.raised)
    alerts += [_alert(scene, "breach", run) for run in gather(breaches, _same_event)]
    return alerts + [_alert(scene, "drift", run) for run in gather(drifts, _same_event)]


def _gauge(episode: Episode) -> Gauge:
    gauge: Gauge = episode.claim.about[0]
    return gauge


def _facing(episode: Episode) -> Episode:
    """Where there is no reference, the alert is about the group that has become worse off."""
    gauge, sign = episode.claim.about
    lower_is_better = any((m.parts, m.contrast, m.ideal) == (gauge.metric.parts, None, 0) for m in METRICS.values())
    if not gauge.is_reversible or (sign == 1) != lower_is_better:
        return episode
    return replace(episode, claim=replace(episode.claim, about=(replace(gauge, sides=gauge.sides[::-1]), -sign)))


def _rests_on_uneven_labels(episode: Episode, at_all: bool = False) -> bool:
    """Whether labels that are missing unevenly could be all that puts the figure past its limit, then and since."""
    gauge = _gauge(episode)
    if "labels" not in gauge.metric.needs:
        return False

    def explains(peers: list[Side], span: slice) -> bool:
        outcomes = np.array([side.outcomes[span].sum(axis=0) for side in peers])
        if not (shares := unevenly_missing(outcomes)).any():
            return False
        filled = completions(outcomes, shares)
        extremes = [filled[:, peers.index(side)] if gauge.attribute else filled.sum(axis=1) for side in gauge.sides]
        value = gauge.measure([np.array(rows) for rows in zip(*product(*extremes), strict=True)]).value
        least, most = gauge.trial.limits.ends
        return at_all or not ((value < least).all() or (value > most).all())

    spans = slice(episode.since, episode.raised + 1), slice(episode.since, episode.ended)
    return all(any(explains(peers, span) for peers in gauge.peers) for span in spans)


def _doubt_alert(scene: Scene, run: list[Episode]) -> Alert:
    first, gauge = run[0], _gauge(run[0])
    message = (
        f"On the rows that have a label, {wording.metric_title(gauge.metric.name)} has been outside its limit "
        f"since about {scene.history.name(first.since)}. Labels are missing so unevenly, by group or by decision, "
        "that this alone could explain it, so it is not called a breach. Label a random sample of the rows."
    )
    return scene.alert("feed_fault", message, first.since, first.raised, end_of(run), metric=UNEVEN_LABELS)


def _same_figure(one: Gauge, other: Gauge) -> bool:
    return (one.metric.name, one.attribute, one.class_) == (other.metric.name, other.attribute, other.class_)


def _same_event(run: list[Episode], episode: Episode) -> bool:
    """One group that moves breaks the limit against many others, and that is one alert."""
    first, gauge = _gauge(run[0]), _gauge(episode)
    same_reference = gauge.trial.partition.reference is None and first.sides[-1] is gauge.sides[-1]
    return _same_figure(first, gauge) and (first.sides[0] is gauge.sides[0] or same_reference)


def _as_drift(scene: Scene, episode: Episode, breaches: Sequence[Episode]) -> Iterator[Episode]:
    """A drift is told once its estimate is inside the limits or patience runs out, unless a breach comes first."""
    gauge, history = _gauge(episode), scene.history
    waited = (history.numbers - history.numbers[episode.raised]) * history.window.seconds
    slots = np.flatnonzero(waited >= 0)[: np.count_nonzero((waited >= 0) & (waited < _PATIENCE)) + 1]
    so_far = [side.outcomes[episode.since :].cumsum(axis=0)[slots - episode.since] for side in gauge.sides]
    due = slots[(gauge.trial.limits.room(gauge.measure(so_far).value) >= 0) | (waited[slots] >= _PATIENCE)]
    if not len(due) or (episode.ended is not None and due[0] >= episode.ended):
        return
    for breach in breaches:
        overlaps = breach.raised <= due[0] and (breach.ended is None or breach.ended > episode.raised)
        if overlaps and _same_event([breach], episode):
            return
    yield replace(episode, raised=int(due[0]))


def comparison(scene: Scene, gauge: Gauge, since: int, until: int) -> Comparison:
    """The figure over these windows, both included, as it may be shown."""
    outcomes = [side.outcomes[since : until + 1].sum(axis=0) for side in gauge.sides]
    names = [scene.shown(gauge.attribute, side.name, side.rows[: until + 1].sum()) for side in gauge.sides]
    value = low = high = None
    if gauge.fewest_rows(outcomes) >= scene.fewest:
        [(value, low, high)] = plain(gauge.measure(outcomes))
    return Comparison(
        metric=gauge.metric.name,
        scope=gauge.trial.scope,
        attribute=gauge.attribute,
        group=names[0] if gauge.attribute else None,
        reference=names[1] if len(names) > 1 else None,
        class_=gauge.class_,
        value=value,
        low=low,
        high=high,
    )


def _alert(scene: Scene, kind: AlertKind, run: list[Episode]) -> Alert:
    first, gauge = run[0], _gauge(run[0])
    now = comparison(scene, gauge, first.since, first.raised)
    subject = wording.capitalized(wording.subject_of(now))
    start, limits = scene.history.name(first.since), wording.limits_in_words(*gauge.trial.limits)
    figure = (
        "The rows are too few to show a figure"
        if now.low is None
        else f"From then to this alert it was {wording.figure(now)}"
    )
    if kind == "breach":
        message = f"{subject} broke its limit, probably from {start}. {figure}; the policy allows {limits}."
    else:
        promoted = [side.promoted for side in gauge.sides]
        then = f" of {gauge.measure(promoted).value[0]:z.3f}" if gauge.fewest_rows(promoted) >= scene.fewest else ""
        message = (
            f"{subject} has drifted from its value at promotion{then}, probably from {start}. {figure}. "
            f"It is not shown to break the limit, {limits}."
        )
    about = now.model_dump(include={"metric", "attribute", "group", "reference", "class_"})
    return scene.alert(kind, message, first.since, first.raised, end_of(run), gauge.sides[0].name or "", **about)


def _unknown_alert(scene: Scene, episode: Episode) -> Alert:
    message = (
        f"More than {scene.policy.max_unknown_share:.3g} of the rows, which is all that the policy allows, have had "
        f"no value for {episode.claim.about}, probably from {scene.history.name(episode.since)}."
    )
    times = episode.since, episode.raised, episode.ended
    return scene.alert("breach", message, *times, metric=UNKNOWN_SHARE, attribute=episode.claim.about)
