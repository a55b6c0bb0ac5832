"""KEEL's ``.dat``: ARFF without quotes, and with lists of inputs and outputs."""

import re
from dataclasses import replace

from ruleprune.errors import InputError
from ruleprune.io.tables import arff
from ruleprune.io.tables.cells import Options, RawTable, collect
from ruleprune.io.tables.declarations import Declaration, Role, check_declared, numbered_lines

_SIGNATURE = re.compile(r"^[ \t]*@(?:in|out)puts?\s|, ?<null>,", re.IGNORECASE | re.MULTILINE)

_ROLES: dict[str, Role] = {
    "@input": "attribute",
    "@inputs": "attribute",
    "@output": "class",
    "@outputs": "class",
}
_ATTRIBUTE = re.compile(
    r"([^\s{]++)\s*+(?:\{(.*)\}|(?:real|integer|numeric)\s*(?:\[.*\])?)", re.IGNORECASE
)


def recognises(text: str) -> bool:
    """Say whether the text is like ARFF, with marks that only KEEL writes."""
    return arff.recognises(text) and bool(_SIGNATURE.search(text))


def parse(text: str, options: Options) -> RawTable:
    """Read the declarations, their roles and the rows."""
    lines = numbered_lines(text, comment="%")
    declarations = []
    roles: dict[str, Role] = {}
    for number, keyword, rest in arff.header_entries(lines, ("@attribute", *_ROLES)):
        if keyword == "@attribute":
            declarations.append(_attribute(rest, number))
        else:
            names = rest.replace(",", " ").split()
            check_declared(names, declarations, number)
            roles |= dict.fromkeys(names, _ROLES[keyword])
    # With one list given, the other columns take the other role; with both, they take none.
    given = set(roles.values())
    unlisted: Role = "attribute"
    if "attribute" in given:
        unlisted = "ignored" if "class" in given else "class"
    declarations = [replace(item, role=roles.get(item.name, unlisted)) for item in declarations]
    rows = ((number, _items(line)) for number, line in lines)
    return collect(declarations, rows, missing=("?", "<null>"))


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _attribute(text: str, number: int) -> Declaration:
    match = _ATTRIBUTE.fullmatch(text)
    if not match:
        raise InputError(
            f"{text[:80]!r} declares no attribute. Write a name, then real, integer or {{a, b}}.",
            line=number,
        )
    if match[2] is None:
        return Declaration(match[1], "numeric")
    return Declaration(match[1], "nominal", tuple(_items(match[2])))
