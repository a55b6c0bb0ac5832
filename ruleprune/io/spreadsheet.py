"""Writing result tables as CSV, in which users' text stays text, and as workbooks."""

import gc
import io
import re
import sys
from typing import Any

import pandas as pd

from ruleprune.files import FilePath, replacing
from ruleprune.io.numerals import finite_pattern

# `csv` quotes only the line breaks that its terminator holds, so this one has both.
_ROW_END = "\r\uffff\n"
_HARMLESS = re.compile(rf"[+-]+|{finite_pattern('.,')}")


def as_text(cell: Any, numerals_too: bool = False) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    return cell if _HARMLESS.fullmatch(cell) and not numerals_too else f"'{cell}"


def csv_text(table: pd.DataFrame, separator: str = ",", header: bool = True) -> str:
    """Return a table as CSV, without its index."""
    safe = table.rename(columns=as_text)
    for name, column in safe.items():
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "f":
            # NumPy's floats print with the digits that they hold, and no more.
            safe[name] = column.to_numpy(column.dtype.numpy_dtype, na_value=float("nan"))
        elif column.dtype.kind in "OU":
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
