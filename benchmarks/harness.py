"""Timing and reporting that every benchmark shares."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

FAIRGATE = str(Path(sys.executable).with_name("fairgate"))
MISSED = "MISSED"
# A child's peak memory starts at its parent's, so a small process of its own starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start}", usage.ru_maxrss, os.waitstatus_to_exitcode(status), end="")
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    code: int
    output: str


def real_data(name: str) -> Path | None:
    if folder := os.environ.get("FAIRGATE_DATA"):
        return Path(folder) / name
    print(f"skipped: set FAIRGATE_DATA to the folder that holds {name}")
    return None


def has_torch() -> bool:
    if find_spec("torch") is None:
        print("skipped: the attention model needs the mil extra")
    return find_spec("torch") is not None


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(arguments: Sequence[object], cwd: Path | None = None, codes: Sequence[int] = (0, 3, 4)) -> Cost:
    """Wall time and peak memory of one process."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
    printed = subprocess.run(launch, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout
    output, _, figures = printed.rpartition("\n")
    seconds, kilobytes, code = figures.split()
    if int(code) not in codes:
        raise RuntimeError(f"{arguments} exited with {code}")
    return Cost(float(seconds), int(kilobytes) / 1024, int(code), output)


def report(
    name: str, value: float, unit: str = "", at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print one figure, beside its target if it has one."""
    target = ""
    if at_most is not None or at_least is not None:
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        limits = [f"{sign} {limit:g}" for sign, limit in ((">=", at_least), ("<=", at_most)) if limit is not None]
        target = f"target {', '.join(limits)}: {'met' if met else MISSED}"
    print(f"{name:<72} {value:>10.4g} {unit:<4} {target}", flush=True)
