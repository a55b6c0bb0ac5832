"""The columns that a model was fitted on, and the check of its rules against the model itself."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from ruleprune.core.frames import Table, as_frame, has_names, infer_attribute
from ruleprune.core.ruleset import RuleSet, decide
from ruleprune.core.schema import Attribute
from ruleprune.core.values import in_order, plain
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError, suggestion
from ruleprune.sources.models.features import Feature
from ruleprune.sources.models.forest import LIGHTGBM_ZERO
from ruleprune.text.numbers import SINGLE_DIGITS, Cut, is_short, is_whole, rounded, shortest_cut


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns' names and, if the user gave them, rows in the same order."""

    names: Sequence[str]
    rows: pd.DataFrame | None
    sparse: bool

    @classmethod
    def of(cls, names: Sequence[Any] | None, n_columns: int, X: Table | None) -> Self:
        """Take the names that a model knows, or else those of X, or else x0, x1 and so on."""
        sparse = issparse(X)
        rows = None if X is None else as_frame(csr_array(X)[:1].toarray() if sparse else X)
        if names is not None and rows is not None and has_names(X):
            for name in map(str, names):
                if name not in rows:
                    raise RulePruneError(
                        f"the model uses the column {name!r}, which X lacks. "
                        f"{suggestion(name, rows.columns)}"
                    )
            rows = rows[list(map(str, names))]
        if rows is not None and rows.shape[1] != n_columns:
            raise RulePruneError(
                f"X has {rows.shape[1]} columns, but the model was fitted on {n_columns}. "
                "Pass those, without the class."
            )
        if names is None:
            names = [f"x{at}" for at in range(n_columns)] if rows is None else rows.columns
        names = list(map(str, names))
        return cls(names, None if rows is None else rows.set_axis(names, axis=1), sparse)

    def dtype(self, column: int) -> Any:
        """Return a column's type; without rows, it is taken to be float64."""
        return np.dtype(float) if self.rows is None else self.rows[self.names[column]].dtype

    def display_dtype(self, column: int, cuts: Floats) -> str | None:
        """Return the dtype under which a column's tests, ``x < cut``, print short and stay true."""
        if self.rows is None or self.sparse or self.dtype(column).kind not in "iuf":
            with np.errstate(all="ignore"):
                rounds = cuts.astype(np.float32) != np.nextafter(cuts, -np.inf).astype(np.float32)
            # LightGBM puts the cut for 2.5 at 2.5000000000000004, and a scaler at 2.50000004.
            is_near = np.isclose(cuts, rounded(cuts, SINGLE_DIGITS + 1), rtol=1e-14, atol=1e-30)
            is_near |= np.isclose(cuts, rounded(cuts, 5), rtol=1e-7, atol=0) & (np.abs(cuts) < 1e6)
            return "float32" if (rounds | is_near).all() else None
        values = self.rows.iloc[:, column].dropna().to_numpy(float)
        if len(values) and is_whole(values):
            return "integer"
        return "float32" if is_short(values) or _parts_alike(np.unique(values), cuts) else None

    def holds_tiny_numbers(self, column: int) -> bool:
        """Tell whether a column has numbers beside zero that a booster may take for zero."""
        if self.rows is None or self.dtype(column).kind != "f":
            return False
        return bool(self.rows.iloc[:, column].abs().between(0, LIGHTGBM_ZERO, "right").any())

    def features(self) -> list[Feature]:
        """Return each column as it is."""
        return [Feature(at, self.dtype(at), self.sparse) for at in range(len(self.names))]

    def attributes(self, features: Sequence[Feature]) -> list[Attribute]:
        """Describe each column: it is nominal if it is Boolean or only ever encoded."""
        uses = defaultdict(list)
        for feature in features:
            uses[feature.column].append(feature)
        return [self._attribute(column, uses[column]) for column in range(len(self.names))]

    def _attribute(self, column: int, uses: Sequence[Feature]) -> Attribute:
        name, dtype = self.names[column], self.dtype(column)
        if dtype.kind == "b":
            return Attribute(name, "nominal", [False, True])
        if not all(use.is_encoded for use in uses) or (not uses and dtype.kind in "iufmM"):
            return Attribute(name)
        values: dict[Hashable, None] = {}
        # The features of a one-hot encoder share one list.
        for known in {id(use.known): use.known for use in uses}.values():
            values |= dict.fromkeys(map(plain, known))
        for use in uses:
            values |= dict.fromkeys(use.listed)
        if self.rows is None or not (uses or isinstance(dtype, pd.CategoricalDtype)):
            return Attribute(name, "nominal", values)
        seen = infer_attribute(name, self.rows[name], nominal=True)
        if seen.kind == "ordinal":
            return Attribute(name, "ordinal", dict.fromkeys([*seen.values, *values]))
        return Attribute(name, "nominal", values | dict.fromkeys(in_order(seen.values)))


def _parts_alike(values: Floats, cuts: Floats) -> bool:
    """Tell whether no sorted value lies between a cut and the one shown in single precision."""
    cuts = np.unique(cuts)
    reach = np.abs(cuts) * 2e-7 + 1e-44
    close = values.searchsorted(cuts - reach) < values.searchsorted(cuts + reach)
    return all(
        values.searchsorted(shortest_cut(Cut(cut, False), "float32").first_above)
        == values.searchsorted(cut)
        for cut in cuts[close].tolist()
    )


ROWS_CHECKED = 256
_TOLERANCE = 1e-4  # XGBoost adds in float32.


def check_agreement(
    rules: RuleSet, predict: Callable[[Any], Any], columns: Columns, X: Table | None
) -> None:
    """Refuse the rules if the model differs on some of the rows, spread evenly over the table.

    `predict` gives probabilities, as rows by classes, or each row's number or class's position.
    """
    if columns.rows is None:
        return
    table = csr_array(X) if columns.sparse else columns.rows
    chosen = slice(None, None, table.shape[0] // ROWS_CHECKED + 1)
    if columns.sparse:
        given = table[chosen]
        rows = given.toarray()
    else:
        rows = table.iloc[chosen]
        given = rows if has_names(X) else rows.to_numpy()
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = np.asarray(predict(given))
    except Exception:  # Models refuse rows that rules take, each library with errors of its own.
        return
    if not rules.classes:
        slack = _TOLERANCE * expected.std()
        is_close = np.isclose(rules.predict(rows), expected.ravel(), _TOLERANCE, slack, True)
        what, differing = "numbers", ~is_close
    elif expected.ndim == 1:
        what, differing = "classes", decide(rules, rows).final != expected
    else:
        what = "probabilities"
        differing = (np.abs(rules.predict_proba(rows) - expected) > _TOLERANCE).any(axis=1)
    if differing.any():
        raise RulePruneError(
            f"the rules and the model give different {what} on {differing.sum()} of "
            f"{len(differing)} rows of X. The model does something that cannot be read. Pass "
            "the model itself to prune, which learns from its predictions."
        )
