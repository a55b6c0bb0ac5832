"""Writing result tables as CSV, in which users' text stays text, and as workbooks."""

import gc
import io
import sys
from typing import Any

import pandas as pd

from ruleprune.files import FilePath, replacing

# `csv` quotes only the line breaks that its terminator holds, so this one has both.
_ROW_END = "\r\uffff\n"


def as_text(cell: Any, numerals_too: bool = False) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    harmless = cell.strip("+-") == "" or cell[1:].replace(".", "", 1).isdecimal()
    return cell if harmless and cell[0] in "+-" and not numerals_too else f"'{cell}"


def csv_text(table: pd.DataFrame, separator: str = ",", header: bool = True) -> str:
    """Return a table as CSV, without its index."""
    safe = table.rename(columns=as_text)
    for name, column in safe.items():
        if column.dtype.kind in "OU":
            cells = [as_text(cell) for cell in column.astype(object)]
            safe[name] = pd.Series(cells, column.index, object)
    text = safe.to_csv(index=False, header=header, sep=separator, lineterminator=_ROW_END)
    return text.replace(_ROW_END, "\n")


def write_workbook(workbook: Any, path: FilePath) -> None:
    """Save a workbook of openpyxl's atomically."""
    with replacing(path) as scratch:
        content, usual_hook = io.BytesIO(), sys.unraisablehook
        try:
            workbook.save(content)
        except Exception as error:  # Its temporary files met a full disk; lxml has its own error.
            cause = getattr(error, "strerror", None) or str(error)
            # The writers that it leaves open fail again as they are collected, with tracebacks.
            sys.unraisablehook = lambda _: None
        else:
            scratch.write_bytes(content.getvalue())
            return
        gc.collect()
        sys.unraisablehook = usual_hook
        raise OSError(cause)
