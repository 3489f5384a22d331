"""A governed project: its folder, its settings and its policy."""

import os
from dataclasses import dataclass
from glob import escape, has_magic
from pathlib import Path
from typing import Self

from fairgate.errors import InputError
from fairgate.files import kept_out_of_git
from fairgate.policy.model import Policy
from fairgate.project.config import Config
from fairgate.records.prose import CardProse

CONFIG_FILE = "fairgate.toml"
POLICY_FILE = "governance/policy.toml"
PROSE_FILE = "governance/card.toml"


@dataclass(frozen=True)
class ProjectFiles:
    root: Path
    config: Config
    policy: Policy
    prose: CardProse

    @classmethod
    def open(cls, folder: "os.PathLike[str] | str | None" = None) -> Self:
        """The project in `folder`; by default, the one that holds the working directory."""
        here = Path(folder or ".").resolve()
        places = [here] if folder else [here, *here.parents]
        root = next((place for place in places if (place / CONFIG_FILE).is_file()), None)
        if root is None:
            raise InputError(f"There is no {CONFIG_FILE} in {here}. Run `fairgate init`, or give --project.")
        policy = Policy.from_toml(root / POLICY_FILE)
        if not policy.attributes:
            raise InputError(f"{root / POLICY_FILE} declares no [[attribute]], so there are no groups to compare.")
        prose = CardProse.from_toml(root / PROSE_FILE) if (root / PROSE_FILE).exists() else CardProse()
        prose.missing(policy.card.required_fields)  # a misspelt field stops here, not after training
        config = Config.from_toml(root / CONFIG_FILE)
        return cls(root, config, policy.model_copy(update={"data": config.roles}), prose)

    def __fspath__(self) -> str:
        return str(self.root)

    @property
    def subject(self) -> str | None:
        return self.config.subject

    @property
    def text_columns(self) -> tuple[str, ...]:
        """Identifiers are read as text: as numbers, 007 would be 7 and long ones would collide."""
        return tuple(dict.fromkeys(filter(None, (self.subject, self.config.data.id))))

    def place(self, setting: str) -> str | Path:
        """Where a path or an address in the settings leads."""
        if "://" in setting:
            return setting
        return (Path(escape(str(self.root))) if has_magic(setting) else self.root) / setting

    @property
    def cards(self) -> Path:
        return self.root / "model_cards"

    @property
    def state(self) -> Path:
        """`.fairgate/`, made on first use. It keeps itself out of git."""
        return kept_out_of_git(self.root / ".fairgate")
