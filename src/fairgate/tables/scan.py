"""The one GROUP BY that reduces a table to tallies of its raw values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairgate.errors import InputError
from fairgate.gate import MISSING
from fairgate.gate.evidence import BEYOND_PROBABILITY
from fairgate.policy import Attribute
from fairgate.tables.io.source import open_table
from fairgate.tables.io.table import Table
from fairgate.tables.io.views import Files
from fairgate.tables.memberships import MembershipSql, gather_memberships
from fairgate.workers import has_workers, parallel_map

MAX_COMBINATIONS = 200_000
# The class of a prediction that was made by comparing a score with the threshold.
THRESHOLD_CODES = {"true": 1, "false": 0, None: MISSING}
_BINS_A_LOGIT = 2**7
_FINEST_BINS_A_LOGIT = 2**40
_MOST_CROWDING, _MOST_BINS = 0.02, 100_000
LARGEST_AMOUNT = 1e40  # whose sixth power is still a number


@dataclass(frozen=True)
class Columns:
    """The part that each column plays. With a score and no prediction, the threshold makes the prediction."""

    label: str | None = None
    prediction: str | None = None
    score: str | None = None
    threshold: float | None = None
    weight: str | None = None
    subject: str | None = None
    champion: str | None = None  # the live model's prediction
    regression: bool = False  # the label and the score are then amounts, and there is no prediction besides

    @property
    def names(self) -> list[str]:
        named = (self.label, self.prediction, self.score, self.weight, self.subject, self.champion)
        return [name for name in named if name]


@dataclass(frozen=True)
class RawCounts:
    """Each combination of raw groups, label and prediction has `sizes` entries in each of the `fields`."""

    # A list for each attribute, for each one's probabilities, for any champion, and last the label's and prediction's.
    keys: list[list[str | None]]
    sizes: NDArray[np.int64]
    fields: dict[str, NDArray[Any]]  # named as in Evidence
    resolution: int
    probabilities: bool
    extremes: dict[str, list[float]]  # the least and the greatest value of each attribute that has bins


def scan(table: Table, columns: Columns, attributes: Sequence[Attribute], small: bool) -> RawCounts:
    """A small table keeps every score apart. Scores that crowd into a few bins are counted again in narrower ones."""
    resolution = _FINEST_BINS_A_LOGIT if small else _BINS_A_LOGIT >> 3 * columns.regression
    while True:
        tallies = _scan(table, columns, attributes, resolution, in_order=small)
        if resolution == _FINEST_BINS_A_LOGIT or (crowding := _crowding(tallies.fields)) <= _MOST_CROWDING:
            return tallies
        resolution = min(resolution << int(np.log2(16 * crowding / _MOST_CROWDING)), _FINEST_BINS_A_LOGIT)


def _crowding(fields: dict[str, NDArray[Any]]) -> float:
    """The chance that two rows share a bin in which the scores differ."""
    if "score_bin" not in fields:
        return 0
    place, parts = np.unique(fields["score_bin"], return_inverse=True)[1], ("score_sum", "score_squared")
    weight, total, squares = (np.bincount(place, fields.get(name, fields["rows"])) for name in ("weight", *parts))
    differ = weight * squares > total**2 * (1 + 1e-12)
    return float(np.sum((weight[differ] / weight.sum()) ** 2)) if len(weight) < _MOST_BINS else 0


def _scan(
    table: Table, columns: Columns, attributes: Sequence[Attribute], resolution: int, in_order: bool
) -> RawCounts:
    sql = _query(table, columns, attributes, resolution, in_order)
    if table.files and len(table.files.parts) > 1 and has_workers():
        pieces = parallel_map(
            partial(_scan_files, sql), [replace(table.files, parts=(part,)) for part in table.files.parts]
        )
    else:
        pieces = [table.arrays(sql)]
    if any(len(piece["rows"]) > MAX_COMBINATIONS for piece in pieces):
        raise InputError(
            f"The groups, labels and predictions make more than {MAX_COMBINATIONS:,} combinations, which is the "
            "limit. Leave out any identifier, give bins to numbers, or audit fewer attributes at a time."
        )
    lists = {name: [entry for piece in pieces for entry in piece[name].tolist()] for name in pieces[0]}
    if not lists["rows"]:
        raise InputError("The table has no rows.")
    probable = [attribute for attribute in attributes if attribute.probabilities]
    keys = [lists.pop(f"k{place}") for place in range(len(attributes) + len(probable) + bool(columns.champion) + 2)]
    extremes = {
        attribute.name: [
            pick((value for value in lists.pop(f"{pick.__name__}{place}") if value is not None), default=np.nan)
            for pick in (min, max)
        ]
        for place, attribute in enumerate(attributes)
        if attribute.bins
    }
    sizes = np.array([np.size(entry) for entry in lists["rows"]], dtype=np.int64)
    join = np.concatenate if columns.score or columns.subject else np.array
    fields = {name: np.asarray(join(entries)) for name, entries in lists.items()}
    fields = gather_memberships(fields, probable)
    bins = fields.get("score_bin", np.zeros(1))
    return RawCounts(
        keys, sizes, fields, resolution, bool((np.abs(bins) <= BEYOND_PROBABILITY * resolution).all()), extremes
    )


def _scan_files(sql: str, files: Files) -> dict[str, Any]:
    with open_table(files) as table:
        return table.arrays(sql)


def _query(table: Table, columns: Columns, attributes: Sequence[Attribute], resolution: int, in_order: bool) -> str:
    keys = [group_sql(table, attribute) for attribute in attributes]
    keys += (memberships := MembershipSql.of(table, attributes, bool(columns.weight))).states
    keys += [table.column(columns.champion)] if columns.champion else []
    keys += _outcomes(table, columns)
    inputs = [f"{key} AS k{place}" for place, key in enumerate(keys)]
    details: dict[str, str] = {}
    sums = {"rows": "count(*)"}
    binned = {place: attribute for place, attribute in enumerate(attributes) if attribute.bins}
    inputs += [f"{table.number(attribute.name)} AS v{place}" for place, attribute in binned.items()]
    extremes = [(end, place) for place in binned for end in ("min", "max")]
    # A missing or unusable number makes its sum NaN or infinite, which costs nothing to look for.
    if columns.weight:
        inputs.append(f"{table.number(columns.weight)} AS w")
        sums |= {"weight": "sum(CASE WHEN w >= 0 THEN w ELSE 'nan' END)", "weight_squared": "coalesce(sum(w * w), 0)"}
    if columns.score:
        inputs.append(f"coalesce({table.number(columns.score)}, 'nan') AS s")
        weighted = "coalesce(w, 0) * " * bool(columns.weight)
        inputs += [f"{table.number(columns.label) if columns.label else 'NULL::DOUBLE'} - s AS r"] * columns.regression
        bins, totals = score_sql(resolution, columns.regression, weighted)
        details, sums = details | bins, sums | totals
    inputs, sums = [*inputs, *memberships.shares], sums | memberships.sums
    if columns.subject:
        inputs.append(f"{table.key(columns.subject)} AS who")
        # A row with no subject stands for a person of its own, and gets a negative number.
        details["subject"] = "CASE WHEN who IS NULL THEN ~(hash(uuid()) >> 1)::BIGINT ELSE (hash(who) >> 1)::BIGINT END"
    names = ", ".join(f"k{place}" for place in range(len(keys)))
    as_text = ", ".join(f"k{place}::VARCHAR AS k{place}" for place in range(len(keys)))
    rows = f"SELECT {', '.join(inputs)} FROM {memberships.beside(table.view)}"
    if details:
        rows = f"SELECT *, {', '.join(f'{sql} AS {name}' for name, sql in details.items())} FROM ({rows})"
    added = ", ".join(f"{sql} AS {name}" for name, sql in sums.items())
    added += "".join(f", {end}(v{place}) FILTER (k{place} IS NOT NULL) AS {end}{place}" for end, place in extremes)
    tallies = f"SELECT {', '.join([names, *details])}, {added} FROM ({rows}) GROUP BY ALL"
    # Lists bring each combination's text into Python once, however many subjects and score bins it has.
    # Threads finish in any order, which would change the last digit of a sum from one run to the next.
    inner, outer = (f" ORDER BY {', '.join(details)}", f" ORDER BY {names}") if in_order else ("", "")
    fields = ", ".join(f"list({name}{inner}) AS {name}" if details else name for name in [*details, *sums])
    fields += "".join(f", {end if details else ''}({end}{place}) AS {end}{place}" for end, place in extremes)
    grouping = f"GROUP BY {names}" if details else ""
    return f"SELECT {as_text}, {fields} FROM ({tallies}) {grouping}{outer} LIMIT {MAX_COMBINATIONS + 1}"


def group_sql(table: Table, attribute: Attribute) -> str:
    """The raw group, or the number of its bin. An attribute that has probabilities needs no column of its own."""
    if attribute.bins:
        return table.bin(attribute.name, attribute.bins, attribute.missing_numbers)
    return table.column(attribute.name) if table.has(attribute.name) else "NULL::VARCHAR"


def _outcomes(table: Table, columns: Columns) -> list[str]:
    """The label and the prediction. Of amounts, whether each is usable, or NULL where it is missing."""
    if columns.regression:
        names = columns.label, columns.score
        return [f"abs({table.number(name)}) < {LARGEST_AMOUNT}" if name else "NULL" for name in names]
    label = table.column(columns.label) if columns.label else "NULL"
    if columns.prediction:
        return [label, table.column(columns.prediction)]
    if columns.score and columns.threshold is not None:
        return [label, table.at_least(columns.score, columns.threshold)]
    return [label, "NULL"]


def score_sql(resolution: int, regression: bool, weighted: str = "") -> tuple[dict[str, str], dict[str, str]]:
    """The keys and the sums, as `Evidence` names them, of a score `s` and of a regression's residual `r`."""
    bins, sums = {"score_bin": _score_bin(resolution)}, {"score_sum": "s", "score_squared": "s * s"}
    if regression:
        power = "CASE WHEN r > 0 THEN log2(r) + 2000 WHEN r < 0 THEN -log2(-r) - 2000 END"
        bins["residual_bin"] = f"coalesce(TRY_CAST({power} AS SMALLINT), 0)"
    totals = {name: f"sum({weighted}{sql})" for name, sql in sums.items()}
    residuals = {"residual_sum": "r", "residual_squared": "r * r", "residual_score": "r * s"} if regression else {}
    return bins, totals | {name: f"coalesce(sum({weighted}{sql}), 0)" for name, sql in residuals.items()}


def _score_bin(resolution: int) -> str:
    """Even steps of the logit for probabilities, and of the logarithm beyond them, so no scale need be known."""
    return f"""CASE WHEN s > 0 AND s < 1 THEN floor(ln(s / (1 - s)) * {resolution})
        WHEN NOT isfinite(s) THEN 0
        WHEN s >= 1 THEN ceil(({BEYOND_PROBABILITY} + 8 * ln(s)) * {resolution})
        ELSE floor((-{BEYOND_PROBABILITY} - 8 * ln(1 - s)) * {resolution}) END::BIGINT"""
