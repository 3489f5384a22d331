"""Writing cards into a project's `model_cards/`."""

import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fairgate import registry
from fairgate.cards.card import Card, card_of
from fairgate.cards.formats.forms import CARD, RECORD, TITLES, forms_of
from fairgate.cards.index import index
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.pages import Link, to_html
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import VersionRecord


def publish(project: ProjectFiles, version: str | int | None = None) -> Path:
    """Write a version's card, the latest by default, and bring the index and the live version's card up to date."""

    def concealed(version_record: VersionRecord) -> Card:
        return card_of(version_record, min_group_size=project.policy.card.min_group_size)

    found = registry.read_version(project, version)
    asked = concealed(found)
    listed = [
        asked if version_record == found else concealed(version_record)
        for version_record in registry.read_versions(project)
    ]
    due = {_folder(project, asked): asked}
    for card in listed:
        if card.evaluation.model == asked.evaluation.model or not (_folder(project, card) / CARD).exists():
            due.setdefault(_folder(project, card), card)
    # The card of a version that has been replaced must not go on saying that it is live.
    for number, folder in _versions(_folder(project, asked).parent).items():
        if folder not in due and _says_live(folder):
            with suppress(InputError):  # it came from another ledger, as in a fresh clone
                due[folder] = concealed(registry.read_version(project, number))
    for folder, card in due.items():
        beside = [Link("All models", "../../index.html")]
        watched = project.root / project.config.monitor.output / f"{card.evaluation.model}.html"
        if card.live and card.monitoring and card.evaluation.model == project.config.name:
            beside.append(Link("Monitoring", Path(os.path.relpath(watched, folder)).as_posix()))
        for name, text in (forms := forms_of(card, beside)).items():
            write_whole(folder / name, text)
        for name in TITLES.keys() - forms.keys():
            (folder / name).unlink(missing_ok=True)
    written = {card.evaluation.model: _links(project, _folder(project, card).parent) for card in listed}
    write_whole(project.cards / "index.html", to_html(index(listed, written)))
    return _folder(project, asked) / CARD


def _folder(project: ProjectFiles, card: Card) -> Path:
    # A shared ledger holds names that others chose, and none may lead out of the folder.
    model, version = (quote(name, safe="") for name in (card.evaluation.model, card.evaluation.version))
    return project.cards / (model if model.strip(".") else model.replace(".", "%2E")) / f"v{version}"


def _links(project: ProjectFiles, model_folder: Path) -> dict[str, list[Link]]:
    return {
        number: [
            Link(title, (folder / name).relative_to(project.cards).as_posix())
            for name, title in TITLES.items()
            if (folder / name).exists()
        ]
        for number, folder in _versions(model_folder).items()
    }


def _versions(model_folder: Path) -> dict[str, Path]:
    """The newest first."""
    folders = sorted((card.parent for card in model_folder.glob(f"v*/{CARD}")), key=lambda f: (len(f.name), f.name))
    return {folder.name.removeprefix("v"): folder for folder in reversed(folders)}


def _says_live(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / RECORD).read_bytes())["live"])
    except (OSError, ValueError, KeyError):
        return False
