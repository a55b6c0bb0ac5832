"""Building a list of numbers from a pool, each rule giving the typical number of its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ruleprune.core.policies import FirstValue
from ruleprune.core.ruleset import RuleSet, packed, replaced
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.pruning.search.kernels import group_sums
from ruleprune.pruning.search.limits import Limits
from ruleprune.pruning.search.numeric.least_squares import DIGITS, LeastSquares
from ruleprune.pruning.search.pool import Pool


@dataclass(frozen=True, eq=False)
class ListModel:
    """Members in their order, the `place` that decides each row, and each place's number."""

    members: Ints
    place: Ints
    numbers: Floats
    loss: float

    def applied(self, members: RuleSet) -> RuleSet:
        """Return the members' rules as a list."""
        spread = np.ptp(self.numbers) or abs(self.numbers[0]) or 1
        numbers = self.numbers.round(DIGITS - 1 - int(np.floor(np.log10(spread))))
        policy = FirstValue(otherwise=float(numbers[-1]))
        return replaced(members, values=numbers[:-1], weights=None, policy=policy)


class NumericListSearch:
    """The moves of a floating search that inserts each rule where it saves most squared error."""

    def __init__(self, pool: Pool, solver: LeastSquares, limits: Limits) -> None:
        self._pool, self._solver, self._limits = pool, solver, limits
        self._centred = solver.numbers - np.average(solver.numbers, weights=solver.weights)

    def start(self) -> ListModel:
        """Return the model of the pinned rules alone."""
        return self._fitted(self._pool.pinned_in_order())

    def grown(self, model: ListModel) -> ListModel | None:
        """Insert the best rule, after the pinned ones."""
        pool, weights, n_places = self._pool, self._solver.weights, len(model.numbers)
        amounts = weights, weights * self._centred
        taken = [group_sums(pool.bits, (model.place, each), n_places) for each in amounts]
        whole: Any = [np.bincount(model.place, each, n_places) for each in amounts]
        changes = _explained(whole[0] - taken[0], whole[1] - taken[1]) - _explained(*whole)
        gains = _from_there_on(changes) + _explained(*map(_from_there_on, taken))
        gains[:, : len(pool.pinned)] = gains[model.members] = 0
        gains[packed(pool.rules).is_linear] = 0
        gains[~self._limits.fit_beside(pool.rules.lengths, model.members)] = 0
        if gains.max(initial=0) <= 0:
            return None
        rule, place = np.unravel_index(gains.argmax(), gains.shape)
        larger = self._fitted(np.insert(model.members, place, rule))
        return larger if larger.loss < model.loss * (1 - 1e-9) else None

    def shrunk(self, model: ListModel, bound: float) -> ListModel | None:
        """Drop the rule that helps least."""
        places = range(len(self._pool.pinned), len(model.members))
        trials = (self._fitted(np.delete(model.members, place)) for place in places)
        best = min(trials, key=lambda trial: trial.loss)
        return best if best.loss < bound else None

    def _fitted(self, members: Ints) -> ListModel:
        solver, place = self._solver, self._pool.deciding(members)
        numbers = np.array([self._typical(place == at) for at in range(len(members) + 1)])
        errors = abs(solver.numbers - numbers[place]) / (self._centred.std() or 1)
        return ListModel(members, place, numbers, float(solver.weights @ errors**solver.power))

    def _typical(self, rows: Ints) -> float:
        """Return the mean or the median of some rows, or of all if those weigh nothing."""
        numbers, weights = self._solver.numbers, self._solver.weights
        if weights[rows].any():
            numbers, weights = numbers[rows], weights[rows]
        if self._solver.power == 2:
            return float(np.average(numbers, weights=weights))
        order = numbers.argsort()
        return float(numbers[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]])


def _explained(rows: Floats, sums: Floats) -> Floats:
    return sums**2 / (rows.clip(0) + 1)


def _from_there_on(by_place: Floats) -> Floats:
    return by_place[:, ::-1].cumsum(axis=1)[:, ::-1]
