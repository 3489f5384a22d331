"""What has happened since the verdict: signatures, monitoring and studies."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.gate.wording import check_title, full_title, subject_of
from fairgate.pages import Block, Bullets, Cell, Facts, Heading, Section, Status, Table, Text, Value
from fairgate.records.evaluation import Waiver
from fairgate.records.monitoring import Alert

_MOST_ROWS, _MOST_CHECKS_NAMED = 100, 3


def signatures_section(card: Card) -> Section:
    return Section("Who signed, and what was waived?", signatures(card))


def signatures(card: Card) -> list[Block]:
    evaluation = card.evaluation
    facts: list[tuple[str, Cell]] = [
        ("Submitted", f"{phrases.moment(evaluation.time)}, by {evaluation.submitter}"),
        ("Attempt on this data", str(evaluation.decision.attempt)),
        (
            "Approvals",
            f"{len(card.approvals) or 'None'}. Its policy required {evaluation.policy.approval.required or 'none'}.",
        ),
        ("Waivers", str(len(card.waivers) or "None")),
    ]
    if card.obstacles:
        facts.append(("Why it may not be live", "\n".join(card.obstacles)))
    approvals = [[item.signer, phrases.moment(item.time), item.comment or ""] for item in card.approvals]
    waivers: list[list[Cell]] = [
        [
            Value(phrases.signer(waiver), phrases.moment(waiver.time)),
            Status("inconclusive", f"Until {waiver.expires}")
            if waiver in card.valid_waivers
            else Status("fail", f"Ended {waiver.expires}"),
            _waived(waiver, card),
            waiver.reason,
        ]
        for waiver in card.waivers
    ]
    moves = [
        [
            phrases.moment(move.time),
            f"{phrases.words(move.kind)} {'of' if move.kind == 'withdrawal' else 'to'} version {move.version}",
            move.signer,
            move.reason or "",
        ]
        for move in card.moves[-_MOST_ROWS:]
    ]
    evaluations: list[list[Cell]] = [
        [
            Value(phrases.moment(past.time), f"entry {past.entry}"),
            Value(
                f"{past.model}, version {past.version}", "" if past.threshold is None else f"cut-off {past.threshold:g}"
            ),
            past.data,
            phrases.status(past.verdict),
            phrases.effect(past),
        ]
        for past in card.evaluations
    ]
    return [
        Facts(facts),
        Table("Every evaluation of this model", ["When", "As", "Data", "Verdict", "Effect"], evaluations),
        Table("Approvals", ["Signed by", "When", "Comment"], approvals),
        Table(
            "Rejections",
            ["Signed by", "When", "Reason"],
            [[r.signer, phrases.moment(r.time), r.reason] for r in card.rejections],
        ),
        Table("Waivers", ["Signed by", "Valid", "Checks", "Reason"], waivers),
        Table("What has been live", ["When", "Change", "Signed by", "Reason"], moves),
    ]


def _waived(waiver: Waiver, card: Card) -> str:
    """Many checks are told by their rules and groups."""
    known = {check.id: check for check in card.evaluation.decision.checks}
    checks = [known[name] for name in waiver.checks if name in known]
    if len(waiver.checks) <= _MOST_CHECKS_NAMED or not checks:
        return phrases.listed([subject_of(known[name]) if name in known else name for name in waiver.checks])
    rules, groups = (
        list(dict.fromkeys(each))
        for each in (map(check_title, checks), (full_title(c.attribute, c.group) for c in checks if c.group))
    )
    return f"{len(waiver.checks)} checks of {phrases.listed(rules)}" + f", on {phrases.listed(groups, 30)}" * bool(
        groups
    )


def monitoring_section(card: Card) -> Section:
    return Section("How has it behaved since?", monitoring(card))


def monitoring(card: Card) -> list[Block]:
    if summary := card.monitoring:
        span = f"{phrases.plural(summary.windows, 'window')}, from {summary.first_window} to {summary.last_window}"
        alerts = f"{phrases.plural(len(card.alerts), 'alert')}, {len(card.open_alerts)} still open"
        text = f"The monitor has read {summary.rows:,} predictions in {span}, and raised "
        text += f"{alerts}." if card.alerts else "no alert."
        released = min(
            (phrases.day(move.time) for move in card.moves if move.version == card.evaluation.version), default=""
        )
        text += f" Some of those logs are dated before its release, on {released}." * (summary.first_window < released)
    elif card.standing == "as_judged":
        text = "This copy holds nothing from after the verdict."
    elif card.live or card.standing == "retired":
        text = "No monitoring has been recorded for this version, so its behaviour in use is not known."
    else:
        text = "This version has not been live, so there is nothing to monitor."
    rows = [alert_row(alert, card) for alert in sorted(card.alerts, key=lambda alert: alert.window, reverse=True)]
    note = f"The latest {_MOST_ROWS} of {len(rows):,}." if len(rows) > _MOST_ROWS else ""
    return [
        Text(text),
        Table(
            "Alerts",
            ["Raised", "Kind", "State", "What was seen"],
            rows[:_MOST_ROWS],
            note=note,
            widths=(19, 11, 14, 56),
        ),
    ]


def alert_row(alert: Alert, card: Card) -> list[Cell]:
    state = Status("fail", "Open")
    if alert.withdrawn:
        state = Status("neutral", "Withdrawn: the logs were corrected")
    elif alert.ended or alert.id in card.acknowledged:
        state = Status("neutral", f"Ended {alert.ended}" if alert.ended else "Acknowledged")
    since = f"likely since {alert.since}" if alert.since else ""
    return [Value(alert.window, since), phrases.words(alert.kind), state, alert.message]


def studies_section(card: Card) -> Section:
    blocks: list[Block] = []
    for study in card.studies:
        tables = [Table.of_figures(table.title, table.columns, table.rows) for table in study.tables]
        caveats = [Text(caveat, "aside") for caveat in study.caveats]
        blocks += [Heading(study.title), Bullets(study.findings), *tables, *caveats]
    return Section("What have studies found?", blocks or [Text("No study has been recorded for this model.")])
