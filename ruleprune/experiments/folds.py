"""One split of a table, and what its cells share: bins, rules and rankings.

Users' code gets copies of the rows and of itself, so that it cannot touch what others use.
"""

import copy
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from ruleprune import PrunedClassifier, PrunedRegressor, PruneResult, prune
from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.experiments.recipes import Recipe
from ruleprune.experiments.tables import LabelledRows, Split, StudyTable, inner_splits
from ruleprune.plugins import seeded_copy
from ruleprune.ranking.controls import seeded_globally
from ruleprune.ranking.lookup import resolve_ranking
from ruleprune.ranking.ranking import Ranking
from ruleprune.sources.inducing import induce_rules


class Fold:
    """A training part with its test rows. What is fitted on it is fitted once, on first use."""

    def __init__(self, table: StudyTable, split: Split, source: Any, discretiser: Any) -> None:
        self._uncut, self.task, self.positive = split.parts(table), table.task, table.positive
        self.seed, self.source, self._discretiser = split.seed, source, discretiser
        self._known: dict[Hashable, Any] = {}
        self._seconds: dict[Hashable, float] = {}

    @cached_property
    def parts(self) -> tuple[StudyTable, dict[str, LabelledRows]]:
        """The training part and the test rows, cut as the training part alone suggests."""
        if self._discretiser is None:
            return self._uncut
        training, tests = self._uncut
        cut = seeded_copy(self._discretiser, self.seed).fit(training.X, training.y).transform
        tests = {name: (cut(X[training.X.columns]), y) for name, (X, y) in tests.items()}
        return replace(training, X=cut(training.X)), tests

    def own_rows(self) -> LabelledRows:
        """Return a copy of the training rows."""
        return self.parts[0].X.copy(), self.parts[0].y.copy()

    @property
    def rules(self) -> RuleSet:
        """All the rules that the source gives."""

        def induced() -> RuleSet:
            if self.own_result is not None:
                return self.own_result.rules
            with self.seeding(self.source):
                return induce_rules(self.source, *self.own_rows(), self.seed, task=self.task)

        return self._once("rules", induced)

    @cached_property
    def own_result(self) -> PruneResult | None:
        """What a source that prunes its own rules found, with its frontier."""
        if not isinstance(self.source, PrunedClassifier | PrunedRegressor):
            return None
        return seeded_copy(self.source, self.seed).fit(*self.own_rows()).result_

    @cached_property
    def training_data(self) -> Dataset:
        """The training part, encoded once for all the cells."""
        return Dataset.labelled(self.rules.schema, self.parts[0].X, self.parts[0].y)

    @cached_property
    def tests(self) -> dict[str, Dataset]:
        """The test rows, encoded once for all the cells."""
        schema = self.rules.schema
        return {name: Dataset.labelled(schema, *rows) for name, rows in self.parts[1].items()}

    def inner(self, n_folds: int) -> list["Fold"]:
        """Return folds of the training part."""

        def folds() -> list[Fold]:
            splits = inner_splits(training := self._uncut[0], n_folds, self.seed)
            return [Fold(training, split, self.source, self._discretiser) for split in splits]

        return self._once("inner", folds)

    def ranking(self, method: Any, weights: str | None = None) -> Ranking | None:
        """Return a ranking, as computed on the training part."""
        if method is None:
            return None
        given = self.training_data, None, self.rules
        ranking = self._once(
            id(method),
            lambda: resolve_ranking(copy.deepcopy(method), *given, random_state=self.seed),
        )
        return ranking.with_weights(weights) if weights else ranking

    def seconds(self, method: Any) -> tuple[float, float]:
        """Return how long the rules and a ranking took, whichever cell first asked for them."""
        _ = self.rules, self.ranking(method)
        return self._seconds["rules"], self._seconds.get(id(method), 0.0)

    def prepared(
        self, recipe: Recipe, method: Any, policy: str, size: int | None = None
    ) -> RuleSet:
        """Return the rules under the recipe's policy or else the study's, after its steps."""
        rules = recipe.under_policy(self.rules, policy)
        if not (steps := recipe.steps_with(self.ranking(method, recipe.weights), size)):
            return rules
        X, y = self.own_rows() if any(map(_is_users, steps)) else (self.training_data, None)
        with self.seeding(*steps):
            return prune(rules, X, y, steps, random_state=self.seed).rules

    def seeding(self, *parts: Any) -> AbstractContextManager[None]:
        """Return the context in which to run parts that may draw from the global generators."""
        return seeded_globally(self.seed) if any(map(_is_users, parts)) else nullcontext()

    def _once(self, name: Hashable, compute: Callable[[], Any]) -> Any:
        # A failure is kept too: an induction that passes its limit is slow to do so.
        if name not in self._known:
            began = time.perf_counter()
            try:
                self._known[name] = compute(), None
            except Exception as error:
                self._known[name] = error, error.__traceback__
            self._seconds[name] = time.perf_counter() - began
        outcome, trace = self._known[name]
        if trace is not None:
            raise outcome.with_traceback(trace)
        return outcome


def _is_users(part: Any) -> bool:
    return type(part).__module__.partition(".")[0] not in ("ruleprune", "inducers", "sklearn")
