"""What a study measures, and how one model's test rows give its figures."""

import base64
import json
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Floats
from ruleprune.errors import InputError
from ruleprune.experiments.settings import own_name
from ruleprune.experiments.stored import COLUMNS
from ruleprune.io.stored import dump_rules, parse_rules
from ruleprune.metrics.table import METRICS, Figure, ProbabilityError, find_metric

Record = dict[str, Any]

MOST_RULES_KEPT = 100_000
_MOST_BYTES_OF_RULES = 2**28

_AMOUNT: dict[str, Any] = {"lower_is_better": True, "bounds": (0, np.inf)}
# What a study measures beside the metrics of predictions.
FIGURES = {
    figure.name: figure
    for figure in (
        Figure("abstained", "abstentions", lower_is_better=True, style="percent"),
        Figure("rules", "rules", **_AMOUNT, decimals=1),
        Figure("conditions", "conditions", **_AMOUNT, decimals=1),
        Figure("attributes", "attributes used", **_AMOUNT, decimals=1),
        Figure("seconds", "seconds", **_AMOUNT),
    )
}


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionMetric(Figure):
    """A user's ``f(y_true, y_pred)``."""

    function: Callable[[Any, Any], float]


def find_figure(metric: Any, task: str) -> Figure:
    """Return a metric of the table, a size or time, or a user's function, as a `Figure`."""
    if isinstance(metric, Figure):
        return metric
    if isinstance(metric, str) and metric in FIGURES:
        return FIGURES[metric]
    if callable(metric) and not hasattr(metric, "score"):
        # As in scikit-learn, the name tells which way is better.
        name = own_name(metric)
        is_loss = getattr(metric, "lower_is_better", name.endswith(("error", "loss", "deviance")))
        label, unbounded = name.replace("_", " "), (-np.inf, np.inf)
        return FunctionMetric(name, label, is_loss, "digits", unbounded, function=metric)
    return find_metric(metric, task, also=list(FIGURES))


def cell_text(figure: Figure, value: float, signed: bool = False) -> str:
    """Return a value as a study's tables show it: without a unit, and blank if there is none."""
    return "" if np.isnan(value) else figure.text(value, signed, unit=False)


def scored(
    test: Dataset,
    predicted: Any,
    shares: Floats | None,
    positive: Hashable | None,
    rules: RuleSet | None = None,
) -> dict[str, list[Record]]:
    """Return a model's rows of ``scores``, ``recalls`` and ``outputs``.

    `predicted` is as the metrics take it. `shares` is rows by the first of the rows' classes, and
    rises with each one's probability.
    """
    task, truth, classes = test.schema.task, test.truth, list(test.classes)
    abstains = pd.isna(task.decode(classes, predicted))
    scores: Record = {"abstained": float(abstains.mean()), "n_test": len(truth)}
    at = classes.index(positive) if positive in classes else None
    are_probabilities = shares is not None and shares.min() >= 0 and np.allclose(shares.sum(1), 1)
    for name in METRICS.keys() & COLUMNS["scores"]:
        if METRICS[name].task != task:
            continue
        metric = find_metric(name, classes=classes)
        if metric.reads != "probabilities":
            scores[name] = metric(truth, predicted, test.weights, at)
        elif shares is not None and (are_probabilities or not isinstance(metric, ProbabilityError)):
            scores[name] = metric(truth, shares.round(12), test.weights, at)
    recalls = []
    for place, label in enumerate(classes):
        if (own := truth == place).any():
            recall = np.average(predicted[own] == place, weights=test.weights_or_ones[own])
            recalls.append({"class": str(label), "rows": int(own.sum()), "recall": float(recall)})
    cells = np.maximum(predicted, -1).astype("<i4") if classes else predicted.astype("<f8")
    outputs = {
        "classes": json.dumps(list(map(str, classes)) or None),
        "predicted": _packed(cells.tobytes()),
        "rule_set": "",
    }
    if rules is not None and len(rules) <= MOST_RULES_KEPT:
        outputs["rule_set"] = _packed(dump_rules(rules).encode())
    known = {name: score for name, score in sorted(scores.items()) if np.isfinite(score)}
    return {"scores": [known], "recalls": recalls, "outputs": [outputs]}


def unpacked(classes: str, predicted: str, n_rows: int) -> Any:
    """Return the labels, as text, or the numbers in a row of ``outputs``; None is an abstention."""
    content = _bytes(predicted, 8 * n_rows + 8)
    try:
        if json.loads(classes) is None:
            return np.frombuffer(content, "<f8").reshape(n_rows)
        positions = np.frombuffer(content, "<i4").reshape(n_rows)
        return np.array([*json.loads(classes), None], object)[positions]
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(f"the predictions are damaged ({error}). Run the study again.") from error


def unpacked_rules(rule_set: str) -> RuleSet:
    """Return the rules in a row of ``outputs``."""
    return parse_rules(_bytes(rule_set, _MOST_BYTES_OF_RULES).decode(errors="replace"))


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content)).decode()


def _bytes(text: str, most: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), most)
    except (ValueError, TypeError, zlib.error) as error:
        raise InputError(f"the results are damaged ({error}). Run the study again.") from error
