"""What a pruned book must keep to: its size, and its alerts for each action and period."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.measures import as_written, check_threshold
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.errors import RulePruneError, check_choice, suggestion
from ruleprune.logic.actions import PASS
from ruleprune.pruning.books.periods import FREQUENCIES, Grouping

# A share of the rows or, as an integer, a count; or one of those for each action.
MaxAlerts = float | Mapping[str, float]

MAX_PERIODS = 5_000
ROUNDING = 1 + 1e-12


@dataclass(frozen=True, eq=False)
class Scope:
    """What a search may do to a book. The masks have an entry for each of its rules."""

    pinned: Bools
    admitted: Bools
    max_rules: int
    max_conditions: int
    drop_allow: bool

    def holds(self, rules: RuleSet) -> bool:
        """Tell whether a set is small enough."""
        return len(rules) <= self.max_rules and rules.n_conditions <= self.max_conditions


@dataclass(frozen=True, eq=False)
class Periods:
    """A table's rows by period. `keys` has each row's position in `labels`, in order of time."""

    data: Dataset
    keys: Ints
    labels: list[Hashable]

    @classmethod
    def of(cls, data: Dataset, period: str | None, frequency: str) -> Self:
        """Cut the rows by a column; without one, they are all in one period."""
        check_choice("frequency", frequency, FREQUENCIES)
        if period is None:
            return cls(data, np.zeros(len(data), np.int64), [None])
        if not isinstance(period, str):
            raise RulePruneError("period must be the name of a column of dates. Add one to X.")
        grouping = Grouping.of(
            "period", period, data, data, None, frequency=frequency, most=MAX_PERIODS
        )
        keys, found = grouping.keys(data)
        if None in found:
            raise RulePruneError(
                f"{period!r} is missing in row {np.argmax(keys == len(found) - 1) + 1}, which so "
                "counts towards no period's budget. Fill it in, or drop such rows."
            )
        places = {label: at for at, label in enumerate(grouping.ordered(found))}
        return cls(data, np.array([places[label] for label in found])[keys], list(places))

    def take(self, begin: int, end: int) -> Self:
        """Return the rows of a run of periods."""
        rows = (begin <= self.keys) & (self.keys < end)
        return type(self)(self.data.take(rows), self.keys[rows] - begin, self.labels[begin:end])

    @cached_property
    def sizes(self) -> Floats:
        """The rows of each period."""
        return np.bincount(self.keys, self.data.weights_or_ones, len(self.labels)).astype(float)

    def load(self, actions: Ints, n_actions: int) -> Floats:
        """Count rows with these actions, actions by periods; the row `PASS` has all alerts."""
        cells, size = actions * len(self.labels) + self.keys, n_actions * len(self.labels)
        load = np.bincount(cells, self.data.weights_or_ones, size).reshape(n_actions, -1)
        load[PASS] = load[PASS + 1 :].sum(axis=0)
        return load.astype(float)


def allowed_alerts(
    max_alerts: MaxAlerts | None, actions: tuple[str, ...], sizes: Floats, now: Floats
) -> Floats:
    """Return the most alerts, in the layout of `Periods.load`, given the load that there is `now`.

    Without a budget, and for an action that a mapping leaves out, there may be as many as now.
    """
    budget = np.full(now.shape, np.inf)
    if max_alerts is None:
        budget[PASS] = now[PASS]
    elif isinstance(max_alerts, Mapping):
        budget[PASS + 1 :], alerts = now[PASS + 1 :], [name.casefold() for name in actions[1:]]
        for action, most in max_alerts.items():
            if (name := str(action).casefold()) not in alerts:
                raise RulePruneError(
                    f"max_alerts names {action!r}, but no rule raises that alert. "
                    + suggestion(action, actions[1:])
                )
            budget[PASS + 1 + alerts.index(name)] = _as_counts(most, sizes)
    else:
        budget[PASS] = _as_counts(max_alerts, sizes)
    return budget


def _as_counts(most: float, sizes: Floats) -> Floats:
    check_threshold("max_alerts", most)
    if isinstance(most, Integral):
        return np.full(len(sizes), float(most))
    return float(as_written(most)) * sizes


def alerts_in_all(budget: Floats) -> float:
    """Return the most alerts that a budget allows, over all actions and periods."""
    return float(np.minimum(budget[PASS], budget[PASS + 1 :].sum(axis=0)).sum())


def periods_over(load: Floats, budget: Floats) -> int:
    """Count the periods in which some budget is exceeded."""
    return int((load > budget * ROUNDING).any(axis=0).sum())


def positive_values(data: Dataset, positive: int) -> Floats:
    """Return what an alert on each row catches: its value, or else 1, if it is of that class."""
    values = 1.0 if data.values is None else data.values
    return (data.labels == positive) * data.weights_or_ones * values * 1.0


def thinned(data: Dataset, positive: int, most: int) -> Dataset:
    """Return up to so many positive rows and as many others, weighted to stand for all."""
    if len(data) <= most:
        return data
    is_positive = data.labels == positive
    shares = np.minimum(most / np.bincount(is_positive, minlength=2).clip(1), 1)[is_positive * 1]
    # A row that stands for many is the likelier to be kept.
    weights = data.weights_or_ones
    chances = np.where(shares < 1, np.minimum(shares * weights / weights.mean(), 1), 1)
    kept = np.random.default_rng(0).random(len(data)) < chances
    return data.take(kept).with_weights((weights / chances)[kept])
