"""The cells of derived attributes. DuckDB computes them, cut off from files and the network."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlglot import exp

from ruleprune.core.expressions import (
    expression_tree,
    readings,
    sql_faults,
    unrounded,
    with_columns,
)
from ruleprune.core.frames import as_arrow
from ruleprune.errors import RulePruneError

_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
    "lock_configuration": True,
}


def needs_dialect(words: str, where: str = "") -> RulePruneError:
    """Return the error for SQL whose meaning depends on the database."""
    return RulePruneError(
        f"databases disagree on {words[:200]}{where}. Name the one that the rules were written "
        "for with dialect= (--dialect), or in a first line such as -- dialect: postgres."
    )


def evaluate(expression: str, columns: Mapping[str, pd.Series], name: str = "") -> pd.Series:
    """Return an expression's value on each row, or its one value if it reads no column.

    pandas holds dates as timestamps or as text. They count as dates where the expression means
    nothing otherwise, as ``closed - opened > n`` does not. Errors speak of the `name`.
    """
    first, *others = readings(expression)
    name = name or first
    values = _computed(first, columns, name)
    for reading in others:
        try:
            differs = _differences(values, _computed(reading, columns, name))
        except RulePruneError:  # The SQL cannot be from a database in which it fails.
            continue
        if differs.any():
            cells = (f"{key} is {each.iloc[differs.argmax()]}" for key, each in columns.items())
            raise needs_dialect(name, f" where {' and '.join(cells)}"[:200] if columns else "")
    return values


def _differences(first: pd.Series, second: pd.Series) -> Any:
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        a, b = (each.to_numpy(float, na_value=np.nan) for each in (first, second))
        return ~np.isclose(a, b, rtol=1e-12, atol=0, equal_nan=True)
    are_same = (first == second).fillna(False) | (first.isna() & second.isna())
    return ~are_same.to_numpy(bool)


def _computed(
    expression: str, columns: Mapping[str, pd.Series], name: str, in_days: bool = False
) -> pd.Series:
    import duckdb

    places = {key: f"c{at}" for at, key in enumerate(columns)}
    tree = expression_tree(expression)
    if in_days:  # A difference of times cannot be rounded, and need not be.
        tree = unrounded(tree)
    tree = with_columns(tree, lambda key: exp.column(places[key]))
    with sql_faults():
        query = f"SELECT {tree.sql('duckdb', copy=False)} AS v FROM cells"
    try:
        arrays = {places[key]: _as_arrow(column, in_days) for key, column in columns.items()}
        with _database().cursor() as cursor:
            cursor.register("cells", pa.table(arrays or {"c": [0]}))
            return _as_series(cursor.sql(query).to_arrow_table()["v"])
    except (duckdb.Error, pa.ArrowException, OverflowError) as error:
        if isinstance(error, duckdb.BinderException) and not in_days:
            with suppress(RulePruneError):
                return _computed(expression, columns, name, in_days=True)
        cause = re.sub(
            r"^[\w ]+ Error: |\. You might.*| when casting.*", "", str(error).split("\n")[0]
        )
        raise RulePruneError(
            f"{name[:200]} cannot be computed: {cause[:200].rstrip('.')}. Check the types "
            "and the cells of its columns."
        ) from error


def _as_arrow(column: pd.Series, in_days: bool) -> Any:
    array = as_arrow(column)
    if column.dtype == np.float32:  # DuckDB computes with these in single precision.
        array = array.cast(pa.float32())
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp("us"), safe=False)
    if in_days and (pa.types.is_timestamp(array.type) or "string" in str(array.type)):
        with suppress(ValueError):
            moments = pd.to_datetime(array.to_pandas(), utc=True, format="ISO8601")
            array = pa.array(moments).cast(pa.timestamp("us"), safe=False)
            days = array.cast(pa.date32())
            return days if days.cast(array.type).equals(array) else array
    return array


def _as_series(array: Any) -> pd.Series:
    if pa.types.is_decimal(array.type):
        # By way of text, a decimal becomes the very float that a threshold of its digits is.
        array = array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_interval(array.type):
        spans = array.to_pylist()
        return pd.Series(
            [each and (30 * each.months + each.days) * 86_400 * 10**9 + each[2] for each in spans],
            dtype="timedelta64[ns]",
        )
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    values = array.to_pandas(date_as_object=False, types_mapper=nullable.get)
    if pa.types.is_floating(array.type):
        # In DuckDB, NaN (as from 0 / 0) is not missing, but greater than any number.
        return values.mask(values.isna() & array.is_valid().to_numpy(), np.inf)
    return values


@cache
def _database() -> Any:
    """Return an empty database."""
    import duckdb

    return duckdb.connect(config=_SETTINGS)


if hasattr(os, "register_at_fork"):
    # A forked process would wait for ever for the database's threads, which it does not have.
    os.register_at_fork(before=_database.cache_clear)
