"""Association rules with any right-hand side (Agrawal and Srikant 1994), of present items."""

from collections.abc import Collection, Iterator
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from inducers.limits import check_limits, check_rule_count
from ruleprune import LimitError, RulePruneError, RuleSet
from ruleprune.induction import (
    Baskets,
    Bools,
    Ints,
    basket_frame,
    check_count,
    count_bits,
    exact_share,
    gather,
    item_rules,
    least_rows,
    offsets_of,
    suggestion,
)

_CANDIDATES_A_BATCH = 2**20
_LEAST_ITEMSET_LIMIT = 2_000_000
_CANDIDATES_AN_ITEMSET = 100


class _Level(NamedTuple):
    """The frequent sets of one size, in lexical order, with the baskets that hold each.

    ``without[i, j]`` is the position, in the level below, of set i less its item j.
    """

    items: Ints
    counts: Ints
    without: Ints


class _Rules(NamedTuple):
    """Rules of one shape, rules by items on each side, with the counts that measures need."""

    conditions: Ints
    conclusions: Ints
    covered: Ints
    support: Ints
    concluded: Ints


def _levels(baskets: Baskets, least: int, largest: float, most_sets: int) -> Iterator[_Level]:
    """Yield the frequent sets, size by size."""
    n_items = len(baskets.items)
    singles = np.arange(n_items, dtype=np.int32)[:, None]
    level = _Level(singles, count_bits(baskets.bits), np.zeros_like(singles))
    while len(level.items):
        yield level
        if level.items.shape[1] >= largest:
            return
        parents, last, counts = _frequent_joins(baskets, level, least, most_sets)
        most_sets -= len(parents)
        # A set is known by its parent, which lacks its last item, and by that item. All subsets
        # of a frequent set are frequent, so each is found.
        keys = level.without[:, -1].astype(np.int64) * n_items + level.items[:, -1]
        others = np.searchsorted(keys, level.without[parents] * np.int64(n_items) + last[:, None])
        without = np.column_stack([others, parents]).astype(np.int32)
        level = _Level(np.column_stack([level.items[parents], last]), counts, without)


def _frequent_joins(
    baskets: Baskets, level: _Level, least: int, most_sets: int
) -> tuple[Ints, Ints, Ints]:
    """Join each two sets of one parent; return the first set, the added item, and the count."""
    parents, size = level.without[:, -1], level.items.shape[1] + 1
    offsets = offsets_of(np.searchsorted(parents, parents, "right") - np.arange(len(parents)) - 1)
    found, n_found = [(parents[:0], parents[:0], level.counts[:0])], 0
    for begin in range(0, offsets[-1], _CANDIDATES_A_BATCH):
        if n_found > most_sets or offsets[-1] > _CANDIDATES_AN_ITEMSET * _LEAST_ITEMSET_LIMIT:
            raise LimitError(
                f"there are too many frequent sets of {size} items. Raise min_support, or give "
                f"max_length={max(size - 2, 1)} and max_conclusion=1."
            )
        joins = np.arange(begin, min(begin + _CANDIDATES_A_BATCH, offsets[-1]))
        first = np.searchsorted(offsets, joins, "right") - 1
        last = level.items[first + 1 + joins - offsets[first], -1]
        members = np.column_stack([level.items[first], last]).ravel()
        counts = baskets.count((size * np.arange(len(joins) + 1), members))
        kept = counts >= least
        found.append((first[kept], last[kept], counts[kept]))
        n_found += int(kept.sum())
    first, last, counts = map(np.concatenate, zip(*found, strict=True))
    return first, last, counts


def _confident_rules(
    levels: list[_Level], confidence: Fraction, may_conclude: Bools, most_concluded: float
) -> Iterator[_Rules]:
    """Split the sets of the last level by moving items to the right, one at a time.

    Each move can only lower the confidence, so only confident rules go on.
    """
    whole, size = levels[-1], len(levels)
    everything = np.arange(len(whole.items))
    # The places that were moved, falling; the sets still in play; and what is left of each.
    pending: list[tuple[list[int], Ints, Ints]] = [([], everything, everything)]
    while pending:
        moved, sets, rests = pending.pop()
        n_left = size - len(moved) - 1
        if n_left < 1 or len(moved) >= most_concluded:
            continue
        for place in range(moved[-1] if moved else size):
            left = levels[n_left].without[rests, place]
            covered, support = levels[n_left - 1].counts[left], whole.counts[sets]
            kept = support * confidence.denominator >= covered * confidence.numerator
            kept &= may_conclude[whole.items[sets, place]]
            if kept.any():
                places, own, left = [*moved, place], sets[kept], left[kept]
                sides = levels[n_left - 1].items[left], whole.items[own][:, places[::-1]]
                yield _Rules(*sides, covered[kept], support[kept], _counts_of(levels, own, places))
                pending.append((places, own, left))


def _counts_of(levels: list[_Level], sets: Ints, places: list[int]) -> Ints:
    """Count the baskets with the items at some places of sets of the last level."""
    size = len(levels)
    for place in reversed(range(size)):
        if place not in places:
            sets, size = levels[size - 1].without[sets, place], size - 1
    return levels[size - 1].counts[sets]


class AssociationRules(BaseEstimator):
    """Mine every rule "a basket with these items also holds those" that is frequent and confident.

    Only items that are present make rules. They are ordered by confidence, then by support, then
    shortest first. The defaults give the rules of mlxtend; ``max_conclusion=1`` gives those of
    arules, but for its rules without a condition.

    Parameters
    ----------
    min_support : float or int
        The baskets that must hold both sides: a share of all, or a count. It is at least one.
    min_confidence : float
        The least share of the baskets with the conditions that must hold the conclusion.
    max_length, max_conclusion : int, optional
        The most items on the left, and on the right.
    conclusions : list of str, optional
        The only items that may stand on the right.
    max_rules : int
        The number of rules past which the search raises `LimitError`.

    Attributes
    ----------
    rules_ : RuleSet

    Examples
    --------
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["milk"], ["jam"]]
    >>> AssociationRules(min_support=2, min_confidence=0.6).fit(baskets).rules_
    2 rules, 2 conditions; each rule holds by itself
    0: IF tea THEN milk  [2 of 2 baskets; lift 1.33]
    1: IF milk THEN tea  [2 of 3 baskets; lift 1.33]
    """

    rules_: RuleSet

    def __init__(
        self,
        min_support: float = 0.01,
        min_confidence: float = 0.5,
        max_length: int | None = None,
        *,
        max_conclusion: int | None = None,
        conclusions: Collection[str] | str | None = None,
        max_rules: int = 2_000_000,
    ) -> None:
        self.min_support, self.min_confidence = min_support, min_confidence
        self.max_length, self.max_conclusion = max_length, max_conclusion
        self.conclusions, self.max_rules = conclusions, max_rules

    def fit(self, X: Any, y: None = None) -> Self:
        """Mine baskets: a Boolean or sparse frame, a sparse matrix, or lists of items."""
        if y is not None:
            raise RulePruneError(
                "baskets have no classes. Leave out y, or use ClassAssociationRules."
            )
        check_limits(self.max_length, self.max_rules)
        if self.max_conclusion is not None:
            check_count("max_conclusion", self.max_conclusion)
        confidence, frame = exact_share("min_confidence", self.min_confidence), basket_frame(X)
        least = max(least_rows("min_support", self.min_support, len(frame)), 1)
        baskets = Baskets.of(frame, least=least)
        # With the rare items first, the baskets that a set's first items share are few.
        order = np.argsort(count_bits(baskets.bits), kind="stable")
        rare_first = Baskets([baskets.items[at] for at in order], baskets.bits[order], len(frame))
        found = self._rules(rare_first, least, confidence, self._may_conclude(rare_first, frame))
        self.rules_ = _in_order(found, order, baskets)
        return self

    def _may_conclude(self, baskets: Baskets, frame: Any) -> Bools:
        if (wanted := self.conclusions) is None:
            return np.ones(len(baskets.items), bool)
        names = [wanted] if isinstance(wanted, str) else list(map(str, wanted))
        for name in set(names) - set(frame.columns):
            raise RulePruneError(f"there is no item {name!r}. {suggestion(name, frame.columns)}")
        return np.isin(baskets.items, names)

    def _rules(
        self, baskets: Baskets, least: int, confidence: Fraction, may_conclude: Bools
    ) -> list[_Rules]:
        longest = self.max_length or np.inf
        most_concluded = min(self.max_conclusion or np.inf, int(may_conclude.sum()))
        most_sets = max(self.max_rules, _LEAST_ITEMSET_LIMIT)
        levels, found, n_rules = [], [], 0
        for level in _levels(baskets, least, longest + most_concluded, most_sets):
            levels.append(level)
            for rules in _confident_rules(levels, confidence, may_conclude, most_concluded):
                if rules.conditions.shape[1] <= longest:
                    found.append(rules)
                    n_rules += len(rules.support)
                    remedy = "Raise min_support or min_confidence, lower max_length"
                    check_rule_count(n_rules, self.max_rules, remedy)
        return found


def _in_order(found: list[_Rules], columns: Ints, baskets: Baskets) -> RuleSet:
    """Return the rules, best first. Their item i is the item ``columns[i]`` of the baskets."""

    def end_to_end(parts: Any) -> Ints:
        return np.concatenate([np.zeros(0, np.int64), *parts])

    covered = end_to_end(rules.covered for rules in found)
    support = end_to_end(rules.support for rules in found)
    # The rules were found shortest first, and the sort keeps that among equals.
    order = np.lexsort((-support, -support / covered))

    def itemsets(tables: list[Ints]) -> tuple[Ints, Ints]:
        lengths = end_to_end(np.full(len(table), table.shape[1]) for table in tables)
        offsets, entries = gather(offsets_of(lengths), order)
        return offsets, end_to_end(np.sort(columns[table]).ravel() for table in tables)[entries]

    left = itemsets([rules.conditions for rules in found])
    right = itemsets([rules.conclusions for rules in found])
    counts = covered[order], support[order], end_to_end(it.concluded for it in found)[order]
    return item_rules(baskets.items, left, right, counts, baskets.n_baskets)
