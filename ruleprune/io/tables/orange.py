"""Orange's ``.tab``, with three lines for names, types and flags."""

import re
from dataclasses import replace
from itertools import zip_longest

from ruleprune.errors import InputError
from ruleprune.io.tables.cells import Options, RawTable
from ruleprune.io.tables.declarations import Declaration, Kind, Role
from ruleprune.io.tables.delimited import find_separator, read_rows, sample_rows
from ruleprune.io.tables.header import GridRow, count_titles

_WORD = r"(?:\\ |\S)+"
_KINDS: dict[str, Kind | None] = {
    **dict.fromkeys(("c", "continuous", "numeric", "n"), "numeric"),
    **dict.fromkeys(("d", "discrete", "categorical", "s", "string", "text"), "nominal"),
    **dict.fromkeys(("t", "time"), "date"),
    "": None,
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("c", "class"), "class"),
    **dict.fromkeys(("i", "ignore", "m", "meta"), "ignored"),
    **dict.fromkeys(("w", "weight"), "weight"),
}


def recognises(text: str) -> bool:
    """Say whether types and flags follow the names, and could not well be plain rows."""
    try:
        header, _ = _split_header(text, find_separator(text))
    except InputError:
        return False
    _, types, flags = header
    if not all(cell in _KINDS or " " in cell for cell in types):
        return False
    words = {*types, *" ".join(flags).split()}
    is_spelt_out = bool(words & {"continuous", "discrete", "class", "meta", "ignore", "weight"})
    return is_spelt_out or (bool(words & {"c", "d"}) and not (flags and all(flags)))


def parse(text: str, options: Options) -> RawTable:
    """Read the three lines of the header, and the rows as in a CSV file."""
    separator = options.separator or find_separator(text)
    header, sample = _split_header(text, separator)
    declarations = [_declaration(*cells) for cells in zip_longest(*header, fillvalue="")]
    table = read_rows(text, separator, options.decimal, declarations, sample)
    return replace(table, missing=("?", "~"))


def _split_header(text: str, separator: str) -> tuple[list[list[str]], list[GridRow]]:
    """Return the names, types and flags, and the first rows; types or flags may be blank."""
    sample = sample_rows(text, separator)
    sample = sample[count_titles(sample) :] if sample else []
    lines = [line for line, _ in sample[:3]]
    rows = [[cell.strip() for cell in cells] for _, cells in sample[:3]]
    if len(rows) == 3 and _are_flags(rows[2]):
        return rows, sample[3:]
    if len(rows) > 1 and lines[1] == lines[0] + 2 and _are_flags(rows[1]):
        return [rows[0], [], rows[1]], sample[2:]
    if len(rows) == 3 and lines[1] == lines[0] + 1 and lines[2] > lines[1] + 1:
        return [rows[0], rows[1], []], sample[2:]
    raise InputError("the file does not start with lines of names, types and flags. Add them.")


def _are_flags(cells: list[str]) -> bool:
    return all(word in _ROLES or "=" in word for word in re.findall(_WORD, " ".join(cells)))


def _declaration(name: str, type_name: str, flags: str) -> Declaration:
    words = flags.split()
    role: Role = next((_ROLES[word] for word in words if word in _ROLES), "attribute")
    if type_name in _KINDS:
        return Declaration(name, _KINDS[type_name], role=role)
    if " " not in type_name:
        raise InputError(
            f"column {name!r} has the type {type_name[:80]!r}. "
            "Write continuous, discrete, string, time, or its values with blanks between them.",
        )
    values = (value.replace("\\ ", " ") for value in re.findall(_WORD, type_name))
    return Declaration(name, "nominal", tuple(values), role)
