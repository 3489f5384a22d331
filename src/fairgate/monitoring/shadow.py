"""Adds a shadow version's logged answers to its evidence, and says how far it is from a verdict."""

import hashlib
from datetime import date, datetime, timedelta

import pandas as pd

from fairgate import registry, tables
from fairgate.errors import InputError
from fairgate.gate.decision import NEXT_LOOK, Decision, Look
from fairgate.gate.wording import next_steps, verdict_sentence
from fairgate.metrics.catalogue import METRICS
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.log_schema import LogSchema, list_pieces
from fairgate.monitoring.ingest.version_rows import files_of, rows_of
from fairgate.monitoring.ingest.windows import DAY
from fairgate.privacy.disclosure import conceal
from fairgate.project import ProjectFiles
from fairgate.records.data import DataVersion
from fairgate.records.monitoring import ShadowStatus

_FURTHEST_DAYS = 3650


def follow(
    project: ProjectFiles,
    version: str,
    feed: LogSchema,
    sources: tuple[list[tables.File] | None, list[tables.File] | None],
    store: Store,
    now: datetime,
) -> ShadowStatus:
    """`sources` are the logs and the labels."""
    if not feed.version:
        raise InputError("Its rows cannot be told from others: set `version` under [monitor] in fairgate.toml.")
    logs, labels = (
        list_pieces(s, store, role)[0] if s else [] for s, role in zip(sources, ("logs", "labels"), strict=True)
    )
    if not (logs := files_of(version, logs, feed, store)):
        return ShadowStatus(version=version, summary="The logs hold none of its answers yet.")
    needed = [
        name
        for name in (*feed.columns, project.subject, feed.weight, *(each.name for each in project.policy.strata))
        if name and name != feed.label
    ]
    sample = rows_of(version, logs, labels, feed, needed)
    digest = hashlib.sha256(pd.Series(tables.row_hashes(sample.clean)).sort_values().to_numpy().tobytes()).hexdigest()
    data = DataVersion(name="the logs", sha256=digest, rows=len(sample.clean), synthetic=project.config.data.synthetic)
    decision, look = registry.Registry(project).add_logs(version, sample, data)
    shown = conceal(decision, project.policy.card.min_group_size, project.policy.attributes)
    steps = [f"`fairgate promote {version}` makes it live."] if decision.verdict == "pass" else next_steps(shown)
    days = sample.clean[feed.time] / (DAY * 10**6)
    wait = _days_to_a_verdict(decision, look, days, sample.clean[str(feed.label)].notna(), project)
    return ShadowStatus(
        version=version,
        verdict=decision.verdict,
        rows=shown.rows,
        progress=1
        if decision.verdict != "inconclusive"
        else (growth := _growth(decision, look)) and round(1 / growth, 2),
        likely_date=_after(now, wait),
        summary=verdict_sentence(shown),
        next_steps=tuple(steps),
    )


def _growth(decision: Decision, look: Look) -> float | None:
    """How many times the evidence must grow, if the rates hold. None where more rows would not settle it."""
    checks = [check for check in decision.open_checks if check.metric in METRICS]
    if decision.verdict != "inconclusive" or not all(check.rows_needed for check in checks):
        return None
    rows = {(group.attribute, group.group): group.rows for group in decision.groups}
    factors = [
        1 + more / rows.get((check.attribute or "", group), decision.rows)
        for check in checks
        for group, more in check.rows_needed.items()
    ]
    is_waiting = any(check.metric == NEXT_LOOK for check in decision.open_checks)
    next_look = 1 / look.progress if look.progress else 1
    return max([*factors, next_look]) if factors or is_waiting else None


def _days_to_a_verdict(
    decision: Decision, look: Look, days: "pd.Series[float]", is_labelled: "pd.Series[bool]", project: ProjectFiles
) -> float | None:
    """At the pace at which rows, or labels where those are wanted, have come."""
    if (growth := _growth(decision, look)) is None or not days.count():
        return None
    first = [
        g
        for g in decision.groups
        if (g.attribute, g.class_) == (decision.groups[0].attribute, decision.groups[0].class_)
    ]
    wanted = {need for check in decision.open_checks if check.metric in METRICS for need in METRICS[check.metric].needs}
    have, delay = decision.rows, 0.0
    if not wanted or "labels" in wanted:
        have = sum(group.judged for group in first)
        days, delay = (days[is_labelled], 0) if is_labelled.any() else (days, project.config.monitor.label_delay_days)
    return float((growth - 1) * have / days.count() * (days.max() // 1 - days.min() // 1 + 1) + delay)


def _after(now: datetime, days: float | None) -> date | None:
    return (now + timedelta(days + 1)).date() if days is not None and days < _FURTHEST_DAYS else None
