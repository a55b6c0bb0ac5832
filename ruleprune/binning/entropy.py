"""Counting values against classes, and the entropy of such counts."""

from typing import Any

import numpy as np

from ruleprune.engine.arrays import Ints, Totals, totals_by


def contingency(codes: Ints, labels: Ints, n_classes: int, weights: Totals | None = None) -> Totals:
    """Count rows by their weights, codes by classes."""
    n_codes = codes.max(initial=-1) + 1
    cells = codes.astype(np.int64) * n_classes + labels
    return totals_by(cells, weights, n_codes * n_classes).reshape(n_codes, n_classes)


def total_bits(counts: Any) -> Any:
    """Return the entropy along the last axis, in bits, times the number of rows."""
    return _n_log_n(counts.sum(axis=-1)) - _n_log_n(counts).sum(axis=-1)


def _n_log_n(counts: Any) -> Any:
    return counts * np.log2(np.where(counts > 0, counts, 1))
