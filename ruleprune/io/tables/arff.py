"""Weka's ARFF, with sparse rows, strings and dates."""

import re
from collections.abc import Iterator

import pyarrow as pa

from ruleprune.errors import InputError
from ruleprune.io.tables.cells import Options, RawTable, Row, check_size, collect
from ruleprune.io.tables.dates import EPOCH, ISO, strptime_formats
from ruleprune.io.tables.declarations import Declaration, Line, numbered_lines

_SIGNATURE = re.compile(r"^[ \t]*@(?:relation|attribute)[ \t]", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}%'"][^\s,{}%]*""")
_SPECIAL = re.compile(r"""['"{}%]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|(.))")


def recognises(text: str) -> bool:
    """Say whether a line starts a relation or an attribute."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: Options) -> RawTable:
    """Read the declarations, then dense and sparse rows."""
    lines = numbered_lines(text, comment="%")
    declarations = [
        _attribute(_tokens(rest, number), number)
        for number, _, rest in header_entries(lines, ("@attribute",))
    ]
    check_size(text.count("\n{"), len(declarations))  # Sparse rows can grow a thousandfold.
    weights: list[str] = []
    table = collect(declarations, _rows(lines, declarations, weights), missing=())
    if not all(re.fullmatch(r"1(\.0*)?", weight) for weight in set(weights)):
        table.declarations.append(Declaration("{weight}", "numeric", role="weight"))
        table.columns.append(pa.chunked_array([weights]))
    return table


def header_entries(
    lines: Iterator[Line], keywords: tuple[str, ...]
) -> Iterator[tuple[int, str, str]]:
    """Yield the line, keyword and remaining text of each entry, and stop after ``@data``."""
    for number, line in lines:
        keyword = re.split(r"[\s%]", line, maxsplit=1)[0].lower()
        rest = line[len(keyword) :].strip()
        if keyword == "@data" and rest[:1] in ("", "%"):
            return
        if keyword in keywords:
            # A long list of values may run over several lines.
            parts = [rest]
            while "{" in rest and "}" not in parts[-1] and parts[-1].endswith((",", "{")):
                parts.append(next(lines, (0, ""))[1])
            yield number, keyword, " ".join(parts)
        elif keyword != "@relation":
            raise InputError(
                f"expected @attribute, or @data on a line of its own, but found {line[:80]!r}. "
                "Start a comment with %.",
                line=number,
            )
    raise InputError("there is no @data line. The file may be cut off.")


def _tokens(line: str, number: int) -> list[str]:
    tokens = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise InputError("a quote is not closed. Close it, or escape it with \\.", line=number)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if "\\" not in token:
        return token[1:-1]
    return _ESCAPE.sub(_unescaped, token[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    octal, character = match.groups()
    return chr(int(octal, 8)) if octal else _ESCAPES.get(character, character)


def _attribute(tokens: list[str], number: int) -> Declaration:
    name = _unquoted(tokens[0]) if tokens else ""
    type_name = tokens[1].lower().partition("[")[0] if len(tokens) > 1 else ""
    if type_name == "{" and tokens[-1] == "}" and tokens.count("{") == 1:
        return Declaration(name, "nominal", tuple(map(_unquoted, tokens[2:-1])))
    # A range, as in real [0, 1], only describes the values.
    is_bare = re.fullmatch(r"\w+ ?(?:[\[(].*[\])])?", " ".join(tokens[1:]))
    if type_name in ("numeric", "real", "integer") and is_bare:
        return Declaration(name, "numeric")
    if type_name == "string" and is_bare:
        return Declaration(name, "nominal")
    if type_name == "date":
        pattern = " ".join(map(_unquoted, tokens[2:]))
        try:
            strptime_formats(pattern)
        except InputError as error:
            raise InputError(error.problem, line=number) from error
        return Declaration(name, "date", date_format=pattern or ISO)
    if type_name == "relational":
        raise InputError(
            f"attribute {name!r} is relational, a table within a cell, which rules cannot test. "
            "Flatten it first, as Weka's MultiInstanceToPropositional filter does.",
            line=number,
        )
    raise InputError(
        f"attribute {name!r} has the type {' '.join(tokens[1:])[:80]!r}. Write numeric, string, "
        "date or {a, b}, and quote a name that holds blanks.",
        line=number,
    )


def _rows(
    lines: Iterator[Line], declarations: list[Declaration], weights: list[str]
) -> Iterator[Row]:
    """Yield the rows, and add each one's weight, as in ``{2.5}``, to `weights`."""
    zeros = [_zero(declaration) for declaration in declarations]
    for number, line in lines:
        tokens = _tokens(line, number) if _SPECIAL.search(line) else line.replace(",", " ").split()
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weights.append(tokens[-2])
            del tokens[-3:]
        elif tokens:
            weights.append("1")
        if tokens[:1] == ["{"]:
            yield number, _sparse_cells(tokens, zeros, number)
        elif tokens:
            yield number, [_cell(token) for token in tokens]


def _cell(token: str) -> str | None:
    return None if token == "?" else _unquoted(token)


def _zero(declaration: Declaration) -> str | None:
    """Return the value of a cell that a sparse row leaves out."""
    if declaration.date_format:
        return EPOCH
    return "0" if declaration.kind == "numeric" else next(iter(declaration.values), None)


def _sparse_cells(tokens: list[str], zeros: list[str | None], number: int) -> list[str | None]:
    if tokens[-1] != "}" or len(tokens) % 2:
        raise InputError("the sparse row is broken. Write it as {0 red, 3 1.5}.", line=number)
    cells = zeros.copy()
    previous = -1
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and previous < int(index) < len(cells)):
            raise InputError(
                f"the sparse row has the index {index[:80]!r}. "
                f"Write indices in rising order, from 0 to {len(cells) - 1}.",
                line=number,
            )
        previous = int(index)
        cells[previous] = _cell(token)
    return cells
