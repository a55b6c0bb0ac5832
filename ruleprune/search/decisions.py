"""From calibrated probabilities to decisions: placing the cut-off.

A row gets the class whose probability, times that class's weight, is highest. For two classes,
the ratio of the weights is a cut-off.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.search.bins import roundest
from ruleprune.search.objective import Goal, class_weights_of
from ruleprune.search.settings import SETTINGS

_MOST_THRESHOLDS = 256
_N_ROUNDS = 3
_FAVOURED = 1.5
_CALIBRATION_STEPS = 30
_SAME = 1e-6  # Log-odds that differ by less are one level: sums vary with their order.


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows with their probabilities, classes by rows."""

    data: Dataset
    shares: Floats

    def decisions(self, weights: Floats) -> Ints:
        """Return each row's class."""
        return (self.shares * weights[:, None]).argmax(axis=0)

    def choices(self, weights: Floats, label: int, truth: Ints) -> tuple[Floats, Floats]:
        """Return the ways to weigh one class, from never predicting it to always.

        Each has a range of log weights that decide alike, and its confusion matrix.
        """
        n_classes, data = len(weights), self.data
        logs = np.log(self.shares.clip(1e-30) * weights[:, None])
        own, logs[label] = logs[label] - np.log(weights[label]), -np.inf
        # A row turns to the class once its log weight exceeds what the row needs.
        needed, rivals = logs.max(axis=0) - own, logs.argmax(axis=0)
        levels = np.unique(needed)
        gaps = np.flatnonzero(np.diff(levels) > _SAME)
        most = _MOST_THRESHOLDS if n_classes > 2 else 16 * _MOST_THRESHOLDS
        if len(gaps) > most:
            gaps = gaps[np.linspace(0, len(gaps) - 1, most).astype(int)]
        lows = np.concatenate([[levels[0] - 2], levels[gaps], [levels[-1]]])
        highs = np.concatenate([[levels[0]], levels[gaps + 1], [levels[-1] + 2]])
        cells = (lows.searchsorted(needed) * n_classes + truth) * n_classes + rivals
        turned = np.bincount(cells, data.weights_or_ones, len(lows) * n_classes**2)
        turned = turned.reshape(-1, n_classes, n_classes).cumsum(axis=0)
        confusions = turned[-1] - turned
        confusions[:, :, label] = turned.sum(axis=2)
        return np.column_stack([lows, highs]), confusions


def class_weights(goal: Goal, rows: Scored, given: Ints | None, held_out: Scored | None) -> Floats:
    """Return the weights that decide as a goal asks, or else as the `given` decisions do."""
    classes, truth = rows.data.schema.classes, rows.data.truth
    weights = np.ones(len(classes))
    if goal.judges_decisions and goal.has_exact_costs:
        # Bayes's decision: each class weighs what it costs to miss it.
        (costs,) = goal.error_costs(rows.data.class_sizes.astype(float), classes)
        weights = (costs - costs.diagonal()[:, None]).sum(axis=1)
        weights = weights.clip(1e-6 * weights.max()) if weights.max() > 0 else np.ones(len(classes))
        if len(classes) > 2 and goal.metric.name == "cost":  # One weight cannot say all of a table.
            weights = _best(rows, weights, truth, _misses(goal))
    elif goal.max_rate is not None and goal.positive is not None:
        weights[goal.positive] = 1e12  # As many alerts as the budget allows.
    elif goal.judges_decisions:
        weights = _best(rows, weights, truth, _misses(goal))
    elif given is not None and (len(classes) == 2 or _favour_a_small_class(rows.data, given)):
        weights = weights if goal.given_weights is None else goal.given_weights
        moved, smallest = _following(rows, weights, given), rows.data.class_sizes.argmin()
        # A model's own cut-off stands, unless class weights made it readier to give the rare class.
        is_readier = moved[smallest] / moved.sum() > weights[smallest] / weights.sum()
        weights = moved if is_readier or goal.given_weights is None else weights
    if goal.has_constraints:
        for each in [rows] if held_out is None or goal.floors is None else [held_out, rows]:
            weights = _best(each, weights, each.data.truth, _shortfall(goal, each is held_out))
    if len(classes) == 2 and given is not None:
        weights = _with_both_classes(goal, rows, weights, given)
    return weights


def as_cutoff(weights: Floats, data: Dataset, positive: int | None) -> Any:
    """Return class weights as `RuleSet.with_cutoff` takes them."""
    if np.ptp(weights) <= 1e-12 * weights.max():
        return None
    if len(weights) == 2 and positive is not None:
        return float(f"{np.clip(weights[1 - positive] / weights.sum(), 1e-9, 1 - 1e-9):.10g}")
    labels: tuple[Hashable, ...] = data.schema.classes
    return {
        label: float(f"{each:.6g}")
        for label, each in zip(labels, weights / weights.min(), strict=True)
    }


def like_weights(given: Scored, pruned: RuleSet, goal: Goal) -> Floats:
    """Return the class weights under which some probabilities decide on a pruned set's terms.

    Those are the same budget of alerts, or else the same cut-off once they are calibrated.
    """
    if goal.max_rate is not None:
        return class_weights(goal, given, None, None)
    factors = prior_factors(given.shares, given.data.truth, given.data.weights_or_ones)
    return factors * class_weights_of(pruned)


def prior_factors(shares: Floats, truth: Ints, weights: Any) -> Floats:
    """Return a factor for each class, under which probabilities add up to the classes' sizes.

    That undoes class weights and resampling, which shift a model's odds by a constant.
    """
    wanted = np.bincount(truth, weights, len(shares)).clip(1e-9)
    shares, factors = shares.clip(1e-9), np.ones(len(shares))
    for _ in range(_CALIBRATION_STEPS):  # Iterative proportional fitting.
        ratios = wanted / (factors * (shares @ (weights / (factors @ shares))))
        factors *= ratios
        if abs(ratios - 1).max() < 1e-3:
            break
    return factors


def _misses(goal: Goal) -> Callable[[Floats], Floats]:
    return lambda confusions: goal.as_loss(goal.metric.of_confusion(confusions, goal.positive))


def _shortfall(goal: Goal, is_held_out: bool) -> Callable[[Floats], Floats]:
    def shortfall(confusions: Floats) -> Floats:
        if not is_held_out:
            return goal.shortfalls(confusions).sum(axis=-1)
        # With one more row of each class, which is missed, the floor holds of new rows on average.
        return goal.shortfalls(confusions + np.roll(np.eye(confusions.shape[-1]), 1, 1)).sum(
            axis=-1
        )

    return shortfall


def _best(rows: Scored, weights: Floats, truth: Ints, loss: Callable[[Floats], Floats]) -> Floats:
    """Move one class's weight after another, no further than it takes to minimise a loss."""
    is_pair = len(weights) == 2
    for _ in range(1 if is_pair else _N_ROUNDS):
        before = weights
        for label in range(1 if is_pair else len(weights)):
            ranges, confusions = rows.choices(weights, label, truth)
            weights = _moved(weights, label, ranges, loss(confusions))
        if np.array_equal(weights, before):
            break
    return weights


def _moved(weights: Floats, label: int, ranges: Floats, losses: Floats) -> Floats:
    """Give a class a round weight from the nearest of the best ranges."""
    now = np.log(weights[label])
    distances = np.maximum(ranges[:, 0] + _SAME / 2 - now, now - ranges[:, 1] + _SAME / 2).clip(0)
    best = np.lexsort((distances, losses > losses.min() + 1e-12 * abs(losses.min())))[0]
    if not distances[best]:
        return weights
    low, high = np.exp(ranges[best] + np.ptp(ranges[best]) * np.array([0.2, -0.2]))
    weights = weights.copy()
    if len(weights) == 2:  # What people read is the cut-off.
        other = weights[1 - label]
        weights[label] = roundest(low / (low + other), high / (high + other))
        weights[1 - label] = 1 - weights[label]
    else:
        weights[label] = roundest(low, high)
    return weights.clip(1e-12)


def _favour_a_small_class(data: Dataset, given: Ints) -> bool:
    """Tell whether decisions give a small class far more rows than it has, as class weights do."""
    sizes, answered = data.class_sizes, given >= 0
    decided = np.bincount(given[answered], data.weights_or_ones[answered], len(sizes))
    is_favoured = (decided > _FAVOURED * sizes) & (sizes < sizes.mean())
    return len(sizes) <= SETTINGS.max_joint_classes and bool(is_favoured.any())


def _following(rows: Scored, weights: Floats, given: Ints) -> Floats:
    """Return the weights that agree most with some decisions, if that is clearly more."""
    answered = given >= 0
    if not answered.any():
        return weights
    rows, given = Scored(rows.data.take(answered), rows.shares[:, answered]), given[answered]
    moved = _best(rows, weights, given, lambda each: -np.trace(each, axis1=1, axis2=2))
    changes = (rows.decisions(moved) == given) * 1 - (rows.decisions(weights) == given)
    changes = changes * rows.data.weights_or_ones
    # McNemar's test, at three standard errors since the weights were chosen on these rows.
    return moved if changes.sum() > 3 * np.linalg.norm(changes) else weights


def _with_both_classes(goal: Goal, rows: Scored, weights: Floats, given: Ints) -> Floats:
    """Move the cut-off if no row would get a class that the given decisions have."""
    if len(np.unique(given[given >= 0])) < 2 or len(np.unique(rows.decisions(weights))) == 2:
        return weights
    ranges, confusions = rows.choices(weights, 0, rows.data.truth)
    losses = goal.shortfalls(confusions).sum(axis=-1)
    if not goal.judges_decisions:  # Then it gets about as many rows as it had.
        wanted = rows.data.weights_or_ones[given == 0].sum()
        losses += 1e-6 * abs(confusions[:, :, 0].sum(axis=1) - wanted) / confusions[0].sum()
    losses[[0, -1]] += 1e-5
    return _moved(weights, 0, ranges, losses)
