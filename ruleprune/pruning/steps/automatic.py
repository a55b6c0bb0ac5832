"""The automatic recipe: the best rules of each size, and the size that is enough."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table, require_two_classes
from ruleprune.core.packed import Counts
from ruleprune.core.ruleset import RuleSet, decide, matcher_of, packed, replaced
from ruleprune.engine.arrays import Ints, positions_of
from ruleprune.errors import RulePruneError, check_count, listing, warn
from ruleprune.metrics.classes import Costs
from ruleprune.pruning.monotone import Monotone, check_monotone, directions, inherited
from ruleprune.pruning.numeric_objectives import SquaredError, r2, suited
from ruleprune.pruning.objective import Objective, RowLoss
from ruleprune.pruning.objectives import Accuracy, Cost, Metric, MinRecall, Recalls, objective_of
from ruleprune.pruning.pins import Pins
from ruleprune.pruning.search.floating import best_of_each_size
from ruleprune.pruning.search.folds import Regrow
from ruleprune.pruning.search.frontier import (
    MARGIN,
    MARGIN_IN_A_BUDGET,
    MARGIN_WHEN_REFINED,
    Frontier,
)
from ruleprune.pruning.search.intercepts import calibrated
from ruleprune.pruning.search.limits import Limits
from ruleprune.pruning.search.noise import is_noisy
from ruleprune.pruning.search.numeric.least_squares import LeastSquares
from ruleprune.pruning.search.numeric.lists import NumericListSearch
from ruleprune.pruning.search.numeric.subsets import NumericSubsetSearch
from ruleprune.pruning.search.numeric.sums import SumSearch
from ruleprune.pruning.search.ordered import ListSearch
from ruleprune.pruning.search.pool import Pool
from ruleprune.pruning.search.problem import Problem, check_n_classes
from ruleprune.pruning.search.refinement.changes import reasons_for
from ruleprune.pruning.search.refinement.paths import Refiner
from ruleprune.pruning.search.refinement.scope import usable_attributes, with_every_column
from ruleprune.pruning.search.sizes import PathFinder, SizeEstimator
from ruleprune.pruning.search.subset import SubsetSearch
from ruleprune.pruning.search.weighted import WeightedSearch
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, budget_of, rows_of

LARGEST_SIZE = 32
RULES_BEYOND_THE_CLASSES = 16

_SAME_ROWS = (
    "The size was chosen by cross-validating the selection on the training rows. If the rules "
    "came from those rows, each size's estimate is optimistic: judge by held-out rows."
)
_REGROWN = "The size was chosen by cross-validation, with candidates grown anew in each fold."
_VALIDATED = "The size was chosen on the validation rows, which slightly flatters its figure there."
_NOT_MONOTONE = "With keep_policy, the result need not be monotone, as its model was."
_TINY_RULES = (
    "The given rules cover so few rows each that no few of them will do: training {} fell "
    "from {:.1%} to {:.1%}. Try refine=True (--refine), which may widen them and grow others."
)
_TINY_SHARE = 0.1
_STEEP_FALL = 0.1


@dataclass(frozen=True, eq=False)
class Choice(Outcome):
    """The chosen rules, with the best set of each size and what was estimated of each."""

    sets: tuple[RuleSet, ...] = ()
    frontier: pd.DataFrame | None = None
    calibrated: RuleSet | None = None


@dataclass(frozen=True, eq=False)
class Automatic(BuiltInStep):
    """Keep the fewest rules that are not clearly worse than the best size, and refit them.

    This is what `prune` does without steps, and the arguments are `prune`'s. As a step, it can
    also run before others.

    Examples
    --------
    >>> from ruleprune import Condition, MinSupport, Rule, prune
    >>> above = [Rule([Condition("x0", ">=", cut)], "high") for cut in (5, 20, 35)]
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> list(prune(RuleSet(above), X, y, [Automatic(ordered=True), MinSupport(5)]).rules)
    [IF x0 >= 20 THEN class = high]
    """

    max_rules: int | None = None
    ordered: bool = False
    keep_policy: bool = False
    metric: Metric | None = None
    costs: Costs | None = None
    min_recall: Recalls | None = None
    validation: tuple[Table, Labels] | None = None
    refine: bool = False
    max_conditions: int | None = None
    max_length: int | None = None
    negation: bool = True
    monotone: Monotone | None = None

    takes_numbers = True

    def __post_init__(self) -> None:
        for name in ("max_rules", "max_conditions", "max_length"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=0)
        check_monotone(self.monotone)
        objective_of(self.metric, self.costs, self.min_recall)
        if self.ordered and self.keep_policy:
            raise RulePruneError("ordered changes the policy. Give it or keep_policy, not both.")
        if self.keep_policy and (self.refine or self.monotone):
            name = "refine" if self.refine else "monotone"
            raise RulePruneError(f"{name} refits the rules. Give it or keep_policy, not both.")
        is_pair = isinstance(self.validation, tuple | list) and len(self.validation) == 2
        if self.validation is not None and not is_pair:
            raise RulePruneError("validation must be a pair, (X, y).")

    @property
    def has_options(self) -> bool:
        """Whether any argument differs from its default."""
        others = self.max_rules, self.metric, self.costs, self.min_recall, self.validation
        is_given = self.ordered or self.keep_policy or self.shapes_rules
        return bool(is_given) or any(each is not None for each in others)

    @property
    def shapes_rules(self) -> bool:
        """Whether it may edit the rules, or limits what they look like."""
        has_limit = self.max_conditions is not None or self.max_length is not None
        return bool(self.refine or self.monotone or has_limit or not self.negation)

    @property
    def reads_cells(self) -> bool:
        """Whether it needs to know more of a row than its class and which rules fire."""
        return bool(self.refine)

    def run(self, rules: RuleSet, context: Context, regrow: Regrow | None = None) -> Choice:
        """Run the step; with `regrow`, each fold grows its own candidates."""
        data, pins, has_budget = rows_of(self, context), context.pins, self.max_rules is not None
        check_n_classes(len(rules.classes))
        if not rules.schema.is_regression:
            require_two_classes([data.classes[at] for at in np.unique(data.labels)])
        elif len(data) < 2:
            raise RulePruneError("the table has 1 sample, and choosing rules takes more. Add rows.")
        given = with_every_column(rules, data) if self.refine else rules
        data, limits = data.under(given.schema), self._limits(given, pins, data)
        objective = objective_of(self.metric, self.costs, self.min_recall, context.objective)
        objective = suited(objective, rules)
        admitted = partial(self._admitted, limits, pins)
        problem = Problem.of(
            admitted(given), data, objective, pins, context.rng, refit=not self.keep_policy
        )
        estimator = SizeEstimator(
            problem,
            self._largest_size(len(pins.ids), len(rules.classes)),
            has_budget,
            context.rng,
            self._validation_rows(problem),
            regrow and (lambda rows, rng: admitted(regrow(rows, rng))),
            bool(self.refine),
        )
        refiner = self._refiner(given, data, limits, context, objective)
        attempts = (
            estimator.frontier(self._path(estimator, loss, limits, refiner), loss)
            for loss in problem.losses
        )
        frontier = min(attempts, key=lambda attempt: attempt.standing)
        chosen = self._choose(frontier, problem)
        sets = [self._finished(each, problem, data, limits) for each in frontier.sets]
        is_new = refiner or rules.schema.is_regression
        sets = [each.with_stats(data) for each in sets] if is_new else _counted(rules, sets, data)
        kept, reason = (
            sets[chosen],
            f"it is not among the {len(sets[chosen])} that do best together",
        )
        refitted = f"its {'place and scores were' if self.ordered else 'weight was'} refitted"
        refitted = "its value was refitted" if rules.schema.is_regression else refitted
        method = _VALIDATED if self.validation is not None else _REGROWN if regrow else _SAME_ROWS
        complaints = objective.complaints(kept, data) or _on_recalls(
            problem, estimator.held_out, frontier.predicted[chosen]
        )
        remarks = *_on_directions(given, limits.monotone), *self._advice(rules, kept, data, problem)
        is_shifted = isinstance(objective, Cost) and problem.refit and not self.ordered
        return Choice(
            kept,
            reasons_for(rules, kept, reason, refitted) if refiner else reason,
            changes=None if refiner else refitted,
            note=" ".join([method, *complaints, *remarks]),
            sets=tuple(sets),
            frontier=frontier.table(chosen, method),
            calibrated=calibrated(kept, data) if is_shifted else None,
        )

    @property
    def _has_budget(self) -> bool:
        return self.max_rules is not None or self.max_conditions is not None

    def _limits(self, rules: RuleSet, pins: Pins, data: Dataset) -> Limits:
        wanted = inherited(rules) if self.monotone is None else self.monotone
        # No rule can go against the direction of a column that none speaks of.
        spare = set(data.names) - set(rules.schema.names) if wanted else set()
        wanted = {name: sign for name, sign in wanted.items() if name not in spare}
        signs = {} if self.keep_policy else directions(wanted, rules.schema)
        limits = Limits(self.max_conditions, self.max_length, bool(self.negation), signs)
        pinned = rules[pins.among(rules)]
        if not limits.within_budget([pinned]):
            raise RulePruneError(
                f"the pinned rules have {pinned.n_conditions} conditions, but "
                f"max_conditions={self.max_conditions}. Raise it."
            )
        if against := pinned.ids[~limits.keeps_direction(pinned)].tolist():
            raise RulePruneError(
                f"the pinned rule {listing(against)} goes against monotone. Drop one of the two."
            )
        return limits

    def _admitted(self, limits: Limits, pins: Pins, rules: RuleSet) -> RuleSet:
        """Leave out the rules that break a limit, unless refinement can mend them."""
        if self.refine or limits == Limits():
            return rules
        admitted = limits.admits(rules)
        if self.ordered and limits.monotone:
            admitted &= limits.keeps_direction(rules)
        return rules[admitted | pins.among(rules)]

    def _refiner(
        self, rules: RuleSet, data: Dataset, limits: Limits, context: Context, objective: Objective
    ) -> Refiner | None:
        original = context.pins.original
        if not (self.refine and (names := usable_attributes(rules, original, data.names))):
            return None
        first_id = 1 + max(each.ids.max(initial=-1) for each in (rules, original))
        is_priced = not self._has_budget and self.validation is None
        seed = int(context.rng.integers(2**63))
        return Refiner(data, names, limits, self.ordered, int(first_id), seed, objective, is_priced)

    def _path(
        self, estimator: SizeEstimator, loss: RowLoss, limits: Limits, refiner: Refiner | None
    ) -> PathFinder:
        search: Callable[[Pool, RowLoss], Any] = SubsetSearch
        if isinstance(objective := estimator.problem.objective, SquaredError):
            search = self._numeric_search(estimator.problem, objective.power, limits)
        elif self.ordered:
            search = partial(ListSearch, limits=limits)
        elif not (self.keep_policy or refiner):
            search = partial(WeightedSearch, noisy=is_noisy(estimator, loss, limits), limits=limits)

        def path(pool: Pool, loss: RowLoss, most: int) -> list[RuleSet]:
            if refiner:
                sets = refiner.path(pool, loss, most)
            else:
                sets = list(map(pool.applied, best_of_each_size(search(pool, loss), most)))
            return list(map(limits.monotone_list, limits.within_budget(sets)))

        return path

    def _numeric_search(
        self, problem: Problem, power: int, limits: Limits
    ) -> Callable[[Pool, RowLoss], Any]:
        if self.ordered and (self.refine or limits.monotone):
            raise RulePruneError("for a number, refine and monotone give a sum. Leave out ordered.")
        kind: Any = NumericListSearch if self.ordered else SumSearch
        kind = NumericSubsetSearch if self.keep_policy else kind
        numbers, link = problem.sample.targets, problem.rules.link
        return lambda pool, loss: kind(
            pool, LeastSquares(numbers, loss.weights, power, link), limits
        )

    def _choose(self, frontier: Frontier, problem: Problem) -> int:
        """Return a size, or a smaller one that does as well on the training rows."""
        has_budget, sets = self._has_budget, frontier.sets
        if self.refine and (has_budget or self.validation is None):
            chosen = frontier.choose(largest=True, margin=MARGIN_WHEN_REFINED)
        else:
            chosen = frontier.choose(has_budget, MARGIN_IN_A_BUDGET if has_budget else MARGIN)
        smaller = np.flatnonzero(frontier.eligible[:chosen]).tolist()
        if self.validation is not None and not has_budget:
            return chosen
        if self.refine or problem.objective.scores_probabilities:
            standing = problem.standing(sets[chosen])
            return next((at for at in smaller if problem.standing(sets[at]) <= standing), chosen)
        answers = (decide(sets[at], problem.sample).final for at in [chosen, *smaller])
        predicted = next(answers)
        alike = (at for at, own in zip(smaller, answers, strict=True) if (own == predicted).all())
        return next(alike, chosen) if has_budget else chosen

    def _finished(self, rules: RuleSet, problem: Problem, data: Dataset, limits: Limits) -> RuleSet:
        """Give the pinned rules their rows, and a list its true probabilities."""
        pins = problem.pins
        if not problem.refit or rules.schema.is_regression:
            return rules
        if len(pins.ids):
            rules = pins.enforced(rules if self.ordered else pins.overriding(rules, data), data)
        if self.ordered and isinstance(problem.objective, Cost):
            rules = calibrated(rules, data)
        return limits.monotone_list(rules)

    def _advice(self, given: RuleSet, kept: RuleSet, data: Dataset, problem: Problem) -> list[str]:
        if self.keep_policy:
            return [_NOT_MONOTONE] if self.monotone is None and inherited(given) else []
        is_plain = isinstance(problem.objective, Accuracy) and not problem.objective.constraints
        is_numeric = given.schema.is_regression
        if not len(given) or (self.refine if is_numeric else self.has_options or not is_plain):
            return []

        def accuracy(rules: RuleSet) -> float:
            sample, predicted = problem.sample, decide(rules, problem.sample).final
            return (
                r2(sample, predicted) if is_numeric else Accuracy().estimate(sample, predicted)[0]
            )

        are_tiny = np.median(given.covered) <= _TINY_SHARE * data.weights_or_ones.sum()
        if not are_tiny or (after := accuracy(kept)) > 1 - _STEEP_FALL:
            return []
        before = accuracy(given)
        advice = _TINY_RULES.format("R²" if is_numeric else "accuracy", before, after)
        return [advice] if before - after >= _STEEP_FALL * (1 + is_numeric) else []

    def _largest_size(self, n_pinned: int, n_classes: int) -> int:
        if self.max_rules is None:
            return n_pinned + max(LARGEST_SIZE, n_classes + RULES_BEYOND_THE_CLASSES)
        return budget_of(self.max_rules, n_pinned)

    def _validation_rows(self, problem: Problem) -> Dataset | None:
        if self.validation is None:
            return None
        data = Dataset.labelled(problem.rules.schema, *self.validation)
        data = data.with_values_like(problem.sample)
        # No size can predict a class that the training rows lack, so such rows decide nothing.
        known = data.take(data.labels < (len(problem.rules.classes) or 1))
        return problem.objective.target(known, problem.pins.original)


def _on_recalls(problem: Problem, held_out: Dataset, predicted: Ints) -> list[str]:
    """Say what recall to expect of new rows, and warn where it is under the floor."""
    sentences = []
    for each in problem.objective.constraints:
        if isinstance(each, MinRecall) and each.violation(held_out, predicted).any():
            sentences.append(each.complaint(held_out, predicted, " on held-out rows"))
            warn(sentences[-1])
        elif isinstance(each, MinRecall):
            reached = each.reached(held_out, predicted, each.by_class(held_out) > 0)
            sentences.append(f"min_recall is met on the rows that chose the size: {reached}.")
    return sentences


def _on_directions(rules: RuleSet, signs: Monotone) -> list[str]:
    """Name the class of which `monotone` speaks, as the order of the classes is easily mistaken."""
    if not signs or rules.schema.is_regression:
        return []
    moves = (f"{'falls' if sign < 0 else 'rises'} with {name}" for name, sign in signs.items())
    return [f"The probability of {rules.classes[1]!r} only {', and only '.join(moves)}."]


def _counted(rules: RuleSet, sets: list[RuleSet], data: Dataset) -> list[RuleSet]:
    """Count sets of some of the rules on all training rows, in one pass."""
    used = rules[np.isin(rules.ids, np.concatenate([each.ids for each in sets]))]
    n_classes, counted = len(rules.classes), []
    table = matcher_of(used, data).class_counts(data.labels, n_classes)
    sizes = data.class_sizes
    for each in sets:
        counts, conclusions = table[positions_of(each.ids, used.ids)], packed(each).conclusions
        support = (counts * conclusions.sets[conclusions.index]).sum(axis=1)
        totals = Counts(counts.sum(axis=1), support, sizes, sizes.sum().item())
        counted.append(replaced(each, counts=totals))
    return counted
