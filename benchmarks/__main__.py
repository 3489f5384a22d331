"""Runs the benchmarks, each in a process of its own: `python -m benchmarks [--quick] [NAME...]`."""

import subprocess
import sys

from benchmarks.harness import MISSED

NAMES = (
    "commands",
    "audit",
    "cards",
    "ledger",
    "console",
    "monitor",
    "explanations",
    "attention",
    "grid_search",
    "debiasing",
    "alternatives",
    "error_rates",
    "cross_fitting",
    "added_evidence",
    "strata",
    "regression",
    "probable_groups",
    "slices",
    "monitor_simulation",
    "underdiagnosis",
    "composition",
)


def main() -> None:
    quick = "--quick" in sys.argv
    problems = []
    for name in [word for word in sys.argv[1:] if word != "--quick"] or NAMES:
        print(f"\n== {name}", flush=True)
        call = [sys.executable, "-u", "-c", f"from benchmarks.{name} import main; main(quick={quick})"]
        with subprocess.Popen(call, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                print(line, end="", flush=True)
                if line.rstrip().endswith(MISSED):
                    problems.append(line.rstrip())
        if process.returncode:
            problems.append(f"{name} stopped with exit code {process.returncode}")
    if problems:
        sys.exit("\n".join(["\nMissed or broken:", *problems]))


main()
