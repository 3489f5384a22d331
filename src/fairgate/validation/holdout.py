"""Splits the data once: stratified, a subject's rows together, and each row on its side for good."""

import io
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.project import Project

Keys = npt.NDArray[np.uint64]
Mask = npt.NDArray[np.bool_]
_FORMAT = 1


def split(project: Project, frame: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the held-out rows. The sides are remembered, as hashes, under `.fairgate/splits/`."""
    config = project.config
    memory = project.state / "splits" / f"seed-{seed}-share-{config.data.held_out}.npz"
    columns, held_before, trained_before = _recall(memory, frame)
    keys = unit_keys(frame, columns, project.subject and tables.find_column(frame.columns, project.subject))

    codes, classes = tables.encode_labels(
        frame[tables.find_column(frame.columns, config.data.label)], config.data.positive
    )
    groups = tables.group_frame(frame, project.policy.attributes)
    label_rank = np.argsort(np.argsort([*classes, ""]))[codes]
    strata = groups.groupby([label_rank, *groups.columns], dropna=False, observed=True).ngroup().to_numpy()

    held = choose_held_out(keys, strata, config.data.held_out, seed, held_before, trained_before)
    if held.all() or not held.any():
        raise InputError(f"The data is too small to hold out {config.data.held_out:.0%} and train on the rest.")
    _remember(memory, columns, np.union1d(held_before, keys[held]), np.union1d(trained_before, keys[~held]))
    return frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True)


def unit_keys(frame: pd.DataFrame, columns: list[str], subject: str | None) -> Keys:
    """A key for each row, shared by the rows of one subject. Row order and number types do not change it."""
    if subject and frame[subject].notna().all():
        return _hash(frame[[subject]])
    content = pd.Series(_hash(frame[columns]))
    # Different people can have equal rows, so each copy counts as a unit of its own.
    keys = _hash(pd.DataFrame({"content": content.astype(str), "copy": content.groupby(content).cumcount()}))
    return np.where(frame[subject].notna(), _hash(frame[[subject]]), keys) if subject else keys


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
    return pd.util.hash_pandas_object(frame.astype(numbers), index=False).to_numpy(np.uint64)


def _recall(memory: Path, frame: pd.DataFrame) -> tuple[list[str], Keys, Keys]:
    """The columns that identify a row, and the units on each side. A column added later is not one of them."""
    if not memory.exists():
        return sorted(frame.columns), np.empty(0, np.uint64), np.empty(0, np.uint64)
    with np.load(memory) as stored:
        return [name for name in stored["columns"].tolist() if name in frame], stored["held"], stored["trained"]


def _remember(memory: Path, columns: list[str], held: Keys, trained: Keys) -> None:
    content = io.BytesIO()
    np.savez(content, format=_FORMAT, columns=np.array(columns), held=held, trained=trained)
    write_whole(memory, content.getvalue())
