"""A workbook's sheet of rules as people see it, where a merged cell holds for all that it spans."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ruleprune.errors import InputError
from ruleprune.files import FilePath, read_bytes
from ruleprune.io.numerals import is_numeral
from ruleprune.io.rules.sheets.headings import OFF
from ruleprune.io.tables.excel import chosen_sheet, sheet_rows
from ruleprune.io.tables.header import GridRow

MAX_MERGED_CELLS = 1_000_000
_MERGED_OR_STRUCK = re.compile(rb'mergeCell |[<:]strike(?! val="(?:0|false))[ />]')


def rule_rows(path: FilePath, title: str | None) -> list[GridRow]:
    """Return the numbered rows that are not empty, with each merged cell's text repeated."""
    title = chosen_sheet(path, title)
    rows = list(sheet_rows(path, title))
    with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
        parts = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
    if not _MERGED_OR_STRUCK.search(parts):
        return rows
    # Only a workbook that is loaded whole tells these.
    sheet = load(path, rich_text=True)[title]
    rows = _unmerged(rows, [span.bounds for span in sheet.merged_cells.ranges])
    for line, cells in rows:
        # A row that says it is off may be struck through as well.
        if OFF.isdisjoint(cell.strip().lower() for cell in cells if not is_numeral(cell)):
            _refuse_struck(sheet[line])
    return rows


def _refuse_struck(row: Iterable[Any]) -> None:
    for cell in row:
        runs = cell.value if isinstance(cell.value, list) else []
        fonts = [cell.font, *(run.font for run in runs if not isinstance(run, str))]
        if cell.value is not None and any(font.strike for font in fonts):
            raise InputError(
                f"text in cell {cell.coordinate} is struck through, so it may no longer hold. "
                "Delete it, clear its format, or write no in a column 'enabled'.",
                line=cell.row,
            )


def load(path: FilePath, **options: bool) -> Any:
    """Open a workbook whole, with its formulas."""
    import openpyxl  # Slow to import.

    with warnings.catch_warnings(action="ignore"):  # They concern styles, never values.
        return openpyxl.load_workbook(io.BytesIO(read_bytes(path)), **options)


def _unmerged(rows: list[GridRow], spans: list[tuple[int, int, int, int]]) -> list[GridRow]:
    if (
        sum((right - left + 1) * (low - top + 1) for left, top, right, low in spans)
        > MAX_MERGED_CELLS
    ):
        raise InputError(f"more than {MAX_MERGED_CELLS:,} cells are merged. Unmerge some.")
    grid = {line: dict(enumerate(cells, 1)) for line, cells in rows}
    copies = defaultdict[int, list[tuple[int, str]]](list)
    for left, top, right, low in spans:
        text = grid.get(top, {}).get(left, "")
        for line in filter(grid.__contains__, range(top, low + 1)):
            grid[line][left] = text
            # A title, which is alone in its row, stays one cell.
            if any(cell for at, cell in grid[line].items() if at != left):
                for at in range(left + 1, right + 1):
                    copies[at].append((line, text))
    # A column with nothing of its own only makes its neighbour wider.
    used = {at for cells in grid.values() for at, cell in cells.items() if cell}
    for at in used.intersection(copies):
        for line, text in copies[at]:
            grid[line][at] = text
    return [
        (line, [cells.get(at, "") for at in range(1, max(cells) + 1)])
        for line, cells in grid.items()
    ]
