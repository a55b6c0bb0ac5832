"""Moving a book's thresholds, so that it catches more within a budget of alerts.

Each alert is charged a penalty, and each threshold in turn takes the value with the most profit:
the value caught less the penalties. The penalty is raised until the book about fits the budget.
That runs on a sample with all the positive rows. Single moves on all rows then make it fit exactly.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ruleprune.core.builder import object_column
from ruleprune.core.dataset import Dataset
from ruleprune.core.packed import pack_bodies
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, matcher_of, packed, replaced
from ruleprune.engine.arrays import Bools, Floats, Ints, positions_of
from ruleprune.engine.bits import unpack
from ruleprune.logic.actions import PASS, Actions, has_points, points_needed
from ruleprune.pruning.books.budgets import (
    ROUNDING,
    Periods,
    Scope,
    alerts_in_all,
    positive_values,
    thinned,
)
from ruleprune.pruning.books.thresholds import Threshold, n_digits, thresholds_of
from ruleprune.text.rendering import condition_text

_SAMPLE_ROWS = 60_000
# What a change, each further digit of its number, and a rule must earn, in mean positive rows.
_CHANGE_COST, _DIGIT_COST, _RULE_COST = 0.5, 0.25, 1.0
_LEAST_PENALTY = 0.1
_LEAST_WIDENING = 4
_N_PENALTIES, _MOST_SWEEPS, _MOST_MOVES = 7, 5, 200


@dataclass(eq=False)
class _Dial:
    """A threshold of a rule, which now has the value ``values[at]``.

    It moves at once in all the `alternatives` that have it: the 5 of ``(a OR b) AND c > 5`` is one.
    """

    threshold: Threshold
    alternatives: list[int]
    may_move: bool
    values: Floats = field(init=False)
    costs: Floats = field(init=False)
    start: int = 0
    at: int = 0
    depths: Ints = field(init=False)


@dataclass(eq=False)
class _Tunable:
    """A rule, and the `rows` on which it could fire.

    `fixed` tells, for each alternative, which of those meet its conditions without thresholds.
    """

    position: int
    rule: Rule
    points: float
    dials: list[_Dial]
    may_go: bool
    is_on: bool = True
    rows: Ints = field(init=False)
    fixed: Bools = field(init=False)

    def passing(self, but: _Dial | None = None) -> Bools:
        """Tell, alternatives by rows, where the conditions hold."""
        passes = self.fixed.copy()
        for dial in self.dials:
            if dial is not but:
                passes[dial.alternatives] &= dial.depths > dial.at
        return passes

    def fires(self) -> Bools:
        return np.logical_or.reduce(self.passing())


class _Move(NamedTuple):
    """A new place for a dial or, without one, switching the rule off; and what that changes."""

    tunable: _Tunable
    dial: _Dial | None
    at: int
    alerts: float
    value: float


class _Tuner:
    """A book on some rows, as totals that flag from a cut-off upwards.

    In a list, each rule that differs from the fallback has one point, for or against.
    """

    def __init__(
        self, book: RuleSet, actions: Actions, tunables: list[_Tunable], data: Dataset
    ) -> None:
        assert actions.positive is not None
        self.tunables = tunables
        self.weights = data.weights_or_ones * 1.0
        self.values = positive_values(data, actions.positive)
        n_positive = (self.weights * (data.labels == actions.positive)).sum()
        self.mean_value = self.values.sum() / (n_positive or 1)
        self.cutoff: Any = 1.0 * (actions.codes[-1] == PASS)
        self.actions, self.are_points = actions, has_points(book)
        overriding = np.full(len(data), len(book))
        place = np.argsort(packed(book).order)
        if self.are_points:
            self.cutoff = points_needed(book) - 1e-9
        elif len(others := np.flatnonzero(_like_fallback(actions))):
            order = np.argsort(place[others])
            first = matcher_of(book[others], data).first_hits(order)
            overriding = np.append(place[others], len(book))[first]
        columns: dict[Any, Floats] = {}
        for each, fixed in zip(tunables, _fixed_rows(book, tunables, data), strict=True):
            # Only rows that pass the loosest values can matter.
            cells = []
            for dial in each.dials:
                threshold = dial.threshold
                key: Any = threshold.attribute, threshold.sign, threshold.condition.missing
                if threshold.inside:
                    key = threshold.condition
                if key not in columns:
                    columns[key] = threshold.column(data)
                cells.append(columns[key])
                fixed[dial.alternatives] &= cells[-1] >= threshold.sign * dial.values[0]
            each.rows = np.flatnonzero(fixed.any(axis=0) & (place[each.position] < overriding))
            each.fixed = fixed[:, each.rows]
            for dial, column in zip(each.dials, cells, strict=True):
                dial.depths = dial.threshold.depths(column[each.rows], dial.values).astype(np.uint8)
        self.totals = np.zeros(len(data))
        self.recount()

    def recount(self) -> None:
        self.totals[:] = 0
        for each in self.tunables:
            self._add(each, 1)

    def _add(self, tunable: _Tunable, sign: int) -> None:
        if tunable.is_on:
            self.totals[tunable.rows[tunable.fires()]] += sign * tunable.points

    @property
    def flagged(self) -> Bools:
        return self.totals >= self.cutoff

    def _tipped(self, tunable: _Tunable) -> Ints:
        """Return those of a rule's rows that it would turn, while it is out of the totals."""
        totals = self.totals[tunable.rows]
        return np.flatnonzero((totals >= self.cutoff) != (totals + tunable.points >= self.cutoff))

    def _by_value(self, tunable: _Tunable, dial: _Dial, tipped: Ints, weights: Floats) -> Floats:
        """Return what each value of a dial would add to the alerts and the value, and its noise."""
        passes = tunable.passing(but=dial)[:, tipped]
        own = passes[dial.alternatives].any(axis=0)
        passes[dial.alternatives] = False
        tipped = tipped[own & ~passes.any(axis=0)]
        rows, size = tunable.rows[tipped], len(dial.values) + 1
        quantities = (
            weights[rows],
            self.values[rows],
            self.values[rows] ** 2 / self.weights[rows].clip(1),
        )
        sums = np.array([np.bincount(dial.depths[tipped], each, size) for each in quantities])
        passing = sums[:, :0:-1].cumsum(axis=1)[:, ::-1]
        alerts, value, squares = (passing - passing[:, [dial.at]]) * np.sign(tunable.points)
        # Value that is gained must be more than one standard error, so never a single row.
        return np.array([alerts, value, np.sqrt(squares.clip(0))])

    def _profit(self, tunable: _Tunable, tipped: Ints, penalty: float) -> float:
        rows = tunable.rows[tipped[tunable.fires()[tipped]]]
        profit = (self.values[rows] - penalty * self.weights[rows]).sum() * np.sign(tunable.points)
        costs = _RULE_COST + sum(dial.costs[dial.at] for dial in tunable.dials)
        return profit - self.mean_value * costs

    def ascend(self, penalty: float, max_rules: int, max_conditions: int) -> None:
        """From the book as it was, give each rule in turn its best values, until none moves."""
        for each in self.tunables:
            each.is_on = True
            for dial in each.dials:
                dial.at = dial.start
        self.recount()
        # The narrow rules go first, so that of rules that cover each other a wide one is left.
        candidates = sorted(self.tunables, key=lambda each: each.fires().sum())
        if self.are_points:  # A rule's points may only pay once those beside it are sharper.
            for each in candidates:
                self._improve(each, penalty, may_go=False)
        for _ in range(_MOST_SWEEPS):
            if not sum(self._improve(each, penalty) for each in candidates):
                break
        while True:
            live = [each for each in self.tunables if each.is_on]
            is_small = (
                len(live) <= max_rules and sum(len(each.rule) for each in live) <= max_conditions
            )
            if is_small or not (free := [each for each in live if each.may_go]):
                return
            self.switch_off(min(free, key=lambda each: self._profit_of_live(each, penalty)))
            for each in live:
                if each.is_on:
                    self._improve(each, penalty)

    def _improve(self, tunable: _Tunable, penalty: float, may_go: bool = True) -> bool:
        """Give a rule's dials their best values, and tell whether the book has changed."""
        self._add(tunable, -1)
        before, tipped = (
            [tunable.is_on, *(dial.at for dial in tunable.dials)],
            self._tipped(tunable),
        )
        for dial in tunable.dials * min(len(tunable.dials), 2):
            alerts, value, noise = self._by_value(tunable, dial, tipped, self.weights)
            dial.at = int(
                np.argmax(value - noise - penalty * alerts - self.mean_value * dial.costs)
            )
        tunable.is_on = (
            not (may_go and tunable.may_go) or self._profit(tunable, tipped, penalty) > 0
        )
        self._add(tunable, 1)
        after = [tunable.is_on, *(dial.at for dial in tunable.dials)]
        return bool(before[0] or after[0]) and before != after

    def _profit_of_live(self, tunable: _Tunable, penalty: float) -> float:
        self._add(tunable, -1)
        profit = self._profit(tunable, self._tipped(tunable), penalty)
        self._add(tunable, 1)
        return profit

    def switch_off(self, tunable: _Tunable) -> None:
        self._add(tunable, -1)
        tunable.is_on = False

    def fit(self, periods: Periods, budget: Floats, penalty: float) -> None:
        """Tighten what loses least until the budget holds; then loosen what pays and fits."""
        for _ in range(_MOST_MOVES):
            excess, is_over = self._excess(periods, budget)
            moves = [move for move in self._moves(self.weights * is_over, None) if move.alerts < 0]
            if not (excess and moves):
                break
            # Alerts that are saved beyond the excess count for nothing.
            risk = self.mean_value * _DIGIT_COST
            self._make(max(moves, key=lambda m: min(-m.alerts, excess) / (risk + max(-m.value, 0))))
        for _ in range(_MOST_MOVES):
            room = alerts_in_all(budget) - self.weights @ self.flagged
            moves = [move for move in self._moves(self.weights, penalty) if move.alerts <= room]
            for move in sorted(moves, key=lambda move: -move.value)[:10]:
                assert move.dial is not None
                back = move._replace(at=move.dial.at)
                self._make(move)
                if not self._excess(periods, budget)[0]:
                    break
                self._make(back)
            else:
                return

    def _moves(self, weights: Floats, penalty: float | None) -> Iterator[_Move]:
        """Yield the moves that gain value at a penalty, or without one, every move."""
        for each in [each for each in self.tunables if each.is_on]:
            self._add(each, -1)
            tipped = self._tipped(each)
            self._add(each, 1)
            for dial in each.dials:
                alerts, value, noise = self._by_value(each, dial, tipped, weights)
                cost = self.mean_value * (dial.costs - dial.costs[dial.at])
                pays = (value > 0) & (value - noise - (penalty or 0) * alerts > cost)
                for at in np.flatnonzero(pays | (penalty is None)).tolist():
                    yield _Move(each, dial, at, alerts[at], value[at])
            if each.may_go and penalty is None:
                rows = each.rows[tipped[each.fires()[tipped]]]
                yield _Move(each, None, 0, -weights[rows].sum(), -self.values[rows].sum())

    def _make(self, move: _Move) -> None:
        self._add(move.tunable, -1)
        if move.dial is None:
            move.tunable.is_on = False
        else:
            move.dial.at = move.at
        self._add(move.tunable, 1)

    def _excess(self, periods: Periods, budget: Floats) -> tuple[float, Bools]:
        """Count the alerts past the budgets, and tell which rows would count towards those."""
        taken = self.flagged * 1
        if (
            np.isinf(budget[PASS]).all() and not self.are_points and self.cutoff == 1
        ):  # A list with a budget for each action.
            for each in reversed(self.tunables):
                taken[each.rows[each.fires() & each.is_on]] = self.actions.codes[each.position]
        else:
            overall = np.minimum(budget[PASS], budget[PASS + 1 :].sum(axis=0))
            budget = np.array([overall, overall + np.inf])
        over = (periods.load(taken, len(budget)) - budget * ROUNDING).clip(0)
        return over.sum(), (over[PASS, periods.keys] > 0) | (over[taken, periods.keys] > 0)


def _like_fallback(actions: Actions) -> Bools:
    return (actions.codes[:-1] == PASS) == (actions.codes[-1] == PASS)


def _fixed_rows(book: RuleSet, tunables: list[_Tunable], data: Dataset) -> Iterator[Bools]:
    """Yield for each rule, alternatives by rows, where its conditions without thresholds hold."""
    bodies = []
    for each in tunables:
        for at, conditions in enumerate(each.rule.alternatives):
            moving = [d.threshold.condition.attribute for d in each.dials if at in d.alternatives]
            bodies.append([test for test in conditions if test.attribute not in moving])
    rules = RuleSet([Rule(body, book.classes[0]) for body in bodies], book.schema)
    bitsets, begin = matcher_of(rules, data).bitsets(), 0
    for each in tunables:
        end = begin + len(each.rule.alternatives)
        yield unpack(bitsets[begin:end], len(data))
        begin = end


def _tunables(
    book: RuleSet,
    actions: Actions,
    scope: Scope,
    sample: Dataset,
    alerts: float,
    barred: Collection[str],
) -> list[_Tunable]:
    """Return the rules whose thresholds can move, in the order in which they are asked."""
    arrays, rules, is_list = packed(book), list(book), not has_points(book)
    stays, points = np.zeros(len(book), bool), arrays.weights_or_ones
    if is_list:
        stays, points = _like_fallback(actions), np.where(actions.codes[:-1] == PASS, -1.0, 1.0)
    # An allow rule, or one with negative points, can only go in the choice that follows.
    must_stay = scope.pinned | (points < 0)
    is_in = ~stays & (scope.admitted | scope.pinned | (must_stay & is_list))
    tunables = [
        _Tunable(at, rules[at], points[at], [], may_go=not must_stay[at])
        for at in arrays.order.tolist()
        if is_in[at]
    ]
    for each in tunables:
        if not scope.pinned[each.position]:
            each.dials = _dials(each.rule, book, sample, barred)
    _fix_borders(tunables)
    covered, place = matcher_of(book, sample).covered(), np.argsort(arrays.order)
    last_staying = place[stays].max(initial=-1)
    for each, fixed in zip(tunables, _fixed_rows(book, tunables, sample), strict=True):
        widest = max(_LEAST_WIDENING, 2 * alerts / max(covered[each.position], 1))
        # No row that a rule allows may be flagged: not by a wider rule before it, nor by its
        # being made narrower.
        guards = is_list and not scope.drop_allow
        if guards and each.points > 0 and place[each.position] < last_staying:
            widest = 1
        for dial in each.dials:
            threshold = dial.threshold
            dial.values = np.array([threshold.value])
            if dial.may_move:
                cells = threshold.column(sample)[fixed[dial.alternatives].any(axis=0)]
                dial.values = threshold.values(cells, widest)
            dial.at = dial.start = int(np.argmax(dial.values == threshold.value))
            if guards and each.points < 0:
                dial.values = dial.values[: dial.start + 1]
            dial.costs = _CHANGE_COST + _DIGIT_COST * (n_digits(dial.values) - 1)
            dial.costs[dial.start] = 0
    return tunables


def _dials(rule: Rule, book: RuleSet, sample: Dataset, barred: Collection[str]) -> list[_Dial]:
    dials: dict[Hashable, _Dial] = {}
    for at, conditions in enumerate(rule.alternatives):
        for test in conditions:
            for found in thresholds_of(test, book.schema[test.attribute], sample, barred):
                # The WHERE of a query holds for all its rules, and cannot move for one.
                may_move = not found.stands_in(rule.meta.get("scope", ""))
                dial = dials.setdefault((_side(found), test.missing), _Dial(found, [], may_move))
                dial.alternatives.append(at)
    return list(dials.values())


def _side(end: Threshold, is_own: bool = True) -> Hashable:
    """Return a key for the values that pass a threshold, or else for those that do not."""
    return end.attribute.name, end.value, (end.sign > 0) == is_own, end.is_closed == is_own


def _fix_borders(tunables: list[_Tunable]) -> None:
    """Hold the dials at which two bands meet, such as the 20 of ``10 <= x < 20`` and ``x >= 20``.

    Moved for one of the two, it would leave a gap between them, or count some rows twice.
    """
    names = [{test.attribute for test in each.rule.conditions} for each in tunables]
    having = defaultdict(set)
    for at, each in enumerate(tunables):
        for dial in each.dials:
            having[_side(dial.threshold)].add(at)
    for at, each in enumerate(tunables):
        for dial in each.dials:
            # Rules that test different things meet only by chance.
            others = [names[other] for other in having[_side(dial.threshold, is_own=False)]]
            if any(names[at] <= other or other <= names[at] for other in others):
                dial.may_move = False


def retuned(
    book: RuleSet,
    actions: Actions,
    periods: Periods,
    scope: Scope,
    budget: Floats,
    barred: Collection[str],
) -> tuple[RuleSet, Bools]:
    """Return the book with other thresholds, and which of its rules are worth their alerts.

    The others keep their thresholds. So do pinned rules, and tests of the `barred` columns.
    """
    assert actions.positive is not None
    data, alerts = periods.data, alerts_in_all(budget)
    sample = thinned(data, actions.positive, _SAMPLE_ROWS)
    tunables = _tunables(book, actions, scope, sample, alerts, barred)
    tuner = _Tuner(book, actions, tunables, sample)
    is_live = np.zeros(len(book), bool) if has_points(book) else _like_fallback(actions)
    if not (tunables and tuner.values.any()):
        return book, np.ones(len(book), bool)
    room = scope.max_rules - len(book[is_live]), scope.max_conditions - book[is_live].n_conditions

    # Even with alerts to spare, one must earn more than an alert at random, and a part of the mean.
    mean = min(tuner.values.sum() / max(alerts, 1), tuner.mean_value)
    low = lowest = max(tuner.values.sum() / tuner.weights.sum(), _LEAST_PENALTY * mean)
    high = (tuner.values / tuner.weights).max()
    # Bisect to just under the penalty that fits: it is easier to trim a book than to fill one up.
    tuner.ascend(low, *room)
    if tuner.weights @ tuner.flagged > alerts:
        for _ in range(_N_PENALTIES):
            tuner.ascend(penalty := np.sqrt(low * high), *room)
            low, high = (
                (penalty, high) if tuner.weights @ tuner.flagged > alerts else (low, penalty)
            )
        tuner.ascend(low, *room)
    live = [each for each in tunables if each.is_on]
    _Tuner(book, actions, live, data).fit(periods, budget, lowest)
    live = [each for each in live if each.is_on]
    is_live[[each.position for each in live]] = True
    if has_points(book) or _like_fallback(actions).any():
        return _rewritten(book, live), is_live
    # Where the book has a rule that says just the same, that one stays and none is changed.
    there = {(each.rule, actions.codes[each.position]): each.position for each in tunables}
    for each, rule in zip(live[:], _rewritten(book, live)[[e.position for e in live]], strict=True):
        at = there.get((rule, actions.codes[each.position]), each.position)
        if not is_live[at]:
            live.remove(each)
            is_live[[each.position, at]] = False, True
    return _rewritten(book, live), is_live


def _rewritten(book: RuleSet, tunables: list[_Tunable]) -> RuleSet:
    """Return the book with the dials' values."""
    rules, attributes = list(book), {each.name: each for each in book.schema.attributes}
    for each in tunables:
        bodies = [{test.attribute: test for test in tests} for tests in each.rule.alternatives]
        for dial in each.dials:
            name, value = dial.threshold.attribute.name, float(dial.values[dial.at])
            for at in dial.alternatives if dial.at != dial.start else ():
                bodies[at][name], attribute = dial.threshold.moved(bodies[at][name], value)
                attributes.setdefault(attribute.name, attribute)
        conditions: Any = [list(body.values()) for body in bodies]
        if (rule := replace(each.rule, conditions=conditions)) != each.rule:
            # The author's words stay, for `like=` to edit, but no longer say what the rule does.
            mark = {"retuned": "yes"} if "condition" in rule.meta else {}
            rules[each.position] = replace(rule, meta={**rule.meta, **mark})
    schema = replace(book.schema, attributes=tuple(attributes.values()))
    tuned = pack_bodies([rule.alternatives for rule in rules], schema)
    return replaced(book, schema=schema, bodies=tuned, meta=object_column([r.meta for r in rules]))


def changes(before: RuleSet, after: RuleSet) -> dict[int, str]:
    """Word, by id, how the conditions of each rule that is left have changed."""

    def words(rule: Rule, other: Rule, rules: RuleSet) -> str:
        tests = [test for test in rule.conditions if test not in other.conditions]
        return " and ".join(condition_text(test, rules.schema[test.attribute]) for test in tests)

    old = before[positions_of(after.ids, before.ids)]
    return {
        int(new.id or 0): f"{words(rule, new, before)} became {words(new, rule, after)}"
        for rule, new in zip(old, after, strict=True)
        if rule != new
    }
