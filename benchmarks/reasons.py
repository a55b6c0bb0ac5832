"""Reason codes for a million rows, beside predicting them and beside the booster's SHAP values.

``python reasons.py [ROWS]``. SHAP takes the same time for each row, so it runs on 5,000 of them,
and its time is scaled up.
"""

import sys
from dataclasses import replace
from functools import partial

import pandas as pd
from harness import Comparison, absent, is_installed, main, timed
from sklearn.datasets import make_classification

import ruleprune as rp

N_TRAINING, N_EXPLAINED = 20_000, 5_000


def comparisons(n_rows=1_000_000):
    work = f"4 reasons for each of {n_rows:,} rows"
    if not is_installed("lightgbm"):
        yield absent(work, "LightGBM's SHAP values", "lightgbm is not installed")
        return
    from lightgbm import LGBMClassifier

    cells, y = make_classification(n_rows, 20, n_informative=10, weights=[0.9], random_state=0)
    X = pd.DataFrame(cells).add_prefix("x")
    train = X[:N_TRAINING], y[:N_TRAINING]
    booster = LGBMClassifier(verbose=-1).fit(*train)
    rules = rp.prune(rp.from_model(booster, train[0]), *train, max_rules=20).rules

    ours = timed(lambda: rules.reasons(X, top=4))
    note = f"{len(rules)} rules, {len(ours.answer):,} reasons"
    yield Comparison(work, "our predict", ours, timed(lambda: rules.predict(X)), 1 / 5, note=note)
    shap = timed(lambda: booster.predict(X[:N_EXPLAINED], pred_contrib=True), 1, warm_up=False)
    shap = replace(shap, seconds=shap.seconds * n_rows / N_EXPLAINED)
    yield Comparison(work, "LightGBM's SHAP values", ours, shap, 50)


if __name__ == "__main__":
    main(partial(comparisons, *map(int, sys.argv[1:])))
