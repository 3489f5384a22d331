"""False alarms and delays of the monitor on simulated years, beside three simple methods.

Only the counts are simulated. They go through the product's own claims, budget and sequential statistic.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
from scipy.special import ndtri

from benchmarks.harness import report
from fairgate import gate
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.data_drift import drift_claims
from fairgate.monitoring.detectors.data_quality import fault_alerts
from fairgate.monitoring.detectors.drift_columns import watched_columns
from fairgate.monitoring.detectors.e_process import Episode, find_episodes
from fairgate.monitoring.detectors.fairness import alerts_of, limit_hypotheses, promotion_hypotheses
from fairgate.monitoring.detectors.label_coverage import coverage_claims
from fairgate.monitoring.detectors.metric_series import build_series
from fairgate.monitoring.ingest.baseline import CODES, Baseline, TrainingSpread
from fairgate.monitoring.ingest.window_counts import NO_SCORE, WindowCounts
from fairgate.monitoring.ingest.windows import DAY, YEAR, Window
from fairgate.policy.attribute import Attribute
from fairgate.policy.model import Policy

PREVALENCE = 0.4
# Sensitivity and false positive rate. AT_LIMITS against BEST is exactly at all three limits of the default policy.
BEST, AT_LIMITS = (0.8, 0.3), (0.7, 0.2)
TYPICAL = (0.6, 0.1)  # selects 30%
CHANGE_DAY = 100
HELD_OUT, TRAINING = 3000, 7000  # rows of an average group
TENTHS = np.append(np.full(10, 0.1), np.zeros(CODES - 10))
SHIFTED = TENTHS + np.eye(CODES)[9] / 10 - np.eye(CODES)[0] / 10  # exactly the tolerated share has moved
SIMPLE = ("daily threshold", "daily test", "daily test corrected for 365 looks")


@dataclass(frozen=True)
class World:
    name: str
    rows: tuple[float, ...]  # a day, by group; the first group is the reference
    rates: tuple[tuple[float, float], ...]
    after: tuple[tuple[float, float], ...] | None = None  # the rates from CHANGE_DAY on
    window: str = "1d"
    every_pair: bool = False
    uneven: bool = False  # traffic varies from window to window
    seasonal: bool = False  # all rates rise and fall together, so there is no fixed figure at promotion
    labelled: float = 1.0  # the share of the reference's rows that get a label
    coverage_gap: float = 0.0
    effort: float = 1.0  # the share of the usual number of years


def scaled(rates: tuple[float, float], ratio: float) -> tuple[float, float]:
    return rates[0] * ratio, rates[1] * ratio


def at_limits(name: str, rows: tuple[float, ...], **options: object) -> World:
    rates = (BEST, *[AT_LIMITS] * (len(rows) - 1))
    return World(f"at the limits, {name}", rows, rates, **options)


def falling(name: str, groups: int, **options: object) -> World:
    """With no labels, so that only the selection rates can show it."""
    others = [TYPICAL] * (groups - 2)
    before, after = ((TYPICAL, scaled(TYPICAL, ratio), *others) for ratio in (0.9, 0.7))
    return World(name, (500,) * groups, before, after, labelled=0, **options)


UNEVEN_10 = tuple(2000 / 2.0**place for place in range(10))
FAIR = World("DI 0.9, 2 groups of 500", (500, 500), (TYPICAL, scaled(TYPICAL, 0.9)))
AT_LIMIT = at_limits("2 groups of 500", (500, 500))
QUIET_WORLDS = (
    FAIR,
    AT_LIMIT,
    at_limits("2 groups of 100,000", (1e5, 1e5)),
    at_limits("5 groups, uneven traffic", (3000, 600, 150, 40, 8), uneven=True, effort=0.5),
    at_limits("10 groups, uneven traffic", UNEVEN_10, uneven=True, effort=0.5),
    World("at the limits, 10 groups, every pair", UNEVEN_10, (BEST, AT_LIMITS) * 5, every_pair=True, effort=0.25),
    at_limits("groups of 2, 1 and 0.2 a day", (2, 1, 0.2), uneven=True),
    at_limits("seasonal rates", (500, 20, 0.5), uneven=True, seasonal=True),
    at_limits("uneven label coverage", (500, 500), labelled=0.8, coverage_gap=0.1),
    at_limits("hourly windows", (500, 50), window="1h", uneven=True, effort=0.1),
    at_limits("weekly windows", (500, 50, 5), window="1w", uneven=True),
    at_limits("monthly windows", (500, 50, 5), window="1mo", uneven=True),
)
FALLS = (
    falling("2 groups", 2),
    falling("10 groups", 10, effort=0.25),
    falling("10 groups, every pair", 10, every_pair=True, effort=0.25),
)


def _chances(rates: np.ndarray) -> np.ndarray:
    """Of (tp, fn, fp, tn), along the last axis."""
    sensitivity, false_positives = np.moveaxis(rates, -1, 0)
    positive = PREVALENCE * np.stack([sensitivity, 1 - sensitivity], -1)
    return np.concatenate([positive, (1 - PREVALENCE) * np.stack([false_positives, 1 - false_positives], -1)], -1)


def simulate(world: World, rng: np.random.Generator) -> DetectorContext:
    """One year of logs, with the samples that the model was trained and promoted on."""
    window, names = Window.parse(world.window), [f"g{place}" for place in range(len(world.rows))]
    days = np.arange(round(YEAR / window.seconds)) * window.seconds / DAY
    traffic = rng.lognormal(-0.32, 0.8, len(days)) if world.uneven else np.ones(len(days))
    expected = np.outer(traffic, world.rows) * window.seconds / DAY
    sizes = rng.poisson(expected) if world.uneven else expected.round().astype(int)
    rates = np.where((days >= CHANGE_DAY)[:, None, None], world.after or world.rates, world.rates)
    if world.seasonal:
        rates = rates * (0.7 + 0.3 * np.cos(days / 15))[:, None, None]
    everyone = rng.multinomial(sizes, _chances(rates))
    coverage = world.labelled - world.coverage_gap * (np.arange(len(names)) > 0)
    labelled = rng.binomial(everyone, coverage[:, None])
    counts = np.concatenate([labelled, everyone - labelled], axis=-1)[sizes.any(axis=1)]
    slot, cell, outcome = np.nonzero(counts)
    label, prediction = np.array([1, 1, 0, 0, *[gate.MISSING] * 4])[outcome], 1 - outcome % 2
    tallies = cell, label, prediction, counts[slot, cell, outcome]
    scores = {"score_bin": np.full(len(slot), NO_SCORE), "score_sum": np.zeros(len(slot))}
    evidence = gate.Evidence(("group",), tuple((name,) for name in names), ("0", "1"), *tallies, **scores, window=slot)
    first = window.number(datetime(2026, 1, 1, tzinfo=UTC))
    history = WindowCounts(window, first + np.flatnonzero(sizes.any(axis=1)), evidence, detailed=evidence)
    policy = Policy(attributes=[Attribute(name="group", reference=None if world.every_pair else names[0])])
    quiet = not (world.seasonal or world.after)
    return DetectorContext(history, policy, _baseline(world, history, policy, rng) if quiet else Baseline())


def _baseline(world: World, history: WindowCounts, policy: Policy, rng: np.random.Generator) -> Baseline:
    """Also gives the history two features: one that stays as it was, and one at the tolerance."""
    names, mix = [name for (name,) in history.evidence.cells], np.array(world.rows) / sum(world.rows)
    sizes = np.maximum(rng.multinomial(HELD_OUT * len(names), mix), 1)
    held_out = rng.multinomial(sizes, _chances(np.array(world.rates)))
    decision = gate.decide(gate.Evidence.from_confusion("group", dict(zip(names, held_out, strict=True))), policy)
    spreads = {}
    for name, rows, share in zip(names, history.by_group("group").values(), mix, strict=True):
        trained_on = int(TRAINING * len(names) * share)
        spreads["group", name] = [
            TrainingSpread(f, True, rng.multinomial(trained_on, TENTHS)) for f in ("still", "moved")
        ]
        sampled = np.minimum(rows, 5000).astype(int)
        history.profiles["group", name] = rng.multinomial(sampled, [TENTHS, SHIFTED]).astype(float)
    groups = {"group": dict(zip(names, sizes.tolist(), strict=True))}
    return Baseline("1", decision, groups=groups, spreads=spreads)


def years_of(world: World, years: int, seed: int, every_kind: bool) -> Iterator[tuple[DetectorContext, list[Episode]]]:
    """Years go through the statistic in batches, which changes no result."""
    rng = np.random.default_rng(seed)
    batch = 10 if len(world.rows) > 3 or world.window == "1h" else 50
    for start in range(0, years, batch):
        scenes = [simulate(world, rng) for _ in range(min(batch, years - start))]
        owners, by_length = {}, {}
        for context in scenes:
            all_series, _ = build_series(context)
            hypotheses = limit_hypotheses(context, all_series)
            if every_kind:
                hypotheses += promotion_hypotheses(context, all_series) + coverage_claims(context)
                hypotheses += drift_claims(context, watched_columns(context, None))
            owners |= dict.fromkeys(map(id, hypotheses), context)
            by_length.setdefault(len(context.history), []).extend(hypotheses)
        episodes = [episode for hypotheses in by_length.values() for episode in find_episodes(hypotheses)]
        for context in scenes:
            yield context, [episode for episode in episodes if owners[id(episode.hypothesis)] is context]


def simple_alarms(context: DetectorContext) -> np.ndarray:
    """For each simple method, the days on which it calls the second group's disparate impact too low."""
    by_group = context.history.by_group("group", context.history.evidence.prediction, 2)
    (rate, rows), (best, best_rows) = (
        (n[:, 1] / n.sum(axis=1), n.sum(axis=1)) for n in (by_group["g1"], by_group["g0"])
    )
    z = (rate - 0.8 * best) / np.sqrt(rate * (1 - rate) / rows + 0.8**2 * best * (1 - best) / best_rows)
    return z < np.array([0, ndtri(0.05), ndtri(0.05 / 365)])[:, None]


def false_alarm_share(world: World, years: int, seed: int = 0) -> float:
    """The share of years with an alarm of any kind."""
    simulated = years_of(world, years, seed, every_kind=True)
    return float(np.mean([bool(found or list(fault_alerts(context, None, None))) for context, found in simulated]))


def delays(world: World, years: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each year: days of data until the alert, the error of its start in days, and the number of alerts."""
    results = []
    for context, episodes in years_of(world, years, seed, every_kind=False):
        day = {context.history.name(slot): slot - CHANGE_DAY for slot in range(len(context.history))}
        alerts = alerts_of(context, episodes, [])
        right = [alert for alert in alerts if alert.group == "g1" and day[alert.window] >= 0]
        results.append((day[right[0].window] + 1, day[right[0].since], len(alerts)) if right else (np.inf, np.inf, 0))
    return tuple(np.array(results).T)


def main(quick: bool = False) -> None:
    years, rng = 40 if quick else 1000, np.random.default_rng(1)
    for world in QUIET_WORLDS:
        count = int(years * world.effort)
        share = false_alarm_share(world, count)
        report(f"years with a false alarm: {world.name} ({count} years)", 100 * share, "%", at_most=5)
    for world in (FAIR, AT_LIMIT):
        plain = replace(world, after=world.rates)  # which spares the baseline
        alarmed = np.mean([simple_alarms(simulate(plain, rng)).any(axis=1) for _ in range(years)], axis=0)
        for method, share in zip(SIMPLE, alarmed, strict=True):
            report(f"  {method}: {world.name}", 100 * share, "%")
    for world in FALLS:
        days, start_errors, alerts = delays(world, int(years * world.effort))
        report(f"median delay, DI from 0.9 to 0.7: {world.name}", np.median(days), "days", at_most=20)
        report("  median error of the likely start", np.median(np.abs(start_errors)), "days")
        report("  alerts for the one lasting breach, on average", alerts.mean())
    alarms = np.array([simple_alarms(simulate(FALLS[0], rng))[:, CHANGE_DAY:] for _ in range(years)])
    waits = np.where(alarms.any(axis=2), alarms.argmax(axis=2) + 1, np.inf)
    for method, median in zip(SIMPLE, np.median(waits, axis=0), strict=True):
        report(f"  median delay of the {method}: 2 groups", median, "days")


if __name__ == "__main__":
    main()
