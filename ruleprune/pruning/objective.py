"""What a search optimises: a loss for each row, a score, and constraints."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.errors import warn
from ruleprune.metrics.classes import confusion_matrix, with_abstentions

Classes = Sequence[Hashable]


@dataclass(frozen=True, eq=False)
class RowLoss:
    """Predicting k for row i loses ``weights[i] * regret[labels[i], k]``.

    The last two columns of `regret` are for abstentions. A row of weight 0 is held out, and a
    `fixed` one must get its label.
    """

    labels: Ints
    weights: Floats
    regret: Floats
    fixed: Bools | None = None

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.regret)

    @property
    def class_costs(self) -> Floats:
        """The mean regret of an error on each class."""
        return self.regret[:, : self.n_classes].sum(axis=1) / max(self.n_classes - 1, 1)

    def of(self, predicted: Ints) -> float:
        """Return the total loss of a prediction for each row."""
        return float(self.weights @ self.regret[self.labels, predicted])

    def without(self, held_out: Bools) -> Self:
        """Hold some rows out."""
        return replace(self, weights=np.where(held_out, 0, self.weights))

    def fixing(self, classes: Ints) -> Self:
        """Demand a class of each row where `classes` has one."""
        fixed = classes >= 0
        return replace(self, labels=np.where(fixed, classes, self.labels), fixed=fixed)

    def strict(self) -> Self:
        """Let one fixed row outweigh all the others."""
        if self.fixed is None:
            return self
        total = self.weights @ self.regret.max(axis=1)[self.labels]
        heavy = 2 * total / self.regret[self.regret > 0].min(initial=np.inf)
        return replace(self, weights=np.where(self.fixed & (self.weights > 0), heavy, self.weights))

    def normalised(self) -> Self:
        """Scale the loss to count rows: as many as their effective number (Kish's) in all."""
        weights = self.weights / self.weights[self.weights > 0].mean()
        stakes = weights * self.class_costs[self.labels]
        scale = stakes.sum() / (stakes @ stakes) if stakes.any() else 1
        return replace(self, weights=weights, regret=self.regret * scale)


class Constraint(Protocol):
    """A demand on the predictions for the training rows."""

    def violation(self, data: Dataset, predicted: Ints) -> Floats:
        """Return by how much each part of the demand is missed, or 0."""

    def tightened(self, loss: RowLoss, violation: Floats) -> RowLoss:
        """Return a loss under which a search comes nearer to meeting the demand."""

    def complaint(self, data: Dataset, predicted: Ints) -> str:
        """Say what is missed, and what would help."""


class Objective(ABC):
    """What pruning optimises. Subclass it for a metric of your own, and give it as ``metric``.

    A search minimises the cost of its errors, once for each table of `error_costs`. Held-out rows
    then choose the table and the size with the best `score`.

    Attributes
    ----------
    name : str
        What the frontier calls the score.
    lower_is_better : bool
        If not, the score is a share from 0 to 1.
    scores_probabilities : bool
        Whether `estimate` takes class probabilities, rows by classes, instead of predictions.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, prune
    >>> class WorstRecall(Objective):
    ...     def score(self, confusion, classes):
    ...         return min(confusion.diagonal() / confusion.sum(axis=1))
    ...
    ...     def error_costs(self, class_sizes, classes):
    ...         return [(1 - np.eye(len(classes))) / class_sizes[:, None]]
    >>> rules = RuleSet([Rule([Condition("x0", ">=", 30)], "high")], default="low")
    >>> X, y = [[x] for x in range(40)], ["low"] * 30 + ["high"] * 10
    >>> prune(rules, X, y, metric=WorstRecall()).frontier["score"].tolist()
    [0.0, 1.0]
    """

    name: ClassVar[str] = ""
    lower_is_better: ClassVar[bool] = False
    scores_probabilities: ClassVar[bool] = False
    constraints: tuple[Constraint, ...] = ()

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    @abstractmethod
    def score(self, confusion: Floats, classes: Classes) -> float:
        """Score a matrix of rows, truth by prediction, with abstentions in two more columns."""

    def error_costs(self, class_sizes: Floats, classes: Classes) -> list[Floats]:
        """Return the tables, truth by prediction, whose mean cost a search may minimise."""
        return [1 - np.eye(len(classes))]

    def gradient(self, confusion: Floats, classes: Classes) -> Floats:
        """Return by how much one more row in a cell would raise the score; empty cells may be 0."""
        slopes, now = np.zeros(confusion.shape), self.score(confusion, classes)
        for cell in zip(*confusion.nonzero(), strict=True):
            nudged, step = confusion.copy(), 1e-6 * confusion.sum()
            nudged[cell] += step
            slopes[cell] = (self.score(nudged, classes) - now) / step
        return slopes

    def subject_to(self, *constraints: Constraint) -> Self:
        """Return the objective with further constraints."""
        constrained = copy.copy(self)
        vars(constrained)["constraints"] = (*self.constraints, *constraints)
        return constrained

    def complaints(self, rules: RuleSet, data: Dataset) -> list[str]:
        """Warn of the constraints that rules miss on some rows, and return the sentences."""
        sentences = []
        for constraint in self.constraints:
            if constraint.violation(data, predicted := decide(rules, data).final).any():
                sentences.append(constraint.complaint(data, predicted))
                warn(sentences[-1])
        return sentences

    def target(self, data: Dataset, unpruned: RuleSet) -> Dataset:
        """Return the rows with what is to be predicted for them."""
        return data

    def row_losses(self, data: Dataset) -> list[RowLoss]:
        """Return the losses that a search may minimise."""
        tables = self.error_costs(data.class_sizes.astype(float), data.schema.classes)
        costs = (with_abstentions(np.asarray(table, float)) for table in tables)
        regrets = [(table - table.diagonal()[:, None]).clip(0) for table in costs]
        return [RowLoss(data.labels, data.weights_or_ones.astype(float), each) for each in regrets]

    def answers(self, rules: RuleSet, data: Dataset) -> Any:
        """Return what `estimate` takes of a set."""
        return rules.predict_proba(data) if self.scores_probabilities else decide(rules, data).final

    def estimate(self, data: Dataset, predicted: Any) -> tuple[float, Floats]:
        """Return the score, and each row's part in it, from which its standard error follows."""
        classes, weights = data.schema.classes, data.weights_or_ones.astype(float)
        confusion = confusion_matrix(data.labels, predicted, len(classes), weights)
        parts = self.gradient(confusion, classes)[data.labels, predicted] * weights
        return float(self.score(confusion, classes)), parts
