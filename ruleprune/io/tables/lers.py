"""LERS data, where rows are cut by the number of names and not by line breaks."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ruleprune.errors import InputError, warn
from ruleprune.io.tables.cells import Options, RawTable, Row, collect
from ruleprune.io.tables.declarations import Declaration, numbered_lines, with_class

_SIGNATURE = re.compile(
    r"\A(?:\s|!.*+)*+(?:<[adxADX\s]*>(?:\s|!.*+)*+\[|\[[^\[\]{},;\"]+\]\s*?[\n!])"
)
_HEADER = re.compile(r"\s*+(?:<[^>]*>)?\s*+\[([^\]]*)\]")


def recognises(text: str) -> bool:
    """Say whether the text starts with names in square brackets."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: Options) -> RawTable:
    """Read ``[ names ]`` and the values after it."""
    text = re.sub(r"!.*", "", text)
    header = _HEADER.match(text)
    names = header[1].split() if header else []
    if not header or not names:
        raise InputError("the file does not start with the names. Write them as [ a b decision ].")
    declarations = with_class([Declaration(name) for name in names], names[-1])
    body = "\n" * header[0].count("\n") + text[header.end() :]
    table = collect(
        declarations,
        _rows(body, len(names)),
        missing=("?", "*", "-"),
        remedy="Rows are cut by the number of names, so a value is lost here or further up.",
    )
    if options.missing is None:
        _warn_of_marks(body)
    return table


def _rows(body: str, width: int) -> Iterator[Row]:
    values = ((number, value) for number, line in numbered_lines(body) for value in line.split())
    while row := list(islice(values, width)):
        yield row[0][0], [value for _, value in row]


def _warn_of_marks(body: str) -> None:
    marks = Counter(re.findall(r"(?<!\S)[*-](?!\S)", body))
    if marks:
        warn(
            f"The LERS table has {marks['*']} '*' (any value) and {marks['-']} '-' (a value "
            "typical of the class). Both are read as missing values, like '?', so they fail "
            "conditions that LERS would let them pass."
        )
