"""CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ruleprune.errors import InputError, warn
from ruleprune.io.tables.cells import Options, RawTable, check_size, collect
from ruleprune.io.tables.column import shown_decimals
from ruleprune.io.tables.declarations import Declaration
from ruleprune.io.tables.header import SAMPLE_ROWS, GridRow, find_header, n_filled, tidy

_SAMPLE_CELLS = 100_000
_FENCED = re.compile(r"```\w*+(\n.*\n)```\s*+", re.DOTALL)
_LINE = re.compile(r".*\n|.+")
# R's write.table starts each row with a quoted number, and gives that column no heading.
_R_ROW_NAMES = re.compile(r'".*"\n"\d+"')
DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def parse(text: str, options: Options) -> RawTable:
    """Read a table whose first full line names the columns."""
    if fenced := _FENCED.fullmatch(text):  # As it is copied from a page in Markdown.
        text = fenced[1]
    separator = options.separator or find_separator(text)
    text = without_padding(text, separator)
    sample = sample_rows(text, separator, options.header or 1)
    declarations, n_before = find_header(sample, options.header)
    rows = sample[n_before:]
    if _R_ROW_NAMES.match(text) and all(len(cells) == len(declarations) + 1 for _, cells in rows):
        declarations = [Declaration(""), *declarations]
    if rows and options.only is not None:
        _warn_of_empty_row(text, separator, rows[0][0])
    return read_rows(text, separator, options.decimal, declarations, rows)


def _warn_of_empty_row(text: str, separator: str, first_line: int) -> None:
    if not re.search(rf'(?m)^[" {re.escape(separator)}]++$', text):
        return
    empty = None
    for line, cells in split_rows(text, separator, first_line):
        if not n_filled(cells):
            empty = empty or line
        elif empty:
            warn(
                f"The row on line {empty} has only empty cells and is dropped, so the predictions "
                "do not line up with the file's rows. Delete it, or write ? in one of its cells."
            )
            return


def find_separator(text: str) -> str:
    """Return the mark that cuts most of the first lines into the same number of cells."""
    if hint := re.match(r'"?sep=([,;|\t])', text):
        return hint[1]
    head = re.sub(r'"[^"]*"', "q", text[:1_000_000])
    lines = [line for line in head.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]

    def evenness(mark: str) -> int:
        counts = Counter(line.count(mark) for line in lines if mark in line)
        return max(counts.values(), default=0)

    # On a tie the comma loses, as it may be the decimal mark; but ",\t" is a padded comma.
    best = max(",;|\t" if ",\t" in head else "\t;,|", key=evenness)
    widths = {len(line.split()) for line in lines}
    if 2 * evenness(best) < len(lines) and len(widths) == 1 and widths != {1}:
        return " "
    return best


def sample_rows(text: str, separator: str, first_line: int = 1) -> list[GridRow]:
    """Return the first rows that are not empty."""
    rows = split_rows(text, separator, first_line)
    return list(islice((row for row in rows if n_filled(row[1])), SAMPLE_ROWS))


def read_rows(
    text: str,
    separator: str,
    decimal: str | None,
    declarations: list[Declaration],
    sample: list[GridRow],
) -> RawTable:
    """Read the rows from the first of the sample to the end of the text."""
    check_size(0, len(declarations))
    first_line = sample[0][0] if sample else text.count("\n") + 2

    def rows() -> Iterator[GridRow]:
        return split_rows(text, separator, first_line)

    columns = _fast_columns(text, separator, first_line, len(declarations))
    if columns:
        table = RawTable(declarations, columns, lambda row: next(islice(rows(), row, None))[0])
    else:
        table = collect(
            declarations,
            (_fitted(row, len(declarations)) for row in rows() if "".join(row[1]).strip()),
            remedy=f"Mend the row, and quote any cell that holds {separator!r}; or give the "
            "right separator= (--separator), or the line of the names with header= (--header).",
        )
    table.decimal, table.decimals = (decimal,) * 2 if decimal else _find_decimal(sample, separator)
    return tidy(table)


def split_rows(text: str, separator: str, first_line: int) -> Iterator[GridRow]:
    """Split text into rows of cells."""
    lines = (match[0] for match in islice(_LINE.finditer(text), first_line - 1, None))
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if cells:
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"a cell passes the limit of {csv.field_size_limit():,} characters. Shorten it, "
                "or close the quote that begins it.",
                line=line,
            ) from error
        raise InputError(
            f"the row cannot be cut into cells ({error}). Close each quote, and double any "
            "quote inside a quoted cell; or give the right separator= (--separator).",
            line=line,
        ) from error


def _fitted(row: GridRow, width: int) -> GridRow:
    """Drop the empty cell that a separator at the end of the line adds."""
    line, cells = row
    return (line, cells[:width]) if not "".join(cells[width:]).strip() else row


def without_padding(text: str, separator: str) -> str:
    """Remove the blanks between a closing quote and its separator, which `csv` refuses."""
    mark = re.escape(separator)
    if separator == " " or not re.search(rf'" +(?:{mark}|\n|\Z)', text):
        return text
    return re.sub(rf'(?<![^{mark}\n]) *+("(?:[^"]|"")*+") *+', r"\1", text)


def _fast_columns(text: str, separator: str, first_line: int, width: int) -> list[pa.ChunkedArray]:
    """Parse regular rows with Arrow; return nothing if `csv` must mend them or name the fault."""
    start = next(islice(_LINE.finditer(text), first_line - 1, None), None)
    if start is None or separator == " ":
        return []
    body = pa.py_buffer(text.encode())[len(text[: start.start()].encode()) :]
    has_quotes = text.find('"', start.start()) >= 0
    if has_quotes and not _is_well_quoted(body, separator):
        return []
    names = [str(place) for place in range(width)]
    with suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    return []


def _is_well_quoted(body: pa.Buffer, separator: str) -> bool:
    """Check the quotes first, as Arrow lets an open one swallow the rows after it."""
    mark = rf"\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\n]*)'
    offsets = pa.array([0, len(body)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return pc.match_substring_regex(whole, rf"^{cell}(?:[{mark}\n]{cell})*$")[0].as_py()


def _find_decimal(sample: list[GridRow], separator: str) -> tuple[str, str]:
    """Return the likely decimal mark, and the possible ones.

    Numbers such as 1,5 and 0.25 decide; both 1,234 and 1.234 could go either way.
    """
    sample = sample[: _SAMPLE_CELLS // len(sample[0][1]) + 1] if sample else []
    line_of = {cell.strip(): line for line, cells in reversed(sample) for cell in cells}
    unclear = [cell for cell in line_of if THOUSANDS.fullmatch(cell)]
    n_points, n_commas = map(shown_decimals(line_of).count, ".,")
    if n_points and (separator == "," or not n_commas):
        return ".", ".," if n_commas else "."
    if separator == ";" and n_commas and not n_points:
        return ",", ","
    if separator == ";" and unclear and not n_commas and not n_points:
        raise InputError(
            f"{unclear[-1]!r} may have a decimal mark or a thousands mark. Name the decimal mark "
            "with decimal='.' or decimal=',' (--decimal).",
            line=line_of[unclear[-1]],
        )
    return "," if n_commas > n_points else ".", ".,"
