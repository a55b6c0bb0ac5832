"""ReliefF, which sees attributes that matter only together."""

from typing import Any

import numpy as np

from ruleprune.core.frames import Labels, Table
from ruleprune.engine.arrays import Floats, Ints, Totals, groups
from ruleprune.engine.threads import in_parallel, inlined, kernel
from ruleprune.errors import check_count
from ruleprune.ranking.controls import seeded
from ruleprune.ranking.ranking import Nominal, Ranking, training_data

_MOST_SHUFFLED = 2**24


def relief_f(
    X: Table,
    y: Labels = None,
    *,
    n_neighbors: int = 10,
    n_samples: int = 1000,
    nominal: Nominal = (),
    random_state: int = 0,
    sample_weight: Any = None,
) -> Ranking:
    """Rank attributes by Kononenko's ReliefF, from -1 to 1.

    An attribute gains by its mean difference between a row and the nearest rows of each other
    class, weighted by that class's size, and loses by that to the nearest rows of its own.
    Numbers are scaled to their range, and the distance of two rows is the sum of differences.
    Rows that tie for the last place among the nearest share it.

    Parameters
    ----------
    X, y : table and classes
        Training rows.
    n_neighbors : int
        The nearest rows to take from each class.
    n_samples : int
        The most rows whose neighbours are sought. Time grows as this times the table's size.
    nominal : list of str, or "all"
        Numeric columns that hold codes.
    random_state : int
        Seeds the sample, if the table has more rows than `n_samples`.
    sample_weight : numbers, or a column's name, optional
        A row counts as so many rows, also as a neighbour.

    Examples
    --------
    >>> X = [[noise, a, b] for noise in (0, 1) for a in (0, 1) for b in (0, 1)]
    >>> relief_f(X, [a != b for _, a, b in X], n_neighbors=1).attributes
    ['x1', 'x2', 'x0']
    """
    check_count("n_neighbors", n_neighbors)
    check_count("n_samples", n_samples)
    data = training_data(X, y, sample_weight, nominal)
    schema, labels, weights, sizes = (
        data.schema,
        data.labels,
        data.weights_or_ones,
        data.class_sizes,
    )
    n_values = np.array([len(attribute.values or ()) for attribute in schema.attributes], np.int64)
    values = np.empty((len(labels), len(n_values)))
    for at, attribute in enumerate(schema.attributes):
        values[:, at] = data.column(attribute) if n_values[at] else _scaled(data.column(attribute))
    by_class = groups(labels)

    def contrast(row: int) -> Floats:
        distances, total = _distances(values, values[row], n_values), np.zeros(len(n_values))
        for label, rows in by_class.items():
            factor = (
                -1 if label == labels[row] else sizes[label] / (sizes.sum() - sizes[labels[row]])
            )
            # A row is not its own neighbour, but the further rows that it stands for are.
            others = np.maximum(weights[rows] - (rows == row), 0)
            rows, others = rows[others > 0], others[others > 0]
            shares = _shares_of_nearest(distances[rows], others, n_neighbors)
            near = values[rows[shares > 0]]
            total += factor * _mean_differences(near, shares[shares > 0], values[row], n_values)
        return total

    sample, counts = _sample(weights, n_samples, seeded(random_state))
    contrasts = list(in_parallel(contrast, sample.tolist(), "Ranking attributes"))
    return Ranking.from_scores(schema.names, np.round(counts @ contrasts / counts.sum(), 14))


def _sample(weights: Totals, size: int, rng: np.random.Generator) -> tuple[Ints, Totals]:
    """Draw rows, and say what each counts for. Whole weights are drawn as repeated rows."""
    if weights.dtype.kind == "f" or weights.sum() > max(_MOST_SHUFFLED, len(weights)):
        rows = np.sort(rng.permutation(len(weights))[:size])
        return rows, weights[rows]
    drawn = rng.permutation(weights.sum())[:size]
    return np.unique(np.searchsorted(weights.cumsum(), drawn, "right"), return_counts=True)


def _scaled(numbers: Floats) -> Floats:
    finite = numbers[np.isfinite(numbers)]
    if not len(finite) or finite.min() == finite.max():
        return np.zeros(len(numbers))
    return np.clip((numbers - finite.min()) / np.ptp(finite), 0, 1)


def _shares_of_nearest(distances: Floats, weights: Totals, n_nearest: int) -> Floats:
    """Return each row's share in a mean over the nearest, which weigh `n_nearest` together."""
    if weights.sum() <= n_nearest:
        return weights / (weights.sum() or 1)
    enough = int(min(n_nearest / weights.min(), len(weights) - 1))
    near = np.argpartition(distances, enough)[: enough + 1]
    near = near[np.argsort(distances[near])]
    last = distances[near[np.searchsorted(weights[near].cumsum()[:-1], n_nearest)]]
    inside, tied = weights * (distances < last - 1e-12), weights * (abs(distances - last) <= 1e-12)
    return (inside + tied * (n_nearest - inside.sum()) / tied.sum()) / n_nearest


@inlined
def _difference(one: float, other: float, n_values: int) -> float:
    """Compare two cells: an unknown value differs by chance, an unknown number all that it can."""
    gap = abs(one - other)
    if not np.isnan(gap):
        return min(gap, 1.0)
    if n_values:
        return 1 - 1 / n_values
    known = other if np.isnan(one) else one
    return 1.0 if np.isnan(known) else max(known, 1 - known)


@kernel
def _distances(values: Floats, row: Floats, n_values: Ints) -> Floats:
    distances = np.empty(len(values))
    for other in range(len(values)):
        total = 0.0
        for at in range(len(row)):
            total += _difference(values[other, at], row[at], n_values[at])
        distances[other] = total
    return distances


@kernel
def _mean_differences(near: Floats, shares: Floats, row: Floats, n_values: Ints) -> Floats:
    means = np.zeros(len(row))
    for other in range(len(near)):
        for at in range(len(row)):
            means[at] += shares[other] * _difference(near[other, at], row[at], n_values[at])
    return means
