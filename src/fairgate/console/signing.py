"""The pages of signing: a form, and then exactly what will be signed."""

import json
from datetime import date, timedelta

from fairgate.api.portfolio import Portfolio
from fairgate.cards import phrases
from fairgate.cards.sections import checks, comparisons, summary
from fairgate.console.links import Query, around
from fairgate.errors import InputError, RefusedError
from fairgate.gate.wording import capitalized, subject_of
from fairgate.pages import Banner, Block, Code, Facts, Form, Heading, Input, Page, Section, Text
from fairgate.policy import loosened
from fairgate.registry.ledger.chain import Statement

# Each action's title, what it does, and whether it needs a reason.
_ACTIONS = {
    "approve": (
        "Approve",
        "You approve this version. That lapses if its model, its data or the policy changes.",
        False,
    ),
    "reject": (
        "Reject",
        "This model may not be live, on any data, until you revoke this. If it is live, it stops loading.",
        True,
    ),
    "revoke": (
        "Revoke",
        "You take back your approval, waivers and rejection of this version. If it rests on them, it stops loading.",
        False,
    ),
    "waive": ("Waive", "It may be live until that day, although these checks do not show it to be fair.", True),
    "set-aside": (
        "Set aside",
        "You rule that the data of this evaluation was faulty, so that it counts neither way.",
        True,
    ),
    "withdraw": (
        "Withdraw",
        "The live version is taken down at once, with nothing in its place. It needs new approval to return.",
        True,
    ),
    "acknowledge": ("Acknowledge", "You have seen this alert, and answer for it. That does not end a breach.", False),
    "consent": ("Consent to a change of policy", "Once enough approvers have signed, this policy is in force.", False),
}
_CARRIED = ("model", "version", "action", "shown", "evaluation", "alert", "policy")
_USUAL_WAIVER = timedelta(days=90)


def form(portfolio: Portfolio, query: Query) -> Page:
    if query["request"]:
        query = Query([*query.items(), *portfolio.requested(query["model"], query.number("request"))])
    action, model = query["action"], query["model"]
    needs_reason = _described(action)[2]
    inputs = [
        Input(
            "reason",
            "Reason" if needs_reason else "Comment, if any",
            values=[query["reason"]],
            is_required=needs_reason,
        )
    ]
    if action == "waive":
        open_checks = portfolio.card(model, query["version"]).evaluation.decision.open_checks
        titles = {check.id: capitalized(subject_of(check)) for check in open_checks}
        inputs.insert(0, Input("check", "Checks to waive", "checkbox", query.every("check"), titles))
        inputs.append(
            Input(
                "expires",
                "Its last day",
                "date",
                [query["expires"] or str(date.today() + _USUAL_WAIVER)],
                is_required=True,
            )
        )
    if action == "revoke":
        inputs.insert(
            0,
            Input(
                "who",
                "Who you are",
                "select",
                options={name: name for name in portfolio.policy(model).approval.approvers},
            ),
        )
    carried = {name: query[name] for name in _CARRIED if query[name]}
    return _page(
        portfolio, query, [*_subject(portfolio, query), Form("review", "See what will be signed", inputs, carried)]
    )


def review(portfolio: Portfolio, query: Query) -> Page:
    action = query["action"]
    effect, statement = _described(action)[1], _draft(portfolio, query)
    said = json.loads(statement.content)
    terms = [
        (title, str(said[name]))
        for name, title in (("reason", "Reason"), ("comment", "Comment"), ("expires", "Last day"))
        if said.get(name)
    ]
    if action == "revoke":
        terms += [("Whose signatures", query["who"]), ("How many", str(len(said["digests"])))]
    if action == "waive":
        named = {
            c.id: subject_of(c) for c in portfolio.card(statement.model, statement.version).evaluation.decision.checks
        }
        terms.append(("Checks", "\n".join(named.get(check, check) for check in said["checks"])))
    signed = statement.model_dump(include={"kind", "model", "version", "content"})
    blocks: list[Block] = [
        Banner("neutral", effect),
        Facts(terms),
        *_subject(portfolio, query),
        Form("enter", "Sign with my passkey", hidden=signed, does="sign"),
    ]
    exactly = Facts([(capitalized(name), Code(value)) for name, value in signed.items() if value])
    return _page(
        portfolio,
        query,
        blocks,
        Section("Exactly what is signed", [exactly, Facts([("SHA-256", Code(statement.message))])]),
    )


def enrol(_portfolio: Portfolio, _query: Query) -> Page:
    lead = (
        "A passkey lets you sign for models in this console. Its private key stays with your device or its password "
        "manager, and never reaches the server."
    )
    return Page(
        "Console", "Enrol as an approver", opening=[Text(lead), Form("passkey", "Make my passkey", does="enrol")]
    )


def _described(action: str) -> tuple[str, str, bool]:
    if action not in _ACTIONS:
        raise InputError("There is no such thing to sign.")
    return _ACTIONS[action]


def _draft(portfolio: Portfolio, query: Query) -> Statement:
    model, version = query["model"], query["version"]
    if query["shown"] and query.number("shown") != portfolio.card(model, version).entry:
        raise RefusedError("This version has been judged again since you opened it. Read it again.")
    try:
        expires = date.fromisoformat(query["expires"]) if query["action"] == "waive" else None
    except ValueError:
        raise InputError("Give the waiver's last day, such as 2031-05-04.") from None
    subject = query["evaluation"] or query["alert"] or query["policy"] or query["who"]
    return portfolio.draft(query["action"], model, version, query["reason"], subject, query.every("check"), expires)


def _subject(portfolio: Portfolio, query: Query) -> list[Block]:
    """What the signature is about."""
    model = query["model"]
    if query["action"] == "consent":
        before, proposal = portfolio.policy(model), portfolio.proposal(model, query["policy"])
        by = before.approval.signer(proposal.invited_by or proposal.entry.key)
        origin = f"{'Invited' if proposal.invited_by else 'Proposed'} by {by}, on {phrases.day(proposal.entry.when)}."
        check = " Before you sign, ask that person how their key ends." * bool(proposal.invited_by)
        changes = Banner("inconclusive", "What it loosens, or hands to others", loosened(before, proposal.policy))
        return [
            changes,
            Text(origin + check),
            comparisons.policy_changes(before, proposal.policy, "In force", "Proposed"),
        ]
    card = portfolio.card(model, query["version"] or None)
    if query["action"] == "acknowledge":
        return [Text(alert.message, "lead") for alert in card.alerts if alert.id == query["alert"]]
    if query["action"] == "set-aside":
        found = [each for each in card.evaluations if each.entry == query.number("evaluation")]
        if not found:
            raise InputError("That is no evaluation of this version.")
        return [
            Facts(
                [
                    ("Entry", str(e.entry)),
                    ("Judged", phrases.moment(e.time)),
                    ("Data", e.data),
                    ("Verdict", phrases.status(e.verdict)),
                ]
            )
            for e in found
        ]
    return [Heading("The version"), *summary.opening(card), checks.in_brief(card)]


def _page(portfolio: Portfolio, query: Query, blocks: list[Block], *sections: Section) -> Page:
    title, model = _described(query["action"])[0], query["model"]
    if query["action"] == "consent":
        return Page("Signing", f"{title}: {model}", opening=blocks, sections=sections)
    card = portfolio.card(model, query["version"] or None)
    return Page(
        "Signing", f"{title}: {model}, version {card.evaluation.version}", "", blocks, sections, links=around(card)
    )
