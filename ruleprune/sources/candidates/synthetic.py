"""Synthetic rows near the real ones, with the class probabilities of a bagged booster.

A few rules that are fitted to these as well cannot follow the accidents of a small table: a
change must hold across the resamples from which the booster was grown.
"""

from typing import Any

import numpy as np

from ruleprune.core.policies import linked
from ruleprune.engine.arrays import Floats, Ints, Words
from ruleprune.engine.threads import kernel
from ruleprune.sources.candidates.binning import AMONG, MISSING, Columns
from ruleprune.sources.candidates.growing import boost, boost_numbers, passing_rows

RUN_LENGTHS = (2, 3, 4, 5)  # The most tests of a rule, in each run of a series.
N_ROUNDS = 100
SWAP_SHARE = 0.4
JITTER = 0.1  # The standard deviation of a number's shift, as a share of its column's codes.

_NUMERIC_SERIES = 2
_ROUNDS_A_CLASS = 10
_RATE = 0.4
_ROW_SHARE = 0.6
_ATTRIBUTE_SHARE = 0.3


def synthetic_rows(
    columns: Columns, labels: Ints, n_rows: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Return the codes of new rows, and the real row that each was made from.

    Some of its values come from another row of its class, and ordered ones are shifted a little.
    """
    codes, n_codes, allowed = columns
    sources = np.resize(rng.permutation(len(codes)), n_rows)
    by_class, sizes, own = np.argsort(labels, kind="stable"), np.bincount(labels), labels[sources]
    donors = by_class[(sizes.cumsum() - sizes)[own] + rng.integers(sizes[own])]
    shape = n_rows, len(n_codes)
    mixed = np.where(rng.random(shape) < SWAP_SHARE, codes[donors], codes[sources])
    shifts = rng.standard_normal(shape) * JITTER * np.where(allowed & AMONG, 0, n_codes)
    shifted = (mixed + shifts.round()).clip(0, n_codes - 1)
    return np.where(mixed == MISSING, MISSING, shifted).astype(np.uint8), sources


def bagged_probabilities(
    columns: Columns,
    labels: Ints,
    weights: Floats,
    new: Ints,
    n_series: int,
    rng: np.random.Generator,
) -> Floats:
    """Boost rules several times on random rows and attributes, and score `new` rows by the mean."""
    sums = _bagged(boost, columns, labels, weights, new, labels.max() + 1, n_series, rng)
    return linked(sums.T, "softmax")


def bagged_numbers(
    columns: Columns, numbers: Floats, weights: Floats, new: Ints, rng: np.random.Generator
) -> Floats:
    """Do the same for a numeric target."""
    (scores,) = _bagged(
        boost_numbers, columns, standardised(numbers), weights, new, 1, _NUMERIC_SERIES, rng
    )
    return numbers.mean() + numbers.std() * scores


def standardised(numbers: Floats) -> Floats:
    """Return numbers with the mean 0 and, unless they are all equal, the spread 1."""
    return (numbers - numbers.mean()) / (numbers.std() or 1)


def _bagged(
    booster: Any,
    columns: Columns,
    labels: Any,
    weights: Floats,
    new: Ints,
    n_scores: int,
    n_series: int,
    rng: np.random.Generator,
) -> Floats:
    codes, n_codes, allowed = columns
    known, asked = np.ascontiguousarray(codes.T), np.ascontiguousarray(new.T)
    sums = np.zeros((n_scores, len(new)))
    n_rounds = max(N_ROUNDS, _ROUNDS_A_CLASS * len(sums))
    n_offered = max(int(np.ceil(_ATTRIBUTE_SHARE * len(n_codes))), 2)
    for length in RUN_LENGTHS * n_series:
        offered = rng.random((n_rounds, length, len(n_codes))).argsort()[..., :n_offered].copy()
        drawn = rng.random((n_rounds, len(labels))) < _ROW_SHARE
        draws = rng.random(n_rounds), drawn, offered, np.zeros(n_rounds)
        _add_scores(asked, *booster(known, n_codes, allowed, labels, weights, draws, _RATE), sums)
    return sums / len(RUN_LENGTHS * n_series)


@kernel
def _add_scores(
    codes: Ints, classes: Ints, attributes: Ints, tests: Words, steps: Floats, sums: Floats
) -> None:
    for rule in range(len(classes)):
        length = 0
        while length < attributes.shape[1] and attributes[rule, length] >= 0:
            length += 1
        fires = passing_rows(codes, attributes[rule, :length], tests[rule])
        scores, everywhere, own = sums[classes[rule]], steps[rule, 0], steps[rule, 1]
        for row in range(len(fires)):
            scores[row] += everywhere + own * fires[row]
