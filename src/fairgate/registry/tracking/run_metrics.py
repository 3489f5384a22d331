"""A decision as MLflow metrics."""

import re

from fairgate.gate.decision import Check, Comparison, Estimate
from fairgate.privacy.public_records import SharedDecision
from fairgate.registry.ledger.chain import sha256

_LONGEST_PART = 44  # so that a whole key stays within MLflow's 250 characters
_PLAIN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_ -]*[A-Za-z0-9])?")


def metric_key(*parts: str | None) -> str:
    """A name that MLflow accepts, and that no other parts give: `65+` and `<65` differ by a hash."""
    return "/".join(map(_part, parts))


def metrics(decision: SharedDecision) -> dict[str, float]:
    """Takes only a concealed decision, since anyone who can read a run reads these."""
    found = {
        "passed": float(decision.verdict == "pass"),
        "attempt": float(decision.attempt),
        "confidence": decision.confidence,
        "rows": float(decision.rows),
    }
    for name, estimate in decision.overall.items():
        found |= _estimate(metric_key(name), estimate)
    for group in decision.groups:
        key = metric_key(group.attribute, group.group, *filter(None, [group.class_]))
        found[f"rows/{key}"] = float(group.rows)
        found |= {f"{name}/{key}": e.value for name, e in group.metrics.items() if e.value is not None}
    for check in decision.checks:
        found |= check_figures(check)
    return found


def check_figures(check: Comparison) -> dict[str, float]:
    group = [check.group] if check.scope in ("pair", "group") else []
    reference = [] if check.reference is None else ["vs", check.reference]
    whom = [] if check.attribute is None else [check.attribute, *group, *reference]
    whom += filter(None, [check.within and "within", check.within, check.stratum])
    kind = "behind_champion" if isinstance(check, Check) and check.against_champion else "check"
    return _estimate(metric_key(kind, check.metric, *whom, *filter(None, [check.class_])), check)


def _estimate(key: str, estimate: Estimate) -> dict[str, float]:
    figures = {key: estimate.value, f"{key}.low": estimate.low, f"{key}.high": estimate.high}
    return {name: figure for name, figure in figures.items() if figure is not None}


def _part(text: str | None) -> str:
    if text is None:
        return "_unknown"
    if len(text) <= _LONGEST_PART and _PLAIN.fullmatch(text):
        return text
    return f"{re.sub('[^A-Za-z0-9]+', '_', text)[:24]}_.{sha256(text)[:8]}"
