"""Discretisation as a scikit-learn transformer."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ruleprune.binning.cuts import Discretise, find_cuts
from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table, as_frame
from ruleprune.core.times import TIMES
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError, check_choice, listing


class Discretizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Cut each numeric column into intervals, as the inducers do. Other columns stay as they are.

    A value that equals a cut lies below it, the outer intervals have no outer end, and a missing
    value stays missing. A column that gets no cut becomes one interval.

    Parameters
    ----------
    method : {"mdl", "width", "frequency"}, or a mapping of column to cuts
        Where the class changes, by Fayyad and Irani's method, which needs `y`; or into intervals
        of equal width, or of equally many rows. Columns that a mapping omits are cut by MDL.
    bins : int
        The number of intervals under ``width`` and ``frequency``.
    encode : {"auto", "interval", "ordinal"}
        Give ordered categoricals such as ``(2.5, 4]``, or the intervals' numbers from 0. "auto"
        gives intervals for a DataFrame, and numbers for an array.
    nominal : list of str, or "all"
        Numeric columns that hold codes, and are not cut.

    Attributes
    ----------
    cuts_ : dict
        The rising cuts of each numeric column. Dates and durations are in seconds.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [20, 30, 50, 60], "job": ["a", "b", "a", "b"]})
    >>> Discretizer("width", bins=2).fit_transform(X)
              age job
    0  (-inf, 40]   a
    1  (-inf, 40]   b
    2   (40, inf)   a
    3   (40, inf)   b
    """

    def __init__(
        self, method: Discretise = "mdl", bins: int = 5, *, encode: str = "auto", nominal: Any = ()
    ) -> None:
        self.method, self.bins, self.encode, self.nominal = method, bins, encode, nominal

    def fit(self, X: Table, y: Labels = None) -> Self:
        """Find the cuts on training rows."""
        check_choice("encode", self.encode, ("auto", "interval", "ordinal"))
        frame = self._frame(X, reset=True)
        if self.method in ("width", "frequency"):
            y = np.zeros(len(frame), int)
        elif y is None and not isinstance(self.method, Mapping):
            raise RulePruneError(
                "MDL requires y to be passed, but the target y is None. Give the classes, or the "
                "method 'width' or 'frequency'."
            )
        labels = np.zeros(len(frame), int) if y is None else y
        data = Dataset.for_training(frame, labels, nominal=self.nominal)
        self._schema = schema = data.schema
        columns = dict(enumerate(map(data.column, schema.attributes)))
        cuts = find_cuts(schema, columns, data.labels, self.method, self.bins)
        self.cuts_ = {schema.names[at]: cuts[at] for at in sorted(cuts)}
        if y is None and (uncut := set(self.cuts_) - set(map(str, self.method))):
            raise RulePruneError(
                f"there are no cuts for {listing(uncut)}. Give them, or y for MDL."
            )
        return self

    def transform(self, X: Table) -> Any:
        """Return the table with its numeric columns cut."""
        check_is_fitted(self, "cuts_")
        is_frame = isinstance(X, pd.DataFrame)
        frame = self._frame(X, reset=False).set_axis(self._schema.names, axis=1)
        data, cut = Dataset.of(self._schema, frame), frame.copy()
        as_intervals = self.encode == "interval" or (self.encode == "auto" and is_frame)
        for name, cuts in self.cuts_.items():
            values = data.column(self._schema[name])
            codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
            if as_intervals:
                names = _interval_names(cuts, self._schema[name].dtype)
                cut[name] = pd.Categorical.from_codes(codes, names, ordered=True)
            else:
                cut[name] = np.where(codes < 0, np.nan, codes)
        return cut.set_axis(X.columns, axis=1) if is_frame else cut.to_numpy()

    def _frame(self, X: Table, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        checks: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}
        return as_frame(validate_data(self, X, reset=reset, skip_check_array=is_frame, **checks))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = self.method == "mdl"
        return tags


def _interval_names(cuts: Floats, dtype: str | None) -> list[str]:
    def cut_text(cut: float) -> str:
        if dtype not in TIMES or np.isinf(cut):
            return repr(cut).removesuffix(".0")
        return str((pd.Timedelta if dtype == "duration" else pd.Timestamp)(cut, unit="s"))

    ends = ["-inf", *map(cut_text, cuts.tolist())]
    return [*(f"({low}, {high}]" for low, high in pairwise(ends)), f"({ends[-1]}, inf)"]
