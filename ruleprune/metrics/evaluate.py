"""Evaluating a rule set on labelled rows."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.measures import FourCounts, compute_measure
from ruleprune.core.packed import Moments
from ruleprune.core.ruleset import (
    RuleSet,
    decide,
    matcher_of,
    packed,
    require_classes,
    require_rule_set,
)
from ruleprune.core.scan import AnyDataset, labelled_dataset
from ruleprune.engine.arrays import Floats, Ints, Totals
from ruleprune.engine.evidence import CONFLICT, NO_RULE
from ruleprune.io.jsondata import as_json
from ruleprune.metrics import alerts
from ruleprune.metrics import classes as metrics
from ruleprune.metrics.classes import Costs, Errors
from ruleprune.metrics.probabilities import probability_figures, probability_sums
from ruleprune.text.display import counted, figure_text, html_of

_NUMERIC_TERMS = (
    "R² is 1 if perfect, and 0 if no better than the mean. RMSE and MAE are typical errors."
)


@dataclass(frozen=True, eq=False, repr=False)
class RegressionEvaluation:
    """What rules that predict a number achieved on some rows.

    Where the set abstains, it counts as predicting the mean of these rows.

    Attributes
    ----------
    n_rows, abstentions : int
    r2 : float
        One less the squared error over that of the rows' mean.
    rmse, mae : float
        The root of the mean squared error, and the mean absolute error.
    n_rules, n_conditions, n_attributes : int
    rule_counts : DataFrame
        Each rule's ``id``, the rows that it ``covered`` here, and their ``mean`` and ``spread``.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, evaluate
    >>> rules = RuleSet([Rule([Condition("x0", ">", 1)], 5)], policy="sum", intercept=10)
    >>> evaluate(rules, [[0], [2], [3]], [10, 14, 17]).mae
    1.0
    """

    n_rows: int
    abstentions: int
    r2: float
    rmse: float
    mae: float
    n_rules: int
    n_conditions: int
    n_attributes: int
    rule_counts: pd.DataFrame

    def to_dict(self, *, rule_counts: bool = True) -> dict[str, Any]:
        """Return everything as JSON data."""
        names = [each.name for each in fields(self) if rule_counts or each.name != "rule_counts"]
        return as_json({name: getattr(self, name) for name in names})

    def _repr_html_(self) -> str:
        figures = {"R²": self.r2, "RMSE": self.rmse, "MAE": self.mae}
        counts = {"rows": self.n_rows, "met no rule": self.abstentions}
        return html_of(size_text(self), pd.DataFrame([figures | counts]), _NUMERIC_TERMS)

    def __repr__(self) -> str:
        return (
            f"R² {self.r2:.3f}, RMSE {figure_text(self.rmse)}, MAE {figure_text(self.mae)}, "
            f"on {self.n_rows:,.12g} rows"
            + (f", of which {self.abstentions:,.12g} met no rule" if self.abstentions else "")
            + f"\n{size_text(self)}"
        )


def size_text(result: Any) -> str:
    """Spell the size of the set that an evaluation, of either kind, is on."""
    nouns = "rule", "condition", "attribute"
    sizes = result.n_rules, result.n_conditions, result.n_attributes
    return ", ".join(map(counted, sizes, nouns))


def evaluate_numbers(rules: RuleSet, data: AnyDataset) -> RegressionEvaluation:
    """Do the work of `evaluate`."""
    errors, moments = data.total(partial(_numeric_sums, rules, data.mean_target), rules.attributes)
    counts = {"covered": moments.rows, "mean": moments.means, "spread": moments.spreads}
    return RegressionEvaluation(
        errors.n_rows,
        errors.n_abstained,
        errors.r2,
        errors.rmse,
        errors.mae,
        len(rules),
        rules.n_conditions,
        len(rules.attributes),
        pd.DataFrame({"id": rules.ids, **counts}),
    )


def _numeric_sums(rules: RuleSet, mean: float, data: Dataset) -> tuple[Errors, Moments]:
    matcher = matcher_of(rules, data)
    errors = Errors.of(
        data.targets, packed(rules).decide(matcher).final, data.weights_or_ones, mean
    )
    return errors, Moments.of(matcher, data.targets, mean)


_OF_PROBABILITIES = ("auc", "log_loss", "brier", "calibration")
_TERMS = (
    "Recall is the share of a class's rows that get it, and precision how often that answer is "
    "right.",
    "Balanced accuracy is the mean recall. F1 joins both for each class, from 0 to 1 at best.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What a rule set achieved on some rows. An abstention counts as wrong throughout.

    Attributes
    ----------
    n_rows, correct : int
        Like all counts here, sums of weights if the rows have any.
    accuracy : float
    balanced_accuracy : float
        The mean recall of the classes that occur.
    f1 : float
        The mean F1 of the classes that occur or are predicted.
    cost : float or None
        The mean cost of a row, if costs were given.
    precision, recall : Series
        By class; NaN for a class that is never predicted, or has no rows.
    confusion : DataFrame
        Truth by prediction. Where the set abstained there is one more column, ``(abstained)``.
    abstentions : dict
        The rows left open by each cause, ``"no rule"`` and ``"conflict"``.
    n_rules, n_conditions, n_attributes : int
    mean_precision : float
        The mean confidence, on these rows, of the rules that cover any.
    total_coverage : float
        The sum of the shares of rows that the rules cover: the mean number that fire on a row.
    rule_counts : DataFrame
        Each rule's ``id``, and its ``covered`` and ``support`` on these rows. Its precision has
        the 95% interval from ``confidence_low`` to ``confidence_high``.
    alert_rate : float or None
        The share of the rows that get the positive class, where it is clear which that is.
    value_caught : float or None
        If values were given, the share of the positive rows' value that is flagged.
    auc, log_loss, brier : float or None
        Of `predict_proba`, where the set has real probabilities: a vote or a list with scores, or
        a vote with the softmax link. `auc` is the mean over the classes, each against the rest.
        Past 2,000,000 distinct probabilities over all classes, the nearest count as ties in it.
    calibration : DataFrame or None
        For up to ten groups of ``rows``, the mean ``predicted`` probability of the positive class,
        its ``observed`` share, and that share's 95% interval from ``low`` to ``high``. Unless
        `positive` is given, it is of the last of two classes, and of more, of each row's likeliest.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> rules = RuleSet([Rule([Condition("x0", ">", 1)], "high")], default="low")
    >>> evaluate(rules, [[0], [2], [3]], ["low", "low", "high"]).recall.to_dict()
    {'high': 1.0, 'low': 0.5}
    """

    n_rows: int
    correct: int
    accuracy: float
    balanced_accuracy: float
    f1: float
    cost: float | None
    precision: pd.Series
    recall: pd.Series
    confusion: pd.DataFrame
    abstentions: dict[str, int]
    n_rules: int
    n_conditions: int
    n_attributes: int
    mean_precision: float
    total_coverage: float
    rule_counts: pd.DataFrame
    alert_rate: float | None = None
    value_caught: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    calibration: pd.DataFrame | None = None

    def to_dict(self, *, rule_counts: bool = True) -> dict[str, Any]:
        """Return everything as JSON data; `confusion` maps truth to prediction to rows."""
        absent = _OF_PROBABILITIES if self.calibration is None else ()
        names = [field.name for field in fields(self) if field.name not in absent]
        figures = {name: getattr(self, name) for name in names}
        if not rule_counts:
            del figures["rule_counts"]
        return as_json(figures | {"confusion": dict(self.confusion.iterrows())})

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), "", self._by_class().to_string(), "", *_TERMS])

    def _repr_html_(self) -> str:
        table = self._by_class().rename_axis(index="truth", columns="prediction")
        return html_of(*self._lines(), table, " ".join(_TERMS))

    def _by_class(self) -> pd.DataFrame:
        shares = pd.DataFrame({"(recall)": self.recall, "(precision)": self.precision})
        texts = shares.map("{:.1%}".format).where(shares.notna(), "-")
        table = self.confusion.map("{:,.12g}".format).join(texts)
        return table.rename_axis(index=None, columns="truth \\ prediction")

    def _lines(self) -> list[str]:
        lines = [
            f"accuracy {self.accuracy:.1%} ({self.correct:,.12g} of {self.n_rows:,.12g} rows), "
            f"balanced accuracy {self.balanced_accuracy:.1%}, F1 {self.f1:.3f}"
            + ("" if self.cost is None else f", cost {self.cost:.4g} a row")
        ]
        if self.value_caught is not None:
            caught = f"{self.value_caught:.1%} of the value is caught"
            lines.append(f"{self.alert_rate:.2%} of the rows are flagged, and {caught}")
        if self.auc is not None:
            area = "undefined" if np.isnan(self.auc) else f"{self.auc:.3f}"
            lines.append(f"AUC {area}, log loss {self.log_loss:.3f}, Brier score {self.brier:.3f}")
        return [
            *lines,
            f"abstentions: {self.abstentions['no rule']:,.12g} for want of a rule, "
            f"{self.abstentions['conflict']:,.12g} by conflict",
            f"{size_text(self)}; mean rule precision {self.mean_precision:.1%}",
            f"total coverage {self.total_coverage:.1%}: on average, "
            f"{self.total_coverage:,.2f} rules fire on a row",
        ]


def evaluate(
    rules: RuleSet,
    X: Table,
    y: Labels = None,
    costs: Costs | None = None,
    *,
    sample_weight: Any = None,
    value: Any = None,
    positive: Hashable | None = None,
) -> Any:
    """Measure a rule set on labelled rows. Its training counts stay as they are.

    The result is an `Evaluation` or, for rules that predict a number, a `RegressionEvaluation`.

    Parameters
    ----------
    rules : RuleSet
    X, y : table and classes
        For an honest figure, rows that played no part in inducing or pruning the rules.
    costs : mapping of (truth, prediction) to float, optional
        An error that is not listed costs 1, and an abstention as much as that class's worst error.
    sample_weight : array of float, or str, optional
        How many rows each counts as, or the column that says so.
    value : array of float, or str, optional
        What each row is worth, such as its amount, for ``value_caught``.
    positive : label, optional
        The class that is an alert; by default, the one besides the fallback.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> rules = RuleSet([Rule([Condition("x0", ">", 1)], "high")])
    >>> result = evaluate(rules, [[0], [2], [3], [4]], ["low", "high", "high", "high"])
    >>> result.accuracy, result.abstentions
    (0.75, {'no rule': 1, 'conflict': 0})
    """
    require_rule_set(rules, "evaluate", numbers=True)
    if rules.schema.is_regression:
        if any(each is not None for each in (costs, value, positive)):
            require_classes(rules, "evaluating by costs, value or positive")
        return evaluate_numbers(rules, labelled_dataset(rules.schema, X, y, sample_weight))
    data = labelled_dataset(rules.schema, X, y, sample_weight).with_values(value, X, sample_weight)
    labels, find = data.classes, alerts.flagged_class if value is None else alerts.required_class
    label = find(rules, labels, positive)
    shown = label if positive is not None else 1 if len(labels) == 2 else None
    sums = data.total(partial(_sums, rules, shown), rules.attributes)
    confusion, values, covered, support, of_probabilities = sums
    firing, n_rows, figures = covered > 0, confusion.sum().item(), {}
    if of_probabilities is not None:
        figures = probability_figures(of_probabilities, n_rows, shown)
        figures["calibration"].attrs["class"] = None if shown is None else labels[shown]
    table = pd.DataFrame(confusion[:, :-2], pd.Index(labels, name="truth"), labels)
    if confusion[:, -2:].any():
        table["(abstained)"] = confusion[:, -2:].sum(axis=1)
    cost_table = None if costs is None else metrics.cost_matrix(costs, labels)
    return Evaluation(
        alert_rate=None if label is None else float(confusion[:, label].sum() / n_rows),
        value_caught=None
        if label is None or values is None
        else float(metrics.recalls(values)[label]),
        n_rows=n_rows,
        correct=confusion.trace().item(),
        accuracy=metrics.accuracy(confusion),
        balanced_accuracy=metrics.balanced_accuracy(confusion),
        f1=metrics.f1(confusion),
        cost=None if cost_table is None else metrics.mean_cost(confusion, cost_table),
        precision=pd.Series(metrics.precisions(confusion), labels),
        recall=pd.Series(metrics.recalls(confusion), labels),
        confusion=table.rename_axis(columns="prediction"),
        abstentions={
            "no rule": confusion[:, NO_RULE].sum().item(),
            "conflict": confusion[:, CONFLICT].sum().item(),
        },
        n_rules=len(rules),
        n_conditions=rules.n_conditions,
        n_attributes=len(rules.attributes),
        mean_precision=float(np.mean(support[firing] / covered[firing])) if firing.any() else 0.0,
        total_coverage=float(covered.sum() / n_rows),
        rule_counts=_rule_counts(rules, covered, support),
        **figures,
    )


def _rule_counts(rules: RuleSet, covered: Totals, support: Totals) -> pd.DataFrame:
    names = {} if packed(rules).names is None else {"name": rules.names}
    unknown = np.full(len(rules), np.nan)
    four = FourCounts(1.0 * support, 1.0 * (covered - support), unknown, unknown)
    ends = {end: compute_measure(end, four) for end in ("confidence_low", "confidence_high")}
    return pd.DataFrame({"id": rules.ids, **names, "covered": covered, "support": support, **ends})


def _sums(
    rules: RuleSet, shown: int | None, data: Dataset
) -> tuple[Totals, Totals | None, Totals, Totals, dict[str, Any] | None]:
    """Return confusion matrices of rows and values, the rules' counts, and `probability_sums`."""
    arrays, matcher, n_labels = packed(rules), matcher_of(rules, data), len(data.classes)
    if _has_probabilities(rules):
        shares = arrays.policy.probabilities(arrays, matcher)
        predicted = _predicted(rules, data, shares)
        sums = probability_sums(shares, data.labels, data.weights_or_ones, n_labels, shown)
    else:
        predicted, sums = arrays.decide(matcher).final, None
    confusion = partial(metrics.confusion_matrix, data.labels, predicted, n_labels)
    values = None if data.values is None else confusion(data.values * data.weights_or_ones)
    counts = matcher.counts(data.labels, arrays.conclusions.include)
    return confusion(data.weights), values, *counts, sums


def _has_probabilities(rules: RuleSet) -> bool:
    """Tell whether `predict_proba` estimates chances, and does not just share out votes."""
    policy, has_scores = packed(rules).policy, packed(rules).scores is not None
    return has_scores if policy.ranked else policy.votes and (has_scores or rules.link == "softmax")


def _predicted(rules: RuleSet, data: Dataset, probabilities: Floats) -> Ints:
    """Return the verdicts, matching again only the rows whose likeliest class may not be theirs.

    Those are the rows where no rule fires, under a fallback that abstains or is not the likeliest,
    and any row of a list, whose rules keep to their conclusions whatever their scores.
    """
    if packed(rules).policy.ranked:
        return decide(rules, data).final
    predicted, idle = probabilities.argmax(axis=1), rules[:0].predict_proba(data.take(slice(1)))
    if idle.argmax() != packed(rules).policy.default:
        unsure = (probabilities == idle).all(axis=1)
        if unsure.any():
            predicted[unsure] = decide(rules, data.take(unsure)).final
    return predicted
