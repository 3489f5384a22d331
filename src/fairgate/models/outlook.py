"""The gate's verdict on held-out rows, foreseen from training counts with the gate's own checks and intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairgate.gate import Evidence, Policy
from fairgate.gate.data_checks import data_checks
from fairgate.gate.findings import Findings, measure
from fairgate.gate.groups import EVERYONE
from fairgate.gate.policy import ABOVE_CHANCE
from fairgate.gate.trials import Trial, trials
from fairgate.metrics.arrays import Flags, Floats, Integers, divide
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.intervals import Rate
from fairgate.metrics.measures import Measures
from fairgate.metrics.rates import FN, FP, OUTCOMES, TN, TP, Counts, rates
from fairgate.models.prospects import Prospect, Spread, prospects_of

_FEWEST_PEOPLE = 30  # a smaller group's rates are noise, and must not steer the model
_REACH = 0.02  # checks are within reach while a perfectly fair model would pass them all this often
_BEYOND_REACH = 0.15  # the weight of the others, whose values are only drawn towards their limits
_PRIOR = 0.25  # rows added to each outcome, so that no rate is undefined
_NUDGE = 1e-3


@dataclass(frozen=True)
class Forecast:
    log_chance: float
    pass_probability: float
    excess: float
    worst: dict[str, float | None]


@dataclass(frozen=True)
class _Aim:
    """Checks that steer the search. `fixed` holds the errors of those beyond reach, so none gains by shrinking them."""

    prospect: Prospect
    fixed: Spread | None = None

    def log_chance(self, measures: Measures, members: Integers | None = None) -> Floats:
        spread = self.prospect.spread(measures, members)
        if self.fixed is None:
            return self.prospect.log_chance(spread)
        now, best = self.fixed._replace(value=spread.value), self.prospect.centred(self.fixed)
        return _BEYOND_REACH * (self.prospect.log_chance(now, 0) - self.prospect.log_chance(best, 0))


class Outlook:
    """Counts are weighted, and shaped (groups, label, decision). The groups are those of `members`, everyone first."""

    def __init__(self, plain: Evidence, policy: Policy, attempt: int, held_out_share: float) -> None:
        """`plain` holds a plain model's decisions. They show what weights and repeated subjects cost each rate."""
        findings = measure(plain, policy, attempt)
        planned = list(trials(policy, findings[0].layout))
        steered = [trial for trial in planned if _moves_with_cutoffs(trial) and len(trial.members)]
        self.notes = _notes(planned)
        alone = any(trial.scope != "group" and trial.lacks_groups for trial in planned)
        self._passable = not alone and not any(check.holds_back for check in data_checks(findings[0]))
        used = np.unique(np.concatenate([[EVERYONE], *(trial.members.ravel() for trial in steered)]))
        layout = findings[0].layout
        places = np.array([part.of_cell + part.start for part in (layout.everyone, *layout.partitions)])
        self.members: Floats = (places[:, None, :] == used[:, None]).any(axis=0).astype(float)

        self._positives = [1] if len(findings) == 1 else list(range(len(findings)))
        self._favourable = findings[0].measures.positive_is_favourable
        self._sizes = [_held_out_sizes(one, used, held_out_share) for one in findings]
        tests = len(findings) * sum(trial.tests for trial in planned)
        self._prospects = [
            replace(prospect, members=np.searchsorted(used, prospect.members), rule=_title(trial))
            for trial in steered
            for prospect in prospects_of(trial, findings[0].alpha, tests, held_out_share)
        ]
        typical = [self._measures(_alike(one, used), at) for at, one in enumerate(findings)]
        self._aims = self._choose_aims(typical, findings[0].people[used] >= _FEWEST_PEOPLE)

    def forecast(self, counts: Floats) -> Forecast:
        log_chance, chance = 0.0, float(self._passable)
        excess: dict[str, float] = {}
        nearest: dict[str, tuple[float, float]] = {}
        for at, aims in enumerate(self._aims):
            measures = self._measures(self._outcomes(counts, at), at)
            for aim in aims:
                log_chance += float(aim.log_chance(measures).sum())
                outside = aim.prospect.excess(aim.prospect.spread(measures)) * aim.prospect.blocking
                excess[aim.prospect.rule] = max(excess.get(aim.prospect.rule, 0), float(outside.max()))
            for prospect in self._prospects:
                spread = prospect.spread(measures)
                chance *= float(prospect.chance(spread).prod())
                if prospect.rule and len(values := prospect.unscaled(spread.value)[prospect.blocking]):
                    room = prospect.limits.room(values)
                    value = float(values[room.argmin()])
                    found = (float(room.min()), abs(value) if METRICS[prospect.rule].kind == "largest" else value)
                    nearest[prospect.rule] = min(nearest.get(prospect.rule, found), found)
        worst: dict[str, float | None] = {rule: value for rule, (_, value) in nearest.items()}
        return Forecast(log_chance, chance, sum(excess.values()) / max(len(nearest), 1), worst)

    def log_chance_and_gradient(self, counts: Floats) -> tuple[float, Floats]:
        """Each check is worked out as it stands, and with a little more of each of its groups decided positive."""
        total, gradient, groups = 0.0, np.zeros_like(counts), len(counts)
        for at, aims in enumerate(self._aims):
            versions = np.tile(self._outcomes(counts, at), (3, 1, 1))
            versions[1][:, [TN, FP]] += (-_NUDGE, _NUDGE)
            versions[2][:, [FN, TP]] += (-_NUDGE, _NUDGE)
            measures, slopes = self._measures(versions.reshape(-1, OUTCOMES), at), np.zeros(3 * groups)
            for aim in aims:
                members = aim.prospect.members
                moved = np.vstack([np.eye(members.shape[1], dtype=int) * groups * version for version in (1, 2)])
                stacked = np.concatenate([members[None], members + moved[:, None, :]])
                logs = aim.log_chance(measures, stacked)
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
        copies = len(table) // len(self.members)
        held_out = {
            name: Rate(rate.value, rate.size * np.tile(self._sizes[at][name], copies))
            for name, rate in rates(Counts(table, table, table)).items()
        }
        return Measures(table.sum(axis=1), held_out, np.zeros(len(table)), positive_is_favourable=self._favourable)

    def _choose_aims(self, typical: list[Measures], large: Flags) -> list[list[_Aim]]:
        """Checks that no model would pass are set apart, so that the search still tries for the rest."""
        sound = [prospect.only(np.asarray(large[prospect.members].all(axis=1))) for prospect in self._prospects]
        sound = [prospect for prospect in sound if len(prospect.members)]
        best = [[one.chance(one.centred(one.spread(measures))) for one in sound] for measures in typical]
        easiest_first = -np.sort(-np.concatenate([[1.0], *(chances for by_class in best for chances in by_class)]))
        least = easiest_first[easiest_first.cumprod() >= _REACH][-1]

        def aims(measures: Measures, chances: list[Floats]) -> Iterator[_Aim]:
            for prospect, chance in zip(sound, chances, strict=True):
                within, beyond = prospect.only(chance >= least), prospect.only(chance < least)
                if len(within.members):
                    yield _Aim(within)
                if len(beyond.members):
                    yield _Aim(beyond, beyond.spread(measures))

        return [list(aims(measures, chances)) for measures, chances in zip(typical, best, strict=True)]


def _moves_with_cutoffs(trial: Trial) -> bool:
    return "predictions" in trial.metric.needs or "favourable_rate" in trial.metric.parts


def _title(trial: Trial) -> str:
    return "" if trial.rule == ABOVE_CHANCE else trial.metric.name


def _notes(planned: list[Trial]) -> list[str]:
    unseen = dict.fromkeys(trial.metric.title for trial in planned if "scores" in trial.metric.needs)
    return [f"The search does not aim at the rules on {', '.join(unseen)}; the gate checks them."] if unseen else []


def _held_out_sizes(findings: Findings, used: Integers, share: float) -> dict[str, Floats]:
    """For each rate, the held-out rows' effective size for each unit of training weight."""
    weight = findings.counts.weight
    totals = rates(Counts(weight, weight, weight))
    sizes = {name: divide(findings.measures.rates[name].size, rate.size)[used] for name, rate in totals.items()}
    return {name: share * np.nan_to_num(size, nan=1, posinf=1) for name, size in sizes.items()}


def _alike(findings: Findings, used: Integers) -> Floats:
    """Each group's outcomes if it had the error rates of everyone."""
    weight = findings.counts.weight
    table = np.zeros((len(used), OUTCOMES))
    for label in ([TN, FP], [FN, TP]):
        table[:, label] = weight[used][:, label].sum(axis=1, keepdims=True) * weight[EVERYONE, label]
        table[:, label] /= weight[EVERYONE, label].sum()
    return table
