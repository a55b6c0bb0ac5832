"""`prune_book`: what to search for, and what to tell of the result."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet, packed, positive_position
from ruleprune.core.scan import AnyDataset
from ruleprune.engine.arrays import Bools, Floats
from ruleprune.errors import warn
from ruleprune.logic.actions import PASS, Actions, alert_class
from ruleprune.metrics import alerts
from ruleprune.metrics.stats import wilson_interval
from ruleprune.pruning.books.budgets import MaxAlerts, Periods, allowed_alerts, periods_over
from ruleprune.pruning.books.lists import ListSearch, Scope
from ruleprune.pruning.step import Context, Outcome, budget_of
from ruleprune.text.display import counted

RARE = 0.25  # The greatest share of the rows that a book's positive class has.
TOLERANCE = 0.01

_MULTIPLES_OF_THE_BUDGET = (0.1, 0.25, 0.5, 0.75, 1.25, 1.5, 2, 3, 5, 10)
_MOST_SIZES = 16
_BRIEF_EFFORT = 0.05
_LATER_PERIODS = 0.25
_FRONTIER = "rules", "conditions", "score", "low", "high", "eligible", "chosen"

_ON_TRAINING_ROWS = (
    "The rules were chosen on the rows that score them, so these figures are optimistic: judge by "
    "later rows."
)
_ON_VALIDATION_ROWS = "Each size and budget is scored on the validation rows, which chose nothing."


@dataclass(frozen=True, eq=False, kw_only=True)
class BookOutcome(Outcome):
    """The pruned book, with `PruneResult`'s tables, and a set for each row of the `frontier`."""

    sets: tuple[RuleSet, ...] = ()
    frontier: pd.DataFrame | None = None
    alert_frontier: pd.DataFrame | None = None


def has_book_policy(rules: RuleSet) -> bool:
    """Tell whether `prune_book` can prune these rules."""
    return bool(rules.classes) and packed(rules).policy.ranked


def is_book(rules: RuleSet, data: AnyDataset, positive: Hashable | None = None) -> bool:
    """Tell whether rules are a book of alerts for a rare class, which `prune` should keep a book.

    Accuracy is no guide there: a book that never alerts would have the best. A list that a learner
    made is told apart by its scores, or by unnamed rules that are mostly for the other classes.
    """
    arrays = packed(rules)
    if not (has_book_policy(rules) and len(rules)) or arrays.scores is not None:
        return False
    label = positive_position(rules, positive, data.classes)
    if label is None:
        return False
    flags = arrays.own_classes == label
    is_written = arrays.names is not None or flags.mean() >= 0.5
    others = {*arrays.own_classes.tolist(), arrays.policy.default} - {label, None}
    if not is_written or len(others) > 1:
        return False
    sizes = data.total(_class_sizes, ())
    return bool(0 < sizes[label] <= RARE * sizes.sum())


def _class_sizes(data: Dataset) -> Floats:
    return data.class_sizes


def prune_book(
    rules: RuleSet,
    context: Context,
    *,
    positive: Hashable | None = None,
    max_alerts: MaxAlerts | None = None,
    max_rules: int | None = None,
    max_conditions: int | None = None,
    max_length: int | None = None,
    negation: bool = True,
    tolerance: float | None = None,
    validation: tuple[Table, Labels] | None = None,
    period: str | None = None,
    frequency: str = "day",
    refine: bool = False,
    drop_allow: bool = False,
) -> BookOutcome:
    """Choose the rules that catch the most within a budget of alerts; the arguments are `prune`'s.

    Without a budget or values, they are few rules that catch all but `tolerance` of what the book
    does.
    """
    data = context.data
    assert data is not None
    scope = Scope(
        context.pins.among(rules),
        _admitted(rules, max_length, negation),
        len(rules) if max_rules is None else budget_of(max_rules, len(context.pinned)),
        rules.n_conditions if max_conditions is None else max_conditions,
        drop_allow,
    )
    actions = Actions.of(rules, alert_class(rules, positive, data.classes))
    training = _Rows(rules, actions, Periods.of(data, period, frequency), max_alerts)
    scoring = training
    if validation is not None:
        later = Dataset.labelled(data.schema, *validation).with_values_like(data)
        scoring = replace(training, periods=Periods.of(later, period, frequency))
    search, budget, rng = training.search(scope), training.budget(), context.rng

    is_plain = max_alerts is None and data.values is None and period is None
    if is_plain or (tolerance is not None and max_alerts is None):
        tolerance = TOLERANCE if tolerance is None else tolerance
        chosen, smaller = search.shrinking(tolerance, _MOST_SIZES)
        if scope.holds(chosen):
            reason = "the other rules catch nearly all that the book did"
            return _outcome(chosen, smaller, reason, training, scoring, [])

    chosen = search.best(budget, scope.max_rules, rng)
    sizes = np.unique(np.linspace(len(search.smallest), len(chosen), _MOST_SIZES).astype(int))
    smaller = [search.best(budget, size, rng, _BRIEF_EFFORT) for size in sizes[:-1]]
    wider = {
        multiple: search.best(budget * multiple, scope.max_rules, rng, _BRIEF_EFFORT)
        for multiple in _MULTIPLES_OF_THE_BUDGET
    }
    caught = np.nan_to_num(training.figures(chosen)["value_caught"])
    gap = round(max(search.bound(budget) / (training.total_value or 1) - caught, 0), 9)
    figures = {"gap": gap}
    sentences = [f"No choice within the budget catches more than {caught + gap:.1%}."]
    if periods_over(training.load(chosen), budget):
        sentences.insert(0, _NOT_MET)
        warn(_NOT_MET)
    if period is not None and (over := _later_overruns(chosen, training, scoring, scope, rng)):
        figures["periods_over"] = over[0] / over[1]
        sentences.append(_OVERRUNS[scoring is training].format(*over))
    reason = "the chosen rules catch more within the budget of alerts"
    return replace(
        _outcome(chosen, smaller, reason, training, scoring, sentences),
        figures=figures,
        alert_frontier=_by_budget({1: chosen} | wider, training, scoring),
    )


_NOT_MET = (
    "max_alerts is not met by the rules that must stay, which are the pinned ones and a fallback "
    "that flags. Raise it, or pin less."
)
_OVERRUNS = {
    False: "On the validation rows, the budget is exceeded in {} of {} periods.",
    True: (
        "Chosen again without the latest {1} periods, the rules exceed the budget in {0} of those."
    ),
}


def _admitted(rules: RuleSet, max_length: int | None, negation: bool) -> Bools:
    """Tell which rules have the shape that was asked for."""
    admitted = rules.lengths <= (np.inf if max_length is None else max_length)
    if not negation:
        admitted &= [not any(c.negated and c.values for c in rule.conditions) for rule in rules]
    return admitted


@dataclass(frozen=True, eq=False)
class _Rows:
    """A table on which sets made from a `book` are chosen or scored."""

    book: RuleSet
    actions: Actions
    periods: Periods
    max_alerts: MaxAlerts | None

    @property
    def total_value(self) -> float:
        return alerts.stakes(self.periods.data, self.actions.positive).sum()

    def search(self, scope: Scope) -> ListSearch:
        return ListSearch(self.book, self.actions, self.periods, scope)

    def load(self, rules: RuleSet) -> Floats:
        taken = self.actions.on_rows(rules, self.periods.data)
        return self.periods.load(taken, len(self.actions.names))

    def budget(self) -> Floats:
        names, now = self.actions.names, self.load(self.book)
        return allowed_alerts(self.max_alerts, names, self.periods.sizes, now)

    def figures(self, rules: RuleSet) -> dict[str, Any]:
        """Return the shares of the rows flagged and of the value caught, with its 95% interval."""
        data, positive = self.periods.data, self.actions.positive
        flagged = self.actions.on_rows(rules, data) != PASS
        predicted = np.where(flagged, positive, -1)
        caught = alerts.value_caught(data, predicted, positive)
        # A few large amounts are worth fewer rows than they are: Kish's effective number.
        values = alerts.stakes(data, positive)
        with np.errstate(divide="ignore", invalid="ignore"):
            n_rows = values.sum() ** 2 / (values**2 / data.weights_or_ones.clip(1)).sum()
            low, high = wilson_interval(caught, n_rows)
        rate = alerts.alert_rate(data, predicted, positive)
        return {"alert_rate": rate, "value_caught": caught, "low": low, "high": high}


def _outcome(
    chosen: RuleSet,
    smaller: list[RuleSet],
    reason: str,
    training: _Rows,
    scoring: _Rows,
    remarks: list[str],
) -> BookOutcome:
    """Return the chosen rules with their note, and with what each smaller size catches."""
    by_size = {len(each): each for each in smaller if len(each) < len(chosen)}
    sets = (*(by_size[size] for size in sorted(by_size)), chosen)
    table = pd.DataFrame(map(scoring.figures, sets))
    method = _ON_VALIDATION_ROWS
    if scoring is training:
        # An interval around a figure that the rows themselves chose would not hold a later one.
        method, table[["low", "high"]] = _ON_TRAINING_ROWS, np.nan
    frontier = table.assign(
        rules=list(map(len, sets)),
        conditions=[each.n_conditions for each in sets],
        score=table["value_caught"],
        eligible=True,
        chosen=table.index == len(sets) - 1,
    )[[*_FRONTIER, "alert_rate", "value_caught"]]
    frontier.attrs = {"metric": "value_caught", "estimate": method}
    before, after = training.figures(training.book), training.figures(chosen)
    caught = "the positive rows" if training.periods.data.values is None else "the value"
    summary = (
        f"The rules flag {after['alert_rate']:.2%} of the training rows, and catch "
        f"{after['value_caught']:.1%} of {caught}; before, they flagged {before['alert_rate']:.2%} "
        f"and caught {before['value_caught']:.1%}."
    )
    note = " ".join([summary, *_on_actions(chosen, training), *remarks, method])
    return BookOutcome(chosen, reason, note=note, sets=sets, frontier=frontier)


def _on_actions(chosen: RuleSet, training: _Rows) -> list[str]:
    """Say how many rows get an alert that they did not get before."""
    data, actions = training.periods.data, training.actions
    old, new = (actions.on_rows(rules, data) for rules in (training.book, chosen))
    moved = pd.Series(data.weights_or_ones)[(old != new) & (new != PASS)]
    moves = [
        f"{counted(round(rows), 'row')} from {actions.names[was]} to {actions.names[now]}"
        for (was, now), rows in moved.groupby([old[moved.index], new[moved.index]]).sum().items()
    ]
    return [f"The action changes on {', and on '.join(moves)}."] if moves else []


def _later_overruns(
    chosen: RuleSet, training: _Rows, scoring: _Rows, scope: Scope, rng: np.random.Generator
) -> tuple[int, int] | None:
    """Count the later periods in which the budget is exceeded, and all later periods.

    Without validation rows, the choice is made once more, without the latest training periods.
    """
    if scoring is training:
        periods = training.periods
        n_earlier = int(len(periods.labels) * (1 - _LATER_PERIODS))
        if not n_earlier:
            return None
        earlier = replace(training, periods=periods.take(0, n_earlier))
        scoring = replace(training, periods=periods.take(n_earlier, len(periods.labels)))
        chosen = earlier.search(scope).best(earlier.budget(), scope.max_rules, rng)
    return periods_over(scoring.load(chosen), scoring.budget()), len(scoring.periods.labels)


def _by_budget(sets: Mapping[Any, RuleSet], training: _Rows, scoring: _Rows) -> pd.DataFrame:
    """Return the `alert_frontier`, given the rules for each multiple of the budget."""
    budget = training.budget()
    alerts_in_all = np.minimum(budget[PASS], budget[PASS + 1 :].sum(axis=0)).sum()
    rate = round(alerts_in_all / training.periods.sizes.sum(), 12)
    table = pd.DataFrame(map(scoring.figures, sets.values()))[["alert_rate", "value_caught"]]
    table.insert(0, "max_alerts", [min(rate * multiple, 1) for multiple in sets])
    table = table.assign(
        rules=list(map(len, sets.values())),
        ids=[each.ids.tolist() for each in sets.values()],
        chosen=table.index == 0,
    )
    return table.drop_duplicates("max_alerts").sort_values("max_alerts", ignore_index=True)
