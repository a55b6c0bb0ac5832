"""One cell of a study: a recipe with a ranking on the rules of one split, or a baseline."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ruleprune import PruneResult, prune
from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide
from ruleprune.core.task import Task
from ruleprune.engine.arrays import Floats, positions_of
from ruleprune.engine.floors import best_floors
from ruleprune.experiments.cache import Found
from ruleprune.experiments.folds import Fold
from ruleprune.experiments.grid import Grid, in_turns
from ruleprune.experiments.recipes import Recipe
from ruleprune.experiments.scores import Record, scored
from ruleprune.experiments.stored import HONEST, OPTIMISTIC
from ruleprune.experiments.tables import training_dataset
from ruleprune.io.jsondata import from_numbers
from ruleprune.metrics.table import Metric
from ruleprune.plugins import seeded_copy
from ruleprune.pruning.sweep import gains, score_of, sweep_metric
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
        self._model.fit(self._features(training), training.truth.copy())

    def outputs(self, test: Dataset) -> tuple[Any, Floats | None]:
        """Return the predictions, and what rises with each class's probability, if anything."""
        predicted = np.ravel(self._model.predict(self._features(test))).astype(test.truth.dtype)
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
    task: Task
    cut: str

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
    inner = fold.inner(scoring.inner_folds) if recipe.sweep or recipe.tune else []
    inducing, ordering = fold.seconds(cell.ranking)
    on_inner_folds = sum(sum(each.seconds(cell.ranking)) for each in inner)
    began, grid = time.perf_counter(), None
    ranking = fold.ranking(cell.ranking, recipe.weights)
    if recipe.sweep:
        rules = fold.prepared(recipe, cell.ranking, scoring.policy)
        grid = Grid(rules, ranking, recipe, _metric(fold, recipe))
        guide, choices = _swept(grid, fold, recipe, cell.ranking, scoring)
    else:
        choices = _tuned(fold, recipe, cell.ranking, scoring)
    found = _times(inducing, ordering, on_inner_folds + time.perf_counter() - began)
    found |= {"rankings": _positions(ranking), "sweeps": []}
    for name, test in fold.tests.items():
        protocols = {HONEST: choices}
        if grid is not None:
            tested, accuracy = grid.scores(test)
            guides = {HONEST: guide}
            if scoring.optimistic:
                guides[OPTIMISTIC] = gains(grid.metric, tested)
                protocols[OPTIMISTIC] = _best_points(grid, guides[OPTIMISTIC], scoring.budgets)
            for protocol, scores in guides.items():
                own: Record = {"test": name, "protocol": protocol}
                found["sweeps"] += [own | row for row in _steps(grid, scores, tested, accuracy)]
        for protocol, chosen in protocols.items():
            for budget, (kept, how) in zip(scoring.budgets, chosen, strict=True):
                own = {"test": name, "protocol": protocol, "max_rules": budget} | how
                _add(found, _scored_rules(kept, test, fold), own | _sizes(kept, fold))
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
            figures = scored(test, *model.outputs(test), fold.positive)
            for budget in scoring.budgets:
                own = sizes | {"test": name, "protocol": HONEST, "max_rules": budget}
                _add(found, figures, own)
    return found


def _metric(fold: Fold, recipe: Recipe) -> Metric:
    return sweep_metric(recipe.options.get("metric"), fold.task, fold.training_data.classes)


def _on_inner_folds(fold: Fold, scoring: Scoring, score: Callable[[Fold], Floats]) -> Floats:
    """Average some scores over the inner folds, by their numbers of held-out rows."""
    folds = fold.inner(scoring.inner_folds)
    sizes = [len(inner.tests[""]) for inner in folds]
    return np.average([score(inner) for inner in folds], axis=0, weights=sizes)


def _swept(
    grid: Grid, fold: Fold, recipe: Recipe, method: Any, scoring: Scoring
) -> tuple[Floats, Choices]:
    """Return what the training rows say of each point, and the sets that this chooses."""
    folds = [fold, *fold.inner(scoring.inner_folds)]
    prepared = {each: each.prepared(recipe, method, scoring.policy) for each in folds[1:]}
    prepared[fold] = grid.rules

    def validated(scores_of: Callable[..., Floats], *arguments: Any) -> Floats:
        def score(each: Fold) -> Floats:
            data = fold.training_data if each is fold else each.tests[""]
            ranking = each.ranking(method, recipe.weights)
            return gains(grid.metric, scores_of(prepared[each], ranking, data, *arguments))

        # A point may hold many inner rules but few real ones, which must not get their credit.
        return np.minimum(_on_inner_folds(fold, scoring, score), score(fold)).round(9)

    guide = validated(grid.scores_of)
    if (recipe.cut or scoring.cut) == "support" or not recipe.floor:
        return guide, _best_points(grid, guide, scoring.budgets)
    # At a size, each step offers its best rules of each class, and the best step wins.
    choices = _best_points(grid, guide, [None])
    cuts = grid.cuts(grid.rules, fold.ranking(method, recipe.weights), max(scoring.sizes))
    steps = np.zeros(len(scoring.sizes), int)
    if len(cuts) > 1:
        steps = validated(grid.cut_scores, scoring.sizes).argmax(axis=0)
    for size, step in zip(scoring.sizes, steps.tolist(), strict=True):
        choices.append((grid.rules[np.sort(cuts[step][:size])], {"step": step + 1}))
    return guide, choices


def _best_points(grid: Grid, guide: Floats, budgets: list[int | None]) -> Choices:
    choices: Choices = []
    for point in (grid.best(guide, budget or math.inf) for budget in budgets):
        how = {"step": point[0] + 1, "min_support": int(grid.floors[point[1]])} if point else {}
        choices.append((grid.rules_at(point), how))
    return choices


def _steps(grid: Grid, guide: Floats, scores: Floats, accuracy: Floats) -> Iterator[Record]:
    for step, height in enumerate(best_floors(guide, grid.sizes)):
        figures = from_numbers(np.array([accuracy[step, height], scores[step, height]]))
        yield {
            "step": step + 1,
            "recalled": int(grid.sizes[step, 0]),
            "min_support": int(grid.floors[height]) if grid.sizes[step, 0] else 0,
            "rules": int(grid.sizes[step, height]),
            **dict(zip(("accuracy", "score"), figures, strict=True)),
        }


def _tuned(fold: Fold, recipe: Recipe, method: Any, scoring: Scoring) -> Choices:
    """Return the sets of a recipe without a sweep, each as inner folds have tuned it."""
    if not recipe.tune:
        return [(kept, {}) for kept in _by_size(fold, recipe, method, scoring)]
    variants, metric = recipe.variants(), _metric(fold, recipe)

    def score(inner: Fold) -> Floats:
        sets = (_by_size(inner, variant, method, scoring) for variant in variants.values())
        scores = [[score_of(kept, inner.tests[""], metric) for kept in own] for own in sets]
        return gains(metric, np.array(scores))

    best = _on_inner_folds(fold, scoring, score).round(9).argmax(axis=0)
    names = [list(variants)[at] for at in best]
    sets = {name: _by_size(fold, variants[name], method, scoring) for name in set(names)}
    return [(sets[name][at], {"tuned": name}) for at, name in enumerate(names)]


def _by_size(fold: Fold, recipe: Recipe, method: Any, scoring: Scoring) -> list[RuleSet]:
    """Return what a recipe without a sweep keeps, and then what it keeps within each budget."""
    if fold.own_result and recipe.automatic and not (recipe.steps or recipe.options):
        return _along_frontier(fold.own_result, scoring.sizes)
    rules = fold.prepared(recipe, method, scoring.policy)
    if recipe.automatic:
        result = prune(rules, fold.training_data, random_state=fold.seed, **recipe.options)
        return _along_frontier(result, scoring.sizes)
    sets = [rules]
    for size in scoring.sizes:
        kept = fold.prepared(recipe, method, scoring.policy, size) if recipe.takes_size else rules
        # Steps that reorder the rules have said which are best.
        places = positions_of(kept.ids, fold.rules.ids)
        is_reordered = (np.diff(places[places >= 0]) < 0).any()
        cut = recipe.cut or ("order" if is_reordered else scoring.cut)
        if cut == "class":
            order = in_turns(kept, kept.support)
        elif cut == "support":
            order = np.argsort(-kept.support, kind="stable")
        else:
            order = np.arange(len(kept))
        sets.append(kept[np.sort(order[:size])])
    return sets


def _along_frontier(result: PruneResult, sizes: tuple[int, ...]) -> list[RuleSet]:
    # Floors on recall can rule out the smallest sizes.
    least = 0 if result.frontier is None else result.frontier["rules"].min()
    return [result.rules, *(result.rules_at(n) if n >= least else result.rules[:0] for n in sizes)]


def _scored_rules(rules: RuleSet, test: Dataset, fold: Fold) -> Found:
    test = test.under(rules.schema)
    shares = rules.predict_proba(test) if rules.classes else None
    return scored(test, decide(rules, test).final, shares, fold.positive, rules)


def _sizes(rules: RuleSet, fold: Fold) -> Record:
    return {
        "rules": len(rules),
        "conditions": rules.n_conditions,
        "attributes": len(rules.attributes),
        "policy": rules.policy,
        "induced": len(fold.own_result.original if fold.own_result else fold.rules),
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
