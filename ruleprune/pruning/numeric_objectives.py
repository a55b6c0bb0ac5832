"""The objectives for a numeric target."""

from typing import Any, ClassVar

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError
from ruleprune.metrics.classes import Errors
from ruleprune.pruning.objective import Classes, Objective, RowLoss


class SquaredError(Objective):
    """The squared error, which is scored by the root of its mean."""

    name = "squared_error"
    lower_is_better = True
    power: ClassVar[int] = 2

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Refuse."""
        raise RulePruneError(f"{self.name} is for rules that predict a number.")

    def row_losses(self, data: Dataset) -> list[RowLoss]:
        """Return the rows' weights; their numbers are the data's own."""
        return [RowLoss(data.labels, data.weights_or_ones.astype(float), np.ones((1, 3)))]

    def estimate(self, data: Dataset, predicted: Floats) -> tuple[float, Floats]:
        """Return the error in the target's units, and each row's part in it."""
        errors = abs(data.targets - np.nan_to_num(predicted, nan=data.mean_target))
        parts = errors**self.power * data.weights_or_ones / data.weights_or_ones.sum()
        score = float(parts.sum() ** (1 / self.power))
        return score, parts / (self.power * (score or 1) ** (self.power - 1))


class AbsoluteError(SquaredError):
    """The mean absolute error."""

    name, power = "absolute_error", 1


class NumericFidelity(SquaredError):
    """The squared difference from the unpruned set's numbers."""

    name = "fidelity"

    def target(self, data: Dataset, unpruned: RuleSet) -> Dataset:
        """Return the rows that the unpruned set decides, with its numbers."""
        predicted = unpruned.predict(data)
        if not (decided := ~np.isnan(predicted)).any():
            raise RulePruneError("the unpruned set abstains on these rows. Give it a default.")
        return data.take(decided).with_labels(predicted[decided])


def r2(data: Dataset, predicted: Any) -> float:
    """Return the share of the target's variance that predictions explain."""
    return Errors.of(data.targets, predicted, data.weights_or_ones, data.mean_target).r2


def suited(objective: Objective, rules: RuleSet) -> Objective:
    """Return an objective in its form for the rules' task, refusing one that has none."""
    if rules.schema.is_regression and objective.name == "fidelity":
        objective = NumericFidelity().subject_to(*objective.constraints)
    if not rules.schema.is_regression and isinstance(objective, SquaredError):
        raise RulePruneError(f"{objective.name} is for a number, and these rules predict classes.")
    if rules.schema.is_regression and (
        objective.constraints or not isinstance(objective, SquaredError)
    ):
        raise RulePruneError(
            f"{'min_recall' if objective.constraints else objective.name} compares classes, and "
            "these rules predict a number. Their metrics are 'squared_error', 'absolute_error' "
            "and 'fidelity'."
        )
    return objective
