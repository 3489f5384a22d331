"""What judging a model leaves behind, whether it was trained here or elsewhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fairgate.records.evaluation import Dossier, Evaluation
from fairgate.records.sharing import share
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

    def evaluation(self, exact: bool = False) -> Evaluation:
        """With small groups concealed as on the card, unless `exact`."""
        return self.dossier.evaluation if exact else share(self.dossier.evaluation)

    def to_dict(self, exact: bool = False) -> dict[str, Any]:
        evaluation = self.evaluation(exact)
        return evaluation.decision.to_dict() | {
            "model": evaluation.model,
            "version": evaluation.version,
            "entry": self.dossier.entry,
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
