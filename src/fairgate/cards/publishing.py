"""Writing cards into a project's `model_cards/`."""

import json
from pathlib import Path
from urllib.parse import quote

from fairgate import registry
from fairgate.cards.forms import CARD, RECORD, TITLES, files
from fairgate.cards.index import index
from fairgate.cards.record import card_of
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.pages import Link, to_html
from fairgate.project import Project
from fairgate.records.evaluation import Dossier


def write(dossier: Dossier, folder: Path) -> Path:
    """Write every form into `folder`, and give the path of the HTML card."""
    for name, text in files(dossier).items():
        _save(folder / name, text)
    return folder / CARD


def publish(project: Project, version: str | int | None = None) -> Path:
    """Write a version's card, the latest by default, and bring the index and the cards that it links to up to date."""
    asked, listed = registry.dossier(project, version), registry.dossiers(project)
    due = {_folder(project, dossier): dossier for dossier in (asked, *listed)}
    # The card of a version that has been replaced must not go on saying that it is live.
    for number, folder in _versions(_folder(project, asked).parent).items():
        if folder not in due and _says_live(folder):
            due[folder] = registry.dossier(project, number)
    for folder, dossier in due.items():
        write(dossier, folder)
    written = {
        dossier.evaluation.model: {
            number: [
                Link(title, (folder / name).relative_to(project.cards).as_posix()) for name, title in TITLES.items()
            ]
            for number, folder in _versions(_folder(project, dossier).parent).items()
        }
        for dossier in listed
    }
    _save(project.cards / "index.html", to_html(index([card_of(dossier) for dossier in listed], written)))
    return _folder(project, asked) / CARD


def _folder(project: Project, dossier: Dossier) -> Path:
    # A shared ledger holds names that others chose, and none may lead out of the folder.
    model, version = (quote(name, safe="") for name in (dossier.evaluation.model, dossier.evaluation.version))
    return project.cards / (model if model.strip(".") else model.replace(".", "%2E")) / f"v{version}"


def _versions(model_folder: Path) -> dict[str, Path]:
    """The newest first."""
    folders = sorted((card.parent for card in model_folder.glob(f"v*/{CARD}")), key=lambda f: (len(f.name), f.name))
    return {folder.name.removeprefix("v"): folder for folder in reversed(folders)}


def _says_live(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / RECORD).read_bytes())["live"])
    except (OSError, ValueError, KeyError):
        return False


def _save(path: Path, text: str) -> None:
    try:
        write_whole(path, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
