"""Parquet, whose columns come with their types."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ruleprune.errors import InputError
from ruleprune.files import FilePath, read_bytes
from ruleprune.io.tables.cells import Options, RawTable, check_size
from ruleprune.io.tables.declarations import Declaration


def read(path: FilePath, options: Options) -> RawTable:
    """Read every column but those that pandas stored as its index."""
    content = pa.py_buffer(read_bytes(path))
    try:
        file = pyarrow.parquet.ParquetFile(content)
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        named = zip(table.column_names, table.columns, strict=True)
        columns = [_column(name, cells) for name, cells in named if name not in index]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"cannot be read as Parquet ({str(error).strip()}). The file may be cut off."
        ) from error
    declarations = [declaration for declaration, _ in columns]
    return RawTable(declarations, [cells for _, cells in columns], lambda row: None, missing=())


def _column(name: str, cells: pa.ChunkedArray) -> tuple[Declaration, pa.ChunkedArray]:
    stored = cells.type
    if pa.types.is_nested(stored):
        raise InputError(f"column {name!r} nests values ({stored}). Flatten it or leave it out.")
    if pa.types.is_dictionary(stored):
        values = pc.cast(cells.combine_chunks().dictionary, pa.string()).to_pylist()
        declaration = Declaration(name, "nominal", tuple(values), ordered=stored.ordered)
        return declaration, pc.cast(cells, pa.string())
    if pa.types.is_integer(stored):
        fits = stored != pa.uint64() or (pc.max(cells).as_py() or 0) < 2**63
        return Declaration(name, "numeric"), pc.cast(cells, pa.int64() if fits else pa.string())
    if pa.types.is_floating(stored) or pa.types.is_null(stored):
        numbers = pc.cast(cells, pa.float64())
        return Declaration(name, "numeric"), pc.if_else(pc.is_nan(numbers), None, numbers)
    if pa.types.is_decimal(stored):  # Through text, which rounds correctly.
        return Declaration(name, "numeric"), pc.cast(cells, pa.string())
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return Declaration(name, "date"), pc.cast(cells, pa.timestamp("us"), safe=False)
    if pa.types.is_duration(stored):
        return Declaration(name, "date"), pc.cast(cells, pa.duration("us"), safe=False)
    if pa.types.is_boolean(stored):
        cells = pc.if_else(cells, "True", "False")
    return Declaration(name, "nominal"), pc.cast(cells, pa.string())
