"""Trying every step of a ranking with every support floor.

Classes lie along the last axis. An abstention is neither prediction, and so counts as wrong.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet, matcher_of, packed, require_rule_set
from ruleprune.core.values import Vocabulary
from ruleprune.engine.arrays import Floats, Ints, Totals
from ruleprune.engine.floors import Shape, best_floors, verdicts_by_step
from ruleprune.errors import RulePruneError, check_choice, check_count, listing
from ruleprune.ranking.lookup import RankingLike, resolve_ranking
from ruleprune.ranking.qm import qm_levels
from ruleprune.ranking.ranking import Ranking, worst_places
from ruleprune.text.display import html_of

CountMetric = Callable[[Totals, Totals, Totals], Any]

RECALL_OF = "recall:"


def _accuracy(true: Totals, false: Totals, sizes: Totals) -> Any:
    return true.sum(axis=-1) / sizes.sum()


def _balanced_accuracy(true: Totals, false: Totals, sizes: Totals) -> Any:
    return (true[..., sizes > 0] / sizes[sizes > 0]).mean(axis=-1)


def _g_mean(true: Totals, false: Totals, sizes: Totals) -> Any:
    recalls = true[..., sizes > 0] / sizes[sizes > 0]
    return (recalls.clip(0) ** (1 / recalls.shape[-1])).prod(axis=-1)


def _f1(true: Totals, false: Totals, sizes: Totals) -> Any:
    either = sizes + true + false
    return (2 * true / np.where(either > 0, either, 1)).sum(axis=-1) / (either > 0).sum(axis=-1)


def _mcc(true: Totals, false: Totals, sizes: Totals) -> Any:
    """Return Matthews' correlation, with abstention as one more predicted class; 0 if undefined."""
    actual, predicted = sizes / sizes.sum(), (true + false) / sizes.sum()
    spread = 1 - (predicted**2).sum(axis=-1) - (1 - predicted.sum(axis=-1)) ** 2
    spread = spread * (1 - actual @ actual)
    covariance = _accuracy(true, false, sizes) - predicted @ actual
    return covariance / np.sqrt(np.where(spread > 1e-14, spread, np.inf))


COUNT_METRICS: dict[str, CountMetric] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "g_mean": _g_mean,
    "mcc": _mcc,
}


def check_count_metric(name: Any) -> None:
    """Refuse what names no such metric."""
    if not (isinstance(name, str) and (name in COUNT_METRICS or name.startswith(RECALL_OF))):
        raise RulePruneError(
            f"a sweep's metric must be one of {listing(COUNT_METRICS)} or 'recall:CLASS', "
            f"not {name!r}."
        )


def count_metric(name: str, classes: Sequence[Hashable]) -> CountMetric:
    """Return a metric by its name, or a class's recall by ``recall:CLASS``."""
    check_count_metric(name)
    if name in COUNT_METRICS:
        return COUNT_METRICS[name]
    if (at := Vocabulary(classes).find(name.removeprefix(RECALL_OF).strip())) < 0:
        raise RulePruneError(f"{name!r} names no class. There are {listing(classes)}.")
    return lambda true, false, sizes: true[..., at] / (sizes[at] or 1)


if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPTIMISM = (
    "Each floor was chosen on the rows that score it, so these accuracies are optimistic: "
    "they are not held-out figures."
)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The result of `sweep`.

    Attributes
    ----------
    table : DataFrame
        A row a ``step``: its ``level`` (the number of attributes, 1/QM, or the length), the rules
        ``recalled``, the highest of the best floors (``min_support``), the ``rules`` it leaves,
        the rows that they get ``correct``, their optimistic ``accuracy``, and any other `metric`.
    by : {"attributes", "qm", "length"}
    ranking : Ranking or None
    metric : str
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
    metric: str = "accuracy"
    floor: bool = True

    def rules_at(self, step: int) -> RuleSet:
        """Return the rules of a step, counted from 1, that reach its floor."""
        check_count("step", step)
        if step > len(self.table):
            raise RulePruneError(f"there is no step {step}: the sweep has {len(self.table)}.")
        floor = self.table["min_support"].iloc[step - 1]
        reach = self._rules.support >= floor if self.floor else True
        return self._rules[(self._steps < step) & reach]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw accuracy and the number of rules against the step, and return the axes."""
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
    by: str = "attributes",
    max_steps: int | None = None,
    *,
    geometric: bool = False,
    floor: bool = True,
    metric: str = "accuracy",
    train: Any = None,
    sample_weight: Any = None,
) -> Sweep:
    """Recall more rules at each step of a ranking, and find each step's best support floor.

    Every training support among the recalled rules is tried as a floor. The floor is chosen on
    the given rows, so the accuracy on them is optimistic.

    Parameters
    ----------
    rules : RuleSet
        With training counts, unless there is no `floor`.
    ranking : Ranking, str, function or None
        A name or ``f(X, y, rules)`` is computed on `train`, never on the rows that score it.
    X_eval, y_eval : table and classes
    by : {"attributes", "qm", "length"}
        Step i recalls the rules that use only the i best attributes, those in the i highest
        levels of QM, or those of at most i conditions, which needs no ranking.
    max_steps : int, optional
    geometric : bool
        Take QM as the geometric mean of the weights.
    floor : bool
        Whether to try support floors. Without, a step keeps every rule that it recalls.
    metric : {"accuracy", "balanced_accuracy", "f1", "g_mean", "mcc", "recall:CLASS"}
        What the best floor is best by.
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
    require_rule_set(rules, "sweep")
    check_choice("by", by, ("attributes", "qm", "length"))
    check_count_metric(metric)
    if max_steps is not None:
        check_count("max_steps", max_steps)
    if train is not None:
        train = Dataset.of(rules.schema, *([train] if isinstance(train, Dataset) else train))
        rules = rules.with_stats(train)
    given: Any = ranking
    order = None if by == "length" else resolve_ranking(given, train, None, rules)
    steps, levels = _steps(rules, order, by, geometric)
    levels = levels[:max_steps]
    data = Dataset.labelled(rules.schema, X_eval, y_eval, sample_weight)
    table = _at_best_floors(rules, data, steps, len(levels), floor, metric)
    table.insert(0, "step", np.arange(1, len(levels) + 1))
    table.insert(1, "level", np.array(levels, object if levels and levels[-1] > 2**62 else None))
    accuracy = table["correct"] / data.weights_or_ones.sum()
    table = table.assign(accuracy=accuracy.clip(upper=1))
    return Sweep(table, by, order, rules, steps, metric, floor)


def score_subsets(
    rules: RuleSet, data: Dataset, steps: Ints, floors: Ints, shape: Shape, metric: str
) -> Iterator[tuple[Totals, Floats, Ints]]:
    """Yield, as `verdicts_by_step` does, the rows that are right, a metric, and the rules kept."""
    positions, data = np.flatnonzero(steps < shape[0]), data.under(rules.schema)
    order = np.argsort(steps[positions], kind="stable")
    # The evidence keeps the rules' own precedence, though they are matched in step order.
    evidence, by_step = packed(rules[positions]).evidence.take(order), positions[order]
    sizes, measure = data.class_sizes, count_metric(metric, data.classes)
    # A bin for each class's true and false predictions; accuracy needs just one for all the true.
    width, classes = 1 if metric == "accuracy" else len(sizes), np.arange(len(sizes))
    bins = np.full((len(sizes), len(sizes) + 2), -1)
    bins[:, :-2] = -1 if metric == "accuracy" else width + classes
    bins[classes, classes] = classes % width
    matcher, places = matcher_of(rules[by_step], data), (steps[by_step], floors[by_step])
    for counts, kept in verdicts_by_step(matcher, evidence, *places, data.labels, bins, shape):
        true, false = counts[..., :width], counts[..., width:]
        yield true.sum(axis=-1), measure(true, false, sizes).round(12), kept


def _steps(
    rules: RuleSet, ranking: Ranking | None, by: str, geometric: bool
) -> tuple[Ints, list[Any]]:
    """Return the step, from 0, that recalls each rule, and each step's level."""
    if ranking is None:
        return np.maximum(rules.lengths - 1, 0), list(range(1, rules.lengths.max(initial=1) + 1))
    if by == "attributes":
        return np.maximum(worst_places(rules, ranking), 0), list(range(1, len(ranking) + 1))
    steps, values = qm_levels(rules, ranking, geometric)
    inverses = [1 / value for value in values]
    return steps, [int(x) if x.denominator == 1 or x > 2**62 else float(x) for x in inverses]


def _at_best_floors(
    rules: RuleSet, data: Dataset, steps: Ints, n_steps: int, floor: bool, metric: str
) -> pd.DataFrame:
    recalled, steps = rules[steps < n_steps], steps[steps < n_steps]
    support = recalled.support if floor else np.zeros(len(recalled), np.int64)
    supports, floors = np.unique(support, return_inverse=True)
    shape, rows = (n_steps, max(len(supports), 1)), [[np.zeros(0, np.int64)] * 5]
    for correct, scores, sizes in score_subsets(recalled, data, steps, floors, shape, metric):
        best = np.arange(len(sizes)), best_floors(scores, sizes)
        least = np.append(supports, 0)[np.where(sizes[:, 0] > 0, best[1], -1)]
        rows.append([sizes[:, 0].copy(), correct[best], least, sizes[best], scores[best]])
    names = ["recalled", "correct", "min_support", "rules", metric]
    return pd.DataFrame(dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True)))
