"""ISF, the tables of 4eMka and jMAF, whose declarations also head those tools' rule files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ruleprune.errors import InputError
from ruleprune.io.tables.cells import Options, RawTable, Row, collect
from ruleprune.io.tables.declarations import (
    DIRECTIONS,
    Declaration,
    Line,
    check_declared,
    numbered_lines,
    with_class,
)

_SIGNATURE = re.compile(r"^[ \t]*\*\*[ \t]*ATTRIBUTES\b", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(r"([+-])([^:]+):\s*(?:\[([^\]]*)\]|\(([^)]*)\))(.*)")
_NUMERIC_TYPES = ("continuous", "continous", "integer", "numbercoded")
_CELL = re.compile(r"\{[^{}]*\}|[^\s,]+")
_DESCRIPTIONS = ("HEADER", "INFO", "FILEINFO", "DESCRIPTION")
_ROW_REMEDY = "Write ? for a missing value; for decimal commas, give decimal=',' (--decimal)."


def recognises(text: str) -> bool:
    """Say whether the text has the heading of the attributes."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: Options) -> RawTable:
    """Read the sections ``**ATTRIBUTES``, ``**PREFERENCES`` and ``**EXAMPLES``."""
    lines = numbered_lines(text, comment="#")
    sections: dict[str | None, list[Line]] = {"ATTRIBUTES": [], "PREFERENCES": []}
    section = None
    for number, line in lines:
        heading = _heading(line)
        if heading == "EXAMPLES":
            declarations = parse_declarations(sections["ATTRIBUTES"], sections["PREFERENCES"])
            return collect(declarations, _rows(lines, options), remedy=_ROW_REMEDY)
        if heading in sections:
            section = heading
        elif heading is None and section:
            sections[section].append((number, line))
        elif heading == "RULES":
            break
        elif heading in _DESCRIPTIONS:
            section = None
        elif heading is not None or line[0] in "+-":
            raise InputError(
                f"{line[:80]!r} is outside the sections **ATTRIBUTES, **PREFERENCES and "
                "**EXAMPLES. Move it into one, or begin it with #.",
                line=number,
            )
    raise InputError("there is no **EXAMPLES section. Name an ISF file that has rows.")


def parse_declarations(
    attributes: Iterable[Line], preferences: Iterable[Line] = ()
) -> list[Declaration]:
    """Read the lines of the two sections, given without their headings, comments and blanks."""
    declarations = []
    decisions = []
    for number, line in attributes:
        key, _, name = line.partition(":")
        if key.strip().lower() == "decision":
            decisions.append((name.strip(), number))
        else:
            declarations.append(_attribute(line.strip(), number))
    for name, number in decisions:
        declarations = with_class(declarations, name, number)
    places = {declaration.name: place for place, declaration in enumerate(declarations)}
    for number, line in preferences:
        name, _, preference = (part.strip() for part in line.partition(":"))
        if name not in places:
            check_declared([name], declarations, number)
        place = places[name]
        declarations[place] = declarations[place].preferring(preference, number)
    return declarations


def _heading(line: str) -> str | None:
    return line[2:].strip().upper() if line.startswith("**") else None


def _attribute(line: str, number: int) -> Declaration:
    match = _ATTRIBUTE.fullmatch(line)
    type_name = (match[4] or "").strip().lower() if match else ""
    if not match or (match[3] is None and type_name not in (*_NUMERIC_TYPES, "nominal")):
        raise InputError(
            f"{line[:80]!r} declares no attribute. Write '+ name: (continuous)', "
            "'+ name: (integer)' or '+ name: [low, high]'.",
            line=number,
        )
    sign, name, values, _, rest = match.groups()
    flags = re.findall(r"\w+", rest.lower())
    if "pair" in flags:  # Its cells, such as {Good, Medium}, are labels of their own.
        declaration = Declaration(name.strip(), "nominal")
    elif type_name in _NUMERIC_TYPES:
        declaration = Declaration(name.strip(), "numeric")
    else:
        declaration = Declaration(name.strip(), "nominal", tuple(_CELL.findall(values or "")))
    for flag in flags:
        if flag in DIRECTIONS:
            declaration = declaration.preferring(flag)
        elif flag not in ("pair", "description", "decision", "condition"):
            raise InputError(
                f"{name.strip()!r} has the unknown flag {flag!r}. Write gain, cost, none, "
                "decision or description.",
                line=number,
            )
    if sign == "-" or "description" in flags:
        return replace(declaration, role="ignored")
    return replace(declaration, role="class") if "decision" in flags else declaration


def _rows(lines: Iterator[Line], options: Options) -> Iterator[Row]:
    for number, line in lines:
        if _heading(line) == "END":
            break
        if options.decimal == ",":
            yield number, [cell.rstrip(",") for cell in line.split()]
        else:
            yield number, _CELL.findall(line) if "{" in line else line.replace(",", " ").split()
    for number, _ in lines:
        raise InputError("there is text after **END. Move it up, or delete it.", line=number)
