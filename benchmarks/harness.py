"""Timing and reporting that every benchmark shares."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

FAIRGATE = str(Path(sys.executable).with_name("fairgate"))
missed: list[str] = []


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


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(arguments: Sequence[object], cwd: Path | None = None, codes: Sequence[int] = (0, 3, 4)) -> Cost:
    """Wall time and peak memory of one process."""
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in arguments], cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in codes:
        raise RuntimeError(f"{arguments} exited with {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024, process.returncode, output)


def report(
    name: str, value: float, unit: str = "", at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print one figure, beside its target if it has one."""
    target = ""
    if at_most is not None or at_least is not None:
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        limits = [f"{sign} {limit:g}" for sign, limit in ((">=", at_least), ("<=", at_most)) if limit is not None]
        target = f"target {', '.join(limits)}: {'met' if met else 'MISSED'}"
        if not met:
            missed.append(name)
    print(f"{name:<72} {value:>10.4g} {unit:<4} {target}", flush=True)
