"""Terms: expressions with one meaning, DuckDB's, whatever dialect they came from."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ruleprune.core.schema import Schema
from ruleprune.errors import LimitError

MAX_SIZE = 5000

# A kind is one of these, "text", "boolean" or "duration"; or None, where nothing tells.
EXACT = ("integer", "decimal")
NUMBERS = (*EXACT, "float", "number")  # The last is any of the others.
DATES = ("date", "timestamp")
Kinds = Mapping[str, str | None]

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
SIGNS = ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")

_RESULTS = {
    "boolean": """AND OR NOT IN LIKE ILIKE CONTAINS STARTS_WITH ENDS_WITH REGEXP_MATCHES
        REGEXP_FULL_MATCH ISNAN ISINF ISFINITE""",
    "float": "/ SQRT CBRT EXP LN LOG10 POWER PI SIN COS TAN ASIN ACOS ATAN ATAN2 EPOCH ELAPSED",
    "integer": """SIGN LENGTH STRLEN STRPOS LEVENSHTEIN YEAR QUARTER MONTH WEEK DAY DAYOFYEAR
        DAYOFWEEK ISODOW HOUR MINUTE SECOND MICROSECOND DATE_DIFF DATE_SUB""",
    "text": """|| LOWER UPPER TRIM LTRIM RTRIM SUBSTRING LEFT RIGHT REPLACE TRANSLATE REVERSE
        SPLIT_PART STRIP_ACCENTS CONCAT_WS REGEXP_EXTRACT REGEXP_REPLACE DAYNAME MONTHNAME
        STRFTIME TYPEOF""",
    "date": "LAST_DAY MAKE_DATE",
    "timestamp": "DATE_ADD DATE_TRUNC STRPTIME",
    "duration": "INTERVAL",
}
_RESULT_OF = {op: kind for kind, ops in _RESULTS.items() for op in ops.split()}
_RESULT_OF |= dict.fromkeys([*SIGNS, "IS NULL"], "boolean")
_CASTS = {
    "BIGINT": "integer",
    "DECIMAL": "decimal",
    "DOUBLE": "float",
    "FLOAT": "float",
    "TEXT": "text",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIMESTAMP": "timestamp",
    "TIME": "time",
}
_INFERRED = {
    "integer": "integer",
    "decimal": "decimal",
    "floating": "float",
    "mixed-integer-float": "float",
    "string": "text",
    "boolean": "boolean",
    "date": "date",
    "datetime": "timestamp",
    "datetime64": "timestamp",
    "timedelta": "duration",
    "timedelta64": "duration",
}
_OF_DTYPES = {"integer": "integer", "date": "date", "datetime": "timestamp", "duration": "duration"}


class Term(NamedTuple):
    """An operator or function with its arguments; or a ``column``, a ``constant`` or ``NULL``.

    `text` is a column's name, a constant's digits or letters, the unit of a date function, the
    type of a cast, or the escape character of LIKE. `size` counts the terms when written out.
    """

    op: str
    args: tuple["Term", ...] = ()
    kind: str | None = None
    text: str = ""
    size: int = 1

    @property
    def is_constant(self) -> bool:
        """Whether the term is a plain number, text, truth or date."""
        return self.op == "constant"

    @property
    def number(self) -> float | None:
        """The value, if the term is a plain number."""
        return float(self.text) if self.is_constant and self.kind in NUMBERS else None

    def walk(self) -> Iterator["Term"]:
        """Yield the term and all that lie within it."""
        yield self
        for each in self.args:
            yield from each.walk()


NULL = Term("NULL")


class UnsupportedError(Exception):
    """A construct that is not on a dialect's list. Its text, if any, is the reason and remedy."""


def constant(value: Any, kind: str | None = None) -> Term:
    """Return a constant: a whole number or text, unless its kind is given."""
    return Term(
        "constant", (), kind or ("text" if isinstance(value, str) else "integer"), str(value)
    )


def call(op: str, *args: Term, text: str = "") -> Term:
    """Return an operator on its arguments, with the kind of its result."""
    size = 1 + sum(each.size for each in args if not each.is_constant)
    if size > MAX_SIZE:
        raise LimitError(
            f"written out exactly, an expression has more than the limit of {MAX_SIZE:,} parts. "
            "Put some of it in a column of the table."
        )
    if op.endswith("CAST"):
        return Term(op, args, _CASTS[text.partition("(")[0]], text, size)
    if op in _RESULT_OF:
        return Term(op, args, _RESULT_OF[op], text, size)
    values = args
    if op == "CASE":
        values = (*args[1::2], args[-1])
    elif op in ("ROUND", "NULLIF"):
        values = args[:1]
    are_alike = op in ("CASE", "COALESCE", "GREATEST", "LEAST")
    return Term(op, args, common_kind(values, are_alike), text, size)


def common_kind(terms: tuple[Term, ...], are_alike: bool = True) -> str | None:
    """Return the kind that holds all of some terms. If they `are_alike`, one tells of the rest."""
    kinds = {each.kind for each in terms if each.op != "NULL"}
    if "float" in kinds:
        return "float"
    if None in kinds and not are_alike:
        return None
    if kinds & set(NUMBERS):
        if kinds <= set(EXACT):
            return "decimal" if "decimal" in kinds else "integer"
        return "number"
    return "timestamp" if "timestamp" in kinds else min(filter(None, kinds), default=None)


def least_value(term: Term) -> float:
    """Return a number that a term is sure not to be below."""
    if term.number is not None:
        return term.number
    if term.op == "+":
        return sum(map(least_value, term.args))
    return 0 if term.op in ("LENGTH", "STRPOS", "ABS") else -math.inf


def kind_of_cells(column: pd.Series) -> str | None:
    """Return what a column of a table holds."""
    cells = column.dropna()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.categories.to_series()
    if cells.empty:
        return None
    kind = _INFERRED.get(pd.api.types.infer_dtype(cells.head(1000).astype(object)))
    if kind == "float" and column.dtype == float and len(cells) < len(column):
        # This is how pandas holds whole numbers with gaps.
        return "float" if (cells % 1).any() else "integer"
    if kind == "timestamp" and cells.dtype.kind == "M" and cells.dt.tz is None:
        return "date" if (cells.dt.floor("D") == cells).all() else kind
    return kind


def kinds_in(schema: Schema) -> Kinds:
    """Return what a schema knows of its columns."""
    kinds: dict[str, str | None] = {}
    for each in schema.attributes:
        if each.kind == "numeric":
            kinds[each.name] = _OF_DTYPES.get(each.dtype or "", "number")
        elif each.values and not each.expression:
            kinds[each.name] = _INFERRED.get(pd.api.types.infer_dtype(each.values[:1000]))
    return kinds
