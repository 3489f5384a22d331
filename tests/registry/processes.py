"""Promotions in processes of their own, forked from one that has done the imports."""

import multiprocessing
import os
import signal

from fairgate.project import ProjectFiles
from fairgate.registry import Registry
from fairgate.registry.ledger import store
from fairgate.registry.tracking import client

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, "psycopg", "sqlalchemy.dialects.postgresql", "fairgate.registry.mlflow_plugins.stores"]
)

# The step: what to interrupt, on which call of it that has work to do, and whether before or after.
STEPS = {
    "files checked": (client.Tracking, "verified_copy", 1, "after"),
    "intent stored, head not yet": (store, "write_whole", 1, "before"),
    "intent entered": (client.Tracking, "point", 1, "before"),
    "alias moved": (client.Tracking, "point", 1, "after"),
    "move stored, head not yet": (store, "write_whole", 2, "before"),
}


def interrupt(step, action, set_attribute=setattr):
    owner, name, wanted, when = STEPS[step]
    original, calls = getattr(owner, name), []

    def interrupted(*arguments):
        calls.append(arguments)
        if (len(calls), when) == (wanted, "before"):
            action()
        result = original(*arguments)
        if (len(calls), when) == (wanted, "after"):
            action()
        return result

    set_attribute(owner, name, interrupted)


def start(team, command, *arguments, killed_at=None, barrier=None):
    process = _CONTEXT.Process(target=_run, args=(dict(os.environ), team.root, command, arguments, killed_at, barrier))
    process.start()
    return process


def barrier(parties):
    return _CONTEXT.Barrier(parties)


def _run(environment, root, command, arguments, killed_at, barrier):
    os.environ.clear()
    os.environ.update(environment)
    if killed_at:
        interrupt(killed_at, lambda: os.kill(os.getpid(), signal.SIGKILL))
    registry = Registry(ProjectFiles.open(root))
    if barrier:
        barrier.wait(timeout=300)
    getattr(registry, command)(*arguments)
