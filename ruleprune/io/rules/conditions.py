"""The conditions that tools print, where nothing is quoted, and the lines around them."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import dropwhile

import pandas as pd

from ruleprune.core.formula import Test
from ruleprune.core.intervals import Interval
from ruleprune.errors import InputError
from ruleprune.io.numerals import NUMBER, is_numeral
from ruleprune.io.tables.declarations import Line, numbered_lines

COUNT = r"\d{1,15}(?:\.\d++)?(?:E\d)?"
COUNTED = rf"\({COUNT}(?:/{COUNT})?\)"

# Where values may hold operators, the blanks around the true one tell it apart.
SPACED = re.compile(r"(?<=\s)(<=|>=|!=|<|>|=)(?=\s)")
TIGHT = re.compile(r"(<=|>=|==|!=|<|>|=)")

_INTERVAL = re.compile(rf"([(\[<])\s*+({NUMBER})\s*+[,;]\s*+({NUMBER})\s*+([)\]>])")
_COUNTED_CLASS = re.compile(rf"(.+) \(({COUNT})(?:/({COUNT}))?\)")
_JOINT = re.compile(r"\)\s*+(?:&|and)\s*+\(")
_RULE_MARK = re.compile(r"[<>=≤≥≠→⇒∈]|\b(?:if|then|else|when|is)\b|^\d++[.)] ", re.IGNORECASE)
CLAUSE = r"(?:^|\s)(?:and|or|unless|except|if|when)\s++\(?[^\W\d][\w .]{0,60}+[<>=]"
_STRAY = re.compile(rf"(?i)\s=>\s|^(?:r\d++: )?if\b.{{0,2000}}\bthen\b|{CLAUSE}")
_NO_NAME = re.compile(r"(?i)^(?:and|or|if|when)\s|(?:^|\s)(?:unless|except)\s")
_MOST_JOINED = 6
_PROMPT = re.compile(r">+ |In ?\[|Out ?\[|#|sep=.$")


def comparison(text: str, operators: re.Pattern[str] = SPACED, missing: bool = False) -> Test:
    """Split ``name operator value`` at the first operator."""
    parts = [part.strip() for part in operators.split(text, maxsplit=1)]
    if len(parts) < 3 or not all(parts) or _NO_NAME.search(parts[0]):
        raise unreadable(text, "condition", "age > 30")
    name, operator, value = parts
    return Test(name, "=" if operator == "==" else operator, value, missing)


def bracketed(text: str) -> list[str]:
    """Split ``(a) & (b)`` into the texts in the brackets."""
    text = text.strip()
    if text and not (text.startswith("(") and text.endswith(")")):
        raise unreadable(text, "list of conditions", "(a >= 1) & (b <= 2)")
    return _JOINT.split(text[1:-1]) if text else []


def interval(text: str) -> Interval | None:
    """Read ``[1, 2)`` and its kin, where ``<`` and ``>`` are closed ends too."""
    match = _INTERVAL.fullmatch(text)
    if not match:
        return None
    low, high = float(match[2]), float(match[3])
    # An infinite end is no end, whatever its bracket.
    low_open = match[1] == "(" and low != float("-inf")
    return Interval(low, high, low_open, match[4] == ")" and high != float("inf"))


def number(text: str) -> float:
    """Read a printed figure."""
    if not is_numeral(text.strip()):
        raise InputError(f"{text[:80]!r} is not a number. Write one such as 12 or 0.5.")
    return float(text)


def counted_class(text: str) -> tuple[str, dict[str, float]]:
    """Read ``yes (15.0/2.0)``: the class, the rows covered, and those of them that are wrong."""
    if not (match := _COUNTED_CLASS.fullmatch(text.strip())):
        raise unreadable(text, "class with its counts", "yes (15.0/2.0)")
    covered = float(match[2])
    support = round(covered - float(match[3] or 0), 6)
    return match[1].strip(), {"covered": covered, "support": support}


class Levels:
    """Splits a printed list of values, which may hold its separator, with the help of a table."""

    def __init__(self, X: pd.DataFrame | None) -> None:
        self._X = X
        self._known: dict[str, set[str]] = {}

    def split(self, name: str, text: str, separator: str = ",") -> tuple[str, ...]:
        """Return the longest values that the column has; a bin such as ``(1,5]`` stays whole."""
        if name not in self._known:
            column = [] if self._X is None or name not in self._X else self._X[name]
            self._known[name] = set(map(str, column))
        parts = re.split(rf"{separator}(?!\s*+{NUMBER}[)\]])", text)
        values, start = [], 0
        while start < len(parts):
            ends = range(min(start + _MOST_JOINED, len(parts)), start, -1)
            runs = {end: separator.join(parts[start:end]).strip() for end in ends}
            start = next((end for end in ends if runs[end] in self._known[name]), start + 1)
            values.append(runs[start])
        return tuple(values)


def is_title(line: str) -> bool:
    """Tell whether a line above the rules has nothing of a rule in it."""
    return bool(_PROMPT.match(line)) or not _RULE_MARK.search(line)


def below_titles(lines: Iterable[Line], first: re.Pattern[str] | None = None) -> Iterator[Line]:
    """Drop the titles and prompts above a pasted print-out, up to a line that matches `first`."""
    return dropwhile(lambda line: is_title(line[1]) and not (first and first.match(line[1])), lines)


def check_no_rules(lines: Iterable[Line]) -> None:
    """Refuse a rule, or a piece of one, among the lines that a tool prints around its model."""
    for at, line in lines:
        if _STRAY.search(line) and not _PROMPT.match(line):
            raise InputError(
                f"{line[:80]!r} looks like part of a rule, but stands outside the model, and would "
                "not be read. Move it, or delete it.",
                line=at,
            )


def sections(text: str, heading: re.Pattern[str], known: Collection[str]) -> dict[str, list[Line]]:
    """Return the lines under each heading; those above the first are a pasted part of ``RULES``."""
    parts: dict[str, list[Line]] = {}
    name = "RULES"
    for number, line in below_titles(numbered_lines(text, comment="#"), heading):
        if not (match := heading.fullmatch(line)):
            parts.setdefault(name, []).append((number, line))
        elif (name := match[1].upper()) in parts or name not in known:
            raise InputError(
                f"the heading {line[:80]!r} is repeated or unknown. Keep one set to a file.",
                line=number,
            )
        else:
            parts[name] = []
    return parts


def unreadable(text: str, what: str, example: str, line: int | None = None) -> InputError:
    """Return the error for a piece of text that is not what its place calls for."""
    return InputError(
        f"{text.strip()[:80]!r} is no {what}, such as {example!r}. Mend it, or copy it again.",
        line=line,
    )


def miscounted(claim: str, found: float) -> InputError:
    """Return the error for a print-out that holds less, or more, than it says."""
    return InputError(
        f"{claim}, but {found:g} are here. Copy it whole or, if you edited it, correct that number."
    )
