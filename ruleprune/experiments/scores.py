"""What a study measures, which way is better, and how one model's test rows give its figures."""

import base64
import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import check_choice
from ruleprune.metrics.classes import Errors
from ruleprune.metrics.probabilities import auc
from ruleprune.pruning.sweep import COUNT_METRICS, RECALL_OF

Record = dict[str, Any]


class Metric(NamedTuple):
    """A figure by which methods are compared. `sign` is 1 if more is better, and else -1."""

    title: str
    sign: int = 1
    bounds: tuple[float, float] = (0, 1)
    in_percent: bool = True
    decimals: int | None = 1  # None, for a figure in the target's units, gives four digits.

    def spelt(self, value: float, signed: bool = False) -> str:
        """Return a value as tables show it."""
        if self.decimals is None and not np.isnan(value):
            return np.format_float_positional(value, 4, fractional=False, trim="-", sign=signed)
        shown = 100 * value if self.in_percent else value
        return "" if np.isnan(value) else f"{shown:{'+' * signed}z.{self.decimals}f}"


_AMOUNT: dict[str, Any] = {"sign": -1, "bounds": (0, np.inf), "in_percent": False}
METRICS = {
    "accuracy": Metric("accuracy"),
    "balanced_accuracy": Metric("balanced accuracy"),
    "f1": Metric("F1"),
    "g_mean": Metric("G-mean"),
    "mcc": Metric("MCC", bounds=(-1, 1), in_percent=False, decimals=3),
    "auc": Metric("AUC", in_percent=False, decimals=3),
    "r2": Metric("R²", bounds=(-np.inf, 1), in_percent=False, decimals=3),
    "rmse": Metric("RMSE", **_AMOUNT, decimals=None),
    "mae": Metric("MAE", **_AMOUNT, decimals=None),
    "abstained": Metric("abstentions", sign=-1),
    "rules": Metric("rules", **_AMOUNT),
    "conditions": Metric("conditions", **_AMOUNT),
    "attributes": Metric("attributes used", **_AMOUNT),
    "seconds": Metric("seconds", **_AMOUNT, decimals=3),
}
OF_NUMBERS = ("r2", "rmse", "mae")


def find_metric(name: str) -> Metric:
    """Return a metric by its name, or a class's recall by ``recall:CLASS``."""
    if isinstance(name, str) and name.startswith(RECALL_OF):
        return Metric(f"recall of {name.removeprefix(RECALL_OF)}")
    check_choice("metric, unless it is recall:CLASS,", name, METRICS)
    return METRICS[name]


def scored(test: Dataset, predicted: Ints, shares: Floats | None) -> dict[str, list[Record]]:
    """Return a model's rows of ``scores``, ``recalls`` and ``outputs``.

    `predicted` has positions among the rows' classes, and is negative for an abstention. `shares`
    is rows by the first of those classes, and rises with each one's probability.
    """
    truth, sizes, classes = test.labels, test.class_sizes, list(map(str, test.classes))
    true = np.bincount(truth[truth == predicted], minlength=len(sizes))
    false = np.bincount(predicted[predicted >= 0], minlength=len(sizes)) - true
    scores = {name: float(metric(true, false, sizes)) for name, metric in COUNT_METRICS.items()}
    scores |= {"abstained": float(np.mean(predicted < 0)), "n_test": len(truth)}
    if shares is not None and np.count_nonzero(sizes) > 1:
        scores["auc"] = auc(shares.round(12), truth)
    recalls = [
        {"class": name, "rows": size, "recall": hits / size}
        for name, hits, size in zip(classes, true.tolist(), sizes.tolist(), strict=True)
        if size
    ]
    outputs = _outputs(classes, np.maximum(predicted, -1).astype("<i4"))
    return {"scores": [scores], "recalls": recalls, "outputs": outputs}


def scored_numbers(test: Dataset, predicted: Floats) -> dict[str, list[Record]]:
    """Do the same for a numeric target, where NaN is an abstention."""
    errors = Errors.of(test.targets, predicted, test.weights_or_ones, test.mean_target)
    scores = {name: getattr(errors, name) for name in OF_NUMBERS}
    scores |= {"abstained": errors.n_abstained / errors.n_rows, "n_test": len(test)}
    return {"scores": [scores], "outputs": _outputs(None, predicted.astype("<f8"))}


def _outputs(classes: list[str] | None, predicted: Any) -> list[Record]:
    packed = base64.b64encode(zlib.compress(predicted.tobytes()))
    return [{"classes": json.dumps(classes), "predicted": packed.decode()}]


def unpacked(classes: str, predicted: str, n_rows: int) -> Any:
    """Return the labels, as text, or the numbers in a row of ``outputs``; None is an abstention."""
    content = zlib.decompressobj().decompress(base64.b64decode(predicted), 8 * n_rows + 8)
    if json.loads(classes) is None:
        return np.frombuffer(content, "<f8").reshape(n_rows)
    positions = np.frombuffer(content, "<i4").reshape(n_rows)
    return np.array([*json.loads(classes), None], object)[positions]
