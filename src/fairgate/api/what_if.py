"""A judged version's rates at other cut-offs, from its stored sums.

Whoever has seen them could choose a cut-off by the rows that would then judge it. So opening them counts as attempts.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fairgate import gate
from fairgate.errors import InputError
from fairgate.gate import MISSING, Evidence
from fairgate.privacy.disclosure import Disclosure
from fairgate.privacy.public_records import SharedDecision
from fairgate.registry.governance.eligibility import Eligibility
from fairgate.registry.governance.queries import stored_evidence
from fairgate.registry.ledger.payloads import Attempt, Seal
from fairgate.registry.ledger.store import Writer

CUT_OFFS = 9
TRIES = 2  # which makes the next attempt nine times as strict: once for each cut-off
_FINEST = 8  # bins a logit


@dataclass(frozen=True)
class Scenario:
    cut_off: float
    decision: SharedDecision  # with every figure rounded, so that two scenarios do not give away the rows between them


def scores_of(eligibility: Eligibility) -> Evidence:
    evidence = stored_evidence(eligibility.ledger, eligibility.entry.number)
    if not (evidence and evidence.score_bin is not None and evidence.probabilities and len(evidence.classes) == 2):
        raise InputError("That needs the probabilities of a two-class model, and the ledger has none of this version.")
    return evidence.coarsened(min(evidence.score_resolution, _FINEST))


def is_open(eligibility: Eligibility) -> bool:
    return eligibility.ledger.last("attempt", subject=f"what if {eligibility.entry.number}") is not None


def open_scenarios(writer: Writer, eligibility: Eligibility) -> None:
    scores_of(eligibility)
    judged = eligibility.ledger.last("attempt", subject=eligibility.seal.read(Seal).trial)
    if judged and not is_open(eligibility):
        charge = judged.read(Attempt).model_copy(update={"blocked": True, "tries": TRIES})
        writer.append("attempt", eligibility.entry.model, "", charge, subject=f"what if {eligibility.entry.number}")


def scenarios(eligibility: Eligibility, fewest: int) -> list[Scenario]:
    """At about the deciles of the scores."""
    evidence, evaluation = scores_of(eligibility), eligibility.evaluation
    bins, is_scored = np.asarray(evidence.score_bin), evidence.prediction != MISSING
    order = np.argsort(bins[is_scored])
    running = evidence.rows[is_scored][order].cumsum()
    edges = np.unique(
        bins[is_scored][order][np.searchsorted(running, running[-1] * np.arange(1, CUT_OFFS + 1) / (CUT_OFFS + 1))]
    )
    disclosure = Disclosure(evaluation.decision, fewest, evaluation.policy.attributes, round_all=True)
    found = []
    for edge in edges:
        moved = replace(evidence, prediction=np.where(is_scored, bins >= edge, MISSING), score_bin=None)
        if 0 < (cut_off := float(expit(edge / evidence.score_resolution))) < 1:
            found.append(Scenario(cut_off, disclosure.share(gate.decide(moved, evaluation.policy))))
    return found
