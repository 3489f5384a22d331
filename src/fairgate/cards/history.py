"""Signatures, monitoring, studies and provenance."""

from fairgate.cards import phrases
from fairgate.cards.record import Card
from fairgate.gate.wording import subject_of
from fairgate.pages import Block, Bullets, Cell, Code, Facts, Heading, Missing, Section, Status, Table, Text, Value
from fairgate.records.monitoring import Alert

_MOST_ROWS = 100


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
    titles = {check.id: subject_of(check) for check in evaluation.decision.checks}
    waivers: list[list[Cell]] = [
        [
            Value(waiver.signer, phrases.moment(waiver.time)),
            Status("inconclusive", f"Until {waiver.expires}")
            if waiver in card.valid_waivers
            else Status("fail", f"Ended {waiver.expires}"),
            phrases.listed([titles.get(check, check) for check in waiver.checks], _MOST_ROWS),
            waiver.reason,
        ]
        for waiver in card.waivers
    ]
    moves = [
        [
            phrases.moment(move.time),
            f"{phrases.words(move.kind)} to version {move.version}",
            move.signer,
            move.reason or "",
        ]
        for move in card.moves[-_MOST_ROWS:]
    ]
    return [
        Facts(facts),
        Table("Approvals", ["Signed by", "When", "Comment"], approvals),
        Table("Waivers", ["Signed by", "Valid", "Checks", "Reason"], waivers),
        Table("What has been live", ["When", "Change", "Signed by", "Reason"], moves),
    ]


def monitoring_section(card: Card) -> Section:
    return Section("How has it behaved since?", monitoring(card))


def monitoring(card: Card) -> list[Block]:
    if summary := card.monitoring:
        span = f"{phrases.plural(summary.windows, 'window')}, from {summary.first_window} to {summary.last_window}"
        alerts = f"{phrases.plural(len(card.alerts), 'alert')}, {len(card.open_alerts)} still open"
        text = f"The monitor has read {summary.rows:,} predictions in {span}, and raised "
        text += f"{alerts}." if card.alerts else "no alert."
    elif card.live or card.standing == "retired":
        text = "No monitoring has been recorded for this version, so its behaviour in use is not known."
    else:
        text = "This version has not been live, so there is nothing to monitor."
    rows = [_alert(alert, card) for alert in sorted(card.alerts, key=lambda alert: alert.window, reverse=True)]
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


def _alert(alert: Alert, card: Card) -> list[Cell]:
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


def provenance_section(card: Card) -> Section:
    return Section("Where does the evidence come from?", [*data(card), Heading("Model and code"), *build(card)])


def data(card: Card) -> list[Block]:
    version, exact = card.evaluation.data, card.evaluation.decision.exact_totals
    parts = [f"{phrases.count(version.rows, exact)} in all"]
    if version.training_rows is not None:
        parts.append(f"{phrases.count(version.training_rows, exact)} for training")
    parts.append(f"{phrases.count(card.evaluation.decision.rows, exact)} for this evaluation")
    failed = sum(not result.passed for result in version.validation)
    outcome = f"{len(version.validation) - failed} of {phrases.plural(len(version.validation), 'expectation')} met"
    facts: list[tuple[str, Cell]] = [
        ("Data", version.name + " (synthetic)" * version.synthetic),
        ("Source and labelling", phrases.answer(card, "data_source")),
        ("Label", f"{card.evaluation.label} ({card.evaluation.label_basis.replace('none', 'not trusted')})"),
        ("Rows", ", ".join(parts)),
        ("Validation", outcome if version.validation else Missing("Not run")),
        ("Seed of the split", _code(None if version.seed is None else str(version.seed))),
        ("Data digest (SHA-256)", Code(version.sha256)),
        ("DVC version", _code(" at ".join(filter(None, [version.dvc_hash, version.revision])))),
    ]
    columns: dict[tuple[str, bool], list[str]] = {}
    for result in sorted(version.validation, key=lambda result: result.passed):
        columns.setdefault((result.expectation, result.passed), []).append(result.column or "the table")
    rows: list[list[Cell]] = [
        [phrases.words(name), phrases.status("pass" if passed else "fail"), phrases.listed(names, 40)]
        for (name, passed), names in columns.items()
    ]
    return [Facts(facts), Table("Checks on the data", ["Expectation", "Result", "Applied to"], rows)]


def build(card: Card) -> list[Block]:
    evaluation = card.evaluation
    packages = ", ".join(f"{name} {version}" for name, version in evaluation.packages.items())
    facts: list[tuple[str, Cell]] = [
        ("Registered as", f"{evaluation.model}, version {evaluation.version}"),
        ("Model digest", Code(evaluation.model_digest)),
        ("Policy digest", Code(evaluation.policy.digest())),
        ("Code revision", _code(evaluation.code_revision)),
        ("Packages", packages or phrases.NOT_RECORDED),
        ("Ledger head", Code(card.head)),
    ]
    return [Facts(facts)]


def _code(text: str | None) -> Cell:
    return Code(text) if text else phrases.NOT_RECORDED
