"""Checks the whole ledger, the heads recorded outside it, and that MLflow serves what the ledger says."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairgate.errors import InputError, RefusedError
from fairgate.policy import Policy
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Evaluation
from fairgate.registry.governance.eligibility import latest_eligibility, live_eligibility
from fairgate.registry.governance.policy_changes import accepted_policies
from fairgate.registry.ledger.chain import Head, chain_faults
from fairgate.registry.ledger.moves import is_withdrawn, live_move, moves, unfinished_move
from fairgate.registry.ledger.payloads import AliasChange
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import mlflow_uris, open_ledger, sqlite_file
from fairgate.registry.packaging.digests import require_gated_files
from fairgate.registry.tracking.artifacts import ArtifactRoot, plain

if TYPE_CHECKING:
    from fairgate.registry.tracking.client import Tracking


def verify(project: ProjectFiles, heads: Mapping[str, Head] | None = None) -> list[str]:
    """Every fault found. `heads` are heads kept elsewhere, by who kept them."""
    ledger = open_ledger(project)
    recorded = ledger.heads_on_cards() | dict(heads or {})
    tails = (ledger.witness_fault(), *(ledger.tail_fault(head, recorder) for recorder, head in recorded.items()))
    if faults := [*chain_faults(ledger.scan()), *filter(None, tails)]:
        return faults
    faults = [fault for model in ledger.models() for fault in rule_faults(ledger, model)]
    if mismatch := live_mismatch(project):
        faults.append(mismatch)
    if live := live_move(ledger, project.config.name):
        obstacles = live_eligibility(ledger, live).obstacles
        faults += [f"Version {live.version} is live, but its decision no longer holds. {each}" for each in obstacles]
    return faults


def rule_faults(ledger: Ledger, model: str) -> Iterator[str]:
    """Replays a model's history: a sound chain can still hold entries that broke the rules."""
    accepted = accepted_policies(ledger, model)
    for entry in ledger.find("policy", model=model):
        if not any(
            rules.entry == entry or (rules.covers(entry) and rules.policy == entry.read(Policy)) for rules in accepted
        ):
            yield f"Entry {entry.number} loosens the policy of {model} without its approvers' signatures."
    for move in (move for move in moves(ledger, model) if move.kind != "withdrawal"):
        # A move cut short is recorded later, and is judged as things stood when it began.
        began = ledger.before(move.number).last("intent", model=model, version=move.version) or move
        try:
            then = latest_eligibility(ledger.before(began.number), model, move.version, began.when.date())
            replace(then, move=move).require()
        except RefusedError as refusal:
            yield f"Entry {move.number} made a version live without a valid decision. {refusal}"


def live_mismatch(project: ProjectFiles) -> str | None:
    """How what MLflow serves differs from what the ledger says is live, if it does."""
    ledger, model = open_ledger(project), project.config.name
    live, intent = live_move(ledger, model), unfinished_move(ledger, model)
    alias = live.read(AliasChange).alias if live else project.config.registry.alias
    store = _Store(project)
    aliased, staged = store.aliased(model, alias), store.in_production(model)
    if live != live_move(ledger, model):  # a promotion finished meanwhile
        return live_mismatch(project)
    expected = live.version if live else None
    if intent and aliased == intent.version != expected:
        again = "rollback" if intent.read(AliasChange).rollback else f"promote {aliased}"
        return f"The move of {model}@{alias} to version {aliased} was cut short. Run `fairgate {again}` to finish it."
    says = f"the ledger says that version {expected} is live" if live else "the ledger records no promotion"
    if is_withdrawn(ledger, model):
        says = "the ledger says that it was withdrawn. Run `fairgate withdraw` again"
    if aliased != expected:
        return f"{model}@{alias} points to {f'version {aliased}' if aliased else 'nothing'}, but {says}."
    if staged not in (None, expected):
        return f"{model}'s Production stage holds version {staged}, but {says}."
    if live:
        try:
            store.require_gated_files(live_eligibility(ledger, live).evaluation)
        except RefusedError as refusal:
            return str(refusal)
    return None


class _Store:
    """An embedded store is read directly, since starting MLflow would take most of the command's time."""

    def __init__(self, project: ProjectFiles) -> None:
        self._uris = mlflow_uris(project)
        self._file = sqlite_file(self._uris[1])

    def aliased(self, model: str, alias: str) -> str | None:
        if self._file is None:
            return self._mlflow().aliased(model, alias)
        return self._one("SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?", model, alias)

    def in_production(self, model: str) -> str | None:
        if self._file is None:
            return self._mlflow().in_production(model)
        return self._one(
            "SELECT max(version) FROM model_versions WHERE name = ? AND current_stage = 'Production'", model
        )

    def require_gated_files(self, evaluation: Evaluation) -> None:
        query = "SELECT coalesce(storage_location, source) FROM model_versions WHERE name = ? AND version = ?"
        location = self._one(query, evaluation.model, evaluation.version) or "absent:"
        folder = Path(plain(ArtifactRoot.beside(self._uris[1]).direct(location)))
        if folder.is_absolute():
            require_gated_files(folder, evaluation)
        else:
            self._mlflow().verified_copy(evaluation)

    def _mlflow(self) -> "Tracking":
        from fairgate.registry.tracking.client import Tracking

        return Tracking(*self._uris)

    def _one(self, query: str, *values: str) -> str | None:
        if self._file is None or not self._file.exists():
            return None
        try:
            with closing(sqlite3.connect(self._file, timeout=60)) as connection:
                row = connection.execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise InputError(f"Cannot read MLflow's store {self._file}: {error}.") from None
        return None if row is None or row[0] is None else str(row[0])
