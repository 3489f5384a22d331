"""What judging a model leaves behind, whether it was trained here or elsewhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fairgate.records.evaluation import Dossier
from fairgate.registry.locations import without_password

if TYPE_CHECKING:
    from fairgate.registry import Registry


@dataclass(frozen=True)
class Outcome:
    dossier: Dossier
    card: Path
    tracking_uri: str
    registry_uri: str

    @classmethod
    def of(cls, store: "Registry", dossier: Dossier, card: Path) -> Self:
        return cls(dossier, card, without_password(store.tracking_uri), without_password(store.registry_uri))

    def to_dict(self) -> dict[str, Any]:
        evaluation = self.dossier.evaluation
        return evaluation.decision.to_dict() | {
            "model": evaluation.model,
            "version": evaluation.version,
            "promoted": self.dossier.live,
            "obstacles": list(self.dossier.obstacles),
            "card": str(self.card),
            "tracking_uri": self.tracking_uri,
            "registry_uri": self.registry_uri,
        }


def card_artifacts(dossier: Dossier) -> dict[str, str]:
    """The card's files, by their place in the version's MLflow run."""
    from fairgate import cards

    return {f"card/{name}": text for name, text in cards.files(dossier).items()}
