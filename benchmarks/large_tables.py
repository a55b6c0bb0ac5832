"""A few rules of a model on real tables: the held-out skill that they keep, and the time.

The tables are those of ``shared/data/large``, with their three folds. The score is the AUC for two
classes (the mean over the classes for more), and D² under the table's objective for a number. The
source is LightGBM, with as many trees as early stopping on a fifth of the training rows finds.
Name some studies to run only those. ``seconds`` is by the clock, and ``ratio`` is that over the
booster's own fit, without its early stopping.
"""

import argparse
import sys
import time
import warnings
from functools import cache

import numpy as np
import pandas as pd
from harness import SHARED
from scores import fasterrisk_scores
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import d2_tweedie_score, roc_auc_score
from sklearn.model_selection import train_test_split

import ruleprune as rp
from ruleprune.sources.trees import behind_encoder

FOLDER = SHARED / "data" / "large"
POWERS = {"regression": 0, "poisson": 1, "tweedie": 1.5}
LIGHTGBM = {
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_child_samples": 40,
    "colsample_bytree": 0.7,
    "cat_smooth": 50,
    "random_state": 0,
    "verbose": -1,
}


class Split:
    """One fold of a table, with its booster."""

    def __init__(self, name, fold):
        about = tables().loc[name]
        table = pd.read_parquet(FOLDER / f"{name}.parquet")
        folds = table.pop("fold")
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        X = X.apply(lambda each: each if each.dtype.kind in "iuf" else each.astype("category"))
        self.objective, self.is_numeric = about.objective, about.objective in POWERS
        if self.objective == "binary":
            y = (y.astype(str) == about.positive) * 1
        held_out = folds == sorted(set(folds))[fold]
        self.train, self.test = (X[~held_out], y[~held_out]), (X[held_out], y[held_out])
        self.booster, self.seconds = self._booster()

    def _booster(self):
        import lightgbm

        kind = lightgbm.LGBMRegressor if self.is_numeric else lightgbm.LGBMClassifier
        model = kind(objective=self.objective, n_estimators=3000, **LIGHTGBM)
        X, X_stop, y, y_stop = train_test_split(*self.train, test_size=0.2, random_state=0)
        stopping = lightgbm.early_stopping(50, verbose=False)
        model.fit(X, y, eval_set=[(X_stop, y_stop)], callbacks=[stopping])
        model.set_params(n_estimators=model.best_iteration_)
        began = time.perf_counter()
        return model.fit(*self.train), time.perf_counter() - began

    def score(self, model):
        X, y = self.test
        if self.is_numeric:
            return {"d2": d2_tweedie_score(y, model.predict(X), power=POWERS[self.objective])}
        shares = model.predict_proba(X)
        if self.objective == "binary":
            return {"auc": roc_auc_score(y, shares[:, 1])}
        return {"auc_of_many": roc_auc_score(y.astype(str), shares, multi_class="ovr")}

    @property
    def nominal(self):
        return list(self.train[0].select_dtypes("category"))


@cache
def tables():
    return pd.read_csv(FOLDER / "tables.tsv", sep="\t", dtype=str, index_col="table")


def pruned(**options):
    return lambda split: rp.prune(split.booster, *split.train, **options).rules


def estimator(split):
    if not split.is_numeric:
        return rp.PrunedClassifier().fit(*split.train).rules_
    metric = None if split.objective == "regression" else split.objective
    return rp.PrunedRegressor(metric=metric).fit(*split.train).rules_


def forest(split):
    if not hasattr(split, "forest"):
        model = behind_encoder(RandomForestClassifier(50, random_state=0), split.nominal, False)
        split.forest = model.fit(*split.train)
    return split.forest


def boomer(split):
    from mlrl.boosting import BoomerClassifier

    # BOOMER counts its default rule.
    model = BoomerClassifier(
        max_rules=21, shrinkage=1.0, rule_induction="top-down-greedy{max_conditions=3}"
    )
    fitted = behind_encoder(model, split.nominal, True).fit(
        split.train[0], split.train[1].to_frame()
    )
    n_conditions = sum(_n_conditions(rule.body) for rule in model.model_)
    return Scores(lambda rows: fitted.predict_proba(rows)[:, 1], 20, n_conditions)


def _n_conditions(body):
    tests = (getattr(body, name) for name in dir(body) if name.endswith("indices"))
    return sum(len(each) for each in tests if each is not None)


def fasterrisk(split):
    X, y = split.train
    found = fasterrisk_scores(X, y.to_numpy(), split.test[0], 20)
    return Scores(lambda _: found, 20, 20)


class Scores:
    """A peer's model of two classes, by a score that rises with the second."""

    def __init__(self, score, n_rules, n_conditions):
        self.score, self.n_rules, self.n_conditions = score, n_rules, n_conditions

    def __len__(self):
        return self.n_rules

    def predict_proba(self, X):
        return np.tile(np.reshape(self.score(X), (-1, 1)), 2)


def stability(split):
    """Return the share of ten rules that come back on a bootstrap, with nearly the same rows."""
    found = rp.stability(rp.PrunedClassifier(max_rules=10), *split.train, repeats=3)
    return {"similar": found.table["similar"].mean()}


STUDIES = {
    "booster": lambda split: split.booster,
    "20": pruned(max_rules=20),
    "default": pruned(),
    "100": pruned(max_rules=100),
    "nodes-20": pruned(max_rules=20, refine=False),
    "tolerance": pruned(tolerance=0.02),
    "estimator": estimator,
    "forest": forest,
    "forest-20": lambda split: rp.prune(forest(split), *split.train, max_rules=20).rules,
    "stability": stability,
    "boomer": boomer,
    "fasterrisk": fasterrisk,
}
FOR_TWO_CLASSES = {"100", "forest", "forest-20", "stability", "boomer", "fasterrisk"}


def measured(study, split):
    began = time.perf_counter()
    model = STUDIES[study](split)
    seconds = split.seconds if study == "booster" else time.perf_counter() - began
    if isinstance(model, dict):
        return model
    sizes = (
        {"rules": len(model), "conditions": model.n_conditions}
        if hasattr(model, "n_conditions")
        else {}
    )
    return split.score(model) | sizes | {"seconds": seconds, "ratio": seconds / split.seconds}


def results(studies, names, folds):
    for name in names:
        for fold in folds:
            split = Split(name, fold)
            for study in studies:
                if split.objective == "binary" or study not in FOR_TWO_CLASSES:
                    yield {"study": study, "table": name, **measured(study, split)}


if __name__ == "__main__":
    if not FOLDER.exists():
        sys.exit(f"This needs the tables of {FOLDER}.")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--tables", nargs="+", default=list(tables().index))
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2])
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    rp.PrunedClassifier(max_rules=2).fit(*rp.load_novels()[:2])  # Loads the kernels.
    rows = pd.DataFrame(results(asked.studies, asked.tables, asked.folds))
    by_table = rows.groupby(["study", "table"], sort=False).mean()
    for study in asked.studies:
        print(f"{study}\n{by_table.loc[study].dropna(axis=1, how='all').round(3).to_string()}\n")
    means = (
        by_table.drop(index="grades", level="table", errors="ignore")
        .groupby("study", sort=False)
        .mean()
    )
    print(f"Means, without grades\n{means.dropna(axis=1, how='all').round(4).to_string()}")
