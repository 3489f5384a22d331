"""The design of a composition study: fixed test sets, and training sets that differ only in their mix of groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.project.study_settings import CompositionSettings
from fairgate.studies.statistics import aucpr

_FEWEST_OF_A_CLASS = 2
_NO_GROUP = -1


@dataclass(frozen=True)
class Arm:
    """A kind of training set: `counts` people of each class come from `group`, and the others from the rest."""

    name: str
    group: int
    counts: Integers
    dose: float  # the group's share of the set; or, where it is thinned, of its usual number


@dataclass(frozen=True)
class Fit:
    arm: int
    repeat: int
    placebo: bool = False  # the training pool's groups are shuffled first, so the arm's mix is one in name only


@dataclass(frozen=True)
class Design:
    labels: Integers
    groups: Integers
    testing: Flags
    sizes: Integers  # of each class in every training set; 0 for a class that is too rare to be studied
    arms: tuple[Arm, ...]
    ladders: dict[int, tuple[int, ...]]  # for each tested group, the arms from its least data to its most
    repeats: int
    placebos: int
    seed: int

    @property
    def classes(self) -> Integers:
        return np.flatnonzero(self.sizes)

    @property
    def varies_share(self) -> bool:
        return self.arms[0].group != _NO_GROUP

    def fits(self) -> list[Fit]:
        ends = sorted({ladder[end] for ladder in self.ladders.values() for end in (0, -1)})
        return [
            *(Fit(arm, repeat) for arm in range(len(self.arms)) for repeat in range(self.repeats)),
            *(Fit(arm, repeat, placebo=True) for arm in ends for repeat in range(self.placebos)),
        ]

    def draw(self, fit: Fit) -> tuple[Integers, int]:
        """The people that a fit trains on, and its learner's seed."""
        arm = self.arms[fit.arm]
        shuffle = np.random.default_rng([self.seed, 1, fit.repeat])  # one shuffle serves all arms of a placebo
        random = np.random.default_rng([self.seed, 2, fit.repeat, fit.arm, fit.placebo])
        chosen = []
        for label in self.classes:
            pool = np.flatnonzero(~self.testing & (self.labels == label))
            inside = (shuffle.permutation(self.groups[pool]) if fit.placebo else self.groups[pool]) == arm.group
            chosen.append(random.choice(pool[inside], arm.counts[label], replace=False))
            chosen.append(random.choice(pool[~inside], self.sizes[label] - arm.counts[label], replace=False))
        return random.permutation(np.concatenate(chosen)), int(random.integers(2**31))

    def measure(self, scores: Floats) -> Floats:
        """AUCPR by tested group and class, from the testing people's probability of each of `classes`."""
        labels, groups = self.labels[self.testing], self.groups[self.testing]
        return np.array(
            [
                [aucpr(labels[members] == label, scores[members, at]) for at, label in enumerate(self.classes)]
                for members in (groups == group for group in self.ladders)
            ]
        )


def vary_share(
    labels: Integers,
    groups: Integers,
    names: Sequence[str],
    varied: int,
    settings: CompositionSettings,
    fewest: int,
    seed: int,
) -> Design:
    """Training sets in which one group has each of the shares. Groups with `fewest` people to test on are tested."""
    testing, pool, tested = _set_aside(labels, groups, settings.test_share, fewest, seed)
    shares = sorted(set(settings.shares))
    if len(shares) < 2:
        raise InputError("[composition] needs at least two different shares.")
    if varied not in tested:
        raise InputError(f"The group whose share is varied has under {fewest} people to test on. Set another `group`.")
    most = np.minimum(pool[varied] // shares[-1], (pool.sum(axis=0) - pool[varied]) // (1 - shares[0]))
    sizes = _sizes(most.astype(int), settings.training_size)
    arms = tuple(Arm(f"{share * 100:g}% {names[varied]}", varied, _portions(sizes * share), share) for share in shares)
    rising = tuple(range(len(arms)))
    ladders = {group: rising if group == varied else rising[::-1] for group in tested}
    return Design(labels, groups, testing, sizes, arms, ladders, settings.repeats, settings.placebos, seed)


def leave_out(
    labels: Integers, groups: Integers, names: Sequence[str], settings: CompositionSettings, fewest: int, seed: int
) -> Design:
    """Training sets with each group in turn left out, and thinned, beside one drawn from all groups."""
    testing, pool, tested = _set_aside(labels, groups, settings.test_share, fewest, seed)
    sizes = _sizes((pool.sum(axis=0) - pool[tested]).min(axis=0), settings.training_size)
    arms = [Arm("all groups", _NO_GROUP, 0 * sizes, 1)]
    ladders: dict[int, tuple[int, ...]] = {}
    for group in tested:
        natural = sizes * pool[group] / np.maximum(pool.sum(axis=0), 1)
        ladders[group] = (len(arms), len(arms) + 1, 0)
        arms.append(Arm(f"{names[group]} left out", group, 0 * sizes, 0))
        arms.append(Arm(f"{names[group]} thinned", group, _portions(natural * settings.thinned), settings.thinned))
    return Design(labels, groups, testing, sizes, tuple(arms), ladders, settings.repeats, settings.placebos, seed)


def _set_aside(
    labels: Integers, groups: Integers, share: float, fewest: int, seed: int
) -> tuple[Flags, Integers, list[int]]:
    """Who is tested on, the count by group and class of those left to train on, and the groups to test."""
    random = np.random.default_rng([seed, 0])
    pool = np.zeros((groups.max() + 1, labels.max() + 1), dtype=int)
    np.add.at(pool, (groups, labels), 1)
    testing = np.zeros(len(labels), dtype=bool)
    tested = []
    for group, counts in enumerate(pool):
        wanted = _portions(counts * share)
        if wanted.sum() >= fewest and np.count_nonzero(wanted) > 1:
            tested.append(group)
            for label, count in enumerate(wanted):
                testing[random.choice(np.flatnonzero((groups == group) & (labels == label)), count, False)] = True
            pool[group] -= wanted
    if not tested:
        raise InputError(
            f"No group has {fewest} people, of two classes or more, to test on. Raise test_share, or use fewer groups."
        )
    return testing, pool, tested


def _sizes(most: Integers, wanted: int | None) -> Integers:
    if wanted is not None and wanted > most.sum():
        raise InputError(f"training_size is {wanted:,}, but not every arm can be given more than {most.sum():,}.")
    sizes = most if wanted is None else _portions(most * wanted / most.sum())
    sizes = np.where(sizes >= _FEWEST_OF_A_CLASS, sizes, 0)
    if np.count_nonzero(sizes) < 2:
        raise InputError("The groups share too few people of each class for training sets with the same class mix.")
    return sizes


def _portions(exact: Floats) -> Integers:
    """Whole numbers, each the one just below or above its exact value, whose sum is the exact sum rounded."""
    whole: Integers = np.floor(exact + 1e-9).astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: round(exact.sum()) - whole.sum()]] += 1
    return whole
