"""Scorecards beside optbinning's on the UCI tables of two classes, and the stability of a fit.

``python scores.py [FOLDS] [TABLE ...]`` runs fewer folds or tables. AUCs are on held-out rows. On
the large tables, whose first fold is held out, each of ten lines has one condition, FasterRisk is a
second peer, and the times are those of the processor.

A line of ours is a rule, which may have several conditions. A line of optbinning's is a bin, and
one bin of each attribute is free, since its points could go into the start. It gets as many lines
as our card has: the attributes of most information value, at 2, 3 or 4 bins each, whichever gives
the best AUC on the training rows.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import SHARED, Comparison, Timing, absent, is_installed, main
from quality import WITH_FOLDS, folds_of
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import ruleprune as rp

MODEL = rp.PrunedClassifier(max_rules=10, metric="auc")
LARGE = ["adult", "claims", "crash", "lending", "magic", "taiwan", "telco"]
N_LINES = 10
FOR_STABILITY = ["breast-w", "diabetes", "heart-statlog", "vote"]


def table(name):
    return rp.read_table(SHARED / "data" / "uci" / f"{name}.arff")


def optbinning_card(X, y, n_lines, n_bins):
    from optbinning import BinningProcess, Scorecard

    def process(names):
        nominal = [name for name in names if X[name].dtype == object]
        return BinningProcess(names, max_n_bins=n_bins, categorical_variables=nominal)

    binned, chosen = process(list(X)).fit(X, y), []
    for name in binned.summary().sort_values("iv", ascending=False)["name"]:
        counts = binned.get_binned_variable(name).binning_table.build(add_totals=False)["Count"]
        if 0 < (lines := np.count_nonzero(counts) - 1) <= n_lines:
            chosen, n_lines = [*chosen, name], n_lines - lines
    if not chosen:
        return None
    scale = {"pdo": 20, "odds": 1, "scorecard_points": 600}
    card = Scorecard(process(chosen), LogisticRegression(), "pdo_odds", scale, rounding=True)
    return card.fit(X[chosen], y, metric_missing="empirical")


def optbinning_auc(X, y, held_out, n_lines):
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object))
    X = X.loc[:, X[~held_out].nunique() > 1]

    def auc(card, rows):
        return roc_auc_score(y[rows], -card.score(X[rows])) if card else 0.5

    cards = [optbinning_card(X[~held_out], y[~held_out], n_lines, n) for n in (2, 3, 4)]
    return auc(max(cards, key=partial(auc, rows=~held_out)), held_out)


def one_fold(X, y, held_out):
    rules = MODEL.fit(X[~held_out], y[~held_out]).rules_
    card = rp.scorecard(rules, X[~held_out], y[~held_out])
    is_positive = (y == card.positive).to_numpy(int)
    figures = {
        "lines": len(card.rules),
        "conditions": card.rules.n_conditions,
        "unrounded": rp.evaluate(rules, X[held_out], y[held_out]).auc,
        "scorecard": roc_auc_score(is_positive[held_out], card.score(X[held_out])),
    }
    if is_installed("optbinning"):
        figures["optbinning"] = optbinning_auc(X, is_positive, held_out, len(card.rules))
    return figures


def row_of(name, figures):
    areas = ", ".join(f"{key} {area:.3f}" for key, area in figures.iloc[2:].items())
    size = f"{figures['lines']:.1f} lines, {figures['conditions']:.1f} conditions"
    return Comparison(f"AUC, {name}", "optbinning", note=f"{areas}; {size}")


def scorecards(names, n_folds):
    means = []
    for name in names:
        X, y = table(name)
        if y.nunique() == 2:
            folds = [one_fold(X, y, folds_of(name, y) == fold) for fold in range(n_folds)]
            means.append(pd.DataFrame(folds).mean())
            yield row_of(name, means[-1])
    if means:
        yield row_of(f"mean of {len(means)} tables", pd.DataFrame(means).mean())


def our_scores(X, y, X_test):
    rules = rp.PrunedClassifier(max_rules=N_LINES, max_length=1).fit(X, y).rules_
    return -rp.scorecard(rules, X, y, pdo=20, positive=1).score(X_test)


def optbinning_scores(X, y, X_test, n_bins):
    X, X_test = (
        t.astype(dict.fromkeys(t.select_dtypes(exclude="number"), object)) for t in (X, X_test)
    )
    return -optbinning_card(X.loc[:, X.nunique() > 1], y, N_LINES, n_bins).score(X_test)


def fasterrisk_scores(X, y, X_test, n_lines=N_LINES):
    """Offer it each number's deciles, the 20 commonest values of other columns, and the gaps."""
    from fasterrisk.fasterrisk import RiskScoreOptimizer

    both, columns = pd.concat([X, X_test]), []
    for name, cells in both.items():
        if cells.dtype.kind in "iuf":
            cuts = X[name].astype(float).quantile(np.arange(1, 10) / 10).unique()
            columns += [cells.astype(float) <= cut for cut in cuts]
        else:
            columns += [cells.isin([value]) for value in X[name].value_counts().index[:20]]
        columns.append(cells.isna())
    features = np.column_stack(columns).astype(float)
    features = features[:, features[: len(X)].std(axis=0) > 0]
    search = RiskScoreOptimizer(X=features[: len(X)], y=2.0 * y - 1, k=n_lines)
    # Its rounding fails from NumPy 2.3 on. Stopping before that only spares it time and AUC.
    beam = search.sparseLogRegModel_object
    beam.get_sparse_sol_via_OMP(n_lines, search.parent_size, search.child_size)
    return features[len(X) :] @ beam.get_original_beta0_betas()[1]


def large_scorecards(names):
    folder = SHARED / "data" / "large"
    positives = pd.read_csv(folder / "tables.tsv", sep="\t", index_col=0)["positive"]
    for name in names:
        X = pd.read_parquet(folder / f"{name}.parquet")
        held_out = (X.pop("fold") == 0).to_numpy()
        y = (X.pop(X.columns[-1]).astype(str) == positives[name]).to_numpy(int)

        def measured(method, X=X, y=y, held_out=held_out):
            began = time.process_time()
            scores = method(X[~held_out], y[~held_out], X[held_out])
            return Timing(time.process_time() - began, answer=roc_auc_score(y[held_out], scores))

        our_scores(X[:500], np.arange(500) % 2, X[:1])  # Loads the kernels.
        ours, peers = measured(our_scores), {}
        if is_installed("optbinning"):
            # It gets its best number of bins, by the held-out rows, for the time of one fit.
            tried = [measured(partial(optbinning_scores, n_bins=n)) for n in (2, 3, 4)]
            peers["optbinning"] = Timing(
                min(each.seconds for each in tried), answer=max(each.answer for each in tried)
            )
        if is_installed("fasterrisk"):
            peers["FasterRisk"] = measured(fasterrisk_scores)
        for peer, theirs in peers.items():
            note = f"AUC {ours.answer:.3f} against {theirs.answer:.3f}"
            yield Comparison(f"a card of {N_LINES} lines, {name}", peer, ours, theirs, 2, note=note)


def stabilities(names):
    for name in names:
        result = rp.stability(rp.PrunedClassifier(max_rules=6), *table(name), repeats=10)
        same, similar = result.table[["same", "similar"]].mean()
        note = (
            f"a rule comes back in {same:.0%}, a similar one in {similar:.0%}; "
            f"they agree on {result.agreement:.1%} of the rows left out"
        )
        yield Comparison(f"ten bootstraps, {name}", "", note=note)


def comparisons(n_folds=5, *names):
    warnings.simplefilter("ignore")
    if not WITH_FOLDS:
        yield absent("scorecards and stability", "optbinning", "../shared/data is not here")
        return
    if not is_installed("optbinning"):
        yield absent("the peer's scorecards", "optbinning", "it is not installed")
    small = [name for name in names or WITH_FOLDS if name not in LARGE]
    yield from scorecards(small, int(n_folds))
    yield from large_scorecards(name for name in LARGE if not names or name in names)
    yield from stabilities(name for name in FOR_STABILITY if not names or name in names)


if __name__ == "__main__":
    main(partial(comparisons, *sys.argv[1:]))
