"""Where the evidence comes from: the data, the model and the code."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.pages import Block, Cell, Code, Facts, Heading, Missing, Section, Table


def provenance_section(card: Card) -> Section:
    return Section("Where does the evidence come from?", [*data(card), Heading("Model and code"), *build(card)])


def data(card: Card) -> list[Block]:
    version, exact = card.evaluation.data, card.evaluation.decision.exact_totals
    parts = [f"{phrases.count(version.rows, exact)} in all"]
    if version.training_rows is not None:
        parts.append(f"{phrases.count(version.training_rows, exact)} for training")
    parts.append(f"{phrases.count(card.evaluation.decision.rows, exact)} for this evaluation")
    if card.evaluation.cross_fitting:
        parts.append("by cross-fitting")
    if earlier := len(card.evaluation.data_digests) - 1:
        parts.append(f"with those of {phrases.plural(earlier, 'earlier evaluation')}")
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
