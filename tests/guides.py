"""Runs the commands of a page in the docs, exactly as they are written."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.conftest import require_program

REPOSITORY = Path(__file__).parents[1]
_LONGEST_SECONDS = 900


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (REPOSITORY / page).read_text(encoding="utf-8"), re.M | re.S)


def run_script(script, folder, environment=None):
    """Stops at the first failure. Returns what was printed, after ending whatever the script left running."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    log = Path(folder) / "script.log"
    with log.open("w") as stream:
        shell = subprocess.Popen(
            [require_program("bash"), "-e", "-c", script],
            cwd=folder,
            env=os.environ | {"PATH": path} | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    with suppress(subprocess.TimeoutExpired):
        shell.wait(_LONGEST_SECONDS)
    code = shell.poll()
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    shell.wait()
    assert code == 0, log.read_text()[-6000:]
    return log.read_text()


def run_page(page, folder, environment=None):
    commands = blocks(page, "sh")
    assert commands, f"{page} has no commands"
    return run_script("".join(commands), folder, environment)
