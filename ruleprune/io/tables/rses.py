"""RSES's ``.tab``, whose declarations also head its rule files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from ruleprune.errors import InputError
from ruleprune.io.tables.cells import Options, RawTable, collect
from ruleprune.io.tables.declarations import Declaration, Line, numbered_lines

_SIGNATURE = re.compile(r"\A\s*TABLE[ \t].*\n\s*ATTRIBUTES[ \t]", re.IGNORECASE)
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[^\s,]+""")
_MISSING = ("missing", "null")


def recognises(text: str) -> bool:
    """Say whether the text starts with ``TABLE`` and ``ATTRIBUTES``."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: Options) -> RawTable:
    """Read the declarations and as many rows as the file announces."""
    lines = numbered_lines(text)
    next(lines, None)  # TABLE and its name
    _, n_attributes = declared_count(lines, "ATTRIBUTES")
    declarations = parse_declarations(islice(lines, n_attributes))
    number, n_objects = declared_count(lines, "OBJECTS")
    rows = ((number, [_cell(token) for token in _TOKEN.findall(line)]) for number, line in lines)
    table = collect(declarations, rows)
    if len(table.columns[0]) != n_objects:
        raise InputError(
            f"{n_objects} objects are announced, but {len(table.columns[0])} follow. "
            "The file may be cut off; if not, correct the number.",
            line=number,
        )
    return table


def parse_declarations(lines: Iterable[Line]) -> list[Declaration]:
    """Read the non-empty lines that follow ``ATTRIBUTES n``; the last declares the class."""
    declarations = []
    for number, line in lines:
        tokens = _TOKEN.findall(line)
        type_name = tokens[1].lower() if len(tokens) > 1 else ""
        if type_name not in ("numeric", "symbolic") or not "".join(["0", *tokens[2:]]).isdecimal():
            raise InputError(
                f"{line[:80]!r} declares no attribute. Write 'name symbolic' or 'name numeric 2', "
                "and check the number after ATTRIBUTES.",
                line=number,
            )
        name = unquoted(tokens[0])
        declarations.append(Declaration(name, "numeric" if type_name == "numeric" else "nominal"))
    return declarations[:-1] + [replace(last, role="class") for last in declarations[-1:]]


def declared_count(lines: Iterator[Line], keyword: str) -> tuple[int | None, int]:
    """Read the number that a heading declares."""
    number, line = next(lines, (None, ""))
    match = re.fullmatch(rf"{keyword}\s+([0-9]{{1,9}})", line, re.IGNORECASE)
    if not match:
        found = repr(line[:80]) if line else "the end of the file"
        raise InputError(
            f"expected {keyword} and a number, but found {found}. "
            "Check the declarations and their number.",
            line=number,
        )
    return number, int(match[1])


def unquoted(token: str) -> str:
    """Remove the quotes around a name or a value."""
    return token[1:-1] if len(token) > 1 and token[0] == token[-1] in "'\"" else token


def _cell(token: str) -> str | None:
    return None if token.lower() in _MISSING else unquoted(token)
