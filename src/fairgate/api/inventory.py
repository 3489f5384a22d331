"""Every model in a ledger, in brief. A model is read again only when the ledger has news of it, or the day changes."""

from dataclasses import dataclass
from datetime import date
from threading import Lock

from fairgate.cards.card import LifecycleState, card_of
from fairgate.registry.governance.awaiting import Awaiting, awaiting
from fairgate.registry.governance.eligibility import today
from fairgate.registry.governance.queries import record_of
from fairgate.registry.governance.track_record import TrackRecord
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.ledger.payloads import SetAside
from fairgate.registry.ledger.store import Ledger


@dataclass(frozen=True)
class Listing:
    """A model by its live version, or else the one judged last."""

    model: str
    awaiting: tuple[Awaiting, ...]
    title: str = ""
    version: str | None = None
    standing: LifecycleState | None = None
    owner: str | None = None
    risk_tier: str | None = None
    next_review: date | None = None
    open_alerts: int = 0
    waiver_ends: date | None = None


class Inventory:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._lock = ledger, Lock()
        self._listings: dict[str, Listing] = {}
        self._read: tuple[int, date | None] = 0, None

    def listings(self) -> list[Listing]:
        with self._lock:
            self._ledger.check_tail()
            (last, day), now = self._read, (self._ledger.head().entries, today())
            for model in self._touched(last) if day == now[1] else self._ledger.models():
                if self._ledger.last("policy", model=model):
                    self._listings[model] = self._listing(model)
            self._read = now
            return sorted(self._listings.values(), key=lambda each: each.model)

    def _touched(self, last: int) -> set[str]:
        """A failure, or its setting aside, also touches the same model under other names."""
        models = set()
        for number, kind, model in self._ledger.written_since(last):
            models.add(model)
            if kind in ("evaluation", "set_aside") and (entry := self._ledger.entry(number)):
                judged = self._ledger.entry(entry.read(SetAside).evaluation) if kind == "set_aside" else entry
                models |= {each.model for each in TrackRecord(self._ledger, judged or entry).evaluations}
        return models

    def _listing(self, model: str) -> Listing:
        waits = tuple(awaiting(self._ledger, model))
        if (shown := live_move(self._ledger, model) or self._ledger.last("evaluation", model=model)) is None:
            return Listing(model, waits)
        card = card_of(record_of(self._ledger, model, shown.version))
        prose, ends = (
            card.evaluation.prose,
            card.waived_until or max((each.expires for each in card.waivers), default=None),
        )
        about = prose.owner, prose.risk_tier, prose.next_review
        return Listing(
            model, waits, prose.title or "", shown.version, card.standing, *about, len(card.open_alerts), ends
        )
