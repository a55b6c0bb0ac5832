"""Association rules with any right-hand side, as a `RuleSet`: from arrays, and from other tools."""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.baskets import Itemsets, basket_frame
from ruleprune.core.conclusions import Conclusions
from ruleprune.core.counts import Counts
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Each
from ruleprune.core.ruleset import RuleSet, rule_set
from ruleprune.core.schema import Attribute, Schema
from ruleprune.core.task import ITEMS
from ruleprune.engine.arrays import Floats, Ints, distinct_rows, offsets_of, owners
from ruleprune.engine.bodies import Bodies, ConditionTable
from ruleprune.errors import LimitError, RulePruneError

MOST_CONCLUSION_CELLS = 2**29
_MOST_BASKETS = 10**7
# So many different shares are hardly all fractions of a divisor of the number of baskets.
_TELLING_SHARES = 12


def item_rules(
    items: Sequence[str],
    conditions: Itemsets,
    conclusions: Itemsets,
    counts: tuple[Ints, Ints, Ints] | None = None,
    n_baskets: int | None = None,
) -> RuleSet:
    """Return the rules "these items, so those too".

    Parameters
    ----------
    items : list of str
    conditions, conclusions : (offsets, members)
        Rule r has the items at the positions ``members[offsets[r]:offsets[r + 1]]``.
    counts : three arrays of int, optional
        The baskets that hold each rule's conditions, both of its sides, and its conclusion.
    n_baskets : int, optional

    Examples
    --------
    >>> one = np.array([0, 1])
    >>> list(item_rules(["tea", "milk"], (one, np.array([0])), (one, np.array([1]))))
    [IF tea THEN milk]
    """
    is_used, is_concluded = np.zeros((2, len(items)), bool)
    is_used[conditions[1]] = is_used[conclusions[1]] = is_concluded[conclusions[1]] = True
    names = np.array(items, object)
    attributes = [Attribute(name, "nominal", (False, True), "item") for name in names[is_used]]
    schema = Schema(attributes, names[is_concluded], ITEMS.default_target, task=ITEMS)

    # Condition i is "item i is there": the second of its two values.
    n, never = len(attributes), np.zeros(len(attributes), bool)
    ends, is_open = np.tile([1.0, 2.0], (n, 1)), np.column_stack([never, ~never])
    table = ConditionTable(np.arange(n), never, np.arange(n + 1), ends, is_open)
    bodies = Bodies.of(conditions[0], (np.cumsum(is_used) - 1)[conditions[1]], table)
    concluded = _distinct(conclusions[0], (np.cumsum(is_concluded) - 1)[conclusions[1]])
    known = Counts.unknown(len(bodies))
    if counts is not None:
        known = Counts(counts[0], counts[1], n_rows=n_baskets, concluded=counts[2])
    return rule_set(PackedRules(schema, bodies, concluded, Each(), counts=known))


def _distinct(offsets: Ints, members: Ints) -> Conclusions:
    """Give the distinct sets numbers, whatever the order of their items."""
    rule, n_items = owners(offsets), members.max(initial=-1) + 1
    padded = np.full((len(offsets) - 1, np.diff(offsets).max(initial=1)), n_items)
    padded[rule, np.arange(len(rule)) - offsets[rule]] = members
    padded.sort(axis=1)
    first, index = distinct_rows(*padded.T)
    if len(first) * n_items > MOST_CONCLUSION_CELLS:
        raise LimitError(
            f"the rules have {len(first):,} different conclusions of {n_items:,} items, and the "
            f"product of the two may be at most {MOST_CONCLUSION_CELLS:,}. Give fewer rules, or "
            "rules that conclude one item each."
        )
    sets = np.zeros((len(first), n_items + 1), bool)
    sets[np.arange(len(first))[:, None], padded[first]] = True
    return Conclusions(index, sets[:, :-1].copy())


def listed_item_rules(
    conditions: Sequence[Collection[Any]],
    conclusions: Sequence[Collection[Any]],
    shares: Any,
    n_baskets: int | None = None,
) -> RuleSet:
    """Return the rules that another tool lists.

    `shares` has three rows: of the baskets that hold the conditions, both sides, and the
    conclusion. They become counts if the number of baskets is given, or follows from them.
    """
    for at, (body, head) in enumerate(zip(conditions, conclusions, strict=True)):
        if not head or len({*body, *head}) < len(body) + len(head):
            raise RulePruneError(f"rule {at + 1} concludes no item, or repeats one. Correct it.")
    sides = [[sorted(map(str, items)) for items in side] for side in (conditions, conclusions)]
    names = sorted({item for side in sides for items in side for item in items})
    left, right = (
        (
            offsets_of(list(map(len, side))),
            pd.Index(names).get_indexer([item for items in side for item in items]),
        )
        for side in sides
    )
    shares = np.asarray(shares, float).reshape(3, -1)
    n_baskets = n_baskets or _common_denominator(shares)
    if n_baskets is None:
        return item_rules(names, left, right)
    covered, support, concluded = np.nan_to_num(shares * n_baskets, nan=-1).round().astype(int)
    return item_rules(names, left, right, (covered, support, concluded), n_baskets)


def _common_denominator(shares: Floats) -> int | None:
    distinct = np.unique(shares[np.isfinite(shares)].round(13))
    if len(distinct) < _TELLING_SHARES:
        return None
    fractions = (Fraction(share).limit_denominator(_MOST_BASKETS) for share in distinct[-50:])
    n = math.lcm(*(fraction.denominator for fraction in fractions))
    if n > _MOST_BASKETS or not np.allclose(distinct * n, (distinct * n).round(), 0, 1e-5):
        return None
    return n


def of_mlxtend(frame: pd.DataFrame, baskets: Any) -> RuleSet:
    """Return the rules of mlxtend's frame, counted on the baskets if they are given."""
    sides = [frame[side].tolist() for side in ("antecedents", "consequents")]
    shares = frame.reindex(columns=["antecedent support", "support", "consequent support"]).T
    if baskets is None:
        return listed_item_rules(sides[0], sides[1], shares)
    # Without use_colnames, an item is the position of its column.
    names = basket_frame(baskets).columns
    if not {str(item) for side in sides for items in side for item in items} <= set(names):
        by_position = dict(enumerate(names))
        sides = [[[by_position.get(it, it) for it in items] for items in side] for side in sides]
    return listed_item_rules(sides[0], sides[1], shares).with_stats(baskets)
