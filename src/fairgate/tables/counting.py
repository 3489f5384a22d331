"""From a source to evidence: one scan of the raw values, and then the cleaning of the few distinct ones."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairgate.errors import MIN_GROUP_SIZE, InputError, fit_to_quote
from fairgate.gate import MISSING, Evidence
from fairgate.gate.evidence import Cell
from fairgate.metrics.arrays import Integers
from fairgate.policy import Attribute
from fairgate.tables.cleaning.codes import codes_in, refuse_codes
from fairgate.tables.cleaning.groups import MAX_GROUPS, group_names, too_many_groups
from fairgate.tables.cleaning.labels import Classes, Observed, check_class_count, find_classes
from fairgate.tables.cleaning.spellings import joined_spellings, listed, missing_markers, spell
from fairgate.tables.io.files import Source
from fairgate.tables.io.source import open_table
from fairgate.tables.io.table import SAMPLE_ROWS, Table
from fairgate.tables.memberships import refuse_unsound
from fairgate.tables.scan import LARGEST_AMOUNT, THRESHOLD_CODES, Columns, RawCounts, scan
from fairgate.values import name_key, value_key

_SPELLINGS = 8  # allowed for each value before a column is refused on sight
_ROWS_KEPT_APART = 50_000  # a regression's predictions are binned only in a longer table
_ENOUGH_TO_MATCH = 30
_ANSWER_ALL = "Every row needs an answer: fill in what was done for those cases."


def count(
    source: Source,
    columns: Columns,
    attributes: Sequence[Attribute],
    *,
    positive: object = None,
    classes: Sequence[str] = (),
    unanswered: bool = False,
    strata: Sequence[Attribute] = (),
) -> Evidence:
    """Tally the rows by group, label and prediction. `classes` are known to exist even if no row has them.

    With `unanswered`, rows may lack a prediction and its score.
    """
    _check_roles(columns, attributes)
    if strata:
        return _with_strata(
            source, columns, attributes, strata, positive=positive, classes=classes, unanswered=unanswered
        )
    probable = [attribute for attribute in attributes if attribute.probabilities]
    needed = [name for each in attributes for name in each.probabilities.values() or [each.name]]
    with open_table(source, [*columns.names, *needed], [each.name for each in probable]) as table:
        small = _inspect_start(table, columns, attributes)
        tallies = scan(table, columns, attributes, small)
        _refuse_unusable(table, columns, attributes, tallies)
        if not unanswered:
            _refuse_unanswered(table, columns, tallies)
        for attribute in attributes:
            # The whole column is read again only if its first rows and its extremes raise a doubt.
            if attribute.bins and codes_in(table, table.sample, attribute, tallies.extremes[attribute.name]):
                refuse_codes(attribute, codes_in(table, table.view, attribute))
    rows = np.add.reduceat(tallies.fields["rows"], np.cumsum(tallies.sizes) - tallies.sizes).tolist()
    notes = list(table.notes)
    groups = [_groups(each, raw, rows, notes) for each, raw in zip(attributes, tallies.keys, strict=False)]
    cells = sorted(set(zip(*groups, strict=True)), key=_cell_order)
    places = {cell: place for place, cell in enumerate(cells)}
    if columns.regression:
        found, (label, prediction) = (
            Classes((), {}),
            ([0 if raw else MISSING for raw in each] for each in tallies.keys[-2:]),
        )
    else:
        found, label, prediction = _classes(columns, tallies, rows, positive, classes, notes)
    if columns.subject and (tallies.fields["subject"] < 0).any():
        notes.append(f"Some rows have no {columns.subject!r}. Each is counted as a different person.")

    def expand(codes: Sequence[int]) -> Integers:
        return np.repeat(np.array(codes, dtype=np.int64), tallies.sizes)

    sums: dict[str, Any] = tallies.fields
    return Evidence(
        attributes=tuple(attribute.name for attribute in attributes),
        cells=tuple(cells),
        classes=found.names,
        cell=expand([places[cell] for cell in zip(*groups, strict=True)]),
        label=expand(label),
        prediction=expand(prediction),
        champion=expand([found.codes.get(value_key(raw), MISSING) for raw in tallies.keys[-3]])
        if columns.champion
        else None,
        score_resolution=tallies.resolution,
        probabilities=tallies.probabilities,
        probable=tuple((attribute.name, attribute.probable_groups) for attribute in probable),
        notes=tuple(notes),
        **sums,
    )


def _with_strata(
    source: Source, columns: Columns, attributes: Sequence[Attribute], strata: Sequence[Attribute], **terms: Any
) -> Evidence:
    """They are read as groups are, and then set apart from them."""
    outcomes = {name_key(name) for name in (columns.label, columns.prediction, columns.score) if name}
    for name in (each.name for each in strata if name_key(each.name) in outcomes):
        raise InputError(f"A rule compares groups within {name!r}, which is an outcome: they could not differ there.")
    declared = [name_key(each.name) for each in attributes]
    scanned = [*attributes, *(each for each in strata if name_key(each.name) not in declared)]
    places = [[name_key(each.name) for each in scanned].index(name_key(stratum.name)) for stratum in strata]
    both = count(source, columns, scanned, **terms)

    def projected(onto: Sequence[int]) -> tuple[tuple[Cell, ...], Integers]:
        cells = [tuple(cell[place] for place in onto) for cell in both.cells]
        index = {cell: place for place, cell in enumerate(sorted(set(cells), key=_cell_order))}
        return tuple(index), np.array([index[cell] for cell in cells], dtype=np.int64)[both.cell]

    (cells, cell), (values, stratum) = projected(range(len(attributes))), projected(places)
    names = {"attributes": both.attributes[: len(attributes)], "strata": tuple(each.name for each in strata)}
    # A card conceals the names of rare groups, and knows nothing of rare strata.
    spelt = tuple(f"In {each.name!r}, the spellings" for each in scanned[len(attributes) :])
    names["notes"] = tuple(note for note in both.notes if not note.startswith(spelt))
    return replace(both, cells=cells, cell=cell, stratum_cells=values, stratum=stratum, **names)  # type: ignore[arg-type]


def _check_roles(columns: Columns, attributes: Sequence[Attribute]) -> None:
    if not attributes:
        raise InputError("Name at least one group column, with --group or in the policy.")
    if columns.regression:
        if not columns.score or columns.prediction or columns.threshold is not None:
            raise InputError("A regression needs the predicted amount, as --prediction. It has no score or threshold.")
        return
    if not (columns.label or columns.prediction or columns.score):
        raise InputError("Name a label, a prediction, or a score with its threshold.")
    if columns.threshold is None:
        if columns.score and not columns.prediction:
            raise InputError("A score needs a --threshold: the lowest score that counts as positive.")
    elif not columns.score or columns.prediction:
        raise InputError("A threshold makes predictions from a score. Give it with --score, and without --prediction.")
    elif not math.isfinite(columns.threshold):
        raise InputError("The threshold must be a finite number.")


def _inspect_start(table: Table, columns: Columns, attributes: Sequence[Attribute]) -> bool:
    """Refuses an identifier before a long scan fills the memory with it. Says whether the table is small."""
    plain = [attribute.name for attribute in attributes if not attribute.bins]
    outcomes = [name for name in (columns.label, columns.prediction) if name and not columns.regression]
    distinct = "".join(f", approx_count_distinct({table.column(name)})" for name in [*plain, *outcomes])
    [(rows, *values)] = table.fetch(f"SELECT count(*){distinct} FROM {table.sample}")
    for name, found in zip(plain, values, strict=False):
        if found > MAX_GROUPS * _SPELLINGS:
            raise too_many_groups(name)
    for name, found in zip(outcomes, values[len(plain) :], strict=True):
        check_class_count(name, found // _SPELLINGS)
    if columns.regression and rows == SAMPLE_ROWS:
        return not table.fetch(f"SELECT 1 FROM {table.unjoined} LIMIT 1 OFFSET {_ROWS_KEPT_APART}")
    return bool(rows < SAMPLE_ROWS)


def _refuse_unusable(table: Table, columns: Columns, attributes: Sequence[Attribute], tallies: RawCounts) -> None:
    fields = tallies.fields
    if columns.weight and not np.isfinite(fields["weight"] + fields["weight_squared"]).all():
        weight = table.number(columns.weight)
        where = table.locate(f"NOT coalesce({weight} BETWEEN 0 AND 1e150, false)")
        raise InputError(f"The weight {columns.weight!r} is missing, negative or not a finite number in {where}.")
    if columns.weight and not fields["weight"].any():
        raise InputError(f"Every weight in {columns.weight!r} is zero.")
    for attribute, states in zip(
        (a for a in attributes if a.probabilities), tallies.keys[len(attributes) :], strict=False
    ):
        if "false" in states:
            refuse_unsound(table, attribute)
    amounts = {"label": columns.label, "prediction": columns.score} if columns.regression else {}
    for (role, name), states in zip(amounts.items(), tallies.keys[-2:], strict=False):
        if name and "false" in states:
            where = table.locate(f"abs({table.number(name)}) >= {LARGEST_AMOUNT}")
            raise InputError(
                f"The {role} {name!r} is infinite or no number in {where}. In a regression it is an amount."
            )
    for attribute, raw in zip(attributes, tallies.keys, strict=False):
        if attribute.bins and "-1" in raw:
            where = table.locate(f"isinf({table.number(attribute.name)})")
            raise InputError(f"Column {attribute.name!r} has bins, and is not a finite number in {where}.")


def _refuse_unanswered(table: Table, columns: Columns, tallies: RawCounts) -> None:
    """Leaving such rows out would let a model pass by not answering for the people it serves badly."""
    if columns.score and not np.isfinite(tallies.fields["score_sum"]).all():
        where = table.locate(f"NOT coalesce(abs({table.number(columns.score)}) < 1e150, false)")
        role = "prediction" if columns.regression else "score"
        raise InputError(f"The {role} {columns.score!r} is missing or not a finite number in {where}. {_ANSWER_ALL}")
    if columns.prediction and not all(map(value_key, set(tallies.keys[-1]))):
        where = table.locate(f"{table.text(columns.prediction)} IS NULL")
        raise InputError(f"The prediction {columns.prediction!r} is missing in {where}. {_ANSWER_ALL}")


def _totals(raw: Sequence[str | None], rows: Sequence[int]) -> Counter[str | None]:
    totals: Counter[str | None] = Counter()
    for value, size in zip(raw, rows, strict=True):
        totals[value] += size
    return totals


def _groups(attribute: Attribute, raw: list[str | None], rows: list[int], notes: list[str]) -> list[str | None]:
    if attribute.bins:
        bins = attribute.bin_names()
        return [None if place is None else bins[int(place)] for place in raw]
    names = group_names(attribute, _totals(raw, rows))
    _refuse_strangers(attribute, names, _totals(raw, rows))
    notes += [*joined_spellings(attribute.name, names), *missing_markers(attribute.name, names)]
    return [names[value] for value in raw]


def _refuse_strangers(attribute: Attribute, names: dict[str | None, str | None], rows: Counter[str | None]) -> None:
    """Spelt otherwise than its probabilities, a group would be split in two."""
    probable = {value_key(attribute.merged(group)) for group in attribute.probable_groups}
    known = Counter[str]()
    for raw, name in names.items():
        known.update({name: rows[raw]} if name else {})
    strangers = {name: n for name, n in known.items() if value_key(attribute.merged(name)) not in probable}
    is_unmatched = known.total() >= _ENOUGH_TO_MATCH and probable.isdisjoint(map(value_key, known))
    if probable and (is_unmatched or any(not attribute.exclusion(name) for name in strangers)):
        shown = listed(fit_to_quote(strangers or known)) or "rare values"
        raise InputError(
            f"Column {attribute.name!r} holds {shown}, which the probabilities do not name. Spell the groups under "
            "`probabilities` as that column does, or put its other values under `merge` or `missing`."
        )


def _fit_to_show(observed: Observed, classes: Classes) -> dict[str | None, str]:
    """The name of each raw value that is a class or is common. Notes reach cards, where a rare diagnosis must not."""
    names = spell(observed.rows)
    sizes = _totals(list(names.values()), list(observed.rows.values()))
    public = set(map(value_key, classes.names))
    return {
        raw: name
        for raw, name in names.items()
        if name and (sizes[name] >= MIN_GROUP_SIZE or value_key(name) in public)
    }


def _cell_order(cell: Cell) -> list[tuple[bool, str]]:
    return [(group is None, group or "") for group in cell]


def _classes(
    columns: Columns, tallies: RawCounts, rows: list[int], positive: object, known: Sequence[str], notes: list[str]
) -> tuple[Classes, list[int], list[int]]:
    labels, predictions = tallies.keys[-2:]
    label = Observed(columns.label, _totals(labels, rows)) if columns.label else None
    prediction = Observed(columns.prediction, _totals(predictions, rows)) if columns.prediction else None
    if label and not (label.names() or prediction or columns.score):
        raise InputError(f"The label {label.column!r} is missing in every row.")
    classes = find_classes(label, prediction, positive, known)
    if columns.score and len(classes.names) > 2 and (source := label or prediction):
        raise InputError(
            f"The label has {len(classes.names)} classes: {source.holds()}. Empty any "
            "that are slips, or say which the score is for: with --positive, or `positive` in fairgate.toml."
        )
    for observed in filter(None, (label, prediction)):
        notes += joined_spellings(observed.column, _fit_to_show(observed, classes))
    codes = {raw: classes.code(raw) for raw in {*labels, *(predictions if prediction else ())}}
    if label and len(values := label.names()) > len(classes.names):
        shown = set(_fit_to_show(label, classes).values())
        rare = f" and {len(values) - len(shown)} more that few rows have" if len(values) > len(shown) else ""
        notes.append(f"{label.column!r} holds {listed(shown)}{rare}. All but {classes.names[1]!r} count as negative.")
    if label and prediction and name_key(label.column) == name_key(prediction.column):
        notes.append("The label and the prediction are the same column, so this describes no real model.")
    predicted = codes if prediction else THRESHOLD_CODES
    return classes, [codes[raw] for raw in labels], [predicted[raw] for raw in predictions]
