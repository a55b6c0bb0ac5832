"""C4.5's and C5.0's pair of files: declarations in ``.names``, rows in ``.data`` or ``.test``."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ruleprune.errors import InputError, warn
from ruleprune.files import FilePath, naming, read_text
from ruleprune.io.tables.cells import Options, RawTable, Row, collect
from ruleprune.io.tables.declarations import (
    Declaration,
    Line,
    check_declared,
    numbered_lines,
    with_class,
)

_UNCOMMENTED = re.compile(r"(?:\\.|[^|])*+")
_FINAL_PERIOD = re.compile(r"(?<!\\)\.(?=\s|$)")
_TYPES = {
    "continuous": Declaration("", "numeric"),
    "date": Declaration("", "date"),
    "timestamp": Declaration("", "date"),
    "time": Declaration("", "nominal"),
    "discrete": Declaration("", "nominal"),
    "ignore": Declaration("", "nominal", role="ignored"),
    "label": Declaration("", "nominal", role="ignored"),
}


def beside(path: FilePath, suffix: str) -> Path:
    """Return the file of the pair that has this suffix, packed if only that exists."""
    given = Path(path)
    stem = Path(given.name.removesuffix(".gz")).stem
    packed = given.parent / f"{stem}{suffix}.gz"
    return packed if packed.is_file() else given.parent / f"{stem}{suffix}"


def read(path: FilePath, options: Options) -> RawTable:
    """Read the rows at `path` by the declarations in the ``.names`` file."""
    names_path = options.metadata or beside(path, ".names")
    with naming(names_path):
        declarations = _parse_names(read_text(names_path, options.encoding))
    table = collect(declarations, _rows(read_text(path, options.encoding)))
    for place, (column, cells) in enumerate(zip(declarations, table.columns, strict=True)):
        # C5.0 allows N/A in any column without declaring it, and as a value, unlike ?.
        if column.values and "N/A" not in column.values and cells.index("N/A").as_py() >= 0:
            table.declarations[place] = replace(column, values=("N/A", *column.values))
    return table


def _rows(text: str) -> Iterator[Row]:
    for number, line in _content(text):
        yield number, _items(line if line.endswith("\\.") else line.removesuffix("."))


def _content(text: str) -> Iterator[Line]:
    for number, line in numbered_lines(text, comment="|"):
        yield number, _UNCOMMENTED.findall(line)[0].rstrip() if "|" in line else line


def _items(text: str) -> list[str]:
    text = " ".join(text.split())
    if "\\" not in text:
        return [item.strip() for item in text.split(",")]
    items = re.findall(r"((?:\\.|[^,])*+),", text + " ,")
    return [re.sub(r"\\(.)", r"\1", item.strip()) for item in items]


def _entries(text: str) -> Iterator[Line]:
    """Yield the entries, each ended by a period or by the line that starts the next."""
    start, parts = 0, [""]
    for number, line in _content(text):
        for place, piece in enumerate(_FINAL_PERIOD.split(line)):
            if place or re.search(r"(?<!\\):", piece):
                if entry := " ".join(parts).strip():
                    yield start, entry
                parts = [""]
            if piece.strip():
                start = number if parts == [""] else start
                parts.append(piece)
    if entry := " ".join(parts).strip():
        yield start, entry


def _parse_names(text: str) -> list[Declaration]:
    entries = _entries(text)
    first_line, first = next(entries, (1, ""))
    declarations: list[Declaration] = []
    for number, entry in entries:
        match = re.fullmatch(r"((?:\\.|[^:])++):(.+)", entry)
        if not match:
            raise InputError(
                f"{entry[:80]!r} declares no attribute. Write 'name: continuous.' or "
                "'name: a, b.'. If this file is only a description, read the data with "
                "format='csv' and header=0 (--format, --header).",
                line=number,
            )
        name, rest = ",".join(_items(match[1])), match[2].strip()
        if name in ("attributes included", "attributes excluded"):
            declarations = _selected(declarations, name, _items(rest), number)
        elif rest.startswith("="):
            warn(f"The attribute {name!r} is a formula with no column. It is left out.")
        else:
            declarations.append(_attribute(name, rest))
    classes = _items(first)
    if len(classes) == 1:
        return with_class(declarations, classes[0], first_line)
    return [*declarations, replace(_attribute("class", first), role="class")]


def _attribute(name: str, text: str) -> Declaration:
    if name == "case weight":
        return Declaration(name, "numeric", role="weight")
    type_name = re.sub(r"^discrete\s*\d+$", "discrete", text.lower())
    if type_name in _TYPES:
        return replace(_TYPES[type_name], name=name)
    values = text.removeprefix("[ordered]")
    return Declaration(name, "nominal", tuple(_items(values)), ordered=values != text)


def _selected(
    declarations: list[Declaration], keyword: str, names: list[str], number: int
) -> list[Declaration]:
    check_declared(names, declarations, number)
    listed, keeps_listed = set(names), keyword == "attributes included"
    return [
        column
        if (column.name in listed) == keeps_listed or column.role == "weight"
        else replace(column, role="ignored")
        for column in declarations
    ]
