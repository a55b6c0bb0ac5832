"""The scikit-learn classifier that every inducer is."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ruleprune.core.dataset import Dataset, training_rows
from ruleprune.core.frames import Labels, Table, as_frame, has_names, infer_classes
from ruleprune.core.ruleset import RuleSet, decide, packed, replaced
from ruleprune.core.task import decode_labels
from ruleprune.core.values import in_order
from ruleprune.engine.arrays import Floats, Ints, Totals
from ruleprune.errors import RulePruneError
from ruleprune.plugins import can_take

_MOST_REPEATED_ROWS = 10**7


class RuleEstimator(BaseEstimator):
    """What estimators of classes and of numbers share: `rules_`, and taking raw tables."""

    rules_: RuleSet

    def _training_rows(
        self, X: Table, y: Labels, sample_weight: Any
    ) -> tuple[pd.DataFrame, pd.Series, Totals | None]:
        if getattr(y, "ndim", 1) == 2 and not isinstance(y, pd.DataFrame):
            y = column_or_1d(y, warn=True)
        frame, labels, weights = training_rows(X, y, sample_weight)
        if not frame.shape[1]:
            raise RulePruneError(
                f"the table has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is "
                "required. Give a column besides the class."
            )
        return frame, labels, weights

    def _remember_columns(self, X: Table, frame: pd.DataFrame) -> Self:
        self.n_features_in_ = frame.shape[1]
        self._names, self._named = list(frame.columns), has_names(X)
        if isinstance(X, pd.DataFrame) and set(self._names) <= set(X.columns):
            self.feature_names_in_ = np.array(self._names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _rows(self, X: Table) -> pd.DataFrame:
        check_is_fitted(self)
        frame = as_frame(X)
        if has_names(X) and (self._named or set(self._names) <= set(frame.columns)):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise RulePruneError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give the columns that it was fitted on."
            )
        return frame.set_axis(self._names, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class RuleClassifier(ClassifierMixin, RuleEstimator, ABC):
    """A scikit-learn classifier that predicts with its `rules_` and nothing else.

    To write an inducer, subclass this and define `induce`. Where the rules abstain, `predict`
    gives the most probable class or, of several, the most frequent in training.

    Attributes
    ----------
    rules_ : RuleSet
    classes_ : ndarray
        The labels, sorted: the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> class AboveTheMedian(RuleClassifier):
    ...     def induce(self, X, y):
    ...         high = Condition(X.columns[0], ">", X.iloc[:, 0].median())
    ...         return RuleSet([Rule([high], y.max())], default=y.min())
    >>> AboveTheMedian().fit([[1], [2], [8], [9]], [0, 0, 1, 1]).predict([[7]])
    array([1])
    """

    @abstractmethod
    def induce(self, X: pd.DataFrame, y: pd.Series) -> RuleSet:
        """Return the rules for training rows, which must be left as they are."""

    def fit(self, X: Table, y: Labels) -> Self:
        """Induce `rules_` from a DataFrame or an array, and its classes."""
        return self._fit(X, y, None)

    def _fit(self, X: Table, y: Labels, sample_weight: Any) -> Self:
        frame, labels, weights = self._training_rows(X, y, sample_weight)
        if weights is not None and not can_take(self.induce, 2, "sample_weight"):
            frame, labels, weights = *self._repeated(frame, labels, weights), None
        classes = in_order(infer_classes(labels))
        weighted = {} if weights is None else {"sample_weight": weights}
        rules = self.induce(frame, labels, **weighted)
        rules = rules if packed(rules).counts.n_rows else rules.with_stats(frame, labels)
        # Pruning must know that these rows would flatter the rules.
        printed = packed(rules).printed
        self.rules_ = replaced(
            rules, printed=replace(printed, notes={**printed.notes, "learnt": True})
        )
        self.classes_ = decode_labels(classes, np.arange(len(classes)))
        return self._remember_columns(X, frame)

    def _repeated(
        self, frame: pd.DataFrame, labels: pd.Series, weights: Totals
    ) -> tuple[pd.DataFrame, pd.Series]:
        """Repeat rows by the weights that their file declares, for an inducer that takes none."""
        if (weights % 1).any() or weights.sum() > _MOST_REPEATED_ROWS:
            raise RulePruneError(
                f"{type(self).__name__} counts whole rows, and these have weights that are "
                "fractions, or too large. Round them, or drop them by X.reset_index(drop=True)."
            )
        rows = np.repeat(np.arange(len(frame)), weights.astype(int))
        return frame.iloc[rows].reset_index(drop=True), labels.iloc[rows].reset_index(drop=True)

    def predict(self, X: Table) -> Any:
        """Return a label for every row."""
        frame = self._rows(X)
        data = Dataset.of(self.rules_.schema, frame)
        decided = decide(self.rules_, data).final
        positions = np.append(self._sorted_positions(), -1)[np.maximum(decided, -1)]
        if (open_rows := positions < 0).any():
            positions[open_rows] = self._probabilities(data.take(open_rows)).argmax(axis=1)
        return self.classes_[positions]

    def predict_proba(self, X: Table) -> Floats:
        """Return the probabilities of `RuleSet.predict_proba`, rows by `classes_`."""
        return self._probabilities(self._rows(X))

    def _probabilities(self, rows: Table) -> Floats:
        shares, sizes = self.rules_.predict_proba(rows), packed(self.rules_).counts.class_sizes
        if sizes is not None and sizes.any():
            shares[(shares == shares[:, :1]).all(axis=1)] = sizes / sizes.sum()
        probabilities = np.zeros((len(shares), len(self.classes_) + 1))
        probabilities[:, self._sorted_positions()] = shares
        return probabilities[:, :-1] / probabilities[:, :-1].sum(axis=1, keepdims=True).clip(1e-300)

    def _sorted_positions(self) -> Ints:
        """Return where each class of the rules stands in `classes_`, or -1."""
        position = {label: at for at, label in enumerate(self.classes_.tolist())}
        return np.array([position.get(label, -1) for label in self.rules_.classes], np.int64)
