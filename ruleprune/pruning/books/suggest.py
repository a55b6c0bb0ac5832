"""New rules for what a book misses: grown on the earlier rows, and judged on the later ones."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any

import numpy as np
from scipy.special import expit, xlogy

from ruleprune.core.condition import Condition
from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table, infer_attribute
from ruleprune.core.measures.statistics import upper_tail
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, decide, require_rule_set
from ruleprune.core.scan import Scan
from ruleprune.core.schema import Attribute, Schema
from ruleprune.core.times import TIMES
from ruleprune.engine.arrays import Bools, Floats, Ints, positions_of
from ruleprune.errors import RulePruneError, check_count, suggestion
from ruleprune.logic.actions import PASS, Actions, alert_class
from ruleprune.metrics.holdout import later_rows
from ruleprune.pruning.books.budgets import Periods, Scope, allowed_alerts, positive_values, thinned
from ruleprune.pruning.books.lists import ListSearch
from ruleprune.pruning.books.retuning import retuned
from ruleprune.pruning.books.thresholds import passing_columns, roundest, time_columns
from ruleprune.search.rows import identifiers

_LATER_ROWS = 0.3
_USUAL_BUDGET = 0.1  # Of the book's own alerts.
_LEAST_BUDGET = 0.002  # Of the rows.
_SAMPLE_ROWS = 50_000
_BEAM, _MOST_VALUES, _LEAST_CAUGHT = 12, 50, 3
_SHARES = expit(np.linspace(-7, 7, 57))  # Quantiles that are finest in the tails.
_LEVEL = 0.05


def suggest(
    rules: RuleSet,
    X: Table,
    y: Labels = None,
    *,
    max_rules: int = 3,
    max_alerts: float | None = None,
    max_length: int = 3,
    value: Any = None,
    period: str | None = None,
    forbid: Collection[str] | str = (),
    positive: Hashable | None = None,
    sample_weight: Any = None,
) -> RuleSet:
    """Return a few new rules for the positive rows that a book lets pass.

    The rules are grown on the earlier 70% of the rows, and one is offered only if it also does
    better than chance on the later ones; so there may be none. Its ``meta`` has the further alerts
    there, ``later_alerts``, and the positive ones, ``later_caught``. They are meant to go after the
    book's own rules, as `merge` puts them, so rows that a rule allows count for nothing. They use
    any column and any of the book's expressions, but no identifier or time.

    Parameters
    ----------
    rules : RuleSet
    X, y : table and classes
    max_rules, max_length : int
        The most rules, and the most conditions of each.
    max_alerts : float or int, optional
        The most further alerts, as a share of the rows or a count. By default, a tenth as many as
        the book raises, or 0.2% of the rows if that is more.
    value : array of float, or str, optional
        What each row is worth, such as its amount.
    period : str, optional
        The column that orders the rows in time. By default it is the first that holds dates and,
        without one, the rows are taken to be in order.
    forbid : list of str
        Columns that no rule may use.
    positive, sample_weight
        As for `audit`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"amount": [20, 950, 30, 40] * 50, "tries": [0, 0, 7, 1] * 50})
    >>> book = RuleSet([Rule([Condition("amount", ">", 900)], 1)], default=0)
    >>> list(suggest(book, X, [0, 1, 1, 0] * 50, max_alerts=0.3))
    [IF tries > 5 THEN class = 1]
    """
    require_rule_set(rules, "suggest")
    check_count("max_rules", max_rules)
    check_count("max_length", max_length)
    if isinstance(X, Scan):
        raise RulePruneError("suggest needs the rows in memory. Give a table, or a part of one.")
    data = Dataset.labelled(rules.schema, X, y, sample_weight).with_values(value, X, sample_weight)
    label = alert_class(rules, positive, data.classes)
    if len(data.classes) < 2:
        raise RulePruneError("the rows are all of one class. Give some of the other too.")
    is_later = _later_rows(data, period)

    # Only rows that no rule of the book decides are left for a rule at its end.
    deciding = decide(rules, data).deciding
    passes = Actions.of(rules, label).on_rows(rules, data) == PASS
    is_open = passes if deciding is None else passes & (deciding < 0)
    weights = data.weights_or_ones
    if max_alerts is None:
        max_alerts = max(_USUAL_BUDGET * np.average(~passes, weights=weights), _LEAST_BUDGET)
    budget = allowed_alerts(
        max_alerts, ("allow", "flag"), np.array([weights.sum()]), np.zeros((2, 1))
    )

    schema = _usable_schema(rules, data, period, [forbid] if isinstance(forbid, str) else forbid)
    data = data.under(replace(schema, positive=data.classes[label]))
    earlier, later = data.take(is_open & ~is_later), data.take(is_open & is_later)
    found = _as_list([], data, rules)
    if (earlier.labels == label).sum() < _LEAST_CAUGHT or not len(later):
        return found
    grown = _Grower(thinned(earlier, label, _SAMPLE_ROWS), label).rules(
        2 * max_rules + 1, max_length
    )
    found = _as_list([Rule(body, data.classes[label]) for body in grown], data, rules)
    if len(found):
        share = np.average(~is_later, weights=weights)
        found = _holding_up(_fitted(found, earlier, budget * share, max_rules), later, label)
    if len(found):
        scope, periods = _whole(found, max_rules), Periods.of(data.take(is_open), None, "day")
        search = ListSearch(found, Actions.of(found, label), periods, scope)
        found = search.best(budget, max_rules, np.random.default_rng(0))
    return _as_list(list(_described(found, later, label, rules)), data, rules).with_stats(
        data.take(is_open)
    )


def _later_rows(data: Dataset, period: str | None) -> Bools:
    if period is not None and period not in data.names:
        raise RulePruneError(
            f"period names {period!r}, which is no column. {suggestion(period, data.names)}"
        )
    period = period or next(iter(time_columns(data)), None)
    if period is None:
        return np.arange(len(data)) >= (1 - _LATER_ROWS) * len(data)
    return later_rows(data.X, period, 1 - _LATER_ROWS)


def _usable_schema(
    rules: RuleSet, data: Dataset, period: str | None, forbid: Collection[str]
) -> Schema:
    """Return the columns and the book's expressions that a new rule may test."""
    for name in set(forbid) - set(data.names):
        raise RulePruneError(
            f"forbid names {name!r}, which is no column. {suggestion(name, data.names)}"
        )
    barred = {*forbid, *passing_columns(data, data.names, period), rules.schema.target}
    attributes = [infer_attribute(name, data.X[name]) for name in data.names if name not in barred]
    attributes += [
        each
        for each in map(rules.schema.__getitem__, rules.attributes)
        if each.expression and each.name not in data.names and barred.isdisjoint(each.columns)
    ]
    schema = Schema(
        [a for a in attributes if a.dtype not in TIMES], data.classes, rules.schema.target
    )
    keys = identifiers(data.under(schema), schema.names)
    return replace(schema, attributes=tuple(a for a in schema.attributes if a.name not in keys))


def _as_list(listed: list[Rule], data: Dataset, book: RuleSet) -> RuleSet:
    others = [each for each in data.classes if each != data.schema.positive]
    return RuleSet(
        listed, data.schema, default=book.default if book.default in others else others[0]
    )


def _whole(rules: RuleSet, max_rules: int) -> Scope:
    nothing = np.zeros(len(rules), bool)
    return Scope(nothing, ~nothing, max_rules, rules.n_conditions, False)


def _fitted(found: RuleSet, earlier: Dataset, budget: Floats, max_rules: int) -> RuleSet:
    """Return those of the rules that are worth their alerts, with thresholds to suit the budget."""
    actions = Actions.of(found, found.classes.index(found.positive))
    periods = Periods.of(earlier, None, "day")
    tuned, is_live = retuned(found, actions, periods, _whole(found, max_rules), budget, ())
    return tuned[is_live]


def _holding_up(found: RuleSet, later: Dataset, label: int) -> RuleSet:
    """Keep the rules whose later rows are more often positive than chance, by Fisher's test."""
    counted = found.with_stats(later.with_weights(None))
    n_positive = np.full(len(found), float((later.labels == label).sum()))
    hits, rows = counted.support.astype(float), counted.covered.astype(float)
    p = upper_tail(hits, rows - hits, n_positive, len(later) - n_positive)
    return found[p * len(found) <= _LEVEL]


def _described(found: RuleSet, later: Dataset, label: int, book: RuleSet) -> Iterator[Rule]:
    """Name the rules, and note what each adds on the later rows."""
    taken = {*book.names, *book.shadow.names}
    names = (name for number in count(1) if (name := f"suggested {number}") not in taken)
    deciding, weights = decide(found, later).deciding, later.weights_or_ones
    for at, rule in enumerate(found):
        rows = deciding == at
        meta = {
            "later_alerts": weights[rows].sum().item(),
            "later_caught": weights[rows & (later.labels == label)].sum().item(),
        }
        if later.values is not None:
            meta["later_value"] = round(positive_values(later, label)[rows].sum().item(), 2)
        yield replace(rule, id=at, name=next(names), meta=meta)


@dataclass(frozen=True, eq=False)
class _Column:
    """An attribute's rows as `codes`: a value's position, or how many of the `cuts` it is above."""

    attribute: Attribute
    codes: Ints
    cuts: Any

    @classmethod
    def of(cls, attribute: Attribute, data: Dataset) -> "_Column":
        cells = data.column(attribute)
        known = cells[np.isfinite(cells)]
        if attribute.kind == "nominal" or len(np.unique(known)) < 2:
            common = np.argsort(-np.bincount(known[known >= 0].astype(int)))[:_MOST_VALUES]
            cuts = common if attribute.kind == "nominal" else common[:0]
            codes = positions_of(cells, cuts.astype(float)) % (len(cuts) + 1)
            return cls(attribute, codes, cuts)
        ends = np.unique(np.quantile(known, _SHARES, method="nearest"))
        is_whole = not (known % 1).any()
        # Each cut is round, at least one end and below the next.
        cuts = np.array([-roundest(-high, -low, is_whole) + 0.0 for low, high in pairwise(ends)])
        return cls(
            attribute, np.where(np.isnan(cells), len(cuts) + 1, np.searchsorted(cuts, cells)), cuts
        )

    def sums(self, rows: Ints, quantity: Floats) -> Floats:
        """Sum a quantity of some rows over those that pass each test."""
        sums = np.bincount(self.codes[rows], quantity, len(self.cuts) + 2)
        if self.attribute.kind == "nominal":
            return sums[: len(self.cuts)]
        below = sums[:-1].cumsum()
        return np.append(below[:-1], below[-1] - below[:-1])

    def test(self, number: int) -> tuple[Condition, Bools]:
        """Return one of the tests of `sums`, and the rows that pass it."""
        attribute, (is_above, at) = self.attribute, divmod(number, len(self.cuts))
        if attribute.kind == "nominal":
            return attribute.condition("=", attribute.values[self.cuts[at]]), self.codes == at
        cut = attribute.values[int(self.cuts[at])] if attribute.values else self.cuts[at]
        if is_above:
            return attribute.condition(">", cut), (at < self.codes) & (self.codes <= len(self.cuts))
        return attribute.condition("<=", cut), self.codes <= at


class _Grower:
    """Sequential covering: each rule comes from a beam search on the rows that no earlier one has.

    A rule's score is the log-likelihood that it adds to a constant rate of positive rows. Each
    condition is charged the logarithm of the number of tests, which chance alone could earn.
    """

    def __init__(self, data: Dataset, label: int) -> None:
        self._columns = [_Column.of(each, data) for each in data.schema.attributes]
        self._is_positive = data.labels == label
        # Positive rows count as one on average, so that weights do not make chance look sure.
        self._weights = data.weights_or_ones / data.weights_or_ones[self._is_positive].mean()
        self._charge = np.log(2 * sum(len(each.cuts) for each in self._columns) + 2)

    def rules(self, most: int, max_length: int) -> Iterator[list[Condition]]:
        left = np.arange(len(self._weights))
        for _ in range(most):
            body, rows = self._best(left, max_length)
            if not body:
                return
            yield body
            left = np.setdiff1d(left, rows, assume_unique=True)

    def _best(self, left: Ints, max_length: int) -> tuple[list[Condition], Ints]:
        whole = self._weights[left] @ self._is_positive[left], self._weights[left].sum()
        beam: list[tuple[list[Condition], Ints]] = [([], left)]
        best, best_score = beam[0], 0.0
        for length in range(1, max_length + 1):
            offers = []
            for parent, (_, rows) in enumerate(beam):
                weights = self._weights[rows]
                for at, column in enumerate(self._columns):
                    hits = column.sums(rows, weights * self._is_positive[rows])
                    gains = _gains(hits, column.sums(rows, weights), *whole)
                    if len(gains) and gains.max() > 0:
                        offers.append((gains.max(), parent, at, int(gains.argmax())))
            children: dict[frozenset[Condition], tuple[list[Condition], Ints]] = {}
            for gain, parent, at, number in sorted(offers, reverse=True)[:_BEAM]:
                (body, rows), (condition, passes) = beam[parent], self._columns[at].test(number)
                child = [*body, condition], rows[passes[rows]]
                children.setdefault(frozenset(child[0]), child)
                if (score := gain - length * self._charge) > best_score:
                    best, best_score = child, score
            beam = list(children.values())
        return best


def _gains(hits: Floats, rows: Floats, all_hits: float, all_rows: float) -> Floats:
    """Return the log-likelihood that each test adds, or 0 unless it finds more positive rows."""

    def likelihood(k: Any, n: Any) -> Any:
        k, others = np.maximum(k, 0), np.maximum(n - k, 0)
        return xlogy(k, k) + xlogy(others, others) - xlogy(k + others, k + others)

    split = likelihood(hits, rows) + likelihood(all_hits - hits, all_rows - rows)
    is_richer = (hits * all_rows > all_hits * rows) & (hits >= _LEAST_CAUGHT - 1e-9)
    return np.where(is_richer, split - likelihood(all_hits, all_rows), 0)
