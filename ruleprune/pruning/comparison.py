"""What pruning cost, on rows that played no part in it."""

from typing import Any

import pandas as pd

from ruleprune.core.frames import Labels, Table
from ruleprune.core.scan import labelled_dataset
from ruleprune.metrics.evaluate import Evaluation, RegressionEvaluation, evaluate
from ruleprune.pruning.prune import PruneResult
from ruleprune.text.display import figure_text


def evaluations(result: PruneResult, X: Table, y: Labels, **scoring: Any) -> dict[str, Evaluation]:
    """Evaluate the ``original`` set, its baseline (``before``) and the pruned set (``after``)."""
    data, baseline = labelled_dataset(result.original.schema, X, y), result.baseline
    original, after = (evaluate(each, data, **scoring) for each in (result.original, result.rules))
    before = original if baseline is result.original else evaluate(baseline, data, **scoring)
    return {"original": original, "before": before, "after": after}


def comparison_text(result: PruneResult, scores: dict[str, Evaluation], rows: str) -> str:
    """Lay out `evaluations` as a table; `rows` says which rows they are."""
    policies = {"original": result.original.policy} | dict.fromkeys(
        ("before", "after"), result.rules.policy
    )
    table = pd.DataFrame.from_dict(
        {
            "as given" if when == "original" else when: {
                "policy": policies[when],
                "rules": f"{score.n_rules:,}",
                "conditions": f"{score.n_conditions:,}",
                **_figures(score),
            }
            for when, score in scores.items()
            if when != "original" or score is not scores["before"]
        },
        orient="index",
    )
    lines = [f"On the {scores['after'].n_rows:,.12g} rows of {rows}:", table.to_string(na_rep="-")]
    given = scores["original"]
    if (
        "as given" in table.index
        and isinstance(given, Evaluation)
        and any(given.abstentions.values())
    ):
        lines.append('A row without an answer counts as wrong. "Before" is under the new policy.')
    return "\n".join(lines)


def _figures(score: Evaluation | RegressionEvaluation) -> dict[str, str]:
    if isinstance(score, RegressionEvaluation):
        errors = {"RMSE": figure_text(score.rmse), "MAE": figure_text(score.mae)}
        return {"R²": f"{score.r2:.3f}", **errors}
    figures = {
        "accuracy": f"{score.accuracy:.1%}",
        "balanced": f"{score.balanced_accuracy:.1%}",
        "abstained": f"{sum(score.abstentions.values()):,.12g}",
    }
    if score.auc is not None:
        figures["AUC"] = f"{score.auc:.3f}"
    if score.cost is not None:
        figures["cost"] = f"{score.cost:.4g}"
    if score.value_caught is not None:
        figures |= {
            "flagged": f"{score.alert_rate:.2%}",
            "value caught": f"{score.value_caught:.1%}",
        }
    return figures
