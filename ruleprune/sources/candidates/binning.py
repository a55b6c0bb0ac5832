"""Columns as bytes, and sets of bytes back as conditions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruleprune.binning.cuts import MANY_ROWS as MANY_ROWS
from ruleprune.binning.cuts import round_cuts, value_counts
from ruleprune.core.condition import Condition
from ruleprune.core.intervals import Interval
from ruleprune.core.schema import Attribute
from ruleprune.engine.arrays import Bools, Floats, Ints, Totals

N_CODES = 64
MISSING = N_CODES - 1
# The tests that an attribute allows, as flags: ``x <= t``, ``x > t``, ``in`` and ``not in``.
BELOW, ABOVE, AMONG, NOT_AMONG = 1, 2, 4, 8

# Codes as rows by attributes, each attribute's number of codes, and the tests that it allows.
Columns = tuple[Ints, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Binned:
    """A column's codes, and what they stand for.

    Ordered codes are the spans between `levels`. Unordered ones are the values at `levels`, the
    most frequent, and then one for all the rest.
    """

    attribute: Attribute
    codes: Ints
    levels: Floats

    @classmethod
    def of(
        cls, attribute: Attribute, values: Floats, labels: Ints, weights: Totals | None = None
    ) -> Self:
        """Cut an ordered column at quantiles, or number an unordered one's values."""
        if attribute.kind == "nominal":
            distinct, counts = value_counts(values, weights)
            # A value that occurs once, as in a column of identifiers, says nothing of new rows.
            repeated = (counts > 1) | (value_counts(values)[1] > 1)
            repeated &= distinct >= 0  # Values that the schema does not list have no name to test.
            levels = distinct[repeated][np.argsort(-counts[repeated], kind="stable")[: MISSING - 1]]
            codes = pd.Index(levels).get_indexer(values) % (len(levels) + 1)
        else:
            levels = round_cuts(values, labels, weights, MISSING)
            codes = np.searchsorted(levels, values)
        return cls(attribute, np.where(np.isnan(values), MISSING, codes).astype(np.uint8), levels)

    @property
    def n_codes(self) -> int:
        """The number of codes besides `MISSING`."""
        return len(self.levels) + 1

    @property
    def allowed(self) -> int:
        """The flags of the tests that suit the column."""
        return AMONG | NOT_AMONG if self.attribute.kind == "nominal" else BELOW | ABOVE

    def with_cuts(self, values: Floats, cuts: Floats) -> Self:
        """Move the nearest levels of a numeric column to the given cuts."""
        if not len(cuts) or not len(self.levels):
            return self
        known, levels = np.sort(values[~np.isnan(values)]), self.levels.copy()
        places, wanted = (np.searchsorted(known, each, "right") for each in (levels, cuts))
        parts = (wanted > 0) & (wanted < len(known))
        levels[abs(places - wanted[parts, None]).argmin(axis=1)] = cuts[parts]
        codes = np.where(np.isnan(values), MISSING, np.searchsorted(levels, values))
        return type(self)(self.attribute, codes.astype(np.uint8), levels)

    def condition(self, passing: Bools) -> Condition:
        """Return the test that passes the marked codes."""
        name, missing = self.attribute.name, bool(passing[MISSING])
        codes = np.flatnonzero(passing[: self.n_codes])
        if self.attribute.kind == "nominal":
            negated = bool(passing[len(self.levels)])
            listed = self.levels[passing[: len(self.levels)] != negated]
            values = [self.attribute.values[int(at)] for at in listed]
            return Condition(name, "not in" if negated else "in", values, missing=missing)
        if not len(codes):
            return Condition(name, "in", (), missing=missing)
        low, high = np.concatenate([[-np.inf], self.levels, [np.inf]])[[codes[0], codes[-1] + 1]]
        if self.attribute.kind == "numeric":
            return Condition(name, "within", Interval(low, high, low > -np.inf), missing=missing)
        values = [value for at, value in enumerate(self.attribute.values) if low < at <= high]
        return Condition(name, "in", values, missing=missing)
