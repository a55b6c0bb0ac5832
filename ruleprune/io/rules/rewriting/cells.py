"""Changing some cells of a CSV file or a workbook, and leaving every other byte as it is.

A library that loads and saves a workbook loses its charts and the results of its formulas, so the
sheet's XML is edited in place.
"""

import codecs
import io
import posixpath
import re
import zipfile
from bisect import bisect
from dataclasses import dataclass, field
from pathlib import Path
from xml.sax.saxutils import escape

from ruleprune.errors import InputError
from ruleprune.files import read_bytes
from ruleprune.io.numerals import is_numeral
from ruleprune.io.rules.sheets.headings import separator_of
from ruleprune.io.rules.sheets.workbook import rule_rows
from ruleprune.io.rules.xmltree import parse_xml
from ruleprune.io.tables.excel import chosen_sheet

_ROW = re.compile(r'(?s)(<row\b[^>]*?\br="(\d+)"[^>]*?)(?:/>|>(.*?)</row>)')
_CELL = re.compile(r'(?s)<c\b([^>]*?\br="([A-Z]+)\d+"[^>]*?)(?:/>|>.*?</c>)')
_MERGED = re.compile(r'<mergeCell\b[^>]*?\bref="([A-Z]+)(\d+):[A-Z]+(\d+)"[^>]*>')
# What would point at the wrong rows if rows moved up.
_REFERS = re.compile(
    rb"<(?:f|hyperlink|conditionalFormatting|dataValidation|tablePart|\w*[dD]rawing)\b"
)


@dataclass
class Edits:
    """New texts by row and column, rows to take out, and rows to add below the row `last`."""

    last: int
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    removed: set[int] = field(default_factory=set)
    added: list[dict[int, str]] = field(default_factory=list)

    def put(self, row: int, column: int, text: str) -> None:
        """Give a cell a new text. Rows count from 1, and columns from 0."""
        self.cells.setdefault(row, {})[column] = text


def edited_csv(content: bytes, encoding: str | None, edits: Edits) -> bytes:
    """Return a CSV file after the edits, whose rows are the lines on which records begin."""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    codec = marks.get(content[:2], encoding or "utf-8").removesuffix("-sig")
    text = content.decode(codec)
    separator = separator_of(text.replace("\r\n", "\n").removeprefix("\ufeff"))
    cell = rf' *+"(?:[^"]|"")*+" *+|[^{re.escape(separator)}\r\n]*+'
    record = re.compile(rf"((?:{cell})(?:{re.escape(separator)}(?:{cell}))*+)(\r\n?|\n|\Z)")
    line_end = "\r\n" if "\r\n" in text else "\n"

    def changed(cells: list[str], new: dict[int, str]) -> str:
        cells = cells + [""] * (max(new, default=0) + 1 - len(cells))
        for at, words in new.items():
            is_formula = (
                words.startswith(("=", "+", "-", "@")) and not is_numeral(words) and words != "-"
            )
            words = f"({words})" if is_formula else words
            if cells[at].startswith('"') or re.search(rf'["\r\n{re.escape(separator)}]', words):
                words = '"' + words.replace('"', '""') + '"'
            cells[at] = words
        return separator.join(cells)

    pieces, line, start = [text[: text.startswith("\ufeff")]], 1, int(text.startswith("\ufeff"))
    while start < len(text):
        if not (match := record.match(text, start)):
            raise InputError("the row cannot be cut into cells. Close each quote.", line=line)
        cells = re.findall(rf"({cell}){re.escape(separator)}", match[1] + separator)
        rows = [] if line in edits.removed else [changed(cells, edits.cells.get(line, {}))]
        rows += [changed([""] * len(cells), new) for new in edits.added if line == edits.last]
        pieces += [line_end.join(rows) + match[2]] if rows else []
        line, start = line + len(re.findall(r"\r\n?|\n", match[0])), match.end()
    try:
        return "".join(pieces).encode(codec)
    except UnicodeEncodeError as error:
        raise InputError(f"cannot hold a rule's text ({error}). Save it as UTF-8.") from error


def edited_workbook(path: Path, title: str | None, edits: Edits) -> bytes:
    """Return a workbook after the edits. Where rows cannot move up, they are emptied and hidden."""
    with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = _sheet_part(parts, chosen_sheet(path, title))
    xml = _without_spans(parts[name].decode(), edits, dict(rule_rows(path, title)))
    first = min(edits.removed, default=0)
    can_move = not any(_REFERS.search(parts[each]) for each in parts if "worksheets/" in each)
    can_move &= all(int(low) < first for _, _, low in _MERGED.findall(xml))
    gone = sorted(edits.removed) if can_move else []
    rows = {int(match[2]): match for match in _ROW.finditer(xml)}
    if not rows:
        raise InputError("has rows without numbers. Save it again in a spreadsheet program.")

    def edited(match: re.Match[str]) -> str:
        number, opening, content = int(match[2]), match[1], match[3] or ""
        if number in edits.removed:
            hidden = re.sub(r' hidden="\w+"', "", opening) + ' hidden="1"/>'
            _check_shared(content)
            return "" if can_move else hidden
        row = (
            _with_cells(opening, content, number, edits.cells[number])
            if number in edits.cells
            else match[0]
        )
        shift = bisect(gone, number)
        return _renumbered(row, number - shift) if shift else row

    xml, end = _ROW.sub(edited, xml), max(rows) - len(gone)
    added = (
        _with_cells(f'<row r="{at}"', "", at, new) for at, new in enumerate(edits.added, end + 1)
    )
    xml = xml.replace("</sheetData>", "".join(added) + "</sheetData>")
    parts[name] = re.sub(r"<dimension\b[^>]*>", "", xml).encode()
    # The list of formulas may name cells that have none now. Programs make it again.
    parts.pop("xl/calcChain.xml", None)
    for each in "[Content_Types].xml", "xl/_rels/workbook.xml.rels":
        parts[each] = re.sub(rb"<\w+ [^>]*calcChain[^>]*>", b"", parts[each])
    with zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for each, content in parts.items():
            archive.writestr(each, content)
    return result.getvalue()


def _sheet_part(parts: dict[str, bytes], title: str) -> str:
    sheets = parse_xml(parts["xl/workbook.xml"].decode("utf-8-sig")).child("sheets").children
    (sheet,) = (each.attributes for each in sheets if each["name"] == title)
    (id,) = (value for name, value in sheet.items() if name.endswith(":id"))
    links = parse_xml(parts["xl/_rels/workbook.xml.rels"].decode("utf-8-sig")).children
    (target,) = (each["Target"] for each in links if each["Id"] == id)
    return posixpath.normpath(posixpath.join("xl", target)).lstrip("/")


def _without_spans(xml: str, edits: Edits, grid: dict[int, list[str]]) -> str:
    """Part the merged cells that an edit would change for other rows too; each keeps the text."""
    from openpyxl.utils import column_index_from_string  # Slow to import.

    def parted(match: re.Match[str]) -> str:
        column, rows = (
            column_index_from_string(match[1]) - 1,
            range(int(match[2]), int(match[3]) + 1),
        )
        is_edited = len(rows) > 1 and any(column in edits.cells.get(row, ()) for row in rows)
        if not is_edited and edits.removed.isdisjoint(rows):
            return match[0]
        for row in filter(grid.__contains__, rows):
            edits.cells.setdefault(row, {}).setdefault(
                column, "".join(grid[row][column : column + 1])
            )
        return ""

    xml = re.sub(r'(<mergeCells) count="\d+"', r"\1", _MERGED.sub(parted, xml))
    return re.sub(r"<mergeCells\s*>\s*</mergeCells>", "", xml)


def _with_cells(opening: str, content: str, number: int, new: dict[int, str]) -> str:
    from openpyxl.utils import column_index_from_string, get_column_letter

    old = {column_index_from_string(match[2]) - 1: match for match in _CELL.finditer(content)}
    cells = {at: match[0] for at, match in old.items()}
    for at, text in new.items():
        _check_shared(cells.get(at, ""))
        settings = old[at][1] if at in old else ""
        start = f'<c r="{get_column_letter(at + 1)}{number}"' + "".join(
            re.findall(r' s="\d+"', settings)
        )
        if 't="b"' in settings and text.upper() in ("TRUE", "FALSE"):
            cells[at] = f'{start} t="b"><v>{int(text.upper() == "TRUE")}</v></c>'
        elif re.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", text):
            cells[at] = f"{start}><v>{text}</v></c>"
        else:
            cells[at] = (
                f'{start} t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is></c>'
            )
    return (
        re.sub(r' spans="[^"]*"', "", opening)
        + f">{''.join(cells[at] for at in sorted(cells))}</row>"
    )


def _check_shared(xml: str) -> None:
    if found := re.search(r'<f\b[^>]*\bref="(\w+:\w+)"', xml):
        raise InputError(
            f"the cells {found[1]} share a formula that would be lost. Paste them as values first."
        )


def _renumbered(row: str, number: int) -> str:
    return re.sub(r'(<(?:row|c)\b[^>]*?\br="[A-Z]*)\d+', rf"\g<1>{number}", row)
