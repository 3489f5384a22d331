"""Moves the alias. An intent is entered first and the move last, so a command cut short can be run again."""

from contextlib import suppress

from fairgate.errors import InputError, RefusedError
from fairgate.gate.decision import Estimate
from fairgate.project import ProjectFiles
from fairgate.registry.governance.eligibility import Eligibility, latest_eligibility, live_eligibility
from fairgate.registry.governance.policy_changes import adopt
from fairgate.registry.ledger.chain import Entry
from fairgate.registry.ledger.moves import is_withdrawn, live_move, moves, unfinished_move
from fairgate.registry.ledger.payloads import AliasChange
from fairgate.registry.ledger.store import Writer
from fairgate.registry.tracking.client import Tracking


class Mover:
    """Works under the ledger's lock, so that moves happen one at a time. This much needs no project."""

    def __init__(self, model: str, writer: Writer, tracking: Tracking) -> None:
        self._model, self._writer, self._ledger, self._tracking = model, writer, writer.ledger, tracking

    def withdraw(self, reason: str) -> str:
        """The ledger comes first, so that nothing loads the version even if MLflow cannot be reached."""
        if not reason.strip():
            raise InputError("A withdrawal needs a reason.")
        self.settle()
        if live := live_move(self._ledger, self._model):
            step = live.read(AliasChange).model_copy(update={"replaces": live.version, "reason": reason.strip()})
            self._writer.append("withdrawal", self._model, live.version, step)
            self._writer.commit()
        elif not is_withdrawn(self._ledger, self._model):
            raise InputError(f"No version of {self._model} is live, so there is nothing to withdraw.")
        withdrawal = moves(self._ledger, self._model)[-1]
        self._tracking.take_down(self._model, withdrawal.read(AliasChange).alias)
        return withdrawal.version

    def settle(self) -> Entry | None:
        """Record a move that reached MLflow before its process died."""
        intent = unfinished_move(self._ledger, self._model)
        if intent and self._tracking.aliased(self._model, intent.read(AliasChange).alias) == intent.version:
            with suppress(RefusedError):  # anyone can sign an intent; only one that was in order is confirmed
                then = self._ledger.before(intent.number)
                latest_eligibility(then, self._model, intent.version, intent.when.date()).require()
                return self._finish(intent)
        return None

    def _finish(self, intent: Entry) -> Entry:
        # Where a team still serves the Production stage, it follows the alias.
        if self._tracking.in_production(self._model) not in (None, intent.version):
            self._tracking.stage(self._model, intent.version)
        step = intent.read(AliasChange)
        move = self._writer.append("rollback" if step.rollback else "promotion", self._model, intent.version, step)
        self._writer.commit()
        return move


class Promoter(Mover):
    def __init__(self, project: ProjectFiles, writer: Writer, tracking: Tracking) -> None:
        super().__init__(project.config.name, writer, tracking)
        self._project, self._alias = project, project.config.registry.alias

    def promote(self, version: str | None) -> str:
        self.settle()
        eligibility = latest_eligibility(self._ledger, self._model, version)
        adopt(self._writer, self._project)
        version = eligibility.entry.version
        if (
            eligibility.prose.missing(self._project.policy.card.required_fields)
            and eligibility.prose != self._project.prose
        ):
            self._writer.append("prose", self._model, version, self._project.prose)
            self._writer.commit()
        eligibility = self._fit_to_be_live(version)
        live = live_move(self._ledger, self._model)
        if live and live.version != version:
            _require_comparison(eligibility, live_eligibility(self._ledger, live))
        is_done = live and live.read(AliasChange).evaluation == eligibility.entry.number and self._points_at(version)
        if not is_done or unfinished_move(self._ledger, self._model):
            self._move(eligibility, rollback=False, reason=None)
        return version

    def rollback(self, reason: str | None, leaving: str | None) -> str:
        if (settled := self.settle()) and settled.kind == "rollback":
            return settled.version
        live = live_move(self._ledger, self._model)
        if live is None:
            raise InputError(f"No version of {self._model} is live, so there is nothing to roll back.")
        if leaving not in (None, live.version):
            return live.version
        with suppress(RefusedError):  # an unsigned edit of the policy must not keep a bad model live
            adopt(self._writer, self._project)
        passed_over = []
        for version in self._earlier_versions():
            try:
                eligibility = self._fit_to_be_live(version)
            except RefusedError as refusal:
                passed_over.append(f"\n{refusal}")
                continue
            self._move(eligibility, rollback=True, reason=reason)
            return version
        raise RefusedError(
            f"No earlier version of {self._model} has a decision that still holds, so the live one stays. "
            "To take it down with nothing in its place: fairgate withdraw --reason TEXT" + "".join(passed_over)
        )

    def _earlier_versions(self) -> list[str]:
        """Newest first, without the live one and those that were rolled back from or withdrawn."""
        history = moves(self._ledger, self._model)
        seen, earlier = {history[-1].version}, []
        for move in reversed(history):
            if move.version not in seen and move.kind != "withdrawal":
                earlier.append(move.version)
            step = move.read(AliasChange)
            seen |= {move.version, step.replaces} if step.rollback and step.replaces else {move.version}
        return earlier

    def _fit_to_be_live(self, version: str) -> Eligibility:
        eligibility = latest_eligibility(self._ledger, self._model, version).require()
        self._tracking.verified_copy(eligibility.evaluation)
        return eligibility

    def _points_at(self, version: str) -> bool:
        staged = self._tracking.in_production(self._model)
        return self._tracking.aliased(self._model, self._alias) == version and staged in (None, version)

    def _move(self, eligibility: Eligibility, *, rollback: bool, reason: str | None) -> None:
        live = live_move(self._ledger, self._model)
        step = AliasChange(
            rollback=rollback,
            alias=self._alias,
            evaluation=eligibility.entry.number,
            replaces=live.version if live else None,
            reason=reason,
        )
        intent = self._writer.append("intent", self._model, eligibility.entry.version, step)
        self._writer.commit()
        self._tracking.point(self._model, self._alias, intent.version)
        self._finish(intent)


def _require_comparison(challenger: Eligibility, champion: Eligibility) -> None:
    """A version that was judged before this champion went live has not been compared with it."""
    judged_beside, policy = challenger.evaluation.champion, challenger.rules.policy
    if judged_beside and judged_beside.version == champion.entry.version:
        return
    ours, theirs = (
        each.decision.overall.get(policy.above_chance.metric, Estimate()) for each in (challenger, champion)
    )
    limit = policy.guards.max_behind_champion if policy.guards else False
    is_fair = champion.decision.verdict == "pass" and not champion.obstacles
    looks_behind = limit and is_fair and (theirs.low or 0) - (ours.high or 1) > limit
    if looks_behind or any(rule.max_behind_champion is not None for rule in policy.rules):
        raise RefusedError(
            f"Version {challenger.entry.version} was judged before version {champion.entry.version} went live, and "
            "may be further behind it than the policy allows. Gate it again."
        )
