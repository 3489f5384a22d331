"""The version that answers beside the live one, deciding nothing, until its evidence gives a verdict."""

from fairgate.errors import InputError, RefusedError
from fairgate.project import ProjectFiles
from fairgate.registry.governance.eligibility import latest_eligibility, shadow_version
from fairgate.registry.governance.queries import gated_as, judged_version
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.ledger.payloads import Shadow
from fairgate.registry.locations import open_ledger


def mark_shadow(project: ProjectFiles, key: Key, version: str | None, *, starts: bool) -> str:
    """A model has one shadow at a time, so this replaces any other."""
    with open_ledger(project).writing(key) as writer:
        ledger, model = writer.ledger, project.config.name
        current, live = shadow_version(ledger, model), live_move(ledger, model)
        named = version or (None if starts else current)
        version = judged_version(ledger, model, named and gated_as(ledger, model, named))
        verdict = latest_eligibility(ledger, model, version).decision.verdict
        if not starts and version != current:
            raise InputError(f"Version {version} of {model} is not a shadow.")
        if starts and verdict == "fail":
            raise RefusedError(f"Version {version} failed the gate, and more rows cannot undo that.")
        if starts and (verdict == "pass" or (live and live.version == version)):
            state = "has passed" if verdict == "pass" else "is live"
            raise InputError(f"Version {version} {state} already, so it needs no time as a shadow.")
        if starts != (version == current):
            writer.append("shadow", model, version, Shadow(starts=starts))
    return version
