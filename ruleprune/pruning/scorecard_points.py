"""Logistic regression in whole-number points."""

from dataclasses import dataclass
from math import gcd
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import brentq, minimize
from scipy.special import expit

from ruleprune.engine.arrays import Bools, Floats, Ints, Totals

_RIDGE = 0.4
_N_UNITS = 24
_LEAST_UNIT = 1e-3


@dataclass(frozen=True, eq=False)
class PointsFit:
    """A fit of sparse columns in `real` log-odds of at least 0, and how to round those.

    A rounding is improved a point at a time on the loss's quadratic expansion, which needs no rows.
    """

    features: Any
    rows: Floats
    positives: Floats
    real: Floats
    gradient: Floats
    hessian: Floats

    @classmethod
    def of(cls, features: Any, is_positive: Bools, weights: Totals) -> Self:
        """Fit the real coefficients."""
        rows = weights * max(1.0, len(weights) / weights.sum())  # Weights may sum to 1.
        # Rows on which the same rules fire are fitted as one. Sums of random numbers tell which.
        salts = np.random.default_rng(0).integers(2**52, size=features.shape[1])
        keys = features.astype(np.int64) @ salts
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        features, positives = features[first], np.bincount(places, rows * is_positive).astype(float)
        rows = np.bincount(places, rows).astype(float)
        design = sparse.hstack([features, np.ones((len(rows), 1))], "csr")
        ridge = np.append(np.full(features.shape[1], _RIDGE), 0)
        real, gradient, _ = _logistic(design, rows, positives, ridge, 0)
        risks = expit(design @ real)
        hessian = (design.T @ design.multiply((rows * risks * (1 - risks))[:, None])).toarray()
        hessian += np.diag(ridge)
        # The intercept stays real, and so follows each change of the others.
        hessian = hessian - np.outer(hessian[-1], hessian[-1]) / hessian[-1, -1]
        return cls(features, rows, positives, real[:-1], gradient[:-1], hessian[:-1, :-1])

    def up_to(self, most: int) -> tuple[Ints, float, float]:
        """Return points up to `most`, a point's log-odds, and the intercept.

        Several units are tried, and the true loss picks the best.
        """
        units = max(self.real.max(initial=0), 0.1) / np.linspace(0.6 * most, most + 0.49, _N_UNITS)
        roundings = (self._rounded(unit, most) for unit in units)
        distinct = {tuple((points // (gcd(*points) or 1)).tolist()) for points in roundings}
        fits = [self._calibrated(np.array(points, np.int64)) for points in sorted(distinct)]
        return min(fits, key=lambda fit: fit[0])[1:]

    def in_unit(self, unit: float) -> tuple[Ints, float]:
        """Return points of so many log-odds each, and the intercept that fits the rows' risk."""
        points = self._rounded(unit, np.inf)
        margins, n_positive = unit * (self.features @ points), self.positives.sum()
        reach = abs(margins).max() + 50
        return points, brentq(lambda b: self.rows @ expit(margins + b) - n_positive, -reach, reach)

    def _rounded(self, unit: float, most: float) -> Ints:
        points, steps = (self.real / unit).round().clip(0, most), np.array([[1], [-1]])
        while len(points):
            slopes = self.gradient + self.hessian @ (unit * points - self.real)
            changes = steps * unit * slopes + unit**2 * self.hessian.diagonal() / 2
            changes[(points + steps < 0) | (points + steps > most)] = np.inf
            if changes.min() > -1e-9:
                break
            step, column = divmod(int(changes.argmin()), len(points))
            points[column] += steps[step, 0]
        return points.astype(np.int64)

    def _calibrated(self, points: Ints) -> tuple[float, Ints, float, float]:
        """Return the loss of some points, those, and the unit and intercept that suit them best."""
        scores = self.features @ points
        places = scores - scores.min()
        by_score: Any = np.bincount(places, self.rows), np.bincount(places, self.positives)
        design = np.vander(np.arange(scores.min(), scores.max() + 1.0), 2)
        ridge = np.array([_RIDGE * (points @ points), 0])
        (unit, intercept), _, loss = _logistic(design, by_score[0], by_score[1], ridge, _LEAST_UNIT)
        return loss, points, float(unit) if points.any() else 1.0, float(intercept)


def _logistic(
    design: Any, rows: Floats, positives: Floats, ridge: Floats, least: float
) -> tuple[Floats, Floats, float]:
    """Return the coefficients, gradient and loss of a fit whose last column is the intercept."""

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        margins, shrinkage = design @ coefficients, ridge * coefficients
        total = rows @ np.logaddexp(0, margins) - positives @ margins + shrinkage @ coefficients / 2
        return total, design.T @ (rows * expit(margins) - positives) + shrinkage

    bounds = [(least, None)] * (len(ridge) - 1) + [(None, None)]
    found = minimize(loss, np.zeros(len(ridge)), jac=True, bounds=bounds, tol=1e-12)
    return found.x, found.jac, found.fun
