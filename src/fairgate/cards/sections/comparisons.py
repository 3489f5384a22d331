"""This version beside the plain model, and beside the version that was live."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.sections import checks
from fairgate.cards.sections.amounts import AMOUNTS
from fairgate.cards.vocabulary import Vocabulary
from fairgate.gate.decision import Estimate, GroupResult
from fairgate.gate.wording import STATUS_VERBS, capitalized, check_title, compared, full_title, metric_title
from fairgate.pages import Banner, Block, Cell, Missing, Section, Status, Table, Text, Value
from fairgate.policy import loosened
from fairgate.policy.model import Policy
from fairgate.privacy.public_records import SharedCheck, SharedDecision

_MOST_CHECKS = 24
_MOST_GROUPS = 150
_MOST_LOSSES = 6


def worse_off_section(card: Card) -> Section:
    return Section("Was anyone made worse off?", before_and_after(card))


def before_and_after(card: Card) -> list[Block]:
    comparison, decision = card.evaluation.before_and_after, card.evaluation.decision
    training = card.evaluation.training
    if comparison is None:
        return [Text("The evidence holds no comparison with a plain model, so this is not known.")]
    if training and training.chosen == training.baseline:
        return [Text("The plain model was chosen. No mitigation was applied, so there is no before and after.")]
    rows: list[list[Cell]] = []
    losses, words = [], Vocabulary.of(card)
    exact = {(group.attribute, group.group) for group in decision.groups}
    for change in sorted(comparison.groups, key=lambda change: not change.worse_off):
        name, is_exact = full_title(change.attribute, change.group), (change.attribute, change.group) in exact
        harms = (
            words.harm(m) if m in ("sensitivity", "specificity") else f"lower {metric_title(m)}"
            for m in change.worse_off
        )
        fallen = phrases.listed(list(filter(None, harms)))
        counts = [phrases.count(number, is_exact) for number in (change.corrected, change.spoiled)]
        rows.append([name, *counts, Status("inconclusive", capitalized(fallen)) if fallen else "Not shown to be"])
        losses += [f"{name} has {fallen} than with the plain model."] * bool(fallen)
    corrected, spoiled = (phrases.count(n, decision.exact_totals) for n in (comparison.corrected, comparison.spoiled))
    summary = (
        f"On the same rows, the plain model {STATUS_VERBS[comparison.baseline.verdict]} and this one "
        f"{STATUS_VERBS[decision.verdict]}. Mitigation put right {corrected} predictions that the plain model got "
        f"wrong, and spoiled {spoiled} that it got right."
    )
    old, new = (side.overall.get("balanced_accuracy", Estimate()).value for side in (comparison.baseline, decision))
    if old is not None and new is not None:
        summary += f" Over everyone, balanced accuracy went from {old:.1%} to {new:.1%}."
    headline = Banner("neutral", f"No group{' that can be shown' * bool(decision.concealed)} is clearly worse off")
    if losses:
        title = f"Yes: {phrases.plural(len(losses), 'group')}, in at least one respect"
        headline = Banner("inconclusive", title, losses[:_MOST_LOSSES])
    return [
        headline,
        Text(summary),
        *_side_by_side(comparison.baseline, card, "Plain model"),
        Table("Predictions that changed", ["Group", "Put right", "Spoiled", "Worse off?"], rows[:_MOST_GROUPS]),
    ]


def changes_section(card: Card) -> Section:
    return Section("What changed since the last version?", changes(card))


def changes(card: Card) -> list[Block]:
    evaluation = card.evaluation
    if (champion := evaluation.champion) is None:
        return [Text("No other version was live when this one was judged.")]
    earlier = f"Version {champion.version}"
    basis = "Scored again on these rows" if champion.rescored else "On its own rows"
    blocks: list[Block] = [
        Text(f"{earlier} was live when this one was judged. {basis}, its verdict was {champion.decision.verdict}."),
        *_side_by_side(champion.decision, card, earlier),
    ]
    policy = evaluation.policy if champion.policy.data else evaluation.policy.model_copy(update={"data": None})
    if looser := loosened(champion.policy, evaluation.policy):
        blocks.insert(0, Banner("inconclusive", "The policy is looser than it was", looser))
    return [*blocks, policy_changes(champion.policy, policy, earlier, "This version")]


def policy_changes(before: Policy, after: Policy, *titles: str) -> Block:
    then, now, unset = _settings(before), _settings(after), Missing("Not set")
    rows = [
        [name, then.get(name, unset), now.get(name, unset)] for name in then | now if then.get(name) != now.get(name)
    ]
    return Table("Changes of policy", ["Setting", *titles], rows) if rows else Text("The policy is the same.")


def _side_by_side(before: SharedDecision, card: Card, earlier: str) -> list[Block]:
    after = card.evaluation.decision
    old = {check.id: check for check in before.checks}
    # The checks that troubled the earlier model come first, since those are the ones that should have moved.
    paired = [check for check in after.checks if check.id in old and check.scope != "attribute"]
    paired.sort(key=lambda check: (check.figures == "withheld", not old[check.id].holds_back, not check.holds_back))
    rows = [
        [Value(capitalized(check_title(check)), compared(check)), *_outcome(old[check.id]), *_outcome(check)]
        for check in paired[:_MOST_CHECKS]
    ]
    note = f"The first {len(rows)} of {len(paired):,} checks." if len(rows) < len(paired) else ""
    columns = ["Check", earlier, "Result then", "This version", "Result now"]
    return [
        Table("Checks, before and after", columns, rows, note=note, widths=(34, 18, 15, 18, 15)),
        _rates(before, after, earlier, Vocabulary.of(card)),
    ]


def _outcome(check: SharedCheck) -> list[Cell]:
    return [checks.value(check), phrases.status(check.status)]


def _rates(before: SharedDecision, after: SharedDecision, earlier: str, words: Vocabulary) -> Table:
    titles = {name: words.rates[name] for name in ("selection_rate", "sensitivity", "false_positive_rate")}
    titles["balanced_accuracy"] = "Balanced accuracy"
    titles = AMOUNTS if after.is_regression else titles
    old = {(group.attribute, group.group, group.class_): group for group in phrases.all_groups(before)}
    rows: list[list[Cell]] = []
    for group in phrases.all_groups(after):
        was = old.get((group.attribute, group.group, group.class_))
        if len(group.columns) == 1 and was and was.metrics and group.metrics:
            exact = isinstance(was, GroupResult) and isinstance(group, GroupResult)
            name = phrases.for_class(full_title(group.attribute, group.group), group.class_)
            rows.append([name, *(_shift(was.metrics, group.metrics, metric, exact) for metric in titles)])
    note = f"{earlier} → this version." + f" The first {_MOST_GROUPS} of {len(rows):,}." * (len(rows) > _MOST_GROUPS)
    return Table("Groups, before and after", ["Group", *titles.values()], rows[:_MOST_GROUPS], figures=True, note=note)


def _shift(before: Mapping[str, Estimate], after: Mapping[str, Estimate], metric: str, exact: bool) -> Cell:
    old, new = (side.get(metric, Estimate()).value for side in (before, after))
    if old is None or new is None:
        return phrases.UNDEFINED
    if metric in AMOUNTS:
        return Value(f"{phrases.amount(old)} → {phrases.amount(new)}", "" if exact else "rounded")
    if not exact:
        return Value(f"{old:.0%} → {new:.0%}", "rounded")
    points = round(100 * (new - old), 1)
    return Value(f"{old:.1%} → {new:.1%}", f"{'up' if points > 0 else 'down'} {abs(points)} points" if points else "")


def _settings(policy: Policy) -> dict[str, Cell]:
    return dict(_flattened(policy.model_dump(mode="json"), ""))


def _flattened(content: Any, place: str) -> Iterator[tuple[str, str]]:
    """Rules and attributes go by name, so that moving one in the file is no change."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _flattened(value, f"{place}: {key}" if place else key)
    elif isinstance(content, list) and content and isinstance(content[0], dict):
        names = [str(next(iter(entry.values()))) for entry in content]
        for number, (name, entry) in enumerate(zip(names, content, strict=True)):
            repeat = f" ({names[: number + 1].count(name)})" if name in names[:number] else ""
            yield from _flattened(entry, f"{place} {name}{repeat}")
    elif content not in (None, []):
        yield place, ", ".join(map(str, content)) if isinstance(content, list) else _short(str(content))


def _short(setting: str) -> str:
    return f"the key ending {setting[-12:]}" if setting.startswith(("passkey:", "ed25519:")) else setting
