"""What a bundle holds in place of entries that say more than a card would."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise

from fairgate.gate import Check
from fairgate.policy import Policy
from fairgate.privacy.disclosure import Disclosure
from fairgate.privacy.evaluations import share, share_remark, share_waiver
from fairgate.records.evaluation import Evaluation
from fairgate.registry.ledger.chain import Entry, sha256
from fairgate.registry.ledger.payloads import (
    AliasChange,
    Consent,
    Revocation,
    Seal,
    SetAside,
    SignedApproval,
    SignedRejection,
    SignedWaiver,
)
from fairgate.schema import Record

_REMARKS: dict[str, tuple[type[Record], str]] = {
    "approval": (SignedApproval, "comment"),
    "consent": (Consent, "comment"),
    "set_aside": (SetAside, "reason"),
    "rejection": (SignedRejection, "reason"),
    "revocation": (Revocation, "reason"),
    **dict.fromkeys(("intent", "promotion", "rollback", "withdrawal"), (AliasChange, "reason")),
}
# No rule rests on these.
FINDINGS = ("alert", "acknowledgement", "study", "evidence", "settlement", "trend", "request", "order")
MAY_STAND_IN = ("evaluation", "waiver", *_REMARKS)


def outline(evaluation: Evaluation) -> str:
    """A digest of what concealing leaves as it is. The ledger signs it, so a bundle cannot show another verdict."""
    decision = evaluation.decision
    held_back = sorted([check.metric, check.attribute or "", check.status] for check in decision.open_checks)
    digests = [
        evaluation.model_digest,
        evaluation.data.sha256,
        evaluation.policy.model_dump(mode="json", exclude_defaults=True),
    ]
    return sha256(json.dumps([decision.verdict, held_back, digests, evaluation.cut_off], sort_keys=True))


def stand_ins(entries: Sequence[Entry]) -> dict[int, str]:
    """For each entry that holds more than a card would show, as much as the rules need. Empty text leaves it out."""
    evaluations = {entry.number: entry.read(Evaluation) for entry in entries if entry.kind == "evaluation"}
    policies = [entry.read(Policy) for entry in entries if entry.kind == "policy"]
    fewest, named = max(p.card.min_group_size for p in policies), [each for p in policies for each in p.attributes]
    disclosures = {number: Disclosure(each.decision, fewest, named) for number, each in evaluations.items()}
    found = {entry.number: "" for entry in entries if entry.kind in FINDINGS}
    last: dict[tuple[str, str], int] = {}
    for entry in entries:
        shown: Record | None = None
        if entry.kind == "evaluation":
            last[entry.model, entry.version] = entry.number
            shown = _outlined(evaluations[entry.number], disclosures[entry.number])
        elif entry.kind == "waiver" and (judged := last.get((entry.model, entry.version))):
            shown = share_waiver(entry.read(SignedWaiver), evaluations[judged], disclosures[judged])
        elif entry.kind in _REMARKS:
            kind, field = _REMARKS[entry.kind]
            shown = reduce(
                lambda remark, each: share_remark(remark, field, each), disclosures.values(), entry.read(kind)
            )
        if shown is not None and shown != entry.read(type(shown)):
            found[entry.number] = shown.model_dump_json()
    return found


def _outlined(evaluation: Evaluation, disclosure: Disclosure) -> Evaluation:
    """With the checks that held it back, and no group's figures."""
    shared = share(evaluation, disclosure)
    bare: dict[str, object] = {"overall": {}, "groups": (), "comparisons": (), "conflicts": ()}
    checks = tuple(Check(**check.model_dump(exclude={"figures"})) for check in shared.decision.open_checks)
    decision = evaluation.decision.model_copy(
        update=bare | {"checks": checks, "rows": shared.decision.rows, "notes": ()}
    )
    champion = evaluation.champion and evaluation.champion.model_copy(
        update={"decision": decision.model_copy(update={"checks": ()})}
    )
    left_out = dict.fromkeys(("training", "before_and_after", "explanations", "salt"))
    gathered = {"data": shared.data, "cross_fitting": shared.cross_fitting, "pooling": shared.pooling}
    return evaluation.model_copy(update=left_out | gathered | {"decision": decision, "champion": champion})


def stand_in_faults(entries: Sequence[Entry], concealed: Mapping[int, str]) -> Iterator[str]:
    for before, entry in pairwise(entries):
        if entry.kind == "evaluation" and entry.number in concealed and entry.format > 1:
            shown = entry._replace(content=concealed[entry.number]).read(Evaluation)
            if before.kind != "seal" or before.read(Seal).outline != outline(shown):
                yield f"What stands in for entry {entry.number} is not what the ledger signed."
