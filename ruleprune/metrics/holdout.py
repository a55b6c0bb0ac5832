"""Holding out the latest rows."""

from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.frames import Labels, Table, labelled_rows
from ruleprune.errors import RulePruneError, suggestion


def split_by_time(
    X: Table, y: Labels, column: str, at: Any = 0.75
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """Split a table into its earlier and its later rows.

    Rules decay, so only later rows tell what rules that were chosen on earlier ones will catch.

    Parameters
    ----------
    X, y : table and classes
    column : str
        Dates, or anything else that sorts by time, such as ``"2025-03"``.
    at : float or value
        The share of the rows, between 0 and 1, that are earlier; or the first of the later times.
        Rows of one time stay together.

    Returns
    -------
    X_train, y_train, X_test, y_test

    Examples
    --------
    >>> X = pd.DataFrame({"day": pd.to_datetime(["2025-03-01", "2025-01-01", "2025-02-01"])})
    >>> split_by_time(X, [1, 0, 0], "day", at="2025-02-15")[3].tolist()
    [1]
    """
    frame, classes = labelled_rows(X, y)
    later = later_rows(frame, column, at)
    return frame[~later], classes[~later], frame[later], classes[later]


def later_rows(frame: pd.DataFrame, column: str, at: Any) -> np.ndarray:
    """Tell which rows `split_by_time` holds out."""
    if column not in frame:
        raise RulePruneError(f"the table has no column {column!r}. {suggestion(column, frame)}")
    times = frame[column]
    if isinstance(times.dtype, pd.CategoricalDtype) and not times.dtype.ordered:
        times = times.astype(object)
    if (gaps := times.isna().to_numpy()).any():
        raise RulePruneError(f"{column!r} is missing in row {gaps.argmax() + 1}. Fill it in.")
    is_share = isinstance(at, float) and 0 < at < 1
    try:
        if times.dtype == object or times.dtype == "string":
            # As text, 9/1/2025 would come after 10/1/2025.
            times = pd.to_datetime(times, format="ISO8601")
        cut = times.sort_values().iloc[int(at * len(times))] if is_share else at
        if times.dtype.kind == "M":
            pd.to_datetime(cut := str(cut), format="ISO8601")  # 01/10/2025 may be either month.
        later = (times >= cut).to_numpy()
    except (TypeError, ValueError) as error:
        raise RulePruneError(
            f"{column!r} cannot be split at {at!r}. Give a column of dates such as 2025-03-01, or "
            "of numbers, and one of its values or a share such as 0.75."
        ) from error
    if later.all() or not later.any():
        raise RulePruneError(
            f"no row is {'earlier' if later.all() else 'later'} than {cut}: {column!r} runs from "
            f"{times.min()} to {times.max()}. Split between those."
        )
    return later
