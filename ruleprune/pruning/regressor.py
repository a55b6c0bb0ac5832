"""Growing and pruning rules for a number, as one scikit-learn estimator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet, packed, replaced
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError
from ruleprune.pruning.linear_candidates import as_sum, with_linear_candidates
from ruleprune.pruning.monotone import Monotone
from ruleprune.pruning.pins import Pin
from ruleprune.pruning.prune import prune_with, random_stream
from ruleprune.pruning.search.sample import in_fixed_order, sample_of
from ruleprune.pruning.sourcing import (
    MOST_ROWS_TO_LEARN_FROM,
    forbidden_columns,
    induced,
    recipe_of,
    regrowing,
)
from ruleprune.pruning.step import Step, counted_on
from ruleprune.sources.candidates.boosted import N_RUNS, boosted_candidates
from ruleprune.sources.estimator import RuleEstimator
from ruleprune.sources.inducing import check_task


class PrunedRegressor(RegressorMixin, RuleEstimator):
    """Predict a number as a start plus the values of a few rules.

    It takes a raw DataFrame, with nominal columns and missing values, and its rules name the
    original columns and values.

    Parameters
    ----------
    source : estimator, str or RuleSet, optional
        A regressor that `from_model` reads; ``"tree"``, ``"forest"``, ``"extra-trees"`` or
        ``"boosting"``; or ready rules, which give the mean where they would abstain. By default,
        it grows and refines its own rules, anew in each fold, so the frontier's figures are honest.
    steps : list of Step, optional
    max_rules : int, optional
    linear : bool
        Whether a term may also be one numeric attribute, clipped to its training range, times a
        coefficient. It counts as a rule of one condition.
    metric : {"squared_error", "absolute_error", "fidelity"}, optional
    refine : bool, optional
        As for `prune`. By default its own rules are refined, and those of a `source` are not.
    ordered, keep_policy, validation, pin, forbid, random_state
        As for `prune`.
    max_conditions, max_length, negation, monotone
        As for `prune`.

    Attributes
    ----------
    rules_ : RuleSet
    result_ : PruneResult
        With the log and the frontier.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"rooms": [1, 2, 3, 4, 5] * 20, "garden": ["yes", "no"] * 50})
    >>> price = 100 + 40 * (X["rooms"] > 3) + 15 * (X["garden"] == "no")
    >>> model = PrunedRegressor(max_rules=5).fit(X, price)
    >>> len(model.rules_), round(model.score(X, price), 3)
    (2, 1.0)
    """

    def __init__(
        self,
        source: Any = None,
        steps: Sequence[Step] | None = None,
        max_rules: int | None = None,
        *,
        linear: bool = False,
        metric: str | None = None,
        ordered: bool = False,
        keep_policy: bool = False,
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
        self.linear = linear
        self.metric = metric
        self.ordered = ordered
        self.keep_policy = keep_policy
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
        """Find `rules_`; `sample_weight` is a number a row, or a column's name."""
        frame, numbers, weights = self._training_rows(X, y, sample_weight)
        data, rng = (
            Dataset.for_regression(frame, numbers, weights),
            random_stream(self.random_state),
        )
        forbidden = forbidden_columns(self.forbid, data)
        allowed = [name for name in data.schema.names if name not in forbidden]
        recipe = recipe_of(self, may_refine=not self.ordered)

        def grow(rows: Dataset, rng: np.random.Generator) -> RuleSet:
            n_runs = 1 if recipe.refine else N_RUNS
            grown = boosted_candidates(rows, rng, forbidden, n_runs)
            return with_linear_candidates(grown, rows, forbidden) if self.linear else grown

        if self.source is None:
            data = in_fixed_order(data, allowed)
            rules = grow(sample_of(data, allowed, rng, MOST_ROWS_TO_LEARN_FROM), rng)
            recipe = recipe if len(self.pin) else regrowing(recipe, grow, self.steps)
        else:
            rules = self._of_source(data, forbidden, rng)
        self.result_ = prune_with(
            *counted_on(rules, data), self.steps, recipe, self.pin, forbidden, rng
        )
        self.rules_ = self.result_.rules
        return self._remember_columns(X, frame)

    def predict(self, X: Table) -> Floats:
        """Return a number for every row."""
        rows = self._rows(X)
        return self.rules_.predict(rows)

    def _of_source(self, data: Dataset, forbidden: list[str], rng: np.random.Generator) -> RuleSet:
        """Return the source's rules, which answer on every row."""
        rules, are_kept = self.source, bool(self.keep_policy or self.steps)
        if not isinstance(rules, RuleSet):
            rules = induced(rules, data.without_columns(forbidden), rng, not are_kept)
        check_task(rules.schema.task, "regression")
        if rules.default is None:
            policy: Any = packed(rules).policy
            rules = replaced(rules, policy=replace(policy, otherwise=data.mean_target))
        if not self.linear:
            return rules
        rules, is_same = as_sum(rules, data)
        if not is_same and (are_kept or self.metric == "fidelity"):
            raise RulePruneError(
                "linear=True makes a sum of the rules, which changes what these predict. Leave it "
                "out, or else steps, keep_policy and fidelity."
            )
        return with_linear_candidates(rules, data, forbidden)
