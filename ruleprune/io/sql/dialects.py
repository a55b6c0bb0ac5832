"""DuckDB's SQL in other dialects. sqlglot translates; here is what keeps the meaning the same."""

import re
import sqlite3
from contextlib import closing
from functools import cache
from itertools import pairwise

import sqlglot
from sqlglot import exp

from ruleprune.core.expressions import Tree, parse_sql, sql_faults, with_columns
from ruleprune.errors import RulePruneError

# Reserved in SQLite or PostgreSQL, beside the words that DuckDB reserves.
_RESERVED = """
    add alter autoincrement binary commit current_catalog current_date current_role current_schema
    current_time current_timestamp current_user delete drop escape grant if index indexed insert
    localtime localtimestamp match nothing raise regexp session_user set system_user transaction
    update user
""".split()  # noqa: SIM905
_DATE_PARTS = {
    exp.Year: ("year", "%Y"),
    exp.Month: ("month", "%m"),
    exp.Day: ("day", "%d"),
    exp.DayOfMonth: ("day", "%d"),
    exp.DayOfYear: ("doy", "%j"),
    exp.DayOfWeek: ("dow", "%w"),
    exp.Hour: ("hour", "%H"),
    exp.Minute: ("minute", "%M"),
}
_INFINITY = {"sqlite": "9e999", "postgres": "CAST('Infinity' AS DOUBLE)"}
_RAISE = sqlglot.ErrorLevel.RAISE
_GLOB = {"%": "*", "_": "?"}


def quoted(text: str, quote: str) -> str:
    """Put a name or a value in quotes."""
    if "\0" in text:
        raise RulePruneError(f"SQL cannot hold the null character in {text!r}. Take it out.")
    return quote + text.replace(quote, 2 * quote) + quote


def identifier(name: str, dialect: str) -> str:
    """Write a column's name. SQLite takes one in double quotes for text if the table lacks it."""
    return name if _is_plain(name) else quoted(name, "`" if dialect == "sqlite" else '"')


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch("[a-z_][a-z0-9_]*", name)) and name not in _reserved()


@cache
def _reserved() -> set[str]:
    import duckdb

    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    with duckdb.connect(config={"threads": 1}) as database:
        return {word for (word,) in database.execute(query).fetchall()}.union(_RESERVED)


def without_comments(sql: str) -> str:
    """Return SQL as it was typed, on one line, and without what could end the text around it."""
    tokens = [
        each for each in sqlglot.tokenize(sql, "duckdb") if each.token_type.name != "SEMICOLON"
    ]
    gaps = [" " * (after.start > before.end + 1) for before, after in pairwise(tokens)]
    words = [sql[token.start : token.end + 1] for token in tokens]
    return "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=True))


def with_reserved_quoted(sql: str) -> str:
    """Return DuckDB's SQL as it is, unless a column in it has a reserved word as its name."""
    tree = parse_sql(sql)
    names = (column.this for column in tree.find_all(exp.Column))
    reserved = [name for name in names if not name.quoted and name.name.lower() in _reserved()]
    for name in reserved:
        name.set("quoted", True)
    return str(tree.sql("duckdb")) if reserved else sql


def in_dialect(sql: str, dialect: str) -> str:
    """Translate an expression of DuckDB's, refusing one that the dialect lacks."""
    tree = exp.Paren(this=parse_sql(sql))
    names = {column.name: None for column in tree.find_all(exp.Column)}
    if dialect in _INFINITY:
        for node in reversed(list(tree.dfs())):
            if (same := _with_same_meaning(node, dialect)) is not node:
                node.replace(same)
    tree = with_columns(tree, lambda name: _column(name, dialect))
    try:
        with sql_faults():
            text = str(tree.this.sql(dialect, comments=False, unsupported_level=_RAISE))
        if dialect == "sqlite":
            cells = ", ".join(f"NULL AS {quoted(name, '`')}" for name in names) or "1"
            with closing(sqlite3.connect(":memory:")) as database:
                database.execute(f"EXPLAIN SELECT {text} FROM (SELECT {cells})")
    except (RulePruneError, sqlite3.Error) as error:
        raise RulePruneError(
            f"{sql[:200]} cannot be written for {dialect}. Put it in a column of the table, or "
            "write the rules for DuckDB."
        ) from error
    return text


def _column(name: str, dialect: str) -> Tree:
    if dialect == "sqlite":
        return exp.Var(this=identifier(name, dialect))
    return exp.column(name, quoted=not _is_plain(name))


def _with_same_meaning(node: Tree, dialect: str) -> Tree:
    """Return what means in SQLite or PostgreSQL what a node means in DuckDB."""
    is_sqlite = dialect == "sqlite"
    if isinstance(node, exp.Div) and node.expression.find(exp.Column):
        # One gives NULL for a division by zero and the other fails, where DuckDB gives infinity.
        template = "CASE WHEN b <> 0 THEN a / b WHEN b = 0 AND a < 0 THEN -{0} "
        template += "WHEN b = 0 AND a >= 0 THEN {0} END"
        return _filled(template.format(_INFINITY[dialect]), a=node.this, b=node.expression)
    if part := _date_part(node):
        date = (node.expression if isinstance(node, exp.Extract) else node.this).copy()
        if is_sqlite:
            text = exp.Anonymous(this="STRFTIME", expressions=[exp.Literal.string(part[1]), date])
            return exp.cast(text, "int")
        return exp.Extract(this=exp.var(part[0].upper()), expression=date)
    if isinstance(node, exp.Round | exp.Mod) and not is_sqlite:
        node.set("this", exp.Cast(this=node.this, to=exp.DataType.build("decimal")))
    elif isinstance(node, exp.Mod):  # SQLite's % first cuts off the fractions.
        return _filled("(a - b * TRUNC(a / b))", a=node.this, b=node.expression)
    like = node.this if isinstance(node, exp.Escape) else node
    if isinstance(like, exp.Like | exp.ILike) and not isinstance(node.parent, exp.Escape):
        escape = "" if like is node else node.expression.name
        if is_sqlite and isinstance(like, exp.Like) and like.expression.is_string:
            return _as_glob(like, escape)
        if not is_sqlite and not escape and "\\" in like.expression.sql():
            return exp.Escape(this=like.copy(), expression=exp.Literal.string(""))
    return node


def _filled(template: str, **operands: Tree) -> Tree:
    def operand(name: str) -> Tree:
        node = operands[name].copy()
        return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Neg) else node

    return with_columns(parse_sql(template), operand)


def _date_part(node: Tree) -> tuple[str, str] | None:
    if isinstance(node, exp.Extract):
        return next((part for part in _DATE_PARTS.values() if part[0] == node.name.lower()), None)
    return _DATE_PARTS.get(type(node))


def _as_glob(like: Tree, escape: str) -> Tree:
    """Write LIKE as GLOB: SQLite's own LIKE ignores letter case."""
    signs = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", like.expression.name)
    pattern = "".join(_GLOB.get(s, f"[{s[-1]}]" if s[-1] in "*?[" else s[-1]) for s in signs)
    glob = exp.Glob(this=like.this.copy(), expression=exp.Literal.string(pattern))
    return exp.not_(glob) if like.args.get("negate") else glob
