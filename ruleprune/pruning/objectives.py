"""The built-in objectives and constraints, and the one that a user's options ask for."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.errors import RulePruneError, check_choice
from ruleprune.metrics import classes as metrics
from ruleprune.metrics import probabilities as probability_metrics
from ruleprune.metrics.classes import Costs
from ruleprune.plugins import construct, load_function
from ruleprune.pruning.numeric_objectives import AbsoluteError, SquaredError
from ruleprune.pruning.objective import Classes, Objective, RowLoss

Metric = str | Objective
Recalls = float | Mapping[Hashable, float]

_RECALL_PUSH = 1.4


class Accuracy(Objective):
    """The share of rows that are right."""

    name = "accuracy"

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score a confusion matrix."""
        return metrics.accuracy(confusion)

    def gradient(self, confusion: Floats, classes: Classes) -> Floats:
        """Return the effect of one more row in each cell."""
        return np.eye(*confusion.shape) / confusion.sum()


class Fidelity(Accuracy):
    """Agreement with the unpruned set."""

    name = "fidelity"

    def target(self, data: Dataset, unpruned: RuleSet) -> Dataset:
        """Return the rows that the unpruned set decides, with its classes."""
        predicted = decide(unpruned, data).final
        if np.count_nonzero(predicted >= 0) < 2:
            raise RulePruneError(
                "the unpruned set abstains on these rows, so there is nothing to be faithful to. "
                "Put it under another policy first, such as rules.with_policy('vote')."
            )
        return data.take(predicted >= 0).with_labels(predicted[predicted >= 0])


class BalancedAccuracy(Objective):
    """The mean recall of the classes."""

    name = "balanced_accuracy"

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score a confusion matrix."""
        return metrics.balanced_accuracy(confusion)

    def error_costs(self, class_sizes: Floats, classes: Classes) -> list[Floats]:
        """Let every class weigh the same."""
        return [_by_rarity(class_sizes, 1)]

    def gradient(self, confusion: Floats, classes: Classes) -> Floats:
        """Return the effect of one more row in each cell."""
        sizes = confusion.sum(axis=1, keepdims=True)
        return (np.eye(*confusion.shape) - 1) / sizes.clip(1e-300) / np.count_nonzero(sizes)


class F1(Objective):
    """The mean F1 of the classes."""

    name = "f1"

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score a confusion matrix."""
        return metrics.f1(confusion)

    def error_costs(self, class_sizes: Floats, classes: Classes) -> list[Floats]:
        """F1 is no sum over rows, so try weightings from plain to balanced."""
        return [_by_rarity(class_sizes, power) for power in (0, 0.5, 1)]

    def gradient(self, confusion: Floats, classes: Classes) -> Floats:
        """Return the effect of one more row in each cell."""
        either = confusion.sum(axis=1) + confusion.sum(axis=0)[: len(confusion)]
        n_present, either = np.count_nonzero(either), either.clip(1e-300)
        falls = np.nan_to_num(metrics.f1_scores(confusion)) / either
        rises = 2 * np.eye(*confusion.shape) / either[:, None]
        return (rises - falls[:, None] - np.append(falls, [0, 0])) / n_present


class Auc(Objective):
    """The area under the ROC curve: with more than two classes, its mean over them."""

    name = "auc"
    scores_probabilities = True

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score bare predictions, as probabilities of 0 and 1."""
        return _of_predictions(probability_metrics.auc, confusion)

    def estimate(self, data: Dataset, predicted: Floats) -> tuple[float, Floats]:
        """Return the AUC of probabilities, and each row's part in it."""
        return probability_metrics.auc_with_parts(predicted, data.labels, data.weights)


class LogLoss(Objective):
    """The mean of minus the logarithm of the true class's probability."""

    name = "log_loss"
    lower_is_better = scores_probabilities = True

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score bare predictions, as probabilities of 0 and 1."""
        return _of_predictions(probability_metrics.log_loss, confusion)

    def estimate(self, data: Dataset, predicted: Floats) -> tuple[float, Floats]:
        """Return the log loss of probabilities, and each row's part in it."""
        shares = data.weights_or_ones / data.weights_or_ones.sum()
        parts = shares * probability_metrics.log_losses(predicted, data.labels)
        return float(parts.sum()), parts


@dataclass(frozen=True, eq=False)
class Cost(Objective):
    """The mean cost of a row."""

    costs: Costs

    name = "cost"
    lower_is_better = True

    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score a confusion matrix."""
        return metrics.mean_cost(confusion, metrics.cost_matrix(self.costs, classes))

    def error_costs(self, class_sizes: Floats, classes: Classes) -> list[Floats]:
        """Return the user's costs."""
        return [metrics.cost_matrix(self.costs, classes)]

    def gradient(self, confusion: Floats, classes: Classes) -> Floats:
        """Return the effect of one more row in each cell."""
        return metrics.with_abstentions(metrics.cost_matrix(self.costs, classes)) / confusion.sum()


@dataclass(frozen=True, eq=False)
class MinRecall:
    """The least recall of every class, or of some."""

    floors: Recalls

    def __post_init__(self) -> None:
        for floor in self.floors.values() if isinstance(self.floors, Mapping) else [self.floors]:
            if not (is_number(floor) and 0 <= floor <= 1):
                raise RulePruneError(f"min_recall must lie from 0 to 1, not {floor!r}.")

    def by_class(self, data: Dataset) -> Floats:
        """Return each class's floor."""
        floors = np.zeros(len(data.schema.classes))
        if isinstance(self.floors, Mapping):
            floors[list(map(data.schema.outcome.position, self.floors))] = [*self.floors.values()]
        else:
            floors += self.floors
        return floors

    def violation(self, data: Dataset, predicted: Ints) -> Floats:
        """Return by how much each class falls short; one without rows does not."""
        short = self.by_class(data) - _recalls(data, predicted)
        return np.where(short > 1e-9, short, 0)

    def tightened(self, loss: RowLoss, violation: Floats) -> RowLoss:
        """Make errors dearer on the classes that fall short."""
        factors = np.where(violation > 0, _RECALL_PUSH + 2 * violation, 1)
        return replace(loss, regret=loss.regret * factors[:, None])

    def reached(self, data: Dataset, predicted: Ints, classes: Bools) -> str:
        """Give the recalls of some classes."""
        recalls = _recalls(data, predicted)
        return ", ".join(
            f"{data.classes[at]!r} has {recalls[at]:.1%}" for at in classes.nonzero()[0]
        )

    def complaint(self, data: Dataset, predicted: Ints, where: str = "") -> str:
        """Name the classes that fall short."""
        reached = self.reached(data, predicted, self.violation(data, predicted) > 0)
        return (
            f"min_recall is not met{where}: {reached}. "
            "Lower it, or ease max_rules, forbid, ordered or keep_policy."
        )


METRICS: dict[str, type[Objective]] = {
    each.name: each
    for each in (
        Accuracy,
        BalancedAccuracy,
        F1,
        Fidelity,
        Auc,
        LogLoss,
        SquaredError,
        AbsoluteError,
    )
}


def usual_objective(rules: RuleSet) -> Objective:
    """Return accuracy or, for a numeric target, the squared error."""
    return SquaredError() if rules.schema.is_regression else Accuracy()


def objective_of(
    metric: Metric | None,
    costs: Costs | None,
    min_recall: Recalls | None = None,
    otherwise: Objective | None = None,
) -> Objective:
    """Return the objective that a user's options ask for; by default, accuracy."""
    if costs is not None and metric is not None:
        raise RulePruneError("costs are a metric of their own. Give metric or costs, not both.")
    if costs is not None:
        objective: Objective = Cost(costs)
    else:
        objective = (otherwise or Accuracy()) if metric is None else _found(metric)
    return objective if min_recall is None else objective.subject_to(MinRecall(min_recall))


def _found(metric: Any) -> Objective:
    if isinstance(metric, str) and ":" in metric:
        metric = load_function(metric)
    if isinstance(metric, type) and issubclass(metric, Objective):
        metric = construct(metric)
    if isinstance(metric, Objective):
        return metric
    check_choice("metric", metric, METRICS)
    return METRICS[metric]()


def _of_predictions(metric: Callable[[Floats, Ints, Floats], float], confusion: Floats) -> float:
    truth, predicted = confusion.nonzero()
    return metric(np.eye(*confusion.T.shape)[predicted], truth, confusion[truth, predicted])


def _by_rarity(class_sizes: Floats, power: float) -> Floats:
    sizes = np.where(class_sizes > 0, class_sizes, class_sizes[class_sizes > 0].min())
    return (1 - np.eye(len(sizes))) / sizes[:, None] ** power


def _recalls(data: Dataset, predicted: Ints) -> Floats:
    n_classes = len(data.schema.classes)
    return metrics.recalls(
        metrics.confusion_matrix(data.labels, predicted, n_classes, data.weights)
    )
