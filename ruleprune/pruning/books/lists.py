"""Choosing among the rules of a list, in terms of rule sets."""

from dataclasses import replace

import numpy as np

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import Bools, Floats
from ruleprune.errors import RulePruneError
from ruleprune.logic.actions import PASS, Actions
from ruleprune.pruning.books.budgets import Periods, Scope
from ruleprune.pruning.books.elimination import elimination_order
from ruleprune.pruning.books.knapsack import Knapsack
from ruleprune.pruning.books.patterns import Patterns


class ListSearch:
    """The searches on a list's patterns."""

    def __init__(self, rules: RuleSet, actions: Actions, periods: Periods, scope: Scope) -> None:
        self._rules, self._order = rules, packed(rules).order
        listed, actions = rules[self._order], actions.take(self._order)
        self._patterns = Patterns.of(listed, periods.data, actions, periods.keys, scope.drop_allow)
        pinned, barred = scope.pinned[self._order], ~scope.admitted[self._order]
        allows = actions.codes[:-1] == PASS
        admitted = ~barred & ~(self._patterns.needs @ (barred & ~pinned))
        if not scope.drop_allow:
            # Allow rules come with the rules that need them, and a fallback that flags needs all.
            admitted &= ~allows
            pinned = pinned | (allows & (actions.codes[-1] != PASS))
        self._knapsack = Knapsack(
            self._patterns,
            listed.lengths,
            self._patterns.with_needs(pinned),
            admitted,
            np.zeros((0, 0)),
            scope.max_rules,
            scope.max_conditions,
        )
        self.smallest = self._as_rules(self._knapsack.pinned)
        is_barred = (self._knapsack.pinned & barred & ~scope.pinned[self._order]).any()
        if is_barred or not scope.holds(self.smallest):
            raise RulePruneError(
                f"{len(self.smallest)} rules must stay, being pinned or allowing rows that would "
                "else be flagged, and they break the limits on rules or conditions. Raise those, "
                "pin less, or give drop_allow=True (--drop-allow)."
            )

    def best(
        self, budget: Floats, max_rules: int, rng: np.random.Generator, effort: float = 1
    ) -> RuleSet:
        """Return the rules that catch the most within a budget."""
        knapsack = replace(self._knapsack, budget=budget, max_rules=max_rules)
        return self._as_rules(knapsack.best(rng, effort))

    def bound(self, budget: Floats) -> float:
        """Return a value that no choice of rules can pass."""
        return replace(self._knapsack, budget=budget).bound()

    def shrinking(self, tolerance: float, n_sizes: int) -> tuple[RuleSet, list[RuleSet]]:
        """Return the fewest rules that lose at most `tolerance`, and sets of fewer still."""
        pinned = self._knapsack.pinned
        start = self._knapsack.admitted | pinned
        order, losses = elimination_order(self._patterns, start, pinned)
        # Where the limits alone lose more than that, the rules that lose nothing more still go.
        most = max(tolerance, losses[0]) + 1e-9
        n_gone = np.flatnonzero(losses <= most)[-1]
        sets = []
        for end in np.unique(np.linspace(n_gone, len(order), n_sizes).astype(int)):
            kept = start & ~np.isin(np.arange(len(start)), order[:end])
            sets.append(self._as_rules(self._patterns.with_needs(kept)))
        return sets[0], sets[1:]

    def _as_rules(self, chosen: Bools) -> RuleSet:
        return self._rules[np.sort(self._order[chosen])]
