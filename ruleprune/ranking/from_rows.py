"""Rankings by what each attribute tells about the class."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.binning.cuts import mdl_cuts
from ruleprune.binning.entropy import contingency, total_bits
from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.schema import Attribute
from ruleprune.engine.arrays import Floats, Totals, offsets_of, reduce_segments
from ruleprune.engine.threads import in_parallel
from ruleprune.errors import RulePruneError
from ruleprune.plugins import seeded_copy
from ruleprune.ranking.ranking import Nominal, Ranking, repeated, training_data, unweighted


def info_gain(
    X: Table, y: Labels = None, *, nominal: Nominal = (), sample_weight: Any = None
) -> Ranking:
    """Rank attributes by information gain, H(class) - H(class | attribute), in bits.

    A numeric attribute is first cut by Fayyad and Irani's MDL method, and gains 0 if no cut is
    accepted. With missing values, the gain is that on the known rows, times their share. Ties
    keep the order of the columns.

    Parameters
    ----------
    X, y : table and classes
        Training rows.
    nominal : list of str, or "all"
        Numeric columns that hold codes.
    sample_weight : numbers, or a column's name, optional
        A row counts as so many rows.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"shoe": ["a", "b", "a", "b"], "sky": ["sun", "sun", "rain", "rain"]})
    >>> ranking = info_gain(X, ["out", "out", "in", "in"])
    >>> ranking.attributes, ranking.scores.tolist()
    (['sky', 'shoe'], [1.0, 0.0])
    """
    return rank_by_counts(training_data(X, y, sample_weight, nominal), gain)


def gain_ratio(
    X: Table, y: Labels = None, *, nominal: Nominal = (), sample_weight: Any = None
) -> Ranking:
    """Rank attributes by gain ratio, information gain / H(attribute).

    It does not favour attributes of many values. Arguments, numeric attributes, missing values
    and ties are as in `info_gain`.

    Examples
    --------
    >>> X = [["a", "sun"], ["b", "sun"], ["c", "rain"], ["d", "rain"]]
    >>> ranking = gain_ratio(X, ["out", "out", "in", "in"])
    >>> ranking.attributes, ranking.scores.round(2).tolist()
    (['x1', 'x0'], [1.0, 0.5])
    """
    return rank_by_counts(training_data(X, y, sample_weight, nominal), _gain_ratio)


def symmetrical_uncertainty(
    X: Table, y: Labels = None, *, nominal: Nominal = (), sample_weight: Any = None
) -> Ranking:
    """Rank attributes by 2 × information gain / (H(attribute) + H(class)), from 0 to 1.

    Arguments, numeric attributes, missing values and ties are as in `info_gain`.

    Examples
    --------
    >>> X = [["a", "sun"], ["b", "sun"], ["c", "rain"], ["d", "rain"]]
    >>> ranking = symmetrical_uncertainty(X, ["out", "out", "in", "in"])
    >>> ranking.attributes, ranking.scores.round(2).tolist()
    (['x1', 'x0'], [1.0, 0.67])
    """
    return rank_by_counts(training_data(X, y, sample_weight, nominal), _symmetrical_uncertainty)


def gain(counts: Totals) -> float:
    """Return the information gain of a table of values by classes."""
    saved = total_bits(counts.sum(axis=0)) - total_bits(counts).sum()
    return float(saved / counts.sum()) if saved > 1e-12 * counts.sum() else 0.0


def rank_by_counts(data: Dataset, score: Callable[[Totals], float]) -> Ranking:
    """Rank by a score of each attribute's known rows, values by classes, times their share."""
    labels, weights, sizes = data.labels, data.weights, data.class_sizes

    def scored(attribute: Attribute) -> float:
        values = data.column(attribute)
        known = ~np.isnan(values)
        if not known.any():
            return 0.0
        codes: Any = values[known]
        if attribute.kind == "numeric":
            codes = np.searchsorted(mdl_cuts(values, labels, weights), codes)
        own = None if weights is None else weights[known]
        counts = contingency(codes.astype(np.int64), labels[known], len(sizes), own)
        return score(counts) * (counts.sum() / sizes.sum())

    scores = list(in_parallel(scored, data.schema.attributes, "Ranking attributes"))
    return Ranking.from_scores(data.schema.names, scores)


def _gain_ratio(counts: Totals) -> float:
    gained = gain(counts)
    return gained and gained / _entropy(counts.sum(axis=1))


def _symmetrical_uncertainty(counts: Totals) -> float:
    gained = gain(counts)
    return gained and 2 * gained / (_entropy(counts.sum(axis=1)) + _entropy(counts.sum(axis=0)))


def _entropy(counts: Totals) -> float:
    return float(total_bits(counts) / counts.sum())


def chi_square(
    X: Table, y: Labels = None, *, nominal: Nominal = (), sample_weight: Any = None
) -> Ranking:
    """Rank attributes by Pearson's chi-square statistic of values against classes.

    It is taken on the rows where the attribute is known, with no continuity correction.
    Arguments, numeric attributes and ties are as in `info_gain`.

    Examples
    --------
    >>> X = [["a", "sun"], ["b", "sun"], ["c", "rain"], ["d", "rain"]]
    >>> ranking = chi_square(X, ["out", "out", "in", "in"])
    >>> ranking.attributes, ranking.scores.round(2).tolist()
    (['x0', 'x1'], [4.0, 4.0])
    """
    data = training_data(X, y, sample_weight, nominal)
    by_row = rank_by_counts(data, _chi_square_by_row)
    return Ranking(by_row, by_row.scores * data.class_sizes.sum())


def one_r(
    X: Table, y: Labels = None, *, nominal: Nominal = (), sample_weight: Any = None
) -> Ranking:
    """Rank attributes by OneR: the training accuracy of one rule for each value.

    Each value predicts its most frequent class, and a row that lacks the value counts as wrong.
    Arguments, ties and the cuts of numeric attributes are as in `info_gain`, so there is no
    bucket size to choose.

    Examples
    --------
    >>> X = [["a", "sun"], ["b", "sun"], ["c", "rain"], ["d", "rain"]]
    >>> ranking = one_r(X, ["out", "out", "in", "in"])
    >>> ranking.attributes, ranking.scores.round(2).tolist()
    (['x0', 'x1'], [1.0, 1.0])
    """
    return rank_by_counts(
        training_data(X, y, sample_weight, nominal),
        lambda counts: counts.max(axis=1).sum() / counts.sum(),
    )


def _chi_square_by_row(counts: Totals) -> float:
    n_rows = counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / n_rows
    possible = expected > 0
    return float(((counts - expected)[possible] ** 2 / expected[possible]).sum() / n_rows)


MAX_INDICATORS = 32


def sklearn_ranking(
    X: Table,
    y: Labels,
    method: Any,
    *,
    nominal: Nominal = (),
    random_state: int = 0,
    sample_weight: Any = None,
) -> Ranking:
    """Rank attributes by a scikit-learn estimator's importances, or by a score function.

    Numbers are scaled to [0, 1] and their gaps filled with the median. A nominal attribute
    becomes an indicator for each of its 32 most frequent values, and gets the sum of their
    importances, or the best of their scores.

    Parameters
    ----------
    X, y : table and classes
        Training rows.
    method : estimator or function
        A copy of an estimator is fitted, and gives its ``feature_importances_``, the size of its
        ``coef_``, its ``scores_`` or ``ranking_``, or else its permutation importance on these
        rows. A pipeline gets the table as it is, and gives permutation importance. A function
        is one such as ``f_classif`` or ``mutual_info_classif``.
    nominal : list of str, or "all"
        Numeric columns that hold codes.
    random_state : int
        Seeds a method that has no seed of its own.
    sample_weight : numbers, or a column's name, optional
        A row counts as so many rows. With fractions, a method whose ``fit`` takes no weights gets a
        sample in which rows are repeated in proportion.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = [[1, "sun"], [2, "sun"], [1, "rain"], [2, "rain"]]
    >>> sklearn_ranking(X, ["out", "out", "in", "in"], DecisionTreeClassifier()).attributes
    ['x1', 'x0']
    """
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    data = repeated(training_data(X, y, sample_weight, nominal))
    method = method() if isinstance(method, type) else method
    data = data if has_fit_parameter(method, "sample_weight") else unweighted(data)
    schema = data.schema
    if isinstance(method, Pipeline):
        scores, _ = _asked(method, data.X.copy(), data, random_state)
        return Ranking.from_scores(schema.names, scores)
    blocks = [_features(attribute, data.column(attribute)) for attribute in schema.attributes]
    offsets = offsets_of([block.shape[1] for block in blocks])
    scores, combine = _asked(method, np.hstack(blocks), data, random_state)
    if np.shape(scores) != (offsets[-1],):
        raise RulePruneError(f"{method!r} gave no score for each column. Use another method.")
    combined = reduce_segments(combine, np.asarray(scores, float), offsets, np.nan)
    return Ranking.from_scores(schema.names, combined)


def _features(attribute: Attribute, values: Floats) -> Floats:
    if attribute.kind == "nominal":
        frequent = pd.Series(values).value_counts().index[:MAX_INDICATORS]
        return (values[:, None] == np.sort(frequent)).astype(float)
    finite = values[np.isfinite(values)]
    if not len(finite) or finite.min() == finite.max():
        return np.empty((len(values), 0))
    filled = np.where(np.isnan(values), np.median(finite), values)
    return np.clip((filled[:, None] - finite.min()) / np.ptp(finite), 0, 1)


def _asked(method: Any, features: Any, data: Dataset, seed: int) -> tuple[Any, np.ufunc]:
    """Return a number a feature, and how to combine those of one attribute."""
    try:
        return (_importances if hasattr(method, "fit") else _scores)(method, features, data, seed)
    except (ValueError, TypeError) as error:
        raise RulePruneError(
            f"{method!r} cannot score these attributes ({error}). Give a classifier, a selector or "
            "a score function that suits the table."
        ) from error


def _scores(function: Any, features: Floats, data: Dataset, seed: int) -> tuple[Any, np.ufunc]:
    offered = {"random_state": seed, "discrete_features": np.isin(features, (0, 1)).all(axis=0)}
    taken = inspect.signature(function).parameters
    scores = function(
        features, data.labels.copy(), **{key: offered[key] for key in offered if key in taken}
    )
    return scores[0] if isinstance(scores, tuple) else scores, np.fmax


def _importances(estimator: Any, features: Any, data: Dataset, seed: int) -> tuple[Any, np.ufunc]:
    from sklearn.inspection import permutation_importance

    weights = {} if data.weights is None else {"sample_weight": data.weights}
    model = seeded_copy(estimator, seed).fit(features, data.labels.copy(), **weights)
    if hasattr(model, "feature_importances_"):
        return model.feature_importances_, np.add
    if hasattr(model, "coef_"):
        return np.abs(np.atleast_2d(model.coef_)).mean(axis=0), np.add
    if hasattr(model, "ranking_"):
        return -model.ranking_, np.fmax
    if hasattr(model, "scores_"):
        return model.scores_, np.fmax
    shuffled = permutation_importance(model, features, data.labels, random_state=seed, **weights)
    return shuffled.importances_mean, np.add
