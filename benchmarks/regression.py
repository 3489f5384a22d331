"""Regression: how often a bound misses the truth, which is how often a model just outside a limit passes; and speed.

Each study is drawn from a finite population, whose own figures are the truth. Two are synthetic, and two are RAND's.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

import fairgate
from benchmarks.harness import best_time, real_data, report
from fairgate.gate import Evidence
from fairgate.gate.group_metrics import measure
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.evaluation import evaluate
from fairgate.policy import Policy

POLICY = Policy.parse({"task": "regression", "favourable": "lower", "attribute": [{"name": "group"}]}, "")
NAMES = (
    *("standardized_prediction_difference", "standardized_residual_difference", "mean_absolute_error_ratio"),
    *("root_mean_squared_error_ratio", "quantile_disparate_impact", "largest_parity_gap", "r_squared"),
)
POPULATIONS = ("normal", "long tails", "RAND by sex", "RAND by race")
DESIGNS = ("plain", "weights", "subjects")
RAND_FEATURES = ["xage", "disea", "physlm", "logc", "idp", "lfam", "linc", "hlthg", "hlthf", "hlthp", "mhi"]


@cache
def population(name: str) -> pd.DataFrame:
    if name.startswith("RAND"):
        from sklearn.linear_model import PoissonRegressor
        from sklearn.preprocessing import scale

        rows = pd.read_csv(real_data("rand_hie.csv.gz")).sort_values("zper")
        features = scale(rows[RAND_FEATURES].fillna(0))
        predicted = PoissonRegressor(max_iter=1000).fit(features, rows["meddol"]).predict(features)
        group = rows["female"] if name.endswith("sex") else rows["black"] == 1
        columns = {"who": pd.factorize(rows["zper"])[0], "group": group * 1, "p": predicted, "y": rows["meddol"]}
        return pd.DataFrame(columns).reset_index(drop=True)
    random, people = np.random.default_rng(0), 100_000
    who = np.arange(people).repeat(random.integers(1, 6, people))
    group = (random.random(people) < 0.3)[who] * 1
    p, noise = (0.8 * random.normal(size=people)[who] + 0.6 * random.normal(size=len(who)) for _ in range(2))
    if name == "normal":
        return pd.DataFrame({"who": who, "group": group, "p": p + 0.3 * group, "y": p + noise * (1 + group / 4)})
    p, spread = np.exp(0.6 * p + 0.2 * group), 1.2 + 0.1 * group
    return pd.DataFrame({"who": who, "group": group, "p": p, "y": p * np.exp(spread * noise - 0.72)})


def truth(rows: pd.DataFrame) -> dict[str, float]:
    """Of group 1 against group 0, worked out apart from the product."""
    from scipy.stats import ks_2samp

    rows = rows.assign(r=rows["y"] - rows["p"], low=rows["p"] <= rows["p"].median())
    means = rows.assign(a=rows["r"].abs(), s=rows["r"] ** 2).groupby("group").mean()
    gap, ratio = means.loc[1] - means.loc[0], means.loc[1] / means.loc[0]
    largest = ks_2samp(*(part["p"] for _, part in rows.groupby("group")), method="asymp").statistic
    fit = 1 - (rows["r"] ** 2).mean() / rows["y"].var(ddof=0)
    figures = gap["p"] / rows["p"].std(), gap["r"] / rows["r"].std(), ratio["a"], ratio["s"] ** 0.5, ratio["low"]
    return dict(zip(NAMES, (*figures, largest, fit), strict=True))


def evidence_of(group, p, y, weight=None, subject=None) -> Evidence:
    """A tally for each row, as the scan of a small table gives."""
    r, w, zeros = y - p, 1.0 if weight is None else weight, np.zeros(len(p), dtype=np.int64)
    return Evidence(
        *(("group",), (("0",), ("1",)), (), group, zeros, zeros, zeros + 1),
        weight=weight,
        weight_squared=None if weight is None else weight**2,
        subject=subject,
        score_bin=np.unique(p, return_inverse=True)[1],
        score_sum=w * p,
        score_squared=w * p * p,
        residual_bin=zeros,
        residual_sum=w * r,
        residual_squared=w * r * r,
        residual_score=w * r * p,
    )


def misses(name: str, design: str, size: int, draws: int) -> np.ndarray:
    """For each metric: the shares of studies whose lower bound is above the truth, and upper bound below it."""
    rows, random = population(name), np.random.default_rng([size, len(name), len(design)])
    true, (group, p, y) = truth(rows), (rows[column].to_numpy() for column in ("group", "p", "y"))
    counts = np.bincount(rows["who"])
    starts = counts.cumsum() - counts
    # Those with high predictions are sampled more often, and stand for fewer people.
    chance = random.lognormal(sigma=0.6, size=len(rows)) * (0.5 + rows["p"].rank(pct=True).to_numpy())
    running, found = (chance / chance.sum()).cumsum(), np.zeros((len(NAMES), 2))
    for _ in range(draws):
        at, weight, subject = random.integers(len(rows), size=size), None, None
        if design == "weights":
            weight = 1 / chance[at := np.searchsorted(running[:-1], random.random(size))]
        elif design == "subjects":
            people = random.integers(len(counts), size=size // 3)
            subject = np.arange(len(people)).repeat(counts[people])
            at = starts[people][subject] + np.arange(len(subject)) - np.searchsorted(subject, subject)
        (measured,) = measure(evidence_of(group[at], p[at], y[at], weight, subject), POLICY)
        for place, metric in enumerate(NAMES):
            members = np.array([[0] if metric == "r_squared" else [2, 1]])
            _, (low,), (high,) = evaluate(METRICS[metric], measured.measures, members, 0.05)
            found[place] += low > true[metric], high < true[metric]
    return found / draws


def speed(rows: int) -> None:
    random = np.random.default_rng(0)
    p = random.lognormal(5, 0.6, rows)
    columns = {"g": pd.Categorical.from_codes(random.integers(4, size=rows), list("abcd")), "p": p}
    frame = pd.DataFrame(columns | {"y": p * random.lognormal(-0.72, 1.2, rows), "id": random.permutation(rows)})
    sums = "count(*), sum(p), sum(p * p), sum(y - p), sum(abs(y - p)), sum((y - p) * (y - p)), sum((y - p) * p)"
    with TemporaryDirectory() as folder, duckdb.connect() as connection:
        costs, people = Path(folder) / "costs.parquet", Path(folder) / "people.parquet"
        frame.to_parquet(costs)
        frame[["id", "g"]].rename(columns={"g": "h"}).sort_values("id").to_parquet(people)

        def ratio(sql: str, **options) -> tuple[float, float]:
            ours = best_time(lambda: fairgate.audit(costs, label="y", prediction="p", task="regression", **options))
            return ours / (bare := best_time(lambda: connection.sql(sql).fetchnumpy())), bare

        bins = "floor(ln(p) * 128), sign(y - p), floor(log2(abs(y - p)))"
        times, bare = ratio(f"SELECT g, {bins}, {sums} FROM '{costs}' GROUP BY ALL", groups=["g"])
        report(
            f"A regression's audit of {rows:,} rows, over a bare query for its sums ({bare:.2f} s)",
            times,
            "x",
            at_most=2,
        )
        times, bare = ratio(f"SELECT g, {sums} FROM '{costs}' GROUP BY ALL", groups=["g"])
        report(f"  over one that gives means alone, with no distribution or tail ({bare:.2f} s)", times, "x")
        joined = f"SELECT h, {bins}, {sums} FROM '{costs}' LEFT JOIN '{people}' USING (id) GROUP BY ALL"
        times, bare = ratio(joined, groups=["h"], attributes=people, id="id")
        report(f"With the groups in a second table, over a bare join ({bare:.2f} s)", times, "x", at_most=2)


def main(quick: bool = False) -> None:
    speed(100_000 if quick else 10_000_000)
    grid = list(
        product(
            POPULATIONS if real_data("rand_hie.csv.gz") else POPULATIONS[:2],
            DESIGNS,
            (600, 6000),
            [10 if quick else 2000],
        )
    )
    with ProcessPoolExecutor(2) as pool:
        found = 100 * np.array(list(pool.map(misses, *zip(*grid, strict=True))))
    for place, metric in enumerate(NAMES):
        worst = grid[found[:, place].max(axis=1).argmax()]
        report(f"Just outside a limit on {metric}: passes, on average", found[:, place].mean(), "%", at_most=5)
        report(f"  at the worst point ({', '.join(map(str, worst[:3]))})", found[:, place].max(), "%", at_most=5.5)
