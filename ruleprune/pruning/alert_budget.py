"""Pruning for the most value within a budget of alerts."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide, packed
from ruleprune.core.scan import AnyDataset
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.metrics import alerts
from ruleprune.metrics.evaluate import evaluate
from ruleprune.pruning.objective import Classes, Objective, RowLoss
from ruleprune.pruning.search.budgeted import Patterns
from ruleprune.pruning.search.frontier import Frontier
from ruleprune.pruning.search.sample import copies_of
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, budget_of, rows_of
from ruleprune.pruning.steps.automatic import Automatic, Choice

_MULTIPLES_OF_THE_BUDGET = (0.1, 0.25, 0.5, 0.75, 1.25, 1.5, 2, 3, 5, 10)
_MOST_SIZES = 16
_BRIEF_EFFORT = 0.05

_ON_TRAINING_ROWS = (
    "The rules were chosen on the rows that score them, so these figures are optimistic: judge by "
    "later rows."
)
_ON_VALIDATION_ROWS = "Each size and budget is scored on the validation rows, which chose nothing."


@dataclass(frozen=True, eq=False)
class ValueCaught(Objective):
    """The share of the `positive` rows' value that is flagged."""

    positive: int

    name = "value_caught"

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score a confusion matrix, as if all rows had the same value."""
        return confusion[self.positive, self.positive] / confusion[self.positive].sum()

    def row_losses(self, data: Dataset) -> list[RowLoss]:
        """Charge a miss its value, and a false alarm so little that a budget must raise it."""
        is_positive, weights = data.labels == self.positive, data.weights_or_ones
        at_stake, n_classes = alerts.stakes(data, self.positive), len(data.schema.classes)
        at_stake *= weights[is_positive].sum() / (at_stake.sum() or 1)
        regret = np.zeros((n_classes, n_classes + 2))
        regret[:, self.positive], regret[self.positive] = (
            np.average(is_positive, weights=weights),
            1,
        )
        regret[self.positive, self.positive] = 0
        # Weight 0 would hold a row out.
        return [RowLoss(data.labels, np.where(is_positive, at_stake.clip(1e-9), weights), regret)]

    def estimate(self, data: Dataset, predicted: Ints) -> tuple[float, Floats]:
        """Return the share, and each row's part in that ratio."""
        share = alerts.value_caught(data, predicted, self.positive)
        at_stake = alerts.stakes(data, self.positive)
        parts = at_stake * ((predicted == self.positive) - share) / (at_stake.sum() or 1)
        return share, parts / np.sqrt(copies_of(data))  # Each copy of a row varies on its own.


@dataclass(frozen=True, eq=False)
class MaxAlerts:
    """The greatest share of the rows that may be flagged."""

    rate: float
    positive: int

    def violation(self, data: Dataset, predicted: Ints) -> Floats:
        """Return the alerts past the budget, as a share of all alerts."""
        rate = alerts.alert_rate(data, predicted, self.positive)
        return np.array([1 - self.rate / rate if rate > self.rate * (1 + 1e-9) else 0])

    def tightened(self, loss: RowLoss, violation: Floats) -> RowLoss:
        """Make false alarms dearer."""
        factors = np.ones(loss.regret.shape[1])
        factors[self.positive] = (1.3 + 3 * violation[0]) if violation[0] else 1
        return replace(loss, regret=loss.regret * factors)

    def complaint(self, data: Dataset, predicted: Ints) -> str:
        """Say how many rows are flagged."""
        rate = alerts.alert_rate(data, predicted, self.positive)
        return f"max_alerts is not met: {rate:.2%} of the rows are flagged. Raise it, or pin less."


def value_within_budget(
    rules: RuleSet, data: AnyDataset, max_alerts: float | None, positive: Hashable | None
) -> Objective:
    """Return the objective; without a budget, the rules may flag as many rows as they do now."""
    label = alerts.required_class(rules, data.classes, positive)
    if max_alerts is None:
        rate = evaluate(rules, data, positive=data.classes[label]).alert_rate or 0
    else:
        rate = alerts.as_rate(max_alerts, packed(rules).counts.n_rows or 1)
    return ValueCaught(label).subject_to(MaxAlerts(rate, label))


@dataclass(frozen=True, eq=False)
class BudgetChoice(Choice):
    """A choice, with what other budgets of alerts would catch."""

    alert_frontier: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class AlertBudget(BuiltInStep):
    """The recipe, with a search of its own for a list, whose rules then stay as they are."""

    recipe: Automatic

    @property
    def reads_cells(self) -> bool:
        """Whether the recipe does."""
        return self.recipe.reads_cells

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        objective, policy = context.objective, packed(rules).policy
        budget, *others = objective.constraints
        assert isinstance(budget, MaxAlerts)
        is_list = policy.ranked and policy.default != budget.positive
        if others or not (is_list and len(rules)):
            return self.recipe.run(rules, context)
        data, most = rows_of(self, context), self.recipe.max_rules
        most = len(rules) if most is None else budget_of(most, len(context.pinned))
        search = _Search(rules, context, budget.positive)
        chosen = search.best(budget.rate, most)
        sizes = np.unique(np.linspace(len(context.pinned), len(chosen), _MOST_SIZES).astype(int))
        smaller = (search.best(budget.rate, size, _BRIEF_EFFORT) for size in sizes[:-1])
        sets = [*{len(each): each for each in smaller}.values(), chosen]
        rates = [min(budget.rate * multiple, 1) for multiple in _MULTIPLES_OF_THE_BUDGET]
        wider = [chosen, *(search.best(rate, most, _BRIEF_EFFORT) for rate in rates)]
        scoring = data if self.recipe.validation is None else self._validation_rows(data)
        method = _ON_TRAINING_ROWS if scoring is data else _ON_VALIDATION_ROWS
        gap, sentences = search.gap(chosen, budget.rate, most), objective.complaints(chosen, data)
        predicted = decide(chosen, data).final
        caught = alerts.value_caught(data, predicted, budget.positive)
        sentences.append(
            f"The rules flag {alerts.alert_rate(data, predicted, budget.positive):.2%} of the "
            f"training rows, and catch {caught:.1%} of the value. No choice within the budget "
            f"catches more than {caught + gap:.1%}."
        )
        predictions = [decide(each, scoring).final for each in sets]
        frontier = Frontier.of(objective, scoring, sets, predictions, np.zeros(len(sets)))
        by_size = frontier.table(len(sets) - 1, method)
        by_size[["alert_rate", "value_caught"]] = _figures(sets, scoring, budget.positive)
        return BudgetChoice(
            chosen,
            "the chosen rules catch more value within the budget of alerts",
            note=" ".join([*sentences, method]),
            figures={"gap": gap},
            sets=tuple(sets),
            frontier=by_size,
            alert_frontier=_by_budget([budget.rate, *rates], wider, scoring, budget.positive),
        )

    def _validation_rows(self, data: Dataset) -> Dataset:
        assert self.recipe.validation is not None
        return Dataset.labelled(data.schema, *self.recipe.validation).with_values_like(data)


class _Search:
    """The search on patterns, in terms of rules and shares."""

    def __init__(self, rules: RuleSet, context: Context, positive: int) -> None:
        data, self._order = rows_of(self, context), packed(rules).order
        self._rules, self._rng = rules, context.rng
        self._patterns = Patterns.of(rules[self._order], data, positive)
        self._pinned = context.pins.among(rules)[self._order]
        self._n_rows, self._total = data.weights_or_ones.sum(), alerts.stakes(data, positive).sum()

    def best(self, rate: float, most: int, effort: float = 1) -> RuleSet:
        chosen = self._patterns.best(rate * self._n_rows, most, self._pinned, self._rng, effort)
        return self._rules[np.sort(self._order[chosen])]

    def gap(self, rules: RuleSet, rate: float, most: int) -> float:
        chosen: Bools = np.isin(self._rules.ids, rules.ids)[self._order]
        bound = self._patterns.bound(rate * self._n_rows, most, self._pinned)
        return round(max(bound - self._patterns.totals(chosen)[1], 0) / (self._total or 1), 9)


def _figures(sets: list[RuleSet], data: Dataset, positive: int) -> list[list[float]]:
    predictions = (decide(each, data).final for each in sets)
    scores = alerts.alert_rate, alerts.value_caught
    return [[score(data, predicted, positive) for score in scores] for predicted in predictions]


def _by_budget(
    rates: list[float], sets: list[RuleSet], data: Dataset, positive: int
) -> pd.DataFrame:
    table = pd.DataFrame(_figures(sets, data, positive), columns=["alert_rate", "value_caught"])
    table.insert(0, "max_alerts", rates)
    table = table.assign(
        rules=list(map(len, sets)),
        ids=[each.ids.tolist() for each in sets],
        chosen=table.index == 0,
    )
    return table.drop_duplicates("max_alerts").sort_values("max_alerts", ignore_index=True)
