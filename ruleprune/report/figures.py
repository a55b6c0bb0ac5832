"""The figures of rule sets on a table, as the page names and spells them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.metrics.evaluate import evaluate
from ruleprune.metrics.table import METRICS


class Figure(NamedTuple):
    """What a figure is called in a sentence, and its format."""

    label: str
    spelling: str = ".4g"

    def text(self, number: float) -> str:
        """Spell a number; large ones in full."""
        if math.isnan(number):
            return "–"
        if self.spelling == ".4g" and 1000 <= abs(number) < 1e12:
            return f"{number:,.0f}"
        return format(number, self.spelling)


# In the order of a table's columns.
FIGURES = {
    "correct": Figure("rows right", ",.12g"),
    "accuracy": Figure("accuracy", ".1%"),
    "balanced_accuracy": Figure("balanced accuracy", ".1%"),
    "f1": Figure("F1", ".3f"),
    "auc": Figure("AUC", ".3f"),
    "log_loss": Figure("log loss", ".3f"),
    "r2": Figure("R²", ".3f"),
    "rmse": Figure("RMSE"),
    "mae": Figure("MAE"),
    "abstained": Figure("abstained", ",.12g"),
    "cost": Figure("cost of a row"),
    "alert_rate": Figure("share flagged", ".2%"),
    "value_caught": Figure("value caught", ".1%"),
}
_OF_METRICS = {"squared_error": "rmse", "absolute_error": "mae"}


@dataclass(frozen=True, eq=False)
class Scores:
    """One set's figures on one table, as text; `keys` name those that matter most, best first."""

    n_rows: float
    texts: dict[str, str]
    keys: list[str]
    rule_counts: pd.DataFrame

    @classmethod
    def of(cls, rules: RuleSet, rows: Dataset, metric: str, **options: Any) -> Self:
        """Evaluate a set, also by the `metric` that it was pruned for."""
        rows = rows.under(rules.schema)
        result = evaluate(rules, rows, **options)
        numbers = {name: getattr(result, name, None) for name in FIGURES}
        left_open = result.abstentions
        numbers["abstained"] = sum(left_open.values()) if isinstance(left_open, dict) else left_open
        if metric in ("auc", "log_loss"):
            numbers[metric] = METRICS[metric](rows.truth, rules.predict_proba(rows), rows.weights)
        if numbers["value_caught"] is None:
            numbers["alert_rate"] = None
        texts = {name: FIGURES[name].text(x) for name, x in numbers.items() if x is not None}
        wanted = ["value_caught", "alert_rate", _OF_METRICS.get(metric, metric), "accuracy", "r2"]
        keys = [name for name in dict.fromkeys([*wanted, "rmse"]) if name in texts]
        return cls(result.n_rows, texts, keys[:2], result.rule_counts)


def figure_of(metric: str) -> Figure:
    """Return the figure that an objective's score is."""
    return FIGURES.get(_OF_METRICS.get(metric, metric), Figure(metric.replace("_", " ")))
