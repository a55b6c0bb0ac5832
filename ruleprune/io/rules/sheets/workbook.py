"""A workbook's sheet of rules as people see it, where a merged cell holds for all that it spans."""

import io
import warnings
import zipfile
from collections import defaultdict
from typing import Any

from ruleprune.errors import InputError
from ruleprune.files import FilePath, read_bytes
from ruleprune.io.tables.excel import chosen_sheet, sheet_rows
from ruleprune.io.tables.header import GridRow

MAX_MERGED_CELLS = 1_000_000


def rule_rows(path: FilePath, title: str | None) -> list[GridRow]:
    """Return the numbered rows that are not empty, with each merged cell's text repeated."""
    title = chosen_sheet(path, title)
    rows = list(sheet_rows(path, title))
    with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
        sheets = (name for name in archive.namelist() if "worksheets/" in name)
        if not any(b"mergeCell " in archive.read(name) for name in sheets):
            return rows  # Only a workbook that is loaded whole tells its merged cells.
    return _unmerged(rows, [span.bounds for span in load(path)[title].merged_cells.ranges])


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
