"""What `evaluate` measures of survival rules."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.counts import Moments
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.survival import Baseline, occurred
from ruleprune.metrics import censored
from ruleprune.metrics.histogram import Histogram
from ruleprune.metrics.results import _Result
from ruleprune.metrics.scoring import Answers, NumberScoring, Sums
from ruleprune.metrics.table import SurvivalScore, find_metric
from ruleprune.text.display import html_of


@dataclass(frozen=True, eq=False)
class SurvivalScoring(NumberScoring):
    """The scoring of relative hazards."""

    baseline: Baseline | None = None

    @classmethod
    def for_rules(cls, rules: RuleSet, model: Any) -> Self:
        """Take the concordance and, where a baseline hazard gives curves, the Brier score."""
        metrics = [find_metric("concordance")]
        baseline = packed(rules).policy.baseline if model is None else None
        if baseline:
            formula = partial(censored.integrated_brier, baseline)
            names = "integrated_brier", "integrated Brier score"
            metrics.append(SurvivalScore(*names, lower_is_better=True, formula=formula))
        return cls(metrics, None, baseline=baseline)

    def distribution(self, answers: Answers, sums: Sums) -> Histogram:
        """Count the rows by their hazard, to tell a shift."""
        return Histogram.of_numbers(answers.predicted, 0.0 * answers.truth, answers.weights)

    def rates(self, sums: Sums) -> dict[str, float]:
        """Return the events a row that occurred, those that the hazards expect, and the scores."""
        signed, risks, weights = censored.rows_of(sums["tally"])
        expected = risks * (self.baseline.cumulative(abs(signed)) if self.baseline else np.nan)
        observed, predicted = np.array([occurred(signed), expected]) @ weights / weights.sum()
        rates = {"rows": sums["rows"], "observed": observed, "predicted": predicted}
        return rates | self.scores(sums)

    def figures(self, rules: RuleSet, sums: Sums, by_rule: Moments) -> dict[str, Any]:
        """Return what only a `SurvivalEvaluation` has."""
        signed, _, weights = censored.rows_of(sums["tally"])
        counts = {"id": rules.ids, "covered": by_rule.rows, "mean": by_rule.means}
        return {
            "lift": None,  # A hazard has no observed value to compare with.
            "n_events": float(weights @ occurred(signed)),
            "times": censored.brier_times(signed, weights).tolist(),
            "rule_counts": pd.DataFrame(counts),
        }

    def _call(self, metric: Any, method: Any, answers: Answers) -> Any:
        return method(*answers[:3])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurvivalEvaluation(_Result):
    """What survival rules achieved on some rows.

    Attributes
    ----------
    n_rows, n_events : number
    concordance : float
        Harrell's: how often, of two rows, the one that had the event first has the higher hazard.
        Chance gives 0.5.
    integrated_brier : float
        The squared error of the chance to survive, with weights for these rows' censoring. It is
        NaN for rules without a baseline hazard.
    times : list of float
        Those over which that is averaged: from the 10th to the 90th percentile of the rows'.
    rule_counts : DataFrame
        Each rule's ``id``, the rows that it ``covered`` here, and their ``mean`` of events.
    n_rules, n_conditions, n_attributes, scores, groups, baseline, change, gaps
        As in `Evaluation`.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, RuleSet, evaluate
    >>> rules = RuleSet([Rule([Condition("x0", ">", 60)], 0.7)], policy="sum", task="survival")
    >>> y = pd.DataFrame({"died": [True, True, False], "days": [20, 90, 120]})
    >>> round(evaluate(rules, [[70], [50], [40]], y).concordance, 3)
    0.833
    """

    n_events: float
    times: list[float]

    @property
    def concordance(self) -> float:
        """The share of comparable pairs of rows that are in the right order."""
        return self.scores["concordance"]

    @property
    def integrated_brier(self) -> float:
        """The mean squared error of the survival curves."""
        return self.scores.get("integrated_brier", np.nan)

    @property
    def n_abstained(self) -> int:
        """Every row gets an answer."""
        return 0

    def _lines(self) -> list[str]:
        rows = f"{self.n_rows:,.12g} rows with {self.n_events:,.12g} events"
        return [f"{self._listed(self.scores)}, on {rows}", self._size_text()]

    def _repr_html_(self) -> str:
        return html_of(*self._lines(), *self._further())

    def __repr__(self) -> str:
        return self._with_further("\n".join(self._lines()))
