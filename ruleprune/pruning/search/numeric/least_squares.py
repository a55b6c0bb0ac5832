"""Fitting a start and the values of a few terms together.

The loss is a negative log-likelihood in which the noise has the size that fits best. So it is in
nats whatever the target's units, and a condition can have one price on every table.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ruleprune.core.policies import INVERSE_LINKS, Sum
from ruleprune.core.ruleset import RuleSet, replaced
from ruleprune.engine.arrays import Bools, Floats, Ints

RIDGE = 4.0  # In rows, where the terms explain nothing; it fades as the fit becomes exact.
DIGITS = 4

_MOST_STEPS = 12
_CONVERGED = 1e-4
_RIDGE_SETTLED = 0.05
_EXACT = 1e-7  # Of the target's spread.
_LEAST_ABSOLUTE = 0.1  # Of the mean absolute error: smaller errors are weighted as if squared.


class SumFit(NamedTuple):
    """The start and the values, with the sums that they give on the `design`, terms by rows."""

    values: Floats
    design: Floats
    sums: Floats
    noise: float
    loss: float
    inverse: Floats  # Of the normal equations.
    targets: Floats  # Each row's gradient, in units of the noise, and its hessian.
    ridge: float


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """Minimises the weighted errors to the `power` 2, or 1 by reweighting, through a link."""

    numbers: Floats
    weights: Floats
    power: int = 2
    link: str = "identity"

    def fit(self, terms: Floats, signs: Ints) -> SumFit:
        """Fit terms by rows. A value that would have the opposite of its sign is held at 0."""
        design, signs = np.vstack([np.ones(len(self.numbers)), terms]), np.append(0, signs)
        held = np.zeros(len(design), bool)
        while ((fit := self._unbounded(design, held)).values * signs < 0).any():
            held[(fit.values * signs).argmin()] = True
        return fit

    def gains(self, fit: SumFit, offers: Floats, signs: Ints) -> Floats:
        """Estimate what each further term would save if all were refitted."""
        gradients, hessians = fit.targets.T
        weighted, slopes = offers * hessians, offers @ gradients
        cross = weighted @ fit.design.T
        left = np.einsum("ij,ij->i", weighted, offers) - np.sum(cross @ fit.inverse * cross, 1)
        return np.where(slopes * signs < 0, 0, slopes**2 / (2 * (left.clip(0) + fit.ridge)))

    def rises(self, fit: SumFit) -> Floats:
        """Estimate what dropping each term would cost if the others were refitted."""
        variances = fit.inverse.diagonal().clip(1e-300) * fit.noise**2
        share = (fit.values**2 / variances)[1:] / self.n_rows
        return self.n_rows / 2 * np.log1p(share)

    def row_losses(self, sums: Floats, noise: float) -> Floats:
        """Return each row's loss, in nats, for noise of a given size."""
        errors = abs(self.numbers - INVERSE_LINKS[self.link](sums)) / noise
        return self.weights * (errors * errors / 2 if self.power == 2 else errors)

    def applied(self, fit: SumFit, members: RuleSet, scales: Floats) -> RuleSet:
        """Return the rules as a sum with short numbers; their terms were divided by `scales`."""
        values = np.array([float(f"{each:.{DIGITS}g}") for each in fit.values[1:] / scales])
        shift = np.average(
            (fit.values[1:] - values * scales) @ fit.design[1:], weights=self.weights
        )
        size = self._spread if self.link == "identity" else 1
        start = round(fit.values[0] + shift, DIGITS - 1 - int(np.floor(np.log10(size))))
        policy = Sum(intercept=np.array([start + 0.0]), link=self.link)
        return replaced(members, values=values, weights=None, policy=policy)

    @cached_property
    def n_rows(self) -> float:
        """The sum of the weights."""
        return float(self.weights.sum())

    @cached_property
    def _mean(self) -> float:
        return float(np.average(self.numbers, weights=self.weights))

    @cached_property
    def _spread(self) -> float:
        return self._size(self.numbers - self._mean) or 1.0

    def _size(self, errors: Floats) -> float:
        return float(self.weights @ abs(errors) ** self.power / self.n_rows) ** (1 / self.power)

    @cached_property
    def _first_sum(self) -> float:
        if self.link == "identity":
            return self._mean
        mean = max(self._mean, 1e-9) if self.link == "log" else np.clip(self._mean, 1e-9, 1 - 1e-9)
        return float(np.log(mean if self.link == "log" else mean / (1 - mean)))

    def _unbounded(self, design: Floats, held: Bools) -> SumFit:
        values, sums = np.zeros(len(design)), np.full(len(self.numbers), self._first_sum)
        values[0], free = self._first_sum, np.ix_(~held, ~held)
        is_linear, noise, normal = self.power == 2 and self.link == "identity", self._spread, None
        inverse, shrunk = np.zeros((len(design),) * 2), np.arange(len(design)) > 0
        for step in range(_MOST_STEPS):
            gradients, hessians = self._derivatives(sums, noise, squared=step == 0)
            if normal is None or not is_linear:
                normal = (design * hessians) @ design.T
            prior = RIDGE * normal[0, 0] / self.n_rows / self._spread**2
            ridge = prior * noise**2 + 1e-12 * normal[0, 0]
            inverse[free] = np.linalg.inv((normal + np.diag(ridge * shrunk))[free])
            change = inverse @ (design @ gradients - ridge * shrunk * values)
            moves = change @ design
            # Through a link, a long step may overshoot.
            length = 1 if self.link == "identity" else 1 / max(abs(moves).max() / 2, 1)
            values, sums, before = values + length * change, sums + length * moves, noise
            errors = self.numbers - INVERSE_LINKS[self.link](sums)
            noise = max(self._size(errors), _EXACT * self._spread)
            if abs(before - noise) < (_RIDGE_SETTLED if is_linear else _CONVERGED) * noise and step:
                break
        gradients, hessians = self._derivatives(sums, noise)
        loss = self.n_rows * np.log(noise / self._spread) + prior * (shrunk @ values**2) / 2
        targets = np.column_stack([gradients / noise, hessians])
        return SumFit(values, design, sums, noise, loss, inverse, targets, ridge)

    def _derivatives(
        self, sums: Floats, noise: float, squared: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the two sides of a Gauss-Newton step for each row."""
        predicted = INVERSE_LINKS[self.link](sums)
        errors, weights = self.numbers - predicted, self.weights
        if self.power == 1 and not squared:
            weights = weights / (abs(errors) / noise).clip(_LEAST_ABSOLUTE)
        if self.link == "identity":
            return weights * errors, weights
        slopes = predicted if self.link == "log" else predicted * (1 - predicted)
        return weights * slopes * errors, weights * slopes**2
