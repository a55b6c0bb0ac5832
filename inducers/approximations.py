"""Rough approximations: of unions of classes by dominance, and of classes by indiscernibility."""

from fractions import Fraction

import numpy as np

from inducers.dominance import MISSING, RankedTable
from ruleprune.binning.entropy import contingency
from ruleprune.engine.arrays import Bools, Ints, distinct_rows, offsets_of
from ruleprune.engine.bodies import Bodies
from ruleprune.engine.matcher import Matcher
from ruleprune.errors import LimitError

_MOST_COMPARISONS = 10**13


def lower_approximations(table: RankedTable, consistency: Fraction) -> Bools:
    """Tell, classes by rows, which rows are in the lower approximation of "at least" each class.

    Such a row is in the union, and so is the given share of its cone: the rows that are at least
    as good on every attribute that it has. A row without any value is in none.
    """
    n_classes = len(table.schema.classes)
    first, number = distinct_rows(*table.ranks.T)
    if (comparisons := len(first) * table.ranks.size) > _MOST_COMPARISONS:
        raise LimitError(
            f"approximating compares each distinct row with all rows, on each attribute: "
            f"{comparisons:.0e} comparisons here, past the limit of {_MOST_COMPARISONS:.0e}. "
            "Give a sample of the rows, or use another inducer."
        )
    matcher = cones(table.ranks[first], table.signs != 0, table.ranks)
    by_class = matcher.class_counts(table.labels, n_classes).T
    at_least = np.cumsum(by_class[::-1], axis=0)[::-1]
    consistent = at_least * consistency.denominator >= at_least[0] * consistency.numerator
    in_union = table.labels >= np.arange(n_classes)[:, None]
    return in_union & consistent[:, number] & (table.ranks != MISSING).any(axis=1)


def class_approximations(codes: Ints, labels: Ints, upper: bool) -> Bools:
    """Tell, classes by rows, which rows are in each class's lower or upper approximation.

    A row's block is the rows that share every value that it has. The lower approximation is the
    blocks that lie within the class, and the upper one the blocks of all the class's rows.
    """
    n_classes, known = labels.max() + 1, codes != MISSING
    if not known.any():
        return np.zeros((n_classes, len(labels)), bool)
    first, number = distinct_rows(*codes.T)
    present = contingency(number, labels, n_classes).T > 0
    gapped = np.flatnonzero(known[first].any(axis=1) & ~known[first].all(axis=1))
    blocks = cones(codes[first[gapped]], np.zeros(codes.shape[1], bool), codes)
    if upper:
        reached = [blocks.first_hits(np.flatnonzero(own[gapped])) >= 0 for own in present]
        return (present[:, number] | reached) & known.any(axis=1)
    present[:, gapped] = blocks.class_counts(labels, n_classes).T > 0
    return (present & (present.sum(axis=0) == 1))[:, number] & known.any(axis=1)


def cones(corners: Ints, ordered: Bools, ranks: Ints) -> Matcher:
    """Match rows of ranks against "at least as good on all that it has", for each corner."""
    known = corners != MISSING
    attribute, low = known.nonzero()[1], corners[known]
    ends = np.column_stack([low, np.where(ordered[attribute], np.inf, low)])
    never = np.zeros(ends.shape, bool)
    bodies = Bodies.of_intervals(offsets_of(known.sum(axis=1)), attribute, ends, never, never[:, 0])
    return Matcher(bodies, dict(enumerate(ranks.T.astype(float, order="C"))), len(ranks))
