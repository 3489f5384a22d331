"""The rows that a version was judged on, kept in `.fairgate/` so that more can be added and none counts twice.

Of each row it keeps the groups or their probabilities, the label, the weight, the model's answer and some
hashes: no feature or identifier.
"""

import io
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.metrics.arrays import Flags, Integers
from fairgate.project import ProjectFiles
from fairgate.registry.ledger.chain import sha256
from fairgate.tables.hashes import Hashes, combined

Source = Literal["file", "unlabelled file", "logs"]
SOURCE, BATCH, LABELLED_LATER = "fairgate source", "fairgate batch", "fairgate labelled later"
# Hashes, or 0 where unknown: of the groups and the model's inputs; of all but the label; of the logged identifier.
CONTENT, WHOLE, LOGGED = "fairgate content", "fairgate whole", "fairgate logged"
ROUGH = "fairgate rough"  # as CONTENT, of the inputs to two figures
_RARELY, _CLEARLY, _NEARLY_ALWAYS = 0.02, 0.1, 0.9  # shares of rows that equal another by chance


def kept_at(project: ProjectFiles, version: str, trial: str) -> Path:
    return project.state / "judged" / f"{sha256(f'{project.config.name} {version} {trial}')[:32]}.parquet"


def keep(file: Path, rows: pd.DataFrame) -> None:
    file.parent.mkdir(mode=0o700, exist_ok=True)
    rows.to_parquet(content := io.BytesIO(), index=False)
    write_whole(file, content.getvalue())


def as_categories(values: "pd.Series[Any]") -> "pd.Series[Any]":
    return pd.Series(tables.in_one_spelling(values), dtype="category")


def as_amounts(values: "pd.Series[Any]") -> "pd.Series[Any]":
    try:
        return pd.to_numeric(values).astype(float)
    except (ValueError, TypeError):
        raise InputError(f"Each value of {values.name!r} must be a number, or missing.") from None


def merged(earlier: pd.DataFrame, new: pd.DataFrame, label: str | None) -> tuple[pd.DataFrame, int]:
    """All the rows once, and how many were new or have a label now. A row's first label stands."""
    places = _places_among(earlier, new)
    _refuse_rounded_copies(earlier, new[places < 0])
    seen, pooled, labelled = places >= 0, earlier.copy(), 0
    if label:
        labels = pooled[label].to_numpy(object, copy=True)
        fills = seen & pd.isna(labels[places]) & new[label].notna().to_numpy()
        labels[places[fills]], labelled = new[label].to_numpy(object)[fills], int(fills.sum())
        pooled[label] = labels if earlier[label].dtype == "category" else labels.astype(float)
        pooled[LABELLED_LATER] |= pooled.index.isin(places[fills & (new[SOURCE] != "logs").to_numpy()])
    added = new[~seen].assign(**{BATCH: earlier[BATCH].max() + 1})
    texts = [name for name in {*earlier, *new} if (new if name in new else earlier)[name].dtype == "category"]
    parts = [part.astype({name: object for name in texts if name in part}) for part in (pooled, added) if len(part)]
    return pd.concat(parts, ignore_index=True).astype(dict.fromkeys(texts, "category")), len(added) + labelled


def _refuse_rounded_copies(earlier: pd.DataFrame, unmatched: pd.DataFrame) -> None:
    """Rounding moves a few rows too far to be known again, so they cannot just be left out."""
    known, rough = (rows[ROUGH][rows[ROUGH] != 0] for rows in (earlier, unmatched))
    if len(known) and len(rough):
        chance = _repeating(known)
        if rough.isin(known).mean() > chance + _CLEARLY + 4 * np.sqrt(
            chance * (1 - chance) / min(len(known), len(rough))
        ):
            raise InputError(
                "These rows were not added. Many are rows that the version was judged on, with their numbers rounded. "
                "Give only the new rows, or save the file unrounded."
            )


def _places_among(earlier: pd.DataFrame, new: pd.DataFrame) -> Integers:
    """Each new row's place among the earlier ones, or -1. Different people whose rows are equal by chance are new."""
    places: Integers = np.full(len(new), -1)
    is_logs, from_logs = bool((new[SOURCE] == "logs").any()), (earlier[SOURCE] == "logs").to_numpy()

    def pairs(key: str, among: Flags | bool = True) -> Integers:
        free = among & (earlier[key].to_numpy() != 0)
        free[places[places >= 0]] = False
        return _paired(earlier[key].to_numpy(), free, new[key].to_numpy(), places < 0)

    places = np.maximum(places, pairs(LOGGED, from_logs | is_logs))
    is_identified = max(_repeating(earlier[WHOLE]), _repeating(new[WHOLE])) < _RARELY
    places = np.maximum(places, pairs(WHOLE, is_identified and not is_logs))
    if not (rest := places < 0).any():
        return places
    alike, chance = pairs(CONTENT, ~(from_logs & is_logs)), _repeating(earlier[CONTENT])
    beyond_chance = (alike[rest] >= 0).mean() > chance + 3 * np.sqrt(chance * (1 - chance) / rest.sum())
    cannot_tell = chance > _NEARLY_ALWAYS and not is_identified and not is_logs
    if chance < _RARELY or beyond_chance or cannot_tell or _is_a_batch_again(earlier, new):
        places = np.maximum(places, alike)
    return places


def _paired(earlier: Hashes, free: Flags, new: Hashes, open_: Flags) -> Integers:
    """The first of equal new rows goes with the first of them among the earlier ones, and so on."""

    def numbered(keys: Hashes) -> "pd.Index[Any]":
        copy = np.asarray(pd.Series(keys).groupby(keys).cumcount(), np.uint64)
        return pd.Index(combined([keys, copy]))

    places = np.full(len(new), -1)
    places[open_] = np.append(np.flatnonzero(free), -1)[numbered(earlier[free]).get_indexer(numbered(new[open_]))]
    return places


def _repeating(keys: "pd.Series[Any]") -> float:
    """The share of rows that equal another, which is also the chance that a new person's row does."""
    known = keys[keys != 0]
    return float(known.duplicated(keep=False).mean()) if len(known) else 0


def _is_a_batch_again(earlier: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Coarse rows under new identifiers."""
    totals = {rows.to_numpy().sum() for _, rows in earlier[CONTENT].groupby(earlier[BATCH])}
    return new[CONTENT].to_numpy().sum() in {*totals, earlier[CONTENT].to_numpy().sum()}
