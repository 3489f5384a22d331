"""Sentences without the names of rare groups or the figures of concealed ones."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairgate.values import name_key

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_COUNTED = re.compile(r"\b(rows?|people|cases?)\b")


class Name(NamedTuple):
    actual: str
    shown: str
    small: bool
    concealed: bool  # small, or rounded


class Redactor:
    def __init__(self, names: Sequence[Name], exact_totals: bool) -> None:
        self._exact_totals = exact_totals
        self._replacements: dict[str, str] = {}
        self._small: set[str] = set()
        self._concealed: set[str] = set()
        spellings = set()
        for name in names:
            for spelling in (name.actual, repr(name.actual)[1:-1]):
                spellings.add(spelling)
                if name.shown != name.actual:
                    self._replacements[name_key(spelling)] = name.shown
                if name.small:
                    self._small.add(name_key(spelling))
                if name.concealed:
                    self._concealed.add(name_key(spelling))
        # A name that is shown under another attribute stays: replacing it there would give the rare one away.
        for name in names:
            if name.shown == name.actual:
                self._replacements.pop(name_key(name.actual), None)
        longest_first = sorted(filter(str.strip, spellings), key=len, reverse=True)
        choices = "|".join(r"\s+".join(map(re.escape, spelling.split())) for spelling in longest_first) or "(?!)"
        self._mentions = re.compile(rf"(?<![^\W_])({choices})(?![^\W_])", re.IGNORECASE)

    def mentions_small(self, text: str) -> bool:
        return not self._small.isdisjoint(map(name_key, self._mentions.findall(text)))

    def other_words(self, text: str) -> set[str]:
        """The words that are no part of any group's name."""
        return set(re.findall(r"\w+", self._mentions.sub(" ", text).casefold()))

    def rename(self, text: str) -> str:
        return self._mentions.sub(lambda found: self._replacements.get(name_key(found[0]), found[0]), text)

    def redact(self, text: str) -> str:
        """Mask a sentence that names a concealed group, or that counts rows while the total is rounded."""
        named = not self._concealed.isdisjoint(map(name_key, self._mentions.findall(text)))
        return self.mask(text) if named or (not self._exact_totals and _COUNTED.search(text)) else text

    def mask(self, text: str) -> str:
        """Without rare names, and without any number that is not part of a group's name."""
        pieces = self._mentions.split(text)  # the words between names, and names, in turn
        return "".join(self.rename(part) if place % 2 else _NUMBER.sub("…", part) for place, part in enumerate(pieces))
