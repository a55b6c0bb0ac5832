"""The numbers in a rule that retuning may move, and the round values that each may take."""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ruleprune.core.condition import Condition
from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import infer_attribute
from ruleprune.core.schema import Attribute
from ruleprune.core.times import TIMES
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import RulePruneError
from ruleprune.search.rows import identifiers

# Neighbouring values of a threshold differ by so much in the log-odds of passing it,
_STEP = 0.25
# and the tightest leaves this share of the rows that pass it now.
_NARROWEST = 1 / 300
_MOST_VALUES = 50

_NUMBER = re.compile(r"(?<![\w.])(?<!\d[eE][-+])(?:\d+\.?\d*|\.\d+)(?![\w.])")
_NAMED_AS_KEY = re.compile(r"(?:^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$")
_NAMED_AS_TIME = re.compile(r"(?i)(?:^|[\W_])(?:timestamp|ts|epoch|date|datetime)$|^(?:time|step)$")
_PERIOD = re.compile(r"\d{4}[-/ ]?(?:[-/]\d\d?|[QW]\d)")


def time_columns(data: Dataset) -> list[str]:
    """Return the columns that tell when a row happened: dates, or periods such as 2025-03."""
    found = []
    for name, cells in data.X.head(100).items():
        kind, known = pd.api.types.infer_dtype(cells), cells.dropna().astype(str)
        is_period = (
            kind in ("string", "categorical") and len(known) and known.str.match(_PERIOD).all()
        )
        if is_period or kind.startswith(("date", "period")) or _NAMED_AS_TIME.search(str(name)):
            found.append(str(name))
    return found


def identifiers_and_times(data: Dataset, names: Collection[str], period: str | None) -> list[str]:
    """Return the identifiers and times among some columns: their values will not come again."""
    times = {*time_columns(data), period}
    attributes = [infer_attribute(name, data.X[name]) for name in names if name in data.names]
    rows = data.under(replace(data.schema, attributes=tuple(attributes)))
    # What a row is worth is no identifier, even if no two rows have the same.
    keys = [
        name
        for name in identifiers(rows, rows.schema.names)
        if data.values is None or (rows.column(rows.schema[name]) != data.values).any()
    ]
    return [name for name in names if name in (*times, *keys) or _NAMED_AS_KEY.search(name)]


@dataclass(frozen=True, eq=False)
class Threshold:
    """A number of a condition, which is ``sign * column > sign * value``, or ``>=`` if closed.

    Where the number stands `inside` an expression, such as ``amount > 3 * usual``, a row's cell of
    the column is the number at which it would just pass.
    """

    condition: Condition
    attribute: Attribute
    value: float
    sign: int
    is_closed: bool
    inside: tuple[Attribute, Attribute] | None = None

    def column(self, data: Dataset) -> Floats:
        """Return the cells times `sign`, with an infinity where the threshold cannot matter."""
        if self.inside is None:
            cells = self.sign * data.column(self.attribute)
            return np.where(np.isnan(cells), np.inf if self.condition.missing else -np.inf, cells)
        at_zero, at_one = map(data.column, self.inside)
        slope, truth = at_one - at_zero, data.column(self.attribute)
        passes = np.where(np.isnan(truth), self.condition.missing, truth == _wanted(self))
        with np.errstate(divide="ignore", invalid="ignore"):
            cells = self.sign * (-at_zero / slope).round(9)
        is_moved = np.isfinite(cells) & (self.depths(cells, np.array([self.value])) == passes)
        return np.where(is_moved, cells, np.where(passes, np.inf, -np.inf))

    def stands_in(self, sql: str) -> bool:
        """Tell whether a condition in SQL has this number and names these columns."""
        return abs(self.value) in map(float, _NUMBER.findall(sql)) and all(
            name.casefold() in sql.casefold() for name in self.attribute.columns
        )

    def depths(self, cells: Floats, values: Floats) -> Ints:
        """Count how many of some `values`, from loose to tight, each cell of `column` passes."""
        return np.searchsorted(self.sign * values, cells, "right" if self.is_closed else "left")

    def values(self, cells: Floats, widest: float) -> Floats:
        """Return today's value and round ones, from loose to tight, given cells of `column`.

        The loosest lets about `widest` times as many of the rows pass.
        """
        cells, own = np.sort(cells[np.isfinite(cells)]), self.sign * self.value
        if len(cells) < 2:
            return np.array([self.value])
        edge = logit(1 - 1 / (len(cells) + 1))
        now = np.clip(logit(np.mean(cells >= own)), -edge, edge)
        top, bottom = (
            min(now + math.log(widest), edge),
            max(min(now, 0) + math.log(_NARROWEST), -edge),
        )
        odds = np.linspace(top, bottom, min(int((top - bottom) / _STEP) + 2, _MOST_VALUES))
        ends = np.unique(np.quantile(cells, 1 - expit(odds), method="nearest"))
        is_whole = self.inside is None and not (cells % 1).any()
        found = {roundest(*pair, is_whole) for pair in pairwise(ends)}
        found |= set(ends.tolist()) if is_whole and np.ptp(ends) < _MOST_VALUES else set()
        if self.inside is not None:  # The sign before the number is no part of it.
            found = {each for each in found if self.sign * each > 0}
        if widest <= 1:
            found = {each for each in found if each > own}
        return self.sign * np.array(sorted({own, *found})) + 0.0

    def moved(self, condition: Condition, value: float) -> tuple[Condition, Attribute]:
        """Return the condition, in which another threshold may have moved, with a new value."""
        if self.inside is None:
            end: Any = {"low" if self.sign > 0 else "high": value}
            intervals = [each._replace(**end) for each in condition.as_intervals()]
            options: Any = {"missing": condition.missing, "dtype": condition.dtype}
            return Condition(condition.attribute, "within", intervals, **options), self.attribute
        name, expression = self.attribute.name, self.attribute.expression or ""
        expression = _with_number(expression, self.value, value)
        name = expression if name.isidentifier() else _with_number(name, self.value, value)
        operator = "not in" if condition.negated else "in"
        return (
            Condition(name, operator, condition.values, missing=condition.missing),
            replace(self.attribute, name=name, expression=expression),
        )


def thresholds_of(
    condition: Condition, attribute: Attribute, data: Dataset, barred: Collection[str]
) -> Iterator[Threshold]:
    """Yield a condition's thresholds. Dates, lists of values and `barred` columns have none."""
    if attribute.dtype in TIMES or set(attribute.columns) <= set(barred):
        return
    if attribute.kind == "numeric" and len(condition.intervals or ()) == 1:
        ((low, high, low_open, high_open),) = condition.as_intervals()
        for value, sign, is_open in (low, 1, low_open), (high, -1, high_open):
            if math.isfinite(value):
                yield Threshold(condition, attribute, value, sign, not is_open)
    elif (
        attribute.expression
        and attribute.values == (False, True)
        and len(condition.values or ()) == 1
    ):
        with suppress(RulePruneError):  # Dates and text have no difference that is a number.
            yield from _inside(condition, attribute, data)


def _inside(condition: Condition, attribute: Attribute, data: Dataset) -> Iterator[Threshold]:
    """Yield the first factor or term of a comparison, such as the 3 of ``amount > 3 * usual``."""
    from sqlglot import exp  # Slow to import.

    from ruleprune.core.expressions import expression_tree, first_reading, readings

    expression = attribute.expression or ""
    tree = expression_tree(first_reading(expression) or "").unnest()
    if not isinstance(tree, exp.GT | exp.GTE | exp.LT | exp.LTE):
        return
    # A sheet's comparison allows for rounding by LEAST(..., 1e-3), which repeats its numbers.
    tree, texts = tree.copy(), [*readings(expression)]
    for slack in list(tree.find_all(exp.Anonymous)):
        if re.fullmatch(r"LEAST\(1e-15 .*, 1e-3\)", slack.sql()):
            slack.replace(exp.Literal.number(0))
            texts = [tree.sql("duckdb")]
    texts += [attribute.name] * (not attribute.name.isidentifier())
    for literal in tree.find_all(exp.Literal, bfs=False):
        node = literal.parent
        while isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Paren):
            node = node.parent
        if not (node is tree and literal.is_number and (value := float(literal.name))):
            continue
        if any(sum(float(each) == value for each in _NUMBER.findall(text)) != 1 for text in texts):
            continue
        # The difference of the two sides is linear in the number, so two trials tell all.
        left, right = (each.sql("duckdb") for each in (tree.this, tree.expression))
        at_zero, at_one = (
            Attribute(text, expression=text)
            for number in (0, 1)
            for text in [
                f"({_with_number(left, value, number)}) - ({_with_number(right, value, number)})"
            ]
        )
        rises = pd.Series(data.column(at_one) - data.column(at_zero)).mean() > 0
        found = Threshold(condition, attribute, value, 1, False, (at_zero, at_one))
        is_wanted = bool(attribute.values[_wanted(found)])
        is_greater = isinstance(tree, exp.GT | exp.GTE) == is_wanted
        is_closed = isinstance(tree, exp.GTE | exp.LTE) == is_wanted
        yield replace(found, sign=-1 if rises == is_greater else 1, is_closed=is_closed)
        return


def _wanted(threshold: Threshold) -> int:
    """Return the truth value, as 0 or 1, that passes a condition on a comparison."""
    return int(any(threshold.condition.values or ()) != threshold.condition.negated)


def _with_number(text: str, old: float, new: float) -> str:
    written = np.format_float_positional(new, trim="-")
    return _NUMBER.sub(lambda found: written if float(found[0]) == old else found[0], text)


def roundest(low: float, high: float, is_whole: bool = False) -> float:
    """Return a number of ``(low, high]`` on the coarsest of the grids 100, 50, 10, 5 and so on."""
    first = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(first, first - 16, -1):
        for step in 10.0**power, 10.0**power / 2:
            number = round(math.floor(high / step + 1e-9) * step, 1 - power)
            if low < number <= high and not (is_whole and number % 1):
                return number
    return high


def n_digits(values: Floats) -> Floats:
    """Count each number's significant digits; a last 5 counts for half."""
    digits = [f"{abs(value):e}".partition("e")[0].replace(".", "").rstrip("0") for value in values]
    return np.array([max(len(each) - each.endswith("5") / 2, 1) for each in digits])
