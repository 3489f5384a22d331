"""Rates of groups that some or all rows have only as probabilities, by two estimators that bracket the truth.

Each counts a row towards every group, by a linear function of its probabilities. The weighted one uses them as they
are. The linear one is least squares on them, with no intercept. A row whose group is known counts for that alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from fairgate.gate.evidence import Cell, Evidence
from fairgate.gate.group_index import Partition
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.intervals import Rate, quietly
from fairgate.metrics.measures import Measures
from fairgate.metrics.outcomes import OUTCOMES
from fairgate.metrics.rates import indicators, outcomes, totals
from fairgate.metrics.scores import Calibration
from fairgate.metrics.statistics import Proportion
from fairgate.policy.model import Policy
from fairgate.values import value_key

_FEWEST_TO_TELL = 5  # rows' worth of information on a group, below which its rate could be anything
_SLACK = 1.08  # a normal bound has none of its own, as an exact one does
_GOLDEN = (5**0.5 - 1) / 2


def memberships(evidence: Evidence) -> Iterator[tuple[int, tuple[str, ...], slice, slice]]:
    """For each attribute with probabilities: its place, its groups, and its columns of sums and of products."""
    first = pair = 0
    for name, groups in evidence.probable:
        size = len(groups)
        yield evidence.attributes.index(name), groups, slice(first, first + size), slice(pair, pair + size**2)
        first, pair = first + size, pair + size**2


def _as(cell: Cell, place: int, group: str) -> Cell:
    return *cell[:place], group, *cell[place + 1 :]


def apportioned(evidence: Evidence) -> Evidence:
    """With the rows of unknown group shared out by their probabilities, in whole numbers, so that counts still add."""
    for place, groups, columns, _ in memberships(evidence):
        cells = {cell: at for at, cell in enumerate(evidence.cells)}
        shares = np.asarray(evidence.membership)[:, columns]
        is_unknown = np.array([cell[place] is None for cell in evidence.cells])[evidence.cell] & shares.any(axis=1)
        becomes = np.zeros((len(evidence.cells), len(groups)), dtype=np.int64)
        for at in np.unique(evidence.cell[is_unknown]):
            becomes[at] = [cells.setdefault(_as(evidence.cells[at], place, group), len(cells)) for group in groups]
        unknown = np.flatnonzero(is_unknown)
        running = shares[unknown].cumsum(axis=1)
        edges = (
            running / running[:, -1:] * evidence.rows[unknown, None] + (np.arange(len(unknown)) * _GOLDEN % 1)[:, None]
        )
        rows = np.diff(edges.astype(np.int64), prepend=0)
        tally, group = np.nonzero(rows)
        split = evidence.split(unknown[tally], rows[tally, group], ~is_unknown)
        cell = np.concatenate([evidence.cell[~is_unknown], becomes[evidence.cell[unknown[tally]], group]])
        evidence = replace(split, cells=tuple(cells), cell=cell)
    return replace(evidence, probable=(), membership=None, membership_products=None, membership_squares=None)


class _Block(NamedTuple):
    """Tallies with no known group that are alike in a partition's other columns."""

    tallies: Flags
    groups: Integers  # that each probability counts towards, or -1
    linear: Floats  # turns a row's probabilities into its least-squares weights
    is_blind: Flags  # the groups of which the probabilities say next to nothing


class Probable:
    """A partition in which one attribute has probabilities. Its `keys` are that attribute's groups, after merges."""

    def __init__(self, evidence: Evidence, partition: Partition, policy: Policy, positive: int) -> None:
        self.evidence, self.partition, self._policy = evidence, partition, policy
        self._place, groups, columns, self._pairs = next(
            each for each in memberships(evidence) if evidence.attributes[each[0]] in partition.columns
        )
        merged = [value_key(policy.settings_for(evidence.attributes[self._place]).merged(group)) for group in groups]
        self.keys = list(dict.fromkeys(merged))
        self._merge = np.eye(len(self.keys))[[self.keys.index(key) for key in merged]]
        self.sums = np.asarray(evidence.membership)[:, columns] @ self._merge
        self.outcome = outcomes(evidence.label, evidence.prediction, positive)
        self.group = partition.of_cell[evidence.cell]
        lacks_group = np.array([cell[self._place] is None for cell in evidence.cells])[evidence.cell]
        self.is_estimated = lacks_group & self.sums.any(axis=1)
        self.is_tested = ~lacks_group & self.sums.any(axis=1)  # with both a group and probabilities

    def totals(self, tallies: Flags) -> Floats:
        """Of the probabilities, by outcome and group."""
        return self._by_outcome(tallies, self.sums[tallies])

    def products(self, tallies: Flags, squared: bool = False) -> Floats:
        """Of each two probabilities, by outcome. With `squared`, the rows' weights are."""
        squares, size = self.evidence.membership_squares, len(self._merge)
        stored = np.asarray(squares if squared and squares is not None else self.evidence.membership_products)
        added = self._by_outcome(tallies, stored[tallies, self._pairs]).reshape(OUTCOMES, size, size)
        return np.asarray(self._merge.T @ added @ self._merge)

    @quietly
    def rate(self, proportion: Proportion, plain: Rate, is_linear: bool) -> Rate:
        """`plain` is the rate of the apportioned rows, which knows what weights and subjects cost."""
        size, known, (hits, among) = len(self.partition.groups), ~self.is_estimated, indicators(proportion)
        # One more group takes in the probabilities that count towards none.
        table, squares = (
            totals(self.group[known], self.outcome[known], amount[known], size + 1)
            for amount in (self.evidence.weights, self.evidence.squared_weights)
        )
        blind, own_squares, pairs = np.zeros(size + 1), squares.copy(), []
        turns = [block.linear if is_linear else np.eye(len(self.keys)) for block in self._blocks]
        for block, turn in zip(self._blocks, turns, strict=True):
            pairs.append(turn @ self.products(block.tallies, squared=True) @ turn.T)
            table[block.groups] += turn @ (counted := self.totals(block.tallies).T)
            squares[block.groups] += pairs[-1].diagonal(axis1=1, axis2=2).T
            blind[block.groups] += counted @ among * block.is_blind * is_linear
        total = np.where(table @ among > 0, table @ among, np.nan)
        value = np.clip(table @ hits / total, 0, 1)
        residuals = hits - np.nan_to_num(value)[:, None] * among
        if self.evidence.subject is None:
            covariance = np.diag((own_squares * residuals**2).sum(axis=1))
            for block, shared in zip(self._blocks, pairs, strict=True):
                own = residuals[block.groups]
                covariance[np.ix_(block.groups, block.groups)] += np.einsum("go,ogh,ho->gh", own, shared, own)
        else:
            covariance = self._between_subjects(residuals, turns)
        error = np.sqrt(covariance.diagonal().clip(min=0))
        # What least squares gives one group it takes from another, so their gap varies more than if they were apart.
        opposed = np.nan_to_num(-covariance / np.outer(error, error))[:size, :size].max(axis=1).clip(0, 1)
        error = (_SLACK * error[:size] * np.sqrt(1 + opposed) + blind[:size]) / total[:size]
        return Rate(value[:size], np.fmin(plain.size, (total**2 / (squares @ among))[:size]), plain.heaviest, error)

    def _between_subjects(self, residuals: Floats, turns: Sequence[Floats]) -> Floats:
        from scipy.sparse import coo_array

        subject, known = np.unique(np.asarray(self.evidence.subject), return_inverse=True)[1], ~self.is_estimated
        parts = [(np.flatnonzero(known), self.group[known], self.evidence.weights[known])]
        for block, turn in zip(self._blocks, turns, strict=True):
            tallies = np.flatnonzero(block.tallies)
            weights = (self.sums[tallies] @ turn.T).ravel()
            parts.append((tallies.repeat(len(turn)), np.tile(block.groups % len(residuals), len(tallies)), weights))
        tally, group, weight = map(np.concatenate, zip(*parts, strict=True))
        places, shape = (subject[tally], group), (subject.max() + 1, len(residuals))
        pulls = coo_array((weight * residuals[group, self.outcome[tally]], places), shape).tocsr()
        return np.asarray((pulls.T @ pulls).toarray())

    def _by_outcome(self, tallies: Flags, amounts: Floats) -> Floats:
        return np.array([np.bincount(self.outcome[tallies], column, OUTCOMES) for column in amounts.T], np.float64).T

    @cached_property
    def _blocks(self) -> list[_Block]:
        evidence, partition = self.evidence, self.partition
        places = {tuple(map(value_key, group.values)): at for at, group in enumerate(partition.groups) if group.name}
        columns = [(evidence.attributes.index(name), self._policy.settings_for(name)) for name in partition.columns]
        cells: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for at in np.unique(evidence.cell[self.is_estimated]).tolist():
            values = {c: value_key((value := evidence.cells[at][c]) and rules.merged(value)) for c, rules in columns}
            cells[tuple(places.get(tuple((values | {self._place: key}).values()), -1) for key in self.keys)].append(at)
        return [
            self._block(self.is_estimated & np.isin(evidence.cell, members), np.array(groups))
            for groups, members in cells.items()
        ]

    def _block(self, tallies: Flags, groups: Integers) -> _Block:
        products, identity = self.products(tallies).sum(axis=0), np.eye(len(groups))
        inverse = np.linalg.inv(products + 1e-10 * products.trace() * identity)
        usual_weight = self.evidence.weights[tallies].sum() / self.evidence.rows[tallies].sum()
        is_blind = inverse.diagonal() * usual_weight * _FEWEST_TO_TELL > 1
        linear = np.where(is_blind[:, None], identity, self.sums[tallies].sum(axis=0)[:, None] * inverse)
        return _Block(tallies, groups, linear, is_blind)


def bracketed(measures: Measures, estimated: Sequence[Probable]) -> Measures:
    """With both estimators' rates for those partitions, whose scores say nothing by group."""

    def rate(proportion: Proportion, is_linear: bool) -> Rate:
        value, size, heaviest, _ = measures.rate(proportion)
        value, size, error = value.copy(), size.copy(), np.zeros(len(value))
        for each in estimated:
            at = list(each.partition.places)
            plain = Rate(value[at], size[at], None if heaviest is None else heaviest[:, at])
            value[at], size[at], _, error[at] = each.rate(proportion, plain, is_linear)
        return Rate(value, size, heaviest, error)

    is_exact = ~np.isin(range(len(measures.rows)), [place for each in estimated for place in each.partition.places])
    scored = {name: each._replace(size=each.size * is_exact) for name, each in measures.scored.items()}
    calibration = measures.calibration and Calibration(*(part * is_exact[:, None] for part in measures.calibration))
    plain = replace(measures, scored=scored, calibration=calibration)
    linear, weighted = (replace(plain, rate=cache(partial(rate, is_linear=side))) for side in (True, False))
    return replace(linear, weighted=weighted)
