"""What each rule's training rows hold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ruleprune.core.measures import FourCounts
from ruleprune.engine.arrays import Floats, Ints, Totals, totals_by
from ruleprune.engine.matcher import Matcher

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Counts:
    """Each rule's covered and supporting rows, or `UNKNOWN`, and the table's rows by class.

    `n_rows` can exceed the sum of `class_sizes`: a table may hold classes that the schema lacks.
    A row counts as its weight. For a numeric target, every covered row supports its rule, and
    `means` and `spreads` are of the target on those rows. For items, `concluded` has the baskets
    that hold each rule's conclusion.
    """

    covered: Totals
    support: Totals
    class_sizes: Totals | None = None
    n_rows: float | None = None
    means: Floats | None = None
    spreads: Floats | None = None
    concluded: Totals | None = None

    @classmethod
    def unknown(cls, n_rules: int) -> Self:
        """Return counts of which nothing is known."""
        return cls(np.full(n_rules, UNKNOWN), np.full(n_rules, UNKNOWN))

    @classmethod
    def on_rows(
        cls,
        covered: Totals,
        support: Totals,
        labels: Ints,
        n_classes: int,
        weights: Totals | None = None,
    ) -> Self:
        """Return counts that were taken on rows with these labels and weights."""
        sizes = totals_by(labels, weights, n_classes)
        return cls(covered, support, sizes[:n_classes], sizes.sum().item())

    def take(self, rules: Ints) -> Self:
        """Return the chosen rules' counts."""
        names = "covered", "support", "means", "spreads", "concluded"
        held = {name: getattr(self, name) for name in names}
        return replace(self, **{name: row[rules] for name, row in held.items() if row is not None})

    def four(self, conclusions: Any) -> FourCounts:
        """Return the counts that measures take, given `Conclusions`; NaN is unknown."""
        p, covered = (np.where(x == UNKNOWN, np.nan, x) for x in (self.support, self.covered))
        P = np.full(len(p), np.nan)
        if self.concluded is not None:
            P = np.where(self.concluded == UNKNOWN, np.nan, self.concluded)
        elif self.class_sizes is not None:
            P = (conclusions.sets @ self.class_sizes.astype(float))[conclusions.index]
        return FourCounts(p, covered - p, P, (np.nan if self.n_rows is None else self.n_rows) - P)


@dataclass(frozen=True, eq=False)
class Moments:
    """Each rule's rows, and their targets' sums and squares about a `centre`, to save digits."""

    rows: Totals
    sums: Floats
    squares: Floats
    centre: float

    @classmethod
    def of(cls, matcher: Matcher, targets: Floats, centre: float) -> Self:
        """Sum over each rule's rows."""
        rows, sums, squares = matcher.sums((targets - centre) ** np.arange(3)[:, None])
        kind = np.int64 if matcher.weights is None else matcher.weights.dtype
        return cls(rows.astype(kind), sums, squares, centre)

    def __add__(self, other: Self) -> Self:
        totals = self.rows + other.rows, self.sums + other.sums, self.squares + other.squares
        return type(self)(*totals, self.centre)

    @property
    def means(self) -> Floats:
        """The mean target; NaN for a rule without rows."""
        return self.centre + self._per_row(self.sums)

    @property
    def spreads(self) -> Floats:
        """The standard deviation of the target."""
        return np.sqrt((self._per_row(self.squares) - self._per_row(self.sums) ** 2).clip(0))

    def _per_row(self, totals: Floats) -> Floats:
        return totals / np.where(self.rows > 0, self.rows, np.nan)
