"""Splits the data once: stratified, a subject's rows together, and each row on its side for good."""

import io
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import numpy.typing as npt
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.project import ProjectFiles
from fairgate.validation.repeats import tells_rows_apart

Keys = npt.NDArray[np.uint64]
Mask = npt.NDArray[np.bool_]
_FORMAT = 1


class Sides(NamedTuple):
    columns: list[str]  # those that identify a row; one added later is not among them
    held: Keys
    trained: Keys


def split(project: ProjectFiles, frame: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the held-out rows. The sides are remembered, as hashes, under `.fairgate/splits/`."""
    memory = _memory(project, seed)
    before = _recall(memory, frame)
    keys = _keys(project, frame, before)
    held = _draw(project, frame, keys, seed, before)
    if held.all() or not held.any():
        share = project.config.data.held_out
        raise InputError(f"The data is too small to hold out {share:.0%} and train on the rest.")
    _remember(
        memory, Sides(before.columns, np.union1d(before.held, keys[held]), np.union1d(before.trained, keys[~held]))
    )
    return frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True)


def split_in_time(project: ProjectFiles, frame: pd.DataFrame, digest: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The latest rows are held out, with the earlier ones of the same subjects. Equal times stay on one side."""
    from fairgate.models.folds import last_times
    from fairgate.training.dataset import times_in

    data = project.config.data
    time = last_times(times_in(frame, data.time or ""), tables.people_in(frame, project.subject))
    labelled = tables.encode_labels(frame[tables.find_column(frame.columns, data.label)], data.positive)[0] >= 0
    times, rows = np.unique(time[labelled], return_counts=True)
    if len(times) < 3:
        raise InputError(f"data.time names {data.time!r}, which needs three different times or more to split on.")
    later = 1 - rows.cumsum()[1:-1] / rows.sum()
    held = time > times[1 + np.abs(later - data.held_out).argmin()]
    _note_training(project, frame, ~held, digest)
    return frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True)


def train_on_all(project: ProjectFiles, frame: pd.DataFrame, digest: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For cross-fitting, where every row is on both sides. They are remembered under the data's digest."""
    _note_training(project, frame, np.ones(len(frame), dtype=bool), digest)
    return frame, frame


def _note_training(project: ProjectFiles, frame: pd.DataFrame, trained: Mask, digest: str) -> None:
    none = Sides(sorted(frame.columns), np.empty(0, np.uint64), np.empty(0, np.uint64))
    _remember(_memory(project, digest), none._replace(trained=np.unique(_keys(project, frame, none)[trained])))


def untrained_rows(project: ProjectFiles, frame: pd.DataFrame, split: int | str, *, redraw: bool = False) -> Mask:
    """Marks the people not on the training side of a seed's split, or of the one that has this digest.

    With `redraw`, the training side is also where a run would put new people.
    """
    before = _recall(_memory(project, split), frame)
    keys = _keys(project, frame, before)
    if redraw:
        return _draw(project, frame, keys, int(split), before)
    if project.subject or tells_rows_apart(frame[before.columns]):
        return ~np.isin(keys, before.trained)
    return np.ones(len(frame), dtype=bool)


def _keys(project: ProjectFiles, frame: pd.DataFrame, sides: Sides) -> Keys:
    return unit_keys(frame, sides.columns, project.subject and tables.find_column(frame.columns, project.subject))


def _draw(project: ProjectFiles, frame: pd.DataFrame, keys: Keys, seed: int, before: Sides) -> Mask:
    data = project.config.data
    codes, classes = tables.encode_labels(frame[tables.find_column(frame.columns, data.label)], data.positive)
    groups = tables.group_frame(frame, project.policy.attributes)
    label_rank = np.argsort(np.argsort([*classes, ""]))[codes]
    strata = groups.groupby([label_rank, *groups.columns], dropna=False, observed=True).ngroup()
    return choose_held_out(keys, np.asarray(strata, np.int64), data.held_out, seed, before.held, before.trained)


def unit_keys(frame: pd.DataFrame, columns: list[str], subject: str | None) -> Keys:
    """A key for each row, shared by the rows of one subject. Row order and number types do not change it."""
    people = tables.subject_names(frame[subject]).to_frame() if subject else None
    if people is not None and people.notna().all(axis=None):
        return _hash(people)
    content = pd.Series(_hash(frame[columns]))
    # Different people can have equal rows, so each copy counts as a unit of its own.
    keys = _hash(pd.DataFrame({"content": content.astype(str), "copy": content.groupby(content).cumcount()}))
    return keys if people is None else np.where(people.notna().all(axis=1), _hash(people), keys)


def choose_held_out(
    keys: Keys, strata: npt.NDArray[np.int64], share: float, seed: int, held_before: Keys, trained_before: Keys
) -> Mask:
    """Which rows to hold out. Units that are new fill each stratum's share, in an order drawn from the seed."""
    units = pd.DataFrame({"stratum": pd.Series(strata).groupby(keys).max()})
    unit_key = units.index.to_numpy()
    units["held"] = np.isin(unit_key, held_before)
    units["draw"] = pd.util.hash_array(unit_key ^ np.random.SeedSequence(seed).generate_state(1, np.uint64))
    by_stratum = units.groupby("stratum")["held"]
    # Rounding the running total keeps the overall share exact, however many tiny strata there are.
    running = (by_stratum.size().cumsum() * share).round()
    wanted = running - running.shift(fill_value=0) - by_stratum.sum()
    new = units[~units["held"] & ~np.isin(unit_key, trained_before)].sort_values("draw")
    drawn = new.index[new.groupby("stratum").cumcount() < new["stratum"].map(wanted)]
    return np.isin(keys, held_before) | np.isin(keys, drawn.to_numpy())


def _hash(frame: pd.DataFrame) -> Keys:
    # One missing value turns a column of integers into floats.
    numbers = dict.fromkeys(frame.select_dtypes(["number", "bool"]).columns, "float64")
    return np.asarray(pd.util.hash_pandas_object(frame.astype(numbers), index=False), np.uint64)


def _memory(project: ProjectFiles, split: int | str) -> Path:
    name = f"all-of-{split[:24]}" if isinstance(split, str) else f"seed-{split}-share-{project.config.data.held_out}"
    return project.state / "splits" / f"{name}.npz"


def _recall(memory: Path, frame: pd.DataFrame) -> Sides:
    if not memory.exists():
        return Sides(sorted(frame.columns), np.empty(0, np.uint64), np.empty(0, np.uint64))
    with (
        suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
        np.load(io.BytesIO(memory.read_bytes())) as stored,
    ):
        if stored["format"] == _FORMAT:
            columns = [name for name in stored["columns"].tolist() if name in frame]
            return Sides(columns or sorted(frame.columns), stored["held"], stored["trained"])
    raise InputError(
        f"{memory} is damaged, or from a newer fairgate. Restore it, or delete it to draw the split again."
    )


def _remember(memory: Path, sides: Sides) -> None:
    content = io.BytesIO()
    np.savez(content, format=_FORMAT, columns=np.array(sides.columns), held=sides.held, trained=sides.trained)
    write_whole(memory, content.getvalue())
