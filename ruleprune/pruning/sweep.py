"""Trying every step of a ranking, or of any score of the rules, with every support floor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.measures import LOWER_IS_BETTER, find_measure, measure_name
from ruleprune.core.ruleset import (
    RuleSet,
    decide,
    matcher_of,
    packed,
    positive_position,
    require_rule_set,
)
from ruleprune.engine.arrays import Floats, Ints, Totals
from ruleprune.engine.floors import Shape, best_floors, rules_by_step, verdicts_by_step
from ruleprune.errors import LimitError, RulePruneError, check_count
from ruleprune.metrics.classes import Margins
from ruleprune.metrics.table import METRICS, Figure, Metric, find_metric
from ruleprune.plugins import can_take, load_function
from ruleprune.progress import track
from ruleprune.ranking.lookup import RankingLike, resolve_ranking
from ruleprune.ranking.qm import qm_levels
from ruleprune.ranking.ranking import Ranking, worst_places
from ruleprune.text.display import html_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPTIMISM = (
    "Each floor was chosen on the rows that score it, so these accuracies are optimistic: "
    "they are not held-out figures."
)
BY_RANKING = ("attributes", "qm")
MOST_EVALUATIONS = 20_000
_WORST = -1e100  # Unlike infinity, it can be averaged, and beats a set without rules.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sweep:
    """The result of `sweep`.

    Attributes
    ----------
    table : DataFrame
        A row a ``step``: its ``level`` (the attributes, 1/QM, the length or the score), the
        rules ``recalled``, the highest of the best floors (``min_support``), the ``rules`` it
        leaves, their optimistic `metric` and, for classes, the rows ``correct`` and ``accuracy``.
    by : str
        "attributes", "qm", "length", or the name of a score.
    ranking : Ranking or None
    metric : str
    figure : Figure
        The metric's label, direction and format.
    floor : bool

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> rules = RuleSet([Rule([Condition("x0", ">", 1)], "high", support=4)], default="low")
    >>> list(sweep(rules, ["x0"], [[0], [2]], ["low", "high"]).rules_at(1))
    [IF x0 > 1 THEN class = high]
    """

    table: pd.DataFrame
    by: str
    ranking: Ranking | None
    _rules: RuleSet
    _steps: Ints
    figure: Figure
    floor: bool = True

    @property
    def metric(self) -> str:
        """The name of the column by which floors were chosen."""
        return self.figure.name

    def rules_at(self, step: int) -> RuleSet:
        """Return the rules of a step, counted from 1, that reach its floor."""
        check_count("step", step)
        if step > len(self.table):
            raise RulePruneError(f"there is no step {step}: the sweep has {len(self.table)}.")
        floor = self.table["min_support"].iloc[step - 1]
        reach = self._rules.support >= floor if self.floor else True
        return self._rules[(self._steps < step) & reach]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the metric and the number of rules against the step, and return the axes."""
        from ruleprune.plots.rankings import plot_sweep

        return plot_sweep(self, ax)

    def __repr__(self) -> str:
        shown = self.table.to_string(
            index=False, max_rows=60, formatters={"accuracy": "{:.1%}".format}
        )
        return f"{shown}\n{OPTIMISM}" if self.floor else shown

    def _repr_html_(self) -> str:
        return html_of(self.table, OPTIMISM)


def sweep(
    rules: RuleSet,
    ranking: RankingLike | None,
    X_eval: Table,
    y_eval: Labels = None,
    by: Any = "attributes",
    max_steps: int | None = None,
    *,
    geometric: bool = False,
    floor: bool = True,
    metric: Any = None,
    train: Any = None,
    sample_weight: Any = None,
) -> Sweep:
    """Recall more rules at each step of a ranking, and find each step's best support floor.

    Every training support among the recalled rules is tried as a floor. The floor is chosen on
    the given rows, so the score on them is optimistic.

    Parameters
    ----------
    rules : RuleSet
        With training counts, unless there is no `floor`.
    ranking : Ranking, str, function or None
        A name or ``f(X, y, rules)`` is computed on `train`, never on the rows that score it.
    X_eval, y_eval : table and classes
    by : {"attributes", "qm", "length"}, a measure, ``f(rules)``, or a number for each rule
        Step i recalls the rules that use only the i best attributes, those in the i highest
        levels of QM, those of at most i conditions, or those with the i best scores. Only the
        first two need a ranking.
    max_steps : int, optional
    geometric : bool
        Take QM as the geometric mean of the weights.
    floor : bool
        Whether to try support floors. Without, a step keeps every rule that it recalls.
    metric : str, or an object with ``score(confusion, classes)``, optional
        What the best floor is best by: any metric of `evaluate`; by default accuracy, or R². One of
        probabilities or numbers evaluates each distinct set by itself, up to 20,000 of them.
    train : (X, y) or (X, y, sample_weight), optional
        Training rows, for the ranking and for recounting the rules.
    sample_weight : numbers, or a column's name, optional
        A row of `X_eval` counts as so many rows.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> a, b = Condition("x0", ">", 1), Condition("x1", ">", 1)
    >>> rules = RuleSet([Rule([a], 1, support=9), Rule([b], 1, support=5)], default=0)
    >>> curve = sweep(rules, Ranking(["x0", "x1"]), [[2, 0], [0, 2], [0, 0]], [1, 1, 0])
    >>> curve.table[["step", "recalled", "correct", "min_support", "rules"]]
       step  recalled  correct  min_support  rules
    0     1         1        2            9      1
    1     2         2        3            5      2
    """
    require_rule_set(rules, "sweep", numbers=True)
    if max_steps is not None:
        check_count("max_steps", max_steps)
    if train is not None:
        train = Dataset.of(rules.schema, *([train] if isinstance(train, Dataset) else train))
        rules = rules.with_stats(train)
    data = Dataset.labelled(rules.schema, X_eval, y_eval, sample_weight)
    figure = sweep_metric(metric, rules.schema.task, data.classes)
    name = measure_name(by) if isinstance(by, str) or callable(by) else "score"
    if isinstance(by, str) and by in BY_RANKING:
        order = resolve_ranking(ranking, train, None, rules)  # type: ignore[arg-type]
        steps, levels = _ranked_steps(rules, order, by, geometric)
    else:
        order, (steps, levels) = None, _scored_steps(rules, by)
    levels = levels[:max_steps]
    table = _at_best_floors(rules, data, steps, len(levels), floor, figure)
    table.insert(0, "step", np.arange(1, len(levels) + 1))
    table.insert(1, "level", np.array(levels, object if levels and levels[-1] > 2**62 else None))
    if rules.classes:
        table["accuracy"] = (table["correct"] / data.weights_or_ones.sum()).clip(upper=1)
    else:
        del table["correct"]
    return Sweep(
        table=table, by=name, ranking=order, _rules=rules, _steps=steps, figure=figure, floor=floor
    )


def sweep_metric(metric: Any, task: Any, classes: Sequence[Any] = ()) -> Metric:
    """Return the metric by which a sweep chooses; by default, the task's."""
    found = find_metric(task.metric if metric is None else metric, task, classes)
    if getattr(found, "by_value", False):
        raise RulePruneError(f"{found.name} needs each row's worth. Use prune, with value=.")
    return found


def gains(metric: Figure, scores: Floats) -> Floats:
    """Turn scores so that more is better; an undefined one is the worst."""
    return np.maximum(-metric.as_loss(scores), _WORST)


def check_rule_score(by: Any) -> Any:
    """Return the function of the rules, or of their four counts, that a name stands for."""
    if isinstance(by, str) and ":" in by:
        by = load_function(by)
    try:
        by = find_measure(by)
    except RulePruneError as error:
        raise RulePruneError(
            f"a sweep goes by 'attributes', 'qm', 'length' or a measure, and {error}"
        ) from None
    if not (can_take(by, 1) or can_take(by, 4)):
        raise RulePruneError(f"{measure_name(by)} must take (rules), or the counts (p, n, P, N).")
    return by


def rule_scores(rules: RuleSet, by: Any) -> Floats:
    """Return a score for each rule, of which more is better."""
    if isinstance(by, str) or callable(by):
        function = check_rule_score(by)
        if not can_take(function, 1):
            return rules.measure(by) * (-1 if function in LOWER_IS_BETTER else 1)
        by = function(rules)
    scores = np.asarray(by)
    if scores.shape != (len(rules),) or scores.dtype.kind not in "biuf" or np.isnan(scores).any():
        raise RulePruneError(f"a sweep needs a number for each of the {len(rules):,} rules.")
    return scores.astype(float)


def score_subsets(
    rules: RuleSet, data: Dataset, steps: Ints, floors: Ints, shape: Shape, metric: Metric
) -> Iterator[tuple[Totals, Floats, Ints]]:
    """Yield, as `verdicts_by_step` does, the rows that are right, a metric, and the rules kept."""
    data = data.under(rules.schema)
    if metric.reads == "decisions":
        yield from _in_one_pass(rules, data, steps, floors, shape, metric)
        return
    sizes = rules_by_step(steps, floors, shape)
    # A subset as large as that of the step before, or of the floor below, is the same subset.
    as_before = np.diff(sizes, axis=0, prepend=-1) == 0
    as_below = np.diff(sizes, axis=1, prepend=-1) == 0
    points = np.argwhere(~as_before & ~as_below)
    if len(points) > MOST_EVALUATIONS:
        raise LimitError(
            f"{metric.name} is computed for each set by itself, and there are {len(points):,}, "
            f"past the limit of {MOST_EVALUATIONS:,}. Give max_steps, or floor=False."
        )
    scores = np.empty(shape)
    for step, floor in track(points, "Sweeping", len(points)):
        scores[step, floor] = score_of(rules[(steps <= step) & (floors >= floor)], data, metric)
    for step in range(shape[0]):
        scores[step] = np.where(as_before[step], scores[step - 1], scores[step])
        scores[step] = scores[step, np.maximum.accumulate(np.arange(shape[1]) * ~as_below[step])]
    correct: Any = np.full(shape, np.nan)
    if rules.classes and shape[0]:
        parts = _in_one_pass(rules, data, steps, floors, shape, METRICS["accuracy"])
        correct = np.vstack([part[0] for part in parts])
    yield correct, scores, sizes


def score_of(rules: RuleSet, data: Dataset, metric: Metric) -> float:
    """Score one set of rules."""
    data = data.under(rules.schema)
    if metric.reads == "probabilities":
        predicted = rules.predict_proba(data).round(12)
    else:
        predicted = decide(rules, data).final
    positive = positive_position(rules, None, data.classes)
    return round(_for_rows(metric, data)(data.truth, predicted, data.weights, positive), 12)


def score_each(rules: RuleSet, data: Dataset, subsets: list[Ints], metric: Metric) -> Floats:
    """Score some small subsets of the rules, given by their positions."""
    keys = [tuple(sorted(subset.tolist())) for subset in subsets]
    if metric.reads != "decisions":
        scores = {key: score_of(rules[list(key)], data, metric) for key in set(keys)}
        return np.array([scores[key] for key in keys])
    # Match the rules once, and let each subset decide from its own columns.
    used, data = np.unique(np.concatenate(subsets)), data.under(rules.schema)
    fired, evidence = rules[used].covers(data).toarray(), packed(rules[used]).evidence
    positive, metric = positive_position(rules, None, data.classes), _for_rows(metric, data)
    scores = {}
    for key in set(keys):
        own = np.searchsorted(used, key)
        predicted = evidence.take(own).predict(fired[:, own])
        scores[key] = round(metric(data.truth, predicted, data.weights, positive), 12)
    return np.array([scores[key] for key in keys])


def _for_rows(metric: Metric, data: Dataset) -> Any:
    """Set a metric up for the rows' classes, which the rules of another fold may order anew."""
    if tuple(metric.classes) == tuple(data.classes):
        return metric
    return find_metric(metric.name if ":" in metric.name else metric, classes=data.classes)


def _in_one_pass(
    rules: RuleSet, data: Dataset, steps: Ints, floors: Ints, shape: Shape, metric: Any
) -> Iterator[tuple[Totals, Floats, Ints]]:
    positions = np.flatnonzero(steps < shape[0])
    order = np.argsort(steps[positions], kind="stable")
    # The evidence keeps the rules' own precedence, though they are matched in step order.
    evidence, by_step = packed(rules[positions]).evidence.take(order), positions[order]
    sizes, metric = data.class_sizes, _for_rows(metric, data)
    positive, n = positive_position(rules, None, data.classes), len(sizes)

    # Count in as few bins as the metric needs: the rows that are right; each class's true and
    # false predictions; or every cell of the confusion matrix, with its two kinds of abstention.
    bins, classes = np.full((n, n + 2), -1), np.arange(n)
    if metric.formula is Margins.accuracy:
        bins[classes, classes] = 0
    elif metric.formula is not None:
        bins[:, :n] = n + classes
        bins[classes, classes] = classes
    else:
        bins = np.arange(bins.size).reshape(bins.shape)

    matcher, places = matcher_of(rules[by_step], data), (steps[by_step], floors[by_step])
    for counts, kept in verdicts_by_step(matcher, evidence, *places, data.truth, bins, shape):
        if metric.formula is None:
            confusion = counts.reshape(*kept.shape, *bins.shape)
            right, scores = Margins.of(confusion).right, metric.of_confusion(confusion, positive)
        else:
            right = counts[..., :n]
            predicted = right + counts[..., n:] if counts.shape[-1] > n else right
            scores = metric.of_margins(Margins(right, predicted, sizes), positive)
        yield right.sum(axis=-1), scores.round(12), kept


def _ranked_steps(
    rules: RuleSet, ranking: Ranking, by: str, geometric: bool
) -> tuple[Ints, list[Any]]:
    """Return the step, from 0, that recalls each rule, and each step's level."""
    if by == "attributes":
        return np.maximum(worst_places(rules, ranking), 0), list(range(1, len(ranking) + 1))
    steps, values = qm_levels(rules, ranking, geometric)
    inverses = [1 / value for value in values]
    return steps, [int(x) if x.denominator == 1 or x > 2**62 else float(x) for x in inverses]


def _scored_steps(rules: RuleSet, by: Any) -> tuple[Ints, list[Any]]:
    """Do the same for the rules' length, or for a score."""
    if isinstance(by, str) and by == "length":
        return np.maximum(rules.lengths - 1, 0), list(range(1, rules.lengths.max(initial=1) + 1))
    losses, steps = np.unique(-rule_scores(rules, by), return_inverse=True)
    is_turned = (isinstance(by, str) or callable(by)) and find_measure(by) in LOWER_IS_BETTER
    return steps, (losses if is_turned else -losses).tolist()


def _at_best_floors(
    rules: RuleSet, data: Dataset, steps: Ints, n_steps: int, floor: bool, metric: Metric
) -> pd.DataFrame:
    recalled, steps = rules[steps < n_steps], steps[steps < n_steps]
    support = recalled.support if floor else np.zeros(len(recalled), np.int64)
    supports, floors = np.unique(support, return_inverse=True)
    shape, rows = (n_steps, max(len(supports), 1)), [[np.zeros(0, np.int64)] * 5]
    for correct, scores, sizes in score_subsets(recalled, data, steps, floors, shape, metric):
        best = np.arange(len(sizes)), best_floors(gains(metric, scores), sizes)
        least = np.append(supports, 0)[np.where(sizes[:, 0] > 0, best[1], -1)]
        rows.append([sizes[:, 0].copy(), correct[best], least, sizes[best], scores[best]])
    names = ["recalled", "correct", "min_support", "rules", metric.name]
    return pd.DataFrame(dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True)))
