"""Synthetic samples with known rates, judged by the gate's own intervals and statuses."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import betabinom, binom, norm

from fairgate.gate import Evidence
from fairgate.gate.bound_rules import pairs
from fairgate.gate.group_index import EVERYONE
from fairgate.gate.status import FAIL, PASS, Limits, judge
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import rate_interval
from fairgate.metrics.measures import Measures
from fairgate.metrics.outcomes import FN, FP, OUTCOMES, TN, TP
from fairgate.metrics.rates import Counts
from fairgate.metrics.scores import ranking
from fairgate.policy import Policy

POLICY = Policy()
ALPHA = POLICY.alpha()
HAIR = 1e-9


@dataclass(frozen=True)
class Design:
    """How rows are sampled. Each listed size and weight is equally common."""

    rows_a_subject: tuple[int, ...] = (1,)
    likeness: float = 0.0  # the correlation between the predictions for one subject
    weights: tuple[float, ...] = (1.0,)
    thinned: tuple[int, ...] = ()  # outcomes of which one row in five is sampled, and given five times the weight


DESIGNS = {
    "plain": Design(),
    "weights from 1 to 20": Design(weights=(1, 1, 2, 5, 20)),
    "negatives sampled one in five": Design(thinned=(FP, TN)),
    "unflagged rows sampled one in five": Design(thinned=(FN, TN)),
    "1 to 10 rows a subject, unrelated": Design((1, 3, 10), 1e-6),
    "1 to 10 rows a subject, correlation 0.3": Design((1, 3, 10), 0.3),
    "1 to 10 rows a subject, identical": Design((1, 3, 10), 1 - 1e-6),
    "weights and subjects together": Design((1, 5), 0.5, (1, 2, 8)),
}


@dataclass(frozen=True)
class Population:
    """One group, as the kinds of subject that it holds. A draw costs the same at any size."""

    rows: np.ndarray  # for each kind, its rows in each outcome
    weight: np.ndarray  # of each of those rows
    chance: np.ndarray

    @classmethod
    def of(cls, design: Design, prevalence: float, sensitivity: float, false_positive_rate: float) -> "Population":
        kinds = []
        for share, rate, hit, miss in (
            (prevalence, sensitivity, TP, FN),
            (1 - prevalence, false_positive_rate, FP, TN),
        ):
            for size in design.rows_a_subject:
                for flagged, chance in enumerate(_flagged(size, rate, design.likeness)):
                    rows = np.bincount([hit, miss], [flagged, size - flagged], OUTCOMES)
                    tilt = 5 if rows[list(design.thinned)].any() else 1
                    kinds += [(rows, weight * tilt, share * chance / tilt) for weight in design.weights]
        rows, weight, chance = (np.array(column, dtype=float) for column in zip(*kinds, strict=True))
        return cls(rows, weight, chance / chance.sum())

    def draw(self, rng: np.random.Generator, subjects: int, draws: int) -> np.ndarray:
        return rng.multinomial(subjects, self.chance, draws)

    def counts(self, drawn: np.ndarray) -> Counts:
        weighted = self.rows * self.weight[:, None]
        products = None
        if self.rows.sum(axis=1).max() > 1:
            outer = weighted[:, :, None] * weighted[:, None, :]
            products = (drawn @ outer.reshape(len(outer), -1)).reshape(-1, OUTCOMES, OUTCOMES)
        return Counts(drawn @ self.rows, drawn @ weighted, drawn @ (weighted * self.weight[:, None]), products)


def _flagged(size: int, rate: float, likeness: float) -> np.ndarray:
    if not likeness:
        return binom.pmf(np.arange(size + 1), size, rate)
    spread = 1 / likeness - 1
    return betabinom.pmf(np.arange(size + 1), size, rate * spread, (1 - rate) * spread)


def as_evidence(populations: list[Population], drawn: list[np.ndarray]) -> Evidence:
    """One draw of each group written out as rows, for `decide` itself."""
    rows, subject = [], 0
    for group, (population, counts) in enumerate(zip(populations, drawn, strict=True)):
        for kind in np.repeat(np.arange(len(counts)), counts):
            subject += 1
            for outcome in np.repeat(np.arange(OUTCOMES), population.rows[kind].astype(int)):
                rows.append((str(group), *divmod(outcome, 3), population.weight[kind], subject))
    group, label, prediction, weight, subjects = zip(*rows, strict=True)
    return Evidence.from_rows({"group": group}, label, prediction, weight=weight, subject=subjects)


def _measured(groups: list[Counts]) -> Measures:
    """All draws of all rows, then all draws of each group."""
    columns = (
        None if parts[0] is None else np.concatenate([sum(parts), *parts]) for parts in zip(*groups, strict=True)
    )
    return Measures.of(Counts(*columns)._replace(everyone=np.tile(np.arange(len(groups[0].rows)), len(groups) + 1)))


def _in_each_draw(members: np.ndarray, draws: int) -> np.ndarray:
    return (members[:, None, :] * draws + np.arange(draws)[:, None]).reshape(-1, members.shape[1])


def verdicts(populations: list[Population], drawn: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's status under the default policy with every pair compared, and whether a point gate passes it."""
    draws = len(drawn[0])
    groups = [population.counts(counts) for population, counts in zip(populations, drawn, strict=True)]
    measures = _measured(groups)
    every_pair = pairs(list(range(1, len(groups) + 1)), [], None)
    members = {rule: np.array([[EVERYONE]]) if rule.is_overall else every_pair for rule in POLICY.rules_in_force}
    tests = sum(len(rule.limits) * len(compared) for rule, compared in members.items())
    worst, on_point = np.full(draws, PASS), np.ones(draws, dtype=bool)
    for rule, compared in members.items():
        bounds = partial(evaluate, METRICS[rule.metric], measures, _in_each_draw(compared, draws))
        limits = Limits(rule.min, rule.max)
        interval, status = judge(bounds, limits, ALPHA, tests)
        worst = np.maximum(worst, status.reshape(-1, draws).max(axis=0))
        on_point &= (limits.room(interval.value) >= 0).reshape(-1, draws).all(axis=0)
    return worst, on_point


def passes_just_outside(
    populations: list[Population], sizes: tuple[int, int], metrics: list[str], rng: np.random.Generator, draws: int
) -> dict[str, float]:
    """For each metric, how often a lone min or max passes when the truth is just outside it: the worse of the two."""
    truth = _measured([population.counts(population.chance[None]) for population in populations])
    sample = _measured([p.counts(p.draw(rng, size, draws)) for p, size in zip(populations, sizes, strict=True)])
    shares = {}
    for name in metrics:
        metric = METRICS[name]
        members = np.array([[1] if metric.scope in ("group", "overall") else [1, 2]])
        (value,) = evaluate(metric, truth, members, ALPHA).value
        interval = evaluate(metric, sample, _in_each_draw(members, draws), ALPHA)
        shares[name] = max(
            side.hold(interval).mean() for side in (Limits(value + HAIR, None), Limits(None, value - HAIR))
        )
    return shares


def exact_chances(name: str, limits: Limits, sizes: tuple[int, int], rates: tuple[float, float]) -> dict[str, float]:
    """The chances of a pass, of a failure and of a point gate's pass, summed over all outcomes of two binomials."""
    hits = [np.arange(binom.ppf(1e-9, n, p), binom.isf(1e-9, n, p) + 1) for n, p in zip(sizes, rates, strict=True)]
    chance = np.outer(*(binom.pmf(x, n, p) for x, n, p in zip(hits, sizes, rates, strict=True))).ravel()
    # Every row is a positive, so that sensitivity and selection rate are both the binomial rate.
    confusion = [np.column_stack([x, n - x, 0 * x, 0 * x]) for x, n in zip(hits, sizes, strict=True)]
    measures = Measures.of(Counts.from_confusion(np.concatenate(confusion)))
    members = np.indices([len(x) for x in hits]).reshape(2, -1).T + np.array([0, len(hits[0])])
    interval, status = judge(partial(evaluate, METRICS[name], measures, members), limits, ALPHA, limits.sides)
    return {
        "pass": chance[status == PASS].sum(),
        "fail": chance[status == FAIL].sum(),
        "point": chance[limits.room(interval.value) >= 0].sum(),
    }


def ranking_passes(sizes: tuple[int, int], auroc: float, rng: np.random.Generator, draws: int) -> dict[str, float]:
    """How often a floor just above the true AUROC or AUCPR passes, with normal scores for positives and negatives."""
    edges = np.concatenate([[-np.inf], np.linspace(-4, 8, 199), [np.inf]])
    shapes = [np.diff(norm.cdf(edges - shift)) for shift in (np.sqrt(2) * norm.ppf(auroc), 0)]
    counts = [np.full(draws, float(size)) for size in sizes]
    truth = ranking(*(shape[None] * size for shape, size in zip(shapes, sizes, strict=True)), *(n[:1] for n in counts))
    drawn = (rng.multinomial(size, shape, draws).astype(float) for shape, size in zip(shapes, sizes, strict=True))
    return {
        name: Limits(true.value[0] + HAIR, None).hold(rate_interval(rate, ALPHA)).mean()
        for name, true, rate in zip(("auroc", "aucpr"), truth, ranking(*drawn, *counts), strict=True)
    }
