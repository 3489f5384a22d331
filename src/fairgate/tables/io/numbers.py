"""Numbers as people write them, as SQL. The comma may mark decimals or thousands, and the column says which."""

from dataclasses import dataclass

from fairgate.errors import InputError
from fairgate.tables.io.engine import literal
from fairgate.values import MISSING_MARKERS

_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234 could be either
_GROUPED_BY_COMMAS = r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
_GROUPED_BY_POINTS = r"[+-]?[1-9]\d{0,2}(\.\d{3})+,\d+"
GROUPED_BY_SPACES = "[+-]?[1-9]\\d{0,2}([ \u00a0\u202f'\u2019]\\d{3})+([.,]\\d+)?"  # or by apostrophes
_SPACES = " \t\r\n\u00a0"
_MARKERS = ", ".join(map(literal, sorted(MISSING_MARKERS)))


def trimmed(text: str) -> str:
    return f"trim({text}, '{_SPACES}')"


def is_missing(text: str) -> str:
    return f"coalesce(lower({trimmed(text)}) IN ({_MARKERS}), true)"


def is_plain(text: str) -> str:
    """A quick test that most values pass: nothing to trim, and no marker of a missing value."""
    first = f"ascii({text})"
    initials = ", ".join(
        map(str, sorted({ord(c) for marker in MISSING_MARKERS for c in marker[:1] + marker[:1].upper()}))
    )
    no_marker = f"strlen({text}) > {max(map(len, MISSING_MARKERS))} OR {first} NOT IN ({initials})"
    padded = " OR ".join(f"suffix({text}, '{space}')" for space in _SPACES)
    return f"({first} BETWEEN 33 AND 126 AND ({no_marker}) AND NOT ({padded}))"


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({trimmed(text)}, {literal(pattern)})"


@dataclass(frozen=True)
class Notation:
    """What some of a column's values show about all of them."""

    decimal_comma: bool
    decimal_point: bool
    doubtful_comma: bool
    doubtful_point: bool

    @staticmethod
    def query(text: str, relation: str) -> str:
        """SQL for this class's fields, in order."""
        comma = _matches("t", r"[+-]?[\d.]*,\d+([eE][+-]?\d+)?")
        point = _matches("t", r"[+-]?[\d,]*\.\d+([eE][+-]?\d+)?|[+-]?\d+(,\d{3}){2,}")
        signs = (f"{comma} AND NOT doubt", f"{point} AND NOT doubt", "doubt AND ',' IN t", "doubt AND '.' IN t")
        fields = ", ".join(f"coalesce(bool_or({sign}), false) AS f{place}" for place, sign in enumerate(signs))
        marked = f"SELECT {text} AS t, {_matches(text, _EITHER)} AS doubt FROM {relation}"
        return f"SELECT {fields} FROM ({marked} WHERE ',' IN {text} OR '.' IN {text})"

    def number(self, text: str, column: str, semicolons: bool) -> str:
        """SQL for a DOUBLE: NULL where the text is missing, and infinite where it is no number."""
        comma_is_decimal = self.decimal_comma or (semicolons and not self.decimal_point)
        comma_is_unclear = not (comma_is_decimal or self.decimal_point)
        point_is_unclear = self.decimal_comma and not self.decimal_point
        if (comma_is_unclear and self.doubtful_comma) or (point_is_unclear and self.doubtful_point):
            raise InputError(
                f"Column {column!r} has numbers of the form 1,234 or 1.234, where the mark could stand for decimals or "
                "for thousands. Save them with a decimal point and no thousands separator."
            )
        bare = trimmed(text)
        decimal = f"replace({bare}, ',', '.')"
        thousands = f"replace({bare}, ',', '')"
        either = "NULL" if comma_is_unclear else decimal if comma_is_decimal else thousands
        rewritten = f"""CASE
            WHEN {_matches(text, GROUPED_BY_SPACES)} THEN regexp_replace({decimal}, '[^0-9.-]', '', 'g')
            WHEN ',' NOT IN {text} THEN {bare}
            WHEN {_matches(text, _EITHER)} THEN {either}
            WHEN {_matches(text, _GROUPED_BY_COMMAS)} THEN {thousands}
            WHEN {_matches(text, _GROUPED_BY_POINTS)} THEN replace(replace({bare}, '.', ''), ',', '.')
            ELSE {decimal} END"""
        # DuckDB would read 1_000 as a thousand.
        refused = f"'_' IN {text}" + (f" OR '.' IN {text} AND {_matches(text, _EITHER)}" if point_is_unclear else "")
        unusual = f"CASE WHEN {is_missing(text)} THEN 'nan' ELSE coalesce(TRY_CAST({rewritten} AS DOUBLE), 'inf') END"
        return f"nullif(CASE WHEN {refused} THEN 'inf' ELSE coalesce(TRY_CAST({text} AS DOUBLE), {unusual}) END, 'nan')"
