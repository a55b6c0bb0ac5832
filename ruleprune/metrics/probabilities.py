"""Scores of class probabilities, and of the order in which they put the rows.

Probabilities are rows by classes, and a label is a position among those. A label past the last
class has probability 0.
"""

import numpy as np

from ruleprune.engine.arrays import Floats, Ints

LEAST_PROBABILITY = 1e-15


def log_losses(probabilities: Floats, labels: Ints) -> Floats:
    """Return each row's log loss; a probability counts as at least `LEAST_PROBABILITY`."""
    return -np.log(_of_true_class(probabilities, labels).clip(LEAST_PROBABILITY))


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
