"""Telling whether a table is so noisy that a search under stronger penalties does better."""

import numpy as np

from ruleprune.core.policies import linked
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.engine.threads import in_parallel
from ruleprune.pruning.objective import RowLoss
from ruleprune.pruning.search.floating import best_of_each_size
from ruleprune.pruning.search.folds import Fold
from ruleprune.pruning.search.limits import Limits
from ruleprune.pruning.search.sizes import SizeEstimator
from ruleprune.pruning.search.weighted import WeightedSearch

# On fewer rows the trial itself is mostly noise, and on more the plain search is safe.
ROWS_FOR_A_TRIAL = range(201, 3001)

_TRIAL_SIZE = 6
_TEMPERATURES = 2.0 ** np.arange(-2, 2.1, 0.25)


def is_noisy(estimator: SizeEstimator, loss: RowLoss, limits: Limits) -> bool:
    """Try both searches on a few rules, and tell whether the stronger penalties clearly win."""
    if len(loss.labels) not in ROWS_FOR_A_TRIAL:
        return False
    most = min(estimator.most, len(estimator.problem.pins.ids) + _TRIAL_SIZE)

    def held_out_sums(fold: Fold) -> Floats:
        pool, held_out = fold
        own = loss.without(held_out)
        searches = (WeightedSearch(pool, own, noisy, limits) for noisy in (False, True))
        votes = (pool.applied(best_of_each_size(search, most)[-1]) for search in searches)
        return np.array([pool.sums(vote, held_out) for vote in votes])

    sums = np.hstack(list(in_parallel(held_out_sums, estimator.folds, "Gauging the noise")))
    rows = np.concatenate([np.flatnonzero(fold.held_out) for fold in estimator.folds])
    truth = loss.labels[rows]
    weights = loss.weights[rows] * loss.class_costs[truth]
    plain, penalised = (_brier_scores(each, truth, weights) for each in sums)
    lead = plain - penalised
    return bool(lead.sum() > lead.std() * np.sqrt(len(lead)))


def _brier_scores(sums: Floats, truth: Ints, weights: Floats) -> Floats:
    """Score rows at the best temperature: overconfidence alone changes no prediction.

    The Brier score tells models apart with less noise than their errors do.
    """
    right = np.eye(sums.shape[1])[truth]

    def at(temperature: float) -> Floats:
        return weights * ((linked(sums / temperature, "softmax") - right) ** 2).sum(axis=1)

    return min(map(at, _TEMPERATURES), key=np.sum)
