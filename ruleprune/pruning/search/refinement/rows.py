"""The rows that refinement learns from: the real ones as codes, and synthetic ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ruleprune.binning.cuts import MANY_ROWS, mdl_cuts
from ruleprune.core.dataset import Dataset
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.engine.threads import kernel
from ruleprune.sources.candidates.binning import MISSING, NOT_AMONG, Binned, Columns
from ruleprune.sources.candidates.synthetic import (
    bagged_numbers,
    bagged_probabilities,
    synthetic_rows,
)

N_SYNTHETIC = 750  # For each unit of effort.
SYNTHETIC_WEIGHT = 700  # All together, in real rows.
MOST_ROWS_TO_AUGMENT = 2000
N_NUMERIC = 1500  # Synthetic rows for a numeric target, whatever the effort.
NUMERIC_WEIGHT = 1000  # Their weight, if the noise is at least FULL_NOISE.
FULL_NOISE = 0.3  # As a share of the target's spread.
N_BANDS = 8  # Bands of a numeric target stand in for classes.

_LEAST_PROBABILITY = 0.05


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Rows of codes, which begin with the real ones.

    A row's class may be split over several *entries*, each with its row, label and weight.
    For a numeric target, each row is one entry, and its label is its number.
    """

    binned: list[Binned]
    columns: Columns
    entry_rows: Ints
    entry_labels: Any
    entry_weights: Floats

    @classmethod
    def of(
        cls,
        data: Dataset,
        cuts: Mapping[str, Floats],
        negation: bool,
        rng: np.random.Generator,
        effort: int,
    ) -> Self:
        """Code the attributes of `cuts`, keeping those cuts, and add synthetic rows."""
        labels, weights = data.labels, data.weights_or_ones / data.weights_or_ones.mean()
        if data.schema.is_regression:
            labels = np.quantile(data.targets, np.arange(1, N_BANDS) / N_BANDS).searchsorted(
                data.targets
            )
        binned = [_binned(data, labels, name, wanted) for name, wanted in cuts.items()]
        columns = _columns(binned, negation)
        if not effort or len(data) > MOST_ROWS_TO_AUGMENT:
            own = data.targets if data.schema.is_regression else labels
            return cls(binned, columns, np.arange(len(data)), own, weights)
        if data.schema.is_regression:
            return cls(binned, *_with_numbers(columns, data.targets, labels, weights, rng))
        made, sources = synthetic_rows(columns, labels, effort * N_SYNTHETIC, rng)
        shares = bagged_probabilities(columns, labels, weights, made, effort, rng)
        shares[shares < np.minimum(_LEAST_PROBABILITY, shares.max(axis=1, keepdims=True))] = 0
        shares *= (weights[sources] / shares.sum(axis=1) * SYNTHETIC_WEIGHT / len(made))[:, None]
        rows, classes = shares.nonzero()
        return cls(
            binned,
            (np.vstack([columns[0], made]), columns[1], columns[2]),
            np.append(np.arange(len(data)), len(data) + rows),
            np.append(labels, classes),
            np.append(weights, shares[rows, classes]),
        )

    def __len__(self) -> int:
        return len(self.columns[0])

    def targets(self, group: Ints, gradients: Floats, hessians: Floats) -> Floats:
        """Return each row's gradient and hessian, given those of each group of entries."""
        entries = self.entry_rows, self.entry_weights
        return _row_sums(entries, group, gradients, hessians, len(self))

    def patterns(self, fired: Bools) -> tuple[Ints, Ints]:
        """Group the entries by label and by the rules that fire; also return one of each group."""
        return _patterns(fired, self.entry_rows, self.entry_labels)


def _with_numbers(
    columns: Columns, numbers: Floats, bands: Ints, weights: Floats, rng: np.random.Generator
) -> tuple[Columns, Ints, Floats, Floats]:
    """Return the rows with synthetic ones, which count for less the less noise there is."""
    if numbers.std():
        made, sources = synthetic_rows(columns, bands, N_NUMERIC, rng)
        codes = np.vstack([columns[0], made])
        fitted = bagged_numbers(columns, numbers, weights, codes, rng)
        noise = np.std(fitted[: len(numbers)] - numbers) / numbers.std()
        total = NUMERIC_WEIGHT * min(noise / FULL_NOISE, 1) ** 2
        columns = codes, columns[1], columns[2]
        weights = np.append(weights, weights[sources] * total / N_NUMERIC)
        numbers = np.append(numbers, fitted[len(numbers) :])
    return columns, np.arange(len(numbers)), numbers, weights


def _binned(data: Dataset, labels: Ints, name: str, cuts: Floats) -> Binned:
    values = data.column(attribute := data.schema[name])
    binned = Binned.of(attribute, values, labels)
    if attribute.kind != "numeric" or len(np.unique(values)) <= MISSING:
        return binned
    if len(data) <= MANY_ROWS:  # The class may change between two quantiles.
        cuts = np.append(mdl_cuts(values, labels), cuts)
    return binned.with_cuts(values, cuts)


def _columns(binned: Sequence[Binned], negation: bool) -> Columns:
    allowed = np.array([each.allowed for each in binned], np.int64)
    return (
        np.column_stack([each.codes for each in binned]),
        np.array([each.n_codes for each in binned], np.int64),
        allowed if negation else allowed & ~NOT_AMONG,
    )


@kernel
def _row_sums(
    entries: tuple[Ints, Floats], group: Ints, gradients: Floats, hessians: Floats, n_rows: int
) -> Floats:
    rows, weights = entries
    sums = np.zeros((n_rows, 2))
    for at in range(len(rows)):
        row, own = np.uint64(rows[at]), np.uint64(group[at])
        sums[row, 0] += weights[at] * gradients[own]
        sums[row, 1] += weights[at] * hessians[own]
    return sums


@kernel
def _patterns(fired: Bools, rows: Ints, labels: Ints) -> tuple[Ints, Ints]:
    pattern, n_patterns = np.zeros(fired.shape[1], np.uint32), 1
    for rule in range(len(fired)):
        numbers, n_patterns = np.full(2 * n_patterns, -1), 0
        for row in range(fired.shape[1]):
            key = np.uint64(2 * pattern[row] + fired[rule, row])
            if numbers[key] < 0:
                numbers[key] = n_patterns
                n_patterns += 1
            pattern[row] = numbers[key]
    groups = np.full((n_patterns, labels.max() + 1), -1)
    group, first, n_groups = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64), 0
    for at in range(len(rows)):
        own = pattern[rows[at]]
        if groups[own, labels[at]] < 0:
            groups[own, labels[at]], first[n_groups] = n_groups, at
            n_groups += 1
        group[at] = groups[own, labels[at]]
    return group, first[:n_groups]
