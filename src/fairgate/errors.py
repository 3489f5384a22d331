"""Errors that tell a person what went wrong and what to do. None of them quotes a person's row."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

_NAMES_SHOWN = 20
_LONGEST_QUOTED = 60
MIN_GROUP_SIZE = 11  # a value that fewer people share could point to one of them


class FairgateError(Exception):
    """Something the user can put right. The command prints the message and exits with `exit_code`."""

    exit_code = 2


class InputError(FairgateError, ValueError):
    """A file, column, setting or argument cannot be used as given."""


class UnavailableError(InputError):
    """A server or a database does not answer. The same call may work later."""


class RefusedError(FairgateError):
    """The gate stays shut: there is no valid decision, or the evidence or the model was altered."""

    exit_code = 3


class MissingExtraError(FairgateError, ImportError):
    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(extra, purpose)

    def __str__(self) -> str:
        extra, purpose = self.args
        return f"{purpose} needs the '{extra}' extra. In fairgate's source folder, run: pip install \".[{extra}]\""


def fit_to_quote(rows: Mapping[str, int]) -> list[str]:
    """Those of a column's values that a message may show: short, and shared by many rows or by much of the table."""
    fewest = 1 if len(rows) <= 2 else min(MIN_GROUP_SIZE, max(2, sum(rows.values()) // 10))
    return [value for value, count in rows.items() if count >= fewest and len(value) <= _LONGEST_QUOTED]


def unknown_name(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """The error for a misspelt name, with the nearest match, or else the names to choose from."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        advice = f"Did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        more = f" and {len(choices) - _NAMES_SHOWN} more" if len(choices) > _NAMES_SHOWN else ""
        advice = f"Choose from: {', '.join(choices[:_NAMES_SHOWN])}{more}."
    return InputError(f"There is no {kind} {name!r}{f' in {where}' if where else ''}. {advice}")
