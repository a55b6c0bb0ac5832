"""The rules of a list that catch the most value within a budget of alerts.

This is budgeted maximum coverage. Rows on which the same rules fire are one *pattern*, so the
search costs the same on any number of rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.engine.threads import inlined, kernel
from ruleprune.metrics.alerts import stakes

_WORK = 4e8  # Entries of the patterns that one search may visit.
_MOST_RESTARTS = 300
_LARGEST_PROGRAM = 400_000  # Entries.
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True, eq=False)
class Patterns:
    """Which rules fire, patterns by rules in the order of the list, and each pattern's totals.

    A rule that `flags` alerts on the rows that it decides; any other lets them pass.
    """

    fired: sparse.csc_array
    flags: Bools
    rows: Floats
    values: Floats

    @classmethod
    def of(cls, rules: RuleSet, data: Dataset, positive: int) -> Self:
        """Gather the rows on which a rule that flags fires. `rules` are in the policy's order."""
        flags = packed(rules).own_classes == positive
        salts = np.random.default_rng(0).integers(2**63, size=len(rules), dtype=np.uint64)
        blocks, keys, places = [], [], []
        for rows, fired in matcher_of(rules, data).incidence(8192):
            wanted = np.flatnonzero(fired @ flags)
            keys.append(fired[wanted].astype(np.uint64) @ salts)
            first = np.unique(keys[-1], return_index=True)[1]
            blocks.append((fired[wanted[first]], keys[-1][first]))
            places.append(rows[wanted])
        distinct, first = np.unique(np.concatenate([key for _, key in blocks]), return_index=True)
        pattern, rows = np.searchsorted(distinct, np.concatenate(keys)), np.concatenate(places)
        weights, values = (
            np.bincount(pattern, each[rows], len(distinct)).astype(float)
            for each in (data.weights_or_ones, stakes(data, positive))
        )
        fired = sparse.vstack([block for block, _ in blocks], "csr")[first]
        return cls(fired.tocsc(), flags, weights, values)

    @cached_property
    def _arrays(self) -> tuple[Ints, Ints, Bools, Floats, Floats]:
        starts, patterns = self.fired.indptr.astype(np.int64), self.fired.indices.astype(np.int64)
        return starts, patterns, np.append(self.flags, False), self.rows, self.values

    def totals(self, chosen: Bools) -> tuple[float, float]:
        """Return the rows that some rules flag, and their value."""
        return _decide(self._arrays, chosen, np.empty(len(self.rows), np.int64))

    def best(
        self, budget: float, most: int, pinned: Bools, rng: np.random.Generator, effort: float = 1
    ) -> Bools:
        """Choose rules by iterated local search: swap while that helps, drop a few, and refill."""
        budget, best = budget * _ROUNDING, pinned.copy()
        now, work = best, 0.0
        for restart in range(max(round(effort * _MOST_RESTARTS), 3)):
            trial = now.copy()
            trial[rng.permutation(np.flatnonzero(now & ~pinned))[: 2 + restart % 4]] = False
            if restart % 2 and restart > 2 and trial.sum() < most:
                # This one may only fit the budget behind a rule that lets some of its rows pass.
                trial[rng.integers(len(trial))] = True
            # From 0, which takes the most value, to 1, which takes the most for each alert.
            thrift = restart / 2 if restart < 3 else rng.random()
            tabu = now & ~trial if restart >= 3 else np.zeros_like(now)
            work += _improve(self._arrays, trial, pinned, tabu, budget, most, thrift)
            if self._standing(trial, budget) < self._standing(best, budget):
                best = trial
            now = pinned if restart < 2 else trial if rng.random() < 0.3 else best
            if restart >= 2 and work > effort * _WORK:
                break
        return self._without_idle(best, pinned, budget)

    def _standing(self, chosen: Bools, budget: float) -> tuple[float, float, int, float]:
        alerts, value = self.totals(chosen)
        return max(alerts - budget, 0), -float(f"{value:.12g}"), chosen.sum(), alerts

    def _without_idle(self, chosen: Bools, pinned: Bools, budget: float) -> Bools:
        """Drop the rules that neither catch more nor spare alerts, the broadest first."""
        for rule in np.flatnonzero(chosen & ~pinned)[::-1]:
            fewer = chosen & (np.arange(len(chosen)) != rule)
            without, now = self._standing(fewer, budget), self._standing(chosen, budget)
            chosen = fewer if without[:2] <= now[:2] and without[3] <= now[3] else chosen
        return chosen

    def bound(self, budget: float, most: int, pinned: Bools) -> float:
        """Return a value that no choice of rules can pass."""
        order = np.argsort(-self.values / self.rows)
        spent, caught = (np.append(0, each[order].cumsum()) for each in (self.rows, self.values))
        by_patterns = float(np.interp(budget, spent, caught))
        if not self.flags.all() or not 0 < self.fired.nnz <= _LARGEST_PROGRAM:
            return by_patterns
        return min(by_patterns, self._relaxed(budget, most, pinned))

    def _relaxed(self, budget: float, most: int, pinned: Bools) -> float:
        """Solve the linear relaxation, with a variable for each rule and then for each pattern."""
        usable = pinned | (self.rows @ self.fired <= budget * _ROUNDING)
        fired = self.fired[:, usable].astype(float)
        (n_patterns, n_rules), (patterns, rules) = fired.shape, fired.nonzero()
        each_rule, each_pattern = (sparse.eye_array(n, format="csr") for n in (n_rules, n_patterns))
        valuable = self.values > 0
        matrix = sparse.block_array(
            [
                [each_rule[rules], -each_pattern[patterns]],
                [-fired.tocsr()[valuable], each_pattern[valuable]],
                [None, self.rows[None]],
                [np.ones((1, n_rules)), None],
            ]
        )
        limits = np.append(np.zeros(matrix.shape[0] - 2), [budget, most])
        lows, unit = np.append(pinned[usable], np.zeros(n_patterns)), self.values.max() or 1
        gains = np.append(np.zeros(n_rules), self.values / unit)
        result = linprog(-gains, matrix, limits, bounds=np.column_stack([lows, np.ones(len(lows))]))
        return -result.fun * unit if result.success else np.inf


Arrays = tuple[Ints, Ints, Bools, Floats, Floats]


@kernel
def _decide(arrays: Arrays, chosen: Bools, first: Ints) -> tuple[float, float]:
    """Write each pattern's first chosen rule, or one past the last; return alerts and value."""
    starts, patterns, flags, rows, values = arrays
    first[:] = len(chosen)
    alerts, value = 0.0, 0.0
    for rule in np.flatnonzero(chosen):
        for pattern in patterns[starts[rule] : starts[rule + 1]]:
            if first[pattern] == len(chosen):
                first[pattern] = rule
                alerts += rows[pattern] * flags[rule]
                value += values[pattern] * flags[rule]
    return alerts, value


@inlined
def _effect(arrays: Arrays, rule: int, first: Ints) -> tuple[float, float]:
    """Return the alerts and the value that a further rule would add."""
    starts, patterns, flags, rows, values = arrays
    alerts, value = 0.0, 0.0
    for pattern in patterns[starts[rule] : starts[rule + 1]]:
        turn = (rule < first[pattern]) * (np.int64(flags[rule]) - flags[first[pattern]])
        alerts += turn * rows[pattern]
        value += turn * values[pattern]
    return alerts, value


@kernel
def _best_addition(
    arrays: Arrays, chosen: Bools, tabu: Bools, budget: float, thrift: float, first: Ints
) -> tuple[int, float]:
    """Return the rule to add, or -1, and the value with it.

    It is the one with the most value for its alerts that fits; failing that, the one that frees
    the most alerts for the value that it loses.
    """
    alerts, value = _decide(arrays, chosen, first)
    best, best_score, best_gain = -1, -np.inf, 0.0
    for rule in range(len(chosen)):
        if chosen[rule] or tabu[rule]:
            continue
        cost, gain = _effect(arrays, rule, first)
        if gain > 0 and alerts + cost <= budget:
            score = gain / cost**thrift
        elif cost < 0 and (gain == 0 or thrift > 0.5 or alerts > budget):
            score = -gain / cost
        else:
            continue
        if score > best_score:
            best, best_score, best_gain = rule, score, gain
    return best, value + best_gain


@kernel
def _improve(
    arrays: Arrays,
    chosen: Bools,
    pinned: Bools,
    tabu: Bools,
    budget: float,
    most: int,
    thrift: float,
) -> float:
    """Fill up the chosen rules greedily, then swap while that gains; return the work done."""
    first, n_scans = np.empty(len(arrays[3]), np.int64), 0
    is_better = True
    while is_better:
        while chosen.sum() < most:
            rule, _ = _best_addition(arrays, chosen, tabu, budget, thrift, first)
            n_scans += 1
            if rule < 0:
                break
            chosen[rule] = True
        tabu[:], thrift, is_better = False, 0.0, False
        for old in np.flatnonzero(chosen & ~pinned):
            _, value = _decide(arrays, chosen, first)
            chosen[old] = False
            new, then = _best_addition(arrays, chosen, tabu, budget, 0.0, first)
            n_scans += 1
            swaps = new >= 0 and then > value * (1 + 1e-9)
            chosen[new if swaps else old] = True
            is_better |= swaps
    return n_scans * (len(arrays[1]) + len(first))
