"""One table with gaps and edge values, in each real database."""

import sqlite3
from contextlib import contextmanager
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest

TEXTS = [
    "ab",
    "AB",
    "abc",
    "a_c",
    "a%",
    "a\\b",
    "o'x",
    "",
    " ab ",
    "ab ",
    "é",
    "É",
    "e",
    "12",
    "7up",
]
TIMES = [
    *("2024-02-29 00:00:00", "2024-12-31 23:59:59", "2025-01-01 00:00:01", "2025-01-31 12:30:00"),
    *("2025-02-28 13:00:00", "2025-03-01 00:00:00", "2025-03-02 06:15:30", "2023-01-01 09:00:00"),
]


def edge_table(n_rows=150):
    rng = np.random.default_rng(0)

    def column(values, dtype):
        cells = [*values, None]
        return pd.Series([cells[at] for at in rng.integers(len(cells), size=n_rows)], dtype=dtype)

    days = [pd.Timestamp(each).date() for each in TIMES]
    money = [Decimal(each) for each in ("0.10", "0.20", "0.30", "2.50", "-1.25", "0.00", "19.99")]
    return pd.DataFrame(
        {
            **{name: column([0, 1, 2, 3, 7, -7, -1, 100, 999], "Int64") for name in "nm"},
            **{name: column([0, 0.5, 2.5, -2.5, 3.5, 1, 0.1, 10, 99.99], float) for name in "xy"},
            **{name: column(money, object) for name in ("net", "tax")},
            **{name: column(TEXTS, object) for name in "su"},
            **{name: column(days, object) for name in "de"},
            **{name: column(TIMES, "datetime64[us]") for name in "tv"},
            "ok": column([True, False], "boolean"),
        }
    )


class Engine:
    """A connection, whose table ``cases`` holds the rows that it was last given."""

    def __init__(self, dialect, connection):
        self.dialect, self._cursor = dialect, connection.cursor()

    def load(self, X):
        quote = "`" if self.dialect == "mysql" else '"'
        columns = [f"{quote}{name}{quote} {self._type(X[name])}" for name in X]
        self._cursor.execute("DROP TABLE IF EXISTS cases")
        self._cursor.execute(f"CREATE TEMPORARY TABLE cases (place INT, {', '.join(columns)})")
        cells = X.astype(object).where(X.notna(), None).to_numpy().tolist()
        rows = [[at, *map(self._cell, row)] for at, row in enumerate(cells)]
        marks = ", ".join(["?" if self.dialect in ("sqlite", "duckdb") else "%s"] * len(rows[0]))
        values = ", ".join([f"({marks})"] * len(rows))
        self._cursor.execute(f"INSERT INTO cases VALUES {values}", [c for r in rows for c in r])
        return self

    def rows(self, query):
        self._cursor.execute(query)
        return self._cursor.fetchall()

    def values(self, expression):
        found = self.rows(f"SELECT {expression}\nFROM cases ORDER BY place")
        return [float(value) if isinstance(value, Decimal) else value for (value,) in found]

    def selected(self, condition):
        return [bool(each) for each in self.values(f"CASE WHEN {condition}\nTHEN 1 ELSE 0 END")]

    def _type(self, column):
        kind = pd.api.types.infer_dtype(column.dropna().astype(object))
        return {
            "integer": "BIGINT",
            "floating": "DOUBLE PRECISION",
            "decimal": "REAL" if self.dialect == "sqlite" else "DECIMAL(12, 2)",
            "boolean": "BOOLEAN",
            "date": "DATE",
            "datetime": "DATETIME(6)" if self.dialect == "mysql" else "TIMESTAMP",
            "timedelta": "INTERVAL",
        }.get(kind, "TEXT")

    def _cell(self, value):
        if hasattr(value, "year") or isinstance(value, Decimal):
            return str(value)
        return value.item() if isinstance(value, np.generic) else value


@contextmanager
def connected(dialect, request):
    if dialect in ("postgres", "mysql"):
        url = request.getfixturevalue("mariadb_url" if dialect == "mysql" else "postgres_url")
        sqlalchemy = pytest.importorskip("sqlalchemy")
        engine = sqlalchemy.create_engine(
            url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
        )
        connection = engine.raw_connection()
    elif dialect == "sqlite":
        connection = sqlite3.connect(":memory:")
    else:
        connection = duckdb.connect(config={"threads": 1})
    try:
        yield Engine(dialect, connection)
    finally:
        connection.close()
