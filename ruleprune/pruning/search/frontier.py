"""What each size achieves on held-out rows, and the size that is enough."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.metrics.stats import wilson_interval
from ruleprune.pruning.numeric_objectives import r2
from ruleprune.pruning.objective import Objective
from ruleprune.pruning.objectives import Accuracy

# In standard errors.
MARGIN = 0.5
# Estimates come from fewer rows than the final search has, so they lean towards small sets.
MARGIN_IN_A_BUDGET = 1.0
# A price has already ended a refined search, and varies less from seed to seed than folds do.
MARGIN_WHEN_REFINED = 2.0

_Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class Frontier:
    """A set of each size, its estimated score, and each held-out row's part in that.

    `violations` tells by how much each set misses the constraints on the training rows.
    """

    objective: Objective
    sets: list[RuleSet]
    scores: Floats
    parts: Floats
    accuracies: Floats
    violations: Floats
    predicted: list[Ints]

    @classmethod
    def of(
        cls,
        objective: Objective,
        held_out: Dataset,
        sets: list[RuleSet],
        predicted: list[Ints],
        violations: Floats,
        probabilities: list[Floats] | None = None,
    ) -> Self:
        """Score each size's predictions for the held-out rows, or its probabilities."""
        answers = probabilities if probabilities and objective.scores_probabilities else predicted
        scores, parts = zip(*(objective.estimate(held_out, row) for row in answers), strict=True)
        is_numeric = held_out.schema.is_regression
        accuracies = np.array(
            [
                r2(held_out, row) if is_numeric else Accuracy().estimate(held_out, row)[0]
                for row in predicted
            ]
        )
        figures = np.array(scores), np.array(parts), accuracies, violations
        return cls(objective, sets, *figures, predicted)

    @property
    def losses(self) -> Floats:
        """The scores, turned so that lower is better; an undefined one is the worst."""
        turned = self.scores if self.objective.lower_is_better else -self.scores
        return np.where(np.isnan(turned), np.finfo(float).max, turned)

    @property
    def eligible(self) -> Bools:
        """Which sizes come nearest to meeting the constraints."""
        return self.violations == self.violations.min()

    @property
    def standing(self) -> tuple[float, float]:
        """The least violation, and the least loss that goes with it: lower is better."""
        return self.violations.min(), self.losses[self.eligible].min()

    def choose(self, largest: bool, margin: float) -> int:
        """Return the smallest size, or the largest, that is within a margin of the best.

        All sizes are scored on the same rows, so the margin is in standard errors of the paired
        difference.
        """
        best = int(np.where(self.eligible, self.losses, np.inf).argmin())
        margins = margin * np.nan_to_num(_standard_errors(self.parts - self.parts[best]))
        close = np.flatnonzero(self.eligible & (self.losses - self.losses[best] <= margins + 1e-12))
        return int(close[-1] if largest else close[0])

    def table(self, chosen: int, method: str) -> pd.DataFrame:
        """Return `PruneResult.frontier`; `method` says what the estimates rest on."""
        low, high = self._intervals()
        table = pd.DataFrame(
            {
                "rules": [len(rules) for rules in self.sets],
                "conditions": [rules.n_conditions for rules in self.sets],
                "score": self.scores,
                "low": low,
                "high": high,
                "r2" if self.sets[0].schema.is_regression else "accuracy": self.accuracies,
                "eligible": self.eligible,
                "chosen": np.arange(len(self.sets)) == chosen,
            }
        )
        table.attrs = {"metric": self.objective.name, "estimate": method}
        return table

    def _intervals(self) -> tuple[Floats, Floats]:
        scores, errors = self.scores, _standard_errors(self.parts)
        if self.objective.lower_is_better or not ((scores >= 0) & (scores <= 1)).all():
            return scores - _Z_95 * errors, scores + _Z_95 * errors
        # Wilson's interval stays honest near 100%. Its sample size is what the error implies.
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.where(errors > 1e-12, scores * (1 - scores) / errors**2, self.parts.shape[1])
        return wilson_interval(scores, size.clip(1))


def _standard_errors(parts: Floats) -> Floats:
    return parts.std(axis=1) * np.sqrt(parts.shape[1])
