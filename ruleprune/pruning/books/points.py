"""Pruning a book of points: rules go, the others keep their points, and the cut-off moves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from ruleprune.core.actions import total_points
from ruleprune.core.decision import as_points
from ruleprune.core.ruleset import RuleSet, matcher_of, packed, rule_set
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.errors import RulePruneError
from ruleprune.logic.actions import PASS, Actions, alert_tiers, points_needed
from ruleprune.pruning.books.budgets import (
    ROUNDING,
    Periods,
    Scope,
    alerts_in_all,
    positive_values,
    thinned,
)

_SAMPLE_ROWS = 50_000
_MOST_LEVELS = 1000  # Totals are told apart this finely while rules are compared.
_ONE_AT_A_TIME = 40  # Of more rules than these, several go in one step.
_WITHIN = 0.005  # Fewer rules are worth this share of the best catch.


class PointsSearch:
    """Backward elimination, in which each smaller book is judged at its own best cut-off.

    `now` has the alerts that the book raises today, in the layout of a budget.
    """

    def __init__(
        self, rules: RuleSet, actions: Actions, periods: Periods, scope: Scope, now: Floats
    ) -> None:
        self._now = now
        assert actions.positive is not None
        self._rules, self._actions, self._periods, self._scope = rules, actions, periods, scope
        self._values = positive_values(periods.data, actions.positive)
        self.smallest = rules[scope.pinned]
        if not scope.holds(self.smallest):
            raise RulePruneError("the pinned rules have too many conditions. Raise max_conditions.")
        sample = thinned(periods.data, actions.positive, _SAMPLE_ROWS)
        self._fired = sparse.csc_array(rules.covers(sample), dtype=float)
        self._sums = np.array(
            [sample.weights_or_ones, positive_values(sample, actions.positive)], float
        )
        # Whole points are their own levels, unless the totals spread too widely.
        points = packed(rules).weights_or_ones
        span = (self._fired @ np.abs(points)).max()
        self._unit = 1.0
        if (points % 1).any() or span > _MOST_LEVELS:
            self._unit = span / _MOST_LEVELS or 1.0
        self._points = np.round(points / self._unit).astype(np.int64)
        self._paths: dict[float, list[tuple[Bools, float]]] = {}

    def best(
        self, budget: Floats, max_rules: int, rng: np.random.Generator, effort: float = 1
    ) -> RuleSet:
        """Return few rules that, at their cut-off, catch about the most within a budget."""
        # A brief search takes the order of removal from the first.
        if effort == 1 or not self._paths:
            alerts = alerts_in_all(budget)
            self._paths = {alerts: list(self._path(self._scope.pinned, alerts))}
        (path,), scope = self._paths.values(), replace(self._scope, max_rules=max_rules)
        fitting = [step for step in path if scope.holds(self._rules[step[0]])]
        most = max(gain for _, gain in fitting)
        kept = [kept for kept, gain in fitting if gain >= most - _WITHIN * abs(most)][-1]
        return self._with_cutoffs(self._rules[kept], budget)

    def bound(self, budget: Floats) -> None:
        """Give no bound: none is known."""

    def shrinking(self, tolerance: float, n_sizes: int) -> tuple[RuleSet, list[RuleSet]]:
        """Return few rules that lose at most `tolerance` at the same cut-off, and fewer still."""
        pinned, data = self._scope.pinned, self._periods.data
        if not self._scope.drop_allow:  # Without its negative points, a row might be flagged.
            pinned = pinned | (packed(self._rules).weights_or_ones < 0)
        sets = [self._rules[kept] for kept, _ in self._path(pinned, None)]
        before = self._actions.on_rows(self._rules, data)
        caught = self._values * (before != PASS)
        caught = caught if caught.any() else data.weights_or_ones * (before != PASS)
        sizes = np.bincount(before, data.weights_or_ones, len(self._actions.names))

        def loss(rules: RuleSet) -> float:
            after = self._actions.on_rows(rules, data)
            moved = (after != before) & (after != PASS)
            shares = data.weights_or_ones[moved] / np.minimum(sizes[before], sizes[after])[
                moved
            ].clip(1)
            return caught[after == PASS].sum() / (caught.sum() or 1) + shares.sum()

        # The path came from a sample, so its end is found on all rows, by bisection.
        low, high = 0, len(sets)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if loss(sets[middle]) <= tolerance + 1e-9 else (low, middle)
        places = np.unique(np.linspace(low, len(sets) - 1, n_sizes).astype(int))
        return sets[low], [sets[at] for at in places[1:]]

    def _path(self, pinned: Bools, alerts: float | None) -> Iterator[tuple[Bools, float]]:
        """Yield ever fewer rules, with their gain within `alerts`, or else at today's cut-off.

        The gain is what they catch beyond as many alerts at random, less one positive row for each
        rule, so that none stays just to use up the budget.
        """
        kept = self._scope.admitted | pinned
        by_chance = self._sums[1].sum() / self._sums[0].sum()
        n_positive = self._periods.data.weights_or_ones[self._values > 0].sum()
        rule_cost = self._values.sum() / (n_positive or 1)
        while True:
            free = np.flatnonzero(kept & ~pinned)
            *without, now = self._catches(kept, free, alerts)
            yield kept, now[0] - by_chance * now[1] - rule_cost * kept.sum()
            if not len(free):
                return
            # The rules whose loss leaves the most value go first, and of those the noisiest.
            values, rows = np.transpose(without)
            order = np.lexsort((rows, -values.round(9)))
            kept = kept.copy()
            kept[free[order[: 1 + len(free) // _ONE_AT_A_TIME * 2]]] = False

    def _catches(self, kept: Bools, free: Ints, alerts: float | None) -> Floats:
        """Return the value and the alerts without each of the `free` rules, and then with all."""
        points = self._points[free]
        totals = (self._fired @ (self._points * kept)).astype(np.int64)
        lowest = min(totals.min() - points.max(initial=0), 0)
        n_levels = max(totals.max() - points.min(initial=0), 0) - lowest + 2
        rows, rules = self._fired[:, free].tocoo().coords
        places = rules.astype(np.int64) * n_levels + totals[rows] - lowest
        size = (len(free) + 1) * n_levels

        def at_least(quantity: Floats) -> Floats:
            # Without a rule, its rows move down by its points, and all others stay.
            moved = np.bincount(places - points[rules], quantity[rows], size)
            moved -= np.bincount(places, quantity[rows], size)
            by_level = moved.reshape(-1, n_levels) + np.bincount(
                totals - lowest, quantity, n_levels
            )
            return by_level[:, ::-1].cumsum(axis=1)[:, ::-1]

        flagged, caught = map(at_least, self._sums)
        if alerts is None:
            needed = points_needed(self._rules) / self._unit
            level = np.full(len(caught), np.clip(np.ceil(needed) - lowest, 0, n_levels - 1), int)
        else:
            level = np.maximum((flagged <= alerts * ROUNDING + 1e-6).argmax(axis=1), 1 - lowest)
        chosen = np.arange(len(caught)), level
        return np.column_stack([caught[chosen], flagged[chosen]])

    def _with_cutoffs(self, rules: RuleSet, budget: Floats) -> RuleSet:
        """Give each action the lowest total that keeps to its budget, from the top down."""
        arrays, data = packed(rules), self._periods.data
        totals = total_points(arrays, matcher_of(rules, data))
        order, tiers = np.argsort(-totals, kind="stable"), alert_tiers(rules)
        cutoff = tiers[0][0]
        # A row on which nothing fires is never flagged, unless it was.
        if (needed := points_needed(rules)) > 0:
            order = order[totals[order] > cutoff - needed]
        is_overall, left, moved = np.isinf(budget[PASS + 1 :]).all(), order, dict[float, str]()
        for limit, action in reversed(tiers):
            code, is_lowest = self._actions.names.index(action, PASS + 1), limit == cutoff
            if not is_overall:
                least = self._least_total(totals, left, budget[code], limit, is_lowest)
            elif is_lowest:
                least = self._least_total(totals, order, budget[PASS], limit, is_lowest)
            else:  # A sterner action without a budget of its own takes no more rows than it did.
                least = max(limit, self._least_total(totals, left, self._now[code], limit, False))
            if is_overall and is_lowest and least >= min(moved, default=np.inf):
                reached = moved[max(each for each in moved if each <= least)]
                moved = {least: reached} | {t: word for t, word in moved.items() if t > least}
            elif least < min(moved, default=np.inf):
                moved[least], left = action, left[totals[left] < least]
        if not rules.tiers:
            return rules.with_cutoff(min(moved))
        passing = {t: action for t, action in rules.tiers.items() if t < min(cutoff, *moved)}
        return rule_set(as_points(arrays, min(moved), passing | moved))

    def _least_total(
        self, totals: Floats, order: Ints, allowed: Floats, now: float, only_useful: bool
    ) -> float:
        """Return the limit that takes the most of the rows in `order` that each period allows."""
        keys, weights = self._periods.keys[order], self._periods.data.weights_or_ones[order]
        is_over = pd.Series(weights).groupby(keys).cumsum().to_numpy() > allowed[keys] * ROUNDING
        too_low = totals[order[is_over]].max(initial=-np.inf)
        taken = order[totals[order] > too_low]
        if only_useful:
            taken = taken[self._values[taken] > 0]
        least = totals[taken].min(initial=np.inf)
        if too_low < now <= least:
            return now
        return float(least if len(taken) else np.floor(totals[order].max(initial=now)) + 1)
