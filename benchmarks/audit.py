"""The audit beside a bare DuckDB count and three peers, in memory, on Parquet and as a command."""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import fairgate
from benchmarks.harness import FAIRGATE, best_time, report, run_process

Judge = Callable[..., None]
GROUPS = ["sex", "race"]
RACES = ["Asian", "Black", "Hispanic", "Other", "White"]
OPTIONS = ["--label", "y", "--prediction", "p", "--group", "sex", "--group", "race"]
BARE_COUNT = "SELECT sex, race, y, p, count(*) FROM {} GROUP BY ALL"

# Aequitas needs an older pandas than the rest, so it runs in an environment of its own.
AEQUITAS = """
import sys, timeit, warnings
warnings.simplefilter("ignore")
import pandas as pd
from aequitas.bias import Bias
from aequitas.group import Group

frame = pd.read_csv(sys.argv[1]).rename(columns={"y": "label_value", "p": "score"})

def work():
    table, _ = Group().get_crosstabs(frame)
    Bias().get_disparity_major_group(table, original_df=frame)

print(min(timeit.repeat(work, number=1, repeat=3)))
"""


def predictions(rows: int) -> pd.DataFrame:
    """Synthetic: a quarter positive, with scores that are right about 85% of the time."""
    random = np.random.default_rng(0)
    label = (random.random(rows) < 0.25).astype(np.int64)
    score = 1 / (1 + np.exp(-random.normal(2 * label - 1, 1)))
    groups = {"sex": random.choice(["Female", "Male"], rows), "race": random.choice(RACES, rows)}
    return pd.DataFrame({**groups, "y": label, "p": (score >= 0.5).astype(np.int64), "score": score})


def in_memory(frame: pd.DataFrame, judge: Judge) -> float:
    with duckdb.connect() as connection:
        connection.register("frame", frame.drop(columns="score"))
        bare = best_time(lambda: connection.execute(BARE_COUNT.format("frame")).fetchall(), 15)
    plain = best_time(lambda: fairgate.audit(frame, label="y", prediction="p", groups=GROUPS), 15)
    scored = best_time(lambda: fairgate.audit(frame, label="y", score="score", threshold=0.5, groups=GROUPS), 15)
    report(f"audit: bare DuckDB count of a frame of {len(frame):,} rows", bare, "s")
    report("audit: fairgate, with intervals", plain, "s")
    judge("audit: fairgate / bare count", plain / bare, "x", at_most=2)
    report("audit: fairgate with score metrics", scored, "s")
    judge("audit: fairgate with score metrics / bare count", scored / bare, "x", at_most=4)
    return plain


def aif360_seconds(frame: pd.DataFrame) -> float:
    logging.disable(logging.WARNING)
    from aif360.datasets import BinaryLabelDataset
    from aif360.metrics import ClassificationMetric

    logging.disable(logging.NOTSET)

    def work() -> None:
        coded = pd.DataFrame({"sex": frame.sex == "Male", "race": frame.race == "White", "y": frame.y}).astype(float)
        actual = BinaryLabelDataset(df=coded, label_names=["y"], protected_attribute_names=GROUPS)
        predicted = actual.copy()
        predicted.labels = frame[["p"]].to_numpy(float)
        for name in GROUPS:
            metric = ClassificationMetric(actual, predicted, [{name: 0}], [{name: 1}])
            metric.disparate_impact()
            metric.equal_opportunity_difference()
            metric.false_positive_rate_difference()

    return best_time(work, 2)


def fairlearn_seconds(frame: pd.DataFrame) -> float | None:
    try:
        from fairlearn import metrics
    except ImportError:
        print("skipped: Fairlearn comes with the 'bench' extra")
        return None
    rates = {
        rate.__name__: rate
        for rate in (metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate)
    }
    return best_time(
        lambda: metrics.MetricFrame(metrics=rates, y_true=frame.y, y_pred=frame.p, sensitive_features=frame[GROUPS]), 1
    )


def aequitas_seconds(frame: pd.DataFrame, folder: Path) -> float | None:
    home = Path(sys.prefix) / "peers" / "aequitas"
    python = home / "bin" / "python"
    try:
        if not (home / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True, capture_output=True)
            subprocess.run([python, "-m", "pip", "install", "aequitas==1.1.0"], check=True, capture_output=True)
            (home / "installed").touch()
    except subprocess.CalledProcessError as error:
        print(f"skipped: Aequitas could not be installed: {error.stderr.decode().strip()[-200:]}")
        return None
    frame.drop(columns="score").to_csv(folder / "aequitas.csv", index=False)
    return float(run_process([python, "-c", AEQUITAS, folder / "aequitas.csv"], codes=[0]).output.split()[-1])


def peers(frame: pd.DataFrame, folder: Path, ours: float, judge: Judge) -> None:
    times = {
        "Aequitas": aequitas_seconds(frame, folder),
        "AIF360": aif360_seconds(frame),
        "Fairlearn": fairlearn_seconds(frame),
    }
    for name, seconds in times.items():
        if seconds is not None:
            report(f"audit: {name}, without intervals", seconds, "s")
            judge(f"audit: {name} / fairgate", seconds / ours, "x", at_least=2)


def on_disk(frame: pd.DataFrame, folder: Path, copies: int, judge: Judge) -> None:
    path = folder / "large.parquet"
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.register("frame", frame.drop(columns="score"))
        connection.execute("CREATE TABLE once AS FROM frame")
        connection.sql(f"SELECT once.* FROM once, range({copies})").write_parquet(str(path))
        bare = best_time(lambda: connection.execute(BARE_COUNT.format("read_parquet(?)"), [str(path)]).fetchall(), 3)
    ours = best_time(lambda: fairgate.audit(path, label="y", prediction="p", groups=GROUPS), 3)
    report(f"audit: bare DuckDB count of {len(frame) * copies:,} Parquet rows", bare, "s")
    judge("audit: fairgate on Parquet / bare count", ours / bare, "x", at_most=1.5)
    report(
        "audit: the command's peak memory on Parquet",
        run_process([FAIRGATE, "audit", path, *OPTIONS]).megabytes,
        "MB",
        at_most=1000,
    )


def as_command(frame: pd.DataFrame, folder: Path) -> None:
    frame[:1000].to_csv(folder / "small.csv", index=False)
    small = best_time(lambda: run_process([FAIRGATE, "audit", folder / "small.csv", *OPTIONS]))
    report("audit: the command on a file of 1,000 rows", small, "s", at_most=1)
    for words in (["--help"], ["audit", "--help"]):
        seconds = best_time(lambda words=words: run_process([FAIRGATE, *words]))
        report(f"audit: fairgate {' '.join(words)}", seconds, "s", at_most=0.3)


def without_target(name: str, value: float, unit: str, **_targets: float) -> None:
    report(name, value, unit)


def main(quick: bool = False) -> None:
    """The quick run shows that the benchmark works. Its tables are too small to hold the ratios to their targets."""
    frame = predictions(50_000 if quick else 1_000_000)
    judge = without_target if quick else report
    with tempfile.TemporaryDirectory() as name:
        ours = in_memory(frame, judge)
        on_disk(frame, Path(name), 20 if quick else 100, judge)
        as_command(frame, Path(name))
        peers(frame, Path(name), ours, judge)


if __name__ == "__main__":
    main("--quick" in sys.argv)
