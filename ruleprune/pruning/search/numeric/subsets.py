"""Choosing rules of a pool that keep their numbers and their policy."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from ruleprune.core.policies import Sum
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.pruning.search.kernels import group_sums
from ruleprune.pruning.search.limits import Limits
from ruleprune.pruning.search.numeric.least_squares import LeastSquares
from ruleprune.pruning.search.pool import Pool

_N_OFFERS = 8


@dataclass(frozen=True, eq=False)
class SubsetModel:
    """Members in their set's order, and what they predict."""

    members: Ints
    predicted: Floats
    deciding: Ints | None
    loss: float

    def applied(self, members: RuleSet) -> RuleSet:
        """Return the members as they are."""
        return members


class NumericSubsetSearch:
    """Forward selection: squared errors screen the pool, and the best few are tried in full."""

    def __init__(self, pool: Pool, solver: LeastSquares, limits: Limits) -> None:
        self._pool, self._solver, self._limits = pool, solver, limits
        self._rules = packed(pool.rules)

    def start(self) -> SubsetModel:
        """Return the model of the pinned rules alone."""
        return self._tried(self._pool.pinned)

    def grown(self, model: SubsetModel) -> SubsetModel | None:
        """Add the rule that helps most."""
        changes = np.where(self._rules.is_linear, -np.inf, self._changes(model))
        changes[~self._limits.fit_beside(self._rules.lengths, model.members)] = np.inf
        changes[model.members] = np.inf
        offers = np.argsort(changes, kind="stable")[: _N_OFFERS + self._rules.is_linear.sum()]
        trials = (self._tried(np.append(model.members, at)) for at in offers[changes[offers] < 0])
        best = min(trials, key=lambda trial: trial.loss, default=model)
        return best if best.loss < model.loss else None

    def shrunk(self, model: SubsetModel, bound: float) -> None:
        """Drop nothing: without a refit, no rule takes over from another."""

    def _changes(self, model: SubsetModel) -> Floats:
        """Estimate how the squared error changes with each candidate.

        A rule of value v moves a row by ``pace * v + offset``, so the change is a parabola in v.
        """
        rules, now, weights = self._rules, model.predicted, self._solver.weights
        assert rules.values is not None
        group: Ints = np.zeros(len(now), np.int64)
        counted = np.ones((len(rules), 1), bool)
        if isinstance(rules.policy, Sum):
            pace = {"log": now, "logit": now * (1 - now)}.get(rules.policy.link, np.ones(len(now)))
            offset = 0 * now
        elif model.deciding is not None:  # Only rows that no earlier member decides.
            pace, offset, group = np.ones(len(now)), -now, model.deciding % (len(model.members) + 1)
            counted = np.arange(len(rules))[:, None] < np.append(model.members, len(rules))
        else:
            pace = 1 / (1 + self._pool.fired(model.members).sum(axis=1))
            offset = -pace * now
        errors = self._solver.numbers - now
        by_power = offset * (offset - 2 * errors), 2 * pace * (offset - errors), pace**2
        sums = (
            group_sums(self._pool.bits, (group, weights * each), counted.shape[1])
            for each in by_power
        )
        return polyval(rules.values, [(each * counted).sum(axis=1) for each in sums], tensor=False)

    def _tried(self, members: Ints) -> SubsetModel:
        solver, rules = self._solver, self._rules.take(members := np.sort(members))
        decisions = rules.decide(self._pool.data.matcher(rules.bodies))
        mean = np.average(solver.numbers, weights=solver.weights)
        predicted = np.nan_to_num(decisions.final, nan=mean)
        loss = solver.weights @ abs(solver.numbers - predicted) ** solver.power
        return SubsetModel(members, predicted, decisions.deciding, float(loss))
