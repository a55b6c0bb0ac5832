"""Rough approximations: of classes by indiscernibility, and of unions of classes by dominance.

A row's *cone* is the rows that are at least as good on every attribute that it has; where an
attribute has no order, that means equal. So a missing value meets no condition, as in a rule.
Approximations, reducts and the rough set inducers all rest on this one definition.
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.binning.entropy import contingency
from ruleprune.core.dataset import Dataset
from ruleprune.core.directions import Directions, direction_sign, direction_words
from ruleprune.core.frames import Labels, Table, require_two_classes
from ruleprune.core.measures import as_written
from ruleprune.core.schema import Attribute
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Bools, Floats, Ints, distinct_rows, offsets_of
from ruleprune.engine.bodies import Bodies
from ruleprune.engine.matcher import Matcher
from ruleprune.errors import LimitError, RulePruneError, listing
from ruleprune.ranking.ranking import Nominal

MISSING = -1
MOST_COMPARISONS = 10**13

_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Two words are taken in sorted order, but these would then run from high to low.
_SORTED_BACKWARDS = {
    *(("high", "low"), ("higher", "lower"), ("large", "small"), ("big", "small")),
    *(("long", "short"), ("good", "poor"), ("better", "worse"), ("strong", "weak")),
}


@dataclass(frozen=True, eq=False)
class RankedTable:
    """Rows as ranks. Higher is better, and on an unordered attribute only equality counts.

    `ranks` is rows by attributes, with -1 for a missing value, and ``levels[a][rank]`` is the
    value on the axis of attribute a. `signs` has 1 for gain, -1 for cost and 0 for unordered.
    What holds of "at most" a class is what holds of "at least" in the `mirrored` table.
    """

    data: Dataset
    signs: Ints
    levels: list[Floats]
    ranks: Ints
    labels: Ints

    @classmethod
    def of(cls, data: Dataset, directions: Directions | None) -> Self:
        """Rank training rows. Without `directions`, neither values nor classes have an order."""
        require_two_classes(data.schema.classes)
        if directions is not None:
            data = _with_orders(data, directions)
        signs, levels = [], []
        ranks = np.full((len(data), len(data.schema.names)), MISSING, np.int32)
        words = direction_words(data.schema, "unordered" if directions is None else directions)
        for at, (attribute, word) in enumerate(words):
            values = data.column(attribute)
            known = ~np.isnan(values)
            sign = direction_sign(word, attribute, values[known], data.labels[known])
            distinct, ranks[known, at] = np.unique(values[known] * (sign or 1), return_inverse=True)
            signs.append(sign)
            levels.append(distinct * (sign or 1))
        return cls(data, np.array(signs, np.int64), levels, ranks, data.labels)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.data.schema.classes)

    def mirrored(self) -> Self:
        """Return the table with better and worse swapped, for attributes and classes alike."""
        top = np.array([len(level) - 1 for level in self.levels], np.int32)
        return replace(
            self,
            signs=-self.signs,
            levels=[level[::-1] for level in self.levels],
            ranks=np.where(self.ranks == MISSING, self.ranks, top - self.ranks),
            labels=self.n_classes - 1 - self.labels,
        )

    def binned(self, cuts: Mapping[int, Floats]) -> Self:
        """Return the table in which the values of one bin all have the rank of the best of them."""
        ranks = self.ranks.copy()
        for at, own in cuts.items():
            bins = np.searchsorted(own, self.levels[at]) * (self.signs[at] or 1)
            best = np.searchsorted(bins, bins, "right") - 1
            ranks[:, at] = np.append(best, MISSING)[ranks[:, at]]
        return replace(self, ranks=ranks)

    @cached_property
    def union_counts(self) -> Ints:
        """Classes by rows: how many rows of each row's cone are of at least that class."""
        by_class = cone_counts(self.ranks, self.signs != 0, self.labels)
        return np.cumsum(by_class[::-1], axis=0)[::-1]

    def lower_approximations(
        self, consistency: Fraction = Fraction(1), epsilon: Fraction | None = None
    ) -> Bools:
        """Tell, classes by rows, which rows are in the lower approximation of "at least" each."""
        counts, unions = self.union_counts, self.labels >= np.arange(self.n_classes)[:, None]
        lower = _lower(unions, counts, counts[0], consistency, epsilon)
        return lower & (self.ranks != MISSING).any(axis=1)

    def consistent_rows(self) -> Bools:
        """Tell which rows are in no boundary: their cones, up and down, hold no contradiction."""
        rows = np.arange(len(self.labels))
        if not self.signs.any():
            counts = cone_counts(self.ranks, self.signs != 0, self.labels)
            return counts[self.labels, rows] == counts.sum(axis=0)
        consistent = np.ones(len(rows), bool)
        for side in (self, self.mirrored()):
            counts = side.union_counts
            consistent &= counts[side.labels, rows] == counts[0]
        return consistent


def cones(corners: Ints, ordered: Bools, ranks: Ints) -> Matcher:
    """Match rows of ranks against "at least as good on all that it has", for each corner."""
    known = corners != MISSING
    attribute, low = known.nonzero()[1], corners[known]
    ends = np.column_stack([low, np.where(ordered[attribute], np.inf, low)])
    never = np.zeros(ends.shape, bool)
    bodies = Bodies.of_intervals(offsets_of(known.sum(axis=1)), attribute, ends, never, never[:, 0])
    return Matcher(bodies, dict(enumerate(ranks.T.astype(float, order="C"))), len(ranks))


def cone_counts(ranks: Ints, ordered: Bools, labels: Ints) -> Ints:
    """Count, classes by rows, the rows of each class in each row's cone."""
    first, number = distinct_rows(np.zeros(len(ranks), bool), *ranks.T)
    counts = contingency(number, labels, labels.max() + 1)
    # Without an order or a gap, a row's cone is its own duplicates, and needs no search.
    searched = np.flatnonzero((ranks[first] == MISSING).any(axis=1) | ordered.any())
    if (comparisons := len(searched) * ranks.size) > MOST_COMPARISONS:
        raise LimitError(
            f"approximating compares each distinct row with all rows, on each attribute: "
            f"{comparisons:.0e} comparisons here, past the limit of {MOST_COMPARISONS:.0e}. "
            "Give a sample of the rows."
        )
    if len(searched):
        matcher = cones(ranks[first[searched]], ordered, ranks)
        counts[searched] = matcher.class_counts(labels, counts.shape[1])
    return counts[number].T


def _lower(
    sets: Bools, inside: Ints, cone: Ints, consistency: Fraction, epsilon: Fraction | None
) -> Bools:
    """Keep the rows of each set whose `cone` has enough rows `inside` it, or few enough outside."""
    if epsilon is None:
        return sets & (inside * consistency.denominator >= cone * consistency.numerator)
    n_outside = (~sets).sum(axis=1, keepdims=True)
    return sets & ((cone - inside) * epsilon.denominator <= n_outside * epsilon.numerator)


def exact_share(argument: str, share: Any) -> Fraction:
    """Return a share as it was written, so that 7 of 100 rows meet 0.07."""
    if isinstance(share, bool) or not is_number(share) or not 0 <= share <= 1:
        raise RulePruneError(f"{argument} must be a share from 0.0 to 1.0, not {share!r}.")
    return as_written(share)


def rising_classes(data: Dataset, direction_matters: bool = False) -> tuple[Hashable, ...]:
    """Return the classes from low to high, refusing words that only the alphabet would rank."""
    remedy = "an ordered categorical, or --classes"
    return _rising(data.schema.outcome, data.X.attrs.get("declared", ()), direction_matters, remedy)


def _with_orders(data: Dataset, directions: Directions) -> Dataset:
    """Return the rows under a schema in which the classes, and values with a direction, rise."""
    schema, declared = data.schema, data.X.attrs.get("declared", ())
    words = direction_words(schema, directions)
    is_directed = any(word in ("gain", "cost") for _, word in words)
    attributes = []
    for attribute, word in words:
        if word in ("gain", "cost") and attribute.kind == "nominal":
            values = _rising(attribute, declared, True, "an ordered categorical, or an ARFF file")
            attribute = replace(attribute, kind="ordinal", values=values)
        attributes.append(attribute)
    classes = rising_classes(data, is_directed)
    return data.under(replace(schema, attributes=tuple(attributes), classes=classes, ordered=True))


def _rising(
    scale: Attribute, declared: Any, direction_matters: bool, remedy: str
) -> tuple[Hashable, ...]:
    """Return values from low to high, refusing words that only the alphabet would rank."""
    words = [value for value in scale.values if isinstance(value, str)]
    if scale.kind == "ordinal" or scale.name in declared or words != sorted(words):
        return scale.values
    if len(words) == len(scale.values):
        # Some texts tell their order: "one" and "two", or "grade 9" and "grade 10".
        if all(word in _NUMBER_WORDS for word in words):
            return tuple(sorted(words, key=_NUMBER_WORDS.index))
        if len({re.sub(r"\d+", "#", word, count=1) for word in words}) == 1 < len(words):
            return tuple(sorted(words, key=_first_number))
    are_letters = all(len(word) == 1 for word in words)
    is_backwards = tuple(word.lower() for word in words) in _SORTED_BACKWARDS
    if (len(scale.values) > 2 and not are_letters) or (is_backwards and direction_matters):
        raise RulePruneError(
            f"{scale.name!r} has no order, and the alphabet's may be wrong: "
            f"{listing(scale.values)}. Give it, from low to high, by {remedy}."
        )
    return scale.values


def _first_number(text: str) -> float:
    return float(re.findall(r"(?:^-)?\d+(?:\.\d+)?", text)[0])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Approximations:
    """The result of `approximations`.

    Each frame has the rows of the table, and a Boolean column for each class or, by dominance,
    for each union of classes, named as in ``">= good"``.

    Attributes
    ----------
    lower : DataFrame
        The rows that certainly belong.
    upper : DataFrame
        The rows that possibly belong: all but those that certainly belong to the other classes.

    Examples
    --------
    >>> approximations([[1], [2], [2], [3]], ["no", "no", "yes", "yes"]).boundary["yes"].tolist()
    [False, True, True, False]
    """

    lower: pd.DataFrame
    upper: pd.DataFrame

    @property
    def boundary(self) -> pd.DataFrame:
        """The rows that possibly belong, but not certainly."""
        return self.upper & ~self.lower

    @property
    def quality(self) -> float:
        """The share of the rows that are in no boundary."""
        return float((~self.boundary.any(axis=1)).mean())

    def to_frame(self) -> pd.DataFrame:
        """Return the sizes of each set's approximations, and its accuracy: lower over upper."""
        sizes = {name: getattr(self, name).sum() for name in ("lower", "upper", "boundary")}
        return pd.DataFrame(sizes).assign(accuracy=sizes["lower"] / sizes["upper"])

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.3f}".format)
        return f"{table}\nThe quality of approximation is {self.quality:.3f}."


def approximations(
    X: Table,
    y: Labels = None,
    *,
    directions: Directions | None = None,
    consistency: float = 1.0,
    epsilon: float | None = None,
    nominal: Nominal = (),
) -> Approximations:
    """Tell which rows certainly, and which possibly, belong to each class.

    A row certainly belongs if no row of another class has all of its values. Numbers are compared
    as they are, and a missing value meets no condition.

    Parameters
    ----------
    X, y : table and classes
    directions : {"auto", "gain", "cost", "unordered"}, or a mapping of column to those, optional
        As in `DRSA`. With them, a row certainly belongs to "at least c" if all the rows that are
        at least as good, its cone, do so too; "at most c" mirrors this.
    consistency : float
        The least share of a row's cone that must belong: its rough membership.
    epsilon : float, optional
        Instead, the greatest share of all the rows outside that its cone may hold.
    nominal : list of str, or "all"
        Numeric columns that hold codes.

    Examples
    --------
    >>> approximations([[1], [2], [3], [4]], ["fail", "pass", "fail", "pass"], directions="gain")
             lower  upper  boundary  accuracy
    <= fail      1      3         2     0.333
    >= pass      1      3         2     0.333
    The quality of approximation is 0.500.
    """
    level = exact_share("consistency", consistency)
    if epsilon is not None and level != 1:
        raise RulePruneError("consistency and epsilon are two measures of one thing. Give one.")
    most = None if epsilon is None else exact_share("epsilon", epsilon)
    table = RankedTable.of(Dataset.for_training(X, y, nominal=nominal), directions)
    classes = table.data.schema.classes
    if directions is None:
        counts = cone_counts(table.ranks, table.signs != 0, table.labels)
        members, cone = table.labels == np.arange(len(classes))[:, None], counts.sum(axis=0)
        names, lower = list(classes), _lower(members, counts, cone, level, most)
        upper = ~_lower(~members, cone - counts, cone, level, most)
    else:
        at_least = table.lower_approximations(level, most)[1:]
        at_most = table.mirrored().lower_approximations(level, most)[:0:-1]
        names = [*(f"<= {c}" for c in classes[:-1]), *(f">= {c}" for c in classes[1:])]
        # "At most c" and "at least the next class" are each other's complements.
        lower, upper = np.vstack([at_most, at_least]), ~np.vstack([at_least, at_most])
    rows = table.data.X.index
    return Approximations(
        lower=pd.DataFrame(lower.T, rows, names), upper=pd.DataFrame(upper.T, rows, names)
    )
