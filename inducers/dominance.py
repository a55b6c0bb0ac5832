"""The rules that `DRSA` and `DomLEM` find, from ranks to a `RuleSet`."""

import numpy as np

from ruleprune import RuleSet
from ruleprune.induction import Bodies, EncodedTable, Ints, RankedTable, offsets_of, owners, warn


def union_rules(
    table: EncodedTable,
    ranked: RankedTable,
    unions: Ints,
    lengths: Ints,
    attributes: Ints,
    ranks: Ints,
) -> RuleSet:
    """Return rules, weighted by support, under the policy for this number of classes.

    The rules' conditions, "at least as good as this rank on this attribute", lie end to end. A
    positive ``unions[r]`` concludes "at least" that class; a negative one does so in the mirrored
    table.
    """
    if not len(unions):
        warn("there are no certain rules. Check the directions, and any limits on the rules.")
    n_classes, offsets = ranked.n_classes, offsets_of(lengths)
    at_least = np.arange(n_classes) >= np.arange(1, n_classes)[:, None]
    sets = np.vstack([at_least, at_least[:, ::-1]])
    conclusions = np.where(unions > 0, unions - 1, n_classes - 2 - unions)
    bodies = _bodies(table, ranked, offsets, attributes, ranks, np.sign(unions)[owners(offsets)])
    if n_classes == 2:
        return table.rule_set(bodies, conclusions, "unanimous", class_sets=sets)
    order = np.argsort(-np.bincount(table.labels), kind="stable").tolist()
    return table.rule_set(
        bodies, conclusions, "dominance", order[0], class_sets=sets, tie_order=order
    )


def _bodies(
    table: EncodedTable,
    ranked: RankedTable,
    offsets: Ints,
    attributes: Ints,
    ranks: Ints,
    sides: Ints,
) -> Bodies:
    """Return conditions as intervals; `sides` is -1 where a rank is of the mirrored table."""
    # Each level gives three intervals: at most it, just it, and at least it.
    firsts = offsets_of([len(level) for level in ranked.levels])
    places = np.where(sides > 0, firsts[attributes] + ranks, firsts[attributes + 1] - 1 - ranks)
    keys = 3 * places + 1 + ranked.signs[attributes] * sides
    is_used = np.bincount(keys, minlength=3 * firsts[-1]) > 0
    place, kind = np.divmod(np.flatnonzero(is_used), 3)
    attribute, value = owners(firsts)[place], np.concatenate(ranked.levels)[place]
    # On the axis of n listed values, the one at position i is [i, i + 1), and all are [0, n).
    n_values = np.array([len(each.values) for each in table.schema.attributes])[attribute]
    is_listed = n_values > 0
    low = np.where(kind == 0, np.where(is_listed, 0, -np.inf), value)
    high = np.where(kind == 2, np.where(is_listed, n_values, np.inf), value + is_listed)
    never = np.zeros(len(place), bool)
    ends, is_open = np.column_stack([low, high]), np.column_stack([never, is_listed])
    distinct = Bodies.of_intervals(np.arange(len(place) + 1), attribute, ends, is_open, never)
    return Bodies.of(offsets, distinct.members[(np.cumsum(is_used) - 1)[keys]], distinct.table)
