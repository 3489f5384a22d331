"""Figures and names, worded the same way in every form."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from fairgate.cards.card import Card
from fairgate.gate.decision import Estimate, GroupResult, Verdict
from fairgate.gate.wording import capitalized, group_title, joined, metric_title
from fairgate.pages import Cell, Missing, Status, Value
from fairgate.privacy.public_records import ConcealedGroup, SharedDecision
from fairgate.records.evaluation import PastEvaluation, Waiver

Group = GroupResult | ConcealedGroup

WITHHELD = Missing("Withheld")
UNDEFINED = Missing("Undefined")
NOT_RECORDED = Missing("Not recorded")
_USUAL_NAMES = dict.fromkeys(("f", "female", "woman", "women"), "women") | dict.fromkeys(
    ("m", "male", "man", "men"), "men"
)
ELSEWHERE = "This model was trained elsewhere, and the evidence holds no record of {}."


def percent(share: float) -> str:
    return f"{share:.1%}"


def whole_percent(share: float) -> str:
    return f"{share:.0%}"


def decimal(number: float) -> str:
    return f"{number:z.3f}".replace("-", "\N{MINUS SIGN}")


def amount(number: float) -> str:
    """In the label's own units, to three figures or the nearest whole one."""
    return (f"{number:z,.0f}" if abs(number) >= 100 else f"{number:z.3g}").replace("-", "\N{MINUS SIGN}", number < 0)


def points(share: float) -> str:
    return f"{100 * share:+z.1f}".replace("-", "\N{MINUS SIGN}")


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    return joined([*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names)


def words(identifier: str) -> str:
    return capitalized(identifier.replace("_", " "))


def title(metric: str) -> str:
    return capitalized(metric_title(metric))


def day(time: datetime) -> str:
    return time.astimezone(UTC).date().isoformat()


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def count(number: int, exact: bool = True) -> str:
    return f"{number:,}" if exact else f"about {number:,}" if number else "few or no"


def status(verdict: Verdict) -> Status:
    return Status(verdict, capitalized(verdict))


def estimate(found: Estimate | None, form: Callable[[float], str] = percent, exact: bool = True) -> Cell:
    """A figure over its interval."""
    if found is None or (found.value is None and found.low is None and found.high is None):
        return UNDEFINED if exact else WITHHELD
    if not exact and form is not amount:
        form = whole_percent if form is percent else lambda number: decimal(number)[:-1].removesuffix("0")
    low, high = ("no bound" if bound is None else form(bound) for bound in (found.low, found.high))
    detail = "" if found.low == found.high else f"{low.removesuffix('%')} to {high}"
    return Value("Undefined" if found.value is None else ("" if exact else "about ") + form(found.value), detail)


def answer(card: Card, field: str) -> Cell:
    return str(text) if (text := getattr(card.evaluation.prose, field)) else Missing()


def group_name(group: Group) -> str:
    return group_title(group.group)


def people_of(card: Card, group: Group) -> str:
    """A group inside a sentence: "women", or else "people of sex “F”"."""
    names = card.evaluation.prose.group_names
    if group.group is None:
        return f"people of unknown {group.attribute}"
    if usual := _USUAL_NAMES.get(group.group.lower()) if group.attribute.lower() in ("sex", "gender") else None:
        return names.get(group.attribute, {}).get(group.group) or usual
    traits = [f"{column} “{value}”" for column, value in zip(group.columns, group.values, strict=True)]
    return names.get(group.attribute, {}).get(group.group) or f"people of {listed(traits)}"


def signer(waiver: Waiver) -> str:
    return f"{waiver.signer}, who also submitted the model" if waiver.by_submitter else waiver.signer


def all_groups(decision: SharedDecision) -> list[Group]:
    return [*decision.groups, *decision.concealed]


def is_small(group: Group) -> bool:
    return isinstance(group, ConcealedGroup) and group.small


def size(group: Group) -> Cell:
    if isinstance(group, GroupResult):
        return count(group.rows, exact=not group.is_probable)
    return count(group.about_rows, exact=False) if group.about_rows else WITHHELD


def by_table(groups: Iterable[Group]) -> dict[tuple[str, str | None], list[Group]]:
    """By attribute and class, single attributes before intersections."""
    tables: dict[tuple[str, str | None], list[Group]] = {}
    for group in sorted(groups, key=lambda group: len(group.columns)):
        tables.setdefault((group.attribute, group.class_), []).append(group)
    return tables


def for_class(text: str, class_: str | None) -> str:
    return text if class_ is None else f"{text}, class “{class_}” against the rest"


def effect(past: PastEvaluation) -> str:
    return {
        "counts": "It counts.",
        "overruled": "It does not undo the failure.",
        "set_aside": f"Set aside as faulty data by {past.signer}: {past.reason}",
        "lifted": "Lifted: the policy was loosened, or the champion that it lagged behind has gone.",
        "other_cut_off": "At another cut-off, so it does not count for this version.",
    }[past.effect]


def evaluation_data(card: Card) -> str:
    evaluation = card.evaluation
    rows = count(evaluation.decision.rows, evaluation.decision.exact_totals)
    source = f"{'the synthetic data set ' if evaluation.data.synthetic else ''}{evaluation.data.name}"
    return f"{rows} {evaluation.kind_of_rows} of {source}{' and earlier data' * (len(evaluation.data_digests) > 1)}"
