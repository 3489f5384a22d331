"""How often the gate is wrong, beside a gate on point estimates. Exact where rows are independent, else seeded."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from benchmarks.harness import report
from benchmarks.simulation import (
    DESIGNS,
    Design,
    Population,
    exact_chances,
    passes_just_outside,
    ranking_passes,
    verdicts,
)
from fairgate.gate.status import FAIL, PASS, Limits
from fairgate.metrics.catalogue import METRICS
from fairgate.policy.model import DEFAULT_RULES

SEED = 0
SIZES = (10, 30, 100, 1000, 10_000)
RATES = (0.01, 0.1, 0.5, 0.9, 0.99)
EXACT_SIZES = (3, 10, 20, 30, 50, 100, 300, 1000, 3000, 10_000)
EXACT_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.99)
COUNTED_METRICS = [name for name, metric in METRICS.items() if "scores" not in metric.needs and name != "rows"]

# A point of a grid: given a generator and a number of draws, the share of draws that went wrong in each way.
Point = Callable[[np.random.Generator, int], dict[str, float]]


def at_the_limits(sizes: tuple[int, ...], rates: tuple[float, ...]) -> dict[str, np.ndarray]:
    """Two groups with the truth on a default limit, which bounds the chances of models just either side of it.

    Each limit stands alone, as tiny groups can never meet two at once.
    """
    chances = []
    for rule, pair, rate in product(DEFAULT_RULES[:2], product(sizes, repeat=2), rates):
        for limit, limits in ((rule.min, Limits(rule.min, None)), (rule.max, Limits(None, rule.max))):
            other = rate * limit if METRICS[rule.metric].is_ratio else rate + limit
            if 0.005 < other < 0.995:
                chances.append(exact_chances(rule.metric, limits, pair, (other, rate)))
    return {key: np.array([chance[key] for chance in chances]) for key in chances[0]}


def coverage_grid(design: Design, sizes: tuple[int, ...], rates: tuple[float, ...]) -> Iterator[Point]:
    for size, rate in product(sizes, rates):
        group = Population.of(design, 0.25, rate, min(rate, 1 - rate))
        yield partial(passes_just_outside, [group, group], (size, size), COUNTED_METRICS)
        yield partial(
            passes_just_outside, [group, Population.of(design, 0.4, 0.8, 0.2)], (size, 10_000), COUNTED_METRICS
        )


def whole_policy(populations: list[Population], size: int, rng: np.random.Generator, draws: int) -> dict[str, float]:
    status, on_point = verdicts(populations, [population.draw(rng, size, draws) for population in populations])
    return {"pass": (status == PASS).mean(), "fail": (status == FAIL).mean(), "point": on_point.mean()}


def policy_grid(
    groups: tuple[int, ...], sizes: tuple[int, ...], rates: tuple[float, ...], gap: float
) -> Iterator[Point]:
    """One group's sensitivity is `gap` from that of the others. The designs take turns."""
    designs = list(DESIGNS.values())
    for turn, (count, size, rate) in enumerate(product(groups, sizes, rates)):
        design, odd = designs[turn % len(designs)], rate - gap if rate > 0.3 else rate + gap
        alike, other = (Population.of(design, 0.25, sensitivity, min(0.15, rate / 2)) for sensitivity in (rate, odd))
        yield partial(whole_policy, [other, *[alike] * (count - 1)], size)


def worst(points: list[Point], draws: int, keys: list[str], redrawn: int = 3) -> tuple[float, list[dict[str, float]]]:
    """The worst share on a grid, and every point's shares.

    The largest of many noisy shares overstates the truth, so the worst few are drawn afresh, twenty times as often.
    """
    rng = np.random.default_rng(SEED)
    shares = [point(rng, draws) for point in points]
    highest = np.argsort([max(share[key] for key in keys) for share in shares])[-redrawn:]
    again = [points[index](rng, 20 * draws) for index in highest]
    return max(share[key] for share in again for key in keys), shares


def _percent(name: str, share: float, at_most: float | None = None, at_least: float | None = None) -> None:
    report(name, 100 * share, "%", at_most, at_least)


def main(quick: bool = False) -> None:
    sizes, rates = ((10, 1000), (0.01, 0.9)) if quick else (SIZES, RATES)
    groups, draws = ((2, 5), 1000) if quick else ((2, 3, 5, 10), 2000)

    exact = at_the_limits(*((sizes, rates) if quick else (EXACT_SIZES, EXACT_RATES)))
    _percent(f"exact, {len(exact['pass'])} points on a limit: passes, mean", exact["pass"].mean(), at_most=5)
    _percent("  passes, worst point", exact["pass"].max(), at_most=5.5)
    _percent("  failures, worst point", exact["fail"].max(), at_most=5.5)
    _percent("  point gate passes, mean", exact["point"].mean())
    _percent("  point gate passes, worst point", exact["point"].max())

    print(f"Passes just outside a limit, worst point and worst of {len(COUNTED_METRICS)} metrics")
    for name, design in DESIGNS.items():
        _percent(f"  {name}", worst(list(coverage_grid(design, sizes, rates)), draws, COUNTED_METRICS)[0], at_most=5.5)
    by_label = product(sizes[:4], repeat=2)
    ranked = [partial(ranking_passes, pair, auroc) for pair, auroc in product(by_label, (0.5, 0.7, 0.9, 0.99))]
    for name in ("auroc", "aucpr"):
        _percent(f"  {name}, normal scores", worst(ranked, draws // 2, [name])[0], at_most=5.5)

    print(f"The default policy on {groups[0]} to {groups[-1]} groups")
    passes, shares = worst(list(policy_grid(groups, sizes, rates, 0.1001)), draws // 2, ["pass"])
    _percent("  sensitivity gap 0.1001: passes, worst point", passes, at_most=5.5)
    _percent("  point gate passes, worst point", max(share["point"] for share in shares))
    failures, shares = worst(list(policy_grid(groups, sizes, rates, 0.0)), draws // 2, ["fail"])
    _percent("  fair model: failures, worst point", failures, at_most=5)
    _percent("  point gate blocks, mean", 1 - np.mean([share["point"] for share in shares]))

    fair = Population.of(DESIGNS["plain"], 0.25, 0.85, 0.15)
    power = whole_policy([fair, fair], 2400, np.random.default_rng(SEED), 20 * draws)
    _percent("fair model, two groups of 2,400: passes", power["pass"], at_least=95)
    _percent("  point gate passes", power["point"])


if __name__ == "__main__":
    main()
