"""Time cut into numbered windows, in UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self, TypeGuard

from fairgate.errors import InputError

DAY = 86_400
YEAR = 365.25 * DAY
MAX_WINDOWS = 50_000
_ORIGIN = datetime(1900, 1, 1, tzinfo=UTC)  # a Monday, so that weeks start on one
_END = datetime(2200, 1, 1, tzinfo=UTC)
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_MONTHS = {"mo": 1, "y": 12}


def check_window_count(windows: int) -> None:
    if windows > MAX_WINDOWS:
        raise InputError(f"The logs fill more than {MAX_WINDOWS:,} windows, the limit. Use longer ones, or fewer logs.")


@dataclass(frozen=True)
class Window:
    """A length of time: so many seconds or, if `calendar`, months."""

    length: int
    calendar: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([1-9]\d{0,3}) ?([a-z]+)", str(text).strip().lower())
        if found and found[2] in _SECONDS:
            return cls(int(found[1]) * _SECONDS[found[2]])
        if found and found[2] in _MONTHS:
            return cls(int(found[1]) * _MONTHS[found[2]], calendar=True)
        raise InputError(f"{text!r} is not a length of time. Write it as 30min, 6h, 1d, 1w, 1mo or 1y.")

    @property
    def seconds(self) -> float:
        return self.length * YEAR / 12 if self.calendar else self.length

    def is_real(self, number: int | None) -> TypeGuard[int]:
        """False where a time could not be read, or was read as one in a far-off century."""
        return number is not None and 0 <= number <= self._last

    @cached_property
    def _last(self) -> int:
        return self.number(_END)

    def number(self, time: datetime) -> int:
        if self.calendar:
            return ((time.year - _ORIGIN.year) * 12 + time.month - 1) // self.length
        return (time - _ORIGIN) // timedelta(seconds=self.length)

    def number_sql(self, microseconds: str) -> str:
        """`number` in SQL, from microseconds since 1970."""
        if self.calendar:
            time = f"make_timestamp({microseconds})"
            return f"((year({time}) - {_ORIGIN.year}) * 12 + month({time}) - 1) // {self.length}"
        return f"({microseconds} + {-int(_ORIGIN.timestamp()) * 10**6}) // {self.length * 10**6}"

    def start(self, number: int) -> datetime:
        if self.calendar:
            years, month = divmod(int(number) * self.length, 12)
            return datetime(_ORIGIN.year + years, month + 1, 1, tzinfo=UTC)
        return _ORIGIN + timedelta(seconds=int(number) * self.length)

    def name(self, number: int) -> str:
        """The ISO date of a window's start, with the time unless windows are whole days."""
        whole_days = self.calendar or self.length % DAY == 0
        return self.start(number).strftime("%Y-%m-%d" if whole_days else "%Y-%m-%dT%H:%M:%S")
