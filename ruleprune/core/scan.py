"""A table that is read a chunk at a time, here or on a Dask cluster."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import (
    Labels,
    Table,
    as_labels,
    encode_labels,
    factorize,
    require_rows,
    row_numbers,
)
from ruleprune.core.schema import Schema
from ruleprune.core.values import Vocabulary
from ruleprune.engine.threads import in_order_of_submission
from ruleprune.errors import InputError, LimitError, RulePruneError, suggestion
from ruleprune.progress import track

Result = TypeVar("Result")


class Part(Protocol):
    """A piece of a table that one thread or worker reads."""

    @property
    def path(self) -> Path | None:
        """Its file, if it has one."""

    def frames(self, columns: Sequence[str], n_rows: int) -> Iterator[pd.DataFrame]:
        """Yield some columns, up to so many rows at a time."""


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """The result of `scan`: a table that is read anew, a chunk at a time, for each pass.

    Attributes
    ----------
    columns : tuple of str
    target : str or None
        The class column.
    n_rows : int or None
        Where it is known without a pass.

    Examples
    --------
    >>> from ruleprune import scan
    >>> scan(pd.DataFrame({"x": [1, 2], "fraud": [0, 1]}), target="fraud")
    Scan of 2 rows and 2 columns, with the classes in 'fraud'
    """

    columns: tuple[str, ...]
    target: str | None
    n_rows: int | None
    parts: Sequence[Part]
    chunk_rows: int
    client: Any = None
    _class_rows: dict[Hashable, pd.Series] = field(default_factory=dict)

    def __repr__(self) -> str:
        rows = "" if self.n_rows is None else f"{self.n_rows:,} rows and "
        classes = f", with the classes in {self.target!r}" if self.target else ""
        return f"Scan of {rows}{len(self.columns)} columns{classes}"


@dataclass(frozen=True, eq=False)
class ChunkedDataset:
    """A scan under a schema. Like a `Dataset`, it gives the `total` of any work on its rows."""

    scan: Scan
    schema: Schema
    target: str | None
    sample_weight: str | None = None
    value: str | None = None

    def under(self, schema: Schema) -> Self:
        """Return the same rows for rules of another schema."""
        return replace(self, schema=schema)

    def with_values(self, value: Any, *_: Any) -> Self:
        """Return the same rows, each worth the number in a column."""
        return self if value is None else replace(self, value=_column(self.scan, "value", value))

    @property
    def names(self) -> list[str]:
        """The columns that are neither the classes nor the weights."""
        return [name for name in self.scan.columns if name not in (self.target, self.sample_weight)]

    @property
    def class_rows(self) -> pd.Series:
        """The number of rows with each label, in the order in which the labels first occur."""
        assert self.target is not None
        key, known = (self.target, self.sample_weight), self.scan._class_rows
        if key not in known:
            names = list(filter(None, key))
            counts = list(
                passes(self.scan, partial(_count_classes, *key), names, "Finding classes")
            )
            require_rows(sum(map(len, counts)))
            known[key] = pd.concat(counts).groupby(level=0, sort=False).sum()
        return known[key]

    @property
    def classes(self) -> list[Hashable]:
        """The schema's classes, and then any others that the table holds."""
        if self.schema.is_regression:
            return []
        return encode_labels(self.schema, self.class_rows.index.to_series())[1]

    @cached_property
    def mean_target(self) -> float:
        """The mean of a numeric target."""
        total, n_rows = self.total(_target_sums, ())
        return float(total / n_rows)

    def total(self, work: Callable[[Dataset], Result], attributes: Iterable[str]) -> Result:
        """Add up what `work` makes of each chunk, of which only the `attributes` are read."""
        schema = replace(self.schema, classes=tuple(self.classes))
        labelled: Any = partial(
            _on_dataset, work, schema, self.target, self.sample_weight, self.value
        )
        names = [*self.columns_of(attributes), self.target, self.sample_weight, self.value]
        wanted = [name for name in dict.fromkeys(names) if name is not None]
        return reduce(added, passes(self.scan, labelled, wanted, "Reading rows", summed=True))

    def columns_of(self, attributes: Iterable[str]) -> list[str]:
        """Return the columns that attributes are read from, refusing one that is absent."""
        columns, found = self.scan.columns, []
        empty, vocabulary = (
            Dataset.of(self.schema, pd.DataFrame(columns=columns)),
            Vocabulary(columns),
        )
        for name in attributes:
            if name in self.schema:
                found += empty.columns_of([name])
            else:
                found.append(columns[vocabulary.find(name)])
        return list(dict.fromkeys(found))


AnyDataset = Dataset | ChunkedDataset


def labelled_dataset(schema: Schema, X: Table, y: Labels, sample_weight: Any = None) -> AnyDataset:
    """Take a table or a scan with its classes; those of a scan are a column, as are its weights."""
    if isinstance(X, ChunkedDataset):
        return X.under(schema)
    if not isinstance(X, Scan):
        return Dataset.labelled(schema, X, y, sample_weight)
    target = X.target if y is None else _column(X, "y", y)
    weights = None if sample_weight is None else _column(X, "sample_weight", sample_weight)
    fallback = schema.target if schema.target in X.columns else None
    if not (target or fallback):
        raise RulePruneError("this needs classes. Name their column, as in scan(..., target=).")
    return ChunkedDataset(X, schema, target or fallback, weights)


def added(first: Any, second: Any) -> Any:
    """Add two results: numbers, arrays, frames by their labels, or tuples and dicts of those."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return tuple(map(added, first, second))
    if isinstance(first, dict):
        return {key: added(first.get(key), second.get(key)) for key in first | second}
    if isinstance(first, pd.Series | pd.DataFrame):
        return pd.concat([first, second]).groupby(level=[*range(first.index.nlevels)]).sum()
    return operator.add(first, second)


def passes(
    scan: Scan,
    work: Callable[[pd.DataFrame], Result],
    columns: Sequence[str],
    description: str,
    summed: bool = False,
) -> Iterator[Result]:
    """Yield what `work` makes of each chunk in order or, if `summed`, of each part."""
    if len(scan.parts) == 1 and not scan.client:
        # A stream cannot be shared out, and its results must not pile up.
        results: Iterable[Any] = _on_chunks(work, columns, scan.chunk_rows, scan.parts[0])
        results = ([result] for result in results)
    else:
        task = partial(_on_part, work, columns, scan.chunk_rows, summed)
        results = in_order_of_submission(task, scan.parts, scan.client)
    flat = (result for part in results for result in part)
    for _, result in track(flat, description, scan.n_rows, rows=operator.itemgetter(0)):
        yield result


def _on_part(
    work: Callable[[pd.DataFrame], Any], columns: Sequence[str], size: int, summed: bool, part: Part
) -> list[tuple[int, Any]]:
    results = _on_chunks(work, columns, size, part)
    return [reduce(added, results, (0, None))] if summed else list(results)


def _on_chunks(
    work: Callable[[pd.DataFrame], Any], columns: Sequence[str], size: int, part: Part
) -> Iterator[tuple[int, Any]]:
    for frame in part.frames(columns, size):
        try:
            if len(frame):
                yield len(frame), work(frame)
        except (InputError, LimitError):
            raise
        except RulePruneError as error:
            start = frame.index[0] + 1
            counted = f" Rows are counted from row {start:,}." if start > 1 else ""
            raise InputError(f"{error}{counted}", part.path) from error


def _on_dataset(
    work: Callable[[Dataset], Result],
    schema: Schema,
    target: str | None,
    sample_weight: str | None,
    value: str | None,
    frame: pd.DataFrame,
) -> Result | None:
    if sample_weight and (frame[sample_weight] == 0).all():
        return None
    weights = sample_weight and frame[sample_weight]
    return work(Dataset.of(schema, frame, frame[target], weights).with_values(value))


def _target_sums(data: Dataset) -> tuple[float, float]:
    return float(data.targets @ data.weights_or_ones), float(data.weights_or_ones.sum())


def _count_classes(target: str, sample_weight: str | None, frame: pd.DataFrame) -> pd.Series:
    if sample_weight:
        frame = frame[row_numbers("sample_weight", sample_weight, None, frame) > 0]
    codes, labels = factorize(as_labels(frame[target], len(frame)))
    return pd.Series(np.bincount(codes), pd.Index(labels, object))


def _column(scan: Scan, argument: str, name: Any) -> str:
    if not isinstance(name, str):
        raise RulePruneError(f"with a scan, {argument} must be the name of one of its columns.")
    if name not in scan.columns:
        raise RulePruneError(
            f"{argument} names {name!r}, which is no column. {suggestion(name, scan.columns)}"
        )
    return name
