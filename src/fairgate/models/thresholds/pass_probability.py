"""The gate's verdict on held-out rows, foreseen from training counts with the gate's own checks and intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fairgate.gate import Evidence
from fairgate.gate.bound_rules import BoundRule, bind_rules
from fairgate.gate.checks.data import data_checks
from fairgate.gate.group_index import EVERYONE
from fairgate.gate.group_metrics import GroupMetrics, measure
from fairgate.gate.power.pass_probability import RulePower, Spread, powers_of
from fairgate.metrics.arrays import Flags, Floats, Integers, divide
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.intervals import Rate
from fairgate.metrics.measures import Measures
from fairgate.metrics.outcomes import FN, FP, OUTCOMES, TN, TP
from fairgate.metrics.rates import Counts
from fairgate.metrics.statistics import Proportion
from fairgate.policy import Policy
from fairgate.policy.model import ABOVE_CHANCE

_FEWEST_PEOPLE = 30  # a smaller group's rates are noise, and must not steer the model
_REACH = 0.02  # checks are within reach while a perfectly fair model would pass them all this often
_BEYOND_REACH = 0.15  # the weight of the others, whose values are only drawn towards their limits
_PRIOR = 0.25  # rows added to each outcome, so that no rate is undefined
_NUDGE = 1e-3


@dataclass(frozen=True)
class Forecast:
    log_chance: float
    pass_probability: float
    failure: float  # the chance of it, in the check where that is likeliest
    excess: float
    worst: dict[str, float | None]


@dataclass(frozen=True)
class _SteeringChecks:
    """Checks that steer the search. `fixed` holds the errors of those beyond reach, so none gains by shrinking them."""

    power: RulePower
    fixed: Spread | None = None

    def log_chance(self, measures: Measures, members: Integers | None = None, caution: float = 0) -> Floats:
        spread = self.power.spread(measures, members)
        safety = caution * self.power.log_chance_of_no_failure(spread) if caution else 0
        if self.fixed is None:
            return self.power.log_chance(spread) + safety
        now, best = self.fixed._replace(value=spread.value), self.power.centred(self.fixed)
        return _BEYOND_REACH * (self.power.log_chance(now, 0) - self.power.log_chance(best, 0)) + safety


class PassProbabilityModel:
    """Counts are weighted, and shaped (groups, label, decision). The groups are those of `members`, everyone first."""

    def __init__(
        self, plain: Evidence, policy: Policy, attempt: int, held_out_share: float, cross_fitted: bool
    ) -> None:
        """`plain` holds a plain model's decisions. They show what weights and repeated subjects cost each rate."""
        measured = measure(plain, policy, attempt)
        planned = list(bind_rules(policy, measured[0].group_index))
        steered = [
            each for each in planned if each.metric.follows_decisions and len(each.members) and not each.rule.within
        ]
        self.notes = _notes(planned)
        alone = any(bound_rule.scope != "group" and bound_rule.lacks_groups for bound_rule in planned)
        self._passable = not alone and not any(check.holds_back for check in data_checks(measured[0]))
        used = np.unique(np.concatenate([[EVERYONE], *(bound_rule.members.ravel() for bound_rule in steered)]))
        group_index = measured[0].group_index
        places = np.array([part.of_cell + part.start for part in (group_index.everyone, *group_index.partitions)])
        self.members: Floats = (places[:, None, :] == used[:, None]).any(axis=0).astype(float)

        self._positives = [1] if len(measured) == 1 else list(range(len(measured)))
        self.positive_is_favourable = measured[0].measures.positive_is_favourable
        self._sizes = [cache(partial(_held_out_size, one, used, held_out_share)) for one in measured]
        tests = len(measured) * sum(bound_rule.tests for bound_rule in planned)
        self._powers = [
            replace(power, members=np.searchsorted(used, power.members), rule=_title(bound_rule))
            for bound_rule in steered
            for power in powers_of(bound_rule, measured[0].alpha, tests, held_out_share, cross_fitted)
        ]
        typical = [self._measures(_alike(one, used), at) for at, one in enumerate(measured)]
        large = measured[0].people[used] >= _FEWEST_PEOPLE
        sound = (power.only(np.asarray(large[power.members].all(axis=1))) for power in self._powers)
        self._sound = [power for power in sound if len(power.members)]
        self._aims = self._choose_aims(
            typical, np.isin(used, [p for part in group_index.partitions for p in part.provisional])
        )

    def forecast(self, counts: Floats) -> Forecast:
        log_chance, chance, safety = 0.0, float(self._passable), 0.0
        excess: dict[str, float] = {}
        nearest: dict[str, tuple[float, float]] = {}
        for at, aims in enumerate(self._aims):
            measures = self._measures(self._outcomes(counts, at), at)
            for aim in aims:
                log_chance += float(aim.log_chance(measures).sum())
                outside = aim.power.excess(aim.power.spread(measures)) * aim.power.blocking
                excess[aim.power.rule] = max(excess.get(aim.power.rule, 0), float(outside.max()))
            for power in self._sound:
                safety = min(safety, float(power.log_chance_of_no_failure(power.spread(measures)).min()))
            for power in self._powers:
                spread = power.spread(measures)
                chance *= float(power.chance(spread).prod())
                if power.rule and len(values := power.unscaled(spread.value)[power.blocking]):
                    room = power.room(values)
                    value = float(values[room.argmin()])
                    found = (float(room.min()), abs(value) if METRICS[power.rule].pool is max else value)
                    nearest[power.rule] = min(nearest.get(power.rule, found), found)
        worst: dict[str, float | None] = {rule: value for rule, (_, value) in nearest.items()}
        return Forecast(
            log_chance, chance, -float(np.expm1(safety)), sum(excess.values()) / max(len(nearest), 1), worst
        )

    def log_chance_and_gradient(self, counts: Floats, caution: float = 0) -> tuple[float, Floats]:
        """With `caution` times the log chance of no failure.

        Each check is worked out as it stands, and with a little more of each of its groups decided positive.
        """
        total, gradient, groups = 0.0, np.zeros_like(counts), len(counts)
        for at, aims in enumerate(self._aims):
            versions = np.tile(self._outcomes(counts, at), (3, 1, 1))
            versions[1][:, [TN, FP]] += (-_NUDGE, _NUDGE)
            versions[2][:, [FN, TP]] += (-_NUDGE, _NUDGE)
            measures, slopes = self._measures(versions.reshape(-1, OUTCOMES), at), np.zeros(3 * groups)
            for aim in aims:
                members = aim.power.members
                moved = np.vstack([np.eye(members.shape[1], dtype=int) * groups * version for version in (1, 2)])
                stacked = np.concatenate([members[None], members + moved[:, None, :]])
                logs = aim.log_chance(measures, stacked, caution)
                total += float(logs[0].sum())
                slopes += np.bincount(stacked[1:].max(axis=2).ravel(), (logs[1:] - logs[0]).ravel(), 3 * groups)
            _, among_negatives, among_positives = slopes.reshape(3, groups) / _NUDGE
            positive = self._positives[at]
            gradient[:, :, positive] = among_negatives[:, None]
            gradient[:, positive, positive] = among_positives
        return total, gradient

    def _outcomes(self, counts: Floats, at: int) -> Floats:
        positive, table = self._positives[at], np.zeros((len(counts), OUTCOMES))
        table[:, TP] = counts[:, positive, positive]
        table[:, FN] = counts[:, positive].sum(axis=1) - table[:, TP]
        table[:, FP] = counts[:, :, positive].sum(axis=1) - table[:, TP]
        table[:, TN] = counts.sum(axis=(1, 2)) - table.sum(axis=1)
        return table

    def _measures(self, outcomes: Floats, at: int) -> Measures:
        table = outcomes.copy()
        table[:, [TP, FN, FP, TN]] += _PRIOR
        plain = Measures.of(Counts.plain(table), self.positive_is_favourable)

        def held_out(proportion: Proportion) -> Rate:
            value, size, *_ = plain.rate(proportion)
            return Rate(value, size * np.tile(self._sizes[at](proportion), len(table) // len(self.members)))

        return replace(plain, rate=held_out)

    def _choose_aims(self, typical: list[Measures], provisional: Flags) -> list[list[_SteeringChecks]]:
        """Checks that no model would pass, or need pass, are set apart, so that the search still tries for the rest."""
        sound = self._sound
        best = [
            [one.chance(one.centred(one.spread(measures))) * ~provisional[one.members].any(axis=1) for one in sound]
            for measures in typical
        ]
        easiest_first = -np.sort(-np.concatenate([[1.0], *(chances for by_class in best for chances in by_class)]))
        least = easiest_first[easiest_first.cumprod() >= _REACH][-1]

        def aims(measures: Measures, chances: list[Floats]) -> Iterator[_SteeringChecks]:
            for power, chance in zip(sound, chances, strict=True):
                within, beyond = power.only(chance >= least), power.only(chance < least)
                if len(within.members):
                    yield _SteeringChecks(within)
                if len(beyond.members):
                    yield _SteeringChecks(beyond, beyond.spread(measures))

        return [list(aims(measures, chances)) for measures, chances in zip(typical, best, strict=True)]


def _title(bound_rule: BoundRule) -> str:
    return "" if bound_rule.rule in ABOVE_CHANCE.values() else bound_rule.metric.name


def _notes(planned: list[BoundRule]) -> list[str]:
    unseen = dict.fromkeys(bound_rule.metric.title for bound_rule in planned if "scores" in bound_rule.metric.needs)
    unseen |= {f"{each.metric.title} within {each.rule.within}": None for each in planned if each.rule.within}
    return [f"The search does not aim at the rules on {', '.join(unseen)}; the gate checks them."] if unseen else []


def _held_out_size(measured: GroupMetrics, used: Integers, share: float, proportion: Proportion) -> Floats:
    """The held-out rows' effective size, for each unit of training weight."""
    weight = measured.counts.weight[:, proportion.among].sum(axis=1)
    size = np.where(weight > 0, divide(measured.measures.rate(proportion).size, weight), np.nan)
    return np.asarray(share * np.nan_to_num(size[used], nan=1))


def _alike(measured: GroupMetrics, used: Integers) -> Floats:
    """Each group's outcomes if it had the error rates of everyone."""
    weight = measured.counts.weight
    table = np.zeros((len(used), OUTCOMES))
    for label in ([TN, FP], [FN, TP]):
        table[:, label] = weight[used][:, label].sum(axis=1, keepdims=True) * weight[EVERYONE, label]
        table[:, label] /= weight[EVERYONE, label].sum()
    return table
