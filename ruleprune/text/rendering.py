"""Conditions as formulas, and formulas as text. All print-outs and exports use it."""

import json
import math
import re
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from ruleprune.core.formula import Formula, Group, Test, all_of
from ruleprune.core.intervals import Interval
from ruleprune.core.times import EARLIEST, LATEST, TIMES, Time, as_time, to_seconds
from ruleprune.core.values import in_order, is_number
from ruleprune.text.numbers import Cut, shortened, shortest_cut

# With short thresholds, for people; exact, to be read back; or exact, in tests that programs have.
Style = Literal["short", "exact", "portable"]

# Conditions print themselves, so this module lies below their class and that of attributes.
ConditionLike = Any
AttributeLike = Any


class Dialect(NamedTuple):
    """How a format writes a test, and the AND and the OR of any number of written parts."""

    test: Callable[[Test], str]
    all_of: Callable[[list[str]], str]
    any_of: Callable[[list[str]], str]

    def render(self, formula: Formula) -> str:
        """Write a formula of tests, AND and OR."""
        if isinstance(formula, Test):
            return self.test(formula)
        join = self.all_of if formula.connective == "and" else self.any_of
        return join([self.render(part) for part in formula.parts])

    def body(self, alternatives: Iterable[list[str]]) -> str:
        """Join a rule's written conditions."""
        return self.any_of([self.all_of(conditions) for conditions in alternatives])


def infix(operator: str, if_none: str) -> Callable[[list[str]], str]:
    """Return the function that joins parts by an operator, in brackets if there are several."""
    return lambda parts: f"({operator.join(parts)})" if parts[1:] else "".join(parts) or if_none


def condition_formula(condition: ConditionLike, attribute: AttributeLike, style: Style) -> Formula:
    """Return a condition as an OR of tests. A missing value passes only ``is missing``."""
    name = condition.attribute
    dtype = attribute.dtype if attribute else condition.dtype
    numeric = attribute.kind == "numeric" if attribute else dtype in TIMES
    tests: list[Formula] = []
    if condition.values is None or (numeric and style == "portable"):
        intervals = condition.as_intervals()
        if style == "short":
            intervals = shortened(intervals, dtype)
        write = _portable_bounds if style == "portable" else _interval_test
        tests += [write(name, interval, dtype) for interval in intervals]
    elif condition.values and numeric:
        points = sorted(map(to_seconds, condition.values))
        tests.append(_listing(name, [as_time(each, dtype) for each in points], condition.negated))
    elif condition.values:
        scale = None if style == "portable" else attribute
        tests.append(values_test(name, condition.values, scale, condition.negated))
    elif condition.negated:
        tests.append(Test(name, "is present"))
    goes_without_saying = style == "short" and attribute and attribute.passes_typical(condition)
    if condition.missing and not goes_without_saying:
        tests.append(Test(name, "is missing"))
    return Group("or", tuple(tests))


def values_test(
    name: str, values: Collection[Hashable], attribute: AttributeLike, negated: bool = False
) -> Test:
    """Return the test for a set of values, as ``>=`` or ``<=`` where they end an ordinal scale."""
    scale = attribute.values if attribute else ()
    listed = sorted(values, key=attribute.position) if scale else in_order(values)
    if scale and attribute.kind == "ordinal" and len(listed) > 1 and not negated:
        if tuple(listed) == scale[-len(listed) :]:
            return Test(name, ">=", listed[0])
        if tuple(listed) == scale[: len(listed)]:
            return Test(name, "<=", listed[-1])
    return _listing(name, listed, negated)


def _listing(name: str, values: list[Any], negated: bool) -> Test:
    if len(values) == 1:
        return Test(name, "!=" if negated else "=", values[0])
    return Test(name, "not in" if negated else "in", tuple(values))


def _interval_test(name: str, interval: Interval, dtype: str | None) -> Test:
    ends: list[Any] = [as_time(end, dtype) for end in interval[:2]]
    if interval.low == interval.high:
        return Test(name, "=", ends[0])
    if interval.low == -math.inf and not interval.low_open:
        return Test(name, "<" if interval.high_open else "<=", ends[1])
    if interval.high == math.inf and not interval.high_open:
        return Test(name, ">" if interval.low_open else ">=", ends[0])
    return Test(name, "within", interval._replace(low=ends[0], high=ends[1]))


def _portable_bounds(name: str, interval: Interval, dtype: str | None) -> Formula:
    """Test an interval's ends. Few languages can write infinity, so its neighbour stands in."""
    low, high, low_open, high_open = interval
    if dtype in TIMES:  # Programs keep times to the microsecond.
        low, low_open = shortest_cut(Cut(low, low_open), "datetime")
        high, includes_high = shortest_cut(Cut(high, not high_open), "datetime")
        high_open = not includes_high
    if low == high and math.isfinite(low) and not (low_open or high_open):
        return Test(name, "=", _portable_end(low, dtype))
    tests = []
    if low_open or low > -math.inf:
        is_strict = low_open if math.isfinite(low) else low > 0
        tests.append(Test(name, ">" if is_strict else ">=", _portable_end(low, dtype)))
    if high_open or high < math.inf:
        is_strict = high_open if math.isfinite(high) else high < 0
        tests.append(Test(name, "<" if is_strict else "<=", _portable_end(high, dtype)))
    return all_of(tests or [Test(name, "is present")])


def _portable_end(end: float, dtype: str | None) -> Any:
    return as_time(max(EARLIEST, min(end, LATEST)), dtype) if dtype in TIMES else finite(end)


def finite(number: float) -> float:
    """Return the nearest number that is not infinite."""
    return max(-sys.float_info.max, min(number, sys.float_info.max))


_BARE_WORD = re.compile(r"[^\W\d]\w*([-.]\w+)*")
_KEYWORDS = {"and", "else", "false", "if", "in", "inf", "is", "not", "or", "then", "true"}
_PREDICATE = re.compile(r"[<=>]| (?:AND|OR|IS|IN|I?LIKE) |^NOT ")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029]")


def value_text(value: Any) -> str:
    """Write a name, label or number in full; text is quoted unless it is one plain word."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, bool | Time) or is_number(value):
        return str(value)
    text = str(value)
    if _BARE_WORD.fullmatch(text) and text.lower() not in _KEYWORDS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def condition_text(
    condition: ConditionLike, attribute: AttributeLike = None, exact: bool = False
) -> str:
    """Write a condition. Unless `exact`, thresholds are as short as the column's values allow."""
    if attribute and attribute.dtype == "item":
        return value_text(condition.attribute)
    formula = condition_formula(condition, attribute, "exact" if exact else "short")
    is_sql = not exact and attribute and attribute.expression and not attribute.name.isidentifier()
    dialect = _TEXT._replace(test=_expression_test) if is_sql else _TEXT
    return dialect.render(formula) or f"{value_text(condition.attribute)} in {{}}"


def conclusion_text(classes: Collection[Hashable], outcome: AttributeLike) -> str:
    """Write a conclusion as a test on the class column, or as the items that it promises."""
    if outcome and outcome.dtype == "item":
        return " AND ".join(map(value_text, sorted(classes, key=outcome.position)))
    return _test(values_test(outcome.name if outcome else "class", classes, outcome))


def rule_text(alternatives: Sequence[Sequence[str]], conclusion: str) -> str:
    """Join each alternative's conditions, and a conclusion."""
    return f"IF {body_text(alternatives)} THEN {conclusion}"


def body_text(alternatives: Sequence[Sequence[str]]) -> str:
    """Join each alternative's conditions."""
    parts = [
        f"({' AND '.join(each)})" if len(each) > 1 < len(alternatives) else " AND ".join(each)
        for each in alternatives
    ]
    return " OR ".join(parts) or "TRUE"


def _expression_test(test: Test) -> str:
    """Write a test on an attribute that goes by its SQL, which needs no quotes."""
    sql = test.name if test.name.isprintable() else value_text(test.name)
    if not isinstance(test.value, bool):
        return _test(test, f"({sql})" if _PREDICATE.search(sql) else sql)
    if test.value == (test.operator == "="):
        return f"({sql})" if " OR " in sql else sql
    if pair := re.fullmatch(r"(\w+) ([=<]) (\w+)", sql):
        return f"{pair[1]} {'<>' if pair[2] == '=' else '>='} {pair[3]}"
    return f"NOT ({sql})"


def _test(test: Test, name: str = "") -> str:
    name = name or value_text(test.name)
    if test.operator == "within":
        low, high, low_open, high_open = test.value
        signs = ["<" if is_open else "<=" for is_open in (low_open, high_open)]
        return f"{value_text(low)} {signs[0]} {name} {signs[1]} {value_text(high)}"
    values = ", ".join(map(value_text, test.values))
    values = f"{{{values}}}" if test.operator in ("in", "not in") else values
    return f"{name} {test.operator} {values}".rstrip()


_TEXT = Dialect(_test, " AND ".join, infix(" OR ", ""))
