"""A vote in small whole-number points, and the risk that each score stands for."""

from collections.abc import Hashable
from dataclasses import dataclass
from html import escape
from math import gcd
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.packed import unpack_bodies
from ruleprune.core.policies import Vote
from ruleprune.core.ruleset import RuleSet, packed, replaced, require_rule_set
from ruleprune.engine.arrays import Bools, Floats, Ints, Totals, totals_by
from ruleprune.errors import LimitError, RulePruneError, check_count, warn
from ruleprune.io.jsondata import as_json
from ruleprune.metrics.probabilities import auc
from ruleprune.metrics.stats import wilson_interval
from ruleprune.pruning.step import counted_on
from ruleprune.text.display import condition_texts, counted
from ruleprune.text.rendering import conclusion_text, rule_text

_RIDGE = 0.4
_N_UNITS = 24
_LEAST_UNIT = 1e-3


def fit_points(
    features: Any, is_positive: Bools, weights: Totals, most: int
) -> tuple[Ints, float, float]:
    """Return points from 0 to `most` for sparse columns, a point's log-odds, and the intercept.

    The real coefficients are rounded to several units. Each rounding is improved a point at a time
    on the loss's quadratic expansion, which needs no rows, and the true loss picks the best.
    """
    rows = weights * max(1.0, len(weights) / weights.sum())  # Weights may sum to 1.
    positives, n_columns = rows * is_positive, features.shape[1]
    design = sparse.hstack([features, np.ones((len(rows), 1))], "csr")
    ridge = np.append(np.full(n_columns, _RIDGE), 0)
    real, gradient, _ = _logistic(design, rows, positives, ridge, 0)
    risks = expit(design @ real)
    hessian = (design.T @ design.multiply((rows * risks * (1 - risks))[:, None])).toarray()
    hessian += np.diag(ridge)
    # The intercept stays real, and so follows each change of the others.
    hessian = (hessian - np.outer(hessian[-1], hessian[-1]) / hessian[-1, -1])[:-1, :-1]
    units = max(real[:-1].max(initial=0), 0.1) / np.linspace(0.6 * most, most + 0.49, _N_UNITS)
    roundings = {_rounded(real[:-1], gradient[:-1], hessian, unit, most) for unit in units}
    fits = [
        _calibrated(np.array(points, np.int64), features, rows, positives)
        for points in sorted(roundings)
    ]
    return min(fits, key=lambda fit: fit[0])[1:]


def _logistic(
    design: Any, rows: Floats, positives: Floats, ridge: Floats, least: float
) -> tuple[Floats, Floats, float]:
    """Return the coefficients, gradient and loss of a fit whose last column is the intercept."""

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        margins, shrinkage = design @ coefficients, ridge * coefficients
        total = rows @ np.logaddexp(0, margins) - positives @ margins + shrinkage @ coefficients / 2
        return total, design.T @ (rows * expit(margins) - positives) + shrinkage

    bounds = [(least, None)] * (len(ridge) - 1) + [(None, None)]
    found = minimize(loss, np.zeros(len(ridge)), jac=True, bounds=bounds, tol=1e-12)
    return found.x, found.jac, found.fun


def _rounded(
    real: Floats, gradient: Floats, hessian: Floats, unit: float, most: int
) -> tuple[int, ...]:
    points, steps = (real / unit).round().clip(0, most).astype(np.int64), np.array([[1], [-1]])
    while len(points):
        slopes = gradient + hessian @ (unit * points - real)
        changes = steps * unit * slopes + unit**2 * hessian.diagonal() / 2
        changes[(points + steps < 0) | (points + steps > most)] = np.inf
        if changes.min() > -1e-9:
            break
        step, column = divmod(int(changes.argmin()), len(points))
        points[column] += steps[step, 0]
    return tuple((points // (gcd(*points) or 1)).tolist())


def _calibrated(
    points: Ints, features: Any, rows: Floats, positives: Floats
) -> tuple[float, Ints, float, float]:
    """Return the loss of some points, those, and the unit and intercept that suit them best."""
    scores = features @ points
    places = scores - scores.min()
    by_score: tuple[Any, Any] = np.bincount(places, rows), np.bincount(places, positives)
    design = np.vander(np.arange(scores.min(), scores.max() + 1.0), 2)
    ridge = np.array([_RIDGE * (points @ points), 0])
    (unit, intercept), _, loss = _logistic(design, *by_score, ridge, _LEAST_UNIT)
    return loss, points, float(unit) if points.any() else 1.0, float(intercept)


MAX_RULES = 200
MAX_POINTS = 1000

_AUC_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """The result of `scorecard`. A row's score is `start` plus the points of the rules that fire.

    Its risk, the probability of the class `positive`, is ``1 / (1 + exp(-(unit * score +
    offset)))``. That is over a half where the score is above 0.

    Attributes
    ----------
    points : DataFrame
        A row a rule: its ``id``, its ``name`` if it has one, its ``conditions`` and its ``points``.
    risks : DataFrame
        Each ``score`` to which the points add up, and its ``risk``. ``rows`` counts the training
        rows with that score, and ``observed`` is the share of them that is positive, with the
        95% interval from ``low`` to ``high``.
    positive : label
    start : int
    unit, offset : float
    rules : RuleSet
        A vote whose weights are the points times `unit`, so that `predict_proba` gives the risk.
    integer_rules : RuleSet
        The same predictions with the points as weights. Export it with ``output="score"``.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> X, y = [[0]] * 50 + [[1]] * 50, ["ok"] * 45 + ["late"] * 45 + ["ok"] * 10
    >>> rules = RuleSet([Rule([Condition("x0", ">", 0)], "late")], default="ok")
    >>> scorecard(rules, X, y, positive="late").risks[["score", "rows", "observed"]]
       score  rows  observed
    0      0    50       0.1
    1      1    50       0.8
    """

    points: pd.DataFrame
    risks: pd.DataFrame
    positive: Hashable
    start: int
    unit: float
    offset: float
    rules: RuleSet
    integer_rules: RuleSet

    def score(self, X: Table) -> Ints:
        """Return each row's score, in whole points."""
        sign = 1 if self.positive == self.rules.classes[1] else -1
        return self.rules.covers(X) @ _signed_points(self.integer_rules, sign) + self.start

    def to_dict(self) -> dict[str, Any]:
        """Return the two tables and the formula's numbers as JSON data."""
        names = ("positive", "start", "unit", "offset", "points", "risks")
        return as_json({name: getattr(self, name) for name in names})

    def __repr__(self) -> str:
        lines = [
            "  ".join([f"{points:>6}", ": ".join(filter(None, texts))])
            for points, *texts in self._points_shown().itertuples(index=False)
        ]
        risks = self._risks_shown().to_string(index=False)
        return "\n".join([self._heading(), "points", *lines, "", risks])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            points, risks = (
                table.to_html(index=False, border=0, justify="left")
                for table in (self._points_shown(), self._risks_shown())
            )
        return f"<div><p>{escape(self._heading())}</p>{points}{risks}</div>"

    def _heading(self) -> str:
        outcome = conclusion_text([self.positive], self.rules.schema.outcome)
        return (
            f"{counted(len(self.rules), 'rule')} for the risk of {outcome}; "
            f"a point multiplies the odds by {np.exp(self.unit):,.2f}"
        )

    def _points_shown(self) -> pd.DataFrame:
        start = pd.DataFrame({"points": [self.start], "conditions": ["START"]})
        table = pd.concat([start, self.points]).filter(["points", "name", "conditions"])
        return table.assign(points=table["points"].map("{:+d}".format)).fillna("")

    def _risks_shown(self) -> pd.DataFrame:
        seen, percent = self.risks[self.risks["rows"] > 0], "{:.1%}".format
        return pd.DataFrame(
            {
                "score": seen["score"],
                "risk": seen["risk"].map(percent),
                "training rows": seen["rows"].map("{:,.7g}".format),
                "observed": seen["observed"].map(percent),
                "95% interval": list(map("{:.0%} to {:.0%}".format, seen["low"], seen["high"])),
            }
        )


def scorecard(
    rules: RuleSet,
    X: Table,
    y: Labels = None,
    max_points: int = 10,
    *,
    positive: Hashable | None = None,
    sample_weight: Any = None,
) -> Scorecard:
    """Give a few rules for two classes whole-number points, and each score its risk.

    The points are fitted by logistic regression on the rows. Each rule keeps its conditions and
    the class that it speaks for, and one that earns no point is dropped. A warning tells if the
    scorecard's AUC on these rows is more than 0.01 below that of the rules.

    Parameters
    ----------
    rules : RuleSet
        Of at most 200 rules: prune first.
    X, y : table and classes
        Training rows.
    max_points : int
        The most points that one rule adds or takes away, up to 1,000.
    positive : label, optional
        The class whose risk rises with the score; by default, the last.
    sample_weight : array of float, or str, optional

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> X = [[a, b] for a in (0, 1) for b in (0, 1) for _ in range(100)]
    >>> y = [row < n_bad for n_bad in (5, 13, 50, 73) for row in range(100)]
    >>> rules = RuleSet([Rule([Condition(name, ">", 0)], True) for name in ("x0", "x1")])
    >>> card = scorecard(rules.with_policy("vote", [1, 1]), X, y, max_points=3, positive=True)
    >>> card.points["points"].tolist()
    [3, 1]
    """
    require_rule_set(rules, "scorecard")
    check_count("max_points", max_points)
    if max_points > MAX_POINTS:
        raise LimitError(f"max_points is at most {MAX_POINTS:,}, not {max_points:,}. Lower it.")
    if len(rules) > MAX_RULES:
        raise LimitError(
            f"a scorecard has at most {MAX_RULES} rules, not {len(rules):,}. Prune them first."
        )
    rules, data = counted_on(rules, Dataset.labelled(rules.schema, X, y, sample_weight))
    if len(rules.classes) != 2 or not data.class_sizes.all():
        raise RulePruneError(
            "a scorecard needs rules for two classes, and rows of both. Here the rules and the "
            f"rows have {len(rules.classes)}, of which the rows hold "
            f"{np.count_nonzero(data.class_sizes)}."
        )
    label = 1 if positive is None else rules.schema.outcome.position(positive)
    signs, covers = _signs(rules) * (2 * label - 1), rules.covers(data)
    sizes, unit, intercept = fit_points(
        covers.multiply(signs).tocsr(), data.labels == label, data.weights_or_ones, int(max_points)
    )
    unit = _on_grid(unit)
    # The start takes the whole points of the intercept, so that a score above 0 means a risk above
    # a half. What is left stays clear of a tie, which rounding errors would settle.
    start = int(np.ceil(intercept / unit))
    offset = _on_grid(np.clip(intercept - start * unit, -unit * (1 - 1e-6), -unit * 1e-6))
    points = sizes * signs
    order = np.argsort(-points, kind="stable")
    kept = order[points[order] != 0]
    vote = _vote(rules[kept], label, unit * points[kept], unit * start + offset, "softmax")
    card = Scorecard(
        points=_points_table(vote, points[kept]),
        risks=_risks_table(points, start, unit, offset, covers @ points + start, label, data),
        positive=rules.classes[label],
        start=start,
        unit=unit,
        offset=offset,
        rules=vote.with_stats(data),
        integer_rules=_vote(vote, label, points[kept], start, "normalise").with_stats(data),
    )
    _warn_of_lost_auc(rules, card.rules, data)
    return card


def _on_grid(number: float) -> float:
    """Round so that sums are exact: rows of one score then get one risk, to the last bit."""
    return round(number * 2**40) / 2**40


def _signs(rules: RuleSet) -> Ints:
    """Return 1 for each rule that speaks for the second class, and -1 for the others."""
    arrays = packed(rules)
    second = arrays.contributions @ [-1, 1] > 0 if arrays.policy.votes else arrays.own_classes
    return 2 * second.astype(np.int64) - 1


def _signed_points(rules: RuleSet, sign: int) -> Ints:
    return (packed(rules).contributions @ [-sign, sign]).astype(np.int64)


def _vote(rules: RuleSet, label: int, amounts: Any, start: float, link: str) -> RuleSet:
    """Return a vote in which `label` leads by the start plus the firing rules' amounts."""
    default = label if start > 0 else 1 - label
    intercept = abs(start) * (np.arange(2) == default).astype(float)
    return replaced(
        rules,
        conclusions=Conclusions.of_classes(np.where(amounts > 0, label, 1 - label), 2),
        policy=Vote(default, np.array([1 - label, label]), intercept, link),
        weights=np.abs(amounts).astype(float),
        scores=None,
    )


def _points_table(rules: RuleSet, points: Ints) -> pd.DataFrame:
    arrays = packed(rules)
    bodies = unpack_bodies(arrays.bodies, condition_texts(arrays))
    names = {} if arrays.names is None else {"name": rules.names}
    texts = [rule_text(body, "").removeprefix("IF ").removesuffix(" THEN ") for body in bodies]
    conditions = pd.Series(texts, dtype=str)
    return pd.DataFrame({"id": rules.ids, **names, "conditions": conditions, "points": points})


def _risks_table(
    points: Ints, start: int, unit: float, offset: float, of_rows: Ints, label: int, data: Dataset
) -> pd.DataFrame:
    scores = np.array([start])
    for amount in points:
        scores = np.union1d(scores, scores + amount)
    places, weights = np.searchsorted(scores, of_rows), data.weights_or_ones
    rows = totals_by(places, weights, len(scores))
    known = np.where(rows > 0, rows, np.nan)
    observed = totals_by(places, weights * (data.labels == label), len(scores)) / known
    low, high = wilson_interval(observed, known)
    table = pd.DataFrame({"score": scores, "risk": expit(unit * scores + offset)})
    return table.assign(rows=rows, observed=observed, low=low, high=high)


def _warn_of_lost_auc(rules: RuleSet, rounded: RuleSet, data: Dataset) -> None:
    before, after = (
        auc(each.predict_proba(data).round(12), data.labels, data.weights)
        for each in (rules, rounded)
    )
    if before - after > _AUC_TOLERANCE:
        remedy = "Raise max_points" if packed(rules).policy.votes else "Prune to a vote first"
        warn(
            f"on these rows the scorecard's AUC is {after:.3f}, the rules' {before:.3f}. {remedy}."
        )
