"""Rule quality as functions of the four counts: finding a measure, and thresholds on rows."""

import inspect
import math
import re
from collections.abc import Callable
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ruleprune.core.measures import formulas
from ruleprune.core.measures.formulas import Values
from ruleprune.errors import RulePruneError, listing
from ruleprune.plugins import load_function

Formula = Callable[[Values, Values, Values, Values], Any]
Measure = str | Formula

MEASURES: dict[str, Formula] = {
    name: formula
    for name, formula in vars(formulas).items()
    if inspect.isfunction(formula) and not name.startswith("_")
}
LOWER_IS_BETTER = {formulas.fisher}

_SYNONYMS = {
    "added_value": "confirmation_d",
    "certainty_factor": "confirmation_z",
    "chi2": "chi_square",
    "fisher_exact": "fisher",
    "leverage": "wracc",
    "phi": "correlation",
    "precision": "confidence",
    "precision_high": "confidence_high",
    "precision_low": "confidence_low",
    "sensitivity": "recall",
}


class FourCounts(NamedTuple):
    """Covered rows that meet the conclusion and that do not, and all rows of each kind."""

    p: Values
    n: Values
    P: Values
    N: Values


def find_measure(measure: Measure) -> Formula:
    """Return the formula for a name (``"m-estimate"`` will do), ``module:function`` or function."""
    if callable(measure):
        return measure
    if isinstance(measure, str) and ":" in measure:
        return load_function(measure)
    name = re.sub(r"[-\s]", "_", str(measure).lower())
    name = _SYNONYMS.get(name, name)
    if name not in MEASURES:
        raise RulePruneError(
            f"there is no measure {measure!r}. Give your own function, or one of "
            f"{listing(MEASURES, len(MEASURES))}."
        )
    return MEASURES[name]


def measure_name(measure: Measure) -> str:
    """Return what to call a measure in a table or a log."""
    return measure if isinstance(measure, str) else getattr(measure, "__name__", "measure")


def compute_measure(measure: Measure, counts: FourCounts) -> Values:
    """Return a measure for each rule; NaN where it needs a count that is unknown."""
    values = np.asarray(find_measure(measure)(*counts), float)
    if values.shape != counts.p.shape:
        raise RulePruneError(
            f"the measure {measure_name(measure)!r} must return one number for each of the "
            f"{len(counts.p)} rules, but returned the shape {values.shape}."
        )
    return values


def check_threshold(argument: str, threshold: object) -> None:
    """Refuse what is neither a count nor a share."""
    is_count = isinstance(threshold, Integral) and int(threshold) >= 0
    is_share = isinstance(threshold, Real) and 0 <= float(threshold) <= 1
    if isinstance(threshold, bool) or not (is_count or is_share):
        raise RulePruneError(
            f"{argument} must be a count of rows, such as 5, or a share from 0.0 to 1.0, "
            f"not {threshold!r}."
        )


def least_rows(argument: str, threshold: float, n_rows: float | None) -> int:
    """Return the fewest rows that meet a threshold.

    A share is taken as it was written, so 0.07 of 100 rows is 7, though ``0.07 * 100 > 7``.
    """
    check_threshold(argument, threshold)
    if isinstance(threshold, Integral):
        return int(threshold)
    if n_rows is None:
        raise RulePruneError(
            f"{argument}={threshold} is a share, but the number of training rows is unknown. "
            "Give a count of rows instead, or give the training table."
        )
    return math.ceil(as_written(threshold) * n_rows)


def as_written(share: float) -> Fraction:
    """Return the fraction that a float was meant to be."""
    return Fraction(str(share)).limit_denominator(10**9)
