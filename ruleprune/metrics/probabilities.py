"""Scores of class probabilities: AUC, log loss, Brier score and calibration.

Each function takes probabilities as rows by classes, each row's class as a position among
those, and optionally what each row counts for. A label past the last class has probability 0.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.engine.arrays import Bools, Floats, Ints, Totals
from ruleprune.metrics.stats import wilson_interval

LEAST_PROBABILITY = 1e-15


def auc(probabilities: Floats, labels: Ints, weights: Totals | None = None) -> float:
    """Return the chance that a row of a class is ranked above one of another; a tie is half.

    It is the mean over the classes that occur, each against the rest, and NaN if only one does.

    Examples
    --------
    >>> auc(np.array([[0.9, 0.1], [0.6, 0.4], [0.6, 0.4], [0.2, 0.8]]), np.array([0, 0, 1, 1]))
    0.875
    """
    return auc_with_parts(probabilities, labels, weights)[0]


def auc_with_parts(
    probabilities: Floats, labels: Ints, weights: Totals | None = None
) -> tuple[float, Floats]:
    """Return the AUC and each row's part in its deviation, as in DeLong's standard error."""
    counts = np.ones(len(labels)) if weights is None else np.asarray(weights, float)
    present, parts, areas = np.unique(labels[counts > 0]), np.zeros(len(labels)), []
    if len(present) < 2:
        return np.nan, parts
    for label in present:
        is_own, known = labels == label, label < probabilities.shape[1]
        _, rank = np.unique(probabilities[:, label] if known else 0 * counts, return_inverse=True)
        own, others = (np.bincount(rank, counts * side) for side in (is_own, ~is_own))
        own_below, others_below = (
            (side.cumsum() - side / 2) / side.sum() for side in (own, others)
        )
        areas.append(area := own @ others_below / own.sum())
        as_own, as_other = (others_below - area) / own.sum(), (1 - own_below - area) / others.sum()
        parts += counts * np.where(is_own, as_own[rank], as_other[rank])
    return float(np.mean(areas)), parts / len(present)


def log_loss(probabilities: Floats, labels: Ints, weights: Totals | None = None) -> float:
    """Return the mean of minus the natural logarithm of the true class's probability.

    Examples
    --------
    >>> round(log_loss(np.array([[0.5, 0.5], [0.0, 1.0]]), np.array([0, 1])), 3)
    0.347
    """
    return float(np.average(log_losses(probabilities, labels), weights=weights))


def log_losses(probabilities: Floats, labels: Ints) -> Floats:
    """Return each row's log loss; a probability counts as at least `LEAST_PROBABILITY`."""
    return -np.log(_of_true_class(probabilities, labels).clip(LEAST_PROBABILITY))


def brier(probabilities: Floats, labels: Ints, weights: Totals | None = None) -> float:
    """Return the mean squared error of the probabilities, summed over the classes.

    With two classes it is that of one of them, as is usual, and so lies from 0 to 1.

    Examples
    --------
    >>> brier(np.array([[0.5, 0.5], [0.0, 1.0]]), np.array([0, 1]))
    0.125
    """
    return float(np.average(squared_errors(probabilities, labels), weights=weights))


def squared_errors(probabilities: Floats, labels: Ints) -> Floats:
    """Return each row's part in the Brier score, which for two classes lies from 0 to 1."""
    errors = (probabilities**2).sum(axis=1) - 2 * _of_true_class(probabilities, labels) + 1
    return errors / 2 if probabilities.shape[1] == 2 else errors


# The next three take the rows of one class, and of the others, at each probability, lowest first.
# They return a score, and by how much one more row of either kind at each probability raises it.
Ranked = tuple[float, Floats, Floats]


def area_under_roc(own: Floats, others: Floats) -> Ranked:
    """Return the chance that a row of the class is ranked above another; a tie is half."""
    own_below, others_below = ((side.cumsum() - side / 2) / side.sum() for side in (own, others))
    area = float(own @ others_below / own.sum())
    return area, (others_below - area) / own.sum(), (1 - own_below - area) / others.sum()


def gini(own: Floats, others: Floats) -> Ranked:
    """Return twice the AUC less 1."""
    area, by_own, by_others = area_under_roc(own, others)
    return 2 * area - 1, 2 * by_own, 2 * by_others


def kolmogorov_smirnov(own: Floats, others: Floats) -> Ranked:
    """Return the widest gap between the shares of the two kinds that lie below a cut-off."""
    own_below, others_below = own.cumsum() / own.sum(), others.cumsum() / others.sum()
    cut = abs(others_below - own_below).argmax()
    gap, is_below = others_below[cut] - own_below[cut], np.arange(len(own)) <= cut
    by_own = np.sign(gap) * (own_below[cut] - is_below) / own.sum()
    by_others = np.sign(gap) * (is_below - others_below[cut]) / others.sum()
    return float(abs(gap)), by_own, by_others


def average_precision(own: Floats, others: Floats) -> Ranked:
    """Return the mean, over the rows of the class, of the precision from that row upwards."""
    flagged = (own + others)[::-1].cumsum()[::-1].clip(np.finfo(float).tiny)
    precision = own[::-1].cumsum()[::-1] / flagged
    score = float(own @ precision / own.sum())
    # One more row is flagged at its own cut-off and at every lower one.
    by_own = precision - score + (own * (1 - precision) / flagged).cumsum()
    by_others = -(own * precision / flagged).cumsum()
    return score, by_own / own.sum(), by_others / own.sum()


def _of_true_class(probabilities: Floats, labels: Ints) -> Floats:
    known = labels < probabilities.shape[1]
    return probabilities[np.arange(len(labels)), labels * known] * known


MAX_DISTINCT = 2_000_000

_N_GROUPS = 10
_BITS_OF_A_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True, eq=False)
class Histogram:
    """For each distinct probability of an event: the rows, its occurrences, and those expected.

    `keys` rise with the probability. Past `most` of them, their last bits are dropped, as few as
    will do. That merges the nearest probabilities, in the same way however the rows were split.
    """

    keys: Ints
    sums: Floats
    dropped_bits: int
    most: int

    @classmethod
    def of(cls, probabilities: Floats, occurred: Bools, weights: Totals, most: int) -> Self:
        """Count some rows."""
        # A float's bits sort as it does. Those from the nearer end keep 0.99999 as sharp as 1e-5.
        bits = np.abs(np.minimum(probabilities, 1 - probabilities)).view(np.int64)
        keys = np.where(probabilities > 0.5, 2 * _BITS_OF_A_HALF - bits, bits)
        return cls._grouped(keys, [weights, weights * occurred, weights * probabilities], 0, most)

    def __add__(self, other: Self) -> Self:
        dropped = max(self.dropped_bits, other.dropped_bits)
        keys = np.concatenate([each.keys >> dropped - each.dropped_bits for each in (self, other)])
        return self._grouped(keys, np.hstack([self.sums, other.sums]), dropped, self.most)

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
    def auc(self) -> float:
        """The chance that a row with the event is ranked above one without; a tie is half."""
        own, others = self.sums[1], self.sums[0] - self.sums[1]
        if not (own.any() and others.any()):
            return np.nan
        return float(own @ (others.cumsum() - others / 2) / own.sum() / others.sum())

    def calibration(self) -> pd.DataFrame:
        """Return up to ten groups of about as many rows; equal probabilities share a group."""
        rows = self.sums[0]
        middles = ((rows.cumsum() - rows / 2) / rows.sum()).round(9)
        tenths = np.minimum(middles * _N_GROUPS, _N_GROUPS - 1).astype(int)
        places = np.arange(len(rows)) if len(rows) <= _N_GROUPS else pd.factorize(tenths)[0]
        rows, occurred, expected = (np.bincount(places, row) for row in self.sums)
        low, high = wilson_interval(observed := occurred / rows, rows)
        table = pd.DataFrame({"predicted": expected / rows, "observed": observed})
        return table.assign(low=low, high=high, rows=rows if (rows % 1).any() else rows.astype(int))


def probability_sums(
    probabilities: Floats, labels: Ints, weights: Totals, n_labels: int, shown: int | None
) -> dict[str, Any]:
    """Return the sums of some rows; the calibration is of the class `shown`, else the likeliest."""
    n_known, n_rows = probabilities.shape[1], weights.sum()
    # Of two classes, each has the other's AUC.
    wanted = [shown] if n_labels == 2 and shown is not None else list(range(n_labels))
    most = MAX_DISTINCT // len(wanted)
    histograms: dict[int | None, Histogram] = {
        label: Histogram.of(
            probabilities[:, label] if label < n_known else np.zeros(len(labels)),
            labels == label,
            weights,
            most,
        )
        for label in wanted
    }
    if shown is None:
        is_right = probabilities.argmax(axis=1) == labels
        histograms[None] = Histogram.of(probabilities.max(axis=1), is_right, weights, most)
    return {
        "log_loss": log_loss(probabilities, labels, weights) * n_rows,
        "brier": brier(probabilities, labels, weights) * n_rows,
        "histograms": histograms,
    }


def probability_figures(sums: dict[str, Any], n_rows: float, shown: int | None) -> dict[str, Any]:
    """Return an `Evaluation`'s figures on probabilities, given the total `probability_sums`."""
    histograms = sums["histograms"]
    areas = pd.Series([each.auc for label, each in histograms.items() if label is not None])
    return {
        "auc": float(areas.mean()),
        "log_loss": float(sums["log_loss"] / n_rows),
        "brier": float(sums["brier"] / n_rows),
        "calibration": histograms[shown].calibration(),
    }
