"""Rules' conditions in a dialect of SQL: in their authors' words, or else written anew."""

import math
import re
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from ruleprune.core.builder import unpack_rules
from ruleprune.core.formula import Test, tests_in
from ruleprune.core.packed import PackedRules
from ruleprune.core.rule import Rule
from ruleprune.core.schema import Attribute, Schema
from ruleprune.core.times import DAY, Time
from ruleprune.errors import RulePruneError, warn
from ruleprune.io.programs import common_type, rendered_bodies, truth_values
from ruleprune.io.rules.conjunctions import Splitter
from ruleprune.io.rules.schema import resolve
from ruleprune.io.sql.dialects import (
    identifier,
    in_dialect,
    quoted,
    with_reserved_quoted,
    without_comments,
)
from ruleprune.text.rendering import Dialect, condition_formula

NATIVE_DIALECTS = ("duckdb", "sqlite", "postgres")  # Others are translated from DuckDB's.

# A chain of n operators is an expression n deep, and SQLite and DuckDB stop at 1,000.
_LONGEST_CHAIN = 200
_OPERATORS = {"!=": "<>", "is missing": "IS NULL", "is present": "IS NOT NULL"}
_TRUTHS: dict[Hashable, str] = {"true": "'true', '1'", "false": "'false', '0'"}
# Beside a FLOAT column, DuckDB would round a larger whole number to single precision.
_LARGEST_PLAIN = 2**24


def sql_bodies(rules: PackedRules, dialect: str) -> list[str]:
    """Write each rule's IF part."""
    schema, is_native = rules.schema, dialect in NATIVE_DIALECTS
    own = dialect if is_native else "duckdb"

    @cache
    def operand(name: str) -> tuple[str, type]:
        return sql_operand(schema[name], own), common_type(schema[name].values)

    def test(each: Test) -> str:
        return _test(each, schema[each.name], *operand(each.name))

    bodies = rendered_bodies(rules, Dialect(test, all_of, _any_of))
    bodies = bodies if is_native else [in_dialect(body, dialect) for body in bodies]
    if rules.meta is not None and any(meta and "condition" in meta for meta in rules.meta):
        for at, rule in enumerate(unpack_rules(rules)):
            if (words := _own_words(rule, schema)) and (dialect != "sqlite" or _suits_text(rule)):
                bodies[at] = words if dialect == "duckdb" else in_dialect(words, dialect)
    return bodies


def sql_operand(attribute: Attribute, dialect: str) -> str:
    """Write an attribute's column or expression in one of the `NATIVE_DIALECTS`."""
    sql = attribute.expression
    return identifier(attribute.name, dialect) if sql is None else f"({in_dialect(sql, dialect)})"


def _own_words(rule: Rule, schema: Schema) -> str | None:
    """Return the words that a rule was read from, if they still say just what it does."""
    from ruleprune.io.rules.predicates import Translator

    if not isinstance(words := rule.meta.get("condition"), str):
        return None
    with suppress(RulePruneError):
        formula = Translator(None).read(words)
        splitter = Splitter(lambda test: resolve(test, schema[test.name]), len(words), False)
        bodies = splitter.alternatives(formula)
        if bodies and Rule(bodies, rule.conclusion) == rule:
            return with_reserved_quoted(without_comments(words))
    return None


def _suits_text(rule: Rule) -> bool:
    """Tell whether a rule's tests of dates also hold for dates as text, as SQLite has them."""
    formulas = (condition_formula(each, None, "portable") for each in rule.conditions)
    tests = (test for formula in formulas for test in tests_in(formula))
    return all(_is_from_midnight(t.operator, t.value) for t in tests if isinstance(t.value, Time))


def chain(parts: list[str], operator: str) -> str:
    """Join parts by an operator, in groups if they are many."""
    while len(parts) > _LONGEST_CHAIN:
        starts = range(0, len(parts), _LONGEST_CHAIN)
        parts = [f"({operator.join(parts[at : at + _LONGEST_CHAIN])})" for at in starts]
    return operator.join(parts)


def all_of(parts: list[str]) -> str:
    """Join conditions by AND."""
    return chain(parts, " AND ") or "1 = 1"


def _any_of(parts: list[str]) -> str:
    return f"({chain(parts, ' OR ')})" if len(parts) > 1 else "".join(parts) or "1 = 0"


def _test(test: Test, attribute: Attribute, column: str, kind: type) -> str:
    opening = f"{column} {_OPERATORS.get(test.operator, test.operator.upper())}"
    if test.value is None:
        return opening
    if attribute.expression and isinstance(test.value, bool):
        return column if test.value == (test.operator == "=") else f"NOT {column}"
    if isinstance(test.value, Time):
        if not test.value.is_duration:
            return _date_test(column, test.operator, test.value)
        parts = (
            f"{amount:f}".rstrip("0").rstrip(".") + f" {unit}"
            for unit, amount in test.value.parts.items()
        )
        return f"{opening} INTERVAL '{' '.join(parts)}'"
    if kind is str and (truths := truth_values(attribute)):
        # The column may hold these words, or Booleans, which some databases keep as 1 and 0.
        words = ", ".join(_TRUTHS[word] for word, value in truths.items() if value in test.values)
        operator = "IN" if test.operator in ("=", "in") else "NOT IN"
        return f"LOWER(CAST({column} AS VARCHAR(255))) {operator} ({words})"
    if attribute.kind == "numeric":
        kind = float
        if attribute.dtype != "float32" and 2**53 <= abs(test.value) < 2**64:
            warn(
                f"{attribute.name!r} is compared with {test.value:.0f}. Above 2**53, predict "
                "rounds whole numbers and a database may not, so they can disagree just there."
            )
    values = ", ".join(literal(value, kind) for value in test.values)
    return f"{opening} ({values})" if test.operator in ("in", "not in") else f"{opening} {values}"


def _is_from_midnight(operator: str, time: Time) -> bool:
    return operator in (">=", "<") and time.microseconds % (DAY * 10**6) == 0


def _date_test(column: str, operator: str, time: Time) -> str:
    """Compare in a way that suits DATE, TIMESTAMP and ISO text, with or without a time of day."""
    if operator == "=":
        return all_of([_date_test(column, side, time) for side in (">=", "<=")])
    # A column of nanoseconds cannot be compared with a date outside its range.
    if _is_from_midnight(operator, time) and 1678 <= time.moment.year < 2262:
        return f"{column} {operator} '{time}'"
    # As text, the longest spelling of a moment sorts after all others, and the shortest before.
    text = time.moment.isoformat(" ", "microseconds")
    if operator in (">=", "<"):
        text = str(time).replace("T", " ").removesuffix(":00")
    return f"REPLACE(CAST({column} AS VARCHAR(40)), 'T', ' ') {operator} '{text}'"


def literal(value: Hashable, kind: type) -> str:
    """Write a value as one of a column of this type."""
    if value is None:
        return "NULL"
    if kind is str:
        return quoted(str(value), "'")
    text = str(value).removesuffix(".0").upper()
    is_plain = re.fullmatch(r"-?\d+", text) and abs(int(text)) <= _LARGEST_PLAIN
    return text if kind is not float or is_plain else double(value)


def double(number: Any) -> str:
    """Spell a number with an exponent: without one it is a DECIMAL, and may round otherwise."""
    text = repr(number := float(number)).removesuffix(".0")
    # SQLite can misread a decimal that lies nearly halfway between two floats.
    if abs(Decimal(text) - Decimal(number)) > 0.495 * math.ulp(number):
        text = f"{number:.17e}"
    return text if "e" in text else f"{text}e0"
