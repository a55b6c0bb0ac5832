"""Rows counted by their score, and what follows from that: calibration, lift and stability."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.measures.statistics import wilson_interval
from ruleprune.engine.arrays import Floats, Ints, Totals
from ruleprune.metrics.classes import share

MAX_DISTINCT = 2_000_000

_N_GROUPS = 10
_BITS_OF_A_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True, eq=False)
class Histogram:
    """For each distinct score: the rows, the sum of their outcomes, and that of their scores.

    `keys` rise with the score. Past `most` of them, their last bits are dropped, as few as will
    do. That merges the nearest scores, in the same way however the rows were split.
    """

    keys: Ints
    sums: Floats
    dropped_bits: int
    most: int

    @classmethod
    def of(cls, probabilities: Floats, occurred: Any, weights: Totals, most: int) -> Self:
        """Count some rows by the probability of an event."""
        # A float's bits sort as it does. Those from the nearer end keep 0.99999 as sharp as 1e-5.
        bits = np.abs(np.minimum(probabilities, 1 - probabilities)).view(np.int64)
        keys = np.where(probabilities > 0.5, 2 * _BITS_OF_A_HALF - bits, bits)
        return cls._grouped(keys, [weights, weights * occurred, weights * probabilities], 0, most)

    @classmethod
    def of_numbers(cls, predicted: Floats, truth: Floats, weights: Totals) -> Self:
        """Count some rows by a predicted number."""
        keys = np.abs(predicted).view(np.int64) * np.where(predicted < 0, -1, 1)
        return cls._grouped(keys, [weights, weights * truth, weights * predicted], 0, MAX_DISTINCT)

    def __add__(self, other: Self) -> Self:
        dropped = max(self.dropped_bits, other.dropped_bits)
        keys = np.append(self._keys_without(dropped), other._keys_without(dropped))
        return self._grouped(keys, np.hstack([self.sums, other.sums]), dropped, self.most)

    def _keys_without(self, n_bits: int) -> Ints:
        return self.keys >> n_bits - self.dropped_bits

    @classmethod
    def _grouped(cls, keys: Ints, amounts: Any, dropped: int, most: int) -> Self:
        places, distinct = pd.factorize(keys, sort=True)
        sums, more = np.array([np.bincount(places, row) for row in amounts], float), 0
        if len(distinct) <= most:
            return cls(distinct, sums, dropped, most)
        while np.count_nonzero(np.diff(distinct >> more)) >= most:
            more += 1
        return cls._grouped(distinct >> more, sums, dropped + more, most)

    @property
    def rows(self) -> Floats:
        """The rows with each score."""
        return self.sums[0]

    @property
    def observed(self) -> Floats:
        """The sum of the outcomes with each score."""
        return self.sums[1]

    def _tenths(self) -> Ints:
        """Put the scores into up to ten groups of about as many rows."""
        if len(self.rows) <= _N_GROUPS:
            return np.arange(len(self.rows))
        middles = ((self.rows.cumsum() - self.rows / 2) / self.rows.sum()).round(9)
        return pd.factorize(np.minimum(middles * _N_GROUPS, _N_GROUPS - 1).astype(int))[0]

    def calibration(self) -> pd.DataFrame:
        """Return the predicted and the observed share in each group of rows."""
        places = self._tenths()
        rows, occurred, expected = (np.bincount(places, row) for row in self.sums)
        low, high = wilson_interval(observed := occurred / rows, rows)
        table = pd.DataFrame({"predicted": expected / rows, "observed": observed})
        return table.assign(low=low, high=high, rows=rows if (rows % 1).any() else rows.astype(int))

    def lift(self) -> pd.DataFrame:
        """Return the tenths of the rows, highest scores first.

        Rows of one score that straddle two tenths are shared between them, as a random order
        would do on average.
        """
        running = np.pad(self.sums[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))
        ends = np.linspace(0, running[0, -1], _N_GROUPS + 1)
        observed, expected = (np.interp(ends, running[0], row) for row in running[1:])
        rows, captured = np.diff(ends), share(observed, observed[-1])
        return pd.DataFrame(
            {
                "rows": rows,
                "predicted": np.diff(expected) / rows,
                "observed": np.diff(observed) / rows,
                "lift": np.diff(captured) * _N_GROUPS,
                "captured": captured[1:],
            },
            pd.RangeIndex(1, _N_GROUPS + 1, name="decile"),
        )

    def shift_from(self, reference: Self) -> float:
        """Return the population stability index, over the tenths of the reference's scores."""
        dropped, tenths = max(self.dropped_bits, reference.dropped_bits), reference._tenths()
        firsts = reference._keys_without(dropped)[np.flatnonzero(np.diff(tenths)) + 1]
        places = np.searchsorted(firsts, self._keys_without(dropped), "right")
        counts = np.bincount(places, self.rows, len(firsts) + 1)
        return float(stability_index(counts, np.bincount(tenths, reference.rows)))


def stability_index(counts: Totals, reference: Totals) -> Any:
    """Return the sum of (a - b) ln(a / b) over the shares of rows in bins, along the last axis.

    A bin that is empty on one side only counts as holding half a row there.
    """
    is_used = (counts > 0) | (reference > 0)
    now, before = (
        np.where(each > 0, each, 0.5) / each.sum(axis=-1, keepdims=True).clip(1)
        for each in (counts, reference)
    )
    return (is_used * (now - before) * np.log(now / before)).sum(axis=-1)
