"""Which groups there are: the evidence's cells, merged and ordered as the policy says, and their intersections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairgate.errors import InputError, fit_to_quote, unknown_name
from fairgate.gate.evidence import Cell, Evidence
from fairgate.metrics.arrays import Integers
from fairgate.policy.attribute import Attribute
from fairgate.policy.model import Policy
from fairgate.values import name_key, value_key

EVERYONE = 0  # the place of the group of all rows
MAX_REPORTED_INTERSECTION = 500


@dataclass(frozen=True)
class Group:
    values: Cell
    name: str | None  # None is unknown
    excluded: str | None = None
    rows: int = 0
    provisional: bool = False


@dataclass(frozen=True, eq=False)
class Partition:
    """One way to divide the rows. Its groups have the places from `start` on, in the layout's arrays."""

    columns: tuple[str, ...]
    groups: tuple[Group, ...]
    start: int
    of_cell: Integers  # each cell's index into `groups`
    reference: int | None = None

    @property
    def name(self) -> str:
        return " & ".join(self.columns)

    @property
    def places(self) -> range:
        return range(self.start, self.start + len(self.groups))

    @property
    def known(self) -> list[int]:
        return [place for place, group in enumerate(self.groups, self.start) if group.name is not None]

    @property
    def gated(self) -> list[int]:
        return [place for place in self.known if not self.groups[place - self.start].excluded]

    @property
    def provisional(self) -> list[int]:
        return [place for place in self.gated if self.groups[place - self.start].provisional]

    @property
    def unknown(self) -> list[int]:
        return [place for place, group in enumerate(self.groups, self.start) if group.name is None]

    def find(self, name: str) -> int | None:
        places, key = enumerate(self.groups, self.start), value_key(name)
        return next((place for place, group in places if group.name and value_key(group.name) == key), None)

    def require(self, name: str, role: str) -> int:
        if (place := self.find(name)) is None:
            known = fit_to_quote({group.name: group.rows for group in self.groups if group.name}) or ["(none)"]
            raise InputError(f"{role}: {unknown_name('group', name, known, f'column {self.name!r}')}")
        return place


class GroupIndex:
    """All rows, each attribute and the intersections, with every group given one place in a shared list."""

    def __init__(self, evidence: Evidence, policy: Policy) -> None:
        if not evidence.attributes:
            raise InputError("There are no groups to compare. Name at least one column of groups.")
        self.attributes = evidence.attributes
        self._column_of = {name_key(name): column for column, name in enumerate(evidence.attributes)}
        self._columns([attribute.name for attribute in policy.attributes])
        self._settings = [policy.settings_for(name) for name in evidence.attributes]
        self._rows = np.bincount(evidence.cell, evidence.rows, len(evidence.cells))
        self._used = self._rows > 0
        cells = [cell for cell, used in zip(evidence.cells, self._used.tolist(), strict=True) if used]
        self._coded = [_code([cell[column] for cell in cells], rules) for column, rules in enumerate(self._settings)]

        self.groups = [Group((), "all rows")]
        self.everyone = Partition((), tuple(self.groups), EVERYONE, np.zeros(len(evidence.cells), dtype=np.int64))
        self.probable = {name for name, each in zip(self.attributes, self._settings, strict=True) if each.probabilities}
        self._partitions: dict[tuple[int, ...], Partition] = {}
        self.unreported: list[str] = []
        each = range(len(self.attributes))
        named = [self._columns(names) for rule in policy.rules for names in rule.column_sets(self.attributes)]
        for columns in dict.fromkeys([*combinations(each, 1), *combinations(each, 2), tuple(each), *named]):
            if sum(self.attributes[column] in self.probable for column in columns) < 2:  # their product is not known
                self._add(columns, required=len(columns) == 1 or columns in named)
        self.partitions = tuple(self._partitions.values())

    def partition(self, names: Sequence[str]) -> Partition:
        return self._partitions[self._columns(names)]

    def is_probable(self, partition: Partition) -> bool:
        return not self.probable.isdisjoint(partition.columns)

    def reports(self, names: Sequence[str]) -> bool:
        return self._columns(names) in self._partitions

    def require_named_groups(self) -> None:
        """For all of the data. A sample may well lack a group so rare that the policy singles it out."""
        for name, settings in zip(self.attributes, self._settings, strict=True):
            for entry in settings.exclude:
                self.partition([name]).require(entry.group, "The policy's exclusion")
            for entry in settings.provisional:
                self.partition([name]).require(entry.group, "The policy's provisional group")

    def _columns(self, names: Sequence[str]) -> tuple[int, ...]:
        for name in names:
            if name_key(name) not in self._column_of:
                raise InputError(
                    f"The policy names the attribute {name!r}, but the rows are grouped by "
                    f"{', '.join(self.attributes)}. Add it to the groups."
                )
        return tuple(sorted(self._column_of[name_key(name)] for name in names))

    def _add(self, columns: tuple[int, ...], required: bool) -> None:
        names = tuple(self.attributes[column] for column in columns)
        # A row with any value unknown belongs to the one unknown group, which sorts last.
        unknown = tuple(len(self._coded[column][0]) for column in columns)
        keys = [unknown if -1 in key else key for key in zip(*(self._coded[c][1] for c in columns), strict=True)]
        index = {key: place for place, key in enumerate(sorted(set(keys)))}
        if len(index) > MAX_REPORTED_INTERSECTION and not required:
            self.unreported.append(" & ".join(names))
            return
        of_cell = np.zeros(len(self._used), dtype=np.int64)
        of_cell[self._used] = [index[key] for key in keys]
        groups = tuple(
            Group((None,) * len(columns), None) if key == unknown else self._group(columns, key, int(rows))
            for key, rows in zip(index, np.bincount(of_cell, self._rows).tolist(), strict=True)
        )
        start = len(self.groups)
        self.groups.extend(groups)
        partition = Partition(names, groups, start, of_cell)
        self._partitions[columns] = Partition(names, groups, start, of_cell, self._reference(columns, partition))

    def _group(self, columns: tuple[int, ...], key: tuple[int, ...], rows: int) -> Group:
        values = tuple(self._coded[column][0][code] for column, code in zip(columns, key, strict=True))
        parts = [(self._settings[column], value) for column, value in zip(columns, values, strict=True)]
        excluded = next(filter(None, (settings.exclusion(value) for settings, value in parts)), None)
        provisional = any(settings.is_provisional(value) for settings, value in parts)
        return Group(values, " & ".join(values), excluded, rows, provisional)

    def _reference(self, columns: tuple[int, ...], partition: Partition) -> int | None:
        settings = [self._settings[column] for column in columns]
        names = [rules.merged(rules.reference) for rules in settings if rules.reference is not None]
        if len(names) < len(columns):
            return None
        # An expected group is no misspelling: its absence has a check of its own.
        if len(columns) > 1 or value_key(names[0]) in map(value_key, map(settings[0].merged, settings[0].expected)):
            return partition.find(" & ".join(names))
        return partition.require(names[0], "The reference")


def _code(values: list[str | None], settings: Attribute) -> tuple[list[str], list[int]]:
    """An attribute's groups in order, and each cell's index among them, which is -1 if it is unknown."""
    spellings: dict[str, str] = {}  # two scans that were added may each have settled on their own
    distinct = sorted({value for value in values if value is not None})
    merged = {value: settings.merged(spellings.setdefault(value_key(value), value)) for value in distinct}
    bins = {name: place for place, name in reversed(list(enumerate(map(settings.merged, settings.bin_names()))))}
    names = sorted(set(merged.values()), key=lambda name: (bins.get(name, len(bins) + 1), _natural(name), name))
    index = {name: place for place, name in enumerate(names)}
    return names, [-1 if value is None else index[merged[value]] for value in values]


def _natural(name: str) -> list[str]:
    """Sorts "9" before "10"."""
    return [part.zfill(20) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name.casefold()))]
