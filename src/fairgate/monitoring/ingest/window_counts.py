"""Every file's tally put together. Spellings are settled here, over all files, so their order cannot matter."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, cast

import numpy as np

from fairgate.errors import InputError
from fairgate.gate import MISSING, Evidence
from fairgate.gate.estimators.probable_groups import apportioned
from fairgate.gate.evidence import BEYOND_PROBABILITY, Cell
from fairgate.metrics.arrays import Flags, Floats, Integers, cross_sums
from fairgate.metrics.scores import CALIBRATION_BINS
from fairgate.monitoring.ingest.aggregate import Line, Tally, resolution
from fairgate.monitoring.ingest.baseline import Baseline, Population
from fairgate.monitoring.ingest.log_schema import LogSchema
from fairgate.monitoring.ingest.windows import Window, check_window_count
from fairgate.policy import Attribute
from fairgate.policy.model import SIDES
from fairgate.tables import Observed, find_classes, group_names, joined_spellings
from fairgate.tables.memberships import gather_memberships
from fairgate.tables.scan import THRESHOLD_CODES
from fairgate.values import name_key, value_key

NO_SCORE = CALIBRATION_BINS
_STRANGE = -2  # a value that is none of the model's classes


@dataclass
class WindowCounts:
    """The logs' evidence. Its `window` key is a position in `numbers`, the windows that have rows."""

    window: Window
    numbers: Integers
    evidence: Evidence
    repeated: Floats = field(default_factory=lambda: np.zeros(0))  # by window, and not in `rows`
    strange: dict[str, Floats] = field(default_factory=dict)  # by column: rows whose value is no class
    filled: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)  # by column: with a value, looked at
    profiles: dict[Population, Floats] = field(default_factory=dict)  # window, column, code
    other_versions: dict[str, list[int]] = field(default_factory=dict)  # the windows in which each answered
    notes: list[str] = field(default_factory=list)
    detailed: Evidence | None = None  # as the gate takes it: with amounts, strata, probabilities and finer scores

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def slot(self) -> Integers:
        return np.asarray(self.evidence.window)

    def name(self, slot: int) -> str:
        return self.window.name(int(self.numbers[slot]))

    def by_window(self, keep: Flags | bool = True) -> Floats:
        return np.bincount(self.slot, self.evidence.rows * keep, len(self)).astype(np.float64)

    def slot_before(self, slot: int, seconds: float) -> int:
        """The first window that reaches into the `seconds` which end with `slot`."""
        return int(np.searchsorted(self.numbers, self.numbers[slot] - seconds / self.window.seconds, side="right"))

    def sums(self, of_cell: Integers, code: Integers | int, codes: int, amount: Floats | Integers) -> Floats:
        """Sums by group, window and code, given each cell's group."""
        groups = int(of_cell.max()) + 1
        sums = cross_sums(of_cell[self.evidence.cell] * len(self) + self.slot, code, amount, groups * len(self), codes)
        return sums.reshape(groups, len(self), codes)

    def by_group(self, attribute: str, code: Integers | int = 0, codes: int = 1) -> dict[str | None, Floats]:
        """Each group's rows by window and code."""
        values = [cell[self.evidence.attributes.index(attribute)] for cell in self.evidence.cells]
        groups = sorted(set(values), key=lambda value: (value is None, value or ""))
        of_cell = np.array([groups.index(value) for value in values], dtype=np.int64)
        return dict(zip(groups, self.sums(of_cell, code, codes, self.evidence.rows), strict=True))

    def groups(self, others: Sequence[Cell] = ()) -> Evidence:
        """One row of each cell: enough for the gate to lay out its checks."""
        ones = np.ones(len(self.evidence.cells) + len(others), dtype=np.int64)
        cells = (*self.evidence.cells, *others)
        return Evidence(self.evidence.attributes, cells, self.evidence.classes, np.arange(len(ones)), ones, ones, ones)


def combine(tallies: Sequence[Tally], feed: LogSchema, positive: object, baseline: Baseline) -> WindowCounts:
    lines, other_versions = _of_this_version([line for tally in tallies for line in tally.lines], feed, baseline)
    lengths = [len(line.windows) for line in lines]
    numbers, slot = np.unique(np.fromiter(chain(*(line.windows for line in lines)), np.int64), return_inverse=True)
    check_window_count(len(numbers))

    def spread(values: Iterable[int]) -> Integers:
        return np.repeat(np.fromiter(values, np.int64), lengths)

    rows = np.fromiter(chain(*(line.rows for line in lines)), np.int64)
    repeated = spread(line.repeated for line in lines).astype(bool)
    groups, notes = _groups(lines, feed.attributes)
    cells: dict[Cell, int] = {}
    cell = spread(cells.setdefault(found, len(cells)) for found in groups)
    classes, label_code, prediction_code = _classes(lines, feed, positive, baseline)
    label = spread(label_code[line.label] for line in lines)
    prediction = spread(prediction_code[line.prediction] for line in lines)
    evidence = Evidence(
        tuple(attribute.name for attribute in feed.attributes),
        tuple(cells),
        classes,
        cell,
        np.maximum(label, MISSING),
        np.maximum(prediction, MISSING),
        rows * ~repeated,
        score_bin=spread(NO_SCORE if line.score_bin is None else line.score_bin for line in lines),
        score_sum=np.fromiter(chain(*(line.score_sums for line in lines)), np.float64) * ~repeated,
        window=slot,
    )
    states = [
        spread(line.groups[at - len(feed.probable)] != "false" for line in lines) for at in range(len(feed.probable))
    ]
    details = _details(lines, feed, states)
    shares = {name: details.pop(name) for name in list(details) if name.startswith("membership")}
    evidence = replace(evidence, probable=tuple((each.name, each.probable_groups) for each in feed.probable), **shares)
    whole = apportioned(evidence)
    history = WindowCounts(
        feed.window,
        numbers,
        whole,
        np.bincount(slot, rows * repeated, len(numbers)).astype(np.float64),
        other_versions=other_versions,
        notes=list(dict.fromkeys([*notes, *(note for tally in tallies for note in tally.notes)])),
        detailed=_detailed(replace(evidence, cells=whole.cells), details, lines, feed, spread),
    )
    strange = {feed.label: label == _STRANGE, feed.prediction: prediction == _STRANGE}
    strange |= {each.name: state == 0 for each, state in zip(feed.probable, states, strict=True)}
    for column, is_strange in strange.items():
        if column:
            history.strange[column] = np.bincount(slot, evidence.rows * is_strange, len(numbers)).astype(np.float64)
    _add_filled(history, tallies, feed)
    _add_profiles(history, tallies)
    return history


def _details(lines: Sequence[Line], feed: LogSchema, are_sound: Sequence[Integers]) -> dict[str, Any]:
    """The lines' further keys and sums. Probabilities that are not sound count as missing."""
    names = next((line.details for line in lines if line.details), {})
    found = {name: np.array([each for line in lines for each in (line.details or {})[name]]) for name in names}
    return gather_memberships(found, feed.probable, are_sound) if found else {}


def _detailed(
    evidence: Evidence,
    details: dict[str, Any],
    lines: Sequence[Line],
    feed: LogSchema,
    spread: Callable[[Iterable[int]], Integers],
) -> Evidence:
    every = (*feed.attributes, *feed.strata)
    index: dict[Cell, int] = {}
    stratum = spread(index.setdefault(found, len(index)) for found in _groups(lines, every)[0])
    bins = details.get("score_bin", np.zeros(1))
    detailed = replace(
        replace(evidence, score_bin=None, score_sum=None),
        stratum=stratum,
        strata=tuple(each.name for each in every),
        stratum_cells=tuple(index),
        score_resolution=resolution(feed),
        probabilities=bool((np.abs(bins) <= BEYOND_PROBABILITY * resolution(feed)).all()),
        **details,
    )
    if feed.regression:
        detailed = replace(detailed, classes=(), prediction=np.minimum(evidence.prediction, 0))
    return detailed.where(evidence.rows > 0)


def _of_this_version(lines: list[Line], feed: LogSchema, baseline: Baseline) -> tuple[list[Line], dict[str, list[int]]]:
    """The rows that have a time and are the watched version's, and the windows of the other versions."""
    kept = []
    others: defaultdict[str, list[int]] = defaultdict(list)
    keys = {raw: value_key(raw) for raw in {line.version for line in lines}}
    watched = value_key(baseline.version)
    for line in lines:
        version = keys[line.version]
        first = 0 if version else baseline.first_window
        counts = [feed.window.is_real(number) and number >= first for number in line.windows]
        windows, rows, sums = (list(compress(values, counts)) for values in cast(list[list[Any]], line[-4:-1]))
        if version and version != watched:
            others[version] += windows
        elif windows:
            details = line.details and {name: list(compress(values, counts)) for name, values in line.details.items()}
            kept.append(line._replace(windows=windows, rows=rows, score_sums=sums, details=details))
    return kept, dict(others)


def _rows_by(lines: Sequence[Line], values: Iterable[str | None]) -> Counter[str | None]:
    """`values` has one for each line."""
    rows: Counter[str | None] = Counter()
    for line, value in zip(lines, values, strict=True):
        rows[value] += sum(line.rows)
    return rows


def _groups(lines: Sequence[Line], attributes: Sequence[Attribute]) -> tuple[list[Cell], list[str]]:
    names, notes = [], []
    for place, attribute in enumerate(attributes):
        spelt: dict[str | None, str | None] = {str(number): name for number, name in enumerate(attribute.bin_names())}
        if not attribute.bins:
            spelt = group_names(attribute, _rows_by(lines, (line.groups[place] for line in lines)))
            notes += joined_spellings(attribute.name, spelt)
        names.append({raw: name and attribute.merged(name) for raw, name in spelt.items()})
    return [tuple(map(dict.get, names, line.groups)) for line in lines], notes


def _classes(
    lines: Sequence[Line], feed: LogSchema, positive: object, baseline: Baseline
) -> tuple[tuple[str, ...], dict[str | None, int], dict[str | None, int]]:
    """The classes, and the class of each label and of each prediction as the logs spell them."""
    labels = _rows_by(lines, (line.label for line in lines))
    predictions = _rows_by(lines, (line.prediction for line in lines))
    names = SIDES[::-1] if feed.regression else baseline.decision.classes if baseline.decision else ()
    if names:  # a value that the model never knew is a fault of the feed, and stops nothing
        codes = {"": MISSING} | {value_key(name): code for code, name in enumerate(names)}
        rest = 0 if names[0] == f"not {names[1]}" else _STRANGE
        of_label, of_prediction = ({raw: codes.get(value_key(raw), rest) for raw in v} for v in (labels, predictions))
        return names, of_label, of_prediction
    label = Observed(feed.label, labels) if feed.label else None
    if feed.prediction:
        classes = find_classes(label, Observed(feed.prediction, predictions), positive)
        of_prediction = {raw: classes.code(raw) for raw in predictions}
    else:
        classes = find_classes(label, None, positive, known=() if label or positive else ("0", "1"))
        if len(classes.names) > 2:
            raise InputError(f"A score is for one class of {feed.label!r}. Say which, with --positive.")
        of_prediction = dict(THRESHOLD_CODES)
    return classes.names, {raw: classes.code(raw) for raw in labels}, of_prediction


def _add_filled(history: WindowCounts, tallies: Sequence[Tally], feed: LogSchema) -> None:
    slots = {number: slot for slot, number in enumerate(history.numbers.tolist())}
    looked_at = np.zeros(len(history))
    filled: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(history)))
    names: dict[str, str] = {}
    for tally in tallies:
        bare: Iterable[Any] = (
            [number, rows, {}] for line in tally.lines for number, rows in zip(line.windows, line.rows, strict=True)
        )
        for number, rows, columns in tally.filled or bare:
            if (slot := slots.get(number)) is not None:
                looked_at[slot] += rows
                for column, with_value in columns.items():
                    filled[names.setdefault(name_key(column), column)][slot] += with_value
    history.filled = {column: (with_value, looked_at) for column, with_value in filled.items()}

    has_value = {
        feed.prediction: history.evidence.prediction != MISSING,
        feed.score: history.evidence.score_bin != NO_SCORE,
    }
    for place, name in enumerate(history.evidence.attributes):
        has_value[name] = np.array([cell[place] is not None for cell in history.evidence.cells], dtype=bool)[
            history.evidence.cell
        ]
    history.filled |= {name: (history.by_window(keep), history.by_window()) for name, keep in has_value.items() if name}


def _add_profiles(history: WindowCounts, tallies: Sequence[Tally]) -> None:
    """The files of one window are scaled to the thinnest sample among them, so that each weighs as it should."""
    slots = {number: slot for slot, number in enumerate(history.numbers.tolist())}
    profiles = [profile for tally in tallies for profile in tally.profiles if profile[0] in slots]
    thinnest: dict[int, float] = {}
    for number, _, _, share, _ in profiles:
        thinnest[number] = min(share, thinnest.get(number, 1))
    for number, attribute, group, share, listed in profiles:
        counts = np.array(listed) * (thinnest[number] / share)
        if (attribute, group) not in history.profiles:
            history.profiles[attribute, group] = np.zeros((len(history), *counts.shape))
        history.profiles[attribute, group][slots[number]] += counts
