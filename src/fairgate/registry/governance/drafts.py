"""Drafts of what people sign. Each is refused here if it could not be entered."""

from collections.abc import Mapping, Sequence
from datetime import date

from fairgate import gate
from fairgate.errors import InputError, RefusedError, unknown_name
from fairgate.gate.decision import EARLIER_FAILURE, NEAR_PERFECT
from fairgate.privacy.disclosure import Disclosure
from fairgate.privacy.evaluations import disclosure_of
from fairgate.records.evaluation import Acknowledgement, Evaluation
from fairgate.registry.governance.eligibility import Eligibility, latest_eligibility, today
from fairgate.registry.governance.policy_changes import in_force
from fairgate.registry.governance.queries import gated_as, judged_version
from fairgate.registry.governance.track_record import TrackRecord
from fairgate.registry.ledger.chain import Entry, Kind, Signable, Statement
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.ledger.payloads import (
    Consent,
    Order,
    Revocation,
    SetAside,
    SignedApproval,
    SignedRejection,
    SignedWaiver,
    new_nonce,
)
from fairgate.registry.ledger.store import Ledger
from fairgate.schema import Record
from fairgate.values import name_key, value_key

LONGEST_WAIVER_DAYS = 366


def version_to_sign(ledger: Ledger, model: str, version: str | None) -> str:
    """A number is followed to the version that it was last gated as."""
    return judged_version(ledger, model, version and gated_as(ledger, model, version))


def draft_approval(ledger: Ledger, model: str, version: str | None, comment: str | None) -> Statement:
    eligibility = _to_sign(ledger, model, version)
    if not eligibility.rules.policy.approval.approvers:
        raise InputError("The policy names no approvers. Add the key that `fairgate key` prints to [approval].")
    signed = SignedApproval(
        binding=eligibility.binding, under=eligibility.rules.entry.hash, comment=comment, nonce=new_nonce()
    )
    return _statement("approval", eligibility.entry, signed)


def draft_waiver(
    ledger: Ledger,
    model: str,
    version: str | None,
    checks: Sequence[str],
    groups: Sequence[str],
    reason: str,
    expires: date,
    as_shown: bool = False,
) -> Statement:
    """The waiver holds to the end of the day `expires`, in UTC. A group, as COLUMN=VALUE, stands for its checks.

    With `as_shown`, its text names rare groups as a card does, for a signer who may not learn their names.
    """
    reason = _given(reason, "A waiver")
    if not 0 <= (expires - today()).days <= LONGEST_WAIVER_DAYS:
        raise InputError(f"A waiver must expire between today and {LONGEST_WAIVER_DAYS} days from now, not {expires}.")
    eligibility = _to_sign(ledger, model, version)
    disclosure = disclosure_of(eligibility.evaluation)
    # Rare groups may be named as they are, or as the card names them.
    actual = {disclosure.check_id(check): check.id for check in eligibility.inconclusive}
    named = tuple(dict.fromkeys([*(actual.get(c, c) for c in checks), *_checks_on(eligibility, groups, disclosure)]))
    _check_waivable(eligibility, named, actual)
    shown = {own: name for name, own in actual.items()}
    named = tuple(shown[check] for check in named) if as_shown else named
    under = eligibility.rules.entry.hash
    signed = SignedWaiver(
        binding=eligibility.binding,
        under=under,
        checks=named,
        reason=reason,
        expires=expires,
        nonce=new_nonce(),
    )
    return _statement("waiver", eligibility.entry, signed)


def draft_rejection(ledger: Ledger, model: str, version: str | None, reason: str) -> Statement:
    eligibility = latest_eligibility(ledger, model, version_to_sign(ledger, model, version))
    terms = {"binding": eligibility.binding, "under": eligibility.rules.entry.hash, "nonce": new_nonce()}
    return _statement("rejection", eligibility.entry, SignedRejection(**terms, reason=_given(reason, "A rejection")))


def draft_revocation(ledger: Ledger, model: str, version: str | None, key: str, reason: str | None) -> Statement:
    """Of all that this key has signed for the version."""
    version = version_to_sign(ledger, model, version)
    eligibility = latest_eligibility(ledger, model, version)
    own = [e for e in _standing_signatures(eligibility) if eligibility.may_revoke(key, e, eligibility.rules)]
    if not own:
        raise InputError(
            f"This key has no approval, waiver or rejection of version {version} to take back. "
            "To stop a version that others have signed for, reject it."
        )
    revocation = Revocation(digests=tuple(entry.digest for entry in own), reason=reason or None)
    return _statement("revocation", eligibility.entry, revocation)


def _standing_signatures(eligibility: Eligibility) -> list[Entry]:
    """Those under an earlier policy too, since a live version may rest on them."""
    kinds: tuple[Kind, ...] = ("approval", "waiver")
    about = {"model": eligibility.entry.model, "version": eligibility.entry.version}
    signed = [entry for kind in kinds for entry in eligibility.ledger.find(kind, **about)]
    return [entry for entry in signed if not eligibility.is_revoked(entry)] + eligibility.rejected_in


def draft_set_aside(ledger: Ledger, model: str, number: int, reason: str) -> Statement:
    """A ruling that the data of the evaluation in entry `number` was faulty, so that it counts neither way."""
    if not reason.strip():
        raise InputError("Setting an evaluation aside needs a reason: what was wrong with its data.")
    if (entry := ledger.entry(number)) is None or entry.kind != "evaluation":
        raise InputError(f"Entry {number} of the ledger is not an evaluation. `fairgate history` lists them.")
    if not TrackRecord(ledger, entry).has_say(model, entry):
        raise RefusedError(f"Entry {number} is an evaluation of {entry.model}. Set it aside in that project.")
    ruling = SetAside(evaluation=number, data=entry.read(Evaluation).data.sha256, reason=reason.strip())
    version = entry.version if entry.model == model else ""
    return Statement(kind="set_aside", model=model, version=version, content=ruling.model_dump_json())


def draft_order(ledger: Ledger, model: str, reason: str) -> Statement:
    """To withdraw the live version."""
    if (live := live_move(ledger, model)) is None:
        raise InputError(f"No version of {model} is live, so there is nothing to withdraw.")
    return _statement("order", live, Order(move=live.hash, reason=_given(reason, "A withdrawal")))


def draft_consent(ledger: Ledger, model: str, policy: str, comment: str | None) -> Statement:
    """`policy` is the digest of one that is proposed."""
    signed = Consent(replaces=in_force(ledger, model).entry.hash, policy=policy, comment=comment)
    return Statement(kind="consent", model=model, version="", content=signed.model_dump_json())


def draft_acknowledgement(ledger: Ledger, model: str, alert: str, comment: str | None) -> Statement:
    if (entry := ledger.last("alert", model=model, subject=alert)) is None:
        raise InputError(f"There is no alert {alert!r}. `fairgate alerts` lists them.")
    return _statement("acknowledgement", entry, Acknowledgement(alert=alert, comment=comment))


def _statement(kind: Signable, about: Entry, content: Record) -> Statement:
    return Statement(kind=kind, model=about.model, version=about.version, content=content.model_dump_json())


def _given(reason: str, what: str) -> str:
    if not reason.strip():
        raise InputError(f"{what} needs a reason.")
    return reason.strip()


def _to_sign(ledger: Ledger, model: str, version: str | None) -> Eligibility:
    version = version_to_sign(ledger, model, version)
    eligibility = latest_eligibility(ledger, model, version)
    if eligibility.decision.verdict == "fail":
        earlier = "".join(f" {c.reason}" for c in eligibility.decision.open_checks[:1] if c.metric == EARLIER_FAILURE)
        raise RefusedError(f"Version {version} failed the gate. No approval or waiver can change that.{earlier}")
    if rejections := eligibility.rejections:
        raise RefusedError(f"{rejections[0].signer} rejected version {version}. That must be revoked first.")
    if eligibility.policy_has_changed:
        raise RefusedError(f"The policy has changed since version {version} was judged. Gate it again.")
    return eligibility


def _checks_on(eligibility: Eligibility, groups: Sequence[str], disclosure: Disclosure) -> list[str]:
    """The inconclusive checks on these groups. Being the policy's reference does not make a check a group's own."""
    known = [(each.attribute, each.group) for each in eligibility.decision.groups if each.group]
    shown = {f"{attribute}={disclosure.name(attribute, group)}": (attribute, group) for attribute, group in known}
    by_key = {_group_key(text): pair for text, pair in [*shown.items(), *((f"{a}={g}", (a, g)) for a, g in known)]}
    if absent := [group for group in groups if _group_key(group) not in by_key]:
        raise unknown_name("group", absent[0], shown)
    wanted = {by_key[_group_key(group)] for group in groups}
    with_reference = {each.name for each in eligibility.evaluation.policy.attributes if each.reference}

    def sides(check: gate.Check) -> set[tuple[str | None, str | None]]:
        names = [check.group] if check.attribute in with_reference else [check.group, check.reference]
        return {(check.attribute, name) for name in names}

    return [check.id for check in eligibility.inconclusive if not sides(check).isdisjoint(wanted)]


def _group_key(text: str) -> tuple[str, str]:
    column, _, value = text.partition("=")
    return name_key(column), value_key(value)


def _check_waivable(eligibility: Eligibility, checks: Sequence[str], by_shown_id: Mapping[str, str]) -> None:
    if not by_shown_id:
        raise InputError(f"Version {eligibility.entry.version} has no inconclusive check to waive.")
    if not checks:
        listing = "".join(f"\n  {check}" for check in by_shown_id)
        raise InputError(f"Name each check to waive with --check or --group. These are inconclusive:{listing}")
    for check in checks:
        if check not in by_shown_id.values():
            raise unknown_name("inconclusive check", check, by_shown_id)
        if check == NEAR_PERFECT:
            raise RefusedError(
                "A near-perfect result cannot be waived. Only accept_near_perfect in the policy lifts it."
            )
