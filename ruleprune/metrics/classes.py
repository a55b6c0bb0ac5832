"""The confusion matrix, with abstentions in further columns; its scores; and costs."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ruleprune.core.schema import Attribute
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Floats, Ints, Totals, totals_by
from ruleprune.errors import RulePruneError

Costs = Mapping[tuple[Hashable, Hashable], float]


def confusion_matrix(
    truth: Ints, predicted: Ints, n_labels: int, weights: Totals | None = None
) -> Totals:
    """Count rows; the last two columns are abstentions by conflict and for want of a rule."""
    width = n_labels + 2
    cells = truth * width + predicted % width
    return totals_by(cells, weights, n_labels * width).reshape(n_labels, width)


class Margins(NamedTuple):
    """For each class, along the last axis: the rows rightly given it, all given it, and its own."""

    right: Any
    predicted: Any
    actual: Any

    @classmethod
    def of(cls, confusion: Totals) -> Self:
        """Sum a confusion matrix, or a stack of them."""
        predicted = confusion.sum(axis=-2)[..., : confusion.shape[-2]]
        return cls(confusion.diagonal(0, -2, -1), predicted, confusion.sum(axis=-1))

    def recalls(self) -> Floats:
        """Return each class's share of rows that were found; NaN for a class without rows."""
        return share(self.right, self.actual)

    def precisions(self) -> Floats:
        """Return each class's share of predictions that were right; NaN if it has none."""
        return share(self.right, self.predicted)

    def f1_scores(self) -> Floats:
        """Return each class's F1; NaN for a class with neither rows nor predictions."""
        return share(2 * self.right, self.actual + self.predicted)

    def accuracy(self) -> Floats:
        """Return the share of rows that are right."""
        return share(self.right.sum(axis=-1), self.actual.sum(axis=-1))

    def g_mean(self) -> Floats:
        """Return the geometric mean of the recalls of the classes that occur."""
        with np.errstate(divide="ignore"):
            return np.exp(mean_of_defined(np.log(self.recalls().clip(0))))

    def mcc(self) -> Floats:
        """Return Matthews' correlation, with abstention as one more prediction; 0 if undefined."""
        n_rows = self.actual.sum(axis=-1, keepdims=True)
        actual, predicted = share(self.actual, n_rows), share(self.predicted, n_rows)
        abstained = 1 - predicted.sum(axis=-1)
        spread = (1 - (predicted**2).sum(axis=-1) - abstained**2) * (1 - (actual**2).sum(axis=-1))
        covariance = self.accuracy() - (predicted * actual).sum(axis=-1)
        return covariance / np.sqrt(np.where(spread > 1e-14, spread, np.inf))


def share(part: Any, whole: Any) -> Floats:
    """Divide, with NaN where the whole is 0."""
    return part / np.where(whole == 0, np.nan, whole)


def mean_of_defined(by_class: Floats) -> Floats:
    """Return the mean along the last axis of what is not NaN."""
    return share(np.nansum(by_class, axis=-1), (~np.isnan(by_class)).sum(axis=-1))


def cost_matrix(costs: Costs, labels: Sequence[Hashable]) -> Floats:
    """Return costs, truth by prediction; an error that is not listed costs 1."""
    if not isinstance(costs, Mapping):
        raise RulePruneError("costs must map (truth, prediction) to a number.")
    position = Attribute("class", "nominal", labels).position
    table = 1 - np.eye(len(labels))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and is_number(cost)):
            raise RulePruneError(f"costs must map (truth, prediction) to a number, not {pair!r}.")
        if not math.isfinite(cost):
            raise RulePruneError(f"the cost of {pair!r} must be finite, not {cost}.")
        table[position(pair[0]), position(pair[1])] = cost
    if (table < table.diagonal()[:, None]).any():
        raise RulePruneError("an error must cost at least as much as the right prediction.")
    return table


def with_abstentions(costs: Floats) -> Floats:
    """Add the columns of abstentions, which cost as much as that class's worst error."""
    worst = costs.max(axis=1, keepdims=True)
    return np.hstack([costs, worst, worst])
