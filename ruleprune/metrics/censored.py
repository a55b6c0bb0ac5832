"""Scores of relative hazards against censored times: Harrell's concordance, and Graf's Brier score.

Both follow from the weight of each pair of a relative hazard and a signed time, which adds over
the chunks of a scan.
"""

from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.survival import Baseline, at_risk, life_table, occurred
from ruleprune.engine.arrays import Floats, Ints

_N_TIMES = 50
_SPAN = (0.1, 0.9)  # Later, so few rows are left that their weights would swamp the rest.


def tally(signed: Floats, risks: Floats, weights: Any) -> pd.Series:
    """Sum the rows' weights by relative hazard, time and event."""
    keys = [_evened(risks), abs(signed), occurred(signed)]
    return pd.Series(weights).groupby(keys).sum()


def rows_of(tallied: pd.Series) -> tuple[Floats, Floats, Floats]:
    """Return a `tally` as signed times, relative hazards and weights."""
    risks, times, events = (tallied.index.get_level_values(at).to_numpy() for at in range(3))
    return np.copysign(times, events - 0.5), risks, tallied.to_numpy(float)


def concordance(signed: Floats, risks: Floats, weights: Any) -> tuple[float, Floats]:
    """Return the share of comparable pairs in the right order, and each row's part in its error.

    Two rows are comparable if one had the event while the other was still followed. Equal hazards
    count half.
    """
    events = occurred(signed)
    # At one time, the censored rows come after those with the event.
    place = 2 * np.unique(abs(signed), return_inverse=True)[1] + ~events
    rank = np.unique(_evened(risks), return_inverse=True)[1]
    first = events * _outlasting(place, rank, weights)
    second = _outlasting(place.max() - place, rank.max() - rank, weights * events)
    n_right, n_pairs = first @ weights
    if not n_pairs:
        return np.nan, np.zeros(len(signed))
    score, (right, pairs) = n_right / n_pairs, first + second
    return float(score), weights * (right - score * pairs) / n_pairs


def brier_times(signed: Floats, weights: Any) -> Floats:
    """Return the times over which the Brier score is integrated: the middle 80% of the rows'."""
    ends = np.quantile(abs(signed), _SPAN, weights=weights, method="inverted_cdf")
    return np.unique(np.linspace(ends[0], ends[1], _N_TIMES))


def integrated_brier(
    baseline: Baseline, signed: Floats, risks: Floats, weights: Any
) -> tuple[float, Floats]:
    """Return the squared error of the chance to survive, over `brier_times`, and the rows' parts.

    A row weighs more, the likelier it was to be censored by then.
    """
    own, table = abs(signed), life_table(signed, weights)
    censored = table["leaving"] - table["events"]
    remaining = (at_risk(table) - table["events"]).clip(lower=1e-300)
    followed = np.append(1, (1 - censored / remaining).cumprod())
    boost = np.divide(1, followed, out=np.zeros(len(followed)), where=followed > 1e-12)
    if_dead = occurred(signed) * boost[table.index.searchsorted(own, "right")]

    times, errors = brier_times(signed, weights), np.zeros(len(signed))
    shares = np.ones(len(times))
    shares[[0, -1]] = 0.5  # The trapezoidal rule.
    for time, share in zip(times, shares / shares.sum(), strict=True):
        chance = baseline.survival(risks, time)[:, 0]
        if_alive = boost[table.index.searchsorted(time, "right")]
        errors += share * np.where(own > time, if_alive * (1 - chance) ** 2, if_dead * chance**2)
    score = np.average(errors, weights=weights)
    return float(score), weights * (errors - score) / weights.sum()


def _evened(risks: Floats) -> Floats:
    """Make equal what differs only by the order in which numbers were added."""
    mantissas, exponents = np.frexp(risks)
    return np.ldexp(mantissas.round(10), exponents)


def _outlasting(place: Ints, rank: Ints, weights: Any) -> Floats:
    """Sum for each row the later ones of a lower rank, with half of the equal; and all later."""
    lower = _later_in_group(rank, place, weights) / 2
    # A rank is lower if, at the first bit that differs, it has the 0.
    for bit in range(int(rank.max()).bit_length()):
        is_set = rank >> bit & 1
        lower += is_set * _later_in_group(rank >> bit + 1, place, weights * (1 - is_set))
    return np.array([lower, _later_in_group(0 * rank, place, weights)])


def _later_in_group(group: Ints, place: Ints, weights: Any) -> Floats:
    width = place.max() + 1
    keys, at = np.unique(group * width + place, return_inverse=True)
    totals = np.bincount(at, weights).cumsum()
    return (totals[np.searchsorted(keys, (keys // width + 1) * width) - 1] - totals)[at]
