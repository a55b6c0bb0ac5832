"""Pruning for the most value within a budget of alerts."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.scan import AnyDataset
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.metrics import alerts
from ruleprune.metrics.evaluate import evaluate
from ruleprune.pruning.books import has_book_policy, prune_book
from ruleprune.pruning.objective import Classes, Objective, RowLoss
from ruleprune.pruning.search.sample import copies_of
from ruleprune.pruning.step import BuiltInStep, Context, Outcome
from ruleprune.pruning.steps.automatic import Automatic, Choice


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
        budget, *others = context.objective.constraints
        assert isinstance(budget, MaxAlerts)
        if others or not (has_book_policy(rules) and len(rules)):
            return self.recipe.run(rules, context)
        found = prune_book(
            rules,
            context,
            positive=rules.classes[budget.positive],
            max_alerts=float(budget.rate),
            max_rules=self.recipe.max_rules,
            validation=self.recipe.validation,
        )
        return BudgetChoice(**vars(found))
