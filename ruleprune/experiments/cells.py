"""One cell of a study: a recipe with a ranking on the rules of one split, or a baseline."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.engine.floors import best_floors
from ruleprune.experiments.cache import Found
from ruleprune.experiments.folds import Fold
from ruleprune.experiments.grid import Grid
from ruleprune.experiments.recipes import Recipe
from ruleprune.experiments.scores import Record, scored, scored_numbers
from ruleprune.experiments.stored import HONEST, OPTIMISTIC
from ruleprune.experiments.tables import training_dataset
from ruleprune.io.jsondata import from_numbers
from ruleprune.plugins import seeded_copy
from ruleprune.pruning.prune import prune
from ruleprune.ranking.ranking import Ranking
from ruleprune.sources.estimator import RuleEstimator
from ruleprune.sources.trees import behind_encoder


class Baseline:
    """A fitted copy of a model. Unless it takes raw tables, it stands behind an encoder."""

    def __init__(self, model: Any, training: Dataset, seed: int) -> None:
        self._model, self._names = seeded_copy(model, seed), training.names
        self._is_raw = isinstance(model, Pipeline | RuleEstimator)
        if not self._is_raw:
            kinds = [attribute.kind for attribute in training.schema.attributes]
            nominal = [at for at, kind in enumerate(kinds) if kind != "numeric"]
            takes_gaps = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
            self._model = behind_encoder(self._model, nominal, fills=not takes_gaps)
        y = training.targets if training.schema.is_regression else training.labels
        self._model.fit(self._features(training), y.copy())

    def numbers(self, test: Dataset) -> Floats:
        """Return a regressor's predictions."""
        return np.ravel(self._model.predict(self._features(test))).astype(float)

    def outputs(self, test: Dataset) -> tuple[Ints, Floats | None]:
        """Return each row's class, and what rises with each class's probability, if anything."""
        predicted = np.ravel(self._model.predict(self._features(test))).astype(np.int64)
        for name in ("predict_proba", "decision_function"):
            if hasattr(self._model, name):
                shares = np.asarray(getattr(self._model, name)(self._features(test)), float)
                return predicted, np.column_stack([-shares, shares]) if shares.ndim == 1 else shares
        return predicted, None

    def _features(self, data: Dataset) -> Any:
        if self._is_raw:
            return data.X[self._names].copy()
        return np.column_stack(list(map(data.column, data.schema.attributes)))


# The set for each budget, with what its row of ``scores`` should say of how it was chosen.
Choices = list[tuple[RuleSet, Record]]


@dataclass(frozen=True)
class Scoring:
    """How every cell of a study is chosen and scored."""

    inner_folds: int
    sizes: tuple[int, ...]
    optimistic: bool
    policy: str
    task: str

    @property
    def budgets(self) -> list[int | None]:
        """None, for the size that a recipe chooses, and then the sizes."""
        return [None, *self.sizes]


@dataclass(frozen=True, eq=False)
class Cell:
    """A recipe and any ranking; the `key` is a digest of all that decides the figures.

    Without a recipe, the source is a baseline.
    """

    key: str
    recipe: Recipe | None
    ranking: Any


def run_cell(fold: Fold, cell: Cell, scoring: Scoring) -> Found:
    """Return the cell's rows of the results' tables, as JSON data."""
    if (recipe := cell.recipe) is None:
        return _run_baseline(fold, scoring)
    if scoring.task == "regression":
        return _run_regressor(fold, scoring)
    inner = fold.inner(scoring.inner_folds) if recipe.sweep else []
    inducing, ordering = fold.seconds(cell.ranking)
    on_inner_folds = sum(sum(each.seconds(cell.ranking)) for each in inner)
    began = time.perf_counter()
    ranking = fold.ranking(cell.ranking, recipe.weights)
    rules = fold.prepared(recipe, cell.ranking, scoring.policy)
    if recipe.sweep:
        grid = Grid(rules, ranking, recipe)
        guide = _validated(grid, fold, recipe, cell.ranking, scoring)
        choices = _best_points(grid, guide, scoring)
    else:
        choices = [(kept, {}) for kept in _by_size(rules, fold, recipe, scoring.sizes)]
    found = _times(inducing, ordering, on_inner_folds + time.perf_counter() - began)
    found |= {"rankings": _positions(ranking), "sweeps": []}
    for name, test in fold.tests.items():
        protocols = {HONEST: choices}
        if recipe.sweep:
            tested, accuracy = grid.scores(test)
            guides = {HONEST: guide} | ({OPTIMISTIC: tested} if scoring.optimistic else {})
            for protocol, scores in guides.items():
                protocols[protocol] = _best_points(grid, scores, scoring)
                own: Record = {"test": name, "protocol": protocol}
                found["sweeps"] += [own | row for row in _steps(grid, scores, tested, accuracy)]
        for protocol, chosen in protocols.items():
            for budget, (kept, how) in zip(scoring.budgets, chosen, strict=True):
                own = {"test": name, "protocol": protocol, "max_rules": budget} | how
                _add(found, _scored_rules(kept, test), own | _sizes(kept, fold.rules, fold))
    return found


def _run_regressor(fold: Fold, scoring: Scoring) -> Found:
    """Score a `PrunedRegressor` at the size that it chose, and along its frontier."""
    began = time.perf_counter()
    result = seeded_copy(fold.source, fold.seed).fit(*fold.own_rows()).result_
    found = _times(0, 0, time.perf_counter() - began)
    sets = [result.rules, *map(result.rules_at, scoring.sizes)]
    for name, rows in fold.parts[1].items():
        test = Dataset.labelled(result.rules.schema, *rows)
        for budget, kept in zip(scoring.budgets, sets, strict=True):
            own = {"test": name, "protocol": HONEST, "max_rules": budget}
            figures = scored_numbers(test, kept.predict(test))
            _add(found, figures, own | _sizes(kept, result.original, fold))
    return found


def _run_baseline(fold: Fold, scoring: Scoring) -> Found:
    """Score a model, which has no rules, alike at every size."""
    began, training = time.perf_counter(), training_dataset(*fold.own_rows(), scoring.task)
    sizes = {"rules": 0, "conditions": 0, "induced": 0, "policy": "", "n_train": len(training)}
    with fold.seeding(fold.source):
        model = Baseline(fold.source, training, fold.seed)
        found = _times(time.perf_counter() - began, 0, 0)
        for name, rows in fold.parts[1].items():
            test = Dataset.labelled(training.schema, *rows)
            if training.schema.is_regression:
                figures = scored_numbers(test, model.numbers(test))
            else:
                figures = scored(test, *model.outputs(test))
            for budget in scoring.budgets:
                _add(
                    found, figures, sizes | {"test": name, "protocol": HONEST, "max_rules": budget}
                )
    return found


def _validated(grid: Grid, fold: Fold, recipe: Recipe, method: Any, scoring: Scoring) -> Floats:
    """Score each point on the training rows, by rules that never saw them."""
    unseen = sum(
        len(inner.tests[""])
        * grid.scores_of(
            inner.prepared(recipe, method, scoring.policy),
            inner.ranking(method, recipe.weights),
            inner.tests[""],
        )
        for inner in fold.inner(scoring.inner_folds)
    )
    # A point may hold many inner rules but few real ones, which must not get the others' credit.
    seen, _ = grid.scores(fold.training_data)
    return np.minimum(unseen / len(fold.training_data), seen).round(9)


def _best_points(grid: Grid, guide: Floats, scoring: Scoring) -> Choices:
    points = [grid.best(guide, budget or math.inf) for budget in scoring.budgets]
    return [
        (
            grid.rules_at(at),
            {"step": at[0] + 1, "min_support": int(grid.floors[at[1]])} if at else {},
        )
        for at in points
    ]


def _steps(grid: Grid, guide: Floats, scores: Floats, accuracy: Floats) -> Iterator[Record]:
    for step, height in enumerate(best_floors(guide, grid.sizes)):
        yield {
            "step": step + 1,
            "recalled": int(grid.sizes[step, 0]),
            "min_support": int(grid.floors[height]) if grid.sizes[step, 0] else 0,
            "rules": int(grid.sizes[step, height]),
            "accuracy": float(accuracy[step, height]),
            "score": float(scores[step, height]),
        }


def _by_size(rules: RuleSet, fold: Fold, recipe: Recipe, sizes: tuple[int, ...]) -> list[RuleSet]:
    """Return what a recipe without a sweep keeps, and then what it keeps within each budget."""
    if recipe.automatic:
        result = prune(rules, fold.training_data, random_state=fold.seed, **recipe.options)
        # Floors on recall can rule out the smallest sizes.
        least = 0 if result.frontier is None else result.frontier["rules"].min()
        return [result.rules, *(result.rules_at(n) if n >= least else rules[:0] for n in sizes)]
    strongest = np.argsort(-rules.support, kind="stable")
    return [rules, *(rules[np.sort(strongest[:size])] for size in sizes)]


def _scored_rules(rules: RuleSet, test: Dataset) -> Found:
    arrays, matcher = packed(rules), matcher_of(rules, test)
    shares = arrays.policy.probabilities(arrays, matcher)
    return scored(test.under(rules.schema), arrays.decide(matcher).final, shares)


def _sizes(rules: RuleSet, induced: RuleSet, fold: Fold) -> Record:
    return {
        "rules": len(rules),
        "conditions": rules.n_conditions,
        "attributes": len(rules.attributes),
        "policy": rules.policy,
        "induced": len(induced),
        "n_train": len(fold.parts[0].y),
    }


def _add(found: Found, figures: Found, own: Record) -> None:
    place = {key: own[key] for key in ("test", "protocol", "max_rules")}
    for name, rows in figures.items():
        found.setdefault(name, []).extend(
            (own if name == "scores" else place) | row for row in rows
        )


def _times(inducing: float, ranking: float, pruning: float) -> Found:
    parts = {"seconds_inducing": inducing, "seconds_ranking": ranking, "seconds_pruning": pruning}
    return {"times": [parts | {"seconds": sum(parts.values())}]}


def _positions(ranking: Ranking | None) -> list[Record]:
    listed = () if ranking is None else zip(ranking, from_numbers(ranking.scores), strict=True)
    return [
        {"position": position, "attribute": name, "score": score}
        for position, (name, score) in enumerate(listed, 1)
    ]
