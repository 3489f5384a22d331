"""Which version the ledger says is live."""

from datetime import datetime

from fairgate.registry.ledger.chain import Entry, Kind
from fairgate.registry.ledger.payloads import Shadow
from fairgate.registry.ledger.store import Ledger

_MOVES: tuple[Kind, ...] = ("promotion", "rollback", "withdrawal")


def moves(ledger: Ledger, model: str) -> list[Entry]:
    return sorted((entry for kind in _MOVES for entry in ledger.find(kind, model=model)), key=lambda e: e.number)


def live_move(ledger: Ledger, model: str) -> Entry | None:
    last = ledger.last(*_MOVES, model=model)
    return None if last is None or last.kind == "withdrawal" else last


def ordered_by(ledger: Ledger, move: Entry) -> str:
    """The key behind a move. A withdrawal from the console comes just after its order and that one's receipt."""
    order = ledger.entry(move.number - 2) if move.kind == "withdrawal" else None
    return order.key if order and (order.kind, order.model) == ("order", move.model) else move.key


def is_withdrawn(ledger: Ledger, model: str) -> bool:
    last = ledger.last("intent", *_MOVES, model=model)
    return last is not None and last.kind == "withdrawal"


def unfinished_move(ledger: Ledger, model: str) -> Entry | None:
    last = ledger.last("intent", *_MOVES, model=model)
    return last if last and last.kind == "intent" else None


def chosen_versions(ledger: Ledger, model: str) -> set[str]:
    """Where the alias may be: on the live version, or on the one that it is being moved to."""
    return {move.version for move in (unfinished_move(ledger, model), live_move(ledger, model)) if move}


def last_move_of(ledger: Ledger, model: str, version: str) -> str | None:
    """Its kind."""
    last = ledger.last(*_MOVES, model=model, version=version)
    return last.kind if last else None


def shadow_ends(ledger: Ledger, model: str) -> dict[str, datetime | None]:
    """For each version that has been a shadow, when another mark or its own promotion ended that."""
    ends: dict[str, datetime | None] = {}
    marks = ledger.find("shadow", model=model)
    for entry in sorted([*marks, *ledger.find("promotion", model=model)], key=lambda e: e.number) if marks else ():
        over = [name for name, end in ends.items() if not end and (entry.kind == "shadow" or name == entry.version)]
        ends |= dict.fromkeys(over, entry.when)
        if entry.kind == "shadow" and entry.read(Shadow).starts:
            ends[entry.version] = None
    return ends
