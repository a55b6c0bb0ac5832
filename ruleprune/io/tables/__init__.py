"""Tables in the formats of spreadsheets and of rule-learning tools."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from ruleprune.errors import InputError, suggestion
from ruleprune.files import FilePath, naming
from ruleprune.io.tables.cells import Options
from ruleprune.io.tables.frame import build_frame, choose_target
from ruleprune.io.tables.reading import FORMATS, data_path, read_raw

__all__ = ["FORMATS", "TableFile", "read_table", "split_target"]


def read_table(
    path: FilePath,
    target: str | None = None,
    *,
    format: str | None = None,
    nominal: Iterable[str] = (),
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    missing: Iterable[str] | None = None,
    header: int | None = None,
    sheet: str | None = None,
    metadata: FilePath | None = None,
    task: str = "classification",
) -> tuple[pd.DataFrame, pd.Series]:
    r"""Read a table of examples, and split it into attributes and classes.

    Parameters
    ----------
    path : str or path
        The file, which is unpacked if its name ends in ``.gz``.
    target : str, optional
        The class column. By default the one that the file declares, else the last.
    format : str, optional
        One of ``csv``, ``tsv``, ``excel``, ``parquet``, ``json``, ``arff``, ``keel``, ``isf``,
        ``rses``, ``lers``, ``orange``, ``c45`` and ``markdown``. By default it is recognised.
    nominal : list of str, or "all"
        Columns to read as labels, even if they look like numbers or dates.
    encoding : str, default UTF-8
        The encoding of a text file.
    separator : str, optional
        The mark between the cells of a CSV file. By default it is recognised.
    decimal : {".", ","}, optional
        The decimal mark. By default, the one that the numbers show.
    missing : list of str, optional
        The marks of a missing value, in place of the format's own (``?`` in most).
        An empty cell is always missing, and so are ``NA``, ``NaN`` and ``null`` among numbers.
    header : int, optional
        The line of a CSV file or sheet that names the columns, counted from 1; or 0 if none
        does, which names them ``x1``, ``x2``, ... By default the first line that is no title.
    sheet : str, optional
        The name of an Excel sheet. By default the first visible one that holds a table.
    metadata : str or path, optional
        The file that declares the columns: ruleLearn's JSON, or C4.5's ``.names``.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.

    Returns
    -------
    X : pandas.DataFrame
        The active attributes: numbers as int64 or float64, labels as categoricals, dates as
        datetime64. Declared preferences are in ``X.attrs["directions"]``, and that of the class
        in ``X.attrs["class_direction"]``.
    y : pandas.Series
        The classes: integers if they are plainly written and not declared as labels, else a
        categorical of the labels as written. For regression, numbers.

    Raises
    ------
    InputError
        If a row or a cell cannot be read for certain. No row is skipped.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "loans.csv")
    ...     _ = path.write_text("income;region;risk\n2,5;NA;low\n1,25;EU;high\n")
    ...     X, y = read_table(path)
    >>> X
       income region
    0    2.50     NA
    1    1.25     EU
    >>> y.tolist()
    ['low', 'high']
    """
    options = Options(
        format, nominal, encoding, separator, decimal, missing, header, sheet, metadata, task
    )
    path = data_path(path)
    with naming(path):
        table = read_raw(path, options)
        target = choose_target(table.declarations, target)
        return split_target(build_frame(table, options, target), target)


class TableFile:
    """A table's cells, read once, whose columns can be typed again when more is known of them."""

    def __init__(self, path: FilePath, **options: Any) -> None:
        self._path, self._options = data_path(path), Options(**options)
        with naming(self._path):
            self._table = read_raw(self._path, self._options)
        self.declarations = self._table.declarations

    def frame(self, target: str | None, **known: Any) -> pd.DataFrame:
        """Return every active column; `target`, if the table has it, is read as classes."""
        table = replace(self._table, columns=list(self._table.columns))
        with naming(self._path):
            return build_frame(table, replace(self._options, **known), target)


def split_target(frame: pd.DataFrame, target: str | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Split off the class column: `target`, else the declared one, else the last."""
    target = target or frame.attrs.get("target") or frame.columns[-1]
    if target not in frame.columns:
        raise InputError(f"there is no column {target!r}. {suggestion(target, frame.columns)}")
    if frame.shape[1] == 1:
        raise InputError(
            f"{str(target)[:80]!r} is the only column, but a class needs attributes. "
            "If there are more, give the separator= (--separator) or the format= (--format)."
        )
    X, y = frame.drop(columns=target), frame[target].copy()
    X.attrs, y.attrs = {}, {}
    directions = dict(frame.attrs.get("directions", {}))
    if target in directions:
        X.attrs["class_direction"] = directions.pop(target)
    if directions:
        X.attrs["directions"] = directions
    return X, y
