"""Rules that flag rows: the class that counts as an alert, and what the alerts catch."""

from collections.abc import Hashable, Sequence
from numbers import Integral

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.measures import as_written, check_threshold
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.schema import Attribute
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import RulePruneError
from ruleprune.metrics.classes import confusion_matrix, recalls


def flagged_class(
    rules: RuleSet, classes: Sequence[Hashable], positive: Hashable | None = None
) -> int | None:
    """Return the position among the table's classes of the one that is an alert, if that is clear.

    Unless it is named, it is the one class besides the fallback that the rules conclude or, of two
    classes, the one that is not the fallback.
    """
    if positive is not None:
        return Attribute(rules.schema.target, "nominal", classes).position(positive)
    arrays = packed(rules)
    concluded = arrays.conclusions.sets[np.unique(arrays.conclusions.index)].any(axis=0)
    for candidates in (np.flatnonzero(concluded).tolist(), range(len(classes))):
        if len(others := set(candidates) - {arrays.policy.default}) == 1:
            return others.pop()
    return None


def required_class(
    rules: RuleSet, classes: Sequence[Hashable], positive: Hashable | None = None
) -> int:
    """Return `flagged_class`, refusing rules that leave it open."""
    if (label := flagged_class(rules, classes, positive)) is None:
        raise RulePruneError(
            "the rules do not tell which class is an alert. Name it with positive= (--positive)."
        )
    return label


def stakes(data: Dataset, positive: int) -> Floats:
    """Return what an alert on each row catches: its value, or else 1, if it is of that class."""
    values = 1.0 if data.values is None else data.values
    return (data.labels == positive) * data.weights_or_ones * values * 1.0


def value_caught(data: Dataset, predicted: Ints, positive: int) -> float:
    """Return the share of the positive rows' value that is flagged; NaN if they have none."""
    confusion = confusion_matrix(data.labels, predicted, len(data.classes), stakes(data, positive))
    return float(recalls(confusion)[positive])


def alert_rate(data: Dataset, predicted: Ints, positive: int) -> float:
    """Return the share of the rows that are flagged."""
    return float(np.average(predicted == positive, weights=data.weights))


def as_rate(max_alerts: float, n_rows: float) -> float:
    """Return a budget of alerts, which is a count of rows or a share, as a share."""
    check_threshold("max_alerts", max_alerts)
    if isinstance(max_alerts, Integral):
        return int(max_alerts) / n_rows
    return float(as_written(max_alerts))
