"""Ten survival rules beside a random survival forest: held-out concordance, and the time to fit.

The tables are those of ``shared/data/survival``, with their own folds. The forest has
scikit-survival's defaults. The target is a mean concordance within 0.006 of its, in half its time.
"""

import time

import numpy as np
import pandas as pd
from harness import SHARED, Comparison, Timing, absent, is_installed, main, timed

import ruleprune as rp

WORK, PEER = "table to 10 survival rules", "scikit-survival's forest"


def cross_validated(model, X, y, folds):
    """Return the mean concordance, and the mean seconds of a fit: on the clock, and of CPU."""
    figures = []
    for held_out in (folds == fold for fold in np.unique(folds)):
        began = time.process_time()
        run = timed(lambda rows=~held_out: model.fit(X[rows], y[rows]), repeats=1, warm_up=False)
        cpu = time.process_time() - began
        figures.append((model.score(X[held_out], y[held_out]), run.seconds, cpu))
    return np.mean(figures, axis=0)


def comparisons():
    paths = sorted(SHARED.glob("data/survival/*.csv"))
    if not paths or not is_installed("sksurv"):
        yield absent(WORK, PEER, "scikit-survival or the shared tables are absent")
        return
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    rules, forest = rp.PrunedSurvival(max_rules=10), RandomSurvivalForest(n_jobs=-1, random_state=0)
    by_table = {}
    for path in paths:
        table = pd.read_csv(path)
        X, y = table.iloc[:, :-3], Surv.from_dataframe("event", "time", table)
        rules.fit(X[::10], y[::10])  # Loads the kernels.
        folds, numbers = table["fold"].to_numpy(), pd.get_dummies(X, dtype=float)
        by_table[path.stem] = [
            cross_validated(rules, X, y, folds),
            cross_validated(forest, numbers, y, folds),
        ]
    by_table["the mean"] = np.mean(list(by_table.values()), axis=0)
    for name, (ours, theirs) in by_table.items():
        note = (
            f"concordance {ours[0]:.3f} and {theirs[0]:.3f}; "
            f"CPU {ours[2]:.2f} s and {theirs[2]:.2f} s"
        )
        target = [2] * (name == "the mean")
        yield Comparison(
            f"{WORK}: {name}", PEER, Timing(ours[1]), Timing(theirs[1]), *target, note=note
        )


if __name__ == "__main__":
    main(comparisons)
