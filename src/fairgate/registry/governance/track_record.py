"""Every evaluation of one model, under any name and in any files, and which of its failures stand."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fairgate.gate import Check
from fairgate.gate.failures import still_fails
from fairgate.policy import loosened
from fairgate.records.evaluation import Evaluation
from fairgate.registry.governance.policy_changes import AcceptedPolicy, accepted_policies
from fairgate.registry.ledger.chain import Entry
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.ledger.payloads import ProbeEntry, SetAside
from fairgate.registry.ledger.store import Ledger


class Failure(NamedTuple):
    entry: Entry
    evaluation: Evaluation
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class TrackRecord:
    """Of the model and the cut-off that the evaluation in `entry` judged."""

    ledger: Ledger
    entry: Entry

    @cached_property
    def evaluations(self) -> dict[Entry, Evaluation]:
        """Oldest first: those of the same files at any cut-off, and of versions that decide alike."""
        return dict(sorted(self._found[0].items(), key=lambda item: item[0].number))

    @property
    def same_cut_off(self) -> list[Entry]:
        return [entry for entry in self.evaluations if entry in self._found[1]]

    @cached_property
    def failures(self) -> list[Failure]:
        failed = (entry for entry in self.same_cut_off if self.evaluations[entry].decision.verdict == "fail")
        found = (Failure(entry, self.evaluations[entry], tuple(self._standing_checks(entry))) for entry in failed)
        return [failure for failure in found if failure.checks and not self.set_aside(failure.entry)]

    @cached_property
    def policies(self) -> list[AcceptedPolicy]:
        return accepted_policies(self.ledger, self.entry.model)

    def submitters(self, entry: Entry) -> set[str]:
        """The first submitter too, who could otherwise have a colleague gate the model again."""
        return {entry.key, next(iter(self.evaluations)).key}

    def set_aside(self, entry: Entry) -> Entry | None:
        """The ruling that any of this evaluation's data was faulty. It covers each earlier try of the files on it."""
        for ruling in self.ledger.find("set_aside", subject=entry.subject):
            if ruling.number > entry.number and ruling.read(SetAside).data in entry.read(Evaluation).data_digests:
                policies = accepted_policies(self.ledger, ruling.model)
                rules = next((rules for rules in policies if rules.covers(ruling)), None)
                if (
                    rules
                    and self.has_say(ruling.model, entry)
                    and not rules.unfit_signer(ruling.key, self.submitters(entry))
                ):
                    return ruling
        return None

    def has_say(self, model: str, entry: Entry) -> bool:
        """Whether that model's policy can lift this failure. A new name is no way round the old one's approvers."""
        if model == entry.model:
            return True
        first = accepted_policies(self.ledger, model)[0]
        earlier = accepted_policies(self.ledger.before(max(first.entry.number, entry.number)), entry.model)
        return bool(earlier) and not loosened(earlier[-1].policy, first.policy)

    def _standing_checks(self, entry: Entry) -> Iterator[Check]:
        evaluation, policies = self.evaluations[entry], [self.policies[-1].policy]
        if not self.has_say(self.entry.model, entry):
            policies += [rules.policy for rules in accepted_policies(self.ledger, entry.model)[-1:]] or [
                evaluation.policy
            ]
        for check in evaluation.decision.open_checks:
            if check.status == "fail" and not has_lapsed(self.ledger, check, evaluation):
                yield from [check] * any(
                    still_fails(check, evaluation.decision, evaluation.policy, p) for p in policies
                )

    @cached_property
    def _found(self) -> tuple[dict[Entry, Evaluation], set[Entry]]:
        read = {self.entry: self.entry.read(Evaluation)}
        same, waiting, asked = {self.entry}, [self.entry], set[object]()

        def look_up(**equal: str) -> list[Entry]:
            entries = self.ledger.find("evaluation", **equal)
            read.update((entry, entry.read(Evaluation)) for entry in entries if entry not in read)
            return entries

        while waiting:
            entry, linked = waiting.pop(), []
            if (files := (entry.subject, read[entry].cut_off)) not in asked:
                linked += [other for other in look_up(subject=entry.subject) if read[other].cut_off == files[1]]
            # Format 1 judged one version at several cut-offs, and a probe is only for the one without.
            probe = entry.format > 1 and self.ledger.last("probe", model=entry.model, version=entry.version)
            if probe and probe.subject not in asked:
                twins = self.ledger.find("probe", subject=probe.subject)
                linked += [e for t in twins for e in look_up(model=t.model, version=t.version) if e.format > 1]
                asked.add(probe.subject)
                for kin in probe.read(ProbeEntry).kin:
                    for twin in self.ledger.find("probe", subject=kin):
                        look_up(model=twin.model, version=twin.version)
            asked.add(files)
            waiting += set(linked) - same
            same.update(linked)
        return read, same


def has_lapsed(ledger: Ledger, check: Check, evaluation: Evaluation) -> bool:
    """A lag behind the champion lapses with that champion."""
    if not (check.against_champion and check.holds_back and evaluation.champion):
        return False
    live = live_move(ledger, evaluation.model)
    return live is None or live.version != evaluation.champion.version


def current_evaluation(ledger: Ledger, model: str, version: str) -> Entry | None:
    """The version's last evaluation that was not set aside; if all were, its last."""
    last = ledger.last("evaluation", model=model, version=version)
    if last is None or not ledger.has_subject("set_aside", [last.subject]):
        return last
    record = TrackRecord(ledger, last)
    entries = reversed(ledger.find("evaluation", model=model, version=version))
    return next((entry for entry in entries if not record.set_aside(entry)), last)
