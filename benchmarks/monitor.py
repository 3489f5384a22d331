"""The monitor's speed: a year of logs against a bare count, one more day, and Evidently on a million rows."""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

from benchmarks.harness import FAIRGATE, Cost, report, run_process

DAYS = 365
STATELESS = ("--time", "time", "--label", "diagnosis", "--positive", "Alzheimer's", "--prediction", "prediction")
BARE_COUNT = """import duckdb, sys
duckdb.execute("SELECT time::DATE, sex, diagnosis, prediction, count(*) FROM read_parquet(?) GROUP BY ALL",
               [sys.argv[1] + "/*.parquet"]).fetchall()"""


def write_day(root: Path, day: int, rows: int, identifier: str | None) -> None:
    """Synthetic logs for the example project. Given an `identifier`, the labels are in files of their own."""

    def draw(salt: int) -> str:
        return f"(hash(range, {day}, {salt}) % 10000 / 10000)"

    day_rows = f"""SELECT range + {day * rows} AS number,
        TIMESTAMP '2025-01-01' + to_days({day}) + to_seconds(range * 86400 // {rows}) AS time,
        if({draw(1)} < 0.54, 'female', 'male') AS sex, if({draw(2)} < 0.3, 'Alzheimer''s', 'other') AS diagnosis,
        if({draw(3)} < if(diagnosis = 'other', 0.13, 0.85), 'Alzheimer''s', 'other') AS prediction FROM range({rows})"""
    columns = {"logs": "time, sex, diagnosis, prediction"}
    if identifier:
        named = f"{identifier} AS prediction_id"
        columns = {"logs": f"time, sex, prediction, {named}", "outcomes": f"diagnosis, {named}"}
    for folder, chosen in columns.items():
        (root / folder).mkdir(exist_ok=True)
        duckdb.sql(f"SELECT {chosen} FROM ({day_rows})").write_parquet(str(root / folder / f"{day:03}.parquet"))


def configure(root: Path, settings: str) -> None:
    for folder in ("logs", "outcomes", ".fairgate/monitor"):
        shutil.rmtree(root / folder, ignore_errors=True)
    config = root / "fairgate.toml"
    config.write_text(re.sub(r"(?ms)^\[monitor\].*?(?=^\[|\Z)", f"[monitor]\n{settings}\n", config.read_text()))


def best(*arguments: object, before: object = lambda: None, repeats: int = 3) -> Cost:
    return min((before() or run_process(arguments) for _ in range(repeats)), key=lambda cost: cost.seconds)


def year(root: Path, days: int, rows: int, name: str, identifier: str | None) -> None:
    """The targets are for logs that a bare count can answer. Joining labels is more than counting."""
    configure(root, 'id = "prediction_id"\nlabels = "outcomes"' if identifier else "")
    in_project = (FAIRGATE, "monitor", "--json", "--project", root)
    repeats, ratio = (1, None) if identifier else (3, 3)

    def forget() -> None:
        shutil.rmtree(root / ".fairgate/monitor", ignore_errors=True)

    write_day(root, 0, rows, identifier)
    first = best(*in_project, before=forget)
    for day in range(1, days):
        write_day(root, day, rows, identifier)
    bare = best(sys.executable, "-c", BARE_COUNT.replace(", diagnosis" * bool(identifier), ""), root / "logs")
    report(f"{name}: bare count of {days * rows:,} rows in {days} files", bare.seconds, "s")
    costs = {"in a project": best(*in_project, before=forget, repeats=repeats)}
    if not identifier:
        costs["on files"] = best(FAIRGATE, "monitor", root / "logs", *STATELESS, "--group", "sex", "--json")
    for way, cost in costs.items():
        report(f"{name}: {way}, against the bare count", cost.seconds / bare.seconds, "x", at_most=ratio)
        report(f"{name}: {way}, peak memory", cost.megabytes, "MB", at_most=2000)
    beyond_start_up = costs["in a project"].seconds - first.seconds
    report(f"{name}: in a project, less the first day's run", beyond_start_up / bare.seconds, "x")
    later = iter(range(days, days + 3))
    one_more = best(*in_project, before=lambda: write_day(root, next(later), rows, identifier))
    report(f"{name}: the first day", first.seconds, "s")
    report(f"{name}: one more day, against the first", one_more.seconds / first.seconds, "x", at_most=1)


def evidently(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)

    def table(size: int, shift: float) -> pd.DataFrame:
        women = rng.random(size) < 0.5
        columns = {f"number_{place}": rng.normal(size=size) for place in range(15)}
        columns |= {f"category_{place}": rng.choice(list("abcdef"), size) for place in range(5)}
        columns["number_0"] += shift * women
        return pd.DataFrame(columns).assign(sex=np.where(women, "female", "male"))

    table(50_000, 0).to_parquet(folder / "training.parquet")
    table(rows, 1).assign(time="2026-01-01", prediction=rng.integers(0, 2, rows)).to_parquet(folder / "day.parquet")
    roles = ("--time", "time", "--prediction", "prediction", "--group", "sex")
    extras = ("--training", folder / "training.parquet", "--page", folder / "page.html")
    cost = run_process([FAIRGATE, "monitor", folder / "day.parquet", *roles, *extras], codes=[3])
    if not list(folder.glob("drift-*.html")) or "number_0" not in cost.output:
        raise RuntimeError("Evidently did not report the drift")
    report(f"a window of {rows:,} rows and 20 features, with Evidently's report", cost.seconds, "s", at_most=15)


def main(quick: bool = False) -> None:
    days, rows = (30, 20_000) if quick else (DAYS, 274_000)
    with TemporaryDirectory() as folder:
        root = Path(folder) / "project"
        run_process([FAIRGATE, "init", root, "--example"], codes=[0])
        run_process([FAIRGATE, "run", "--project", root, "--json"], codes=[0])
        year(root, days, rows, "a year of logs", None)
        year(root, days, rows // 10, "late labels, serial ids", "number")
        year(root, days, rows // 10, "late labels, random ids", "md5(number::VARCHAR)")
        evidently(Path(folder), 100_000 if quick else 1_000_000)


if __name__ == "__main__":
    main()
