"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import Any

import pandas as pd

from ruleprune.errors import InputError, RulePruneError, RulePruneWarning, listing, suggestion, warn
from ruleprune.files import MAX_FILE_BYTES, FilePath, read_bytes
from ruleprune.io.tables.cells import Options, RawTable, collect
from ruleprune.io.tables.column import shown_decimals
from ruleprune.io.tables.header import SAMPLE_ROWS, GridRow, find_header, tidy

_MARKED_NUMBER = re.compile(r"[+-]?[\d'’\s]*+[.,][\d.,]++")
_CONTROL_CHARACTER = re.compile(r"_x(00[01][0-9A-F])_")  # As XML cannot hold it.


def read(path: FilePath, options: Options) -> RawTable:
    """Read one sheet as if it had been saved as CSV, but with numbers at full precision."""
    texts: set[str] = set()
    table = _table(_checked_rows(path, options.sheet, options.decimal or ".", texts), options)
    # A stored number says nothing about the decimal mark of those that were typed as text.
    shown = set(shown_decimals(texts))
    if shown == {","} and not options.decimal:
        with warnings.catch_warnings(action="ignore"):  # They have been given once.
            table = _table(sheet_rows(path, options.sheet, ","), options)
        return replace(table, decimal=",", decimals=",")
    return replace(
        table, decimals="." if shown == {"."} or not any("," in t for t in texts) else ""
    )


def _table(grid: Iterator[GridRow], options: Options) -> RawTable:
    rows = (row for row in grid if row[0] >= (options.header or 1))
    sample = list(islice(rows, SAMPLE_ROWS))
    width = max((len(cells) for _, cells in sample), default=0)
    sample = [_padded(row, width) for row in sample]
    declarations, n_before = find_header(sample, options.header)
    data = chain(sample[n_before:], (_padded(row, width) for row in rows))
    return tidy(collect(declarations, data, remedy="Name each column, or clear the extra cells."))


def sheet_rows(path: FilePath, sheet: str | None = None, decimal: str = ".") -> Iterator[GridRow]:
    """Yield the numbered rows of a sheet that are not empty, as text."""
    return _checked_rows(path, sheet, decimal, set())


def has_sheet(path: FilePath, name: str) -> bool:
    """Tell whether a file is a workbook with a sheet of that name."""
    try:
        _open_sheet(read_bytes(path), name, computed=True)
    except Exception:  # Whatever is wrong, reading the file will say it.
        return False
    return True


def _checked_rows(
    path: FilePath, sheet: str | None, decimal: str, texts: set[str]
) -> Iterator[GridRow]:
    """Yield the rows, and add to `texts` the numbers with marks that are stored as text."""
    content = read_bytes(path)
    try:
        yield from _rows(content, sheet, decimal, texts)
    except (RulePruneError, RulePruneWarning):
        raise
    except Exception as error:  # A damaged workbook fails in openpyxl with errors of any type.
        raise InputError(
            f"cannot be read as an Excel workbook ({error}). Save it again as .xlsx or as CSV."
        ) from error


def _rows(content: bytes, sheet: str | None, decimal: str, texts: set[str]) -> Iterator[GridRow]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError("unpacks to more than the limit of 2 GiB. Save a sample as CSV.")
    values = _open_sheet(content, sheet, computed=True)
    formulas = None
    for number, row in enumerate(values.iter_rows(), start=1):
        # A formula that no program has computed looks like a stored cell with no value.
        for cell in row:
            if isinstance(cell.value, str) and _MARKED_NUMBER.fullmatch(cell.value.strip()):
                texts.add(cell.value.strip())
            elif cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate"):
                if formulas is None:
                    formulas = _formulas(content, values.title)
                if cell.coordinate in formulas:
                    raise InputError(
                        f"the formula in cell {cell.coordinate} has no stored result. "
                        "Open the workbook in a spreadsheet program, and save it again.",
                        line=number,
                    )
        cells = [_text(cell.value, decimal) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _formulas(content: bytes, sheet: str) -> set[str]:
    rows = _open_sheet(content, sheet, computed=False).iter_rows()
    return {cell.coordinate for row in rows for cell in row if cell.data_type == "f"}


def _open_sheet(content: bytes, name: str | None, computed: bool) -> Any:
    import openpyxl  # Slow to import, and most tables do not need it.

    with warnings.catch_warnings(action="ignore"):  # They concern styles, never values.
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed)
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
    name = name or _first_table(sheets)
    if name not in sheets:
        raise InputError(f"there is no sheet {name!r}. {suggestion(name, sheets)}")
    return sheets[name]


def _first_table(sheets: dict[str, Any]) -> str:
    """Return the first visible sheet with cells side by side, which passes over a cover page."""
    tables = [
        name
        for name, sheet in sheets.items()
        if sheet.sheet_state == "visible"
        and any(len(row) - row.count(None) > 1 for row in islice(sheet.values, SAMPLE_ROWS))
    ]
    if len(tables) > 1:
        warn(
            f"The sheets {listing(tables)} all hold tables. "
            "The first is read; choose with sheet= (--sheet)."
        )
    return (tables or list(sheets))[0]


def _text(value: object, decimal: str) -> str:
    if isinstance(value, str):
        text = _CONTROL_CHARACTER.sub(lambda match: chr(int(match[1], 16)), value)
        return text.replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _padded(row: GridRow, width: int) -> GridRow:
    line, cells = row
    return line, cells + [""] * (width - len(cells))
