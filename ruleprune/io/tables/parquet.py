"""Parquet, whose columns come with their types."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet

from ruleprune.errors import InputError
from ruleprune.files import FilePath, read_bytes
from ruleprune.io.tables.cells import Options, RawTable, check_size
from ruleprune.io.tables.declarations import Declaration


def read(path: FilePath, options: Options) -> RawTable:
    """Read every column; those that pandas stored as its index are inactive."""
    content = pa.py_buffer(read_bytes(path))
    try:
        file = pyarrow.parquet.ParquetFile(content)
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"cannot be read as Parquet ({str(error).strip()}). The file may be cut off."
        ) from error
    declarations = [
        Declaration(name, role="ignored" if name in index else "attribute")
        for name in table.column_names
    ]
    return RawTable(declarations, table.columns, lambda row: None, missing=(), is_typed=True)


def for_rules(name: str, cells: Any) -> Any:
    """Return a stored column as rules see it, in memory and on a scan."""
    stored = cells.type
    if pa.types.is_nested(stored):
        raise InputError(f"column {name!r} nests values ({stored}). Flatten it or leave it out.")
    if pa.types.is_floating(stored) or pa.types.is_null(stored):
        return cells.cast(pa.float64())
    if pa.types.is_timestamp(stored):
        return cells.cast(pa.timestamp(stored.unit))  # In UTC.
    is_bytes = "binary" in str(stored)
    if not (is_bytes or pa.types.is_time(stored)):
        return cells
    try:
        return cells.cast(pa.string())
    except pa.ArrowException as error:
        raise InputError(f"column {name!r} holds bytes. Make it text, or leave it out.") from error
