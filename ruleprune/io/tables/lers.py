"""LERS data, where rows are cut by the number of names and not by line breaks."""

import re
from collections.abc import Iterator
from itertools import islice

from ruleprune.errors import InputError
from ruleprune.io.tables.cells import Options, RawTable, Row, collect
from ruleprune.io.tables.declarations import Declaration, Role, numbered_lines

_SIGNATURE = re.compile(
    r"\A(?:\s|!.*+)*+(?:<[adxADX\s]*>(?:\s|!.*+)*+\[|\[[^\[\]{},;\"]+\]\s*?[\n!])"
)
_HEADER = re.compile(r"\s*+(?:<([^>]*)>)?\s*+\[([^\]]*)\]")

_ROLES: dict[str, Role] = {"a": "attribute", "d": "class", "x": "ignored"}


def recognises(text: str) -> bool:
    """Say whether the text starts with names in square brackets."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: Options) -> RawTable:
    """Read ``[ names ]`` and the values after it."""
    text = re.sub(r"!.*", "", text)
    header = _HEADER.match(text)
    names = header[2].split() if header else []
    if not header or not names:
        raise InputError("the file does not start with the names. Write them as [ a b decision ].")
    declarations = _declarations(names, "".join((header[1] or "").lower().split()))
    body = "\n" * header[0].count("\n") + text[header.end() :]
    table = collect(
        declarations,
        _rows(body, len(names)),
        remedy="Rows are cut by the number of names, so a value is lost here or further up.",
    )
    if options.missing is None:
        _refuse_marks(body)
    return table


def _declarations(names: list[str], letters: str) -> list[Declaration]:
    """Give the columns the roles of ``< a x d >``; without an x or a d, the last is the class."""
    if len(letters) != len(names) and set(letters[:-1]) <= {"a"}:
        letters = ""  # LERS itself does not count them.
    letters = letters or "a" * (len(names) - 1) + "d"
    if len(letters) != len(names) or not set(letters) <= set(_ROLES):
        raise InputError(f"< > must hold an a, x or d for each of the {len(names)} names. Mend it.")
    return [Declaration(name, role=_ROLES[at]) for name, at in zip(names, letters, strict=True)]


def _rows(body: str, width: int) -> Iterator[Row]:
    values = ((number, value) for number, line in numbered_lines(body) for value in line.split())
    while row := list(islice(values, width)):
        yield row[0][0], [value for _, value in row]


def _refuse_marks(body: str) -> None:
    if mark := re.search(r"(?<!\S)[*-](?!\S)", body):
        raise InputError(
            f"the mark {mark[0]!r} lets a row pass conditions in LERS ('*' is any value, and '-' "
            "one typical of the class), which a missing value does not. To read them as missing, "
            "give missing=['?', '*', '-'] (--missing).",
            line=body.count("\n", 0, mark.start()) + 1,
        )
