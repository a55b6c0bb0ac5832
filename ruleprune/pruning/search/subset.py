"""Choosing rules that keep their policy, weights, conclusions and fallback."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ruleprune.core.policies import linked
from ruleprune.core.ruleset import RuleSet, decide, packed
from ruleprune.engine.arrays import Bools, Floats, Ints, Totals, owners
from ruleprune.engine.evidence import Evidence
from ruleprune.pruning.objective import RowLoss
from ruleprune.pruning.search.kernels import paired_sums, regret_changes
from ruleprune.pruning.search.pool import Pool

# Far too little to outweigh a row: it only prefers the shorter of equally good rules.
CONDITION_PENALTY = 1e-4
LONGEST_PLATEAU = 64

_TOLERABLE_SHARE = 0.1


def is_far_worse(loss: float, of_all: float, of_none: float) -> bool:
    """Tell whether a subset gives up much of what all the rules gain over none."""
    return loss - of_all > _TOLERABLE_SHARE * max(of_none - of_all, 0) + 1e-12


class Patterns(NamedTuple):
    """Training rows, grouped where their class is the same and some rules cannot tell them apart.

    `group` has each row's group, or one more for those held out; the others are by group.
    """

    group: Ints
    fired: Bools
    labels: Ints
    weights: Totals


@dataclass(frozen=True, eq=False)
class SubsetModel:
    """Some rules in their set's order. The last `n_idle` did not beat the `record` regret."""

    members: Ints
    evidence: Evidence
    patterns: Patterns
    regret: float
    loss: float
    record: float
    n_idle: int

    def applied(self, members: RuleSet) -> RuleSet:
        """Return the members as they are."""
        return members


class SubsetSearch:
    """The moves of a floating search on the regret of the whole set."""

    def __init__(self, pool: Pool, loss: RowLoss) -> None:
        self._pool, self._loss = pool, loss.normalised().strict()
        self._evidence = packed(pool.rules).evidence
        self._penalties = CONDITION_PENALTY * (pool.rules.lengths + 1)

    def start(self) -> SubsetModel:
        """Return the model of the pinned rules alone."""
        return self.model_of(self._pool.pinned)

    def grown(self, model: SubsetModel) -> SubsetModel | None:
        """Add the rule that lowers the regret most or, on a plateau, one that leads off it."""
        (group, fired, labels, _), evidence, loss = model.patterns, self._evidence, self._loss
        totals, predicted = model.evidence.totals(fired), model.evidence.predict(fired)
        states = totals, labels, loss.regret[labels, predicted]
        rows = group, loss.weights
        changes = regret_changes(
            self._pool.bits, rows, states, evidence.entries, evidence.policy, loss.regret
        )
        changes[model.members] = np.inf
        gains = -changes - self._penalties
        if gains.max(initial=0) <= 0 and self._is_on_plateau(model):
            gains = np.where(np.isinf(changes), 0, self._margin_gains(model, totals, predicted))
            harmless = np.where(changes <= 1e-9, gains, 0)
            gains = harmless if harmless.max(initial=0) > 0 else gains
        if gains.max(initial=0) <= 0:
            return None
        return self.model_of(np.sort(np.append(model.members, gains.argmax())), model)

    def shrunk(self, model: SubsetModel, bound: float) -> SubsetModel | None:
        """Drop the rule that helps least, if the loss then stays under `bound`."""
        if model.n_idle:
            return None
        losses = np.full(len(model.members), np.inf)
        for place in np.flatnonzero(~np.isin(model.members, self._pool.pinned)):
            fired = model.patterns.fired & (np.arange(len(losses)) != place)
            regret = self._regret(model.patterns, model.evidence.predict(fired))
            losses[place] = regret - self._penalties[model.members[place]]
        if losses.min() + self._penalties[model.members].sum() >= bound:
            return None
        return self.model_of(np.delete(model.members, losses.argmin()))

    def model_of(self, members: Ints, smaller: SubsetModel | None = None) -> SubsetModel:
        """Return the model of some positions in the pool, which must rise."""
        evidence, patterns = self._evidence.take(members), self._patterns(members)
        regret = self._regret(patterns, evidence.predict(patterns.fired))
        loss = regret + self._penalties[members].sum()
        is_idle = smaller is not None and regret > smaller.record - 1e-9
        record = (smaller.record, smaller.n_idle + 1) if smaller and is_idle else (regret, 0)
        return SubsetModel(members, evidence, patterns, regret, loss, *record)

    def _regret(self, patterns: Patterns, predicted: Ints) -> float:
        return float(patterns.weights @ self._loss.regret[patterns.labels, predicted])

    def _patterns(self, members: Ints) -> Patterns:
        fired, (labels, weights) = (
            self._pool.fired(members),
            (self._loss.labels, self._loss.weights),
        )
        training = np.flatnonzero(weights)
        number = labels[training]
        for octet in np.packbits(fired, axis=1)[training].T:
            number = pd.factorize(number * 256 + octet)[0]
        _, first, number = np.unique(number, return_index=True, return_inverse=True)
        group, first = np.full(len(fired), len(first)), training[first]
        group[training] = number
        return Patterns(group, fired[first], labels[first], np.bincount(number, weights[training]))

    def _is_on_plateau(self, model: SubsetModel) -> bool:
        """Tell whether votes, each too light to change a verdict, do far better all together."""
        may_go_on = packed(self._pool.rules).policy.votes and model.n_idle < LONGEST_PLATEAU
        return may_go_on and is_far_worse(model.regret, *self._regrets_of_all_and_none)

    @cached_property
    def _regrets_of_all_and_none(self) -> tuple[float, float]:
        of_all = self._loss.of(decide(self._pool.rules, self._pool.data).final)
        return of_all, self.start().regret

    def _margin_gains(self, model: SubsetModel, totals: Floats, predicted: Ints) -> Floats:
        """Return each rule's first-order gain in logistic loss, if it helps rows that are wrong."""
        evidence, (group, _, labels, _) = self._evidence, model.patterns
        unit = np.abs(np.append(evidence.intercept, evidence.amounts)).max()
        unit = 1 if packed(self._pool.rules).policy.link == "softmax" else unit or 1
        shares = linked((totals[:, 1:] + evidence.intercept) / unit, "softmax")
        marks = np.eye(self._loss.n_classes + 2, self._loss.n_classes)
        by_group = np.stack([marks[labels] - shares, marks[labels] - marks[predicted]], axis=-1)
        stakes = self._loss.weights * self._loss.class_costs[self._loss.labels]
        values = by_group.take(group, axis=0, mode="clip") * stakes[:, None, None]
        rules, tables = owners(evidence.starts), np.ascontiguousarray(values.transpose(1, 0, 2))
        sums = paired_sums(self._pool.bits, rules, evidence.slots - 1, tables).T * evidence.amounts
        gains, helps = (np.bincount(rules, row, len(self._penalties)) for row in sums)
        return np.where(helps > 0, gains, 0)
