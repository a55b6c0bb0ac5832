"""What a file says about its columns, in the terms that all formats share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ruleprune.errors import InputError, suggestion

Line = tuple[int, str]
Kind = Literal["numeric", "nominal", "date"]
Role = Literal["attribute", "class", "weight", "ignored"]

DIRECTIONS = {"gain": "gain", "cost": "cost", "none": "unordered"}


@dataclass(frozen=True)
class Declaration:
    """One column. Where `kind` is None or `values` is empty, the cells decide."""

    name: str
    kind: Kind | None = None
    values: tuple[str, ...] = ()
    role: Role = "attribute"
    direction: str | None = None  # "gain", "cost" or "unordered"
    ordered: bool = False
    date_format: str | None = None  # a pattern of Java's, or "ISO8601"
    missing_type: str | None = None  # ruleLearn's "mv2" or "mv1.5"

    def preferring(self, preference: str, line: int | None = None) -> "Declaration":
        """Return a copy with the preference ``gain``, ``cost`` or ``none``."""
        direction = DIRECTIONS.get(preference.lower())
        if direction is None:
            raise InputError(
                f"the preference of {self.name!r} is {preference!r}. Write gain, cost or none.",
                line=line,
            )
        ordered = bool(self.values) and direction != "unordered"
        return replace(self, direction=direction, ordered=ordered)


def numbered_lines(text: str, comment: str | None = None) -> Iterator[Line]:
    """Yield the stripped lines with their numbers, but for empty ones and comment lines."""
    start = number = 0
    while start < len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        line = text[start:end].strip()
        start, number = end + 1, number + 1
        if line and not (comment and line.startswith(comment)):
            yield number, line


def check_declared(
    names: Iterable[str], declarations: Sequence[Declaration], line: int | None = None
) -> None:
    """Refuse a name that no column has."""
    known = dict.fromkeys(declaration.name for declaration in declarations)
    for name in names:
        if name not in known:
            raise InputError(f"there is no column {name!r}. {suggestion(name, known)}", line=line)


def with_class(
    declarations: Sequence[Declaration], name: str, line: int | None = None
) -> list[Declaration]:
    """Return the declarations with the named column as the class."""
    check_declared([name], declarations, line)
    return [replace(item, role="class") if item.name == name else item for item in declarations]


def check_distinct(names: Iterable[str], what: str, line: int | None = None) -> None:
    """Refuse a name that occurs more than once."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{what} {name!r} occurs {count} times. Rename all but one.", line=line
            )
