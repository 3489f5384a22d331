"""How often the search for slices reports one that is not there, and how often it finds one that is."""

import sys

import numpy as np
import pandas as pd

import fairgate
from benchmarks.harness import report

PLANTED = {"site = north", "device = b"}


def population(seed: int, people: int = 4000, visits: int = 1, extra_misses: float = 0.0) -> pd.DataFrame:
    """Synthetic. The outcome is far commoner in the old, but only `extra_misses` makes the model worse anywhere."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": np.arange(people),
            "sex": random.choice(["F", "M"], people),
            "site": random.choice(["north", "south", "east", "west"], people),
            "device": random.choice(["a", "b", "c"], people),
            "age": random.integers(20, 90, people),
            "weight": random.normal(75, 12, people).round(1),
        }
    )
    label = random.random(people) < (frame.age - 10) / 110
    planted = (frame.site == "north") & (frame.device == "b")
    wrong = random.random(people) < np.where(label, 0.25 + extra_misses * planted, 0.08)
    return pd.concat([frame.assign(y=label, p=label ^ wrong)] * visits, ignore_index=True)


def search(frame: pd.DataFrame) -> list[set[str]]:
    result = fairgate.audit(frame, label="y", prediction="p", groups=["sex"], subject="id", slices=True)
    return [set(found.conditions) for found in result.slices.found]


def main(quick: bool = False) -> None:
    seeds = range(40 if quick else 400)
    for visits in (1, 5):
        false = np.mean([bool(search(population(seed, visits=visits))) for seed in seeds])
        report(f"slices: searches with a false report, {visits} row(s) a person", 100 * false, "%", at_most=5)
    for extra in (0.2, 0.3):
        found = np.mean([PLANTED in search(population(seed, extra_misses=extra)) for seed in seeds])
        report(
            f"slices: searches that name a planted slice, miss rate {0.25 + extra:.2f} against 0.25", 100 * found, "%"
        )


if __name__ == "__main__":
    main("--quick" in sys.argv)
