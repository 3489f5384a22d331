"""Writes simulated prediction logs: Adult's held-out rows, drawn at random and scored by the live model.

    python replay_traffic.py held_out.csv

Run it in the project that docs/guides/gate-in-ci.md builds. The rows are real (Becker and Kohavi,
https://doi.org/10.24432/C5XW20). Their dates are made up, and so is the incident: in the last two weeks, a system
upstream sends "Spouse" for both "Husband" and "Wife". docs/guides/answer-an-alert.md goes on from here.
"""

import argparse
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd

import fairgate

DAYS, DAYS_BROKEN, ROWS_A_DAY = 42, 14, 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the held-out rows")
    people = pd.read_csv(parser.parse_args().data)
    model = fairgate.load()
    Path("logs").mkdir(exist_ok=True)
    for days_ago in range(1, DAYS + 1):
        day = datetime.now(UTC).date() - timedelta(days_ago)
        rows = people.sample(ROWS_A_DAY, random_state=days_ago)
        if days_ago <= DAYS_BROKEN:
            rows["relationship"] = rows["relationship"].replace(["Husband", "Wife"], "Spouse")
        rows.assign(time=day, prediction=model.predict(rows)).to_csv(f"logs/{day}.csv", index=False)


if __name__ == "__main__":
    main()
