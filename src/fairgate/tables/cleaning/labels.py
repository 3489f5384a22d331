"""From the values of a label and a prediction to classes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairgate.errors import InputError, fit_to_quote
from fairgate.gate import MISSING
from fairgate.tables.cleaning.spellings import distinct_keys, listed, spell
from fairgate.values import clean, is_number, value_key

MAX_CLASSES = 100
_FLAGS = {"0", "1"}


@dataclass(frozen=True)
class Observed:
    """A column's name, and how many rows hold each of its values."""

    column: str
    rows: Mapping[str | None, int]

    def names(self) -> dict[str, str]:
        """Each value's name, by its key."""
        check_class_count(self.column, len(distinct_keys(self.rows)))
        return {value_key(name): name for name in spell(self.rows).values() if name is not None}

    def holds(self) -> str:
        """Its values, for a message. Rare ones are only counted."""
        rows = Counter[str]()
        for raw, name in spell(self.rows).items():
            rows.update({name: self.rows[raw]} if name else {})
        shown = fit_to_quote(rows)
        if len(shown) == len(rows):
            return listed(shown)
        return f"{listed(shown)} and {len(rows) - len(shown):,} rarer" if shown else "only rare or long values"


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]  # (negative, positive) when there are two
    codes: Mapping[str, int]  # by value key

    def code(self, raw: str | None) -> int:
        key = value_key(raw)
        return self.codes[key] if key else MISSING


def check_class_count(column: str, values: int) -> None:
    if values > MAX_CLASSES:
        raise InputError(
            f"Column {column!r} has more than {MAX_CLASSES} different values, the limit for classes. "
            "If it holds scores, give it as the score, with a threshold. If it holds amounts, such as prices, the task "
            'is regression: give --task regression, or set task = "regression" in the policy.'
        )


def find_classes(
    label: Observed | None, prediction: Observed | None, positive: object = None, known: Sequence[str] = ()
) -> Classes:
    """The classes of the label, or of the prediction where there are no labels. `known` ones need not occur."""
    predicted = prediction.names() if prediction else {}
    source = label if label and label.names() else prediction or label or Observed("label", {})
    actual = Observed(source.column, Counter(source.rows) + Counter(known)).names()
    if positive is not None and not value_key(positive):
        raise InputError(f"The positive value {positive!r} counts as missing, so it cannot be a class.")

    if {*actual, value_key(positive) or "1"} <= _FLAGS:
        words = {"true", "false"} & {*actual.values()}
        actual = {"0": "false", "1": "true"} if words else {"0": "0", "1": "1"}
    wanted = value_key(positive) or ("1" if actual.keys() == _FLAGS else "")
    if len(actual) == 1 and wanted in predicted and len(both := predicted | actual) == 2:
        actual = both  # a sample in which one of the two classes is only ever predicted
    if wanted:
        classes = _one_against_rest(source, actual, wanted, positive)
    elif len(actual) > 2:
        order = sorted(actual, key=lambda key: (0, float(key)) if is_number(key) and "," not in key else (1, key))
        classes = Classes(tuple(actual[key] for key in order), {key: code for code, key in enumerate(order)})
    else:
        raise InputError(
            f"Column {source.column!r} holds {source.holds()}. Say which is the positive one, with --positive."
        )

    # Against labels 0, 1 and 2 with 2 positive, a column of 0/1 flags would read as all negative.
    flags_for_other_class = len(actual) > 2 and predicted.keys() == _FLAGS and wanted not in {"", *_FLAGS}
    if prediction and (flags_for_other_class or predicted.keys() - classes.codes.keys()):
        raise InputError(
            f"The predictions do not match the labels: {prediction.column!r} holds {prediction.holds()}, "
            f"and {source.column!r} holds {source.holds()}. Write predictions in the label's own values. "
            "Scores, and flags where 1 means positive, go in as --score with a --threshold."
        )
    return classes


def _one_against_rest(source: Observed, actual: Mapping[str, str], wanted: str, positive: object) -> Classes:
    if actual and wanted not in actual:
        raise InputError(f"The positive value {positive!r} is not in {source.column!r}: it holds {source.holds()}.")
    name = actual.get(wanted) or clean(positive) or wanted
    rest = {key: other for key, other in actual.items() if key != wanted}
    negative = next(iter(rest.values())) if len(rest) == 1 else f"not {name}"
    return Classes((negative, name), {**dict.fromkeys([*rest, value_key(negative)], 0), wanted: 1})
