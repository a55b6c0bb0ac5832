"""Labels and nominal values: their order, and when two spellings are the same value."""

import re
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

# A leading zero, as in "01", marks a code and not a number.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")


def plain(value: Any) -> Any:
    """Return a NumPy scalar as the Python value that it holds."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # In nanoseconds, `item` is a number.
        return pd.Series([value]).iloc[0]
    return value.item() if isinstance(value, np.generic) else value


def is_number(value: object) -> bool:
    """Tell whether a value is a number; Booleans are labels."""
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sort values of any types: numbers first, then the rest by their text."""
    return sorted(values, key=lambda value: (0, value) if is_number(value) else (1, str(value)))


def spelling_key(value: object) -> Hashable:
    """Return what is left of a value without its spacing, Unicode form or number's spelling."""
    text = normalize("NFC", "".join(str(value).split()))
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return text.lower() if text.lower() in ("true", "false") else text


class Vocabulary:
    """Finds a value among known ones: itself, or else the only one that is another spelling of it.

    If `loose`, any value with the same `spelling_key` is one, which suits names, and print-outs
    that lose blanks. If not, text equals only the same text, and a number or a Boolean the text
    that spells it.
    """

    def __init__(self, values: Sequence[Hashable], loose: bool = True) -> None:
        self._exact = {value: position for position, value in enumerate(values)}
        self._is_loose = loose

    def find(self, value: Hashable) -> int:
        """Return the value's position, or -1."""
        if (position := self._exact.get(value)) is not None:
            return position
        if self._is_loose or not isinstance(value, str) or self._are_truths:
            return self._by_spelling.get(spelling_key(value), -1)
        return self._texts.get(normalize("NFC", value), self._not_text.get(spelling_key(value), -1))

    @cached_property
    def _by_spelling(self) -> dict[Hashable, int]:
        positions: dict[Hashable, int] = {}
        for value, position in self._exact.items():
            key = spelling_key(value)
            positions[key] = -1 if key in positions else position
        return positions

    @cached_property
    def _not_text(self) -> dict[Hashable, int]:
        found = {spelling_key(v): at for v, at in self._exact.items() if not isinstance(v, str)}
        # Beside a Boolean, these words are one too, as in SQL.
        for truth, words in (("true", ("yes", "y", "t")), ("false", ("no", "n", "f"))):
            for word in words if truth in found else ():
                found |= dict.fromkeys((word, word.upper(), word.title()), found[truth])
        return found

    @cached_property
    def _texts(self) -> dict[Hashable, int]:
        """By Unicode, a letter and its accent are the same text as the accented letter."""
        return {normalize("NFC", v): at for v, at in self._exact.items() if isinstance(v, str)}

    @cached_property
    def _are_truths(self) -> bool:
        """Whether the values are a Boolean's as text, which is spelt True, TRUE or true."""
        n_truths = len(self._by_spelling.keys() & {"true", "false"})
        return len(self._exact) == len(self._texts) == n_truths
