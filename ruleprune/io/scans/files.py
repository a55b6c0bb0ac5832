"""Parquet and CSV files as parts of a scan."""

import glob
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from pandas.api.types import infer_dtype

from ruleprune.core.frames import infer_attribute, require_rows
from ruleprune.core.scan import Scan, passes
from ruleprune.errors import InputError
from ruleprune.files import FilePath
from ruleprune.io.scans.frames import Opened, batches_of, numbered

_ROWS_A_PART = 1_000_000
_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_MISSING = ["", "?", "NA", "N/A", "NaN", "nan", "NULL", "null"]
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class FilePart:
    """A file or, of a large Parquet file, some `groups` of its rows from row `start` on.

    `constants` are the columns that its folders' names give.
    """

    path: Path
    constants: dict[str, Any]
    groups: list[int] | None = None
    start: int = 0

    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
        with _reading(self.path):
            return list(dict.fromkeys([*_columns(self.path), *self.constants]))

    def frames(self, columns: Sequence[str], n_rows: int) -> Iterator[pd.DataFrame]:
        """Yield some columns, up to so many rows at a time."""
        with _reading(self.path):
            own = _columns(self.path)
            if absent := [name for name in columns if name not in {*own, *self.constants}]:
                raise InputError(
                    f"has no column {absent[0]!r}, unlike other files. Leave the file out.",
                    self.path,
                )
            stored = [name for name in columns if name in own] or own[:1]
            constants = {name: self.constants[name] for name in columns if name not in own}
            for frame in numbered(self._batches(stored, n_rows), self.start):
                yield frame.assign(**constants)

    def _batches(self, columns: list[str], n_rows: int) -> Iterable[Any]:
        if self.groups is None:
            return batches_of(_csv(self.path), columns, n_rows)
        # As dictionaries, texts are decoded once for each value and not for each row.
        file = pyarrow.parquet.ParquetFile(self.path, read_dictionary=columns)
        return file.iter_batches(n_rows, self.groups, columns, use_threads=False)


def opened(paths: Iterable[FilePath]) -> Opened:
    """Return the files' columns, their number of rows if that is known, and their parts."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    columns: dict[str, None] = {}
    parts, sizes = [], []
    for file, constants in zip(files, _partitions(files), strict=True):
        with _reading(file):
            columns |= dict.fromkeys([*_columns(file), *constants])
            if _is_text(file):
                parts.append(FilePart(file, constants))
                continue
            metadata = pyarrow.parquet.read_metadata(file)
        sizes.append(metadata.num_rows)
        pieces: dict[int, FilePart] = {}
        start = 0
        for group in range(metadata.num_row_groups):
            piece = pieces.setdefault(start // _ROWS_A_PART, FilePart(file, constants, [], start))
            piece.groups.append(group)  # type: ignore[union-attr]
            start += metadata.row_group(group).num_rows
        parts += pieces.values() or [FilePart(file, constants, [])]
    return list(columns), sum(sizes) if len(sizes) == len(files) else None, parts


def _files(path: FilePath) -> list[Path]:
    """List the files of a folder or a glob, but not those such as _SUCCESS that tools leave."""
    if Path(path).is_file():
        return [Path(path).absolute()]
    pattern = f"{glob.escape(str(path))}/**" if Path(path).is_dir() else str(path)
    base = len(Path(path).parts) if Path(path).is_dir() else -1
    found = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    files = [f for f in found if f.is_file() and not any(p[0] == "_" for p in f.parts[base:])]
    if not files:
        raise InputError("names no file. Give a Parquet or CSV file, a folder or a glob.", path)
    return [file.absolute() for file in files]


def _partitions(files: list[Path]) -> list[dict[str, Any]]:
    """Read the folders named ``column=value``; a column of plain integers holds numbers."""
    texts = [dict(unquote(p).split("=", 1) for p in f.parent.parts if "=" in p) for f in files]
    rows: list[dict[str, Any]] = [
        {name: None if text == _NO_PARTITION else text for name, text in row.items()}
        for row in texts
    ]
    for name in {name for row in rows for name in row}:
        known = [row for row in rows if row.get(name) is not None]
        if all(
            row[name].lstrip("-").isdecimal() and str(int(row[name])) == row[name] for row in known
        ):
            for row in known:
                row[name] = int(row[name])
    return rows


def _is_text(path: Path) -> bool:
    return bool(_TEXT_SUFFIXES & set(path.name.lower().replace(".", " .").split()[-2:]))


def _columns(path: Path) -> list[str]:
    if _is_text(path):
        return _csv(path).columns
    schema = pyarrow.parquet.read_schema(path)
    # pandas stores its index last, where the classes are looked for.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    named = (name for name in schema.names if not name.startswith("__index_level_"))
    return sorted(named, key=lambda name: name not in index)


def _csv(path: Path) -> Any:
    return duckdb.connect().read_csv(
        glob.escape(str(path)), header=True, na_values=_MISSING, hive_partitioning=False
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, duckdb.Error) as error:
        cause = " ".join(str(error).partition("\n\n")[0].split())[:300]
        raise InputError(
            f"cannot be read as {'CSV' if _is_text(path) else 'Parquet'} ({cause}). Mend it, or "
            "give a glob that leaves it out.",
            path,
        ) from error


_N_CELLS = 2000

Cells = dict[str, pd.Series]


def example_cells(scan: Scan, tested: Sequence[str], values: Collection[str]) -> pd.DataFrame:
    """Return a small frame of scanned files. Its rows are not those of the table.

    Each `tested` column has the type that all its cells imply, and any of the `values` that it
    holds. The other columns have their first cells.
    """
    work = partial(_of_chunk, list(values))
    found = passes(scan, work, tested or scan.columns[:1], "Finding the columns' types")
    cells = reduce(partial(_merged, list(values)), found, Cells())
    require_rows(len(cells))
    for part in scan.parts:
        assert isinstance(part, FilePart)
        if (head := next(part.frames(part.columns, _N_CELLS), None)) is not None and len(head):
            cells = dict(head.items()) | cells
            break
    # As `read_table` has them.
    truths = [name for name, each in cells.items() if infer_dtype(each) == "boolean"]
    cells |= {name: cells[name].map(str, na_action="ignore") for name in truths}
    rows = np.arange(max(map(len, cells.values())))
    return pd.DataFrame(
        {name: each.array[rows % len(each)] for name, each in cells.items()}, copy=False
    )


def _of_chunk(values: list[str], frame: pd.DataFrame) -> Cells:
    return {name: _examples(column, values) for name, column in frame.items()}


def _merged(values: list[str], first: Cells, second: Cells) -> Cells:
    # A chunk in which a column is empty says nothing of its type.
    for name, column in second.items():
        known = [each for each in (first.get(name, column[:0]), column) if each.notna().any()]
        first[name] = _examples(pd.concat(known or [column], ignore_index=True), values)
    return first


def _examples(column: pd.Series, values: list[str]) -> pd.Series:
    gaps = column.isna()
    present = column[~gaps] if gaps.any() else column
    if column.dtype.kind in "iufmM":
        dtype = infer_attribute("", present).dtype
        pieces = (present.iloc[at : at + _N_CELLS] for at in range(0, len(present), _N_CELLS))
        kept = next((p for p in pieces if infer_attribute("", p).dtype == dtype), present)
    else:
        kept = present.drop_duplicates()
        kept = kept[(np.arange(len(kept)) < _N_CELLS) | kept.isin(values)]
    kept = pd.concat([kept, column[gaps].head(1)]) if gaps.any() else kept
    is_unordered = isinstance(kept.dtype, pd.CategoricalDtype) and not kept.dtype.ordered
    return kept.astype(object) if is_unordered else kept
