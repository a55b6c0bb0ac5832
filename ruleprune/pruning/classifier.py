"""Inducing and pruning as one scikit-learn estimator."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet
from ruleprune.core.values import in_order
from ruleprune.engine.arrays import Floats
from ruleprune.errors import warn
from ruleprune.metrics.classes import Costs
from ruleprune.pruning.class_order import by_size, in_order_of
from ruleprune.pruning.monotone import Monotone
from ruleprune.pruning.objectives import Metric, Recalls
from ruleprune.pruning.pins import Pin
from ruleprune.pruning.prune import PruneResult, forbidden_names, prune_with, random_stream
from ruleprune.pruning.search.problem import check_n_classes
from ruleprune.pruning.search.refinement.paths import MOST_ATTRIBUTES
from ruleprune.pruning.search.sample import in_fixed_order, sample_of
from ruleprune.pruning.sourcing import (
    MOST_ROWS_TO_LEARN_FROM,
    forbidden_columns,
    induced,
    recipe_of,
    regrowing,
)
from ruleprune.pruning.step import Step, counted_on
from ruleprune.pruning.steps.automatic import Automatic
from ruleprune.sources.candidates.boosted import N_RUNS, boosted_candidates
from ruleprune.sources.estimator import RuleClassifier
from ruleprune.sources.inducing import check_task

# Refinement grows its own rules, and needs few to begin with. Of many attributes, it takes those
# that the candidates use.
_RUNS_TO_REFINE = 2
_RUNS_ON_A_WIDE_TABLE = 8


class PrunedClassifier(RuleClassifier):
    """Fit a source of rules and prune them, as one classifier.

    It takes a raw DataFrame, with nominal columns, missing values and any number of classes, and
    its rules name the original columns and values.

    Parameters
    ----------
    source : estimator, str or RuleSet, optional
        An inducer, a tree ensemble, the name of one, or ready rules. By default, short rules from
        many brief runs of rule boosting; those are grown anew in each fold, so the frontier's
        figures are honest estimates.
    steps : list of Step, optional
    max_rules : int, optional
    ordered, keep_policy, metric, costs, min_recall, validation, pin, forbid, random_state
        As for `prune`.
    refine : bool, optional
        As for `prune`. By default, its own candidates are refined, unless there are `steps` or
        `keep_policy` is set, and the rules of a `source` are not.
    max_conditions, max_length, negation, monotone
        As for `prune`; `monotone` speaks of the probability of ``classes_[1]``.

    Attributes
    ----------
    rules_ : RuleSet
    result_ : PruneResult
        With the log and the frontier.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = PrunedClassifier(max_rules=3).fit(X[::2], y[::2])
    >>> len(model.rules_) <= 3, model.score(X[1::2], y[1::2]) > 0.9
    (True, True)
    """

    def __init__(
        self,
        source: Any = None,
        steps: Sequence[Step] | None = None,
        max_rules: int | None = None,
        *,
        ordered: bool = False,
        keep_policy: bool = False,
        metric: Metric | None = None,
        costs: Costs | None = None,
        min_recall: Recalls | None = None,
        validation: tuple[Table, Labels] | None = None,
        pin: Sequence[Pin] = (),
        forbid: Iterable[str] = (),
        random_state: Any = 0,
        refine: bool | None = None,
        max_conditions: int | None = None,
        max_length: int | None = None,
        negation: bool = True,
        monotone: Monotone | None = None,
    ) -> None:
        self.source = source
        self.steps = steps
        self.max_rules = max_rules
        self.ordered = ordered
        self.keep_policy = keep_policy
        self.metric = metric
        self.costs = costs
        self.min_recall = min_recall
        self.validation = validation
        self.pin = pin
        self.forbid = forbid
        self.random_state = random_state
        self.refine = refine
        self.max_conditions = max_conditions
        self.max_length = max_length
        self.negation = negation
        self.monotone = monotone

    def fit(self, X: Table, y: Labels, sample_weight: Any = None) -> Self:
        """Induce and prune `rules_`; `sample_weight` is a number a row, or a column's name."""
        return self._fit(X, y, sample_weight)

    def induce(self, X: pd.DataFrame, y: pd.Series, sample_weight: Any = None) -> RuleSet:
        """Return the pruned rules, and keep the whole result as `result_`."""
        recipe, rng = recipe_of(self), random_stream(self.random_state)
        data = Dataset.for_training(X, y, sample_weight)
        schema, forbidden = data.schema, forbidden_columns(self.forbid, data)
        if self.source is None or not self.steps or recipe.has_options:
            check_n_classes(len(schema.classes))
        if len(schema.classes) == 1:
            warn(f"the table has only one class, {schema.classes[0]!r}, so no rule is needed.")
            rules = RuleSet((), schema, default=schema.classes[0])
            self.result_ = prune_with(*counted_on(rules, data), [], Automatic(), (), forbidden, rng)
        elif self.source is None:
            result = self._of_own_candidates(data, recipe, rng)
            self.result_ = result.with_each_set(partial(in_order_of, schema=schema))
        elif isinstance(self.source, RuleSet):
            check_task(self.source.schema.task, schema.task)
            self.result_ = self._pruned(self.source, data, recipe, self.pin, rng)
        else:
            every_node = not self.keep_policy and not self.steps
            rules = induced(self.source, data.without_columns(forbidden), rng, every_node)
            self.result_ = self._pruned(rules, data, recipe, self.pin, rng)
        return self.result_.rules

    def predict_proba(self, X: Table) -> Floats:
        """Return probabilities, rows by `classes_`. Costs move `predict`, and not these."""
        check_is_fitted(self)
        neutral = copy.copy(self)
        if self.costs is not None:
            neutral.rules_ = self.result_.calibrated
        return RuleClassifier.predict_proba(neutral, X)

    def _pruned(
        self,
        rules: RuleSet,
        data: Dataset,
        recipe: Automatic,
        pin: Sequence[Pin],
        rng: np.random.Generator,
    ) -> PruneResult:
        rules, data = counted_on(rules, data)
        if recipe.monotone and rules.classes[-1] != in_order(rules.classes)[-1]:
            recipe = replace(recipe, monotone={k: -sign for k, sign in recipe.monotone.items()})
        return prune_with(rules, data, self.steps, recipe, pin, forbidden_names(self.forbid), rng)

    def _of_own_candidates(
        self, data: Dataset, recipe: Automatic, rng: np.random.Generator
    ) -> PruneResult:
        forbidden = forbidden_names(self.forbid)
        allowed = [name for name in data.schema.names if name not in forbidden]
        data = in_fixed_order(by_size(data, allowed), allowed)
        n_runs = _RUNS_TO_REFINE if len(allowed) <= MOST_ATTRIBUTES else _RUNS_ON_A_WIDE_TABLE
        n_runs = n_runs if recipe.refine and not self.steps else N_RUNS
        grow = partial(boosted_candidates, forbidden=forbidden, n_runs=n_runs)
        rules = grow(sample_of(data, allowed, rng, MOST_ROWS_TO_LEARN_FROM), rng)
        unpinned = regrowing(recipe, grow, self.steps)
        if not len(self.pin):
            return self._pruned(rules, data, unpinned, (), rng)
        if recipe.refine:
            # A pin names a rule as a fit without pins gives it.
            refined = self._pruned(rules, data, unpinned, (), rng).rules
            others = rules[~np.isin(rules.ids, refined.ids)]
            listed = [replace(rule, weight=None, scores=None) for rule in (*refined, *others)]
            policy = "first" if recipe.ordered else "vote"
            rules = RuleSet(listed, rules.schema, policy, rules.default)
        return self._pruned(rules, data, recipe, self.pin, rng)
