"""Writing a prediction for each row of a table that need not fit in memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import decode_labels, require_rows
from ruleprune.core.ruleset import RuleSet, decide, require_rule_set
from ruleprune.core.scan import ChunkedDataset, Scan, passes
from ruleprune.errors import InputError, RulePruneError, suggestion, warn
from ruleprune.files import FilePath, replacing
from ruleprune.io.scans import scan
from ruleprune.io.spreadsheet import csv_text


def predict_to(
    rules: RuleSet,
    table: Any,
    path: FilePath,
    *,
    keep: Iterable[str] = (),
    proba: bool = False,
    row_numbers: bool = False,
) -> int:
    """Write each row's ``prediction`` to a file, in the table's order; return the number of rows.

    The file appears whole or not at all. Where the set abstains, the prediction is missing.

    Parameters
    ----------
    rules : RuleSet
    table : Scan, or anything that `scan` takes
    path : str or path
        Ends in ``.parquet``, ``.csv`` or ``.tsv``.
    keep : list of str
        Columns of the table to write too, such as an id.
    proba : bool
        Add a column ``p(class)`` for each class.
    row_numbers : bool
        Begin with a column ``row``, which counts from 1.

    Examples
    --------
    >>> import tempfile
    >>> from ruleprune import Condition, Rule
    >>> rules = RuleSet([Rule([Condition("x", ">", 1)], "high")], default="low")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     predict_to(rules, pd.DataFrame({"x": [0, 2]}), Path(folder, "out.csv"), keep=["x"])
    ...     Path(folder, "out.csv").read_text().split()
    2
    ['x,prediction', '0,low', '2,high']
    """
    require_rule_set(rules, "predict_to", numbers=True)
    table, suffix = table if isinstance(table, Scan) else scan(table), Path(path).suffix.lower()
    if suffix not in (".parquet", ".csv", ".tsv"):
        raise InputError("must end in .parquet, .csv or .tsv. Rename it.", path)
    if Path(path).resolve() in {part.path.resolve() for part in table.parts if part.path}:
        raise InputError("is also an input, and would be lost. Write to another file.", path)
    folders = [
        part.path.resolve().parent
        for part in table.parts
        if part.path and part.path.suffix == suffix
    ]
    if len({part.path for part in table.parts}) > 1 and Path(path).resolve().parent in folders:
        warn(
            f"{path} will lie among the table's files, so a later scan of that folder reads it too."
        )
    kept = [keep] if isinstance(keep, str) else list(keep)
    for name in set(kept) - set(table.columns):
        raise RulePruneError(
            f"keep names {name!r}, which is no column. {suggestion(name, table.columns)}"
        )
    if taken := set(kept) & {"prediction", *["row"] * row_numbers}:
        raise RulePruneError(f"keep names {min(taken)!r}, which is written anyway. Leave it out.")
    used = ChunkedDataset(table, rules.schema, None).columns_of(rules.attributes)
    columns = list(dict.fromkeys([*used, *kept])) or table.columns[:1]
    chunks = passes(table, partial(_predicted, rules, kept, proba), columns, "Predicting")
    chunks = _numbered(chunks) if row_numbers else chunks
    with replacing(path) as scratch:
        n_rows = sum((_to_parquet if suffix == ".parquet" else _to_csv)(chunks, scratch, suffix))
        require_rows(n_rows)
    return n_rows


def _predicted(rules: RuleSet, kept: list[str], proba: bool, frame: pd.DataFrame) -> pa.Table:
    data, classes = Dataset.of(rules.schema, frame), rules.classes
    final, columns = decide(rules, data).final, {name: pa.array(frame[name]) for name in kept}
    if rules.schema.is_regression and not proba:
        return pa.table(columns | {"prediction": pa.array(final, from_pandas=True)})
    shares = rules.predict_proba(data).T if proba else ()
    labels = decode_labels(classes, np.arange(len(classes)))
    labels = pa.array(labels if len(set(map(type, classes))) == 1 else list(map(str, classes)))
    columns["prediction"] = labels.take(pa.array(final, mask=final < 0))
    return pa.table(
        columns | {f"p({label})": row for label, row in zip(classes, shares, strict=False)}
    )


def _numbered(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    start = 1
    for chunk in chunks:
        yield chunk.add_column(0, "row", pa.array(np.arange(start, start := start + len(chunk))))


def _to_parquet(chunks: Iterator[pa.Table], path: Path, _: str) -> Iterator[int]:
    if (first := next(chunks, None)) is None:
        return
    # Each chunk has categories of its own.
    fields = [each.with_type(getattr(each.type, "value_type", each.type)) for each in first.schema]
    with pyarrow.parquet.ParquetWriter(path, schema := pa.schema(fields)) as writer:
        for chunk in chain([first], chunks):
            writer.write_table(chunk.cast(schema))
            yield len(chunk)


def _to_csv(chunks: Iterator[pa.Table], path: Path, suffix: str) -> Iterator[int]:
    with path.open("w", encoding="utf-8", newline="") as file:
        for at, chunk in enumerate(chunks):
            frame = chunk.to_pandas(integer_object_nulls=True)
            file.write(csv_text(frame, "\t" if suffix == ".tsv" else ",", header=not at))
            yield len(chunk)
