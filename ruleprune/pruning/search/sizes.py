"""The best set of each size, scored on rows that were held out of its search."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.policies import linked
from ruleprune.core.ruleset import RuleSet, decide, packed
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.engine.threads import in_parallel
from ruleprune.pruning.objective import RowLoss
from ruleprune.pruning.objectives import MinRecall
from ruleprune.pruning.search.backward import best_subset
from ruleprune.pruning.search.folds import Fold, Regrow, folds_of
from ruleprune.pruning.search.frontier import Frontier
from ruleprune.pruning.search.intercepts import shift_for_recalls, shifted
from ruleprune.pruning.search.pool import Pool
from ruleprune.pruning.search.problem import Problem
from ruleprune.pruning.search.subset import is_far_worse

# Gives sets of rising size, up to so many rules.
PathFinder = Callable[[Pool, RowLoss, int], list[RuleSet]]


class Answers(NamedTuple):
    """What a set says of held-out rows; probabilities only where they are needed."""

    predicted: Ints
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class SizeEstimator:
    """Searches for up to `most` rules, scored on the `validation` rows or else in folds."""

    problem: Problem
    most: int
    has_budget: bool
    rng: np.random.Generator
    validation: Dataset | None = None
    regrow: Regrow | None = None
    refined: bool = False

    @cached_property
    def folds(self) -> list[Fold]:
        """The folds of the sample."""
        return folds_of(self.problem, self.rng, self.regrow, self.refined)

    @cached_property
    def held_out(self) -> Dataset:
        """The rows that score the sizes."""
        if self.validation is not None:
            return self.validation
        rows = [np.flatnonzero(fold.held_out) for fold in self.folds]
        return self.problem.sample.take(np.concatenate(rows))

    def frontier(self, path: PathFinder, loss: RowLoss) -> Frontier:
        """Search all the sample, and estimate each size."""
        problem = self.problem
        loss, sets = problem.within_constraints(
            lambda own: path(problem.pool, own, self.most), loss
        )
        if self.validation is None:
            answers = self._cross_validated(path, loss, len(sets))
        else:
            answers = [self._answers(rules, self.validation) for rules in sets]
        if self._floors is not None and problem.refit and packed(sets[0]).policy.votes:
            sets, answers = map(list, zip(*map(self._with_recalls, sets, answers), strict=True))
        frontier = self._scored(sets, answers)
        is_final = problem.refit or self.regrow or problem.rules.schema.is_regression
        if is_final or not self._lags_behind_input(frontier):
            return frontier
        last, its_answers = self._longest(loss)
        smaller = sum(len(rules) < len(last) for rules in sets)
        longer = self._scored([*sets[:smaller], last], [*answers[:smaller], its_answers])
        return min(frontier, longer, key=lambda each: each.standing)

    @cached_property
    def _floors(self) -> Floats | None:
        recalls = [c for c in self.problem.objective.constraints if isinstance(c, MinRecall)]
        return np.max([each.by_class(self.held_out) for each in recalls], 0) if recalls else None

    def _answers(self, rules: RuleSet, rows: Dataset) -> Answers:
        needed = self.problem.objective.scores_probabilities or self._floors is not None
        shares = rules.predict_proba(rows) if needed else np.zeros((len(rows), 0))
        return Answers(decide(rules, rows).final, shares)

    def _cross_validated(self, path: PathFinder, loss: RowLoss, n_sizes: int) -> list[Answers]:
        def run(fold: Fold) -> list[Answers]:
            pool, rows = fold.pool, self.problem.sample.take(fold.held_out)
            sets = path(pool, loss.without(fold.held_out), len(pool.pinned) + n_sizes - 1)
            answers = [self._answers(rules, rows) for rules in sets]
            # Where the path ended early, its last set serves the larger sizes.
            return answers + answers[-1:] * (n_sizes - len(answers))

        by_fold = in_parallel(run, self.folds, "Estimating each size")
        return list(map(_joined, zip(*by_fold, strict=True)))

    def _with_recalls(self, vote: RuleSet, answers: Answers) -> tuple[RuleSet, Answers]:
        """Favour the classes whose recall falls short on the held-out rows, if nothing suffers."""
        assert self._floors is not None
        sums = np.log(answers.probabilities.clip(1e-300))
        shift = shift_for_recalls(sums, self.held_out, self._floors)
        before, after = self.problem.violations([vote, moved := shifted(vote, shift)])
        if not shift.any() or after > before:
            return vote, answers
        return moved, Answers((sums + shift).argmax(axis=1), linked(sums + shift, "softmax"))

    def _scored(self, sets: list[RuleSet], answers: list[Answers]) -> Frontier:
        violations = self.problem.violations(sets)
        if len(sets) > 1 and not len(sets[0]):
            violations[0] = np.inf  # Where a rule helps, no rules at all is a poor answer.
        predicted, shares = map(list, zip(*answers, strict=True))
        objective = self.problem.objective
        return Frontier.of(objective, self.held_out, sets, predicted, violations, shares)

    def _lags_behind_input(self, frontier: Frontier) -> bool:
        given = self.problem.rules
        whole = self._scored([given], [self._answers(given, self.held_out)])
        return is_far_worse(frontier.standing[1], whole.losses[0], frontier.losses[0])

    def _longest(self, loss: RowLoss) -> tuple[RuleSet, Answers]:
        """Return the rules that come nearest to the input, and their held-out answers."""
        problem, most = self.problem, self.most if self.has_budget else len(self.problem.rules)
        rules = best_subset(problem, loss, most)
        if self.validation is not None:
            return rules, self._answers(rules, self.validation)
        return rules, _joined(
            self._answers(best_subset(problem, loss.without(rows), most), problem.sample.take(rows))
            for _, rows in self.folds
        )


def _joined(parts: Iterable[Answers]) -> Answers:
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))
