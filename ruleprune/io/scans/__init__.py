"""Tables that do not fit in memory: files, databases and lazy frames."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from ruleprune.core.scan import Part, Scan
from ruleprune.errors import RulePruneError, check_choice, check_count, suggestion
from ruleprune.io.addresses import address_in
from ruleprune.io.scans import files, frames
from ruleprune.io.tables.cells import Options

CHUNK_ROWS = 250_000
FILE_OPTIONS = ("format", "nominal", "encoding", "separator", "decimal", "missing", "header")


def scan(
    source: Any,
    target: str | None = None,
    *,
    table: str | None = None,
    query: str | None = None,
    chunk_rows: int = CHUNK_ROWS,
    client: Any = None,
    **options: Any,
) -> Scan:
    """Open a table that is read a chunk at a time, and only in the columns that rules use.

    Give it in the place of ``X, y`` to `RuleSet.with_stats`, `evaluate`, `audit`, `prune` and
    `predict_to`. Their `sample_weight` and `value` are then names of columns.

    Parameters
    ----------
    source : path, table or address
        A Parquet or CSV file, a folder or a glob of such files, or a list of those; a Delta
        folder; a DuckDB relation; a polars frame, lazy or not; an Arrow table or dataset; a Dask
        or pandas frame. A folder named ``column=value`` gives its files that column. Or a
        database's address, as SQLAlchemy takes it: the database then computes the conditions, and
        returns only sums.
    target : str, optional
        The class column; by default, the one that the rules name.
    table, query : str, optional
        A database's table or view, which may be ``schema.name``; or else a SELECT.
    chunk_rows : int
        The most rows that a thread holds at a time. It changes no result.
    client : distributed.Client, optional
        The cluster whose workers read the files or the Dask frame; by default, the current one, if
        there is one. With False, all is read here.
    **options
        For files, `read_table`'s `format`, `nominal`, `encoding`, `separator`, `decimal`, `missing`
        and `header`.

    Examples
    --------
    >>> import pandas as pd
    >>> from ruleprune import Condition, Rule, RuleSet, evaluate
    >>> table = scan(pd.DataFrame({"x": [1, 2, 3], "fraud": [0, 1, 1]}), "fraud", chunk_rows=2)
    >>> evaluate(RuleSet([Rule([Condition("x", ">", 1)], 1)], default=0), table).correct
    3
    """
    check_count("chunk_rows", chunk_rows)
    for name in options:
        check_choice("an option of scan", name, FILE_OPTIONS)
    paths, settle = [source] if isinstance(source, str | os.PathLike) else source, None
    is_files = isinstance(paths, list | tuple) and all(
        isinstance(p, str | os.PathLike) for p in paths
    )
    database, address = None, address_in(source)
    if address is None and (table, query) != (None, None):
        raise RulePruneError("table and query are for a database. Give its address, or neither.")
    if address is not None:
        from ruleprune.io.scans.database import Database  # sqlglot is slow to import.

        database, is_files, client = Database(address, table, query), False, False
    if is_files and len(paths) == 1 and (delta := files.delta_table(paths[0])) is not None:
        source, is_files = delta, False
    if is_files and paths:
        if options.get("format") is not None:
            check_choice("the format of a scan", options["format"], ("csv", "tsv", "parquet"))
        columns, n_rows, found = files.opened(paths, Options(**options))
        parts, settle = cast(Sequence[Part], found), partial(files.settled, found)
    elif unused := options.keys() - {"encoding"}:  # The commands' is also the rule file's.
        raise RulePruneError(f"{min(unused)} is only for CSV and Parquet files. Leave it out.")
    elif database:
        columns, n_rows, parts = database.columns, None, [database]
    else:
        columns, n_rows, parts = frames.opened(source)
    if target is not None and target not in columns:
        raise RulePruneError(f"the table has no column {target!r}. {suggestion(target, columns)}")
    if isinstance(parts[0], frames.Stream):
        client = False  # It lives in this process.
    client = _current_client() if client is None else client
    return Scan(
        tuple(columns), target, n_rows, parts, int(chunk_rows), client or None, settle, database
    )


def _current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None
